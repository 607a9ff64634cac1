#include "cli/study_report.h"

#include <math.h>

#include "cli/charts.h"
#include "cli/page.h"
#include "cli/site.h"
#include "cli/table.h"
#include "planner/outage.h"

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
};

static const FcColumn failure_columns[] = {
    {"design", "", "name", true},  {"down", "", "kind", true},    {"slowdown", "", "slowdown", false},
    {"tried", "", "tried", false}, {"of", "", "possible", false}, {"worst", "", "worst", true},
};

static bool read_outage_options(const FcSettings *settings, FcOutageOptions *options, GError **error)
{
    options->tries = 4;
    return fc_settings_integer(settings, "failures", 0, 100000, &options->random_links, error) &&
           fc_settings_integer(settings, "tries", 1, 100000, &options->tries, error) &&
           (fc_settings_find(settings, "failures") || !fc_settings_find(settings, "tries") ||
            fc_fail(error, "--tries is for --failures; add --failures 0"));
}

bool fc_study_check_outputs(const FcInvocation *invocation, GError **error)
{
    return fc_charts_check(invocation, error) &&
           read_outage_options(invocation->options, &(FcOutageOptions){0}, error);
}

void fc_study_say(const FcStudy *study, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *sentence = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_array_append_new(json_object_get(study->invocation->json, "verdict"), fc_json_text(sentence));
}

/* The worst of one kind's probes. One that stops the job is worse than any. */
static json_t *worst_outage(FcProbe *const *probes, int32_t count, double healthy_s)
{
    const FcProbe *worst = probes[0];
    for (int32_t i = 1; i < count && !worst->failure; i++)
        if (probes[i]->failure ||
            fc_json_number(probes[i]->timing, "time_s") > fc_json_number(worst->timing, "time_s") * (1 + 1e-9))
            worst = probes[i];
    return json_pack("{s:o, s:i, s:o, s:o}", "slowdown",
                     worst->failure ? json_null()
                                    : json_real(fc_json_number(worst->timing, "time_s") / healthy_s),
                     "tried", count, "faults", fc_json_texts(worst->change.faults), "stops_because",
                     worst->failure ? fc_json_text(worst->failure->message) : json_null());
}

/* Each is held against the healthy fabric with the same seed. */
static bool try_failures(const FcStudy *study, FcDesign *design, GError **error)
{
    FcOutageOptions options = {.draws = study->seeds};
    g_auto(FcSite) site = {0};
    if (!read_outage_options(study->invocation->options, &options, error) ||
        !fc_site_open(&site, &design->setup, NULL, error))
        return false;
    g_autoptr(GPtrArray) probes = fc_probes_new();
    fc_probes_add(probes, design)->has_one_seed = true;
    int32_t starts[FC_OUTAGE_KINDS + 1] = {1};
    int32_t possible[FC_OUTAGE_KINDS];
    for (FcOutageKind kind = FC_OUTAGE_LINK; kind < FC_OUTAGE_KINDS; kind++) {
        g_autoptr(GPtrArray) outages = fc_outages_of(site.cluster, kind, options, &possible[kind]);
        for (int32_t i = 0; i < FC_LEN(outages); i++) {
            FcProbe *probe = fc_probes_add(probes, design);
            probe->has_one_seed = true;
            g_ptr_array_extend(probe->change.faults, outages->pdata[i], fc_copy_text, NULL);
        }
        starts[kind + 1] = FC_LEN(probes);
    }
    if (!fc_study_probe(study, probes, "trying failures", error))
        return false;
    FcProbe *const *all = (FcProbe *const *)probes->pdata;
    json_t *failures = json_array();
    for (FcOutageKind kind = FC_OUTAGE_LINK; kind < FC_OUTAGE_KINDS; kind++) {
        if (starts[kind + 1] == starts[kind])
            continue;
        json_t *worst = worst_outage(all + starts[kind], starts[kind + 1] - starts[kind],
                                     fc_json_number(all[0]->timing, "time_s"));
        json_object_update_new(
            worst, json_pack("{s:s, s:i}", "kind", fc_outage_names[kind], "possible", possible[kind]));
        json_array_append_new(failures, worst);
    }
    json_object_set_new(design->setup.json, "failures", failures);
    return true;
}

/* A collective's loads take as long again to find, so only the designs that are drawn get them. */
static bool find_tier_loads(const FcStudy *study, const GPtrArray *shown, GError **error)
{
    g_autoptr(GPtrArray) probes = fc_probes_new();
    for (int32_t i = 0; i < MIN(FC_LEN(shown), FC_MOST_CHARTED); i++) {
        const FcDesign *design = shown->pdata[i];
        if (json_object_get(design->setup.json, "tier_load") && study->mix->len == 1)
            continue;
        FcProbe *probe = fc_probes_add(probes, design);
        probe->has_one_seed = true;
        fc_settings_set(probe->change.options, "explain", "true", FC_OPTION);
    }
    if (!fc_study_probe(study, probes, "finding loads", error))
        return false;
    for (int32_t i = 0; i < FC_LEN(probes); i++) {
        const FcProbe *probe = probes->pdata[i];
        json_object_set(probe->design->setup.json, "tier_load", json_object_get(probe->timing, "tier_load"));
    }
    return true;
}

