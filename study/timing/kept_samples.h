/* The folder of --keep: a cache of finished simulations, a file for each. */
#pragma once

#include "study/timing/sample.h"

/* The file for one simulation. Its name is a digest of all that the answer depends on, this build included.
 * `cluster_xml` is the description that the options led to, which tells a change in the cluster's files. */
char *fc_kept_sample_path(const char *folder, FcWorkKind kind, const FcOptions *options,
                          const char *cluster_xml);

/* NULL if the file is missing or damaged. */
FcSample *fc_kept_sample_read(const char *path);
bool fc_kept_sample_write(const char *path, const FcSample *sample, GError **error);
