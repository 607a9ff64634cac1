#include "cli/plan_advice.h"

#include "base/units.h"
#include "cli/table.h"
#include "planner/advice/healthy.h"
#include "planner/advice/settings.h"

enum {
    LONGEST_HOSTLIST_PRINTED = 200
};

static json_t *timing_json(const FcTiming *timing)
{
    return json_pack("{s:s, s:s, s:i, s:f}", "algo", fc_algorithm_name(timing->recipe.algorithm), "proto",
                     fc_protocol_names[timing->recipe.protocol], "channels", timing->recipe.channels, "time_us",
                     timing->time_s / FC_US);
}

static json_t *reason_json(const GError *reason)
{
    return reason ? fc_json_text(reason->message) : json_null();
}

/* Adds "gain" and "tie" to `object`, and returns them in words. */
static FcShortText add_gain(json_t *object, const FcJob *job, double before_s, const FcTiming *after)
{
    const double gain = fc_gain(before_s, after->time_s);
    const bool is_tie = fc_gain_is_tie(job, after->bytes, gain);
    json_object_update_new(object, json_pack("{s:f, s:b}", "gain", gain, "tie", is_tie));
    FcShortText words;
    g_snprintf(words.text, sizeof words.text, "%.2fx%s", gain, is_tie ? " tie" : "");
    return words;
}

static json_t *report_placed(FcInvocation *invocation, const FcJob *job, const char *name,
                             const FcPlacement *it, const FcPlacement *advised)
{
    g_autofree char *hosts = fc_hostlist_of(job->cluster, it->nodes);
    json_t *object =
        json_pack("{s:o, s:o}", "hosts", fc_json_text(hosts), "cannot_run", reason_json(it->cannot_run));
    if (it->cannot_run) {
        fc_print_line(invocation, "#   %-8s cannot run: %s", name, it->cannot_run->message);
        return object;
    }
    json_object_update_new(object, timing_json(&it->timing));
    json_object_update_new(
        object, json_pack("{s:i, s:i, s:i}", "domains", it->domains, "pods", it->pods, "leaves", it->leaves));
    const FcShortText gain =
        advised ? add_gain(object, job, it->timing.time_s, &advised->timing) : (FcShortText){0};
    fc_print_line(invocation, "#   %-8s %7d %5d %7d %12.2f%s%s", name, it->domains, it->pods, it->leaves,
                  it->timing.time_s / FC_US, advised ? "  " : "", gain.text);
    return object;
}

void fc_report_placement(FcInvocation *invocation, const FcJob *job, const FcPlacementAdvice *advice)
{
    const FcPlacement *advised = advice->advised;
    const int64_t bytes = advised->timing.bytes;
    g_autofree char *hosts = fc_hostlist_of(job->cluster, advised->nodes);
    json_t *object =
        json_pack("{s:I, s:i, s:o, s:b}", "bytes", (json_int_t)bytes, "free_nodes", advice->free_nodes, "hosts",
                  fc_json_text(hosts), "is_given", advised == advice->given);
    json_object_set_new(invocation->json, "placement", object);
    fc_print_line(invocation, "#");
    fc_print_line(invocation, "# Placement on %d of %d free nodes, under NCCL's choice at %s:", job->node_count,
                  advice->free_nodes, fc_format_bytes(bytes).text);
    fc_print_line(invocation, "#   %-8s %7s %5s %7s %12s  %s", "", "domains", "pods", "leaves", "time (us)",
                  "the advised gains");
    json_object_set_new(object, "advised", report_placed(invocation, job, "advised", advised, NULL));
    if (advice->tightest != advised && advice->tightest != advice->given)
        json_object_set_new(object, "tightest",
                            report_placed(invocation, job, "tightest", advice->tightest, advised));
    json_object_set_new(object, "given", report_placed(invocation, job, "given", advice->given, advised));
    json_object_set_new(object, "random", report_placed(invocation, job, "random", advice->random, advised));
    if (advised == advice->given)
        fc_print_line(invocation, "#   Keep the given nodes and order.");
    else if (strlen(hosts) <= LONGEST_HOSTLIST_PRINTED)
        fc_print_line(invocation, "#   Take %s; --emit hostfile writes them.", hosts);
    else
        fc_print_line(invocation, "#   --emit hostfile writes the advised nodes.");
}

