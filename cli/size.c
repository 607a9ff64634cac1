#include "base/units.h"
#include "cli/charts.h"
#include "cli/false_lead.h"
#include "cli/pricing.h"
#include "cli/size_grid.h"
#include "cli/study_report.h"
#include "study/unpriced.h"

#define USUAL_LOSS 0.05

/* INFINITY, or for the bandwidth 0, where none is given. */
typedef struct {
    FcTarget limits;
    double min_busbw_gbs;
    double max_loss;
} Wishes;

static bool read_wishes(const FcSettings *options, Wishes *wishes, GError **error)
{
    double max_kw = INFINITY;
    *wishes = (Wishes){{INFINITY, 0, INFINITY, INFINITY}, 0, INFINITY};
    if (!fc_settings_real(options, "max-time", 1e-9, 1e9, &wishes->limits.max_s, error) ||
        !fc_settings_real(options, "budget", 1, 1e15, &wishes->limits.max_usd, error) ||
        !fc_settings_real(options, "max-kw", 1e-3, 1e9, &max_kw, error) ||
        !fc_settings_real(options, "min-busbw", 1e-6, 1e9, &wishes->min_busbw_gbs, error))
        return false;
    wishes->limits.max_watts = 1e3 * max_kw;
    const FcSetting *loss = fc_settings_find(options, "max-loss");
    g_autofree char *percent =
        loss && g_str_has_suffix(loss->value, "%") ? g_strndup(loss->value, strlen(loss->value) - 1) : NULL;
    if (loss && !(percent && fc_parse_real(percent, &wishes->max_loss) && wishes->max_loss >= 0))
        return fc_setting_fail(loss, error, "cannot be used; write a percentage, like 5%%");
    wishes->max_loss /= 100;
    if (!loss && wishes->min_busbw_gbs == 0 &&
        isinf(MIN(MIN(wishes->limits.max_s, wishes->limits.max_usd), max_kw)))
        wishes->max_loss = USUAL_LOSS;
    return true;
}

static bool varies_work(const char *axis)
{
    const char *start = axis + strspn(axis, "-");
    g_autofree char *option = g_strndup(start, strcspn(start, "="));
    return fc_option_describes_case(option) && !fc_spec_find_option(fc_spec_options, option);
}

static bool is_better_yardstick(const FcProbe *probe, const FcProbe *other)
{
    const bool misfits[] = {json_is_false(json_object_get(probe->timing, "fits")),
                            json_is_false(json_object_get(other->timing, "fits"))};
    return probe->timing &&
           (!other->timing || (misfits[0] != misfits[1] ? misfits[1]
                                                        : fc_json_number(probe->timing, "throughput") >
                                                              fc_json_number(other->timing, "throughput")));
}

/* The cluster as described, with a full fabric. Where the way to do the work is varied, it takes the best that
 * fits. */
static bool time_full_fabric(const FcStudy *study, FcDesignPoint *point, GError **error)
{
    static const char *const full[] = {"wiring=rail", "taper=1", "pod-taper=1"};
    g_autoptr(GPtrArray) axes = g_ptr_array_new();
    for (int32_t i = 0; i < FC_COUNT(full); i++)
        g_ptr_array_add(axes, (gpointer)full[i]);
    for (int32_t i = 0; i < FC_LEN(study->invocation->axes); i++)
        if (varies_work(study->invocation->axes->pdata[i]))
            g_ptr_array_add(axes, study->invocation->axes->pdata[i]);
    g_auto(FcInvocation) unquoted = fc_invocation_new();
    fc_invocation_overlay(&unquoted, study->invocation);
    fc_settings_remove(unquoted.options, "prices");
    fc_settings_remove(unquoted.options, "usd-rate");
    g_autoptr(GPtrArray) designs = fc_designs_new(&unquoted, axes, 1, error);
    if (!designs)
        return false;
    g_autoptr(GPtrArray) probes = fc_probes_new();
    for (int32_t i = 0; i < FC_LEN(designs); i++) {
        const FcDesign *design = designs->pdata[i];
        if (design->failure)
            return fc_fail(error, "%s", design->failure->message);
        fc_probes_add(probes, design);
    }
    if (!fc_study_probe(study, probes, "simulating the full fabric", error))
        return false;
    const FcProbe *best = probes->pdata[0];
    for (int32_t i = 1; i < FC_LEN(probes); i++)
        best = is_better_yardstick(probes->pdata[i], best) ? probes->pdata[i] : best;
    *point = fc_design_point_with_timing(best->design->point, best->timing);
    return !best->failure || fc_fail(error, "%s", best->failure->message);
}

