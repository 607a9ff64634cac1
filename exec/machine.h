/* What this machine is and has. */
#pragma once

#include "exec/trial.h"

/* Fills the seat's pid, host, kernel and machine. */
void fc_machine_identify(FcSeat *seat);

/* Free memory, or the control group's limit if that is less. */
int64_t fc_machine_memory_bytes(void);

/* Gives each place a port of its own, the nearest pairs first: those whose sysfs paths share the most folders.
 * Ties keep the order of both lists, and a NULL path is near nothing. There must be enough ports. */
void fc_machine_match_ports(char *const *places, int32_t place_count, char *const *ports, int32_t port_count,
                            int32_t *port_of_place);

/* The path of a file in the program's folder, or where `make install` puts it. */
char *fc_beside_program(const char *name);

/* Loads `library` unless it is NULL, then our optional module of that name, and returns its table `symbol`.
 * Sets `is_unbuilt` if the library is there and the module is not. */
const void *fc_module_table(const char *library, const char *module, const char *symbol, bool *is_unbuilt,
                            GError **error);
