#include "tools/fit/kernels/timings.h"

#include "base/csv.h"
#include "base/file.h"
#include "base/random.h"
#include "base/units.h"
#include "tools/fit/kernels/routing.h"

enum {
    HELD_OUT_ONE_IN = 3,
    /* The tables of latent attention are of DeepSeek-V3's heads. */
    LATENT_RANK = 512,
    ROTARY_WIDTH = 64,
    HEAD_WIDTH = 128,
};

const char *const table_names[TABLE_COUNT] = {
    "matmul",           "prefill-attention",       "prefill-latent-attention",
    "decode-attention", "decode-latent-attention", "experts"};

/* The columns that make a shape. Latent attention has one kind of head, so its shape is that of the batch. */
static const char *const shape_columns[TABLE_COUNT][5] = {
    [TABLE_MATMUL] = {"n", "k"},
    [TABLE_PREFILL] = {"num_heads", "num_key_value_heads", "head_dim"},
    [TABLE_LATENT_PREFILL] = {"batch_size", "isl"},
    [TABLE_DECODE] = {"num_heads", "num_key_value_heads", "head_dim"},
    [TABLE_LATENT_DECODE] = {"batch_size", "step"},
    [TABLE_EXPERTS] = {"hidden_size", "inter_size", "num_experts", "moe_tp_size"},
};

typedef struct {
    GPtrArray *header;
    GPtrArray *cells;
    const char *bad_column; /* one that was asked for, and is missing or out of range */
} Row;

static const char *text(Row *row, const char *column)
{
    guint place = 0;
    if (g_ptr_array_find_with_equal_func(row->header, column, g_str_equal, &place))
        return fc_csv_cell(row->cells, (int32_t)place);
    row->bad_column = column;
    return "";
}

static double number_from(Row *row, const char *column, double min)
{
    const char *start = text(row, column);
    char *end = NULL;
    const double value = g_ascii_strtod(start, &end);
    if (end != start && !*end && value >= min && value <= INT32_MAX)
        return value;
    row->bad_column = column;
    return 1;
}

static double number(Row *row, const char *column)
{
    return number_from(row, column, 1);
}

static bool read_format(const char *format, FcMatmul *matmul)
{
    matmul->has_block_scales = g_str_equal(format, "fp8_block");
    matmul->precision = g_str_equal(format, "nvfp4")      ? FC_FP4
                        : g_str_has_prefix(format, "fp8") ? FC_FP8
                                                          : FC_BF16;
    return matmul->precision != FC_BF16 || g_str_equal(format, "bfloat16");
}

static bool read_matmul(Row *row, FcMatmul *matmul)
{
    *matmul = (FcMatmul){
        .count = 1, .rows = number(row, "m"), .columns = number(row, "n"), .depth = number(row, "k")};
    return read_format(text(row, "gemm_dtype"), matmul);
}

static FcAttention read_attention(Row *row, Table table)
{
    const bool is_decode = table == TABLE_DECODE || table == TABLE_LATENT_DECODE;
    const double length = number(row, "isl") + number_from(row, "step", 0);
    /* With an fp8 cache, the timed library computes in fp8 too, whatever type its queries have. */
    const FcPrecision precision = g_str_equal(text(row, "kv_cache_dtype"), "fp8") ? FC_FP8 : FC_BF16;
    FcAttention attention = {.sequences = number(row, "batch_size"),
                             .queries = number(row, "isl"),
                             .heads = number(row, "num_heads"),
                             .precision = precision,
                             .cache_precision = precision,
                             .is_latent = table == TABLE_LATENT_DECODE};
    double reach = length;
    if (table == TABLE_PREFILL || table == TABLE_DECODE) {
        const double window = number_from(row, "window_size", 0);
        reach = window > 0 ? MIN(window, length) : length;
        attention.kv_heads = number(row, "num_key_value_heads");
        attention.key_width = attention.value_width = number(row, "head_dim");
    } else {
        attention.kv_heads = is_decode ? 1 : attention.heads;
        attention.value_width = is_decode ? LATENT_RANK : HEAD_WIDTH;
        attention.key_width = attention.value_width + ROTARY_WIDTH;
    }
    attention.keys = is_decode ? reach : reach - reach * (reach - 1) / (2 * length);
    return attention;
}

