/* libfabricast predicts how fast GPU collectives and training steps run on a cluster, and what its fabric
 * costs.
 *
 * A query is one question: a command of the fabricast program, with that command's operands and options under
 * the same names. Asking it gives a result, which holds the answer as structs and as the text, JSON and CSV
 * that the program prints.
 *
 *     FabricastQuery *query = fabricast_query_new("sim");
 *     fabricast_query_add_operand(query, "superpod-1024");
 *     fabricast_query_set(query, "sizes", "1G");
 *     FabricastResult *result = fabricast_ask(query);
 *     if (fabricast_result_status(result) == FABRICAST_OK)
 *         printf("%g s\n", fabricast_result_prediction(result, 0)->time_s);
 *     fabricast_result_free(result);
 *     fabricast_query_free(query);
 *
 * Build with `pkg-config --cflags --libs fabricast`.
 *
 * The library prints nothing, and bad input only ever gives a result with an error. Like any user of GLib, it
 * aborts if memory runs out. It needs no set-up, and it ignores the process's locale.
 *
 * Different queries may be asked on different threads at once. One query belongs to one thread at a time, but
 * any thread may call fabricast_query_cancel and fabricast_query_progress on it. A result never changes, and it
 * outlives its query.
 *
 * A query or result that goes in must not be NULL, except to be freed. A NULL string or list of words counts as
 * an empty one, unless a function says otherwise.
 *
 * Strings that go in are copied. Pointers that come out of a result are valid until it is freed. Only the
 * library allocates the structs below, so later releases with the same soname may add fields at their ends. */
#ifndef FABRICAST_H
#define FABRICAST_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define FABRICAST_VERSION "0.2.0"

