/* SimAI's workload files, which AICB writes: a row a layer, with its forward and backward passes. */
#include "base/names.h"
#include "base/settings.h"
#include "topologies/node.h"
#include "traces/formats.h"
#include "traces/tiling.h"
#include "traces/words.h"

#define TICK_S 1e-9

enum {
    FORWARD,
    INPUT_GRADIENT,
    WEIGHT_GRADIENT,
    PASS_COUNT,
    ROW_FIELDS = 3 + 3 * PASS_COUNT,
};

enum {
    TENSOR,
    DATA,
    EXPERT,
    EXPERT_DATA,
    GROUP_COUNT
};

static const char *const policies[] = {"MODEL",
                                       "DATA",
                                       "MICRO",
                                       "HYBRID_TRANSFORMER",
                                       "HYBRID_TRANSFORMER_FWD_IN_BCKWD",
                                       "HYBRID_DATA_MODEL",
                                       "HYBRID_MODEL_DATA",
                                       "HYBRID_CUSTOMIZED",
                                       "HYBRID_DLRM",
                                       "HYBRID_DLRM_ENHANCED",
                                       NULL};

enum {
    MODEL_POLICY = 0,
    READ_POLICY_COUNT = 5 /* the others take their groups from a network that the file does not describe */
};

typedef struct {
    double compute_s;
    uint32_t collectives; /* bits by FcCollective */
    int32_t group;
    int64_t bytes;
} Pass;

typedef struct {
    const char *name; /* interned */
    int32_t line;
    Pass passes[PASS_COUNT];
    double update_s;
    bool is_checkpoint;
    bool starts_recomputing;
} Row;

typedef struct {
    FcInput *input;
    FcWarnings *warnings;
    FcOrigin header;
    FcSettings *layout;
    GArray *marks[2]; /* int64_t: rows that are checkpoints, and rows that start recomputing */
    GArray *rows;     /* Row */
    FcWorkload *workload;
    int32_t sizes[GROUP_COUNT];
    int32_t strides[GROUP_COUNT];
    int32_t families[GROUP_COUNT]; /* -1 until used */
} Simai;

static bool read_marks(const Simai *simai, char ***words, int64_t count, GArray *marks, GError **error)
{
    for (int64_t row = 0; count > 0; count--, (*words)++) {
        if (!**words || !fc_parse_integer(**words, &row))
            return fc_fail_at(error, simai->header,
                              "a list of checkpoints is shorter than its count; mend either");
        g_array_append_val(marks, row);
    }
    return true;
}

static bool read_header(Simai *simai, char **line, GError **error)
{
    static const char *const keys[] = {"checkpoints",
                                       "checkpoint_initiates",
                                       "model_parallel_NPU_group",
                                       "ep",
                                       "pp",
                                       "vpp",
                                       "ga",
                                       "all_gpus",
                                       "pp_comm",
                                       NULL};
    if (fc_names_find(policies, line[0]) >= READ_POLICY_COUNT)
        return fc_fail_at(error, simai->header,
                          "%s takes its groups from a network that the file does not describe; "
                          "use HYBRID_TRANSFORMER with model_parallel_NPU_group",
                          line[0]);
    g_autofree char *pairs = g_strdelimit(g_strjoinv(":", line + 1), ":", ' ');
    g_auto(GStrv) all = fc_words_first((FcBytes){pairs, strlen(pairs)});
    for (char **words = all; *words;) {
        const int32_t key = fc_names_find(keys, words[0]);
        g_autofree char *advice =
            key < 0 ? fc_names_advice(keys, words[0]) : g_strdup("give it once, with a number");
        double value = 0;
        if (key < 0 || !words[1] || fc_settings_find(simai->layout, keys[key]) ||
            !fc_parse_real(words[1], &value) || value < 0)
            return fc_fail_at(error, simai->header, "\"%.60s\" cannot be used; %s", words[0], advice);
        fc_settings_set(simai->layout, keys[key], words[1], simai->header);
        words += 2;
        if (key < FC_COUNT(simai->marks) &&
            !read_marks(simai, &words, (int64_t)MIN(value, INT32_MAX), simai->marks[key], error))
            return false;
    }
    return true;
}

