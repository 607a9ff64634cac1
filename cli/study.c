#include "cli/study.h"

#include <math.h>

#include "base/names.h"
#include "base/units.h"
#include "cli/pricing.h"
#include "cli/table.h"
#include "traces/llm/step.h"

typedef struct {
    double weight;
    FcInvocation options;
} Part;

static void part_clear(gpointer part)
{
    fc_invocation_clear(&((Part *)part)->options);
}

static bool read_mix(const FcStudy *study, GError **error)
{
    const GPtrArray *texts = study->invocation->mixes;
    const FcCommand shape = {
        .name = "--mix", .takes_collective = true, .takes_workload = true, .options = (const FcOption[]){{0}}};
    for (int32_t i = 0; i < MAX(FC_LEN(texts), 1); i++) {
        g_array_append_vals(study->mix, &(Part){1, fc_invocation_new()}, 1);
        Part *part = &FC_ITEMS(study->mix, Part)[i];
        if (texts->len == 0)
            break;
        if (!fc_invocation_parse(&part->options, shape, texts->pdata[i], error))
            return false;
        const char *weight = g_steal_pointer(&part->options.operand);
        if (!weight || !fc_parse_real(weight, &part->weight) || part->weight <= 0 || part->weight > 1e12)
            return fc_fail(
                error,
                "--mix \"%s\" lacks a weight above 0; write it like '3 --collective alltoall --sizes 1G'",
                (const char *)texts->pdata[i]);
    }
    return true;
}

bool fc_study_open(FcStudy *study, FcInvocation *invocation, const GPtrArray *axes, int32_t usual_seeds,
                   GError **error)
{
    *study = (FcStudy){invocation, .seeds = usual_seeds, FC_ARRAY_OF(Part)};
    g_array_set_clear_func(study->mix, part_clear);
    json_object_set_new(invocation->json, "verdict", json_array());
    return fc_batch_options_read(&study->batch, invocation->options, error) &&
           fc_settings_integer(invocation->options, "seeds", 1, 1000, &study->seeds, error) &&
           read_mix(study, error) &&
           (study->designs = fc_designs_new(invocation, axes, study->batch.threads, error));
}

void fc_study_clear(FcStudy *study)
{
    g_clear_pointer(&study->mix, g_array_unref);
    g_clear_pointer(&study->designs, g_ptr_array_unref);
}

static void probe_free(gpointer data)
{
    FcProbe *probe = data;
    fc_invocation_clear(&probe->change);
    json_decref(probe->timing);
    g_clear_error(&probe->failure);
    g_free(probe);
}

GPtrArray *fc_probes_new(void)
{
    return g_ptr_array_new_with_free_func(probe_free);
}

FcProbe *fc_probes_add(GPtrArray *probes, const FcDesign *design)
{
    FcProbe *probe = FC_COPY(FcProbe, &((FcProbe){design, .change = fc_invocation_new()}), 1);
    g_ptr_array_add(probes, probe);
    return probe;
}

static int32_t seeds_of(const FcStudy *study, const FcProbe *probe)
{
    const char *placement = fc_settings_text(probe->change.options, "placement", NULL);
    const bool is_scattered = placement ? strcmp(placement, "random") == 0 : probe->design->is_scattered;
    return !probe->has_one_seed && (is_scattered || probe->design->hashes_paths) ? study->seeds : 1;
}

/* Leaves the options that sim or replay reads, and refuses those that only the other would. */
static bool choose_command(FcBatchCase *it, GError **error)
{
    static const char *const shared[] = {"algo", "max-channels", NULL};
    static const char *const sizing[] = {"sizes", "minbytes", "maxbytes", "stepfactor", NULL};
    FcSettings *options = it->setup.options;
    const bool is_step = fc_settings_find(options, "trace") || fc_settings_find(options, "model");
    bool has_sizes = is_step;
    it->command = is_step ? &fc_command_replay : &fc_command_sim;
    for (int32_t i = FC_LEN(options) - 1; i >= 0; i--) {
        const char *name = fc_settings_at(options, i)->name;
        const bool is_of_step = strcmp(name, "trace") == 0 || fc_spec_find_option(fc_step_options, name);
        has_sizes |= fc_names_find(sizing, name) >= 0;
        if (!fc_option_describes_case(name))
            g_ptr_array_remove_index(options, (guint)i);
        else if (is_of_step != is_step && !fc_spec_find_option(fc_spec_options, name) &&
                 fc_names_find(shared, name) < 0)
            return fc_fail(error,
                           is_step
                               ? "--%s describes a collective, and this is a step; give each a --mix of its own"
                               : "--%s describes a step; add --model or --trace",
                           name);
    }
    if (!has_sizes)
        fc_settings_set(options, "sizes", "1G", FC_OPTION);
    return true;
}

