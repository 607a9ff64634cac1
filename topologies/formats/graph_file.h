/* NCCL graph XML: the channels that NCCL_GRAPH_DUMP_FILE writes and NCCL_GRAPH_FILE puts in place of a search.
 * graph_fit.h lays them on a job. */
#pragma once

#include "base/xml.h"
#include "topologies/nccl_env.h"

/* This enum and the next are numbered as in the file. */
typedef enum {
    FC_GRAPH_ID_RING,
    FC_GRAPH_ID_TREE,
    FC_GRAPH_ID_CHAIN,
    FC_GRAPH_ID_NVLS,
    FC_GRAPH_ID_DIRECT,
    FC_GRAPH_ID_COUNT,
} FcGraphId;

typedef enum {
    FC_SHAPE_BALANCED_TREE = 1,
    FC_SHAPE_SPLIT_TREE,
    FC_SHAPE_TREE,
    FC_SHAPE_RING,
    FC_SHAPE_NVLS,
    FC_SHAPE_DIRECT,
} FcGraphShape;

enum {
    FC_MAX_GIVEN_CHANNELS = 32,
    FC_DEV_HOST_SHIFT = 56, /* a `dev` holds its host's index in the domain from this bit up */
};

typedef struct {
    FcOrigin origin;
    uint64_t dev;
    int32_t rank; /* of a GPU, or FC_UNSET */
} FcGivenDevice;

typedef struct {
    FcOrigin origin;
    GArray *gpus; /* FcGivenDevice; never empty */
    bool has_nets;
    FcGivenDevice nets[2]; /* entry and exit */
} FcGivenChannel;

typedef struct {
    FcOrigin origin;
    int32_t shape; /* FcGraphShape */
    int32_t cross_nic;
    double intra_gbs;
    double inter_gbs;
    double latency_s;
    int32_t intra_type; /* FcPathType */
    int32_t inter_type;
    bool has_same_orders;
    int32_t channel_count; /* 0: left to the search */
    FcGivenChannel channels[FC_MAX_GIVEN_CHANNELS];
} FcGivenGraph;

typedef struct {
    FcGivenGraph graphs[FC_GRAPH_ID_COUNT];
} FcGraphFile;

/* `root` is a <graphs> element. `cross_nic` is NCCL_CROSS_NIC, which can rule a graph out. */
FcGraphFile *fc_graph_file_read(const FcXml *root, int32_t cross_nic, FcWarnings *warnings, GError **error);
void fc_graph_file_free(FcGraphFile *file);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcGraphFile, fc_graph_file_free)

/* The graph of that id, or NULL if the search finds it. `file` may be NULL. */
static inline const FcGivenGraph *fc_graph_file_find(const FcGraphFile *file, FcGraphId id)
{
    return file && file->graphs[id].channel_count > 0 ? &file->graphs[id] : NULL;
}
