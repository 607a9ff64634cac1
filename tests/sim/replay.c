#include "tests/support.h"

/* Hosts on links of 1 GB/s, four to a leaf. */
#define HOSTS "--node host --nodes 16 --nic-gbps 8 --wiring tor --radix 8 --profile ideal --algo ring"
#define GB "1000000000"

static const char *workload(const char *name, const char *body)
{
    return scratch_file(name, text_of("fabricast workload 1\n%s", body));
}

static json_t *replay(const char *cluster, const char *body)
{
    return answer("replay %s --trace %s", cluster, workload("step.txt", body));
}

static double parts_s(json_t *step)
{
    return number(step, "compute_s") + number(step, "exposed_comm_s") + number(step, "bubble_s") +
           number(step, "idle_s");
}

TEST(only_what_compute_does_not_hide_is_exposed)
{
    json_t *step = replay(HOSTS, "ranks 4\ngroup dp 0-3\nprogram 0-3\ncompute 1s name=first\ncompute 1s\n"
                                 "allreduce " GB " dp stream=1 after=first name=sum\nidle 250ms after=sum\n");
    assert_near(number(step, "step_s"), 1 + 1.5 + 0.25, 1e-6);
    assert_near(number(step, "compute_s"), 2, 1e-6);
    assert_near(number(step, "exposed_s.dp"), 0.5, 1e-6);
    assert_near(number(step, "idle_s"), 0.25, 1e-6);
    assert_near(number(step, "costliest.0.time_s"), 1.5, 1e-6);
    assert_near(number(step, "busiest_links.0.busy_s"), 1.5, 1e-6);
}

/* Each pair sends 1 GB each way through the same uplink. */
TEST(groups_that_cross_one_uplink_share_it)
{
    const char *body = "ranks 8\ngroup dp 0,4 1,5 2,6 3,7\nprogram 0-7\nallreduce " GB " dp\n";
    assert_near(number(replay(HOSTS, body), "step_s"), 1, 1e-6);
    assert_near(number(replay(HOSTS " --taper 4", body), "step_s"), 4, 1e-6);
    assert_near(number(replay(HOSTS " --taper 4 --every-rank", body), "step_s"), 4, 1e-6);
}

/* Both run at half speed until the smaller ends, at 2 s; the larger then has 2 GB left. */
TEST(a_call_speeds_up_when_its_rival_ends)
{
    json_t *step = replay(HOSTS " --taper 4", "ranks 8\ngroup a 0,4\ngroup b 1,5\nprogram 0,4\nallreduce " GB
                                              " a\nprogram 1,5\nallreduce 3000000000 b\n");
    assert_near(number(step, "costliest.0.time_s"), 4, 1e-6);
    assert_near(number(step, "costliest.1.time_s"), 2, 1e-6);
}

/* The first pair's own link holds it to a quarter of the uplink, which is under its fair half. So it ends at 4
 * s as it would alone, and the second pair has the other three quarters. */
TEST(a_call_that_is_slow_by_itself_gets_all_that_it_can_use_of_a_shared_link)
{
    json_t *step = replay(HOSTS " --taper 4 --fault nic-slow:node=0,gbps=2",
                          "ranks 8\ngroup a 0,4\ngroup b 1,5\nprogram 0,4\nallreduce " GB
                          " a\nprogram 1,5\nallreduce " GB " b\n");
    assert_near(number(step, "costliest.0.time_s"), 4, 1e-6);
    assert_near(number(step, "costliest.1.time_s"), 4.0 / 3, 1e-6);
}

/* One pair computes for 2 s and sends for 1 s, and the other computes for 1 s and sends for 2 s. */
TEST(two_faults_in_different_groups_do_not_add_up)
{
    assert_near(number(replay(HOSTS " --fault gpu-slow:node=0,factor=2 --fault nic-slow:node=2,gbps=4",
                              "ranks 4\ngroup dp 0-1 2-3\nprogram 0-3\ncompute 1s\nallreduce " GB " dp\n"),
                       "step_s"),
                3, 1e-6);
}

/* The ring makes every rank differ from every other, and 128 programs of this length are too many to follow. */
TEST(ranks_that_are_too_many_to_follow_apart_still_show_a_fault)
{
    json_t *step = replay(
        "--node host --nodes 128 --nic-gbps 8 --profile ideal --fault gpu-slow:node=5,factor=2",
        "program 0-127\nrepeat 50000\ncompute 20us\nend\nsend " GB " to=+1\nrecv " GB " from=-1 grouped\n");
    assert_near(number(step, "step_s"), 2 + 1, 1e-6);
    assert_near(number(step, "compute_s"), (127 + 2.0) / 128, 1e-6);
}