/* Ranks are laid out as SimAI does: tensor parallelism innermost, then experts, data and pipeline. */
static bool lay_out(Simai *simai, const char *policy, int32_t job_ranks, GError **error)
{
    int32_t ranks = job_ranks;
    int32_t ep = 1;
    int32_t pp = 1;
    if (!fc_settings_integer(simai->layout, "all_gpus", 1, FC_MOST_GPUS, &ranks, error))
        return false;
    int32_t tp = fc_names_find(policies, policy) == MODEL_POLICY ? MAX(ranks, 1) : 1;
    if (!fc_settings_integer(simai->layout, "model_parallel_NPU_group", 1, FC_MOST_GPUS, &tp, error) ||
        !fc_settings_integer(simai->layout, "ep", 1, FC_MOST_GPUS, &ep, error) ||
        !fc_settings_integer(simai->layout, "pp", 1, FC_MOST_GPUS, &pp, error))
        return false;
    const bool says_ranks = fc_settings_find(simai->layout, "all_gpus") != NULL;
    if (ranks < 1 || ranks % ((int64_t)tp * ep * pp) != 0)
        return fc_fail_at(error, simai->header,
                          "%d GPUs do not divide into TP %d x EP %d x PP %d; %s a multiple of that", ranks, tp,
                          ep, pp, says_ranks ? "make all_gpus" : "the file has no all_gpus, so give the job");
    const int32_t dp = ranks / tp / pp;
    if (!says_ranks)
        fc_warn_at(simai->warnings, simai->header,
                   "the file has no all_gpus, so the job's %d are used: TP %d x DP %d", ranks, tp, dp);
    if (pp > 1)
        fc_warn_at(simai->warnings, simai->header,
                   "the rows are one of %d pipeline stages, and every stage runs them at once; "
                   "the step leaves out the pipeline's bubble and its transfers (pp_comm)",
                   pp);
    memcpy(simai->sizes, (int32_t[]){tp, dp, ep, dp / ep}, sizeof simai->sizes);
    memcpy(simai->strides, (int32_t[]){1, tp, tp, tp * ep}, sizeof simai->strides);
    g_autofree char *name = g_path_get_basename(simai->header.file);
    simai->workload = fc_workload_new(name, ranks);
    simai->workload->ranks_read = 1;
    return true;
}

static bool read_ticks(const char *word, FcOrigin origin, double *time_s, GError **error)
{
    double ticks = 0;
    if (!fc_parse_real(word, &ticks) || ticks < 0 || ticks * TICK_S > FC_LONGEST_OP_S)
        return fc_fail_at(error, origin, "\"%.60s\" is not a time; give nanoseconds, from 0 to 1e15", word);
    *time_s = ticks * TICK_S;
    return true;
}

