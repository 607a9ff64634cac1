#include "schedules/algorithms/double_tree.h"
#include "schedules/program.h"
#include "tests/support.h"

/* The bytes that the worker's steps really give to one of its connections. */
static double bytes_in_steps(const FcWorker *worker, int32_t out, const FcCut *cut, FcStep *step)
{
    const FcPattern *pattern = worker->lane->pattern;
    double bytes = 0;
    for (int64_t index = 0; index < pattern->steps(worker->lane, cut, worker->index); index++) {
        pattern->step(worker->lane, cut, worker->index, index, step);
        for (int32_t i = 0, peer = 0; i < step->out_count; i++)
            if (step->outs[i].place == FC_PEER && peer++ == out)
                bytes += (double)fc_step_bytes(step, step->outs[i].piece);
    }
    return bytes;
}

TEST(a_footprint_is_the_sum_of_the_steps)
{
    for (uint64_t seed = 0; seed < 60; seed++) {
        RandomCase sample = random_case(seed);
        FcSchedule schedule;
        ck_assert(fc_planner_schedule(sample.planner, &sample.outcome.recipe,
                                      MIN(sample.outcome.bytes, 16 * FC_MIB), &schedule, NULL));
        const FcChannel *channel = fc_layout_channel(schedule.layout, 0);
        g_autoptr(FcProgram) program = fc_program_new(channel, 0, FC_LEN(channel->lanes));
        g_autoptr(FcStep) step = fc_step_new(program->largest_lane);
        for (int32_t i = 0; i < program->connection_count; i++) {
            const FcWorker *worker = &program->workers[program->connections[i].from];
            const FcCut cut = fc_schedule_cut(&schedule, 0, worker->lane->phase);
            const double footprint =
                fc_connection_weight(program, &program->connections[i]) * (double)cut.share.bytes;
            /* Parts are equal to within 16 bytes each. */
            const double slack = (double)FC_ALIGNMENT_BYTES * (2 * (double)cut.loops + worker->lane->owners);
            ck_assert_msg(fabs(bytes_in_steps(worker, i - worker->first_out, &cut, step) - footprint) <= slack,
                          "%s", sample.command);
        }
        release_kept();
    }
}

/* The most that any rank sends to other ranks or switches, as a multiple of the whole vector. */
static double max_sent(const char *options, FcCollective collective, FcAlgorithmId algorithm)
{
    const FcJob *job = job_of(options);
    g_autoptr(FcLayout) layout = fc_algorithm_build(&(FcRecipe){.algorithm = algorithm},
                                                    planner_of(job, collective)->graphs, collective, 0, false);
    const FcChannel *channel = fc_layout_channel(layout, 0);
    g_autoptr(FcProgram) program = fc_program_new(channel, 0, FC_LEN(channel->lanes));
    g_autofree double *sent = FC_NEW(double, job->rank_count);
    double max = 0;
    for (int32_t i = 0; i < program->connection_count; i++) {
        const int32_t rank = program->workers[program->connections[i].from].rank;
        if (rank != FC_SWITCH) {
            sent[rank] += fc_connection_weight(program, &program->connections[i]);
            max = MAX(max, sent[rank]);
        }
    }
    return max / fc_collective_blocks(collective, job->rank_count);
}

TEST(ring_allreduce_sends_twice_the_buffer_less_one_share_each_way)
{
    assert_near(max_sent("--node h100 --gpus-per-node 7", FC_ALLREDUCE, FC_RING), 2 * 6 / 7.0, 1e-12);
    assert_near(max_sent("--node h100 --nodes 2", FC_ALLGATHER, FC_RING), 15 / 16.0, 1e-12);
}

TEST(nvls_sends_the_buffer_once_and_a_heads_share)
{
    assert_near(max_sent("--node h100", FC_ALLREDUCE, FC_NVLS), 1 + 1 / 8.0, 1e-12);
    assert_near(max_sent("--node h100", FC_ALLGATHER, FC_NVLS), 1 / 8.0, 1e-12);
}

TEST(pat_sends_no_more_than_a_ring_in_logarithmic_rounds)
{
    const char *options = "--node h100 --nodes 11 --gpus-per-node 1";
    assert_near(max_sent(options, FC_REDUCESCATTER, FC_PAT), 10 / 11.0, 1e-12);
    g_autoptr(FcLayout) layout =
        fc_algorithm_build(&(FcRecipe){.algorithm = FC_PAT}, planner_of(job_of(options), FC_ALLGATHER)->graphs,
                           FC_ALLGATHER, 0, false);
    ck_assert_int_eq(FC_LEN(fc_layout_channel(layout, 0)->phases), 4);
}

TEST(the_double_tree_of_eight_is_nccls)
{
    static const int32_t parents[2][8] = {{-1, 2, 4, 2, 0, 6, 4, 6}, {1, 3, 1, 7, 5, 3, 5, -1}};
    for (int32_t tree = 0; tree < 2; tree++)
        for (int32_t member = 0; member < 8; member++)
            ck_assert_int_eq(fc_double_tree_link(8, member, tree == 1).parent, parents[tree][member]);
}

TEST(of_an_even_count_no_node_forwards_in_both_trees)
{
    for (int32_t count = 2; count <= 64; count += 2) {
        uint64_t parents[2] = {0};
        for (int32_t i = 0; i < 2 * count; i++) {
            const int32_t parent = fc_double_tree_link(count, i / 2, i % 2 == 1).parent;
            parents[i % 2] |= parent < 0 ? 0 : UINT64_C(1) << parent;
        }
        ck_assert_uint_eq(parents[0] & parents[1], 0);
    }
}

TEST(a_ring_runs_as_nccl_logged_it_on_three_nodes)
{
    static const int32_t logged[] = {0, 7, 6, 5, 4, 3, 2, 1, 8, 15, 14, 13, 12, 11, 10, 9, 16, 23};
    const FcPlanner *planner = planner_of(job_of("--node h100 --nodes 3 --nic-gbps 200"), FC_ALLREDUCE);
    g_autoptr(FcLayout) layout =
        fc_algorithm_build(&(FcRecipe){.algorithm = FC_RING}, planner->graphs, FC_ALLREDUCE, 0, false);
    ck_assert_mem_eq(fc_channel_lane(fc_layout_channel(layout, 0), 0)->ranks, logged, sizeof logged);
}

TEST(an_algorithm_that_cannot_run_says_why)
{
    static const char *const cases[][2] = {
        {"--node h100 --nodes 2 --algo collnetchain", "CollNet needs SHARP switches"},
        {"--node h100 --sharp --algo collnetdirect", "two or more nodes"},
        {"--node gb200 --nodes 36 --sharp --algo collnetchain", "at most 8 GPUs"},
        {"--node a100-quad --nodes 2 --sharp --algo collnetdirect", "NVSwitch"},
        {"--node h100 --nodes 2 --nics 4 --sharp --algo collnetdirect --collective allgather", "its own NIC"},
        {"--node a100 --algo nvls", "NVLink SHARP"},
        {"--node h100 --nodes 2 --algo nvls", "SHARP switches"},
        {"--node h100 --algo nvlstree", "two or more nodes"},
        {"--node h100 --algo nvls --proto ll", "only simple"},
        {"--node h100 --algo nvls --nccl 2.16.5", "2.17"},
        {"--node h100 --nodes 2 --algo pat --collective allgather", "one rank a node"},
        {"--node h100 --algo tree --collective broadcast", "does not serve broadcast"},
    };
    for (int32_t i = 0; i < FC_COUNT(cases); i++)
        assert_mentions(refusal("sim %s", cases[i][0]), cases[i][1]);
}
