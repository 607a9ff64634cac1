/* One rank's Chakra execution trace, reduced to what replay needs. */
#pragma once

#include "base/input.h"

typedef enum {
    FC_CHAKRA_METADATA = 1,
    FC_CHAKRA_LOAD,
    FC_CHAKRA_STORE,
    FC_CHAKRA_COMPUTE,
    FC_CHAKRA_SEND,
    FC_CHAKRA_RECEIVE,
    FC_CHAKRA_COLLECTIVE,
} FcChakraType;

/* The attributes that are whole numbers. */
typedef enum {
    FC_CHAKRA_COMM_TYPE,
    FC_CHAKRA_BYTES,
    FC_CHAKRA_SOURCE,
    FC_CHAKRA_DESTINATION,
    FC_CHAKRA_TAG,
    FC_CHAKRA_ON_HOST,
    FC_CHAKRA_STREAM,
    FC_CHAKRA_THREAD,
    FC_CHAKRA_FLOPS,
    FC_CHAKRA_VALUE_COUNT,
} FcChakraValue;

typedef struct {
    uint64_t id;
    const char *name;  /* interned */
    const char *group; /* interned; NULL for all ranks */
    FcChakraType type;
    bool skips_a_dimension;
    double duration_s;
    int64_t values[FC_CHAKRA_VALUE_COUNT]; /* negative where absent */
    int32_t first_need;
    int32_t need_count;
} FcChakraNode;

typedef struct {
    const char *file; /* interned */
    int32_t rank;
    bool has_host_nodes;
    GArray *nodes; /* FcChakraNode, in the file's order */
    GArray *needs; /* int32_t: the nodes that each waits for */
    GArray *order; /* int32_t: every node after those that it needs, and otherwise as in the file */
} FcChakraGraph;

bool fc_chakra_recognises(FcBytes head);

/* Maps a group's interned name to a GArray of its ranks. */
GHashTable *fc_chakra_groups_new(void);
/* Adds the groups of each JSON file in `folder` that maps names to lists of ranks. */
bool fc_chakra_groups_read(const char *folder, GHashTable *groups, FcWarnings *warnings, GError **error);
/* Adds the groups that PyTorch lists among a metadata node's inputs. */
bool fc_chakra_groups_from_inputs(FcBytes inputs, const char *file, GHashTable *groups, GError **error);

/* `rank` is -1 where the file's name has none. */
FcChakraGraph *fc_chakra_graph_read(FcInput *input, GHashTable *groups, FcWarnings *warnings, GError **error);
void fc_chakra_graph_free(FcChakraGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcChakraGraph, fc_chakra_graph_free)

static inline const FcChakraNode *fc_chakra_node(const FcChakraGraph *graph, int32_t index)
{
    return &FC_ITEMS(graph->nodes, FcChakraNode)[index];
}

static inline bool fc_chakra_is_on_host(const FcChakraNode *node)
{
    return node->values[FC_CHAKRA_ON_HOST] > 0;
}
