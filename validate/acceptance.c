#include "validate/acceptance.h"

#include <math.h>

#include "base/commonest.h"
#include "base/file.h"
#include "base/json.h"
#include "base/names.h"
#include "base/units.h"
#include "validate/identify.h"

const char *const fc_grade_names[] = {"not run", "pass", "warning", "reject", NULL};

static void test_clear(gpointer data)
{
    FcAcceptanceTest *test = data;
    g_free(test->level);
    g_free(test->command);
    g_free(test->hosts);
}

static GArray *tests_new(void)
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
    g_autoptr(FcSpec) spec = fc_spec_copy(job->cluster->spec);
    g_autoptr(FcWarnings) repeated = fc_warnings_new();
    fc_settings_remove(spec->settings, "placement");
    fc_settings_remove(spec->settings, "use-nodes");
    fc_settings_set(spec->settings, "hosts", hosts, FC_OPTION);
    g_autoptr(FcCluster) cluster = fc_cluster_new(spec, FC_SHORTCUTS_ON, repeated, error);
    g_autoptr(FcJob) part = cluster ? fc_job_new(cluster, error) : NULL;
    if (!part)
        return false;
    const int32_t ranks = level->gpus_a_node ? level->gpus_a_node * benchmark.nodes : part->rank_count;
    for (const FcAcceptanceTest *test = FC_ITEMS(tests, FcAcceptanceTest);
         test < FC_ITEMS(tests, FcAcceptanceTest) + tests->len; test++)
        if (test->ranks == ranks && test->nodes == benchmark.nodes && test->collective == benchmark.collective)
            return true;
    if (level->is_of_network && part->island_count == 1)
        benchmark.variable = "NCCL_MNNVL_ENABLE=0";
    double expected = 0;
    if (ranks < 2 || !fc_benchmark_busbw(&benchmark, part, "", false, &expected, error))
        return ranks < 2;
    part->island_count = MAX(part->island_count, benchmark.variable ? 2 : 1);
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
    g_autoptr(GArray) tests = tests_new();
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

json_t *fc_acceptance_to_json(const GArray *tests)
{
    json_t *list = json_array();
    for (const FcAcceptanceTest *test = FC_ITEMS(tests, FcAcceptanceTest);
         test < FC_ITEMS(tests, FcAcceptanceTest) + tests->len; test++) {
        g_autofree char *command = g_utf8_make_valid(test->command, -1);
        g_autofree char *hosts = g_utf8_make_valid(test->hosts, -1);
        json_array_append_new(
            list,
            json_pack("{s:s, s:s, s:i, s:i, s:I, s:f, s:f, s:f, s:s, s:s}", "level", test->level, "collective",
                      fc_collective_names[test->collective], "nodes", test->nodes, "ranks", test->ranks,
                      "bytes", (json_int_t)test->bytes, "expected_gbs", test->expected_bytes_per_s / FC_GBS,
                      "warning_gbs", test->warning_bytes_per_s / FC_GBS, "reject_gbs",
                      test->reject_bytes_per_s / FC_GBS, "command", command, "hosts", hosts));
    }
    return list;
}

static bool read_test(json_t *object, GArray *tests, FcOrigin origin, GError **error)
{
    FcAcceptanceTest test = {0};
    const char *texts[4] = {0};
    double gbs[3] = {0};
    json_int_t bytes = 0;
    json_error_t problem;
    if (json_unpack_ex(object, &problem, JSON_STRICT, "{s:s, s:s, s:i, s:i, s:I, s:F, s:F, s:F, s?s, s?s}",
                       "level", &texts[0], "collective", &texts[1], "nodes", &test.nodes, "ranks", &test.ranks,
                       "bytes", &bytes, "expected_gbs", &gbs[0], "warning_gbs", &gbs[1], "reject_gbs", &gbs[2],
                       "command", &texts[2], "hosts", &texts[3]) != 0)
        return fc_fail_at(error, origin, "test %d: %s; keep the fields that `sim --acceptance --json` writes",
                          FC_LEN(tests) + 1, problem.text);
    const int32_t collective = fc_names_find(fc_collective_names, texts[1]);
    if (collective < 0 || test.nodes < 1 || test.ranks < MAX(test.nodes, 2) || test.ranks > FC_MOST_GPUS ||
        bytes < 1 || bytes > FC_MOST_MESSAGE_BYTES)
        return fc_fail_at(error, origin,
                          "test %d is no run that can be made; check its collective, nodes, ranks and bytes",
                          FC_LEN(tests) + 1);
    if (!(gbs[2] > 0 && gbs[2] <= gbs[1] && gbs[1] <= gbs[0] && gbs[0] <= 1e9))
        return fc_fail_at(error, origin,
                          "test %d: the figures must rise from above 0 through reject_gbs and warning_gbs to "
                          "expected_gbs; correct them",
                          FC_LEN(tests) + 1);
    test = (FcAcceptanceTest){g_strdup(texts[0]),
                              (FcCollective)collective,
                              test.nodes,
                              test.ranks,
                              bytes,
                              gbs[0] * FC_GBS,
                              gbs[1] * FC_GBS,
                              gbs[2] * FC_GBS,
                              g_strdup(texts[2] ? texts[2] : ""),
                              g_strdup(texts[3] ? texts[3] : "")};
    g_array_append_val(tests, test);
    return true;
}

GArray *fc_acceptance_read(const char *path, GError **error)
{
    static const char remedy[] = "give what `fabricast sim --acceptance --json` printed";
    g_autofree char *text = fc_file_read_text(path, error);
    json_auto_t *root = text ? fc_json_parse(text, path, remedy, error) : NULL;
    if (!root)
        return NULL;
    const json_t *list = json_object_get(root, "tests");
    if (json_array_size(list) == 0)
        fc_fail_at(error, fc_origin(path, 0), "the file lists no \"tests\"; %s", remedy);
    else if (json_integer_value(json_object_get(root, "format")) != 1)
        fc_fail_at(error, fc_origin(path, 0), "its \"format\" is not 1; a newer fabricast may read it");
    else {
        g_autoptr(GArray) tests = tests_new();
        for (size_t i = 0; i < json_array_size(list); i++)
            if (!read_test(json_array_get(list, i), tests, fc_origin(path, 0), error))
                return NULL;
        return g_steal_pointer(&tests);
    }
    return NULL;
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
            *busbw_bytes_per_s = MIN(*busbw_bytes_per_s, (double)row->bytes / row->time_s *
                                                             fc_collective_bus_factor(collective, test->ranks));
    if (isinf(*busbw_bytes_per_s))
        return FC_GRADE_NOT_RUN;
    if (run->has_wrong_results || *busbw_bytes_per_s < test->reject_bytes_per_s)
        return FC_GRADE_REJECT;
    return *busbw_bytes_per_s < test->warning_bytes_per_s ? FC_GRADE_WARNING : FC_GRADE_PASS;
}
