/* Which GPUs a layout gets in racks, and what is suggested for one that cannot be built. */
#include "tests/support.h"
#include "topologies/allocation.h"

/* Its TP and EP groups take 16 GPUs. */
#define EXPERTS "--model mixtral-8x7b --zero 1 --seq 512 --tp 2 --ep 8 "
#define TWO_RACKS "replay --node gb200 --nodes 36 " EXPERTS

static void assert_racks(const char *cluster, const char *sizes)
{
    const FcJob *job = job_of(cluster);
    const char *found = "";
    for (int32_t island = 0; island < job->island_count; island++)
        found = text_of("%s%s%d", found, island > 0 ? "," : "", fc_job_island_size(job, island));
    ck_assert_str_eq(found, sizes);
}

TEST(a_presets_nodes_are_dealt_evenly_to_its_racks)
{
    assert_racks("--node gb300 --nodes 64", "64,64,64,64");
    assert_racks("--node gb200 --nodes 40", "56,52,52");
    assert_racks("--node gb200 --nodes 18", "72");
    assert_racks("--node gb200 --nodes 40 --domain 72", "72,72,16");
    assert_racks("--node gb200 --nodes 40 --full-racks", "72,72,16");
    assert_racks("nvl72-x8 --use-nodes 20", "72,8");
}

TEST(older_cluster_files_and_plans_keep_their_full_racks)
{
    for (int32_t format = 1; format <= 3; format++) {
        const char *cluster = text_of("<cluster format='%d'><nodes count='20' %s='gb200'/></cluster>", format,
                                      format == 1 ? "gpu" : "node");
        assert_racks(scratch_file("racks.xml", cluster), format < 3 ? "72,8" : "40,40");
        assert_racks(scratch_file("plan.xml", text_of("<plan format='1'>%s</plan>", cluster)),
                     format < 3 ? "72,8" : "40,40");
    }
}

TEST(placed_spans_are_whole_on_distinct_gpus_of_no_more_nodes_than_the_job_has)
{
    FcRandom random = {.seed = 16};
    for (int32_t i = 0; i < SWEPT(60); i++) {
        const int32_t nodes = 4 + fc_random_below(&random, 20);
        const FcJob *given =
            job_of(text_of("--node gb200 --nodes %d --domain %s --placement %s --seed %d", nodes,
                           PICK(&random, "12", "20", "6", "24,8"), PICK(&random, "packed", "random"), i));
        const FcAllocation allocation = {given, NULL, i % 4 == 0};
        const int32_t span = 1 + fc_random_below(&random, fc_allocation_largest_domain(&allocation));
        const int32_t ranks = fc_allocation_capacity(&allocation, span);
        g_autoptr(FcJob) job = ranks > 0 ? fc_allocation_place(&allocation, span, ranks, NULL) : NULL;
        g_autofree bool *is_used = FC_NEW(bool, 4 * nodes);
        for (int32_t rank = 0; rank < ranks; rank++) {
            ck_assert_int_eq(job->ranks[rank].island, job->ranks[rank - rank % span].island);
            ck_assert(!is_used[4 * job->ranks[rank].node + job->ranks[rank].gpu]);
            is_used[4 * job->ranks[rank].node + job->ranks[rank].gpu] = true;
        }
        ck_assert(ranks % span == 0 && (!job || job->node_count <= nodes));
    }
}

TEST(whole_groups_strand_what_a_rack_has_left_and_run_as_on_racks_of_their_size)
{
    json_t *step = answer(TWO_RACKS "--global-batch 576");
    ck_assert_double_eq(number(step, "stranded_gpus"), 2 * (72 % 16));
    ck_assert_double_eq(number(step, "layout.dp"), 64);
    ck_assert_double_eq(number(step, "idle_nodes"), 0);
    assert_mentions(string(step, "warnings"), "--dp 72 would use them all");
    assert_near(number(step, "parameters"), 46.7e9, 0.01);
    assert_near(number(step, "active_parameters"), 12.9e9, 0.02);
    json_t *even = answer("replay --node gb200 --nodes 32 " EXPERTS "--global-batch 576");
    ck_assert_double_eq(number(even, "stranded_gpus"), 0);
    assert_near(number(step, "step_s"), number(even, "step_s"), 0.01);
    assert_near(number(answer(TWO_RACKS "--global-batch 576 --placement random"), "step_s"),
                number(even, "step_s"), 0.02);
    ck_assert_double_gt(
        number(answer(TWO_RACKS "--global-batch 576 --fault gpu-slow:node=20,at=0.001"), "step_s"),
        number(step, "step_s"));
}

TEST(a_dp_a_batch_or_a_host_list_that_needs_every_gpu_gets_them_with_a_warning)
{
    for (const char *const *options = FC_NAMES("--global-batch 576 --dp 72", "--global-batch 72",
                                               "--global-batch 576 --hosts node[0-35]");
         *options; options++) {
        json_t *step = answer(TWO_RACKS "%s", *options);
        ck_assert_double_eq(number(step, "ranks"), 144);
        assert_mentions(string(step, "warnings"), "straddle");
    }
    ck_assert_double_eq(number(answer(TWO_RACKS "--global-batch 576 --dp 64"), "stranded_gpus"), 16);
    assert_mentions(refusal(TWO_RACKS "--global-batch 576 --dp 48"), "does not fill");
}

