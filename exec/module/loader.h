/* Loads the optional modules. */
#pragma once

#include "exec/module/interface.h"

/* Loads the driver's `library` unless it is NULL, and then fabricast-`name`.so. Both stay loaded. Returns NULL
 * on failure, and sets `is_unbuilt` if the library is there and the module is not. */
const FcModule *fc_module_load(const char *library, const char *name, bool *is_unbuilt, GError **error);
