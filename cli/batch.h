/* Many invocations of sim and replay, side by side, with the finished ones kept in a folder. */
#pragma once

#include "cli/command.h"

typedef struct {
    const FcCommand *command;
    FcInvocation setup;
    const char *cluster_xml; /* tells it from a case whose files have since changed */
    json_t *answer; /* the command's JSON, with its warnings; NULL if it failed or is another shard's */
    GError *failure;
} FcBatchCase;

typedef struct {
    const char *folder; /* or NULL */
    int32_t shard;
    int32_t shards; /* 0: no sharing out */
    int32_t threads;
} FcBatchOptions;

bool fc_batch_options_read(FcBatchOptions *options, const FcSettings *settings, GError **error);

/* An array of FcBatchCase. */
GPtrArray *fc_cases_new(void);
FcBatchCase *fc_cases_add(GPtrArray *cases);

/* Fails only if an answer cannot be kept. A terminal shows `doing` with the progress. */
bool fc_cases_run(const GPtrArray *cases, FcBatchOptions options, const char *doing, GError **error);
