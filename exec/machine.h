/* What this machine is and has. */
#pragma once

#include "exec/trial.h"

/* Fills the seat's pid, host, kernel and machine. */
void fc_machine_identify(FcSeat *seat);

/* Free memory, or the control group's limit if that is less. */
int64_t fc_machine_memory_bytes(void);

/* Loads `library` unless it is NULL, then our optional module of that name, and returns its table `symbol`.
 * Modules lie beside the program. Sets `is_unbuilt` if the library is there and the module is not. */
const void *fc_module_table(const char *library, const char *module, const char *symbol, bool *is_unbuilt,
                            GError **error);
