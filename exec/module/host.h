/* A module's side of the interface. host.c is linked into every module, and never into a host. */
#pragma once

#include "exec/module/interface.h"

/* It is set once, before any other code of the module runs. */
extern const FcHostFunctions *fc_host;

/* Each module defines this. */
extern const FcModule fc_module;

__attribute__((visibility("default"))) FcModuleOpen fabricast_module_open;