/* The table does not say which experts have no gate. They are Nemotron 3's, known here by their widths. */
static bool is_gated(double width)
{
    return width != 1856 && width != 2688 && width != 5120;
}

static bool read_experts(Row *row, ExpertLayer *layer)
{
    const char *distribution = text(row, "distribution");
    const char *prefix = "power_law_";
    const Routing routing = {.tokens = (int32_t)number(row, "num_tokens"),
                             .experts = (int32_t)number(row, "num_experts"),
                             .experts_per_token = (int32_t)number(row, "topk"),
                             .gpus = (int32_t)number(row, "moe_ep_size"),
                             .exponent = g_str_has_prefix(distribution, prefix)
                                             ? g_ascii_strtod(distribution + strlen(prefix), NULL)
                                             : 0};
    if (routing.exponent <= 1 && !g_str_equal(distribution, "balanced"))
        row->bad_column = "distribution";
    const ExpertLoad load = busiest_load(routing);
    *layer = (ExpertLayer){.down = {.count = load.active_experts,
                                    .rows = load.rows / load.active_experts,
                                    .columns = number(row, "hidden_size"),
                                    .depth = number(row, "inter_size") / number(row, "moe_tp_size"),
                                    .is_grouped = true},
                           .tokens = routing.tokens,
                           .scores = (double)routing.tokens * routing.experts * routing.experts_per_token,
                           .is_gated = is_gated(number(row, "inter_size"))};
    return read_format(text(row, "moe_dtype"), &layer->down);
}

/* False for a format that is left out. */
static bool read_timing(Row *row, Timing *timing)
{
    uint64_t shape = 0;
    for (const char *const *column = shape_columns[timing->table]; *column; column++)
        shape = fc_mix(shape, (uint64_t)number(row, *column));
    timing->is_held_out = shape % HELD_OUT_ONE_IN == 0;
    timing->measured_s = number(row, "time_us") * FC_US;
    if (timing->table == TABLE_MATMUL)
        return read_matmul(row, &timing->matmul);
    if (timing->table == TABLE_EXPERTS)
        return read_experts(row, &timing->experts);
    timing->attention = read_attention(row, timing->table);
    return true;
}

static bool read_table(const char *folder, Table table, const FcModel *model, GArray *timings, GError **error)
{
    g_autofree char *path = g_strdup_printf("%s/%s.tsv", folder, table_names[table]);
    g_autofree char *whole = fc_file_read_text(path, error);
    if (!whole)
        return false;
    g_auto(GStrv) lines = g_strsplit(g_strchomp(whole), "\n", -1);
    if (!lines[0] || !lines[1])
        return fc_fail(error, "%s has no timings; it needs a header and a row for each", path);
    g_autoptr(GPtrArray) header = fc_csv_cells(lines[0], '\t');
    for (int32_t i = 1; lines[i]; i++) {
        g_autoptr(GPtrArray) cells = fc_csv_cells(lines[i], '\t');
        Row row = {header, cells, NULL};
        Timing timing = {
            .table = table, .line = i + 1, .gpu = fc_model_find(model, FC_PART_GPU, text(&row, "gpu"))};
        if (read_timing(&row, &timing))
            g_array_append_val(timings, timing);
        if (!timing.gpu || row.bad_column)
            return fc_fail(
                error, "%s:%d: `%s` is missing or has a value that is not known; correct the row or remove it",
                path, timing.line, timing.gpu ? row.bad_column : "gpu");
    }
    return true;
}

GArray *read_timings(const char *folder, const FcModel *model, GError **error)
{
    g_autoptr(GArray) timings = FC_ARRAY_OF(Timing);
    for (Table table = 0; table < TABLE_COUNT; table++)
        if (!read_table(folder, table, model, timings, error))
            return NULL;
    return g_steal_pointer(&timings);
}
