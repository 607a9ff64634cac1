#include <math.h>

#include "cli/charts.h"
#include "cli/study_report.h"

static const char *name_at(const FcStudy *study, int32_t index)
{
    return fc_study_design(study, index)->name;
}

static void judge_speed(const FcStudy *study, const FcOffer *offers)
{
    const int32_t count = FC_LEN(study->designs);
    const int32_t first = fc_offers_fastest(offers, count, FC_NONE);
    const int32_t second = fc_offers_fastest(offers, count, first);
    const bool is_tie = second != FC_NONE && fc_offers_tie(&offers[first], &offers[second]);
    json_object_update_new(
        study->invocation->json,
        json_pack("{s:o, s:b}", "fastest", fc_json_text(name_at(study, first)), "tie", is_tie));
    for (int32_t i = 0; i < count; i++)
        json_object_set_new(fc_study_design(study, i)->setup.json, "ties_with_fastest",
                            json_boolean(fc_offers_tie(&offers[first], &offers[i])));
    if (second == FC_NONE)
        return;
    for (int32_t i = first + 1; i < count; i++)
        if (fc_offers_are_twins(&offers[first], &offers[i]) && i != second)
            fc_study_say(study, "\"%s\" is the same as \"%s\" in time and price.", name_at(study, i),
                         name_at(study, first));
    const double gain = fc_offer_throughput(&offers[first]) / fc_offer_throughput(&offers[second]) - 1;
    if (is_tie)
        fc_study_say(study,
                     "Speed: a tie. \"%s\" is %.1f%% ahead of \"%s\", inside the model's error of %.1f%%.",
                     name_at(study, first), 100 * MAX(gain, 0), name_at(study, second),
                     100 * fc_offers_error(&offers[first], &offers[second]));
    else
        fc_study_say(study, "Speed: \"%s\" is the fastest, with %.1f%% more throughput than \"%s\".",
                     name_at(study, first), 100 * gain, name_at(study, second));
}

static void say_break_even(const FcStudy *study, const FcOffer *offers, int32_t best, int32_t rival)
{
    const double fabric_usd = fc_break_even_fabric_usd(&offers[best], &offers[rival]);
    const double gpu_usd = fc_break_even_gpu_usd(&offers[best], &offers[rival]);
    const bool is_rival_faster = fc_offer_throughput(&offers[rival]) / offers[rival].gpu_count >
                                 fc_offer_throughput(&offers[best]) / offers[best].gpu_count;
    json_object_update_new(study->invocation->json,
                           json_pack("{s:o, s:f, s:o}", "runner_up", fc_json_text(name_at(study, rival)),
                                     "break_even_fabric_usd", fabric_usd, "break_even_gpu_usd",
                                     isnan(gpu_usd) ? json_null() : json_real(gpu_usd)));
    const double most_usd = fc_break_even_fabric_usd(&offers[rival], &offers[best]);
    json_object_set_new(study->invocation->json, "most_fabric_usd", json_real(most_usd));
    fc_study_say(
        study, "Price: \"%s\" stays ahead while its fabric costs under %.2f million USD; it is taken as %.2f.",
        name_at(study, best), most_usd / 1e6, fc_offer_fabric_usd(&offers[best]) / 1e6);
    if (fabric_usd > 0)
        fc_study_say(study, "\"%s\" would draw level if its fabric cost %.2f million USD, and not %.2f.",
                     name_at(study, rival), fabric_usd / 1e6, fc_offer_fabric_usd(&offers[rival]) / 1e6);
    else
        fc_study_say(study, "\"%s\" would not draw level even if its fabric were free.", name_at(study, rival));
    if (!isnan(gpu_usd))
        fc_study_say(study, "It would win if a GPU with its share of a server cost %s than %.0f USD.",
                     is_rival_faster ? "more" : "less", gpu_usd);
}

/* Tries the two leaders with the placement that they do not have. */
static bool say_placement(const FcStudy *study, const FcDesign *best, const FcDesign *rival, GError **error)
{
    if (!(best->can_be_moved && rival->can_be_moved) || best->is_scattered != rival->is_scattered)
        return true;
    const char *placement = best->is_scattered ? "packed" : "random";
    g_autoptr(GPtrArray) probes = fc_probes_new();
    const FcProbe *pair[] = {fc_probes_add(probes, best), fc_probes_add(probes, rival)};
    for (int32_t i = 0; i < FC_COUNT(pair); i++)
        fc_settings_set(pair[i]->change.options, "placement", placement, FC_OPTION);
    if (!fc_study_probe(study, probes, "trying the other placement", error))
        return false;
    if (pair[0]->failure || pair[1]->failure) {
        fc_study_say(study, "Placement: with %s placement, \"%s\" cannot run the job.", placement,
                     (pair[0]->failure ? best : rival)->name);
        return true;
    }
    const FcOffer ours = fc_offer_with_timing(best->offer, pair[0]->timing);
    const FcOffer theirs = fc_offer_with_timing(rival->offer, pair[1]->timing);
    const double lead = fc_offer_usd_per_throughput(&ours) / fc_offer_usd_per_throughput(&theirs) - 1;
    const bool flips = lead > 0 && fc_offer_is_clearly_better(&theirs, &ours);
    json_object_set_new(study->invocation->json, "placement_flips", json_boolean(flips));
    if (flips)
        fc_study_say(study, "Placement: %s placement flips it. \"%s\" then gives %.1f%% more for the money.",
                     placement, rival->name, 100 * lead);
    else
        fc_study_say(study, "Placement: %s placement does not put \"%s\" clearly ahead.", placement,
                     rival->name);
    return true;
}

