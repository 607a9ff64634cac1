/* What spec_xml.c needs of spec.c to build a description. Private to those two. */
#pragma once

#include "topologies/spec.h"

FcNodeGroup *fc_spec_add_group(FcSpec *spec, FcOrigin origin);
/* Sets an option of the nodes' scope, reading the node file that it may name. */
bool fc_spec_set_in_group(FcNodeGroup *group, const FcSetting *setting, GError **error);
/* Fails, saying what the file is and that `wanted` should be given. */
bool fc_spec_refuse_root(const FcXml *root, const char *wanted, GError **error);