#ifdef __cplusplus
extern "C" {
#endif

/* The version of the library that was loaded. */
const char *fabricast_version(void);

/* ---- Asking ---- */

typedef struct FabricastQuery FabricastQuery;
typedef struct FabricastResult FabricastResult;

/* Starts a question such as "sim", "plan" or "compare". It never returns NULL.
 *
 * A query keeps the first mistake that is made in building it, an unknown command included, and fabricast_ask
 * reports that. The three functions that build it return false from then on, and need not be checked. */
FabricastQuery *fabricast_query_new(const char *command);
/* Does nothing with NULL. */
void fabricast_query_free(FabricastQuery *query);

/* Adds a cluster's name or a file, as a word without dashes does on the command line. */
bool fabricast_query_add_operand(FabricastQuery *query, const char *operand);
/* Sets an option, which is named without its dashes: ("nodes", "16"). A repeatable option takes a call for each
 * value. A flag takes "true" or "false", and NULL means "true". */
bool fabricast_query_set(FabricastQuery *query, const char *option, const char *value);
/* Takes operands and options from the words that follow the command on a command line. `words` ends with NULL.
 */
bool fabricast_query_parse(FabricastQuery *query, const char *const *words);
/* The value that an option was last given, or NULL. A repeatable option gives NULL. */
const char *fabricast_query_get(const FabricastQuery *query, const char *option);

/* Works out the answer, and writes the files that the options name. It never returns NULL. A query may be
 * changed and asked again, and each time it reads its files anew.
 *
 * The command "run" forks the ranks that it starts, so ask it only in a program that has no other work in hand.
 * If a rank then gets stuck in a GPU's or NIC's driver after a failure, it prints that failure and ends the
 * process. */
FabricastResult *fabricast_ask(FabricastQuery *query);

/* Makes fabricast_ask return soon with FABRICAST_CANCELLED, now and whenever the query is asked again. No file
 * is written from then on. It may be called from a signal handler. */
void fabricast_query_cancel(FabricastQuery *query);

/* Writes how far fabricast_ask has come, such as "simulating designs: 3 of 12; tracing routes: 40%", or an
 * empty string. It writes at most `room` bytes with the ending zero, and leaves out a stage that does not fit.
 */
void fabricast_query_progress(FabricastQuery *query, char *text, size_t room);

/* Sees a result as far as it has come, on the thread that asks. Its text, CSV and warnings only grow from one
 * call to the next, and it has no JSON yet. Returning false cancels the query. */
typedef bool (*FabricastObserver)(const FabricastResult *partial, void *data);
/* Only "run" calls the observer, once for each row that it has measured. */
void fabricast_query_observe(FabricastQuery *query, FabricastObserver observer, void *data);

/* ---- Results ---- */

/* The first four are the program's exit statuses. */
typedef enum {
    FABRICAST_OK = 0,
    FABRICAST_CHECK_FAILED = 1, /* a plan is wrong, a cluster falls short, or no design meets the target */
    FABRICAST_BAD_INPUT = 2,
    FABRICAST_RUN_FAILED = 3, /* a peer died, a device is missing, or a file could not be written */
    FABRICAST_CANCELLED = 4
} FabricastStatus;

/* An error or a warning. */
typedef struct {
    const char *text;   /* the whole message in UTF-8, as the program prints it */
    const char *file;   /* the input that it is about, or NULL */
    int32_t line;       /* counted from 1; 0 if it is about the whole file, or there is no file */
    const char *option; /* the option or attribute whose value an error refuses, or NULL */
} FabricastMessage;

/* Does nothing with NULL. */
void fabricast_result_free(FabricastResult *result);

FabricastStatus fabricast_result_status(const FabricastResult *result);
/* NULL if the status is FABRICAST_OK. */
const FabricastMessage *fabricast_result_error(const FabricastResult *result);
/* Counted from 0; NULL past the last. A failed result has its warnings too. */
const FabricastMessage *fabricast_result_warning(const FabricastResult *result, size_t index);

/* What the program prints: plainly, with --json, and with --csv. Every result has all three, whichever of those
 * options is set, though "plan" works out no advice under "csv". They are empty unless the status is
 * FABRICAST_OK or FABRICAST_CHECK_FAILED. */
const char *fabricast_result_text(const FabricastResult *result);
const char *fabricast_result_json(const FabricastResult *result);
const char *fabricast_result_csv(const FabricastResult *result);

/* One size of a collective. */
typedef struct {
    int64_t bytes; /* as nccl-tests means them */
    double time_s;
    double low_s; /* eight in ten healthy clusters are expected between these two */
    double high_s;
    double algbw_bytes_per_s;
    double busbw_bytes_per_s;
    const char *algorithm;
    const char *protocol;
    int32_t channels;
    const char *bottleneck; /* what limits it, in words */
} FabricastPrediction;

/* How a model's step is spread over its GPUs. */
typedef struct {
    int32_t tp;
    int32_t cp;
    int32_t pp;
    int32_t vp;
    int32_t dp;
    int32_t ep;
    int32_t micro_batch;
    const char *recompute; /* "none", "selective" or "full" */
    int32_t expert_tp;
} FabricastLayout;

/* One job's training step. Compute, exposed communication, bubble and idle time add up to the step. */
typedef struct {
    const char *name;
    int32_t ranks;
    double step_s;
    double low_s; /* both are 0 for a trace that is replayed as recorded */
    double high_s;
    double compute_s;
    double exposed_comm_s;
    double bubble_s;
    double idle_s;
    double tokens_per_s;           /* 0 if the workload does not tell */
    double memory_bytes;           /* on the fullest GPU; 0 if the workload does not tell */
    bool fits;                     /* false if the step is known not to fit in GPU memory, and so cannot run */
    double parameters;             /* 0 without a model, as is the next */
    double active_parameters;      /* that one token uses */
    int32_t stranded_gpus;         /* that the job was given, and its layout does not use */
    const FabricastLayout *layout; /* NULL without a model */
} FabricastStep;

/* One design of a comparison. */
typedef struct {
    const char *name;
    double time_s;
    double low_s;
    double high_s;
    double throughput;
    const char *throughput_unit;
    double fabric_low_usd; /* both leave out the parts that have no price */
    double fabric_high_usd;
    bool has_every_price;
    double fabric_watts;
    bool has_every_power;
    bool fits;
    bool is_recommended; /* it is the best value in "compare", or the choice of "size" */
    double parameters;   /* these two and the layout are of its first model, as in FabricastStep */
    double active_parameters;
    int32_t stranded_gpus; /* by all its jobs and their copies */
    const FabricastLayout *layout;
} FabricastDesign;

/* Each counts from 0, and gives NULL past the last. "sim" and "plan" have a prediction for each size, "replay"
 * has a step for each job or layout, and "compare" and "size" have the designs of their tables. */
const FabricastPrediction *fabricast_result_prediction(const FabricastResult *result, size_t index);
const FabricastStep *fabricast_result_step(const FabricastResult *result, size_t index);
const FabricastDesign *fabricast_result_design(const FabricastResult *result, size_t index);

/* ---- The commands and their options, for help and completion. These last as long as the process. ---- */

typedef struct {
    const char *name;
    char letter;            /* of its short form, or 0 */
    const char *value_name; /* NULL for a flag */
    const char *help;
    bool is_repeatable;
} FabricastOption;

/* Commands that share a group point to the same one. */
typedef struct {
    const char *title;
    const char *remark;                    /* lines to show under the title; may be empty */
    const FabricastOption *const *options; /* ends with NULL */
} FabricastOptionGroup;

typedef struct {
    const char *name;
    const char *operand_name; /* such as "[CLUSTER]" */
    const char *summary;
    const char *examples;
    const FabricastOptionGroup *const *groups; /* its own options first, and output last; ends with NULL */
} FabricastCommand;

/* Counted from 0; NULL past the last. */
const FabricastCommand *fabricast_command_at(size_t index);
/* Takes any letter case. NULL if there is none. */
const FabricastCommand *fabricast_command_named(const char *name);

/* Calls `take` with each built-in name that the option accepts, such as the catalogue's GPUs. With NULL for the
 * option, it lists the ready clusters. */
void fabricast_list_choices(const FabricastOption *option, void (*take)(const char *choice, void *data),
                            void *data);

#ifdef __cplusplus
}
#endif

#endif
