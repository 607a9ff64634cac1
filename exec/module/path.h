/* Finds the modules and the tuner plugin. */
#pragma once

#include "base/core.h"

/* Looks for the file beside the program or shared library that holds this code, then in fabricast/ below that
 * folder, then in ../lib/fabricast. If it is in none of them, returns the first path. */
char *fc_module_file_path(const char *name);