/* A part may override the command line, but not what tells one design from another. */
static bool check_part(const FcStudy *study, const FcDesign *design, const FcSettings *options, GError **error)
{
    for (int32_t i = 0; i < FC_LEN(options); i++) {
        const char *name = fc_settings_at(options, i)->name;
        if (g_strcmp0(fc_settings_text(design->setup.options, name, NULL),
                      fc_settings_text(study->invocation->options, name, NULL)) != 0)
            return fc_fail(error, "--%s is set by a --mix and by \"%s\"; keep it in one", name, design->name);
    }
    return true;
}

static bool add_cases(const FcStudy *study, const FcProbe *probe, GPtrArray *cases, GError **error)
{
    for (int32_t seed = 0; seed < seeds_of(study, probe); seed++) {
        for (int32_t part = 0; part < FC_LEN(study->mix); part++) {
            FcBatchCase *it = fc_cases_add(cases);
            it->cluster_xml = probe->design->cluster_xml;
            fc_invocation_overlay(&it->setup, &probe->design->setup);
            fc_invocation_overlay(&it->setup, &FC_ITEMS(study->mix, Part)[part].options);
            if (!check_part(study, probe->design, FC_ITEMS(study->mix, Part)[part].options.options, error) ||
                !choose_command(it, error))
                return false;
            fc_invocation_overlay(&it->setup, &probe->change);
            g_autofree char *text = g_strdup_printf("%" PRId64, ((int64_t)probe->design->first_seed + seed) %
                                                                    ((int64_t)INT32_MAX + 1));
            if (seed > 0)
                fc_settings_set(it->setup.options, "seed", text, FC_OPTION);
        }
    }
    return true;
}

static void add_to(json_t *sums, const char *key, double value)
{
    json_object_set_new(sums, key, json_real(fc_json_number(sums, key) + value));
}

static void add_each_to(json_t *timing, const char *key, json_t *values, double weight)
{
    if (values && !json_object_get(timing, key))
        json_object_set_new(timing, key, json_object());
    for (void *at = json_object_iter(values); at; at = json_object_iter_next(values, at))
        add_to(json_object_get(timing, key), json_object_iter_key(at),
               weight * json_number_value(json_object_iter_value(at)));
}

/* Returns its time. */
static double add_step(json_t *timing, const json_t *step, double weight)
{
    static const char *const keys[] = {"low_s",     "high_s",   "traffic_error_s", "compute_error_s",
                                       "compute_s", "bubble_s", "idle_s"};
    for (int32_t i = 0; i < FC_COUNT(keys); i++)
        add_to(timing, keys[i], weight * fc_json_number(step, keys[i]));
    add_each_to(timing, "exposed_s", json_object_get(step, "exposed_s"), weight);
    return fc_json_number(step, "step_s");
}

static double add_collective(json_t *timing, const json_t *results, double weight)
{
    double time_s = 0;
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        time_s += fc_json_number(result, "time_us") * FC_US;
        add_to(timing, "low_s", weight * fc_json_number(result, "low_us") * FC_US);
        add_to(timing, "high_s", weight * fc_json_number(result, "high_us") * FC_US);
        add_to(timing, "traffic_error_s",
               weight * fc_json_number(result, "time_us") * fc_json_number(result, "median_error") * FC_US);
    }
    json_t *exposed = json_pack("{s:f}", "other", time_s);
    add_each_to(timing, "exposed_s", exposed, weight);
    json_decref(exposed);
    return time_s;
}

/* Each size at its mean time over the seeds. */
static json_t *mean_results(FcBatchCase *const *cases, int32_t seeds)
{
    const json_t *firsts = json_object_get(cases[0]->answer, "results");
    json_t *results = json_array();
    for (size_t i = 0; i < json_array_size(firsts); i++) {
        const json_t *first = json_array_get(firsts, i);
        double time_us = 0;
        for (int32_t seed = 0; seed < seeds; seed++)
            time_us +=
                fc_json_number(json_array_get(json_object_get(cases[seed]->answer, "results"), i), "time_us") /
                seeds;
        const double busbw_gbs =
            time_us > 0 ? fc_json_number(first, "busbw_gbs") * fc_json_number(first, "time_us") / time_us : 0;
        json_array_append_new(
            results, json_pack("{s:O, s:f, s:f, s:O}", "bytes", json_object_get(first, "bytes"), "time_us",
                               time_us, "busbw_gbs", busbw_gbs, "algo", json_object_get(first, "algo")));
    }
    return results;
}

