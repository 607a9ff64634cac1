/* The catalogue's model against published measurements, and the effects that buyers expect of it. */
#include "tests/support.h"

TEST(large_allreduce_is_within_a_tenth_of_published_bus_bandwidths)
{
    static const struct {
        const char *options;
        double gbs;
    } published[] = {
        {"--node a100", 235},
        {"--node h200 --algo ring", 368},
        {"--node h200 --algo nvls", 482},
        {"--node b200 --algo ring", 682},
        {"--node b200 --algo nvls", 838},
        {"--node gb300 --nodes 16", 930},
        {"--node b200 --nodes 8 --qps 2 --algo ring", 389},
        {"--node b200 --nodes 8 --qps 2 --algo tree", 195},
    };
    for (int32_t i = 0; i < FC_COUNT(published); i++)
        assert_near(busbw_gbs("%s --sizes 16G", published[i].options), published[i].gbs, 0.1);
}

TEST(a_tree_is_bound_by_its_thread_blocks)
{
    assert_mentions(
        string(answer("sim --node b200 --nodes 8 --qps 2 --algo tree --sizes 16G"), "results.0.bottleneck"),
        "thread blocks");
}

TEST(at_4096_gpus_a_tree_wins_small_sizes_by_over_20_times)
{
    ck_assert_double_gt(time_us("superpod-4096 --algo ring --sizes 1K"),
                        20 * time_us("superpod-4096 --algo tree --sizes 1K"));
}

TEST(a_slow_or_lost_nic_slows_a_ring)
{
    const char *ring = "--node h100 --nodes 8 --algo ring --sizes 16G";
    ck_assert_double_gt(time_us("%s --fault nic-slow:node=3,nic=0,gbps=100", ring), 3 * time_us("%s", ring));
    ck_assert_double_gt(time_us("%s --fault nic-down:node=3,nic=0", ring), time_us("%s", ring));
}

TEST(a_taper_costs_a_scattered_ring_dearly_and_a_packed_one_nothing)
{
    const char *ring = "--node h100 --nodes 256 --algo ring --sizes 16G";
    assert_near(time_us("%s --taper 4", ring), time_us("%s", ring), 0.01);
    ck_assert_double_gt(time_us("%s --taper 4 --placement random", ring), 2.5 * time_us("%s", ring));
}

TEST(hash_collisions_slow_ecmp_and_queue_pairs_thin_them)
{
    const char *sends = "--node host --nodes 256 --nic-gbps 400 --placement random --profile ideal "
                        "--collective sendrecv --channels 1 --sizes 1G";
    const double adaptive_us = time_us("%s", sends);
    const double one_us = time_us("%s --routing ecmp", sends);
    ck_assert_double_gt(one_us, 2.5 * adaptive_us);
    ck_assert_double_lt(time_us("%s --routing ecmp --qps 16", sends), one_us / 1.8);
}

TEST(a_range_is_wider_where_nothing_was_measured)
{
    json_t *measured = field(answer("sim --node h100 --nodes 64 --sizes 1G"), "results.0");
    json_t *hashed = field(answer("sim --node h100 --nodes 64 --sizes 1G --routing ecmp"), "results.0");
    ck_assert_double_lt(number(measured, "low_us"), number(measured, "time_us"));
    ck_assert_double_gt(number(measured, "high_us"), number(measured, "time_us"));
    ck_assert_double_gt(number(hashed, "high_us") / number(hashed, "low_us"),
                        number(measured, "high_us") / number(measured, "low_us"));
}

typedef struct {
    const char *options;
    double measured_us;
} Timing;

/* The timings of each site, job and size, whatever the algorithm and whether the switches reduce. */
static GHashTable *group_rivals(void)
{
    GHashTable *groups =
        keep(g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_array_unref),
             (GDestroyNotify)g_hash_table_unref);
    g_autoptr(GRegex) choices = g_regex_new(" --algo \\S+| --sharp| --no-nvls", 0, 0, NULL);
    g_auto(GStrv) lines = g_strsplit(read_file(SHARED "/measurements/collectives.jsonl"), "\n", -1);
    for (char **line = lines; *line && **line; line++) {
        json_auto_t *sweep = json_loads(*line, 0, NULL);
        const char *options = text_of("%s", string(sweep, "options"));
        g_autofree char *job = g_regex_replace_literal(choices, options, -1, 0, "", 0, NULL);
        for (size_t i = 0; json_is_true(field(sweep, "scored")) && i < json_array_size(field(sweep, "points"));
             i++) {
            json_t *point = json_array_get(field(sweep, "points"), i);
            const char *key = text_of("%s %s %.0f", string(sweep, "site"), job, number(point, "0"));
            const Timing timing = {text_of("%s --sizes %.0f", options, number(point, "0")), number(point, "1")};
            if (!g_hash_table_contains(groups, key))
                g_hash_table_insert(groups, (gpointer)key, FC_ARRAY_OF(Timing));
            GArray *rivals = g_hash_table_lookup(groups, key);
            bool is_repeat = false;
            for (int32_t j = 0; j < FC_LEN(rivals); j++)
                is_repeat |= strcmp(FC_ITEMS(rivals, Timing)[j].options, timing.options) == 0;
            g_array_append_vals(rivals, &timing, !is_repeat);
        }
    }
    return groups;
}

SHARED_TEST(the_algorithm_predicted_fastest_is_within_5_percent_of_the_measured_fastest)
{
    g_autoptr(GList) groups = g_hash_table_get_values(group_rivals());
    int32_t comparisons = 0;
    int32_t right = 0;
    for (const GList *group = groups; group; group = group->next) {
        const GArray *rivals = group->data;
        double min_predicted_us = INFINITY;
        double fastest_us = INFINITY;
        double picked_us = 0;
        for (int32_t i = 0; i < FC_LEN(rivals) && rivals->len > 1; i++) {
            const Timing *timing = &FC_ITEMS(rivals, Timing)[i];
            const double predicted_us = time_us("%s", timing->options);
            picked_us = predicted_us < min_predicted_us ? timing->measured_us : picked_us;
            min_predicted_us = MIN(min_predicted_us, predicted_us);
            fastest_us = MIN(fastest_us, timing->measured_us);
        }
        comparisons += rivals->len > 1;
        right += rivals->len > 1 && picked_us <= 1.05 * fastest_us;
    }
    ck_assert_msg(comparisons > 50 && right >= 0.9 * comparisons, "%d of %d", right, comparisons);
}
