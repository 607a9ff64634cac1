/* The same collective on a changed cluster, or on other nodes: what plan's advice is made of. */
#pragma once

#include "planner/search/cheapest.h"

/* Start from a copy of the description alone, change that, and then build it. */
typedef struct {
    FcSpec *spec;
    FcCluster *cluster;
    FcJob *job;
    FcPlanner *planner;
} FcVariant;

FcVariant fc_variant_of(const FcPlanner *base);
/* Builds the cluster and the job, and drops their warnings; the second also a planner. */
bool fc_variant_place(FcVariant *variant, FcShortcuts shortcuts, GError **error);
bool fc_variant_build(FcVariant *variant, const FcPlanner *base, GError **error);
void fc_variant_clear(FcVariant *variant);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcVariant, fc_variant_clear)

/* A planner like `base` for another job. */
FcPlanner *fc_planner_like(const FcPlanner *base, const FcJob *job);

/* What is left of an outcome once its planner is gone. */
typedef struct {
    int64_t bytes;
    FcRecipe recipe;
    double time_s;
} FcTiming;

FcTiming fc_timing_of(const FcOutcome *outcome);
/* Fills in NCCL's choice and its time at each timing's `bytes`. */
bool fc_time_nccl(FcPlanner *planner, const FcSearchOptions *options, FcTiming *timings, int32_t count,
                  GError **error);

/* Fails, saying so, if one timing takes seconds: that is too much for advice that nobody asked for. */
bool fc_check_quick(const FcPlanner *planner, GError **error);

/* The queue pairs a connection that are worth trying next. */
int32_t fc_more_qps(const FcCluster *cluster);
