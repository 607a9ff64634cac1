/* Host files as Slurm, Open MPI, MPICH and DeepSpeed take them. */
#pragma once

#include "base/settings.h"

/* Sets "hosts" in `settings` to the file's host lists, one line for each of its lines from the setting's origin
 * on, so that a later complaint about a name can give its line. */
bool fc_host_file_read(const char *path, FcSettings *settings, FcWarnings *warnings, GError **error);