/* A model's work is its tokens, whatever runs beside it. Other work grows with the ranks. */
static void add_throughput(const FcStudy *study, FcBatchCase *const *cases, json_t *timing)
{
    double bytes = 0;
    bool has_step = false;
    for (int32_t part = 0; part < FC_LEN(study->mix); part++) {
        const json_t *results = json_object_get(cases[part]->answer, "results");
        has_step |= !results;
        for (size_t i = 0; i < json_array_size(results); i++)
            bytes += FC_ITEMS(study->mix, Part)[part].weight *
                     MAX(fc_json_number(json_array_get(results, i), "bytes"), 1);
    }
    const double tokens_per_s = fc_json_number(timing, "tokens_per_s");
    const double work = fc_json_number(timing, "ranks") * (has_step ? 1 : bytes);
    json_object_update_new(timing,
                           json_pack("{s:f, s:s}", "throughput",
                                     tokens_per_s > 0 ? tokens_per_s : work / fc_json_number(timing, "time_s"),
                                     "throughput_unit",
                                     tokens_per_s > 0 ? "tokens/s"
                                     : has_step       ? "ranks x steps/s"
                                                      : "ranks x bytes/s"));
}

/* `cases` are by seed, then by part of the mix. */
static json_t *sum_up(const FcStudy *study, FcBatchCase *const *cases, int32_t seeds)
{
    const int32_t parts = FC_LEN(study->mix);
    json_t *timing = json_pack("{s:i, s:O, s:[]}", "seeds", seeds, "ranks",
                               json_object_get(cases[0]->answer, "ranks"), "warnings");
    double fastest_s = INFINITY;
    double slowest_s = 0;
    double tokens = 0;
    for (int32_t seed = 0; seed < seeds; seed++) {
        double seed_s = 0;
        for (int32_t part = 0; part < parts; part++) {
            json_t *answer = cases[seed * parts + part]->answer;
            const json_t *results = json_object_get(answer, "results");
            const double weight = FC_ITEMS(study->mix, Part)[part].weight;
            const double part_s = weight * (results ? add_collective(timing, results, weight / seeds)
                                                    : add_step(timing, answer, weight / seeds));
            seed_s += part_s;
            tokens += fc_json_number(answer, "tokens_per_s") * part_s / seeds;
            add_each_to(timing, "tier_load", json_object_get(answer, "tier_load"), part_s / seeds);
            json_array_extend(json_object_get(timing, "warnings"), json_object_get(answer, "warnings"));
        }
        add_to(timing, "time_s", seed_s / seeds);
        fastest_s = MIN(fastest_s, seed_s);
        slowest_s = MAX(slowest_s, seed_s);
    }
    const double time_s = fc_json_number(timing, "time_s");
    json_t *busy_s = json_incref(json_object_get(timing, "tier_load"));
    json_object_del(timing, "tier_load");
    add_each_to(timing, "tier_load", busy_s, 1 / time_s);
    json_decref(busy_s);
    json_object_update_new(timing,
                           json_pack("{s:f, s:f, s:f, s:f, s:o}", "fastest_seed_s", fastest_s, "slowest_seed_s",
                                     slowest_s, "low_s", MIN(fastest_s, fc_json_number(timing, "low_s")),
                                     "high_s", MAX(slowest_s, fc_json_number(timing, "high_s")), "tokens_per_s",
                                     tokens > 0 ? json_real(tokens / time_s) : json_null()));
    add_throughput(study, cases, timing);
    if (parts == 1 && json_object_get(cases[0]->answer, "results"))
        json_object_set_new(timing, "results", mean_results(cases, seeds));
    return timing;
}

