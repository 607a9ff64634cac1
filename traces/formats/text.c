/* The project's own workload format, which a person can write. docs/workloads.md describes it. */
#include "base/names.h"
#include "topologies/node.h"
#include "traces/formats/formats.h"
#include "traces/formats/text_groups.h"
#include "traces/formats/words.h"

enum {
    NEWEST_FORMAT = 1,
    MAX_STREAMS = 1024,
    MAX_NESTING = 64,
};

/* An operation as written, before it is known which rank runs it. */
typedef struct {
    FcOp op;
    char **after;      /* names; or NULL */
    int32_t peer_rank; /* -1 where the peer is relative */
} Step;

typedef struct {
    int32_t first_step;
    int64_t count;
    int32_t line;
} Repeat;

typedef struct {
    FcOrigin origin;
    int32_t job_ranks;
    FcTextGroups groups; /* empty until the number of ranks is known */
    GArray *ranks;       /* int32_t: those of the program being read */
    GArray *steps;       /* Step: its lines, with repeats unrolled */
    GPtrArray *name_lists;
    Repeat repeats[MAX_NESTING];
    int32_t depth;
    int64_t made; /* operations and their causes, in finished programs */
} Text;

static void text_clear(Text *text)
{
    fc_text_groups_clear(&text->groups);
    g_array_unref(text->ranks);
    g_array_unref(text->steps);
    g_ptr_array_unref(text->name_lists);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Text, text_clear)

static FcOrigin at_line(const Text *text, int32_t line)
{
    return (FcOrigin){text->origin.file, line};
}

static bool check_room(const Text *text, int64_t more, GError **error)
{
    return text->made + more <= FC_MAX_UNROLLED_OPS ||
           fc_fail_at(error, text->origin, "the workload is past the limit of %d operations; repeat less",
                      FC_MAX_UNROLLED_OPS);
}

static bool parse_time(const char *word, double *time_s)
{
    static const char *const units[] = {"s", "ms", "us", "µs", "μs", "ns", NULL};
    static const double unit_s[] = {1, 1e-3, FC_US, FC_US, FC_US, 1e-9};
    g_autofree char *number = g_strndup(word, strspn(word, "0123456789.eE+-"));
    const int32_t unit = fc_names_find(units, word + strlen(number));
    if (unit < 0 || !fc_parse_real(number, time_s))
        return false;
    *time_s *= unit_s[unit];
    return *time_s >= 0 && *time_s <= FC_LONGEST_OP_S;
}

static bool parse_amount(const char *word, FcOp *op)
{
    if (!fc_op_is_call(op))
        return parse_time(word, &op->duration_s);
    op->duration_s = -1;
    return fc_parse_bytes(word, &op->bytes) && op->bytes <= FC_TIB;
}

static bool routes_tokens(const FcOp *op)
{
    return op->kind == FC_OP_COLLECTIVE && fc_collective_routes_tokens(op->collective);
}

/* Reads the time or size, whose unit may stand apart. Returns the words left, or NULL. */
static char **read_amount(const Text *text, char **words, FcOp *op, GError **error)
{
    const char *const *group_sets = (const char *const *)text->groups.names->pdata;
    const char *amount = words[0] ? words[0] : "";
    const bool may_be_unit =
        words[0] && words[1] && !g_ascii_isdigit(*words[1]) && fc_names_find(group_sets, words[1]) < 0;
    g_autofree char *joined = may_be_unit ? g_strconcat(amount, words[1], NULL) : NULL;
    if (joined && parse_amount(joined, op))
        return words + 2;
    if (parse_amount(amount, op))
        return words + 1;
    fc_fail_at(error, text->origin, "\"%.60s\" is not %s", amount,
               fc_op_is_call(op) ? "a size of at most 1 TiB; write it like 4096, 64K or 1.5G"
                                 : "a time of at most 1e6 s; write it like 5us, 2.5ms or 1s");
    return NULL;
}

