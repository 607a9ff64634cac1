/* One run of nccl-tests or of `fabricast run` as its output tells it: what was run, on what, and the time of
 * each size. */
#pragma once

#include "schedules/plan_file.h"
#include "validate/readers/modes.h"

typedef struct {
    int32_t line;
    int64_t bytes;
    double time_s;   /* out of place, where both were timed */
    FcRecipe recipe; /* with no channels where the output does not say */
} FcRow;

/* What a row holds beside its time. It tells the collective and the ranks where no header does. */
typedef struct {
    double algbw_gbs;
    double busbw_gbs;
    int64_t blocks; /* the size over the count column's bytes: 1, the ranks, or 0 if unknown */
    bool reduces;
    bool has_root;
    bool is_out_of_place_checked;
    bool is_in_place_checked;
    bool is_in_place_unchecked; /* neither of the two is set where that half is missing */
} FcClues;

typedef struct {
    int32_t host;  /* into FcRun.host_names */
    int32_t group; /* as NCCL_TESTS_SPLIT coloured it */
} FcListedRank;

/* Counts are 0 and texts NULL where the output does not say. */
typedef struct {
    FcOrigin origin;
    char *program;      /* "all_reduce" */
    char *program_hint; /* from a command line above the run, which may belong to another */
    char *gpu;          /* as CUDA names it */
    char *release;      /* of NCCL: "2.29.3" */
    FcSettings *variables;
    FcSettings *options; /* of the cluster, from the columns of a table */
    int32_t ranks;       /* of all groups */
    int32_t listed_ranks;
    GArray *rank_list;     /* FcListedRank */
    GHashTable *hosts;     /* name to its place in `host_names` */
    GArray *host_ranks;    /* int32_t, by that place */
    GPtrArray *host_names; /* in the order of their first ranks */
    int32_t nodes;
    int32_t ranks_per_node;
    int32_t gpus_per_thread;
    int32_t first_group_ranks;
    FcModes modes;
    FcModes hinted_modes; /* from the command line that gave `program_hint` */
    bool says_split;      /* a line above it sets NCCL_TESTS_SPLIT */
    bool is_table;
    const char *obstacle;      /* what it does that the model cannot follow; static text */
    bool is_on_other_hardware; /* than `fabricast run` was told of */
    bool has_mixed_gpus;
    bool has_wrong_results;
    bool lacks_redop_column;
    int32_t empty_rows;
    int32_t emulated_rows;
    GArray *rows;  /* FcRow */
    FcClues clues; /* of the fastest row, whose rates have the most digits */
} FcRun;

FcRun *fc_run_new(FcOrigin origin);
void fc_run_free(FcRun *run);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcRun, fc_run_free)

/* Appends the runs of a file of any known layout to `runs`, which owns them. Runs that follow each other with
 * the same settings become one. Fails if the file has no timed row. */
bool fc_runs_read(const char *path, GPtrArray *runs, FcWarnings *warnings, GError **error);

/* Their indices (int32_t), the smallest first. */
GArray *fc_run_rows_by_size(const FcRun *run);
/* The row with the most bytes. */
int32_t fc_run_largest_row(const FcRun *run);

static inline bool fc_run_is_split(const FcRun *run)
{
    return run->first_group_ranks < FC_LEN(run->rank_list);
}

/* The ranks of the communicator that its bandwidths are computed for, or 0 if it does not say. */
static inline int32_t fc_run_group_ranks(const FcRun *run)
{
    return fc_run_is_split(run) ? run->first_group_ranks : run->ranks;
}

/* The group of each listed rank, host by host, which is how a job numbers its ranks. */
int32_t *fc_run_colours(const FcRun *run);

/* For the readers. The first returns the place of the host, which it may have already. */
int32_t fc_run_add_host(FcRun *run, const char *host);
bool fc_run_add_rank(FcRun *run, int64_t rank, int64_t group, const char *host, const char *gpu,
                     FcOrigin origin, GError **error);
bool fc_run_add_row(FcRun *run, int64_t bytes, double time_us, const FcClues *clues, FcOrigin origin,
                    GError **error);
/* `code` is as NCCL_VERSION_CODE. */
void fc_run_set_release(FcRun *run, int64_t code);
/* Keeps the variable if it is one that the model uses. */
void fc_run_keep_variable(FcSettings *variables, const char *name, const char *value, FcOrigin origin);
/* nccl-tests' programs, without "_perf". The first are in the order of FcCollective. */
extern const char *const fc_program_names[];
/* The program that a text such as "./build/all_reduce_perf -b 8" names, or NULL. */
char *fc_program_in(const char *text);
/* The bytes of the type whose name starts `text`, or 0. */
int32_t fc_type_bytes(const char *text);
/* Whether `text` starts with the name of a reduction. */
bool fc_is_reduction(const char *text);