bool fc_study_probe(const FcStudy *study, const GPtrArray *probes, const char *doing, GError **error)
{
    g_autoptr(GPtrArray) cases = fc_cases_new();
    for (int32_t i = 0; i < FC_LEN(probes); i++)
        if (!add_cases(study, probes->pdata[i], cases, error))
            return false;
    if (!fc_cases_run(cases, study->batch, doing, error))
        return false;
    FcBatchCase *const *next = (FcBatchCase *const *)cases->pdata;
    for (int32_t i = 0; i < FC_LEN(probes); i++) {
        FcProbe *probe = probes->pdata[i];
        FcBatchCase *const *first = next;
        bool is_whole = true;
        for (; next < first + (ptrdiff_t)seeds_of(study, probe) * study->mix->len; next++) {
            is_whole &= (*next)->answer != NULL;
            probe->failure = probe->failure ? probe->failure : g_steal_pointer(&(*next)->failure);
        }
        probe->timing = is_whole ? sum_up(study, first, seeds_of(study, probe)) : NULL;
        if (is_whole && !(fc_json_number(probe->timing, "time_s") > 0)) {
            json_decref(g_steal_pointer(&probe->timing));
            fc_fail(&probe->failure,
                    "the work takes no time, so there is nothing to weigh; give it more to do");
        }
    }
    return true;
}

FcOffer fc_offer_with_timing(FcOffer offer, const json_t *timing)
{
    offer.time_s = fc_json_number(timing, "time_s");
    offer.traffic_error_s = fc_json_number(timing, "traffic_error_s");
    offer.compute_error_s = fc_json_number(timing, "compute_error_s");
    offer.work = fc_json_number(timing, "throughput") * offer.time_s;
    return offer;
}

static void complete(FcDesign *design, json_t *timing)
{
    const json_t *warnings = json_object_get(timing, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        fc_warn(design->setup.warnings, "%s", json_string_value(json_array_get(warnings, i)));
    json_object_del(timing, "warnings");
    g_free(fc_warn_of_unknown(design->fabric, FC_FIGURE_PRICE, design->setup.warnings));
    g_free(fc_warn_of_unknown(design->gpus, FC_FIGURE_PRICE, design->setup.warnings));
    g_free(fc_warn_of_unknown(design->fabric, FC_FIGURE_POWER, design->setup.warnings));
    const FcOffer *offer = &design->offer;
    design->offer = fc_offer_with_timing(design->offer, timing);
    const double value = fc_offer_usd_per_throughput(offer);
    json_t *fields = design->setup.json;
    json_t *gpus = fc_bill_json(design->gpus);
    const bool has_power = offer->fabric.has_every_power && offer->gpus.has_every_power;
    json_object_update_new(fields, json_pack("{s:o, s:o}", "name", fc_json_text(design->name), "options",
                                             fc_json_text(design->choices->str)));
    json_object_update(fields, timing);
    json_object_update_new(fields, fc_bill_json(design->fabric));
    json_object_update_new(
        fields,
        json_pack("{s:O, s:o, s:o}", "gpus", json_object_get(gpus, "items"), "usd_per_throughput",
                  isnan(value) ? json_null() : json_real(value), "watts_per_throughput",
                  has_power ? json_real((offer->fabric.watts + offer->gpus.watts) / fc_offer_throughput(offer))
                            : json_null()));
    json_decref(gpus);
}

bool fc_study_time_designs(const FcStudy *study, GError **error)
{
    g_autoptr(GPtrArray) probes = fc_probes_new();
    for (int32_t i = 0; i < FC_LEN(study->designs); i++)
        fc_probes_add(probes, fc_study_design(study, i));
    if (!fc_study_probe(study, probes, "simulating designs", error))
        return false;
    for (int32_t i = 0; i < FC_LEN(probes); i++) {
        FcProbe *probe = probes->pdata[i];
        fc_study_design(study, i)->failure = g_steal_pointer(&probe->failure);
        if (probe->design->strands_gpus)
            fc_warn(study->invocation->warnings,
                    "with fewer NICs than GPUs, some GPUs have none on their PCIe switch and are slow to reach "
                    "one; for a server that pairs them, add --set 'node.*.gpus_per_switch=2'");
        if ((probe->design->net == FC_NET_ROCE) != (fc_study_design(study, 0)->net == FC_NET_ROCE))
            fc_warn(study->invocation->warnings,
                    "RoCE's loss in all-to-alls and trees rests on one published run; calibrate on a trial "
                    "cluster before you choose between networks");
        if (probe->timing)
            complete(fc_study_design(study, i), probe->timing);
    }
    if (study->batch.shards > 0)
        fc_print_line(study->invocation,
                      "This shard is in %s. When all are, run the same command without --shard.",
                      study->batch.folder);
    return true;
}

FcOffer *fc_study_offers(const FcStudy *study)
{
    FcOffer *offers = FC_NEW(FcOffer, study->designs->len);
    for (int32_t i = 0; i < FC_LEN(study->designs); i++)
        offers[i] = fc_study_design(study, i)->offer;
    return offers;
}
