#include "validate/run.h"

#include "base/units.h"
#include "topologies/nccl_env.h"
#include "topologies/node.h"

enum {
    MAX_ROWS = 1 << 20,
    LONGEST_PROGRAM = 32
};

FcRun *fc_run_new(FcOrigin origin)
{
    FcRun *run = g_new(FcRun, 1);
    *run = (FcRun){.origin = origin,
                   .variables = fc_settings_new(),
                   .options = fc_settings_new(),
                   .rank_list = FC_ARRAY_OF(FcListedRank),
                   .host_ranks = FC_ARRAY_OF(int32_t),
                   .modes = FC_PLAIN_MODES,
                   .hinted_modes = FC_PLAIN_MODES,
                   .hosts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                   .host_names = g_ptr_array_new_with_free_func(g_free),
                   .rows = FC_ARRAY_OF(FcRow)};
    return run;
}

void fc_run_free(FcRun *run)
{
    if (!run)
        return;
    g_free(run->program);
    g_free(run->program_hint);
    g_free(run->gpu);
    g_free(run->release);
    g_ptr_array_unref(run->variables);
    g_ptr_array_unref(run->options);
    g_array_unref(run->rank_list);
    g_array_unref(run->host_ranks);
    g_hash_table_unref(run->hosts);
    g_ptr_array_unref(run->host_names);
    g_array_unref(run->rows);
    g_free(run);
}

int32_t fc_run_add_host(FcRun *run, const char *host)
{
    gpointer place = NULL;
    if (g_hash_table_lookup_extended(run->hosts, host, NULL, &place))
        return GPOINTER_TO_INT(place);
    g_hash_table_insert(run->hosts, g_strdup(host), GINT_TO_POINTER(FC_LEN(run->host_names)));
    g_ptr_array_add(run->host_names, g_strdup(host));
    g_array_set_size(run->host_ranks, run->host_names->len);
    run->nodes = FC_LEN(run->host_names);
    return run->nodes - 1;
}

bool fc_run_add_rank(FcRun *run, int64_t rank, int64_t group, const char *host, const char *gpu,
                     FcOrigin origin, GError **error)
{
    if (rank < 0 || rank >= FC_MAX_GPUS)
        return fc_fail_at(error, origin, "the rank is past the limit of 1,048,576 GPUs; check the line");
    if (run->listed_ranks == 0)
        run->gpu = g_strstrip(g_strndup(gpu, 100));
    if (rank < run->ranks)
        return fc_fail_at(error, origin,
                          "rank %" PRId64
                          " comes after rank %d, so several jobs printed into this file at once; "
                          "give each its own file, or build nccl-tests with MPI=1",
                          rank, run->ranks - 1);
    run->has_mixed_gpus |= !g_str_has_prefix(gpu, run->gpu);
    run->ranks = MAX(run->ranks, (int32_t)rank + 1);
    run->listed_ranks++;
    const FcListedRank listed = {fc_run_add_host(run, host), (int32_t)(group % INT32_MAX)};
    g_array_append_val(run->rank_list, listed);
    run->first_group_ranks += listed.group == FC_ITEMS(run->rank_list, FcListedRank)->group;
    const int32_t on_host = ++FC_ITEMS(run->host_ranks, int32_t)[listed.host];
    run->ranks_per_node = MAX(run->ranks_per_node, on_host);
    return true;
}

int32_t *fc_run_colours(const FcRun *run)
{
    g_autofree int32_t *nexts = FC_NEW(int32_t, run->host_ranks->len);
    for (int32_t host = 1; host < FC_LEN(run->host_ranks); host++)
        nexts[host] = nexts[host - 1] + FC_ITEMS(run->host_ranks, int32_t)[host - 1];
    int32_t *colours = FC_NEW(int32_t, run->rank_list->len);
    for (int32_t i = 0; i < FC_LEN(run->rank_list); i++) {
        const FcListedRank *rank = &FC_ITEMS(run->rank_list, FcListedRank)[i];
        colours[nexts[rank->host]++] = rank->group;
    }
    return colours;
}

