#include "cli/design_table.h"

#include "base/units.h"

/* Those from "unit" on are only in CSV. */
static const FcColumn design_columns[] = {
    {"", "", "number", false},
    {"design", "", "name", true},
    {"time", "(ms)", "time_ms", false},
    {"low", "(ms)", "low_ms", false},
    {"high", "(ms)", "high_ms", false},
    {"busbw", "(GB/s)", "busbw_gbs", false},
    {"fabric from", "(M USD)", "cost_low_musd", false},
    {"to", "(M USD)", "cost_high_musd", false},
    {"fabric", "(kW)", "power_kw", false},
    {"throughput", "(of best)", "throughput_of_best", false},
    {"per USD", "(of best)", "per_usd_of_best", false},
    {"per W", "(of best)", "per_watt_of_best", false},
    {"unpriced", "", "unpriced", true},
    {"throughput", "", "throughput", false},
    {"with GPUs", "(M USD)", "total_cost_musd", false},
    {"with GPUs", "(kW)", "total_power_kw", false},
    {"", "", "remark", true},
    {"unit", "", "throughput_unit", true},
    {"", "", "fits", true},
    {"", "", "memory_gib", false},
    {"", "", "copies", false},
};

enum {
    PER_USD_COLUMN = 10,
    PER_WATT_COLUMN = 11,
    THROUGHPUT_COLUMN = 13,
    TEXT_COLUMNS = 17,
};

static const FcColumn job_columns[] = {
    {"design", "", "name", true},    {"job", "", "job", true},           {"ranks", "", "ranks", false},
    {"copies", "", "copies", false}, {"step", "(ms)", "step_ms", false},
};

static const FcColumn failure_columns[] = {
    {"design", "", "name", true},  {"down", "", "kind", true},    {"slowdown", "", "slowdown", false},
    {"tried", "", "tried", false}, {"of", "", "possible", false}, {"worst", "", "worst", true},
};

static char *joined(const json_t *texts, size_t max)
{
    GString *line = g_string_new(NULL);
    for (size_t i = 0; i < MIN(json_array_size(texts), max + 1); i++)
        g_string_append_printf(line, "%s%s", i ? " " : "",
                               i < max ? json_string_value(json_array_get(texts, i)) : "...");
    return g_string_free(line, FALSE);
}

static const json_t *fields_at(const GPtrArray *designs, int32_t index)
{
    return ((const FcDesign *)designs->pdata[index])->setup.json;
}

static bool counts_bytes(const json_t *fields)
{
    return strcmp(json_string_value(json_object_get(fields, "throughput_unit")), "ranks x bytes/s") == 0;
}

/* Empty unless the figure is above 0. */
static void add_figure(FcTable *table, int32_t decimals, double figure)
{
    if (figure > 0)
        fc_table_add(table, "%.*f", decimals, figure);
    else
        fc_table_add(table, "%s", "");
}

/* 0 for a design that lacks the figure, or cannot run the work. */
static double merit(const FcDesign *design, const char *key, double power)
{
    const double figure = fc_json_number(design->setup.json, key);
    return figure > 0 && !design->lacks_memory ? pow(figure, power) : 0;
}

/* A design's figure as a share of the best among those that may win. It is no best if no rival has the figure.
 */
static void add_share(FcTable *table, const GPtrArray *designs, const FcDesign *design, const char *key,
                      double power)
{
    double best = 0;
    int32_t known = 0;
    int32_t fitting = 0;
    for (int32_t i = 0; i < FC_LEN(designs); i++) {
        const FcDesign *other = designs->pdata[i];
        best = MAX(best, other->false_lead.better ? 0 : merit(other, key, power));
        known += merit(other, key, power) > 0;
        fitting += !other->lacks_memory;
    }
    add_figure(table, 3, best > 0 && known >= MIN(fitting, 2) ? merit(design, key, power) / best : 0);
}

