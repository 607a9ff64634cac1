#include "study/size_grid.h"

#include "base/names.h"
#include "study/pricing.h"
#include "study/unpriced.h"

static bool is_free(const FcOptions *options, const char *option)
{
    return !fc_options_have(options, option) && !fc_options_vary(options, option);
}

static void add_axis(GPtrArray *axes, const FcOptions *options, const char *option, const char *values)
{
    if (is_free(options, option) && *values)
        g_ptr_array_add(axes, g_strconcat(option, "=", values, NULL));
}

/* The catalogue's switches that keep up with the NICs, on a network that the cluster can have. */
static char *switches_for(const FcCluster *cluster, const FcOptions *options)
{
    GString *names = g_string_new(NULL);
    const GPtrArray *catalogue = cluster->model->parts[FC_PART_SWITCH];
    const bool is_any_net = fc_cluster_has_verbs(cluster) && !fc_options_have(options, "net");
    for (int32_t i = 0; is_free(options, "radix") && !fc_options_vary(options, "net") && i < FC_LEN(catalogue);
         i++) {
        const FcSwitchModel *device = catalogue->pdata[i];
        if ((is_any_net ? device->net == FC_NET_IB || device->net == FC_NET_ROCE
                        : fc_switch_carries(device, cluster->net)) &&
            device->port_bytes_per_s >= cluster->fabric->cable_bytes_per_s * cluster->fabric->design.planes)
            g_string_append_printf(names, "%s%s", names->len ? "," : "", device->name);
    }
    return g_string_free(names, FALSE);
}

/* `count`, and up to `halvings` of its halves. */
static char *halves_of(int32_t count, int32_t halvings)
{
    GString *list = g_string_new(NULL);
    g_string_printf(list, "%d", count);
    for (int32_t i = 0; i < halvings && count % 2 == 0; i++)
        g_string_append_printf(list, ",%d", count /= 2);
    return g_string_free(list, FALSE);
}

/* The cluster's domains as --domain lists them, and those of half the first one's size. */
static char *domains_of(const FcCluster *cluster, int32_t node_gpus)
{
    g_autofree int32_t *sizes = FC_NEW(int32_t, cluster->gpu_count);
    int32_t count = 0;
    for (int32_t gpu = 0; gpu < cluster->gpu_count; gpu++) {
        count += gpu == 0 || cluster->gpus[gpu].whole_domain != cluster->gpus[gpu - 1].whole_domain;
        sizes[count - 1]++;
    }
    /* The last size repeats, and the last domain takes what is left. */
    if (count > 1 && sizes[count - 1] < sizes[count - 2])
        count--;
    while (count > 1 && sizes[count - 1] == sizes[count - 2])
        count--;
    GString *list = g_string_new(NULL);
    for (int32_t i = 0; i < count; i++)
        g_string_append_printf(list, "%s%d", i > 0 ? "," : "", sizes[i]);
    if (sizes[0] % (2 * node_gpus) == 0)
        g_string_append_printf(list, ";%d", sizes[0] / 2);
    else if (count > 1)
        g_string_truncate(list, 0);
    return g_string_free(list, FALSE);
}

