/* The parts of `topo`'s report that have files of their own. */
#pragma once

#include "study/scenario/open.h"

/* The node's path types, laid out as `nvidia-smi topo -m` does. */
void fc_topo_print_matrix(FcInvocation *invocation, const FcNodeType *type);
bool fc_topo_report_trouble(FcInvocation *invocation, const FcScenario *scenario, GError **error);
/* `design` is a cluster, or the options of one. */
bool fc_topo_report_differences(FcInvocation *invocation, const FcScenario *scenario, const char *design,
                                GError **error);

/* Both see to --output, --as and --draw: the first before any work is done. */
bool fc_topo_check_files(const FcInvocation *invocation, GError **error);
bool fc_topo_write_files(FcInvocation *invocation, const FcScenario *scenario, GError **error);
