/* This machine's identity, free memory and PCIe locality. */
#pragma once

#include "exec/peer_info.h"

/* Fills in `pid`, `host`, `boot_hash` and `machine`. */
void fc_machine_identify(FcPeerInfo *info);

/* Free memory, or the control group's limit if that is less. */
int64_t fc_machine_memory_bytes(void);

/* Gives each GPU a port of its own, starting with the nearest pairs, which are those whose sysfs paths share
 * the most folders. Ties keep the order of both lists, and a NULL path is near nothing. There must be at least
 * as many ports as GPUs. */
void fc_machine_match_ports(char *const *gpus, int32_t gpu_count, char *const *ports, int32_t port_count,
                            int32_t *port_of_gpu);
