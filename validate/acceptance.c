#include "validate/acceptance.h"

#include <math.h>

#include "base/commonest.h"
#include "validate/identify.h"

const char *const fc_grade_names[] = {"not run", "pass", "warning", "reject", NULL};

static void test_clear(gpointer data)
{
    FcAcceptanceTest *test = data;
    g_free(test->level);
    g_free(test->command);
    g_free(test->hosts);
}

GArray *fc_acceptance_tests_new(void)
{
    GArray *tests = FC_ARRAY_OF(FcAcceptanceTest);
    g_array_set_clear_func(tests, test_clear);
    return tests;
}

typedef double (*GroupOf)(const FcJob *job, int32_t rank);

static double whole_job(G_GNUC_UNUSED const FcJob *job, G_GNUC_UNUSED int32_t rank)
{
    return 0;
}

static double domain_of(const FcJob *job, int32_t rank)
{
    return job->ranks[rank].island;
}

static double leaf_of(const FcJob *job, int32_t rank)
{
    const FcFabric *fabric = job->cluster->fabric;
    return fabric ? fc_fabric_socket(fabric, (FcPort){job->ranks[rank].node, 0}, 0).leaf : 0;
}

/* The nodes (int32_t) of the largest group, and of equals the first. */
static GArray *largest_group(const FcJob *job, GroupOf group_of)
{
    g_autoptr(GArray) groups = FC_ARRAY_OF(double);
    for (int32_t rank = 0; rank < job->rank_count; rank++)
        fc_add_number(groups, -group_of(job, rank));
    const double largest = -fc_commonest(groups);
    GArray *nodes = FC_ARRAY_OF(int32_t);
    for (int32_t rank = 0, last = FC_NONE; rank < job->rank_count; rank++)
        if (job->ranks[rank].node != last && group_of(job, rank) == largest) {
            last = job->ranks[rank].node;
            g_array_append_val(nodes, last);
        }
    return nodes;
}

typedef struct {
    const char *name;
    GroupOf group_of;
    int32_t nodes; /* 0: the whole group */
    int32_t gpus_a_node;
    bool is_of_network; /* so NVLink between the nodes is switched off */
} Level;

static bool add_test(GArray *tests, const FcJob *job, const Level *level, const GArray *nodes,
                     FcBenchmark benchmark, GError **error)
{
    g_autofree char *hosts = fc_hostlist_of(job->cluster, nodes);
    g_auto(FcVariant) variant = {.spec = fc_spec_copy(job->cluster->spec)};
    fc_settings_remove(variant.spec->settings, "placement");
    fc_settings_remove(variant.spec->settings, "use-nodes");
    fc_settings_set(variant.spec->settings, "hosts", hosts, FC_OPTION);
    if (level->is_of_network && job->island_count < job->node_count)
        fc_settings_set(variant.spec->variables, "NCCL_MNNVL_ENABLE", "0", FC_COMMAND_LINE);
    if (!fc_variant_place(&variant, FC_SHORTCUTS_ON, error))
        return false;
    const FcJob *part = variant.job;
    const int32_t ranks = level->gpus_a_node ? level->gpus_a_node * benchmark.nodes : part->rank_count;
    for (const FcAcceptanceTest *test = FC_ITEMS(tests, FcAcceptanceTest);
         test < FC_ITEMS(tests, FcAcceptanceTest) + tests->len; test++)
        if (test->ranks == ranks && test->nodes == benchmark.nodes && test->collective == benchmark.collective)
            return true;
    double expected = 0;
    if (ranks < 2 || !fc_benchmark_busbw(&benchmark, part, "", false, &expected, error))
        return ranks < 2;
    const FcAcceptanceTest test = {g_strdup(level->name),
                                   benchmark.collective,
                                   benchmark.nodes,
                                   ranks,
                                   benchmark.bytes,
                                   expected,
                                   expected / fc_prediction_uncertainty(part, benchmark.bytes).high,
                                   expected / fc_slowest_healthy_ratio(part, benchmark.bytes),
                                   fc_benchmark_command(&benchmark, part),
                                   g_steal_pointer(&hosts)};
    g_array_prepend_val(tests, test);
    return true;
}