static json_t *two_jobs(const char *options, const char *hosts, const char *other_hosts)
{
    const char *path = workload("job.txt", "ranks 2\nprogram 0-1\ncompute 1s\nallreduce " GB "\n");
    return field(answer("replay " HOSTS " %s --job '--trace %s --hosts %s' --job '--trace %s --hosts %s'",
                        options, path, hosts, path, other_hosts),
                 "jobs");
}

TEST(jobs_slow_each_other_only_where_they_share_a_link)
{
    json_t *apart = two_jobs("", "node0,node4", "node8,node12");
    json_t *on_a_full_fabric = two_jobs("", "node0,node4", "node1,node5");
    json_t *tapered = two_jobs("--taper 4", "node0,node4", "node1,node5");
    for (int32_t job = 0; job < 2; job++) {
        assert_near(number(apart, text_of("%d.slowdown", job)), 1, 1e-9);
        assert_near(number(on_a_full_fabric, text_of("%d.slowdown", job)), 1, 1e-9);
        assert_near(number(tapered, text_of("%d.slowdown", job)), (1 + 2.0) / (1 + 1), 1e-6);
    }
}

TEST(jobs_on_like_nodes_each_get_their_own_schedules)
{
    const char *job = "--collective allreduce --sizes 1G --use-nodes 1 --algo";
    json_t *both = answer("replay --node h100 --nodes 2 --job '%s ring' --job '%s nvls'", job, job);
    assert_near(number(both, "jobs.0.step_s") / FC_US, time_us("--node h100 --sizes 1G --algo ring"), 1e-6);
    assert_near(number(both, "jobs.1.step_s") / FC_US, time_us("--node h100 --sizes 1G --algo nvls"), 1e-6);
}

TEST(a_short_job_repeats_beside_a_long_one)
{
    const char *shorter = workload("short.txt", "ranks 2\nprogram 0-1\nallreduce 10000000\n");
    const char *longer = workload("long.txt", "ranks 2\nprogram 0-1\nallreduce " GB "\n");
    json_t *both =
        answer("replay " HOSTS
               " --taper 4 --job '--trace %s --hosts node0,node4' --job '--trace %s --hosts node1,node5'",
               longer, shorter);
    assert_near(number(both, "jobs.0.slowdown"), 2, 1e-4);
}

TEST(a_fault_in_mid_step_slows_what_is_left)
{
    const char *call = "ranks 2\nprogram 0-1\nallreduce " GB "\n";
    json_t *step = replay(HOSTS " --fault nic-slow:node=1,gbps=2,at=0.25", call);
    assert_near(number(step, "step_s"), 0.25 + 0.75 * 4, 1e-6);
    assert_near(number(step, "healthy_step_s"), 1, 1e-6);
    assert_near(number(replay(HOSTS " --fault gpu-slow:node=1,factor=3,at=0.5",
                              "ranks 2\nprogram 0-1\ncompute 1s\ncompute 1s\n"),
                       "step_s"),
                0.5 + 1.5 * 3, 1e-9);
    assert_mentions(string(replay(HOSTS " --fault nic-slow:node=1,at=5", call), "warnings"),
                    "has ended by then");
}

TEST(planning_again_after_a_fault_wins_back_most_of_it)
{
    const char *cluster = "--node h100 --nodes 4 --algo best --fault nic-slow:node=1,nic=0,gbps=100,at=0.001";
    const char *body = "program 0-31\ncompute 2ms\nallreduce 4G\n";
    json_t *kept = replay(cluster, body);
    ck_assert_double_gt(number(kept, "step_s"), 2.5 * number(kept, "healthy_step_s"));
    ck_assert_double_lt(number(replay(text_of("%s --replan", cluster), body), "step_s"),
                        1.25 * number(kept, "healthy_step_s"));
}

TEST(a_saved_plan_serves_the_groups_of_its_size)
{
    const char *plan = scratch_file("plan.xml", NULL);
    const double planned_us =
        number(answer("plan --node a100 --sizes 4K --no-advice --output %s", plan), "results.0.time_us");
    json_t *step = replay(text_of("--node a100 --nodes 2 --plan %s", plan),
                          "group tp 0-7 8-15\nprogram 0-15\nallreduce 4K tp\n");
    assert_near(number(step, "step_s") / FC_US, planned_us, 1e-9);
    assert_near(number(step, "nccl_step_s") / FC_US, time_us("--node a100 --sizes 4K"), 1e-9);
}

/* The second stage waits 1 s for its data to be made and 1 s while it comes; the first then waits for the end.
 */
TEST(waiting_for_another_stage_is_bubble)
{
    json_t *step = replay(HOSTS, "ranks 2\ngroup pp 0-1\nprogram 0\ncompute 1s\nsend " GB
                                 " pp to=+1\nprogram 1\nrecv " GB " pp from=-1\ncompute 1s\n");
    assert_near(number(step, "step_s"), 3, 1e-6);
    assert_near(number(step, "bubble_s"), 1, 1e-6);
    assert_near(number(step, "exposed_s.pp"), 1, 1e-6);
}

