/* The algorithms, and the parts that several of them are made of. */
#pragma once

#include "schedules/algorithm.h"

extern const FcAlgorithm fc_algorithm_tree;
extern const FcAlgorithm fc_algorithm_ring;
extern const FcAlgorithm fc_algorithm_collnet_direct;
extern const FcAlgorithm fc_algorithm_collnet_chain;
extern const FcAlgorithm fc_algorithm_nvls;
extern const FcAlgorithm fc_algorithm_nvls_tree;
extern const FcAlgorithm fc_algorithm_pat;
extern const FcAlgorithm fc_algorithm_direct;
extern const FcAlgorithm fc_algorithm_hierarchical;
extern const FcAlgorithm fc_algorithm_one_shot;
extern const FcAlgorithm fc_algorithm_two_shot;
extern const FcAlgorithm fc_algorithm_chain;

enum {
    FC_MAX_DIRECT_MEMBERS = 128
};

#define FC_GATHERS_AND_REDUCES (FC_BIT(FC_ALLREDUCE) | FC_BIT(FC_ALLGATHER) | FC_BIT(FC_REDUCESCATTER))

/* Writes an island's ranks in a channel's order, with the graph's NICs in their places and FC_NONE elsewhere.
 */
void fc_string_island(const FcBlueprint *blueprint, int32_t island, FcGraphKind kind, int32_t channel,
                      int32_t *ranks, int8_t *nics);

typedef struct {
    int32_t parent; /* -1 at the root */
    bool is_first_child;
} FcTreeLink;

/* A member's place in one of the two complementary binary trees over `count` members. */
FcTreeLink fc_double_tree_link(int32_t count, int32_t member, bool is_second_tree);

/* Why SHARP cannot join the first GPUs of a graph's channels, or why NVSwitch cannot reduce; or NULL. */
const char *fc_why_no_sharp(const FcGraphs *graphs, FcGraphKind kind);
const char *fc_why_no_nvls(const FcGraphs *graphs);
int32_t fc_largest_island(const FcJob *job);
/* The channels that it takes for every rank to have used each of its own NICs. */
int32_t fc_nic_turns(const FcJob *job);

const char *fc_why_no_two_levels(const FcJob *job);
void fc_build_two_levels(const FcBlueprint *blueprint);

/* How heads reduce and spread data within their islands, and how those of a rail meet. */
typedef struct {
    FcGraphKind kind;
    const FcPattern *pattern;
    FcRole member_role;
    FcRole head_role;
    bool uses_trees; /* else SHARP */
} FcHeadPlan;

void fc_build_with_heads(const FcBlueprint *blueprint, const FcHeadPlan *plan);