/* Turns the wishes for bandwidth and loss into a time and a throughput. */
static bool find_target(const FcStudy *study, const Wishes *wishes, const FcDesignPoint *full, FcTarget *target,
                        GError **error)
{
    const FcDesign *any = fc_study_design(study, 0);
    const double busbw_gbs = fc_json_number(any->setup.json, "busbw_gbs");
    *target = wishes->limits;
    target->min_throughput = fc_design_point_throughput(full) / (1 + wishes->max_loss);
    if (wishes->min_busbw_gbs == 0)
        return true;
    target->max_s = MIN(target->max_s, any->point.time_s * busbw_gbs / wishes->min_busbw_gbs);
    return (busbw_gbs > 0 && json_array_size(json_object_get(any->setup.json, "results")) <= 1) ||
           fc_fail(error, "--min-busbw is for one collective at one size; give --sizes one, or use --max-time");
}

/* Whether a design would still be chosen if the better one that it leads had its setting. */
static bool wins_anyway(const FcDesign *design, const Wishes *wishes, FcTarget target)
{
    const FcDesignPoint *remedied = &design->false_lead.remedied;
    if (!fc_target_limits_time(target))
        return !fc_design_point_is_within(remedied, target);
    return fc_design_point_throughput(&design->point) * (1 + wishes->max_loss) >=
           fc_design_point_throughput(remedied);
}

static bool choose(const FcStudy *study, const Wishes *wishes, FcTarget target, FcDesign **chosen,
                   GError **error)
{
    for (bool is_said = false;; is_said = true) {
        fc_study_find_priced(study, &target);
        g_autofree FcDesignPoint *points = fc_study_points(study);
        const int32_t choice = fc_design_points_choose(points, FC_LEN(study->designs), target);
        FcDesign *design = *chosen = choice == FC_NONE ? NULL : fc_study_design(study, choice);
        if (design && !fc_study_check_lead(study, design, error))
            return false;
        if (!design || !design->false_lead.better)
            return true;
        const bool wins = wins_anyway(design, wishes, target);
        if (wins || !is_said)
            fc_study_say_false_lead(study, design);
        if (wins)
            return true;
        design->remark = FC_FALSE_LEAD_REMARK;
        design->point.standing = FC_STANDING_OUT;
    }
}

/* The time that the work of this offer may take. */
static double max_time_s(const FcDesignPoint *point, FcTarget target)
{
    return MIN(target.max_s, target.min_throughput > 0 ? point->work / target.min_throughput : INFINITY);
}

static void say_no_choice(const FcStudy *study, const FcDesign *fastest, FcTarget target)
{
    if (fastest->lacks_memory)
        return;
    bool is_any_within = false;
    for (int32_t i = 0; i < FC_LEN(study->designs); i++)
        is_any_within |= fc_design_point_is_within(&fc_study_design(study, i)->point, target);
    fc_study_say(study, "None of %d designs %s. The fastest takes %.5g ms.", FC_LEN(study->designs),
                 is_any_within ? "can be chosen" : "is within the limits", 1e3 * fastest->point.time_s);
    if ((isfinite(target.max_usd) && !fastest->point.fabric.has_every_price) ||
        (isfinite(target.max_watts) && !fastest->point.fabric.has_every_power))
        fc_study_say(study, "A design cannot be held to a budget or a power cap while a part lacks that "
                            "figure; give it with --prices.");
}