TEST(stages_that_wait_while_only_gradients_move_are_not_in_a_bubble)
{
    json_t *step =
        replay(HOSTS, "ranks 4\ngroup dp 0-1 2-3\ngroup pp 0,2 1,3\nprogram 0-1\ncompute 1s\nallreduce " GB
                      " dp\nprogram 2-3\ncompute 500ms\n");
    assert_near(number(step, "exposed_s.dp"), 1, 1e-6);
    assert_near(number(step, "bubble_s"), 0.25, 1e-6);
}

TEST(ranks_in_step_take_the_time_that_following_each_gives)
{
    static const char *const cases[] = {
        "--node h100 --nodes 8 --tp 4 --pp 2 --vp 2 --zero 1",
        "--node a100 --nodes 4 --tp 2 --cp 2 --pp 2 --zero 3",
        "--node a100 --nodes 4 --nics 2 --tp 2 --cp 2 --pp 2 --zero 3",
        "--node h100 --nodes 8 --tp 8 --pp 4 --zero 1 --fault gpu-slow:node=3,gpu=1",
        "--node a100 --nodes 8 --wiring tor --radix 32 --taper 8 --placement random --tp 8 --pp 2 --zero 1",
    };
    for (int32_t i = 0; i < FC_COUNT(cases); i++) {
        const char *command = text_of("replay --model llama3-8b --seq 2048 --global-batch 16 %s", cases[i]);
        json_t *quick = answer("%s", command);
        assert_near(parts_s(quick), number(quick, "step_s"), 1e-9);
        assert_near(number(quick, "step_s"), number(answer("%s --every-rank --threads 1", command), "step_s"),
                    1e-9);
    }
}

TEST(a_deadlock_names_its_ranks_and_calls)
{
    const char *crossed = refusal(
        "replay " HOSTS " --trace %s",
        workload(
            "crossed.txt",
            "ranks 2\nprogram 0\nsend 1M to=1\nrecv 1M from=1\nprogram 1\nsend 1M to=0\nrecv 1M from=0\n"));
    assert_mentions(crossed, "rank 0 is at send of 1 MiB to rank 1 on world");
    assert_mentions(crossed, "rank 1 is at send of 1 MiB to rank 0");
    assert_mentions(crossed, "crossed.txt:7");
    assert_mentions(
        refusal("replay " HOSTS " --trace %s",
                workload("mixed.txt", "ranks 2\nprogram 0\nallreduce 1M\nprogram 1\nallgather 1M\n")),
        "rank 1 is at allgather");
}

TEST(the_timeline_has_each_operation_at_its_time)
{
    const char *path = scratch_file("timeline.json", NULL);
    replay(text_of(HOSTS " --timeline %s", path),
           "ranks 2\nprogram 0-1\ncompute 1s name=a\"b\nallreduce " GB "\n");
    json_t *events = field(shell_json("cat %s", path), "traceEvents");
    ck_assert_str_eq(string(events, "2.name"), "a\"b");
    assert_near(number(events, "3.ts"), 1e6, 1e-9);
    assert_near(number(events, "3.dur"), 1e6, 1e-6);
}

TEST(what_replay_cannot_do_is_refused)
{
    const char *path = workload("step.txt", "ranks 32\nprogram 0-31\nallreduce 1M\n");
    assert_mentions(refusal("replay " HOSTS), "--trace FILE or --model");
    assert_mentions(refusal("replay " HOSTS " --trace %s", path), "give it more nodes");
    assert_mentions(refusal("replay " HOSTS " --trace %s --tp 2", path), "keep one");
    assert_mentions(refusal("replay --recorded --trace %s", path), "no recorded time");
    assert_mentions(refusal("replay " HOSTS " --job '--trace %s'", path), "--use-nodes");
    assert_mentions(refusal("replay --node h100 --nodes 8 --job '--trace %s --hosts node[0-3]' --job '--trace "
                            "%s --hosts node[3-6]'",
                            path, path),
                    "earlier job");
}

TEST(planning_wins_back_a_taper_that_only_all_groups_together_fill)
{
    const char *cluster = "--node a100 --nodes 32 --radix 32 --pod 16 --pod-taper 4";
    GString *groups = g_string_new("group dp");
    for (int32_t rank = 0; rank < 256; rank++)
        g_string_append_printf(groups, "%c%d", rank % 32 ? ',' : ' ', rank % 32 * 8 + rank / 32);
    const char *body =
        text_of("%s\nprogram 0-255\nreducescatter 1G dp\n", (char *)keep(g_string_free(groups, FALSE), g_free));
    json_t *planned = replay(text_of("%s --placement random --algo best", cluster), body);
    ck_assert_double_gt(number(planned, "nccl_step_s"), 1.5 * number(planned, "step_s"));
    ck_assert_double_le(number(planned, "step_s"), 1.01 * number(replay(cluster, body), "step_s"));
}
