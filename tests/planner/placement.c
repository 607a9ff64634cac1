/* Choosing a job's nodes and their order. */
#include "planner/advice/placement.h"
#include "base/hostlist.h"
#include "planner/export/hostfile.h"
#include "tests/support.h"

/* Four pods of four leaves of four nodes. */
#define PODS "--node host --names n[00-63] --wiring tor --radix 8 --pod 16 --taper 4 --pod-taper 4"

static const FcPlacementAdvice *advice_for(const char *options, FcCollective collective)
{
    FcPlacementAdvice *advice = keep(g_new(FcPlacementAdvice, 1), g_free);
    *advice = fc_placement_advise(planner_of(job_of(options), collective), &(FcSearchOptions){0},
                                  (FcTiming){.bytes = 4 * FC_GIB});
    keep(advice->tried, (GDestroyNotify)g_ptr_array_unref);
    return advice;
}

static const char *hosts_for(const char *options)
{
    return keep(fc_hostlist_of(job_of(options)->cluster, advice_for(options, FC_ALLGATHER)->advised->nodes),
                g_free);
}

TEST(a_job_takes_the_smallest_leaf_and_pod_that_hold_it)
{
    ck_assert_str_eq(hosts_for(PODS " --hosts n[00-03,17-19,40-41] --use-nodes 3"), "n[17-19]");
    ck_assert_str_eq(hosts_for(PODS " --hosts n[00-03,17-19,40-41] --use-nodes 2"), "n[40-41]");
    ck_assert_str_eq(hosts_for(PODS " --hosts n[12-31,36-43] --use-nodes 8"), "n[36-43]");
    /* The smaller pod would take three leaves. */
    ck_assert_str_eq(hosts_for(PODS " --hosts n[03-04,08,16-31] --use-nodes 3"), "n[16-18]");
    ck_assert_str_eq(hosts_for(PODS " --hosts n[00-05,16-31,50-51] --use-nodes 18"), "n[16-31,50-51]");
}

TEST(scattered_nodes_are_put_in_the_fabrics_order)
{
    const char *options =
        "--node a100 --nodes 32 --radix 16 --wiring tor --pod 8 --pod-taper 8 --placement random";
    const FcPlacementAdvice *advice = advice_for(options, FC_ALLGATHER);
    ck_assert_str_eq(hosts_for(options), "node[0-31]");
    ck_assert_double_gt(advice->given->timing.time_s, 2 * advice->advised->timing.time_s);
    assert_near(advice->given->timing.time_s / FC_US, time_us("%s --collective allgather --sizes 4G", options),
                1e-9);
}

TEST(faulty_nodes_leaves_and_pods_are_avoided_where_there_are_others)
{
    ck_assert_str_eq(hosts_for(PODS " --use-nodes 4 --fault nic-slow:node=2"), "n[04-07]");
    ck_assert_str_eq(hosts_for(PODS " --use-nodes 8 --hosts n[00-11] --fault link-slow:leaf=1,uplink=0"),
                     "n[00-03,08-11]");
    ck_assert_str_eq(hosts_for(PODS " --use-nodes 32 --fault link-slow:spine=0,uplink=0"), "n[16-47]");
    ck_assert_str_eq(hosts_for(PODS " --use-nodes 8 --hosts n[00-11] --fault switch-down:leaf=0"), "n[04-11]");
    /* A job within one leaf does not mind its uplink. */
    ck_assert_str_eq(
        hosts_for(PODS " --use-nodes 4 --hosts n[00-03,16,20,24,32] --fault link-slow:leaf=0,uplink=0"),
        "n[00-03]");
}

TEST(of_faulty_nodes_that_must_be_taken_the_least_harmed_are)
{
    ck_assert_str_eq(
        hosts_for("--node host --nodes 6 --use-nodes 4 --fault nic-down:node=0 --fault nic-slow:node=1,gbps=10 "
                  "--fault nic-slow:node=4,gbps=90"),
        "node[2-5]");
}

TEST(a_job_keeps_to_one_kind_of_node_where_it_can)
{
    const char *file =
        scratch_file("mixed.xml", "<cluster format='1' node='host'><nodes count='6' nic-gbps='25'/>"
                                  "<nodes count='4'/></cluster>");
    ck_assert_str_eq(hosts_for(text_of("%s --use-nodes 4", file)), "node[6-9]");
}

