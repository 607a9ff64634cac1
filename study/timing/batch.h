/* Runs many simulations side by side, shared out among shards, with the finished ones kept in a folder. */
#pragma once

#include "study/timing/sample.h"

typedef struct {
    FcWorkKind kind;
    FcOptions options;
    const char *cluster_xml; /* the description that the options lead to */
    /* Where the work leaves a layout to the search: the options of the simulation whose search chooses it,
     * which may be this one's. Else NULL. */
    FcOptions *basis;
    FcSample *sample; /* NULL if it failed, or is another shard's */
    GError *failure;
} FcSimulation;

typedef struct {
    const char *folder; /* or NULL */
    int32_t shard;
    int32_t shards; /* 0 if the work is not shared out */
    int32_t threads;
} FcBatchOptions;

bool fc_batch_options_read(FcBatchOptions *batch, const FcOptions *options, GError **error);

/* An array of FcSimulation. */
GPtrArray *fc_simulations_new(void);
/* The new one starts with a copy of `options`. */
FcSimulation *fc_simulations_add(GPtrArray *simulations, const FcOptions *options);

/* Fails only if a sample cannot be kept, or the call is cancelled. `doing` names the work in its progress. */
bool fc_simulations_run(const GPtrArray *simulations, FcBatchOptions options, const char *doing,
                        GError **error);