static void say_choice(const FcStudy *study, const FcDesign *chosen, FcTarget target, const FcDesignPoint *full)
{
    const FcDesignPoint *point = &chosen->point;
    fc_study_say(study, "Of %d designs, the %s within the limits is: %s", FC_LEN(study->designs),
                 fc_target_limits_time(target) ? "cheapest" : "fastest",
                 chosen->choices->len ? chosen->choices->str : chosen->name);
    fc_study_say(study,
                 "Its fabric costs %.2f to %.2f million USD and draws %s%.0f kW. It takes %.5g ms, %+.1f%% on "
                 "the full fabric's %.5g ms.",
                 point->fabric.low_usd / 1e6, point->fabric.high_usd / 1e6,
                 point->fabric.has_every_power ? "" : "over ", point->fabric.watts / 1e3, 1e3 * point->time_s,
                 round(1e3 * (point->time_s / full->time_s - 1)) / 10 + 0.0, 1e3 * full->time_s);
    g_autofree char *unpriced = fc_names_of_unknown(chosen->fabric, FC_FIGURE_PRICE);
    if (*unpriced)
        fc_study_say(
            study, "That price leaves out %s, which every design within the limits needs at least as many of.",
            unpriced);
    /* A design as fast as the full fabric shares its error. */
    const bool is_slower = fc_design_point_throughput(point) < 0.999 * fc_design_point_throughput(full);
    if (point->time_s + point->traffic_error_s > (is_slower ? max_time_s(point, target) : target.max_s))
        fc_study_say(study,
                     "It meets the target by less than the model's error, so the real cluster may miss it.");
    fc_study_say_networks(study, chosen);
    if (chosen->can_be_moved && !chosen->is_scattered)
        fc_study_say(study,
                     "This holds for a packed job; --placement random sizes the fabric for a scattered one.");
}

/* Names the parts whose price could change the choice: those that it does without. */
static void say_unpriced(const FcStudy *study, const FcDesign *chosen, FcBillOfMaterials *lacking,
                         FcTarget target)
{
    for (int32_t i = 0; i < FC_LEN(study->designs); i++) {
        const FcDesign *design = fc_study_design(study, i);
        if (!design->point.is_priced && !design->lacks_memory &&
            fc_design_point_is_within(&design->point, target))
            g_array_append_vals(lacking->items, design->fabric->items->data, design->fabric->items->len);
    }
    for (guint i = lacking->items->len; chosen && i-- > 0;)
        if (fc_unpriced_count(chosen->fabric, FC_ITEMS(lacking->items, FcItem)[i].part) > 0)
            g_array_remove_index(lacking->items, i);
    g_autofree char *parts = fc_names_of_unknown(lacking, FC_FIGURE_PRICE);
    if (*parts)
        fc_study_say(study, "Designs that need %s cannot be chosen for want of a price; give it with --prices.",
                     parts);
}

static FcDesign *fastest_of(const FcStudy *study)
{
    FcDesign *fastest = fc_study_design(study, 0);
    for (int32_t i = 1; i < FC_LEN(study->designs); i++) {
        FcDesign *design = fc_study_design(study, i);
        if (design->lacks_memory != fastest->lacks_memory
                ? fastest->lacks_memory
                : fc_design_point_throughput(&design->point) >
                      fc_design_point_throughput(&fastest->point) * (1 + 1e-9))
            fastest = design;
    }
    return fastest;
}

/* The choice, and then the frontier from its dearest end. Where nothing is chosen, the fastest design is there
 * too. */
static GPtrArray *list_shown(const FcStudy *study, const FcDesign *chosen, const FcDesign *fastest)
{
    g_autofree FcDesignPoint *points = fc_study_points(study);
    GPtrArray *shown = g_ptr_array_new();
    for (int32_t i = FC_LEN(study->designs) - 1; i >= 0; i--) {
        FcDesign *design = fc_study_design(study, i);
        const bool is_on_frontier = fc_design_point_is_on_frontier(points, FC_LEN(study->designs), i);
        json_object_update_new(design->setup.json, json_pack("{s:b, s:b}", "chosen", design == chosen,
                                                             "on_frontier", is_on_frontier));
        if (design == (chosen ? chosen : fastest) || is_on_frontier ||
            fc_settings_find(study->invocation->options, "all"))
            g_ptr_array_insert(shown, design == chosen ? 0 : -1, design);
    }
    return shown;
}

