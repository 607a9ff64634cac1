#include "cli/study_report.h"

#include "base/units.h"
#include "cli/charts.h"
#include "cli/design_table.h"
#include "cli/false_lead.h"
#include "cli/page.h"
#include "cli/scenario.h"
#include "cli/table.h"
#include "study/outage.h"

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
    if (invocation->format == FC_FORMAT_CSV && fc_settings_find(invocation->options, "failures") &&
        !fc_settings_find(invocation->options, "report"))
        fc_warn(invocation->warnings, "the CSV has only the designs; --json or --report shows their failures");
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
static json_t *worst_outage(FcProbe *const *probes, int32_t count, double healthy_throughput)
{
    const FcProbe *worst = probes[0];
    for (int32_t i = 1; i < count && !worst->failure; i++)
        if (probes[i]->failure || fc_json_number(probes[i]->timing, "throughput") * (1 + 1e-9) <
                                      fc_json_number(worst->timing, "throughput"))
            worst = probes[i];
    return json_pack("{s:o, s:i, s:o, s:o}", "slowdown",
                     worst->failure
                         ? json_null()
                         : json_real(healthy_throughput / fc_json_number(worst->timing, "throughput")),
                     "tried", count, "faults", fc_json_texts(worst->change.faults), "stops_because",
                     worst->failure ? fc_json_text(worst->failure->message) : json_null());
}

/* A failure that speeds the job up through NCCL's choice is held against the healthy fabric with the setting
 * that gives as much. */
static bool rebase_gain(const FcStudy *study, FcDesign *design, json_t *failure, GError **error)
{
    const double slowdown = fc_json_number(failure, "slowdown");
    FcFalseLead found = {0};
    if (slowdown > 0 && !fc_study_find_setting(study, design, 1 / slowdown, &found, error))
        return false;
    json_object_set_new(failure, "against_setting", found.better ? json_string(found.setting) : json_null());
    if (!found.better)
        return true;
    const double gain =
        fc_design_point_throughput(&found.remedied) / fc_design_point_throughput(&design->point);
    json_object_set_new(failure, "slowdown", json_real(slowdown * gain));
    fc_study_say(study,
                 "NCCL's choice: in the row \"%s\" of failures, \"%s\" is faster only through the schedules "
                 "that NCCL chooses. That slowdown is against the sound fabric with %s, which gains %.1f%%.",
                 json_string_value(json_object_get(failure, "kind")), design->name, found.setting,
                 100 * (gain - 1));
    return true;
}

/* Each is held against the healthy fabric with the same seed. */
static bool try_failures(const FcStudy *study, FcDesign *design, GError **error)
{
    FcOutageOptions options = {.draws = study->seeds};
    g_auto(FcScenario) scenario = {.is_filled = true};
    if (!read_outage_options(study->invocation->options, &options, error) ||
        !fc_scenario_open(&scenario, &design->setup, NULL, error))
        return false;
    g_autoptr(GPtrArray) probes = fc_probes_new();
    fc_probes_add(probes, design)->has_one_seed = true;
    int32_t starts[FC_OUTAGE_KINDS + 1] = {1};
    int32_t possible[FC_OUTAGE_KINDS];
    for (FcOutageKind kind = FC_OUTAGE_LINK; kind < FC_OUTAGE_KINDS; kind++) {
        g_autoptr(GPtrArray) outages = fc_outages_of(scenario.cluster, kind, options, &possible[kind]);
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
                                     fc_json_number(all[0]->timing, "throughput"));
        json_object_update_new(
            worst, json_pack("{s:s, s:i}", "kind", fc_outage_names[kind], "possible", possible[kind]));
        json_array_append_new(failures, worst);
    }
    json_object_set_new(design->setup.json, "failures", failures);
    for (size_t i = 0; i < json_array_size(failures); i++)
        if (!rebase_gain(study, design, json_array_get(failures, i), error))
            return false;
    return true;
}

