/* The layouts that one model can have on one allocation. It holds no rule of its own about degrees, and asks
 * fc_llm_layout_read. A space belongs to one thread. */
#pragma once

#include "base/intern.h"
#include "study/layout/layout.h"
#include "topologies/allocation.h"
#include "traces/llm/step.h"

typedef struct {
    FcAllocation allocation;
    const FcLlm *llm;
    FcStepLayout given;
    int32_t ranks; /* the allocation's GPUs */
    int32_t largest_domain;
    int32_t sequence;
    int64_t reads;       /* of layouts, so far */
    FcSettings *options; /* the step's, with the layout that was last asked about */
    FcSettings *bare;    /* the same without any that ties one axis to another */
    int32_t *capacities; /* by span, plus one; 0 until it is needed */
    FcIntern *job_keys;  /* span, ranks */
    GPtrArray *job_of_key;
    GPtrArray *jobs; /* the distinct ones */
} FcLayoutSpace;

/* Fails on an option that is wrong whatever the layout. The space starts from {0}, and is to be cleared even on
 * failure. */
bool fc_layout_space_open(FcLayoutSpace *space, const FcSettings *options, FcAllocation allocation,
                          FcWarnings *warnings, GError **error);
void fc_layout_space_clear(FcLayoutSpace *space);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcLayoutSpace, fc_layout_space_clear)

/* Whether the model and the sequence allow this layout's degrees, if nothing else is asked of them. */
bool fc_layout_space_allows(FcLayoutSpace *space, FcStepLayout layout);

/* A layout that can be built, and how its ranks get their GPUs. */
typedef struct {
    FcStepLayout layout; /* with every axis up to recomputation */
    int32_t micro_batches;
    int32_t span;       /* so many consecutive ranks share a domain */
    int32_t whole_span; /* so many must, to keep whole every TP and EP group that a domain can hold */
    int32_t full_span;  /* fc_llm_layout_span, whether or not a domain holds it */
} FcPlacedLayout;

static inline bool fc_placed_layout_straddles(const FcPlacedLayout *placed)
{
    return placed->span < placed->whole_span;
}

/* Fails with the rule that the layout breaks. It must have every axis up to recomputation. */
bool fc_layout_space_place(FcLayoutSpace *space, const FcStepLayout *layout, FcPlacedLayout *placed,
                           GError **error);

/* The layout with the largest dp that can be built; and if its groups straddle domains, also with the largest
 * that keeps them whole. */
typedef struct {
    int32_t count;
    FcPlacedLayout items[2];
} FcFillings;

FcFillings fc_layout_space_fill(FcLayoutSpace *space, FcStepLayout layout);

/* How many ranks the allocation holds in whole spans. */
int32_t fc_layout_space_capacity(FcLayoutSpace *space, int32_t span);
/* The space owns the job. */
const FcJob *fc_layout_space_job(FcLayoutSpace *space, const FcPlacedLayout *placed, GError **error);
/* `warnings` may be NULL. */
FcLlmStep *fc_layout_space_step(FcLayoutSpace *space, const FcPlacedLayout *placed, FcWarnings *warnings,
                                GError **error);

static inline bool fc_llm_step_fits(const FcLlmStep *step)
{
    return step->capacity_bytes == 0 || step->memory_bytes <= step->capacity_bytes;
}
