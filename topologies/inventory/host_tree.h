/* Lays what several commands say of one host over its PCIe tree. */
#pragma once

#include "topologies/inventory/sources.h"

/* One host's <system> from its sources, which are by role and may be NULL. Where they give no tree, it is that
 * of `preset`, or else of the usual server. */
FcXml *fc_host_describe(const FcSource *const *sources, const FcModel *model, const FcNodeModel *preset,
                        bool uses_all_nics, GError **error);
/* The preset's server with so many GPUs and NICs. `is_assumed` lets --gpu choose another GPU. */
FcXml *fc_host_like(const FcModel *model, const FcNodeModel *preset, int32_t gpus, int32_t nics,
                    bool is_assumed, FcOrigin origin);