static void add_design(FcTable *table, const GPtrArray *designs, int32_t index, bool is_csv)
{
    const FcDesign *design = designs->pdata[index];
    const json_t *fields = design->setup.json;
    const json_t *total = json_object_get(fields, "total_cost_usd");
    const int32_t more = is_csv ? 2 : 0;
    g_autofree char *unpriced = joined(json_object_get(fields, "unpriced"), 8);
    fc_table_add(table, "%d", index + 1);
    fc_table_add(table, "%s", design->name);
    fc_table_add(table, "%.5g", 1e3 * fc_json_number(fields, "time_s"));
    fc_table_add(table, "%.5g", 1e3 * fc_json_number(fields, "low_s"));
    fc_table_add(table, "%.5g", 1e3 * fc_json_number(fields, "high_s"));
    add_figure(table, 1, fc_json_number(fields, "busbw_gbs"));
    fc_table_add(table, "%.*f", 2 + more, design->point.fabric.low_usd / 1e6);
    fc_table_add(table, "%.*f", 2 + more, design->point.fabric.high_usd / 1e6);
    fc_table_add(table, "%.*f", more, design->point.fabric.watts / 1e3);
    add_share(table, designs, design, "throughput", 1);
    add_share(table, designs, design, "usd_per_throughput", -1);
    add_share(table, designs, design, "watts_per_throughput", -1);
    fc_table_add(table, "%s", unpriced);
    const double throughput = merit(design, "throughput", 1);
    const bool is_in_gb = !is_csv && counts_bytes(fields);
    add_figure(table, is_csv ? 3 : throughput < 1000 ? 2 : 0, throughput / (is_in_gb ? FC_GBS : 1));
    add_figure(table, 2 + more, (fc_json_number(total, "low") + fc_json_number(total, "high")) / 2e6);
    add_figure(table, more, fc_json_number(fields, "total_power_kw"));
    fc_table_add(table, "%s", design->remark ? design->remark : "");
    if (!is_csv)
        return;
    const json_t *fits = json_object_get(fields, "fits");
    fc_table_add(table, "%s", json_string_value(json_object_get(fields, "throughput_unit")));
    fc_table_add(table, "%s", json_is_null(fits) ? "" : json_is_true(fits) ? "true" : "false");
    add_figure(table, 1, fc_json_number(fields, "memory_bytes") / FC_GIB);
    add_figure(table, 0, fc_json_number(fields, "copies"));
}

FcTable *fc_design_table(const GPtrArray *designs, FcFormat format, GArray *columns)
{
    const bool is_csv = format == FC_FORMAT_CSV;
    const json_t *first = fields_at(designs, 0);
    FcColumn *own = FC_ITEMS(g_array_append_vals(columns, design_columns, FC_COUNT(design_columns)), FcColumn);
    g_autofree char *unit =
        g_strdup_printf("(%s)", json_string_value(json_object_get(first, "throughput_unit")));
    own[THROUGHPUT_COLUMN].unit = counts_bytes(first) ? "(ranks x GB/s)" : fc_intern_string(unit);
    if (!json_is_true(json_object_get(first, "gpus_counted"))) {
        own[PER_USD_COLUMN].title = "per fabric USD";
        own[PER_WATT_COLUMN].title = "per fabric W";
    }
    FcTable *table = fc_table_new(own, is_csv ? FC_COUNT(design_columns) : TEXT_COLUMNS);
    table->hides_empty_columns = true;
    for (int32_t i = 0; i < FC_LEN(designs); i++)
        add_design(table, designs, i, is_csv);
    return table;
}

FcTable *fc_job_table(const GPtrArray *designs)
{
    FcTable *table = fc_table_new(job_columns, FC_COUNT(job_columns));
    for (int32_t i = 0; i < FC_LEN(designs); i++) {
        const json_t *jobs = json_object_get(fields_at(designs, i), "jobs");
        for (size_t j = 0; j < json_array_size(jobs); j++) {
            const json_t *job = json_array_get(jobs, j);
            fc_table_add(table, "%s", ((const FcDesign *)designs->pdata[i])->name);
            fc_table_add(table, "%s", json_string_value(json_object_get(job, "name")));
            fc_table_add(table, "%.0f", fc_json_number(job, "ranks"));
            fc_table_add(table, "%.0f", fc_json_number(job, "copies"));
            fc_table_add(table, "%.5g", 1e3 * fc_json_number(job, "step_s"));
        }
    }
    return table;
}

FcTable *fc_failure_table(const GPtrArray *designs)
{
    FcTable *table = fc_table_new(failure_columns, FC_COUNT(failure_columns));
    for (int32_t i = 0; i < FC_LEN(designs); i++) {
        const FcDesign *design = designs->pdata[i];
        const json_t *failures = json_object_get(design->setup.json, "failures");
        for (size_t j = 0; j < json_array_size(failures); j++) {
            const json_t *failure = json_array_get(failures, j);
            g_autofree char *faults = joined(json_object_get(failure, "faults"), 1);
            g_autofree char *slowdown = g_strdup_printf("%.3f", fc_json_number(failure, "slowdown"));
            fc_table_add(table, "%s", design->name);
            fc_table_add(table, "%s", json_string_value(json_object_get(failure, "kind")));
            fc_table_add(table, "%s", fc_json_number(failure, "slowdown") > 0 ? slowdown : "stops");
            fc_table_add(table, "%.0f", fc_json_number(failure, "tried"));
            fc_table_add(table, "%.0f", fc_json_number(failure, "possible"));
            fc_table_add(table, "%s", faults);
        }
    }
    return table;
}