bool fc_run_add_row(FcRun *run, int64_t bytes, double time_us, const FcClues *clues, FcOrigin origin,
                    GError **error)
{
    if (bytes == 0) {
        run->empty_rows += run->empty_rows < INT32_MAX;
        return true;
    }
    if (bytes < 0 || bytes > FC_MAX_MESSAGE_BYTES)
        return fc_fail_at(error, origin, "the size is not from 0 to the limit of 1 TiB; remove the row");
    if (!(time_us >= 1e-3 && time_us <= 1e12))
        return fc_fail_at(error, origin, "%g us is no time that a call can take; remove the row", time_us);
    if (FC_LEN(run->rows) == MAX_ROWS)
        return fc_fail_at(error, origin, "the run is past the limit of 1,048,576 rows; shorten it");
    if (run->rows->len == 0 || clues->algbw_gbs >= run->clues.algbw_gbs)
        run->clues = *clues;
    const FcRow row = {origin.line, bytes, .time_s = time_us * FC_US};
    g_array_append_val(run->rows, row);
    return true;
}

void fc_run_set_release(FcRun *run, int64_t code)
{
    /* The code gained a digit in 2.9. */
    const int64_t major = code < 10000 ? 1000 : 10000;
    if (code <= 0)
        return;
    g_free(run->release);
    run->release =
        g_strdup_printf("%" PRId64 ".%" PRId64 ".%" PRId64, code / major, code % major / 100, code % 100);
}

void fc_run_keep_variable(FcSettings *variables, const char *name, const char *value, FcOrigin origin)
{
    /* These matter only where they are switched on. */
    static const char *const drastic[] = {"NCCL_P2P_DISABLE", "NCCL_IB_DISABLE", "NCCL_SHM_DISABLE", NULL};
    if (*value && (g_strv_contains(fc_modelled_variables, name) ||
                   (g_strv_contains(drastic, name) && strcmp(value, "0") != 0)))
        fc_settings_set(variables, name, value, origin);
    else
        fc_settings_remove(variables, name);
}

const char *const fc_program_names[] = {"all_reduce", "all_gather", "reduce_scatter", "broadcast",
                                        "reduce",     "alltoall",   "sendrecv",       "gather",
                                        "scatter",    "hypercube",  "alltoallv",      NULL};

char *fc_program_in(const char *text)
{
    for (const char *end = text; (end = strstr(end, "_perf")); end++) {
        const char *start = end;
        while (start > text && end - start < LONGEST_PROGRAM &&
               (g_ascii_isalpha(start[-1]) || start[-1] == '_'))
            start--;
        g_autofree char *name = g_strndup(start, (gsize)(end - start));
        if (g_strv_contains(fc_program_names, name))
            return g_steal_pointer(&name);
    }
    return NULL;
}

int32_t fc_type_bytes(const char *text)
{
    static const struct {
        const char *name;
        int32_t bytes;
    } types[] = {{"float", 4},  {"half", 2},   {"bfloat16", 2}, {"double", 8}, {"int8", 1},
                 {"uint8", 1},  {"int32", 4},  {"uint32", 4},   {"int64", 8},  {"uint64", 8},
                 {"f8e4m3", 1}, {"f8e5m2", 1}, {"fp8_e", 1},    {"char", 1},   {"int", 4}};
    for (int32_t i = 0; i < FC_COUNT(types); i++)
        if (g_str_has_prefix(text, types[i].name))
            return types[i].bytes;
    return 0;
}

bool fc_is_reduction(const char *text)
{
    static const char *const reductions[] = {"sum", "prod", "max", "min", "avg", "mulsum"};
    for (int32_t i = 0; i < FC_COUNT(reductions); i++)
        if (g_str_has_prefix(text, reductions[i]))
            return true;
    return false;
}

static gint by_bytes(gconstpointer one, gconstpointer other, gpointer rows)
{
    const int64_t a = ((const FcRow *)rows)[*(const int32_t *)one].bytes;
    const int64_t b = ((const FcRow *)rows)[*(const int32_t *)other].bytes;
    return FC_COMPARE(a, b);
}

GArray *fc_run_rows_by_size(const FcRun *run)
{
    GArray *order = FC_ARRAY_OF(int32_t);
    for (int32_t i = 0; i < FC_LEN(run->rows); i++)
        g_array_append_val(order, i);
    g_array_sort_with_data(order, by_bytes, run->rows->data);
    return order;
}

int32_t fc_run_largest_row(const FcRun *run)
{
    const FcRow *rows = FC_ITEMS(run->rows, FcRow);
    int32_t largest = 0;
    for (int32_t i = 1; i < FC_LEN(run->rows); i++)
        largest = rows[i].bytes > rows[largest].bytes ? i : largest;
    return largest;
}
