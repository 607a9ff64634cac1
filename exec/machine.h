/* What this machine is and has. */
#pragma once

#include "exec/peer_info.h"

/* Fills the seat's pid, host, kernel and machine. */
void fc_machine_identify(FcPeerInfo *info);

/* Free memory, or the control group's limit if that is less. */
int64_t fc_machine_memory_bytes(void);

/* Gives each place a port of its own, the nearest pairs first: those whose sysfs paths share the most folders.
 * Ties keep the order of both lists, and a NULL path is near nothing. There must be enough ports. */
void fc_machine_match_ports(char *const *gpus, int32_t gpu_count, char *const *ports, int32_t port_count,
                            int32_t *port_of_gpu);