static bool report(const FcStudy *study, const Wishes *wishes, const FcDesignPoint *full,
                   FcBillOfMaterials *lacking, GError **error)
{
    FcTarget target;
    FcDesign *chosen = NULL;
    fc_study_say_conditions(study);
    if (!find_target(study, wishes, full, &target, error) || !choose(study, wishes, target, &chosen, error))
        return false;
    FcDesign *fastest = fastest_of(study);
    g_autoptr(GPtrArray) shown = list_shown(study, chosen, fastest);
    g_autoptr(GPtrArray) featured = g_ptr_array_new();
    g_ptr_array_add(featured, chosen ? chosen : fastest);
    json_object_update_new(study->invocation->json,
                           json_pack("{s:o, s:i, s:f, s:o}", "chosen",
                                     chosen ? fc_json_text(chosen->name) : json_null(), "timed",
                                     FC_LEN(study->designs), "full_fabric_s", full->time_s, "target_s",
                                     fc_json_real_if(true, max_time_s(full, target))));
    if (chosen)
        say_choice(study, chosen, target, full);
    else
        say_no_choice(study, fastest, target);
    say_unpriced(study, chosen, lacking, target);
    if (!fc_study_report(study, shown, featured, error))
        return false;
    if (!chosen)
        fc_set_error(error, FC_ERROR_CHECK, FC_COMMAND_LINE, "no design can be chosen; the verdict says why");
    return chosen != NULL;
}

static bool run(FcInvocation *invocation, GError **error)
{
    Wishes wishes;
    FcDesignPoint full = {0};
    g_autoptr(FcBillOfMaterials) lacking =
        FC_COPY(FcBillOfMaterials, &(FcBillOfMaterials){.items = FC_ARRAY_OF(FcItem)}, 1);
    g_auto(FcStudy) study = {0};
    if (!read_wishes(invocation->options, &wishes, error) || !fc_study_check_outputs(invocation, error))
        return false;
    g_autoptr(GPtrArray) axes = fc_size_axes(invocation, error);
    if (!axes || !fc_study_open(&study, invocation, 3, error) ||
        (study.batch.shards == 0 && !time_full_fabric(&study, &full, error)) ||
        !(study.designs = fc_designs_new(invocation, axes, study.batch.threads, error)) ||
        !fc_size_drop_failed(&study, error))
        return false;
    fc_size_thin_out(&study, lacking);
    if (!fc_study_time_designs(&study, error))
        return false;
    return study.batch.shards > 0 ||
           (fc_size_drop_failed(&study, error) && report(&study, &wishes, &full, lacking, error));
}

const FcCommand fc_command_size = {
    .name = "size",
    .operand_name = "[CLUSTER]",
    .summary = "What is the cheapest fabric that meets my target?",
    .examples = "  fabricast size --node h100 --nodes 128 --model llama3-70b --tp 8 --pp 4 --global-batch 512 "
                "--zero 1 --max-loss 3%\n"
                "  fabricast size --node h100 --nodes 64 --net ib --collective alltoall --budget 2e6\n",
    .takes_cluster = true,
    .takes_collective = true,
    .takes_workload = true,
    .takes_prices = true,
    .options =
        (const FcOption[]){
            {"max-time", 0, "SECONDS", "The longest that the work may take"},
            {"min-busbw", 0, "GB/S", "The least bus bandwidth of a collective"},
            {"max-loss", 0, "N%", "How much longer than on a full fabric (5%, if nothing else is asked)"},
            {"budget", 0, "USD", "The most that the fabric may cost, at the high end of its range"},
            {"max-kw", 0, "KW", "The most that it may draw"},
            {"all", 0, NULL, "List every design, and not only the frontier"},
            {"exhaustive", 0, NULL, "Also time the designs that a cheaper one with the same graph stands for"},
            FC_STUDY_OPTIONS,
            {0}},
    .run = run,
};
