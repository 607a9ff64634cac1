/* The runs in an invocation's files, each on its cluster and with its prediction. */
#pragma once

#include "study/scenario/request.h"
#include "validate/diagnosis/evidence.h"
#include "validate/sweep.h"

/* The options that say what was run, for a command's list. */
#define FC_MEASURED_OPTIONS                                                                                    \
    {"cluster", 0, "CLUSTER", "The cluster that the runs were made on (the usual server for their GPU)"},      \
        {"collective", 0, "NAME",                                                                              \
         "The collective of runs that do not name theirs; runs of others are left out"},                       \
        {"algo", 0, "NAME,..", "The algorithms that NCCL was held to, as by NCCL_ALGO"},                       \
        {"proto", 0, "NAME,..", "The protocols that it was held to"},                                          \
        {"channels", 0, "N", "The channels that it was held to"},                                              \
        {"ngpus", 'g', "N", "GPUs driven by one thread (as the header says, or 1)"},                           \
    {                                                                                                          \
        "threads", 0, "N", "Threads to work with (one a core)"                                                 \
    }

typedef struct {
    FcScenario scenario;
    FcRequest request;
    FcSweep sweep;
    char *title; /* "allreduce, 16 ranks on 2 nodes (h100, ib, adaptive routing)" */
    char *taken; /* the options that the file stood in for */
} FcMeasuredRun;

typedef struct {
    GPtrArray *runs;           /* FcRun: all that were read */
    FcCollective *collectives; /* by run; FC_OTHER_COLLECTIVE for one that is left out */
    GPtrArray *items;          /* FcMeasuredRun: those that were predicted */
} FcMeasured;

#define FC_ALL_LEFT_OUT                                                                                        \
    "every run was left out, for the reasons warned of; give a plain run of a modelled collective"

/* With `evidence`, which takes all else that the files hold, a file need not have a run. */
bool fc_measured_read(FcMeasured *measured, FcEvidence *evidence, FcInvocation *invocation, GError **error);
/* Adds the run to the items, unless it is left out. */
bool fc_measured_predict(FcMeasured *measured, int32_t run, FcInvocation *invocation, GError **error);
/* Fails as a check if any run found wrong results, even one that is left out. */
bool fc_measured_check_results(const FcMeasured *measured, GError **error);
/* Reads, and predicts every run. There is then at least one item. */
bool fc_measured_open(FcMeasured *measured, FcInvocation *invocation, GError **error);
void fc_measured_clear(FcMeasured *measured);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcMeasured, fc_measured_clear)

/* Prints what the run was taken to be, and adds it to the JSON's "runs". Returns its object. */
json_t *fc_measured_report(FcInvocation *invocation, const FcMeasuredRun *item);