static char *joined(const json_t *texts, size_t most)
{
    GString *line = g_string_new(NULL);
    for (size_t i = 0; i < MIN(json_array_size(texts), most + 1); i++)
        g_string_append_printf(line, "%s%s", i ? " " : "",
                               i < most ? json_string_value(json_array_get(texts, i)) : "...");
    return g_string_free(line, FALSE);
}

/* A design's figure as a share of the best among them. */
static void add_share(FcTable *table, const json_t *designs, const json_t *design, const char *key,
                      double power)
{
    double best = 0;
    for (size_t i = 0; i < json_array_size(designs); i++)
        if (fc_json_number(json_array_get(designs, i), key) > 0)
            best = MAX(best, pow(fc_json_number(json_array_get(designs, i), key), power));
    if (fc_json_number(design, key) > 0)
        fc_table_add(table, "%.3f", pow(fc_json_number(design, key), power) / best);
    else
        fc_table_add(table, "%s", "");
}

static FcTable *design_table(const json_t *designs)
{
    FcTable *table = fc_table_new(design_columns, FC_COUNT(design_columns));
    table->hides_empty_columns = true;
    for (size_t i = 0; i < json_array_size(designs); i++) {
        const json_t *design = json_array_get(designs, i);
        const json_t *results = json_object_get(design, "results");
        const json_t *cost = json_object_get(design, "cost_usd");
        g_autofree char *unpriced = joined(json_object_get(design, "unpriced"), 8);
        g_autofree char *busbw = g_strdup_printf(
            "%.1f", fc_json_number(json_array_get(results, json_array_size(results) - 1), "busbw_gbs"));
        fc_table_add(table, "%zu", i + 1);
        fc_table_add(table, "%s", json_string_value(json_object_get(design, "name")));
        fc_table_add(table, "%.5g", 1e3 * fc_json_number(design, "time_s"));
        fc_table_add(table, "%.5g", 1e3 * fc_json_number(design, "low_s"));
        fc_table_add(table, "%.5g", 1e3 * fc_json_number(design, "high_s"));
        fc_table_add(table, "%s", results ? busbw : "");
        fc_table_add(table, "%.2f", fc_json_number(cost, "low") / 1e6);
        fc_table_add(table, "%.2f", fc_json_number(cost, "high") / 1e6);
        fc_table_add(table, "%.0f", fc_json_number(design, "power_kw"));
        add_share(table, designs, design, "throughput", 1);
        add_share(table, designs, design, "usd_per_throughput", -1);
        add_share(table, designs, design, "watts_per_throughput", -1);
        fc_table_add(table, "%s", unpriced);
    }
    return table;
}

static FcTable *failure_table(const GPtrArray *featured)
{
    FcTable *table = fc_table_new(failure_columns, FC_COUNT(failure_columns));
    for (int32_t i = 0; i < FC_LEN(featured); i++) {
        const FcDesign *design = featured->pdata[i];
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

/* One that holds for only some of the designs names each. */
static void pass_on_warnings(const GPtrArray *featured, FcWarnings *warnings)
{
    for (int32_t i = 0; i < FC_LEN(featured); i++) {
        const FcDesign *design = featured->pdata[i];
        for (int32_t w = 0; w < FC_LEN(design->setup.warnings); w++) {
            const char *text = design->setup.warnings->pdata[w];
            bool is_common = true;
            for (int32_t j = 0; j < FC_LEN(featured) && is_common; j++)
                is_common = g_ptr_array_find_with_equal_func(((FcDesign *)featured->pdata[j])->setup.warnings,
                                                             text, g_str_equal, NULL);
            fc_warn(warnings, "%s%s%s", is_common ? "" : design->name, is_common ? "" : ": ", text);
        }
    }
}

bool fc_study_report(const FcStudy *study, const GPtrArray *shown, const GPtrArray *featured, GError **error)
{
    FcInvocation *invocation = study->invocation;
    const char *page = fc_settings_text(invocation->options, "report", NULL);
    for (int32_t i = 0; fc_settings_find(invocation->options, "failures") && i < FC_LEN(featured); i++)
        if (!try_failures(study, featured->pdata[i], error))
            return false;
    if ((page || fc_settings_find(invocation->options, "plot")) && !find_tier_loads(study, shown, error))
        return false;
    json_t *designs = json_array();
    json_object_set_new(invocation->json, "designs", designs);
    for (int32_t i = 0; i < FC_LEN(shown); i++)
        json_array_append(designs, ((FcDesign *)shown->pdata[i])->setup.json);
    pass_on_warnings(featured, invocation->warnings);

    g_autoptr(FcTable) table = design_table(designs);
    g_autoptr(FcTable) failures = failure_table(featured);
    fc_table_print(table, invocation);
    if (failures->cells->len > 0 && invocation->format == FC_FORMAT_CSV && !page)
        fc_warn(invocation->warnings, "the CSV has only the designs; --json or --report shows their failures");
    if (failures->cells->len > 0 && invocation->format == FC_FORMAT_TEXT) {
        fc_print_line(invocation, "%s", "");
        fc_table_print(failures, invocation);
    }
    const json_t *verdict = json_object_get(invocation->json, "verdict");
    if (json_array_size(verdict) > 0)
        fc_print_line(invocation, "%s", "");
    for (size_t i = 0; i < json_array_size(verdict); i++)
        fc_print_line(invocation, "%s", json_string_value(json_array_get(verdict, i)));
    return fc_charts_write(invocation, designs, error) &&
           (!page || fc_page_write(page, &(FcPage){invocation, featured, table, failures}, error));
}