/* Reads a call's group, if it names one. Returns the words left, or NULL. */
static char **read_group(const Text *text, char **words, FcOp *op, GError **error)
{
    const char *const *group_sets = (const char *const *)text->groups.names->pdata;
    if (!fc_op_is_call(op) || !*words || strchr(*words, '=') || fc_word_is(*words, "grouped"))
        return words;
    const int32_t named = fc_names_find(group_sets, *words);
    op->process_groups = MAX(named, 0);
    if (named >= 0 || fc_text_is_flag(*words))
        return words + (named >= 0);
    g_autofree char *advice = fc_names_advice(group_sets, *words);
    fc_fail_at(error, text->origin, "no group \"%.60s\" is defined above; %s", *words, advice);
    return NULL;
}

/* The fields that an operation may have, ending with NULL. */
static GPtrArray *fields_of(const FcOp *op, const char *peer_key)
{
    const char *const *lists[] = {FC_NAMES("name", "stream", "after"),
                                  op->kind == FC_OP_COMPUTE ? FC_NAMES("memory") : NULL,
                                  fc_op_is_call(op) ? FC_NAMES("grouped", "copy-engines", peer_key) : NULL,
                                  routes_tokens(op) ? fc_routing_setting_names : NULL};
    GPtrArray *known = g_ptr_array_new();
    for (int32_t i = 0; i < FC_COUNT(lists); i++)
        for (const char *const *name = lists[i]; name && *name; name++)
            g_ptr_array_add(known, (gpointer)*name);
    g_ptr_array_add(known, NULL);
    return known;
}

static bool read_peer(const Text *text, const FcSettings *fields, const char *key, Step *step, GError **error)
{
    const FcSetting *peer = fc_settings_find(fields, key);
    if (!peer)
        return fc_fail_at(error, text->origin, "the peer is missing; add %s=RANK, or %s=+1 within the group",
                          key, key);
    if (!strchr("+-", peer->value[0]))
        return fc_settings_integer(fields, key, 0, text->groups.workload->rank_count - 1, &step->peer_rank,
                                   error);
    const int32_t size = fc_workload_process_groups(text->groups.workload, step->op.process_groups)->size;
    if (!fc_settings_integer(fields, key, 1 - size, size - 1, &step->op.peer, error))
        return false;
    step->op.peer = (step->op.peer + size) % size;
    return true;
}

static bool check_grouped(const Text *text, const FcSettings *fields, FcOp *op, GError **error)
{
    const int32_t count = FC_LEN(text->steps);
    const bool opens_repeat = text->depth > 0 && text->repeats[text->depth - 1].first_step == count;
    const FcOp *before = count > 0 && !opens_repeat ? &FC_ITEMS(text->steps, Step)[count - 1].op : NULL;
    if (!before || !fc_op_is_call(before) ||
        (fc_settings_find(fields, "stream") && op->stream != before->stream))
        return fc_fail_at(error, text->origin,
                          "the line before is not a call on the same stream; move it, or remove \"grouped\"");
    op->stream = before->stream;
    return true;
}

static bool read_operation(Text *text, char **words, FcOp op, GError **error)
{
    const char *peer_key = op.kind == FC_OP_SEND ? "to" : op.kind == FC_OP_RECEIVE ? "from" : NULL;
    g_autoptr(GPtrArray) known = fields_of(&op, peer_key);
    double memory_share = 0;
    if (FC_LEN(text->ranks) == 0)
        return fc_fail_at(error, text->origin, "no ranks are named yet; put a line like \"program 0-7\" above");
    op.line = text->origin.line;
    Step step = {op, NULL, -1};
    g_autoptr(FcSettings) fields = fc_settings_new();
    char **rest = routes_tokens(&op) ? words + 1 : read_amount(text, words + 1, &step.op, error);
    rest = rest ? read_group(text, rest, &step.op, error) : NULL;
    if (!rest ||
        !fc_text_fields(rest, (const char *const *)known->pdata, words[0], text->origin, fields, error) ||
        (routes_tokens(&op) && !fc_text_groups_route(&text->groups, fields, text->origin, &step.op, error)) ||
        !fc_settings_integer(fields, "stream", 0, MAX_STREAMS - 1, &step.op.stream, error) ||
        !fc_settings_flag(fields, "grouped", &step.op.joins_previous, error) ||
        !fc_settings_flag(fields, "copy-engines", &step.op.uses_copy_engines, error) ||
        !fc_settings_real(fields, "memory", 0, 1, &memory_share, error) ||
        (step.op.joins_previous && !check_grouped(text, fields, &step.op, error)) ||
        (peer_key && !read_peer(text, fields, peer_key, &step, error)))
        return false;
    step.op.memory_share = (float)memory_share;
    step.op.name = fc_intern_string(fc_settings_text(fields, "name", NULL));
    if (fc_settings_find(fields, "after")) {
        step.after = g_strsplit(fc_settings_text(fields, "after", NULL), ",", -1);
        g_ptr_array_add(text->name_lists, step.after);
    }
    g_array_append_val(text->steps, step);
    return check_room(text, FC_LEN(text->steps), error);
}

