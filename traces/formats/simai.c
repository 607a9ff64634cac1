/* SimAI's workload files, which AICB writes: a row a layer, with its forward and backward passes. */
#include "traces/formats/simai.h"

#include "base/names.h"
#include "base/settings.h"
#include "topologies/node.h"
#include "traces/formats/formats.h"
#include "traces/formats/words.h"

#define TICK_S 1e-9

enum {
    ROW_FIELDS = 3 + 3 * FC_SIMAI_PASS_COUNT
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
    FcWordCursor cursor;
    FcWarnings *warnings;
    FcOrigin header;
    FcSettings *layout;
    GArray *marks[2]; /* int64_t: rows that are checkpoints, and rows that start recomputing */
    GArray *rows;     /* FcSimaiRow */
    FcWorkload *workload;
    FcSimaiLayout degrees;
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

/* AICB writes the micro-batches of a step as ga, a stage's layers as vpp, and the bytes of a transfer as
 * pp_comm. */
static bool read_pipeline(Simai *simai, GError **error)
{
    FcSimaiLayout *degrees = &simai->degrees;
    double bytes = 0;
    if (!fc_settings_find(simai->layout, "ga"))
        return fc_fail_at(
            error, simai->header,
            "the pipeline's bubble depends on the micro-batches in a step; add their number, like \"ga: 8\"");
    if (!fc_settings_integer(simai->layout, "ga", 1, INT32_MAX, &degrees->micro_batches, error) ||
        !fc_settings_integer(simai->layout, "vpp", 1, INT32_MAX, &degrees->chunks, error) ||
        !fc_settings_real(simai->layout, "pp_comm", 0, (double)FC_TIB, &bytes, error))
        return false;
    degrees->transfer_bytes = (int64_t)bytes;
    if (bytes == 0)
        fc_warn_at(simai->warnings, simai->header,
                   "the stages pass each other no bytes; give those of one transfer as pp_comm");
    return true;
}

static bool lay_out(Simai *simai, const char *policy, int32_t job_ranks, GError **error)
{
    int32_t ranks = job_ranks;
    int32_t ep = 1;
    int32_t pp = 1;
    if (!fc_settings_integer(simai->layout, "all_gpus", 1, FC_MAX_GPUS, &ranks, error))
        return false;
    int32_t tp = fc_names_find(policies, policy) == MODEL_POLICY ? MAX(ranks, 1) : 1;
    if (!fc_settings_integer(simai->layout, "model_parallel_NPU_group", 1, FC_MAX_GPUS, &tp, error) ||
        !fc_settings_integer(simai->layout, "ep", 1, FC_MAX_GPUS, &ep, error) ||
        !fc_settings_integer(simai->layout, "pp", 1, FC_MAX_GPUS, &pp, error))
        return false;
    const bool says_ranks = fc_settings_find(simai->layout, "all_gpus") != NULL;
    if (ranks < 1 || ranks % ((int64_t)tp * ep * pp) != 0)
        return fc_fail_at(error, simai->header,
                          "%d GPUs do not divide into TP %d x EP %d x PP %d; %s a multiple of that", ranks, tp,
                          ep, pp, says_ranks ? "make all_gpus" : "the file has no all_gpus, so give the job");
    simai->degrees = (FcSimaiLayout){simai->header, tp, ep, pp, 1, 1, 0};
    if (pp > 1 && !read_pipeline(simai, error))
        return false;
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

static bool read_pass(char **words, FcOrigin origin, FcSimaiPass *pass, GError **error)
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
    pass->group = fc_word_is(suffix, "_EP")      ? FC_SIMAI_EXPERT
                  : fc_word_is(suffix, "_DP_EP") ? FC_SIMAI_EXPERT_DATA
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
    const FcOrigin origin = simai->cursor.origin;
    if (g_strv_length(words) != ROW_FIELDS)
        return fc_fail_at(error, origin,
                          "the row has %u fields, not %d; give a name, -1, three times \"compute "
                          "COLLECTIVE bytes\", and the update time",
                          g_strv_length(words), ROW_FIELDS);
    int64_t dependency = 0;
    if (!fc_parse_integer(words[1], &dependency) || dependency >= FC_LEN(simai->rows))
        return fc_fail_at(error, origin, "rows run in order, so this one cannot wait for \"%.60s\"; give -1",
                          words[1]);
    FcSimaiRow row = {fc_intern_string(words[0]), origin.line,
                      .passes[FC_SIMAI_WEIGHT_GRADIENT].group = FC_SIMAI_DATA};
    for (ptrdiff_t pass = 0; pass < FC_SIMAI_PASS_COUNT; pass++) {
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
    if (!fc_words_next(&simai->cursor, &words, error))
        return false;
    const FcOrigin origin = simai->cursor.origin;
    if (!words || words[1] || !fc_parse_integer(words[0], &declared) || declared < 1)
        return fc_fail_at(error, origin, "the number of rows is missing; put it alone on the second line");
    while (words)
        if (!fc_words_next(&simai->cursor, &words, error) || (words && !read_row(simai, words, error)))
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
            FcSimaiRow *row = &FC_ITEMS(simai->rows, FcSimaiRow)[number];
            *(list == 0 ? &row->is_checkpoint : &row->starts_recomputing) = true;
        }
    }
    return true;
}

static gpointer parse(FcTraceFiles *files, bool *needs_job_ranks, G_GNUC_UNUSED FcWarnings *warnings,
                      GError **error)
{
    FcWordFile *file = fc_word_file_read(files->input, error);
    if (!file)
        return NULL;
    FcWordCursor cursor = fc_word_cursor(file);
    g_auto(GStrv) words = NULL;
    g_autofree char *header = fc_words_next(&cursor, &words, NULL) && words ? g_strjoinv(" ", words) : NULL;
    *needs_job_ranks = !header || !strcasestr(header, "all_gpus");
    return file;
}

static FcWorkload *build(gpointer parsed, int32_t job_ranks, FcWarnings *warnings, GError **error)
{
    FcWordCursor cursor = fc_word_cursor(parsed);
    g_auto(GStrv) header = NULL;
    if (!fc_words_next(&cursor, &header, error))
        return NULL;
    g_autoptr(FcSettings) layout = fc_settings_new();
    g_autoptr(GArray) checkpoints = FC_ARRAY_OF(int64_t);
    g_autoptr(GArray) initiators = FC_ARRAY_OF(int64_t);
    g_autoptr(GArray) rows = FC_ARRAY_OF(FcSimaiRow);
    Simai simai = {cursor, warnings, cursor.origin, layout, {checkpoints, initiators}, .rows = rows};
    if (!read_header(&simai, header, error) || !lay_out(&simai, header[0], job_ranks, error) ||
        !read_rows(&simai, error) || !fc_simai_write_step(simai.workload, &simai.degrees, rows, error))
        g_clear_pointer(&simai.workload, fc_workload_free);
    return simai.workload;
}

static bool recognises(FcBytes head)
{
    g_auto(GStrv) words = fc_words_first(head);
    return words[0] && fc_names_find(policies, words[0]) >= 0;
}

const FcTraceFormat fc_format_simai = {
    .name = "SimAI workload",
    .is_one_file = true,
    .recognises = recognises,
    .parse = parse,
    .build = build,
    .free_parsed = (GDestroyNotify)fc_word_file_free,
};
