#include <math.h>

#include "base/names.h"
#include "base/units.h"
#include "cli/charts.h"
#include "cli/pricing.h"
#include "cli/site.h"
#include "cli/study_report.h"

#define USUAL_LOSS 0.05

/* INFINITY, or for the bandwidth 0, where none is given. */
typedef struct {
    FcTarget limits;
    double least_busbw_gbs;
    double most_loss;
} Wishes;

static bool read_wishes(const FcSettings *options, Wishes *wishes, GError **error)
{
    double most_kw = INFINITY;
    *wishes = (Wishes){{INFINITY, INFINITY, INFINITY}, 0, INFINITY};
    if (!fc_settings_real(options, "max-time", 1e-9, 1e9, &wishes->limits.most_s, error) ||
        !fc_settings_real(options, "budget", 1, 1e15, &wishes->limits.most_usd, error) ||
        !fc_settings_real(options, "max-kw", 1e-3, 1e9, &most_kw, error) ||
        !fc_settings_real(options, "min-busbw", 1e-6, 1e9, &wishes->least_busbw_gbs, error))
        return false;
    wishes->limits.most_watts = 1e3 * most_kw;
    const FcSetting *loss = fc_settings_find(options, "max-loss");
    g_autofree char *percent =
        loss && g_str_has_suffix(loss->value, "%") ? g_strndup(loss->value, strlen(loss->value) - 1) : NULL;
    if (loss && !(percent && fc_parse_real(percent, &wishes->most_loss) && wishes->most_loss >= 0))
        return fc_setting_fail(loss, error, "cannot be used; write a percentage, like 5%%");
    wishes->most_loss /= 100;
    if (!loss && wishes->least_busbw_gbs == 0 &&
        isinf(MIN(MIN(wishes->limits.most_s, wishes->limits.most_usd), most_kw)))
        wishes->most_loss = USUAL_LOSS;
    return true;
}

static bool is_free(const FcInvocation *invocation, const char *option)
{
    return !fc_settings_find(invocation->options, option) && !fc_axes_vary(invocation->axes, option);
}

static void add_axis(GPtrArray *axes, const FcInvocation *invocation, const char *option, const char *values)
{
    if (is_free(invocation, option) && *values)
        g_ptr_array_add(axes, g_strconcat(option, "=", values, NULL));
}

/* The catalogue's switches that keep up with the NICs, on a network that the cluster can have. */
static char *switches_for(const FcCluster *cluster, const FcInvocation *invocation)
{
    GString *names = g_string_new(NULL);
    const GPtrArray *catalogue = cluster->model->parts[FC_PART_SWITCH];
    const bool is_any_net = fc_cluster_has_verbs(cluster) && !fc_settings_find(invocation->options, "net");
    for (int32_t i = 0;
         is_free(invocation, "radix") && !fc_axes_vary(invocation->axes, "net") && i < FC_LEN(catalogue); i++) {
        const FcSwitchModel *device = catalogue->pdata[i];
        if ((is_any_net || device->net == (int32_t)cluster->net) &&
            device->port_bytes_per_s >= cluster->fabric->cable_bytes_per_s * cluster->fabric->design.planes)
            g_string_append_printf(names, "%s%s", names->len ? "," : "", device->name);
    }
    return g_string_free(names, FALSE);
}

/* `count`, and up to `halvings` of its halves that are multiples of `unit`. */
static char *halves_of(int32_t count, int32_t halvings, int32_t unit)
{
    GString *list = g_string_new(NULL);
    g_string_printf(list, "%d", count);
    for (int32_t i = 0; i < halvings && count % (2 * unit) == 0; i++)
        g_string_append_printf(list, ",%d", count /= 2);
    return g_string_free(list, FALSE);
}