static bool read_count(const Text *text, char **words, int32_t max, int64_t *count, GError **error)
{
    return (words[1] && !words[2] && fc_parse_integer(words[1], count) && *count >= 1 && *count <= max) ||
           fc_fail_at(error, text->origin, "\"%s\" takes one whole number; give one from 1 to %d", words[0],
                      max);
}

static bool open_repeat(Text *text, char **words, GError **error)
{
    if (text->depth == MAX_NESTING)
        return fc_fail_at(error, text->origin, "repeats are past the limit of %d deep; nest fewer",
                          MAX_NESTING);
    Repeat *repeat = &text->repeats[text->depth++];
    *repeat = (Repeat){FC_LEN(text->steps), 0, text->origin.line};
    return read_count(text, words, FC_MAX_UNROLLED_OPS, &repeat->count, error);
}

static bool close_repeat(Text *text, char **words, GError **error)
{
    if (text->depth == 0 || words[1])
        return fc_fail_at(error, text->origin,
                          "\"end\" stands alone and closes a \"repeat\"; mend or remove it");
    const Repeat *repeat = &text->repeats[--text->depth];
    const int32_t length = FC_LEN(text->steps) - repeat->first_step;
    const int64_t total = repeat->first_step + length * repeat->count;
    if (!check_room(text, total, error))
        return false;
    Step *steps = FC_ITEMS(g_array_set_size(text->steps, (guint)total), Step);
    for (int64_t i = repeat->first_step + length; i < total; i++)
        steps[i] = steps[i - length];
    return true;
}

static bool check_members(const Text *text, GError **error)
{
    g_autofree bool *is_checked = FC_NEW(bool, FC_LEN(text->groups.workload->group_sets));
    for (int32_t i = 0; i < FC_LEN(text->steps); i++) {
        const FcOp *op = &FC_ITEMS(text->steps, Step)[i].op;
        for (int32_t j = 0; !is_checked[op->process_groups] && j < FC_LEN(text->ranks); j++) {
            const int32_t rank = FC_ITEMS(text->ranks, int32_t)[j];
            if (fc_text_groups_place(&text->groups, op->process_groups, rank) < 0)
                return fc_fail_at(error, at_line(text, op->line),
                                  "rank %d runs this line but is not in \"%s\"; give it a program of its own",
                                  rank,
                                  fc_workload_process_groups(text->groups.workload, op->process_groups)->name);
        }
        is_checked[op->process_groups] = true;
    }
    return true;
}

static bool find_peer(const Text *text, int32_t rank, int32_t peer_rank, FcOp *op, GError **error)
{
    const FcProcessGroups *process_groups =
        fc_workload_process_groups(text->groups.workload, op->process_groups);
    const int32_t own = fc_text_groups_place(&text->groups, op->process_groups, rank);
    const int32_t other = fc_text_groups_place(&text->groups, op->process_groups, peer_rank);
    if (other < 0 || other / process_groups->size != own / process_groups->size)
        return fc_fail_at(error, at_line(text, op->line),
                          "ranks %d and %d are not in one group of \"%s\"; name another peer or group", rank,
                          peer_rank, process_groups->name);
    op->peer = (other - own + process_groups->size) % process_groups->size;
    return true;
}

