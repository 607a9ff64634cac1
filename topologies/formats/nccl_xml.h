/* The reader of NCCL topology XML, RCCL's dialect, and the forms that people copy from tutorials. */
#pragma once

#include "base/xml.h"
#include "topologies/node.h"

/* What the options say of a node that a file describes. */
typedef struct {
    const FcGpuModel *gpu; /* or NULL */
    bool guesses_gpu;      /* a GPU that the catalogue lacks is taken for the nearest, and is no error */
    bool knows_nic_rate;   /* the caller will set the NICs' rate, so that none need be announced */
    bool uses_all_nics;    /* also those that were taken to serve storage */
} FcNodeHints;

/* Returns the hosts (FcNode) under a <system> element. What the file leaves out is completed from the hints and
 * the catalogue; each assumption, and all that NCCL would ignore, raises a warning. */
GPtrArray *fc_nccl_xml_read(const FcXml *system, const FcModel *model, FcNodeHints hints, FcWarnings *warnings,
                            GError **error);