/* What the command line neither fixes nor varies itself is searched. */
static GPtrArray *list_axes(const FcInvocation *invocation, GError **error)
{
    static const char *const givens[] = {"node",       "nodes", "gpu",      "use-nodes",    "gpus-per-node",
                                         "collective", "sizes", "minbytes", "maxbytes",     "stepfactor",
                                         "trace",      "model", "seq",      "global-batch", "dp"};
    g_auto(FcInvocation) base = fc_invocation_new();
    g_auto(FcSite) site = {0};
    fc_invocation_overlay(&base, invocation);
    bool ok = fc_site_open(&site, &base, NULL, error) &&
              (site.cluster->fabric ||
               fc_fail(error, "this cluster has no network to size; give it more nodes, with NICs"));
    for (int32_t i = 0; ok && i < FC_COUNT(givens); i++)
        ok = !fc_axes_vary(invocation->axes, givens[i]) ||
             fc_fail(error, "size weighs fabrics for one job on one set of servers; vary %s with compare",
                     givens[i]);
    if (!ok)
        return NULL;
    const FcCluster *cluster = site.cluster;
    const int32_t node_gpus = fc_cluster_type(cluster, 0)->gpu_count;
    const int32_t domain_gpus = fc_job_island_size(site.job, 0);
    g_autofree char *switches = switches_for(cluster, invocation);
    g_autofree char *nics = halves_of(cluster->fabric->design.rails, 2, 1);
    g_autofree char *domains = halves_of(domain_gpus, 1, node_gpus);
    GPtrArray *axes = g_ptr_array_new_with_free_func(g_free);
    add_axis(axes, invocation, "switch", switches);
    add_axis(axes, invocation, "wiring", "rail,tor,rail-only");
    add_axis(axes, invocation, "planes", "1,2");
    add_axis(axes, invocation, "nics", cluster->spec->groups->len == 1 ? nics : "");
    add_axis(axes, invocation, "taper", "1,2,4,8");
    add_axis(axes, invocation, "pod-taper", "1,2,4,8");
    add_axis(axes, invocation, "sharp", "false,true");
    add_axis(axes, invocation, "domain",
             domain_gpus > node_gpus && site.job->rank_count == cluster->gpu_count &&
                     cluster->spec->groups->len == 1
                 ? domains
                 : "");
    g_ptr_array_extend(axes, invocation->axes, fc_copy_text, NULL);
    return axes;
}

static gint by_cost(gconstpointer one, gconstpointer other)
{
    const double a = fc_offer_fabric_usd(&(*(const FcDesign *const *)one)->offer);
    const double b = fc_offer_fabric_usd(&(*(const FcDesign *const *)other)->offer);
    return FC_COMPARE(a, b);
}

/* Drops the designs that failed, saying so. Fails if none is left. */
static bool drop_failed(const FcStudy *study, GError **error)
{
    g_autofree char *reason = NULL;
    const int32_t before = FC_LEN(study->designs);
    for (int32_t i = before - 1; i >= 0; i--) {
        const FcDesign *design = fc_study_design(study, i);
        if (!design->failure)
            continue;
        g_free(reason);
        reason = g_strdup_printf("%s: %s", design->name, design->failure->message);
        g_ptr_array_remove_index(study->designs, (guint)i);
    }
    if (reason && study->designs->len > 0)
        fc_warn(study->invocation->warnings, "%d designs cannot be built or run, such as %s",
                before - FC_LEN(study->designs), reason);
    return study->designs->len > 0 || fc_fail(error, "%s", reason);
}

/* Leaves the designs in order of cost. What has no price would look cheap, so it stays only if all are so. */
static void thin_out(const FcStudy *study)
{
    const bool is_exhaustive = fc_settings_find(study->invocation->options, "exhaustive");
    const bool searches_planes = is_free(study->invocation, "planes");
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(FcBill) lacking = FC_COPY(FcBill, &(FcBill){.items = FC_ARRAY_OF(FcItem)}, 1);
    bool is_any_priced = false;
    for (int32_t i = 0; i < FC_LEN(study->designs); i++)
        is_any_priced |= fc_study_design(study, i)->offer.fabric.has_every_price;
    g_ptr_array_sort(study->designs, by_cost);
    for (int32_t i = 0; i < FC_LEN(study->designs);) {
        const FcDesign *design = fc_study_design(study, i);
        const bool is_unpriced = is_any_priced && !design->offer.fabric.has_every_price;
        if (is_unpriced)
            g_array_append_vals(lacking->items, design->fabric->items->data, design->fabric->items->len);
        if (is_unpriced || (searches_planes && design->has_idle_planes) ||
            (!is_exhaustive && !g_hash_table_add(keys, (gpointer)g_intern_string(design->twin_key))))
            g_ptr_array_remove_index(study->designs, (guint)i);
        else
            i++;
    }
    g_autofree char *parts = fc_names_of_unknown(lacking, FC_FIGURE_PRICE);
    if (*parts)
        fc_warn(study->invocation->warnings,
                "designs that need %s are left out, for want of a price; give it with --prices", parts);
    if (!is_any_priced)
        fc_warn(study->invocation->warnings, "every design has parts without a price, so the order by cost may "
                                             "be wrong; give them with --prices");
}