static json_t *report_setting(FcInvocation *invocation, const FcJob *job, const FcSettingGain *gain,
                              int32_t size_count)
{
    json_t *results = json_array();
    g_autoptr(GString) cells = g_string_new(gain->why_not ? gain->why_not->message : NULL);
    for (int32_t i = 0; !gain->why_not && i < size_count; i++) {
        json_t *result = json_pack("{s:I, s:o, s:o}", "bytes", (json_int_t)gain->with[i].bytes, "without",
                                   timing_json(&gain->without[i]), "with", timing_json(&gain->with[i]));
        g_string_append_printf(cells, "%-12s",
                               add_gain(result, job, gain->without[i].time_s, &gain->with[i]).text);
        json_array_append_new(results, result);
    }
    fc_print_line(invocation, "#   %-32s %-11s %s", gain->change,
                  gain->why_not ? "-"
                  : gain->is_on ? "is gaining"
                                : "would gain",
                  g_strchomp(cells->str));
    return json_pack("{s:s, s:b, s:o, s:o}", "change", gain->change, "on", gain->is_on, "why_not",
                     reason_json(gain->why_not), "results", results);
}

void fc_report_settings(FcInvocation *invocation, const FcRequest *request, const FcPlanReport *findings)
{
    g_auto(FcSettingGains) gains =
        fc_setting_gains(request->planner, &request->search, findings->verdicts, FC_LEN(request->sizes));
    g_autoptr(GString) sizes = g_string_new(NULL);
    for (int32_t i = 0; i < gains.size_count; i++)
        g_string_append_printf(sizes, "%-12s", fc_format_bytes(gains.kinds->with[i].bytes).text);
    fc_print_line(invocation, "#");
    fc_print_line(invocation, "# %-46s %s", "Settings, under NCCL's choice at", g_strchomp(sizes->str));
    json_t *object = json_object();
    json_object_set_new(invocation->json, "settings", object);
    for (int32_t kind = 0; kind < FC_SETTING_COUNT; kind++)
        if (gains.kinds[kind].change)
            json_object_set_new(
                object, fc_setting_names[kind],
                report_setting(invocation, request->planner->job, &gains.kinds[kind], gains.size_count));
}

static char *recipe_text(const FcRecipe *recipe)
{
    g_autofree char *details = fc_recipe_details(recipe);
    return g_strchomp(g_strdup_printf("%s %s x%d %s", fc_algorithm_name(recipe->algorithm),
                                      fc_protocol_names[recipe->protocol], recipe->channels, details));
}

static json_t *report_healthy_row(FcInvocation *invocation, const FcJob *job, const FcHealthyRow *row,
                                  const FcSearchResult *verdict)
{
    const FcTiming replanned = fc_timing_of(&verdict->best);
    const double kept = fc_gain(row->healthy.time_s, replanned.time_s);
    g_autofree char *details = fc_recipe_details(&row->healthy.recipe);
    json_t *object = timing_json(&row->healthy);
    json_object_update_new(object, json_pack("{s:s, s:o, s:o, s:f}", "built_as", details, "faulty_time_us",
                                             row->cannot_run ? json_null() : json_real(row->faulty_s / FC_US),
                                             "cannot_run", reason_json(row->cannot_run), "kept", kept));
    const FcShortText gain =
        row->cannot_run ? (FcShortText){0} : add_gain(object, job, row->faulty_s, &replanned);
    g_autofree char *recipe = recipe_text(&row->healthy.recipe);
    g_autofree char *faulty =
        row->cannot_run ? g_strdup("cannot run") : g_strdup_printf("%.2f", row->faulty_s / FC_US);
    fc_print_line(invocation, "#   %-9s %11.2f %12s %12.2f %5.0f%%  %-10s %s%s%s",
                  fc_format_bytes(verdict->bytes).text, row->healthy.time_s / FC_US, faulty,
                  replanned.time_s / FC_US, 100 * kept, gain.text, recipe, row->cannot_run ? ": " : "",
                  row->cannot_run ? row->cannot_run->message : "");
    return object;
}

void fc_report_healthy_plan(FcInvocation *invocation, const FcRequest *request, const FcPlanReport *findings)
{
    g_autoptr(GError) failure = NULL;
    g_autoptr(GArray) rows = fc_healthy_plan(request->planner, &request->search, findings->verdicts,
                                             FC_LEN(request->sizes), &failure);
    if (!rows) {
        fc_print_line(invocation, "# There is no plan without the faults to compare with: %s",
                      failure->message);
        return;
    }
    fc_print_line(invocation, "#");
    fc_print_line(invocation,
                  "# The healthy cluster's plan without and with the faults, and the new plan (us):");
    fc_print_line(invocation, "#   %-9s %11s %12s %12s %6s  %-10s %s", "size", "healthy", "with faults",
                  "new plan", "keeps", "gains", "the healthy cluster's plan");
    json_t *results = json_object_get(invocation->json, "results");
    for (int32_t i = 0; i < FC_LEN(rows); i++)
        json_object_set_new(json_array_get(results, (size_t)i), "healthy",
                            report_healthy_row(invocation, request->planner->job,
                                               &FC_ITEMS(rows, FcHealthyRow)[i], &findings->verdicts[i]));
}
