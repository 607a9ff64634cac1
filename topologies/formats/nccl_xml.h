/* The reader of NCCL topology XML, RCCL's dialect, and the forms that people copy from tutorials. */
#pragma once

#include "base/xml.h"
#include "topologies/formats/node_hints.h"
#include "topologies/node.h"

/* Returns the hosts (FcNode) under a <system> element. What the file leaves out is completed from the hints and
 * the catalogue; each assumption, and all that NCCL would ignore, raises a warning. */
GPtrArray *fc_nccl_xml_read(const FcXml *system, const FcModel *model, FcNodeHints hints, FcWarnings *warnings,
                            GError **error);
