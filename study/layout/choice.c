#include "study/layout/choice.h"

#include "study/layout/nearest.h"
#include "study/layout/search.h"

/* Using 64 of a rack's 72 GPUs is common practice. Where whole groups strand more, both ways are timed. */
#define USUAL_STRANDED_SHARE 0.125

const FcSpecOption fc_layout_choice_options[] = {
    {"layout", FC_SCOPE_JOB, "auto", "Take the fastest layout that fits, with the given degrees kept"},
    {0},
};

typedef struct {
    FcLayoutSpace *space;
    const FcSettings *options;
    const FcLayoutTrials *trials;
    FcWarnings *warnings;
    FcPlacedLayout placed;
    double bound_s;
} Choice;

static bool search_for_layout(Choice *choice, GError **error)
{
    g_auto(FcLayoutRanking) ranking = fc_layout_ranking_new(1);
    /* A study gives a design the layout that an earlier search found, which leaves nothing to time. */
    const int32_t *given = choice->space->given.of;
    bool is_all_given = given[FC_LAYOUT_GLOBAL_BATCH] > 0 && choice->trials->accepts_misfit;
    for (FcLayoutAxis axis = 0; axis <= FC_LAYOUT_RECOMPUTE; axis++)
        is_all_given &= given[axis] > 0;
    if (is_all_given && fc_layout_space_place(choice->space, &choice->space->given, &choice->placed, NULL))
        return true;
    if (!fc_search_layouts(&ranking, choice->space, choice->trials, choice->warnings, error))
        return false;
    choice->placed = fc_ranked_layout(&ranking, 0)->placed;
    choice->bound_s = ranking.bound_s;
    return true;
}

/* Fails with the rule that the options break as they stand, on all the job's GPUs. */
static bool refuse(const Choice *choice, GError **error)
{
    g_autoptr(GError) refusal = NULL;
    FcLlmLayout read;
    fc_llm_layout_read(&read, choice->options, choice->space->llm,
                       choice->space->allocation.job->cluster->model, choice->space->ranks, &refusal);
    return fc_layout_refuse(choice->space, refusal, error);
}

/* It may strand GPUs only if no larger dp can be built, or none that keeps its groups whole. Any other is more
 * likely a slip than a wish. */
static bool take_given_dp(Choice *choice, GError **error)
{
    const FcStepLayout layout = fc_step_layout_with_defaults(choice->space->given);
    const FcFillings fillings = fc_layout_space_fill(choice->space, layout);
    for (int32_t i = 0; i < fillings.count; i++) {
        choice->placed = fillings.items[i];
        if (choice->placed.layout.of[FC_LAYOUT_DP] == layout.of[FC_LAYOUT_DP])
            return true;
    }
    return refuse(choice, error);
}

static bool place_on_all(FcLayoutSpace *space, FcStepLayout layout, FcPlacedLayout *placed)
{
    const int32_t replica = fc_step_layout_replica_ranks(&layout);
    layout.of[FC_LAYOUT_DP] = space->ranks / replica;
    return space->ranks % replica == 0 && fc_layout_space_place(space, &layout, placed, NULL);
}

/* Where the domains keep whole groups from filling the job, dp fills what they leave. If it then fails,
 * `refusal` says why. */
static bool place_in_whole_groups(FcLayoutSpace *space, FcStepLayout layout, FcPlacedLayout *placed,
                                  GError **refusal)
{
    const FcFillings fillings =
        fc_layout_space_fill(space, fc_step_layout_with(layout, FC_LAYOUT_GLOBAL_BATCH, 0));
    const FcPlacedLayout *whole = &fillings.items[MAX(fillings.count - 1, 0)];
    if (fillings.count == 0 || fc_placed_layout_straddles(whole) ||
        fc_layout_space_capacity(space, whole->span) == space->ranks)
        return false;
    layout.of[FC_LAYOUT_DP] = whole->layout.of[FC_LAYOUT_DP];
    if (fc_layout_space_place(space, &layout, placed, refusal))
        return true;
    g_prefix_error(refusal, "whole TP and EP groups leave %d of the job's %d GPUs in use, and ",
                   fc_step_layout_ranks(&layout), space->ranks);
    return false;
}

/* More is better: a layout that fits has its tokens a second, and any other less than 0. */
static double merit_of(const Choice *choice, const FcPlacedLayout *placed)
{
    FcTimedLayout timed;
    if (!fc_time_layout(choice->space, placed, choice->trials, NULL, &timed, NULL, NULL))
        return -G_MAXDOUBLE;
    return fc_step_fits(&timed.step) ? timed.step.tokens_per_s : -timed.step.memory_bytes;
}