TEST(a_job_takes_the_fewest_domains_and_leaves_none_short_of_nics)
{
    ck_assert_str_eq(
        hosts_for("nvl72-x8 --hosts rack1-tray[10-18],rack2-tray[01-18],rack5-tray[01-12] --use-nodes 12"),
        "rack5-tray[01-12]");
    ck_assert_str_eq(hosts_for("nvl72-x8 --use-nodes 20"), "rack1-tray[01-10],rack2-tray[01-10]");
    ck_assert_str_eq(hosts_for("nvl72 --use-nodes 4 --fault clique-split:node=1"), "tray[01,03-05]");
}

TEST(the_advice_is_never_slower_than_the_given_order)
{
    int32_t gains = 0;
    for (uint64_t seed = 0; seed < 40; seed++) {
        FcRandom random = {.seed = seed};
        const int32_t used = 2 + fc_random_below(&random, 30);
        const int32_t leaf = fc_random_below(&random, 16);
        const char *routing = fc_routing_names[seed % 3];
        const char *options = text_of(
            "--node a100-quad --nics 1 --nodes 64 --wiring tor --radix 8 --pod 16 --taper 4 --routing %s "
            "--seed %d "
            "--placement %s --use-nodes %d --fault link-slow:leaf=%d,uplink=0 --fault gpu-slow:node=%d",
            routing, (int32_t)seed, seed % 2 ? "random" : "packed", used, leaf, fc_random_below(&random, 64));
        const FcPlacementAdvice *advice = advice_for(options, FC_ALLREDUCE);
        const char *hosts = keep(fc_hostlist_of(job_of(options)->cluster, advice->advised->nodes), g_free);
        const double advised_us = time_us("%s --placement packed --hosts %s --sizes 4G", options, hosts);
        const double given_us = time_us("%s --sizes 4G", options);
        assert_near(advice->advised->timing.time_s / FC_US, advised_us, 1e-9);
        ck_assert_msg(advised_us <= given_us * (1 + 1e-6), "%s", options);
        gains += advised_us < 0.9 * given_us;
    }
    ck_assert_int_ge(gains, 10);
}

TEST(there_is_no_choice_among_alike_nodes_or_in_a_whole_packed_cluster)
{
    ck_assert(!fc_placement_has_choice(job_of("--node h100")));
    ck_assert(!fc_placement_has_choice(job_of(PODS)));
    ck_assert(!fc_placement_has_choice(job_of(PODS " --use-nodes 1")));
    ck_assert(!fc_placement_has_choice(job_of("superpod-256 --use-nodes 4 --placement random")));
    ck_assert(!fc_placement_has_choice(job_of("nvl72 --use-nodes 4")));
    ck_assert(fc_placement_has_choice(job_of(PODS " --placement random")));
    ck_assert(fc_placement_has_choice(job_of(PODS " --use-nodes 4")));
    ck_assert(fc_placement_has_choice(job_of("superpod-256 --use-nodes 4 --fault gpu-slow:node=9")));
}

TEST(a_host_list_expands_to_the_names_in_their_order)
{
    const char *names = "a9,a10,a11,a08,a09,a010,login,b,b1,7,8,r1-t2,r1-t3,r2-t4,a3,a2";
    const FcCluster *cluster = job_of(text_of("--node host --names %s", names))->cluster;
    g_autoptr(GArray) nodes = fc_job_offered_nodes(cluster, NULL);
    g_autofree char *list = fc_hostlist_of(cluster, nodes);
    ck_assert_str_eq(list, "a[9-11,08-09,010],login,b,b1,[7-8],r1-t[2-3],r2-t4,a[3,2]");
    g_autoptr(GPtrArray) expanded = g_ptr_array_new_with_free_func(g_free);
    ck_assert(fc_hostlist_expand(list, 100, FC_COMMAND_LINE, expanded, NULL));
    g_ptr_array_add(expanded, NULL);
    ck_assert_str_eq(keep(g_strjoinv(",", (char **)expanded->pdata), g_free), names);
}
