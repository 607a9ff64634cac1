/* A job's ranks as nested groups, and the rounds in which a hierarchical schedule joins them.
 *
 * A round joins units into groups, which are the next round's units; the first round's units are ranks. Each
 * unit holds the data as slices, each on one rank. A round cuts every slice among `owners` of a group's units.
 */
#pragma once

#include "schedules/graphs.h"
#include "schedules/recipe.h"
#include "schedules/schedule.h"

typedef struct {
    int32_t *ranks;                 /* so ordered that every group is a run of them */
    GArray *starts[FC_LEVEL_COUNT]; /* int32_t: where each group starts in `ranks`, and one more at the end */
    uint32_t levels;                /* a bit for each that joins anything */
} FcHierarchy;

FcHierarchy *fc_hierarchy_new(const FcJob *job, FcOrder order);
void fc_hierarchy_free(FcHierarchy *hierarchy);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcHierarchy, fc_hierarchy_free)

typedef struct {
    FcLevel level;
    FcMethod method; /* halving becomes direct rounds; a ring over unequal groups becomes a chain */
    bool is_chain;
    bool stands_alone; /* it is a phase of its own; other rounds are stages of a shared phase */
    bool uses_heads;   /* its owners are the heads of the NVLS graph */
    int32_t owners;
    GArray *starts; /* int32_t: each group's first unit, and one more at the end */
} FcRound;

/* The FcRound that `recipe` asks for, innermost first; or NULL, saying why it cannot be done here. */
GArray *fc_hierarchy_rounds(const FcHierarchy *hierarchy, const FcGraphs *graphs, FcCollective collective,
                            const FcRecipe *recipe, GError **error);

/* Appends `recipe` to `recipes` (FcRecipe) with each choice of methods that can run and may be the fastest. */
void fc_hierarchy_list_levels(const FcGraphs *graphs, FcCollective collective, FcRecipe recipe,
                              GArray *recipes);
