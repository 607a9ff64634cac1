/* Times designs on the work that an invocation names: a collective, a step, or a weighted mix of them. */
#pragma once

#include "cli/batch.h"
#include "cli/designs.h"
#include "cli/tenants.h"

#define FC_STUDY_OPTIONS                                                                                       \
    {"vary", 0, "OPTION=A,B,..", "Try each value of an option; repeatable, which makes a grid"},               \
        {"mix", 0, "'N OPTIONS'",                                                                              \
         "A workload or collective that runs N times, in a sum of several; repeatable"},                       \
        FC_JOB_OPTION,                                                                                         \
        {"alone", 0, NULL,                                                                                     \
         "Leave the nodes outside the jobs idle, where otherwise copies of the jobs fill them"},               \
        {"seeds", 0, "N", "Runs to average where ECMP or random placement is at work (5; for size, 3)"},       \
        {"failures", 0, "N", "Also try single links and switches down, and N random links at once"},           \
        {"tries", 0, "N", "Of each tier's links and switches, how many --failures tries (4)"}, FC_PLOT_OPTION, \
        {"report", 0, "FILE", "Write one self-contained HTML page"},                                           \
        {"keep", 0, "FOLDER", "Keep each finished simulation there, and take those that are there"},           \
    {                                                                                                          \
        "shard", 0, "I/N", "Only fill that folder with this share of the simulations"                          \
    }

typedef struct {
    FcInvocation *invocation;
    FcBatchOptions batch;
    int32_t seeds;
    GArray *mix;
    GPtrArray *designs; /* FcDesign */
} FcStudy;

/* A design under changed conditions. */
typedef struct {
    const FcDesign *design;
    FcInvocation change;
    bool has_one_seed;
    json_t *timing; /* its fields are in docs/buying.md; NULL on failure, and in a shard */
    GError *failure;
} FcProbe;

/* Leaves `designs` for the caller to set. `study` is to be cleared even on failure. */
bool fc_study_open(FcStudy *study, FcInvocation *invocation, int32_t usual_seeds, GError **error);
void fc_study_clear(FcStudy *study);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcStudy, fc_study_clear)

/* Completes each design's offer and JSON, or sets its failure. A shard only says what it has kept. */
bool fc_study_time_designs(const FcStudy *study, GError **error);

/* Sets each offer's `is_priced`, by the unpriced parts that the designs in the running have in common: those
 * that are sound, and within `limits` unless that is NULL. */
void fc_study_find_priced(const FcStudy *study, const FcTarget *limits);

/* An array of FcProbe. */
GPtrArray *fc_probes_new(void);
FcProbe *fc_probes_add(GPtrArray *probes, const FcDesign *design);
bool fc_study_probe(const FcStudy *study, const GPtrArray *probes, const char *doing, GError **error);

FcDesignPoint fc_design_point_with_timing(FcDesignPoint point, const json_t *timing);

static inline FcDesign *fc_study_design(const FcStudy *study, int32_t index)
{
    return study->designs->pdata[index];
}

/* Each design's offer, in order. */
FcDesignPoint *fc_study_points(const FcStudy *study);