static void choose_between(Choice *choice, const FcPlacedLayout *whole, const FcPlacedLayout *straddling)
{
    const int32_t ranks = choice->space->ranks;
    const int32_t stranded = ranks - fc_step_layout_ranks(&whole->layout);
    const bool is_timed = stranded > USUAL_STRANDED_SHARE * ranks;
    if (is_timed && merit_of(choice, straddling) > merit_of(choice, whole)) {
        choice->placed = *straddling;
        fc_warn(choice->warnings,
                "--dp %d would keep TP and EP groups whole, but it strands %d of the %d GPUs and does worse, "
                "so all are used",
                whole->layout.of[FC_LAYOUT_DP], stranded, ranks);
        return;
    }
    choice->placed = *whole;
    fc_warn(
        choice->warnings,
        "%d of the %d GPUs are stranded to keep each TP and EP group in one scale-up domain; --dp %d would use "
        "them all, %s",
        stranded, ranks, straddling->layout.of[FC_LAYOUT_DP],
        is_timed ? "and does worse" : "with groups that straddle domains");
}

static bool choose_dp(Choice *choice, GError **error)
{
    FcLayoutSpace *space = choice->space;
    const FcStepLayout layout = fc_step_layout_with_defaults(space->given);
    const bool fills_all = place_on_all(space, layout, &choice->placed);
    if (fills_all && (!fc_placed_layout_straddles(&choice->placed) || space->allocation.keeps_order))
        return true;
    const FcPlacedLayout on_all = choice->placed;
    FcPlacedLayout whole;
    g_autoptr(GError) refusal = NULL;
    if (!place_in_whole_groups(space, layout, &whole, &refusal))
        return fills_all || (refusal ? fc_layout_refuse(space, refusal, error) : refuse(choice, error));
    choice->placed = whole;
    if (fills_all)
        choose_between(choice, &whole, &on_all);
    return true;
}

static void warn_of_unused_faults(const FcJob *given, const FcJob *placed, FcWarnings *warnings)
{
    const FcCluster *cluster = given->cluster;
    g_autofree bool *is_told = FC_NEW(bool, cluster->node_count);
    for (int32_t rank = 0; rank < placed->rank_count; rank++)
        is_told[placed->ranks[rank].node] = true;
    for (const FcRank *rank = given->ranks; rank < given->ranks + given->rank_count; rank++) {
        if (is_told[rank->node] || !cluster->nodes[rank->node].is_faulty)
            continue;
        is_told[rank->node] = true;
        g_autofree char *name = fc_cluster_node_name(cluster, rank->node);
        fc_warn(warnings, "the layout leaves %s unused, so its fault does not slow this job's ranks", name);
    }
}

/* Nodes that are dealt evenly can leave every rack too small for a group that a full one would hold. */
static void warn_of_small_racks(const FcLayoutSpace *space, const FcPlacedLayout *placed, FcWarnings *warnings)
{
    const FcJob *job = space->allocation.job;
    const int32_t rack_gpus = fc_model_usual_node(job->cluster->model, fc_job_gpu(job, 0)->model)->domain;
    const FcNodeGroup *nodes = job->cluster->spec->groups->pdata[0];
    const bool are_dealt = !nodes->system && !fc_settings_find(nodes->settings, "domain") &&
                           !fc_settings_find(nodes->settings, "full-racks");
    if (placed->full_span > space->largest_domain && placed->full_span <= rack_gpus && are_dealt)
        fc_warn(warnings,
                "each group of %d GPUs crosses the network, since the job has at most %d in one rack; "
                "--full-racks fills racks with %d",
                placed->full_span, space->largest_domain, rack_gpus);
}

bool fc_tenants_add_model(FcTenants *tenants, const FcSettings *options, FcAllocation allocation,
                          const FcLayoutTrials *trials, FcWarnings *warnings, GError **error)
{
    g_auto(FcLayoutSpace) space = {0};
    Choice choice = {&space, options, trials, .warnings = warnings};
    int32_t way = FC_NONE;
    if (!fc_settings_choice(options, "layout", FC_NAMES("auto"), &way, error) ||
        !fc_layout_space_open(&space, options, allocation, warnings, error) ||
        !(way != FC_NONE                     ? search_for_layout(&choice, error)
          : space.given.of[FC_LAYOUT_DP] > 0 ? take_given_dp(&choice, error)
                                             : choose_dp(&choice, error)) ||
        !fc_tenants_add_layout(tenants, &space, &choice.placed, warnings, error))
        return false;
    g_ptr_array_extend_and_steal(tenants->own_jobs, g_steal_pointer(&space.jobs));
    const int32_t added = tenants->original_count - 1;
    fc_tenant_at(tenants, added)->placement.is_searched = way != FC_NONE;
    fc_tenant_at(tenants, added)->placement.bound_s = choice.bound_s;
    if (fc_placed_layout_straddles(&choice.placed))
        fc_warn(warnings,
                "some TP or EP groups straddle scale-up domains, since only %d of the %d ranks can be in whole "
                "groups of %d GPUs",
                fc_layout_space_capacity(&space, choice.placed.whole_span),
                fc_step_layout_ranks(&choice.placed.layout), choice.placed.whole_span);
    warn_of_small_racks(&space, &choice.placed, warnings);
    warn_of_unused_faults(allocation.job, tenants->jobs->pdata[added], warnings);
    return true;
}
