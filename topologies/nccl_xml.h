/* The reader of NCCL topology XML, RCCL's dialect, and the forms that people copy from tutorials. */
#pragma once

#include "base/xml.h"
#include "topologies/node.h"

/* Returns the hosts (FcNode) under a <system> element. What the file leaves out is completed from `gpu`, if
 * given, and from the catalogue; each assumption, and all that NCCL would ignore, raises a warning.
 * `knows_nic_rate` says that the caller will set the NICs' rate, so that none need be announced. */
GPtrArray *fc_nccl_xml_read(const FcXml *system, const FcModel *model, const FcGpuModel *gpu,
                            bool knows_nic_rate, FcWarnings *warnings, GError **error);
