/* Real inventories. */
#include "tests/support.h"

#define SAMPLES SHARED "/samples/"
#define REAL_FABRIC SAMPLES "ibnetdiscover/ndr-40switch.txt"

/* What the message for a file that describes no cluster must name, or NULL. */
static const char *lack_of(const char *file)
{
    static const char *const lacks[][2] = {{"gb200-truncated", "4 GPUs and 6 NICs is cut off"},
                                           {"first-rows", "8 NPUs and 0 NICs is cut off"},
                                           {"fabric-failed", "status Insufficient Resources, clique 0"},
                                           {"fabric-unhealthy", "clique 2, cluster UUID dc6e40c4"},
                                           {"mlx4-initializing", "lacks an active RDMA port"},
                                           {"v2.0-topology", "2 peers and 3 edges, and it lacks the ranks"}};
    for (int32_t i = 0; i < FC_COUNT(lacks); i++)
        if (strstr(file, lacks[i][0]))
            return lacks[i][1];
    return NULL;
}

static gint by_text(gconstpointer one, gconstpointer other, G_GNUC_UNUSED gpointer data)
{
    return strcmp(*(const char *const *)one, *(const char *const *)other);
}

/* The order of a map's entries means nothing. */
static const char *sorted_map(const char *text)
{
    g_auto(GStrv) entries = g_strsplit(strcmp(text, "-") == 0 ? "" : text, ",", -1);
    if (strchr(text, '='))
        g_qsort_with_data(entries, (gint)g_strv_length(entries), sizeof *entries, by_text, NULL);
    return keep(g_strjoinv(",", entries), g_free);
}

SHARED_TEST(every_inventory_gives_its_expected_facts_or_says_what_it_lacks)
{
    const GPtrArray *rows = tsv_rows(SAMPLES "expected.tsv");
    const char *file = "";
    json_t *facts = NULL;
    int32_t checked = 0;
    for (int32_t i = 0; i < FC_LEN(rows); i++) {
        char **row = rows->pdata[i];
        if (!g_regex_match_simple("^(nvidia-smi|npu-smi|hwloc|ib|slurm|hccl)", row[0], 0, 0))
            continue;
        if (strcmp(file, row[0]) != 0 && lack_of(row[0]))
            assert_mentions(refusal("topo " SAMPLES "%s", row[0]), lack_of(row[0]));
        else if (strcmp(file, row[0]) != 0)
            facts = field(answer("topo " SAMPLES "%s", row[0]), "inventories.0.facts");
        file = row[0];
        if (lack_of(file) || strcmp(row[1], "note") == 0 || strcmp(row[1], "matrix_complete") == 0)
            continue;
        const json_t *fact =
            field(facts, row[1] + (g_str_has_prefix(row[1], "default_") ? strlen("default_") : 0));
        const char *text =
            json_is_string(fact) ? json_string_value(fact) : text_of("%.15g", json_number_value(fact));
        ck_assert_msg(strcmp(sorted_map(text), sorted_map(row[2])) == 0, "%s has %s %s, not %s", file, row[1],
                      text, row[2]);
        checked++;
    }
    ck_assert_int_ge(checked, 170);
}

SHARED_TEST(two_hosts_whose_cluster_uuid_is_zero_are_joined_only_by_the_network)
{
    const char *text = read_file(SAMPLES "nvidia-smi-q/h100.xml");
    const char *files = text_of("%s %s", scratch_file("a.xml", text), scratch_file("b.xml", text));
    json_t *topology = answer("topo %s", files);
    assert_near(number(topology, "domains"), 2, 0);
    assert_near(number(topology, "domain_sizes.0.gpus"), 8, 0);
    assert_near(time_us("%s --sizes 1G", files), time_us("--node h100 --nodes 2 --sizes 1G"), 0.01);
}

SHARED_TEST(a_real_fabric_of_122_hosts_is_planned_on_and_its_trouble_priced)
{
    json_t *topology = answer("topo " REAL_FABRIC " --node h100");
    assert_near(number(topology, "nodes"), 122, 0);
    assert_near(number(topology, "switches.leaf") + number(topology, "switches.spine"), 40, 0);
    ck_assert_double_gt(number(topology, "trouble.0.cost.share"), 0.1);
    json_t *plan = answer("plan " REAL_FABRIC
                          " --node h100 --hosts a07-p1-dgx-03-c[01-18],a08-p1-dgx-04-c[01-04] --sizes 1G");
    ck_assert_double_le(number(plan, "results.0.time_us"), number(plan, "results.0.nccl.time_us"));
    /* A node has four links of 400 Gb/s, and an all-reduce sends and receives the buffer at least once. */
    ck_assert_double_lt(number(plan, "results.0.algbw_gbs"), 4 * 50);
    ck_assert_double_gt(number(plan, "results.0.algbw_gbs"), 50);
}

SHARED_TEST(its_drawing_folds_into_a_few_boxes)
{
    const char *path = scratch_file("fabric.dot", NULL);
    answer("topo " REAL_FABRIC " --draw %s", path);
    int32_t labels = 0;
    for (const char *at = read_file(path); (at = strstr(at + 1, "label="));)
        labels++;
    ck_assert_int_gt(labels, 10);
    ck_assert_int_lt(labels, 122);
}