static bool read_pass(char **words, FcOrigin origin, Pass *pass, GError **error)
{
    static const char *const names[] = {"NONE",      "ALLREDUCE", "ALLGATHER",         "REDUCESCATTER",
                                        "BROADCAST", "ALLTOALL",  "ALLREDUCEALLTOALL", NULL};
    static const uint32_t bits[] = {0,
                                    FC_BIT(FC_ALLREDUCE),
                                    FC_BIT(FC_ALLGATHER),
                                    FC_BIT(FC_REDUCESCATTER),
                                    FC_BIT(FC_BROADCAST),
                                    FC_BIT(FC_ALLTOALL),
                                    FC_BIT(FC_ALLREDUCE) | FC_BIT(FC_ALLTOALL)};
    const char *suffix = words[1] + strcspn(words[1], "_");
    g_autofree char *name = g_strndup(words[1], (gsize)(suffix - words[1]));
    const int32_t index = fc_names_find(names, name);
    pass->group = fc_word_is(suffix, "_EP")      ? EXPERT
                  : fc_word_is(suffix, "_DP_EP") ? EXPERT_DATA
                  : *suffix                      ? -1
                                                 : pass->group;
    if (index < 0 || pass->group < 0) {
        g_autofree char *advice = fc_names_advice(names, words[1]);
        return fc_fail_at(error, origin, "\"%.60s\" is not a collective, alone or with _EP or _DP_EP; %s",
                          words[1], advice);
    }
    pass->collectives = bits[index];
    if (!fc_parse_bytes(words[2], &pass->bytes) || pass->bytes > FC_TIB)
        return fc_fail_at(error, origin, "\"%.60s\" is not a size; give whole bytes, at most 1 TiB", words[2]);
    return read_ticks(words[0], origin, &pass->compute_s, error);
}

static bool read_row(Simai *simai, char **words, GError **error)
{
    const FcOrigin origin = fc_input_origin(simai->input);
    if (g_strv_length(words) != ROW_FIELDS)
        return fc_fail_at(error, origin,
                          "the row has %u fields, not %d; give a name, -1, three times \"compute "
                          "COLLECTIVE bytes\", and the update time",
                          g_strv_length(words), ROW_FIELDS);
    if (strcmp(words[1], "-1") != 0)
        fc_warn_at(simai->warnings, simai->header,
                   "rows name dependencies, which are not used: rows run in order");
    Row row = {g_intern_string(words[0]), origin.line, .passes[WEIGHT_GRADIENT].group = DATA};
    for (ptrdiff_t pass = 0; pass < PASS_COUNT; pass++) {
        if (!read_pass(words + 2 + 3 * pass, origin, &row.passes[pass], error))
            return false;
        simai->workload->collectives_read += row.passes[pass].collectives != 0;
    }
    if (!read_ticks(words[ROW_FIELDS - 1], origin, &row.update_s, error))
        return false;
    g_array_append_val(simai->rows, row);
    return true;
}

static bool read_rows(Simai *simai, GError **error)
{
    g_auto(GStrv) words = NULL;
    int64_t declared = 0;
    if (!fc_words_next(simai->input, &words, error))
        return false;
    const FcOrigin origin = fc_input_origin(simai->input);
    if (!words || words[1] || !fc_parse_integer(words[0], &declared) || declared < 1)
        return fc_fail_at(error, origin, "the number of rows is missing; put it alone on the second line");
    while (words)
        if (!fc_words_next(simai->input, &words, error) || (words && !read_row(simai, words, error)))
            return false;
    if (FC_LEN(simai->rows) != declared)
        return fc_fail_at(error, origin,
                          "%" PRId64
                          " rows are declared, but %d follow; mend the number, or copy the file again",
                          declared, FC_LEN(simai->rows));
    for (int32_t list = 0; list < FC_COUNT(simai->marks); list++) {
        for (int32_t i = 0; i < FC_LEN(simai->marks[list]); i++) {
            const int64_t number = FC_ITEMS(simai->marks[list], int64_t)[i];
            if (number < 0 || number >= declared)
                return fc_fail_at(error, simai->header,
                                  "there is no row %" PRId64 " to checkpoint; rows count from 0", number);
            Row *row = &FC_ITEMS(simai->rows, Row)[number];
            *(list == 0 ? &row->is_checkpoint : &row->starts_recomputing) = true;
        }
    }
    return true;
}

static int32_t family_of(Simai *simai, int32_t group)
{
    static const char *const names[] = {"tp", "dp", "ep", "dp-ep"};
    static const FcUse uses[] = {FC_USE_TENSOR, FC_USE_DATA, FC_USE_EXPERT, FC_USE_DATA};
    if (simai->families[group] >= 0)
        return simai->families[group];
    if (simai->sizes[group] == 1)
        fc_warn_at(simai->warnings, simai->header,
                   "each %s group has one rank, so its collectives move nothing", names[group]);
    simai->families[group] =
        fc_tile_family(simai->workload, names[group], uses[group], simai->sizes[group], simai->strides[group]);
    return simai->families[group];
}