static void warn_of_flaws(const FcJob *job, FcWarnings *warnings)
{
    const FcCluster *cluster = job->cluster;
    if (cluster->spec->faults->len > 0 || cluster->spec->network)
        fc_warn(warnings,
                "the figures allow for any fault in this description; a contract should be drawn from "
                "the cluster as ordered");
    for (int32_t rank = 0; rank < job->rank_count; rank++)
        if (cluster->nodes[job->ranks[rank].node].kind != cluster->nodes[job->ranks[0].node].kind) {
            fc_warn(warnings, "the nodes are of several kinds, and each figure is for the hosts named; get the "
                              "others' with --hosts");
            return;
        }
}

GArray *fc_acceptance_tests(const FcJob *job, int32_t collective, int64_t bytes, FcWarnings *warnings,
                            GError **error)
{
    /* Where two levels are the same run, the earlier names it. */
    static const Level levels[] = {{"cluster", whole_job, 0, 0, false}, {"leaf-group", leaf_of, 0, 0, false},
                                   {"domain", domain_of, 0, 0, false},  {"pair", leaf_of, 2, 0, true},
                                   {"node", leaf_of, 1, 0, false},      {"nic", leaf_of, 2, 1, true}};
    g_autoptr(GArray) tests = fc_acceptance_tests_new();
    warn_of_flaws(job, warnings);
    for (const Level *level = levels; level < levels + FC_COUNT(levels); level++) {
        g_autoptr(GArray) nodes = largest_group(job, level->group_of);
        if (FC_LEN(nodes) < level->nodes) {
            g_array_unref(nodes);
            nodes = largest_group(job, whole_job);
        }
        if (FC_LEN(nodes) < (level->nodes ? level->nodes : 2) ||
            (level->is_of_network && !job->cluster->fabric))
            continue;
        g_array_set_size(nodes, level->nodes ? (guint)level->nodes : nodes->len);
        const uint32_t usual =
            level->gpus_a_node ? FC_BIT(FC_SENDRECV) : FC_BIT(FC_ALLREDUCE) | FC_BIT(FC_ALLTOALL);
        for (int32_t i = FC_COLLECTIVE_COUNT - 1; i >= 0; i--) {
            const FcBenchmark benchmark = {(FcCollective)i, FC_LEN(nodes), level->gpus_a_node,
                                           bytes ? bytes : FC_PROBE_BYTES, NULL};
            if ((collective == FC_NONE ? usual & FC_BIT(i) : i == collective) &&
                !add_test(tests, job, level, nodes, benchmark, error))
                return NULL;
        }
    }
    if (tests->len == 0)
        fc_fail(error, "one rank has nothing to test; describe the cluster with --node and --nodes");
    return tests->len > 0 ? g_steal_pointer(&tests) : NULL;
}

FcGrade fc_acceptance_grade(const FcAcceptanceTest *test, const FcRun *run, FcCollective collective,
                            double *busbw_bytes_per_s)
{
    if (collective != test->collective || fc_run_ranks(run, collective) != test->ranks ||
        (run->nodes > 0 && run->nodes != test->nodes))
        return FC_GRADE_NOT_RUN;
    *busbw_bytes_per_s = INFINITY;
    /* nccl-tests rounds a size down to whole elements for each rank. */
    for (const FcRow *row = FC_ITEMS(run->rows, FcRow); row < FC_ITEMS(run->rows, FcRow) + run->rows->len;
         row++)
        if (fabs((double)row->bytes / (double)test->bytes - 1) <= 0.01)
            *busbw_bytes_per_s =
                MIN(*busbw_bytes_per_s, fc_busbw_bytes_per_s(collective, test->ranks, row->bytes, row->time_s));
    if (isinf(*busbw_bytes_per_s))
        return FC_GRADE_NOT_RUN;
    if (run->has_wrong_results || *busbw_bytes_per_s < test->reject_bytes_per_s)
        return FC_GRADE_REJECT;
    return *busbw_bytes_per_s < test->warning_bytes_per_s ? FC_GRADE_WARNING : FC_GRADE_PASS;
}