/* The cluster as described, with a full fabric. */
static bool time_full_fabric(const FcStudy *study, double *time_s, GError **error)
{
    static const char *const full[] = {"wiring=rail", "taper=1", "pod-taper=1"};
    g_autoptr(GPtrArray) axes = g_ptr_array_new();
    for (int32_t i = 0; i < FC_COUNT(full); i++)
        g_ptr_array_add(axes, (gpointer)full[i]);
    g_auto(FcInvocation) unquoted = fc_invocation_new();
    fc_invocation_overlay(&unquoted, study->invocation);
    fc_settings_remove(unquoted.options, "prices");
    fc_settings_remove(unquoted.options, "usd-rate");
    g_autoptr(GPtrArray) designs = fc_designs_new(&unquoted, axes, 1, error);
    if (!designs)
        return false;
    const FcDesign *design = designs->pdata[0];
    g_autoptr(GPtrArray) probes = fc_probes_new();
    const FcProbe *probe = fc_probes_add(probes, design);
    if (!design->failure && !fc_study_probe(study, probes, "simulating the full fabric", error))
        return false;
    const GError *failure = design->failure ? design->failure : probe->failure;
    *time_s = fc_json_number(probe->timing, "time_s");
    return !failure || fc_fail(error, "%s", failure->message);
}

/* Turns the wishes for bandwidth and loss into a time. */
static bool find_target(const FcStudy *study, const Wishes *wishes, double full_s, FcTarget *target,
                        GError **error)
{
    const json_t *results = json_object_get(fc_study_design(study, 0)->setup.json, "results");
    *target = wishes->limits;
    target->most_s = MIN(target->most_s, full_s * (1 + wishes->most_loss));
    if (wishes->least_busbw_gbs == 0)
        return true;
    target->most_s = MIN(target->most_s, fc_study_design(study, 0)->offer.time_s *
                                             fc_json_number(json_array_get(results, 0), "busbw_gbs") /
                                             wishes->least_busbw_gbs);
    return json_array_size(results) == 1 ||
           fc_fail(error, "--min-busbw is for one collective at one size; give --sizes one, or use --max-time");
}

static void say_choice(const FcStudy *study, const FcDesign *chosen, const FcDesign *fastest, FcTarget target,
                       double full_s)
{
    json_object_update_new(study->invocation->json,
                           json_pack("{s:o, s:i, s:f, s:o}", "chosen",
                                     chosen ? fc_json_text(chosen->name) : json_null(), "timed",
                                     FC_LEN(study->designs), "full_fabric_s", full_s, "target_s",
                                     isinf(target.most_s) ? json_null() : json_real(target.most_s)));
    if (!chosen) {
        fc_study_say(study, "None of %d designs is within the limits. The fastest takes %.5g ms.",
                     FC_LEN(study->designs), 1e3 * fastest->offer.time_s);
        if (!fastest->offer.fabric.has_every_price || !fastest->offer.fabric.has_every_power)
            fc_study_say(study, "A design cannot be held to a budget or a power cap while a part lacks that "
                                "figure; give it with --prices.");
        return;
    }
    const FcOffer *offer = &chosen->offer;
    fc_study_say(study, "Of %d designs, the %s within the limits is: %s", FC_LEN(study->designs),
                 isinf(target.most_s) ? "fastest" : "cheapest",
                 chosen->choices->len ? chosen->choices->str : chosen->name);
    fc_study_say(study,
                 "Its fabric costs %.2f to %.2f million USD and draws %.0f kW. It takes %.5g ms, %+.1f%% on "
                 "the full fabric's %.5g ms.",
                 offer->fabric.low_usd / 1e6, offer->fabric.high_usd / 1e6, offer->fabric.watts / 1e3,
                 1e3 * offer->time_s, 100 * (offer->time_s / full_s - 1), 1e3 * full_s);
    if (!offer->fabric.has_every_price || !offer->fabric.has_every_power)
        fc_study_say(
            study,
            "Those totals are too low: they leave out the parts that have no price, or no power figure.");
    if (offer->time_s + offer->traffic_error_s > target.most_s)
        fc_study_say(study,
                     "It meets the target by less than the model's error, so the real cluster may miss it.");
    if (chosen->can_be_moved && !chosen->is_scattered)
        fc_study_say(study,
                     "This holds for a packed job; --placement random sizes the fabric for a scattered one.");
}