/* Adds the program as `rank` sees it. */
static bool add_program(Text *text, int32_t rank, GError **error)
{
    FcWorkload *workload = text->groups.workload;
    FcRankProgram *program =
        fc_workload_program(workload, fc_workload_add_program(workload, text->origin.file));
    g_autoptr(GHashTable) latest = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GArray) causes = FC_ARRAY_OF(int32_t);
    for (int32_t i = 0; i < FC_LEN(text->steps); i++) {
        Step step = FC_ITEMS(text->steps, Step)[i];
        g_array_set_size(causes, 0);
        for (char **name = step.after; name && *name; name++) {
            gpointer cause = NULL;
            if (!g_hash_table_lookup_extended(latest, *name, NULL, &cause))
                return fc_fail_at(
                    error, at_line(text, step.op.line),
                    "no earlier line of this program has name=%.60s; add that, or mend after=", *name);
            g_array_append_val(causes, (int32_t){GPOINTER_TO_INT(cause)});
        }
        text->made += MAX(FC_LEN(causes), 1);
        if (!check_room(text, 0, error) ||
            (step.peer_rank >= 0 && !find_peer(text, rank, step.peer_rank, &step.op, error)))
            return false;
        fc_program_add(program, step.op, FC_ITEMS(causes, int32_t), FC_LEN(causes));
        if (step.op.name)
            g_hash_table_insert(latest, (gpointer)step.op.name, GINT_TO_POINTER(i));
    }
    return true;
}

static bool finish_program(Text *text, GError **error)
{
    FcWorkload *workload = text->groups.workload;
    if (text->depth > 0)
        return fc_fail_at(error, at_line(text, text->repeats[text->depth - 1].line),
                          "this \"repeat\" is never closed; add \"end\" after its lines");
    if (!check_members(text, error))
        return false;
    /* A peer given by its rank is at another distance from each, so each then needs a program of its own. */
    bool names_a_rank = false;
    for (int32_t i = 0; i < FC_LEN(text->steps); i++) {
        const Step *step = &FC_ITEMS(text->steps, Step)[i];
        names_a_rank |= step->peer_rank >= 0;
        workload->collectives_read += fc_op_is_call(&step->op) ? FC_LEN(text->ranks) : 0;
    }
    for (int32_t i = 0; i < FC_LEN(text->ranks); i++) {
        const int32_t rank = FC_ITEMS(text->ranks, int32_t)[i];
        if ((i == 0 || names_a_rank) && (!fc_check_not_cancelled(error) || !add_program(text, rank, error)))
            return false;
        workload->program_of[rank] = FC_LEN(workload->programs) - 1;
    }
    workload->ranks_read += FC_LEN(text->ranks);
    g_array_set_size(text->ranks, 0);
    g_array_set_size(text->steps, 0);
    return true;
}

static bool start_program(Text *text, char **words, GError **error)
{
    FcWorkload *workload = text->groups.workload;
    if (!finish_program(text, error))
        return false;
    const bool is_everyone = !words[1] || (!words[2] && fc_word_is(words[1], "world"));
    g_autofree char *list =
        is_everyone ? g_strdup_printf("0-%d", workload->rank_count - 1) : g_strjoinv(",", words + 1);
    if (!fc_text_ranks(list, workload->rank_count, text->origin, text->ranks, error))
        return false;
    for (int32_t i = 0; i < FC_LEN(text->ranks); i++) {
        const int32_t rank = FC_ITEMS(text->ranks, int32_t)[i];
        if (workload->program_of[rank] != FC_NO_PROGRAM)
            return fc_fail_at(error, text->origin, "rank %d already has a program; give each rank one", rank);
        workload->program_of[rank] = FC_LEN(workload->programs);
    }
    return true;
}

static bool read_statement(Text *text, char **words, GError **error)
{
    static const char *const keywords[] = {"compute", "idle",   "send", "recv",  "group",
                                           "program", "repeat", "end",  "ranks", NULL};
    static const FcOpKind kinds[] = {FC_OP_COMPUTE, FC_OP_IDLE, FC_OP_SEND, FC_OP_RECEIVE};
    const int32_t keyword = fc_names_find(keywords, words[0]);
    const int32_t collective = fc_names_find(fc_collective_names, words[0]);
    if (collective == FC_SENDRECV)
        return fc_fail_at(error, text->origin,
                          "sendrecv is two lines here; write a send, then a recv with \"grouped\"");
    if (collective >= 0)
        return read_operation(text, words, (FcOp){FC_OP_COLLECTIVE, .collective = (FcCollective)collective},
                              error);
    if (keyword >= 0 && keyword < FC_COUNT(kinds))
        return read_operation(text, words, (FcOp){kinds[keyword], .collective = FC_SENDRECV}, error);
    if (fc_word_is(words[0], "group"))
        return fc_text_groups_add(&text->groups, words + 1, text->origin, error);
    if (fc_word_is(words[0], "program"))
        return start_program(text, words, error);
    if (fc_word_is(words[0], "repeat"))
        return open_repeat(text, words, error);
    if (fc_word_is(words[0], "end"))
        return close_repeat(text, words, error);
    if (fc_word_is(words[0], "ranks"))
        return fc_fail_at(error, text->origin,
                          "\"ranks\" comes too late; give it once, right after the first line");
    const char *nearest = fc_names_nearest(fc_collective_names, words[0]);
    g_autofree char *advice = fc_names_advice(nearest ? fc_collective_names : keywords, words[0]);
    return fc_fail_at(error, text->origin, "no line starts with \"%.60s\"; %s", words[0], advice);
}