/* Only a weight gradient's collective overlaps what follows. */
static void add_pass(Simai *simai, FcRankProgram *program, const Row *row, int32_t which)
{
    const Pass *pass = &row->passes[which];
    const int32_t stream = which == WEIGHT_GRADIENT;
    const int32_t compute = fc_program_add(
        program, (FcOp){FC_OP_COMPUTE, 0, row->name, pass->compute_s, .line = row->line}, NULL, 0);
    for (FcCollective collective = 0; collective < FC_COLLECTIVE_COUNT; collective++)
        if (pass->collectives & FC_BIT(collective))
            fc_program_add(program,
                           (FcOp){FC_OP_COLLECTIVE, stream, row->name, -1, pass->bytes, collective,
                                  family_of(simai, pass->group), .line = row->line},
                           &compute, stream);
    if (pass->collectives && row->update_s > 0)
        fc_program_add(program, (FcOp){FC_OP_IDLE, stream, row->name, row->update_s, .line = row->line}, NULL,
                       0);
}

static bool add_step(Simai *simai, GError **error)
{
    FcRankProgram *program = fc_tile_program(simai->workload, simai->header.file);
    const Row *rows = FC_ITEMS(simai->rows, Row);
    for (int32_t i = 0; i < FC_LEN(simai->rows); i++)
        add_pass(simai, program, &rows[i], FORWARD);
    int64_t recomputed = 0;
    for (int32_t i = FC_LEN(simai->rows) - 1; i >= 0; i--) {
        int32_t first = i;
        while (rows[i].starts_recomputing && first > 0 && !rows[first].is_checkpoint)
            first--;
        recomputed += i - first;
        if (recomputed > FC_MOST_UNROLLED_OPS)
            return fc_fail_at(error, simai->header, "recomputing is past the limit of %d rows; add checkpoints",
                              FC_MOST_UNROLLED_OPS);
        for (; first < i; first++)
            add_pass(simai, program, &rows[first], FORWARD);
        add_pass(simai, program, &rows[i], INPUT_GRADIENT);
        add_pass(simai, program, &rows[i], WEIGHT_GRADIENT);
    }
    return true;
}

static FcWorkload *read_simai(const char *const *paths, const FcTraceOptions *options, FcWarnings *warnings,
                              GError **error)
{
    g_autoptr(FcInput) input = fc_trace_is_one_file(paths, error) ? fc_input_open(paths[0], error) : NULL;
    g_auto(GStrv) header = NULL;
    if (!input || !fc_words_next(input, &header, error))
        return NULL;
    g_autoptr(FcSettings) layout = fc_settings_new();
    g_autoptr(GArray) checkpoints = FC_ARRAY_OF(int64_t);
    g_autoptr(GArray) initiators = FC_ARRAY_OF(int64_t);
    g_autoptr(GArray) rows = FC_ARRAY_OF(Row);
    Simai simai = {input,
                   warnings,
                   fc_input_origin(input),
                   layout,
                   {checkpoints, initiators},
                   rows,
                   .families = {-1, -1, -1, -1}};
    if (!read_header(&simai, header, error) || !lay_out(&simai, header[0], options->ranks, error) ||
        !read_rows(&simai, error) || !add_step(&simai, error))
        g_clear_pointer(&simai.workload, fc_workload_free);
    return simai.workload;
}

static bool recognises(FcBytes head)
{
    g_auto(GStrv) words = fc_words_first(head);
    return words[0] && fc_names_find(policies, words[0]) >= 0;
}

const FcTraceFormat fc_format_simai = {"SimAI workload", recognises, read_simai};
