/* The NCCL tuner plugin, which answers NCCL's questions from a table. An error would fail the user's job, so
 * every function succeeds, and in any doubt leaves the choice to NCCL. */
#include "tuner/plugin.h"

#include <stdlib.h>

#include "tuner/table.h"

#define EXPORTED __attribute__((visibility("default")))
#define NAME "fabricast"
#define SAY(log, level, ...)                                                                                   \
    log(level, FC_NCCL_LOG_OF_INIT_AND_TUNING, __FILE__, __LINE__, NAME ": " __VA_ARGS__)

typedef struct {
    FcTunerTable table;
    bool is_restricted; /* by NCCL_ALGO or NCCL_PROTO */
} Tuner;

EXPORTED FcTunerCounts fc_tuner_counts;

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static void read_table(FcTunerTable *table, size_t ranks, size_t nodes, FcNcclLogger log)
{
    const char *path = variable(variable(FC_TUNER_VARIABLE) ? FC_TUNER_VARIABLE : "NCCL_TUNER_CONFIG_FILE");
    FcTunerProblem problem;
    if (!path)
        SAY(log, FC_NCCL_LOG_WARN, FC_TUNER_VARIABLE " names no table, so NCCL's choices stand");
    else if (fc_tuner_table_read(table, path, ranks, nodes, &problem))
        SAY(log, FC_NCCL_LOG_INFO, "%s has %zu rows for %zu ranks on %zu nodes", path, table->count, ranks,
            nodes);
    else /* A precision of 0 prints nothing for line 0. */
        SAY(log, FC_NCCL_LOG_WARN,
            "%s%s%.0d: %s, so NCCL's choices stand; `fabricast plan --emit tuner` writes a table", path,
            problem.line ? ":" : "", problem.line, problem.text);
}

static int init_v2(size_t ranks, size_t nodes, FcNcclLogger log, void **context)
{
    Tuner *tuner = *context = malloc(sizeof *tuner);
    if (tuner) {
        *tuner = (Tuner){.is_restricted = variable("NCCL_ALGO") || variable("NCCL_PROTO")};
        read_table(&tuner->table, ranks, nodes, log);
    }
    return 0;
}

static int init_v5(void **context, __attribute__((unused)) uint64_t communicator, size_t ranks, size_t nodes,
                   FcNcclLogger log, __attribute__((unused)) void *domains,
                   __attribute__((unused)) void *constants)
{
    return init_v2(ranks, nodes, log, context);
}

static int finish(void *context)
{
    Tuner *tuner = context;
    if (tuner)
        free(tuner->table.rows);
    free(tuner);
    return 0;
}

/* A plan assumes that a call has its channels to itself, so pipelined calls get no row. */
static const FcTunerRow *row_for(const Tuner *tuner, int collective, size_t bytes, int pipelined_calls)
{
    return tuner && pipelined_calls <= 1 ? fc_tuner_table_find(&tuner->table, collective, bytes) : NULL;
}

static bool note(bool is_planned)
{
    atomic_fetch_add_explicit(is_planned ? &fc_tuner_counts.planned : &fc_tuner_counts.left_to_nccl, 1,
                              memory_order_relaxed);
    return is_planned;
}

static int choose_v2(void *context, int collective, size_t bytes, int has_collnet, int has_nvls,
                     int pipelined_calls, int *algorithm, int *protocol, int *channels)
{
    const Tuner *tuner = context;
    const FcTunerRow *row = row_for(tuner, collective, bytes, pipelined_calls);
    if (note(row && !tuner->is_restricted && fc_tuner_v2_is_sure_to_run(row, has_collnet, has_nvls))) {
        *algorithm = row->algorithm;
        *protocol = row->protocol;
        *channels = row->channels;
    }
    return 0;
}

static int choose_v3(void *context, int collective, size_t bytes, int pipelined_calls, float *costs,
                     int algorithms, int protocols, int *channels)
{
    const FcTunerRow *row = row_for(context, collective, bytes, pipelined_calls);
    float *cost = row && row->algorithm < algorithms && row->protocol < protocols
                      ? &costs[row->algorithm * protocols + row->protocol]
                      : NULL;
    if (note(cost && *cost >= 0)) {
        *cost = 0;
        *channels = row->channels;
    }
    return 0;
}

static int choose_v4(void *context, int collective, size_t bytes, int pipelined_calls, float *costs,
                     int algorithms, int protocols, __attribute__((unused)) int is_registered, int *channels)
{
    return choose_v3(context, collective, bytes, pipelined_calls, costs, algorithms, protocols, channels);
}

EXPORTED const FcTunerV2 ncclTunerPlugin_v2 = {NAME, init_v2, choose_v2, finish};
EXPORTED const FcTunerV3 ncclTunerPlugin_v3 = {NAME, init_v2, choose_v3, finish};
EXPORTED const FcTunerV4 ncclTunerPlugin_v4 = {NAME, init_v2, choose_v4, finish};
EXPORTED const FcTunerV5 ncclTunerPlugin_v5 = {NAME, init_v5, choose_v4, finish};
EXPORTED const FcTunerV6 ncclTunerPlugin_v6 = {{NAME, init_v5, choose_v4, finish}, NULL};