static bool read_line(Text *text, char **words, GError **error)
{
    if (text->groups.workload)
        return read_statement(text, words, error);
    const bool says_ranks = fc_word_is(words[0], "ranks");
    int64_t ranks = text->job_ranks;
    if (says_ranks && !read_count(text, words, FC_MAX_GPUS, &ranks, error))
        return false;
    if (ranks < 1)
        return fc_fail_at(error, text->origin,
                          "the number of ranks is not known; put a line like \"ranks 8\" above");
    fc_text_groups_init(&text->groups, text->origin.file, (int32_t)ranks);
    return says_ranks || read_statement(text, words, error);
}

static bool read_file(Text *text, const FcWordFile *file, GError **error)
{
    FcWordCursor cursor = fc_word_cursor(file);
    g_auto(GStrv) words = NULL;
    if (!fc_words_next(&cursor, &words, error))
        return false;
    int64_t format = 0;
    if (!words || g_strv_length(words) != 3 || !fc_parse_integer(words[2], &format) || format < 1 ||
        format > NEWEST_FORMAT)
        return fc_fail_at(
            error, cursor.origin,
            "this release reads format %d; start with \"fabricast workload %d\", or use a newer release",
            NEWEST_FORMAT, NEWEST_FORMAT);
    while (fc_words_next(&cursor, &words, error)) {
        text->origin = cursor.origin;
        if (!words && (!text->groups.workload || text->made + FC_LEN(text->steps) == 0))
            return fc_fail_at(error, text->origin,
                              "the workload does nothing; add a \"program\" line and operations");
        if (!words)
            return finish_program(text, error);
        if (!read_line(text, words, error))
            return false;
    }
    return false;
}

static gpointer parse(FcTraceFiles *files, bool *needs_job_ranks, G_GNUC_UNUSED FcWarnings *warnings,
                      GError **error)
{
    FcWordFile *file = fc_word_file_read(files->input, error);
    if (!file)
        return NULL;
    /* The number of ranks can only come right after the first line. */
    FcWordCursor cursor = fc_word_cursor(file);
    g_auto(GStrv) first = NULL;
    g_auto(GStrv) second = NULL;
    *needs_job_ranks = fc_words_next(&cursor, &first, NULL) && fc_words_next(&cursor, &second, NULL) &&
                       second && !fc_word_is(second[0], "ranks");
    return file;
}

static FcWorkload *build(gpointer parsed, int32_t job_ranks, FcWarnings *warnings, GError **error)
{
    g_auto(Text) text = {.job_ranks = job_ranks,
                         .ranks = FC_ARRAY_OF(int32_t),
                         .steps = FC_ARRAY_OF(Step),
                         .name_lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_strfreev)};
    if (!read_file(&text, parsed, error))
        return NULL;
    const FcWorkload *workload = text.groups.workload;
    if (workload->ranks_read < workload->rank_count)
        fc_warn_at(warnings, at_line(&text, 0), "%d of the %d ranks are in no program, and do nothing",
                   workload->rank_count - workload->ranks_read, workload->rank_count);
    return g_steal_pointer(&text.groups.workload);
}

static bool recognises(FcBytes head)
{
    g_auto(GStrv) words = fc_words_first(head);
    return fc_word_is(words[0], "fabricast") && fc_word_is(words[1], "workload");
}

const FcTraceFormat fc_format_text = {
    .name = "fabricast workload",
    .is_one_file = true,
    .recognises = recognises,
    .parse = parse,
    .build = build,
    .free_parsed = (GDestroyNotify)fc_word_file_free,
};