/* Moves the two leaders to the front of `featured`. */
static bool judge_value(const FcStudy *study, const FcOffer *offers, GPtrArray *featured, GError **error)
{
    const int32_t count = FC_LEN(study->designs);
    const int32_t best = fc_offers_best_value(offers, count, FC_NONE);
    const int32_t rival = fc_offers_best_value(offers, count, best);
    int32_t unpriced = 0;
    for (int32_t i = 0; i < count; i++)
        unpriced += isnan(fc_offer_usd_per_throughput(&offers[i])) ? 1 : 0;
    if (unpriced > 0 && count > 1)
        fc_study_say(study,
                     "Value: %d of the %d designs cannot be judged until their parts are priced with --prices.",
                     unpriced, count);
    if (rival == FC_NONE)
        return true;
    const double gain =
        fc_offer_usd_per_throughput(&offers[rival]) / fc_offer_usd_per_throughput(&offers[best]) - 1;
    const bool is_clear = fc_offer_is_clearly_better(&offers[best], &offers[rival]);
    json_object_set_new(study->invocation->json, "best_value", fc_json_text(name_at(study, best)));
    json_object_set_new(study->invocation->json, "value_tie", json_boolean(!is_clear));
    fc_study_say(
        study,
        is_clear
            ? "Value: \"%s\" gives most for the money, GPUs counted: %.1f%% more than \"%s\"."
            : "Value: a tie. \"%s\" gives %.1f%% more for the money than \"%s\", inside the model's error.",
        name_at(study, best), 100 * MAX(gain, 0), name_at(study, rival));
    if (!fc_offers_are_twins(&offers[best], &offers[rival]))
        say_break_even(study, offers, best, rival);
    FcDesign *const leaders[] = {fc_study_design(study, best), fc_study_design(study, rival)};
    for (int32_t i = 0; i < FC_COUNT(leaders); i++) {
        g_ptr_array_remove(featured, leaders[i]);
        g_ptr_array_insert(featured, i, leaders[i]);
    }
    return say_placement(study, leaders[0], leaders[1], error);
}

static bool check_designs(const FcStudy *study, GError **error)
{
    for (int32_t i = 0; i < FC_LEN(study->designs); i++) {
        const FcDesign *design = fc_study_design(study, i);
        const FcDesign *first = fc_study_design(study, 0);
        if (design->failure) {
            fc_set_error(error, (FcErrorCode)design->failure->code, FC_COMMAND_LINE, "%s: %s", design->name,
                         design->failure->message);
            return false;
        }
        if (study->batch.shards == 0 &&
            g_strcmp0(json_string_value(json_object_get(design->setup.json, "throughput_unit")),
                      json_string_value(json_object_get(first->setup.json, "throughput_unit"))) != 0)
            return fc_fail(
                error, "the throughputs of \"%s\" and \"%s\" have no common unit; give them work of one kind",
                first->name, design->name);
    }
    return true;
}

static bool run(FcInvocation *invocation, GError **error)
{
    g_auto(FcStudy) study = {0};
    if (!fc_study_check_outputs(invocation, error) ||
        !fc_study_open(&study, invocation, invocation->axes, 5, error) || !check_designs(&study, error) ||
        !fc_study_time_designs(&study, error) || !check_designs(&study, error))
        return false;
    if (study.batch.shards > 0)
        return true;
    g_autofree FcOffer *offers = fc_study_offers(&study);
    g_autoptr(GPtrArray) featured = g_ptr_array_new();
    g_ptr_array_extend(featured, study.designs, NULL, NULL);
    static const char *const optional[] = {
        "best_value",         "value_tie",       "runner_up",      "break_even_fabric_usd",
        "break_even_gpu_usd", "most_fabric_usd", "placement_flips"};
    for (int32_t i = 0; i < FC_COUNT(optional); i++)
        json_object_set_new(invocation->json, optional[i], json_null());
    judge_speed(&study, offers);
    return judge_value(&study, offers, featured, error) &&
           fc_study_report(&study, study.designs, featured, error);
}

const FcCommand fc_command_compare = {
    .name = "compare",
    .operand_name = "[CLUSTER...]",
    .summary = "Which of these designs is better, and by how much?",
    .examples = "  fabricast compare superpod-1024 --vary taper=1,2,4 --model llama3-70b --tp 8 --pp 4 "
                "--global-batch 512 --zero 1\n"
                "  fabricast compare quote-a.xml quote-b.xml --prices quote.csv --collective alltoall --report "
                "meeting.html\n"
                "  fabricast compare --design nvl72-x8 --design '--node b200 --nodes 72' --failures 8\n",
    .takes_cluster = true,
    .takes_collective = true,
    .takes_workload = true,
    .takes_prices = true,
    .takes_files = true,
    .options = (const FcOption[]){{"design", 0, "'OPTIONS'", "A design with options of its own; repeatable"},
                                  FC_STUDY_OPTIONS,
                                  {0}},
    .run = run,
};
