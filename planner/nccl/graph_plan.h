/* A plan that puts the channels of NCCL graph XML to work, so that the file can be verified by itself. */
#pragma once

#include "schedules/plan_file.h"

/* `root` is a <graphs> element. The file names no hardware, so the plan's cluster stands in for it: the GPUs
 * and NICs that the file names, in one domain, or in three if the channels meet the network. There is a recipe
 * for each graph. Channels that do not each visit those GPUs once fail with FC_ERROR_CHECK. */
FcPlan *fc_graph_plan(const FcXml *root, GError **error);