TEST(where_whole_groups_strand_many_gpus_the_faster_way_is_taken)
{
    for (const char *const *gbps = FC_NAMES("25", "6400"); *gbps; gbps++) {
        const char *step =
            text_of("replay --node gb200 --nodes 12 --domain 24 --set gpu.gb200.capacity_gib=999 " EXPERTS
                    "--global-batch 96 --nic-gbps %s",
                    *gbps);
        ck_assert_double_eq(
            number(answer("%s", step), "step_s"),
            MIN(number(answer("%s --dp 16", step), "step_s"), number(answer("%s --dp 24", step), "step_s")));
    }
}

TEST(groups_larger_than_a_domain_strand_nothing)
{
    json_t *step = answer("replay --node h100 --nodes 4 " EXPERTS "--global-batch 16");
    ck_assert_double_eq(number(step, "stranded_gpus"), 0);
    ck_assert_str_eq(string(step, "warnings"), "");
}

TEST(five_wrong_options_on_a_large_job_still_get_a_suggestion)
{
    assert_mentions(refusal("replay --node h100 --nodes 512 --model deepseek-v3 --zero 1 --stack deepseek --tp "
                            "6 --pp 7 --vp 3 --ep 48 --global-batch 10001"),
                    "The nearest layout");
}

TEST(jobs_and_their_copies_take_other_free_nodes_to_stay_whole)
{
    /* Each rack of 6 nodes has room for one group of 4 nodes. */
    const char *racks = "replay --node gb200 --nodes 24 --domain 24";
    const char *job = EXPERTS "--global-batch 16 --use-nodes 8";
    json_t *filled = answer("%s %s --fill", racks, job);
    ck_assert_double_eq(number(filled, "ranks"), 32);
    ck_assert_double_eq(number(filled, "copies"), 2);
    ck_assert_double_eq(number(filled, "idle_nodes"), 8);
    json_t *pair = answer("%s --job '%s' --job '%s'", racks, job, job);
    ck_assert_double_eq(number(pair, "jobs.1.ranks"), 32);
    assert_near(number(pair, "jobs.1.step_s"), number(filled, "step_s"), 0.01);
}

TEST(compare_pays_for_stranded_gpus)
{
    json_t *result = answer("compare --node gb200 --vary nodes=16,18 " EXPERTS "--global-batch 64");
    ck_assert_double_eq(number(result, "designs.1.stranded_gpus"), 8);
    ck_assert_double_eq(number(result, "designs.1.throughput"), number(result, "designs.0.throughput"));
    ck_assert_double_eq(number(result, "designs.1.gpus.0.count"), 72);
    const double usd =
        (number(result, "designs.1.total_cost_usd.low") + number(result, "designs.1.total_cost_usd.high")) / 2;
    assert_near(number(result, "designs.1.usd_per_throughput"), usd / number(result, "designs.1.throughput"),
                1e-9);
    ck_assert_str_eq(string(result, "best_value"), "nodes=16");
    assert_mentions(verdict_of(result), "Stranded GPUs are paid for");
}

TEST(a_refusal_names_the_rule_and_makes_the_smallest_change_that_fits)
{
    const char *llama = "replay --node h100 --nodes 8 --model llama3-70b --zero 1 --tp 8";
    const char *message = refusal("%s --pp 5", llama);
    assert_mentions(message, "does not divide the job's 64");
    ck_assert(g_str_has_suffix(message, "can be built is --tp 8 --pp 4 --dp 2"));
    ck_assert(g_str_has_suffix(refusal("%s --pp 4 --vp 5 --global-batch 102", llama),
                               "--vp 5 --dp 2 --global-batch 104"));
    assert_mentions(refusal("replay --node h100 --model llama3-405b --tp 3"), "though it does not fit");
    ck_assert_ptr_null(strstr(refusal("%s --zero 7", llama), "nearest"));
}

SLOW_TEST(the_nearest_layout_always_runs)
{
    FcRandom random = {.seed = 6};
    int32_t refused = 0;
    for (int32_t i = 0; i < SWEPT(40); i++) {
        const char *line = text_of("replay %s --seq 256 --zero 1",
                                   PICK(&random, "--node h100 --nodes 2", "--node h100 --nodes 3",
                                        "--node gb200 --nodes 6 --domain 12"));
        line = text_of("%s --model %s", line, PICK(&random, "llama3-8b", "mixtral-8x7b"));
        line = text_of("%s --stack %s", line, PICK(&random, "megatron", "deepseek"));
        line = text_of("%s --global-batch %d", line, 1 + fc_random_below(&random, 64));
        for (const char *const *name =
                 FC_NAMES("tp", "cp", "pp", "vp", "dp", "ep", "micro-batch", "shard-group");
             *name; name++)
            if (fc_random_below(&random, 3) == 0)
                line = text_of("%s --%s %s", line, *name, PICK(&random, "2", "3", "4", "5", "8", "48"));
        const GError *error = ask(line)->error;
        if (!error)
            continue;
        refused++;
        const char *nearest = strstr(error->message, "The nearest layout");
        ck_assert_msg(nearest, "%s: %s", line, error->message);
        json_t *step = answer("%s %s", line, strstr(nearest, "--tp"));
        ck_assert(json_is_true(field(step, "fits")) == !strstr(nearest, "does not fit"));
    }
    ck_assert_int_gt(refused, SWEPT(25));
}

TEST(a_group_that_only_a_full_rack_would_hold_is_pointed_out)
{
    const char *line =
        "replay --node gb200 --nodes 20 --model qwen3-30b-a3b --ep 64 --dp 64 --zero 1 --global-batch 64";
    assert_mentions(warnings_from("%s", line), "at most 40 in one rack; --full-racks");
    ck_assert(!strstr(warnings_from("%s --full-racks", line), "rack;"));
    ck_assert(!strstr(warnings_from("%s --domain 8", line), "rack;"));
}