/* A name keeps only the choices that are not the plainest. */
static void shorten_name(FcDesign *design)
{
    static const char *const plain[] = {"planes=1", "taper=1", "pod-taper=1", "sharp=false", NULL};
    static const char *const bare[] = {"switch=", "wiring="};
    g_auto(GStrv) words = g_strsplit(design->name, " ", -1);
    GString *name = g_string_new(NULL);
    for (char **word = words; *word; word++) {
        const char *text = strcmp(*word, "sharp=true") == 0 ? "sharp" : *word;
        for (int32_t i = 0; i < FC_COUNT(bare); i++)
            text += g_str_has_prefix(text, bare[i]) ? strlen(bare[i]) : 0;
        if (fc_names_find(plain, text) < 0)
            g_string_append_printf(name, "%s%s", name->len ? " " : "", text);
    }
    g_free(design->name);
    design->name = g_string_free(name->len ? name : g_string_assign(name, "full fabric"), FALSE);
}

static bool report(const FcStudy *study, FcTarget target, double full_s, GError **error)
{
    const int32_t count = FC_LEN(study->designs);
    g_autofree FcOffer *offers = fc_study_offers(study);
    const int32_t choice = fc_offers_choose(offers, count, target);
    FcDesign *chosen = choice == FC_NONE ? NULL : fc_study_design(study, choice);
    FcDesign *fastest = fc_study_design(study, fc_offers_fastest(offers, count, FC_NONE));
    g_autoptr(GPtrArray) shown = g_ptr_array_new();
    g_autoptr(GPtrArray) featured = g_ptr_array_new();
    g_ptr_array_add(featured, chosen ? chosen : fastest);
    for (int32_t i = count - 1; i >= 0; i--) {
        const bool is_on_frontier = fc_offer_is_on_frontier(offers, count, i);
        json_object_update_new(fc_study_design(study, i)->setup.json,
                               json_pack("{s:b, s:b}", "chosen", i == choice, "on_frontier", is_on_frontier));
        if (i == choice || is_on_frontier || fc_settings_find(study->invocation->options, "all"))
            g_ptr_array_insert(shown, i == choice ? 0 : -1, fc_study_design(study, i));
    }
    say_choice(study, chosen, fastest, target, full_s);
    if (!fc_study_report(study, shown, featured, error))
        return false;
    if (!chosen)
        fc_set_error(error, FC_ERROR_CHECK, FC_COMMAND_LINE, "no design is within the limits; widen them");
    return chosen != NULL;
}

static bool run(FcInvocation *invocation, GError **error)
{
    Wishes wishes;
    FcTarget target;
    double full_s = 0;
    g_auto(FcStudy) study = {0};
    if (!read_wishes(invocation->options, &wishes, error) || !fc_study_check_outputs(invocation, error))
        return false;
    g_autoptr(GPtrArray) axes = list_axes(invocation, error);
    if (!axes || !fc_study_open(&study, invocation, axes, 3, error) || !drop_failed(&study, error) ||
        (study.batch.shards == 0 && !time_full_fabric(&study, &full_s, error)))
        return false;
    thin_out(&study);
    for (int32_t i = 0; i < FC_LEN(study.designs); i++)
        shorten_name(fc_study_design(&study, i));
    if (!fc_study_time_designs(&study, error))
        return false;
    return study.batch.shards > 0 ||
           (drop_failed(&study, error) && find_target(&study, &wishes, full_s, &target, error) &&
            report(&study, target, full_s, error));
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