GPtrArray *fc_size_axes(const FcOptions *options, GError **error)
{
    static const char *const givens[] = {"node",       "nodes", "gpu",      "use-nodes",    "gpus-per-node",
                                         "collective", "sizes", "minbytes", "maxbytes",     "stepfactor",
                                         "trace",      "model", "seq",      "global-batch", "dp"};
    g_autoptr(FcWarnings) repeated = fc_warnings_new();
    g_auto(FcScenario) scenario = {0};
    bool ok = fc_scenario_open(&scenario, options, (FcScenarioSetup){0}, repeated, error) &&
              (scenario.cluster->fabric ||
               fc_fail(error, "this cluster has no network to size; give it more nodes, with NICs"));
    for (int32_t i = 0; ok && i < FC_COUNT(givens); i++)
        ok = !fc_options_vary(options, givens[i]) ||
             fc_fail(error, "size weighs fabrics for one job on one set of servers; vary %s with compare",
                     givens[i]);
    if (!ok)
        return NULL;
    const FcCluster *cluster = scenario.cluster;
    const int32_t node_gpus = fc_cluster_type(cluster, 0)->gpu_count;
    const int32_t domain_gpus = fc_job_island_size(scenario.job, 0);
    g_autofree char *switches = switches_for(cluster, options);
    g_autofree char *nics = halves_of(cluster->fabric->design.rails, 2);
    g_autofree char *domains = domains_of(cluster, node_gpus);
    GPtrArray *axes = g_ptr_array_new_with_free_func(g_free);
    add_axis(axes, options, "switch", switches);
    add_axis(axes, options, "wiring", "rail,tor,rail-only");
    add_axis(axes, options, "planes", "1,2");
    add_axis(axes, options, "nics", cluster->spec->groups->len == 1 ? nics : "");
    add_axis(axes, options, "taper", "1,2,4,8");
    add_axis(axes, options, "pod-taper", "1,2,4,8");
    add_axis(axes, options, "sharp", "false,true");
    add_axis(axes, options, "domain",
             domain_gpus > node_gpus && scenario.job->rank_count == cluster->gpu_count &&
                     cluster->spec->groups->len == 1 && !fc_options_have(options, "full-racks")
                 ? domains
                 : "");
    g_ptr_array_extend(axes, options->axes, fc_copy_text, NULL);
    return axes;
}

static gint by_cost(gconstpointer one, gconstpointer other)
{
    const double a = fc_design_point_fabric_usd(&(*(const FcDesign *const *)one)->point);
    const double b = fc_design_point_fabric_usd(&(*(const FcDesign *const *)other)->point);
    return FC_COMPARE(a, b);
}

bool fc_size_drop_failed(const FcStudy *study, GError **error)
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
        fc_warn(study->warnings, "%d designs cannot be built or run, such as %s",
                before - FC_LEN(study->designs), reason);
    return study->designs->len > 0 || fc_fail(error, "%s", reason);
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

void fc_size_thin_out(const FcStudy *study, GPtrArray *lacking)
{
    const bool is_exhaustive = fc_options_have(study->options, "exhaustive");
    const bool searches_planes = is_free(study->options, "planes");
    g_autoptr(GHashTable) keys = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(GPtrArray) bills = g_ptr_array_new();
    for (int32_t i = 0; i < FC_LEN(study->designs);) {
        if (searches_planes && fc_study_design(study, i)->has_idle_planes)
            g_ptr_array_remove_index(study->designs, (guint)i);
        else
            g_ptr_array_add(bills, fc_study_design(study, i++)->fabric);
    }
    g_autoptr(FcCommonParts) common =
        fc_common_parts_of_kin((const FcBillOfMaterials *const *)bills->pdata, FC_LEN(bills));
    bool is_any_priced = false;
    for (int32_t i = 0; i < FC_LEN(study->designs); i++) {
        FcDesign *design = fc_study_design(study, i);
        const bool is_priced = fc_common_parts_name(common, design->fabric);
        is_any_priced |= is_priced;
        design->point.standing = is_priced ? design->point.standing : FC_STANDING_OUT;
        if (!is_priced)
            fc_bill_list_unknown(design->fabric, FC_FIGURE_PRICE, lacking);
    }
    g_ptr_array_sort(study->designs, by_cost);
    for (int32_t i = 0; i < FC_LEN(study->designs);) {
        const FcDesign *design = fc_study_design(study, i);
        if ((is_any_priced && design->point.standing == FC_STANDING_OUT) ||
            (!is_exhaustive && !g_hash_table_add(keys, (gpointer)fc_intern_string(design->twin_key))))
            g_ptr_array_remove_index(study->designs, (guint)i);
        else
            i++;
    }
    for (int32_t i = 0; i < FC_LEN(study->designs); i++)
        shorten_name(fc_study_design(study, i));
}
