/* Host files as Slurm, Open MPI, MPICH and DeepSpeed take them. */
#pragma once

#include "base/settings.h"

/* Sets "hosts" in `settings` to the file's host lists, one line for each of its lines from the setting's origin
 * on, so that a later complaint about a name can give its line. A count of ranks follows its list: "a:8". */
bool fc_host_file_read(const char *path, FcSettings *settings, GError **error);

/* One mention of a host. */
typedef struct {
    char *name;
    int32_t slots; /* the ranks that it is given there, or -1 */
    FcOrigin origin;
} FcHostEntry;

/* The entries (FcHostEntry) of such a setting, in order. */
GArray *fc_host_entries(const FcSetting *hosts, int32_t max_entries, GError **error);
/* Whether they say how many ranks a host gets, by slots or by repeating its name. */
bool fc_host_entries_count_ranks(const GArray *entries);
