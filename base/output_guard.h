/* Keeps a command from writing over a file that it reads, and from writing two results to one file. Files are
 * compared by device and inode, so the name or link that reaches them does not matter. Pipes and devices lose
 * nothing by being written, and are exempt.
 *
 * input.h reports each file that it opens and file.h each that it replaces, from any thread. Each context has a
 * guard of its own; before it begins and after it ends, every call here succeeds. */
#pragma once

#include "base/error.h"

void fc_output_guard_begin(void);
/* Fails with the first clash, which replaces any error in `error`: a caller may have passed over it. */
bool fc_output_guard_end(GError **error);

/* Each of these fails with an input error on a clash, and on every call after one. */

/* Declares that `option` will write the path, so that reading it is refused before the work is done. */
bool fc_output_guard_declare(const char *option, const char *path, GError **error);
bool fc_output_guard_read(const char *path, GError **error);
bool fc_output_guard_write(const char *path, GError **error);
