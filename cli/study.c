#include "cli/study.h"

#include "base/names.h"
#include "base/units.h"
#include "cli/pricing.h"
#include "cli/study_timing.h"
#include "cli/table.h"
#include "study/unpriced.h"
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
    if (texts->len > 0 && study->invocation->jobs->len > 0)
        return fc_fail(error, "--mix runs its parts in turn, and --job side by side; keep one of the two");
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

bool fc_study_open(FcStudy *study, FcInvocation *invocation, int32_t usual_seeds, GError **error)
{
    *study = (FcStudy){invocation, .seeds = usual_seeds, FC_ARRAY_OF(Part)};
    g_array_set_clear_func(study->mix, part_clear);
    json_object_set_new(invocation->json, "verdict", json_array());
    return fc_batch_options_read(&study->batch, invocation->options, error) &&
           fc_settings_integer(invocation->options, "seeds", 1, 1000, &study->seeds, error) &&
           read_mix(study, error);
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
static bool choose_command(FcBatchCase *it, const FcDesign *design, GError **error)
{
    static const char *const shared[] = {"algo", "max-channels", NULL};
    FcSettings *options = it->setup.options;
    const bool is_step =
        fc_settings_find(options, "trace") || fc_settings_find(options, "model") || it->setup.jobs->len > 0;
    const bool fills = !fc_settings_find(options, "alone");
    bool has_sizes = is_step;
    it->command = is_step                     ? &fc_command_replay
                  : fills && design->has_room ? &fc_command_sim_among_copies
                                              : &fc_command_sim;
    for (int32_t i = FC_LEN(options) - 1; i >= 0; i--) {
        const char *name = fc_settings_at(options, i)->name;
        const bool is_of_step = strcmp(name, "trace") == 0 || fc_spec_find_option(fc_step_options, name);
        has_sizes |= fc_option_gives_sizes(name);
        if (!fc_option_describes_case(name))
            g_ptr_array_remove_index(options, (guint)i);
        else if (is_of_step != is_step && !fc_spec_find_option(fc_spec_options, name) &&
                 fc_names_find(shared, name) < 0)
            return fc_fail(error,
                           it->setup.jobs->len > 0 ? "--%s stands outside every --job; move it into one"
                           : is_step
                               ? "--%s describes a collective, and this is a step; give each a --mix of its own"
                               : "--%s describes a step; add --model or --trace",
                           name);
    }
    if (is_step && fills)
        fc_settings_set(options, "fill", "true", FC_OPTION);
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
                !choose_command(it, probe->design, error))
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

bool fc_study_probe(const FcStudy *study, const GPtrArray *probes, const char *doing, GError **error)
{
    g_autoptr(GPtrArray) cases = fc_cases_new();
    for (int32_t i = 0; i < FC_LEN(probes); i++)
        if (!add_cases(study, probes->pdata[i], cases, error))
            return false;
    if (!fc_cases_run(cases, study->batch, doing, error))
        return false;
    g_autofree double *weights = FC_NEW(double, study->mix->len);
    for (int32_t part = 0; part < FC_LEN(study->mix); part++)
        weights[part] = FC_ITEMS(study->mix, Part)[part].weight;
    FcBatchCase *const *next = (FcBatchCase *const *)cases->pdata;
    for (int32_t i = 0; i < FC_LEN(probes); i++) {
        FcProbe *probe = probes->pdata[i];
        FcBatchCase *const *first = next;
        bool is_whole = true;
        for (; next < first + (ptrdiff_t)seeds_of(study, probe) * study->mix->len; next++) {
            is_whole &= (*next)->answer != NULL;
            probe->failure = probe->failure ? probe->failure : g_steal_pointer(&(*next)->failure);
        }
        probe->timing =
            is_whole ? fc_timing_of_cases(first, seeds_of(study, probe), weights, FC_LEN(study->mix)) : NULL;
        if (is_whole && !(fc_json_number(probe->timing, "time_s") > 0)) {
            json_decref(g_steal_pointer(&probe->timing));
            fc_fail(&probe->failure,
                    "the work takes no time, so there is nothing to weigh; give it more to do");
        }
    }
    return true;
}

FcDesignPoint fc_design_point_with_timing(FcDesignPoint point, const json_t *timing)
{
    point.time_s = fc_json_number(timing, "time_s");
    point.traffic_error_s = fc_json_number(timing, "traffic_error_s");
    point.compute_error_s = fc_json_number(timing, "compute_error_s");
    point.work = fc_json_number(timing, "throughput") * point.time_s;
    point.counts_gpus = json_is_true(json_object_get(timing, "gpus_counted"));
    return point;
}

static void complete(FcDesign *design, json_t *timing)
{
    const json_t *warnings = json_object_get(timing, "warnings");
    for (size_t i = 0; i < json_array_size(warnings); i++)
        fc_warn(design->setup.warnings, "%s", json_string_value(json_array_get(warnings, i)));
    json_object_del(timing, "warnings");
    design->point = fc_design_point_with_timing(design->point, timing);
    design->lacks_memory = json_is_false(json_object_get(timing, "fits"));
    if (design->lacks_memory) {
        design->point.standing = FC_STANDING_OUT;
        design->remark = "does not fit in GPU memory";
    }
    json_t *fields = design->setup.json;
    json_t *gpus = fc_bill_json(design->gpus);
    json_object_update_new(fields, json_pack("{s:o, s:o}", "name", fc_json_text(design->name), "options",
                                             fc_json_text(design->choices->str)));
    json_object_set_new(fields, "idle_nodes", json_integer(design->spare_nodes));
    json_object_update(fields, timing);
    json_object_update_new(fields, fc_bill_json(design->fabric));
    json_object_update_new(
        fields, json_pack("{s:O, s:n}", "gpus", json_object_get(gpus, "items"), "ahead_by_nccl_choice"));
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
        if (probe->timing)
            complete(fc_study_design(study, i), probe->timing);
    }
    if (study->batch.shards > 0)
        fc_print_line(study->invocation,
                      "This shard is in %s. When all are, run the same command without --shard.",
                      study->batch.folder);
    return true;
}

void fc_study_find_priced(const FcStudy *study, const FcTarget *limits)
{
    g_autoptr(GPtrArray) bills = g_ptr_array_new();
    for (int32_t i = 0; i < FC_LEN(study->designs); i++) {
        const FcDesign *design = fc_study_design(study, i);
        if (design->point.standing == FC_STANDING_SOUND &&
            (!limits || fc_design_point_is_within(&design->point, *limits)))
            g_ptr_array_add(bills, design->fabric);
    }
    g_autoptr(FcCommonParts) common =
        fc_common_parts_of((const FcBillOfMaterials *const *)bills->pdata, FC_LEN(bills));
    for (int32_t i = 0; i < FC_LEN(study->designs); i++) {
        FcDesign *design = fc_study_design(study, i);
        design->point.is_priced = fc_common_parts_cover(common, design->fabric);
    }
}

FcDesignPoint *fc_study_points(const FcStudy *study)
{
    FcDesignPoint *points = FC_NEW(FcDesignPoint, study->designs->len);
    for (int32_t i = 0; i < FC_LEN(study->designs); i++)
        points[i] = fc_study_design(study, i)->point;
    return points;
}
