/* What is wrong with a cluster and what that costs, and how the cluster differs from its design. */
#pragma once

#include "planner/advice/probe.h"
#include "study/scenario/open.h"
#include "topologies/audit/differences.h"

typedef struct {
    const FcDefect *defect;
    FcLoss loss;
} FcPricedDefect;

typedef struct {
    GArray *worst_first; /* FcPricedDefect */
    GPtrArray *found;    /* owns the defects */
} FcDefectList;

/* `list` starts from {0}, and points into the scenario. */
bool fc_list_defects(FcDefectList *list, const FcScenario *scenario, FcWarnings *warnings, GError **error);
void fc_defect_list_clear(FcDefectList *list);

/* The bus bandwidth of one collective at FC_PROBE_BYTES. */
typedef struct {
    FcCollective collective;
    double built_bytes_per_s;
    double design_bytes_per_s;
} FcBandwidthPair;

typedef struct {
    const char *design;      /* as --against gives it */
    GArray *differences;     /* FcDifference */
    int32_t bandwidth_count; /* a collective that is too slow to time is left out */
    FcBandwidthPair bandwidths[FC_PROBES];
} FcDesignCheck;

/* Compares `built` with the design that --against gives: a cluster, or the options of one. `check` starts from
 * {0}. */
bool fc_check_against_design(FcDesignCheck *check, const FcScenario *built, const FcOptions *options,
                             FcWarnings *warnings, GError **error);
void fc_design_check_clear(FcDesignCheck *check);
