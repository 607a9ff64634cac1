/* Lays options and NCCL variables over a description. The files that they name are read at once, so that the
 * result stands alone; each is read only once in a context. */
#pragma once

#include "topologies/spec.h"

bool fc_spec_apply(FcSpec *spec, const FcSettings *options, GError **error);
bool fc_spec_add_variables(FcSpec *spec, const FcSettings *variables, GError **error);

/* Sets an option of the nodes' scope in one group, reading the node file that it may name. */
bool fc_spec_set_in_group(FcNodeGroup *group, const FcSetting *setting, GError **error);
/* Whether a value of "node" is a path, and not a preset's name. */
bool fc_spec_names_file(const FcSetting *node);