/* A collective's loads take as long again to find, so only the designs that are drawn get them. */
static bool find_tier_loads(const FcStudy *study, const GPtrArray *shown, GError **error)
{
    g_autoptr(GPtrArray) probes = fc_probes_new();
    for (int32_t i = 0; i < MIN(FC_LEN(shown), FC_MAX_CHARTED); i++) {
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

static void say_memory(const FcStudy *study)
{
    const GPtrArray *designs = study->designs;
    const FcDesign *nearest = NULL;
    int32_t misfits = 0;
    for (int32_t i = 0; i < FC_LEN(designs); i++) {
        const FcDesign *design = designs->pdata[i];
        misfits += design->lacks_memory;
        if (design->lacks_memory && (!nearest || fc_json_number(design->setup.json, "memory_bytes") <
                                                     fc_json_number(nearest->setup.json, "memory_bytes")))
            nearest = design;
    }
    if (!nearest)
        return;
    g_autofree char *gib =
        g_strdup_printf("%.1f GiB of %.0f", fc_json_number(nearest->setup.json, "memory_bytes") / FC_GIB,
                        fc_json_number(nearest->setup.json, "capacity_bytes") / FC_GIB);
    g_autofree char *need = g_strdup_printf("\"%s\" needs %s", nearest->name, gib);
    if (misfits == FC_LEN(designs))
        fc_study_say(study,
                     "Memory: the step does not fit in GPU memory in any design, so none wins. It needs at "
                     "least %s; raise --tp, --pp or --zero, lower --micro-batch, or --recompute more.",
                     gib);
    else if (misfits == 1)
        fc_study_say(study, "Memory: %s. It does not fit in GPU memory, and cannot win.", need);
    else
        fc_study_say(study, "Memory: %d designs do not fit in GPU memory, and cannot win. Even %s.", misfits,
                     need);
}

static int32_t jobs_running(const FcDesign *design)
{
    const json_t *jobs = json_object_get(design->setup.json, "jobs");
    int32_t count = jobs ? 0 : (int32_t)fc_json_number(design->setup.json, "copies");
    for (size_t i = 0; i < json_array_size(jobs); i++)
        count += (int32_t)fc_json_number(json_array_get(jobs, i), "copies");
    return count;
}

static void say_tenants(const FcStudy *study)
{
    const GPtrArray *designs = study->designs;
    const FcDesign *emptiest = designs->pdata[0];
    int32_t min = INT32_MAX;
    int32_t max = 0;
    double least_idle = INFINITY;
    for (int32_t i = 0; i < FC_LEN(designs); i++) {
        const FcDesign *design = designs->pdata[i];
        const double idle = fc_json_number(design->setup.json, "idle_nodes");
        min = MIN(min, jobs_running(design));
        max = MAX(max, jobs_running(design));
        least_idle = MIN(least_idle, idle);
        emptiest = idle > fc_json_number(emptiest->setup.json, "idle_nodes") ? design : emptiest;
    }
    if (min < max)
        fc_study_say(
            study,
            "Tenants: copies fill the other nodes, so the designs run from %d to %d jobs at once, each with a "
            "whole step's work. Their throughputs are of all jobs together; --alone compares one job.",
            min, max);
    else if (max > MAX(FC_LEN(study->invocation->jobs), 1))
        fc_study_say(
            study,
            "Tenants: copies fill the other nodes, so %d jobs run at once. --alone leaves the copies out.",
            max);
    const double idle = fc_json_number(emptiest->setup.json, "idle_nodes");
    if (idle > least_idle)
        fc_study_say(study, "Idle nodes are paid for: \"%s\" has %.0f.", emptiest->name, idle);
    else if (idle > 0)
        fc_study_say(study, "Idle nodes are paid for: each design has %.0f.", idle);
}

void fc_study_say_conditions(const FcStudy *study)
{
    say_memory(study);
    say_tenants(study);
}

void fc_study_say_networks(const FcStudy *study, const FcDesign *leader)
{
    bool has_other = false;
    for (int32_t i = 0; i < FC_LEN(study->designs); i++)
        has_other |= (fc_study_design(study, i)->net == FC_NET_ROCE) != (leader->net == FC_NET_ROCE);
    if (has_other)
        fc_study_say(study, "What RoCE loses to congestion differs from site to site; calibrate on a trial "
                            "cluster before you choose between networks.");
}

/* What is known only once the designs have been held against each other. */
static void add_totals(FcDesign *design)
{
    const FcDesignPoint *point = &design->point;
    const bool has_price = point->is_priced && point->gpus.has_every_price;
    const bool has_power = point->fabric.has_every_power && point->gpus.has_every_power;
    const double watts = point->fabric.watts + (point->counts_gpus ? point->gpus.watts : 0);
    json_object_update_new(
        design->setup.json,
        json_pack("{s:o, s:o, s:o, s:o, s:b}", "usd_per_throughput",
                  fc_json_real_if(!design->lacks_memory, fc_design_point_usd_per_throughput(point)),
                  "watts_per_throughput",
                  fc_json_real_if(!design->lacks_memory &&
                                      (point->counts_gpus ? has_power : point->fabric.has_every_power),
                                  watts / fc_design_point_throughput(point)),
                  "total_cost_usd",
                  has_price ? json_pack("{s:f, s:f}", "low", point->fabric.low_usd + point->gpus.low_usd,
                                        "high", point->fabric.high_usd + point->gpus.high_usd)
                            : json_null(),
                  "total_power_kw", fc_json_real_if(has_power, (point->fabric.watts + point->gpus.watts) / 1e3),
                  "price_is_comparable", point->is_priced));
}

static void print_below(const FcTable *table, FcInvocation *invocation)
{
    if (table->cells->len == 0 || invocation->format != FC_FORMAT_TEXT)
        return;
    fc_print_line(invocation, "%s", "");
    fc_table_print(table, invocation);
}

/* One that holds for only some of the designs names each. */
static void pass_on_warnings(const GPtrArray *featured, FcWarnings *warnings)
{
    for (int32_t i = 0; i < FC_LEN(featured); i++) {
        const FcDesign *design = featured->pdata[i];
        for (int32_t w = 0; w < FC_LEN(design->setup.warnings); w++) {
            const FcWarning *warning = fc_warning_at(design->setup.warnings, w);
            const char *text = warning->text;
            bool is_common = true;
            for (int32_t j = 0; j < FC_LEN(featured) && is_common; j++)
                is_common = fc_warnings_contain(((FcDesign *)featured->pdata[j])->setup.warnings, text);
            (warning->is_assumption ? fc_warn_of_assumption : fc_warn_at)(warnings, FC_COMMAND_LINE, "%s%s%s",
                                                                          is_common ? "" : design->name,
                                                                          is_common ? "" : ": ", text);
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
    for (int32_t i = 0; i < FC_LEN(shown); i++) {
        add_totals(shown->pdata[i]);
        json_array_append(designs, ((FcDesign *)shown->pdata[i])->setup.json);
    }
    pass_on_warnings(featured, invocation->warnings);

    g_autoptr(GArray) columns = FC_ARRAY_OF(FcColumn);
    g_autoptr(GArray) page_columns = FC_ARRAY_OF(FcColumn);
    g_autoptr(FcTable) table = fc_design_table(shown, invocation->format, columns);
    g_autoptr(FcTable) page_table = page ? fc_design_table(shown, FC_FORMAT_TEXT, page_columns) : NULL;
    g_autoptr(FcTable) jobs = fc_job_table(shown);
    g_autoptr(FcTable) failures = fc_failure_table(featured);
    fc_table_print(table, invocation);
    print_below(jobs, invocation);
    print_below(failures, invocation);
    const json_t *verdict = json_object_get(invocation->json, "verdict");
    if (json_array_size(verdict) > 0)
        fc_print_line(invocation, "%s", "");
    for (size_t i = 0; i < json_array_size(verdict); i++)
        fc_print_line(invocation, "%s", json_string_value(json_array_get(verdict, i)));
    return fc_charts_write(invocation, designs, error) &&
           (!page || fc_page_write(page, &(FcPage){invocation, featured, page_table, jobs, failures}, error));
}
