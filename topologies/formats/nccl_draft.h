/* What nccl_xml.c found in a file, before nccl_complete.c fills the gaps. Private to that reader. */
#pragma once

#include "base/xml.h"
#include "topologies/formats/node_hints.h"
#include "topologies/node.h"

/* The elements behind one device. Any may be NULL. */
typedef struct {
    const FcXml *pci;
    const FcXml *gpu;
} FcDeviceSource;

typedef struct {
    FcNode *node;
    GArray *sources; /* FcDeviceSource, one a device */
    char *hash;
    FcClique clique; /* of the <cpu> being read, which its GPUs start from */
    bool is_arm;
    bool has_remote_switch; /* NVLinks lead to a switch in another chassis */
} FcHostDraft;

typedef struct {
    const FcXml *system;
    const FcModel *model;
    FcNodeHints hints;
    FcWarnings *warnings;
    GPtrArray *hosts;       /* FcHostDraft */
    GPtrArray *loose;       /* FcXml: <nvlink>, <nvswitch> and <net> that stand outside any device */
    GHashTable *switches;   /* the scale-up switches' numbers, plus one, by busid in lower case */
    int32_t unnamed_leaves; /* <pci> with neither class nor children */
} FcDraft;

static inline FcDeviceSource *fc_draft_source(const FcHostDraft *host, int32_t device)
{
    return &FC_ITEMS(host->sources, FcDeviceSource)[device];
}

static inline FcOrigin fc_draft_whole_file(const FcDraft *draft)
{
    return (FcOrigin){draft->system->origin.file, 0};
}
