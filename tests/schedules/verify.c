#include "schedules/verify.h"
#include "tests/support.h"

enum {
    MOST_RANKS = 40
};

static FcVerifier *new_verifier(void)
{
    return keep(fc_verifier_new(), (GDestroyNotify)fc_verifier_free);
}

/* Proves every algorithm and collective that the job accepts, and notes which those were. */
static void prove_all(const char *options, uint32_t *proved)
{
    static const int64_t sizes[] = {0, 1, 1003, FC_MIB + 52};
    const FcJob *job = job_of(options);
    FcVerifier *verifier = new_verifier();
    FcPlanner *planner = planner_of(job, FC_ALLREDUCE);
    for (FcCollective collective = FC_ALLREDUCE; collective < FC_COLLECTIVE_COUNT; collective++) {
        for (FcAlgorithmId algorithm = FC_TREE; algorithm < FC_ALGORITHM_COUNT; algorithm++) {
            if (!fc_algorithm_check(algorithm, planner->graphs, collective, NULL))
                continue;
            g_autoptr(FcLayout) layout =
                fc_algorithm_build(algorithm, planner->graphs, collective, 0, FC_ORDER_PACKED);
            for (int32_t i = 0; i < FC_COUNT(sizes); i++) {
                /* Protocols take turns, and chunks are small enough for the FIFOs to fill. */
                const FcProtocol turn = (FcProtocol)((job->rank_count + i) % FC_PROTOCOL_COUNT);
                const FcProtocol protocol =
                    fc_algorithms[algorithm]->protocols & FC_BIT(turn) ? turn : FC_PROTOCOL_SIMPLE;
                const int32_t channels = MIN(FC_LEN(layout->channels), 16);
                const FcRecipe recipe = {algorithm, protocol, channels, 8 * FC_KIB, FC_ORDER_PACKED};
                const FcSchedule schedule = fc_sizing_schedule(&planner->sizing, layout, &recipe, sizes[i]);
                g_autoptr(GError) error = NULL;
                ck_assert_msg(fc_verify(verifier, &schedule, &error), "%s, %s %s at %" PRId64 ": %s", options,
                              fc_algorithm_names[algorithm], fc_collective_names[collective], sizes[i],
                              error ? error->message : "");
            }
            *proved |= FC_BIT(algorithm);
        }
    }
    release_kept();
}

/* A cluster of H100 nodes that hold the given numbers of GPUs. */
static const char *uneven_cluster(const int32_t *gpus, int32_t nodes)
{
    g_autoptr(GString) text = g_string_new("<cluster format='1' sharp='true' placement='random'>");
    for (int32_t count = 1; count <= 8; count++)
        g_string_append_printf(text,
                               "<set name='node.n%d.like' value='h100'/><set name='node.n%d.gpus' value='%d'/>",
                               count, count, count);
    for (int32_t i = 0; i < nodes; i++)
        g_string_append_printf(text, "<nodes node='n%d' nics='%d'/>", gpus[i], MAX(1, gpus[i] - i % 2));
    return scratch_file("uneven.xml", text_of("%s</cluster>", text->str));
}

TEST(every_algorithm_verifies_at_1_to_40_ranks_on_regular_clusters)
{
    uint32_t proved = 0;
    for (int32_t ranks = 1; ranks <= MOST_RANKS; ranks++) {
        int32_t widest = 8;
        while (ranks % widest != 0)
            widest--;
        prove_all(text_of("--node h100 --sharp --nodes %d --gpus-per-node 1", ranks), &proved);
        prove_all(text_of("--node h100 --sharp --nodes %d --gpus-per-node %d", ranks / widest, widest),
                  &proved);
        prove_all(text_of("--node gb200 --nodes %d --gpus-per-node 1", ranks), &proved);
    }
    ck_assert_uint_eq(proved, FC_BIT(FC_ALGORITHM_COUNT) - 1);
}

TEST(every_algorithm_verifies_at_1_to_40_ranks_on_irregular_clusters)
{
    uint32_t proved = 0;
    for (int32_t ranks = 1; ranks <= MOST_RANKS; ranks++) {
        FcRandom random = {.seed = (uint64_t)ranks};
        int32_t gpus[MOST_RANKS];
        int32_t nodes = 0;
        for (int32_t left = ranks; left > 0; left -= gpus[nodes++]) {
            const int32_t wanted = 3 + fc_random_below(&random, 6);
            gpus[nodes] = MIN(wanted, left);
        }
        prove_all(uneven_cluster(gpus, nodes), &proved);
    }
    prove_all("--node a100 --nodes 5 --sharp --fault nic-down:node=2,nic=3 --fault nvlink-off:node=4,gpu=1",
              &proved);
    prove_all("--node gb200 --nodes 8 --domain 6 --sharp", &proved);
    prove_all("--node v100 --nodes 3 --nics 3", &proved);
    ck_assert_uint_eq(proved, FC_BIT(FC_ALGORITHM_COUNT) - 1);
}

/* A one-channel schedule whose lanes are all written out, so that their steps can be tampered with. */
static FcSchedule written_out(const char *options, FcCollective collective, FcAlgorithmId algorithm)
{
    FcPlanner *planner = planner_of(job_of(options), collective);
    const FcRecipe recipe = {algorithm, FC_PROTOCOL_SIMPLE, 1, 512, FC_ORDER_PLACED};
    FcSchedule schedule;
    ck_assert(fc_planner_schedule(planner, &recipe, (int64_t)planner->job->rank_count * 1200, &schedule, NULL));
    const FcChannel *channel = fc_layout_channel(schedule.layout, 0);
    for (int32_t i = 0; i < FC_LEN(channel->lanes); i++) {
        FcLane *lane = &FC_ITEMS(channel->lanes, FcLane)[i];
        const FcCut cut = fc_schedule_cut(&schedule, 0, lane->phase);
        lane->lists = keep(fc_step_lists_new(lane, &cut), (GDestroyNotify)fc_step_lists_free);
        lane->pattern = &fc_pattern_explicit;
    }
    return schedule;
}

static const char *flaw_of(const FcSchedule *schedule)
{
    g_autoptr(FcVerifier) verifier = fc_verifier_new();
    g_autoptr(GError) error = NULL;
    if (fc_verify(verifier, schedule, &error))
        return NULL;
    ck_assert_int_eq(error->code, FC_ERROR_CHECK);
    return text_of("%s", error->message);
}

/* A step depends on the one before it if both take from a FIFO or both give to one, since messages keep their
 * order. A switch is the exception: it touches no memory, so its steps are all the same. */
static bool depends_on(const FcStep *step, const FcStep *before)
{
    const bool both_receive = step->ins[0].place == FC_PEER && before->ins[0].place == FC_PEER;
    const bool both_send = step->outs[step->out_count - 1].place == FC_PEER &&
                           before->outs[before->out_count - 1].place == FC_PEER;
    return (both_receive || both_send) && step->member != FC_SWITCH;
}

static int32_t tamper_with_each_step(const FcSchedule *schedule, GPtrArray *steps)
{
    int32_t moved = 0;
    for (int32_t i = 0; i < FC_LEN(steps); i++) {
        FcStep *step = g_ptr_array_steal_index(steps, (guint)i);
        ck_assert_msg(flaw_of(schedule), "step %d can be dropped", i);
        if (i > 0 && depends_on(step, steps->pdata[i - 1])) {
            g_ptr_array_insert(steps, i - 1, step);
            ck_assert_msg(flaw_of(schedule), "step %d of %s can be moved up", i,
                          fc_collective_names[schedule->layout->collective]);
            g_ptr_array_steal_index(steps, (guint)i - 1);
            moved++;
        }
        g_ptr_array_insert(steps, i, step);
        g_ptr_array_insert(steps, i, fc_step_duplicate(step));
        ck_assert_msg(flaw_of(schedule), "step %d can be doubled", i);
        g_ptr_array_remove_index(steps, (guint)i);
    }
    return moved;
}

TEST(no_step_can_be_dropped_doubled_or_moved_before_one_it_depends_on)
{
    for (FcAlgorithmId algorithm = FC_TREE; algorithm < FC_ALGORITHM_COUNT; algorithm++) {
        for (FcCollective collective = FC_ALLREDUCE; collective < FC_COLLECTIVE_COUNT; collective++) {
            if (!(fc_algorithms[algorithm]->collectives & FC_BIT(collective)))
                continue;
            const FcSchedule schedule =
                written_out(algorithm == FC_PAT ? "--node h100 --nodes 6 --gpus-per-node 1"
                                                : "--node h100 --nodes 3 --gpus-per-node 2 --sharp",
                            collective, algorithm);
            const FcChannel *channel = fc_layout_channel(schedule.layout, 0);
            int32_t moved = 0;
            for (int32_t lane = 0; lane < FC_LEN(channel->lanes); lane++) {
                const GPtrArray *workers = fc_channel_lane(channel, lane)->lists->workers;
                for (int32_t worker = 0; worker < FC_LEN(workers); worker++)
                    moved += tamper_with_each_step(&schedule, workers->pdata[worker]);
            }
            ck_assert_int_gt(moved, 0);
            ck_assert_ptr_null(flaw_of(&schedule));
            release_kept();
        }
    }
}

TEST(a_ring_that_receives_before_anyone_sends_is_a_deadlock)
{
    const FcSchedule schedule = written_out("--node h100 --gpus-per-node 3", FC_ALLGATHER, FC_RING);
    const GPtrArray *workers = fc_channel_lane(fc_layout_channel(schedule.layout, 0), 0)->lists->workers;
    for (int32_t worker = 0; worker < FC_LEN(workers); worker++)
        g_ptr_array_insert(workers->pdata[worker], 0, g_ptr_array_steal_index(workers->pdata[worker], 1));
    assert_mentions(flaw_of(&schedule), "deadlock");
}

TEST(a_ring_needs_room_for_two_chunks_in_each_fifo)
{
    FcSchedule schedule = written_out("--node h100 --gpus-per-node 4", FC_ALLREDUCE, FC_RING);
    schedule.fifo_depth = 2;
    ck_assert_ptr_null(flaw_of(&schedule));
    schedule.fifo_depth = 1;
    assert_mentions(flaw_of(&schedule), "room to send");
}

TEST(stages_that_do_not_wait_for_each_other_are_a_race)
{
    const FcSchedule schedule = written_out("--node h100", FC_ALLREDUCE, FC_NVLS);
    FC_ITEMS(fc_layout_channel(schedule.layout, 0)->lanes, FcLane)[1].stage = 0;
    ck_assert_ptr_nonnull(flaw_of(&schedule));
}

TEST(a_long_ring_that_visits_one_rank_twice_is_refuted_though_its_twin_was_proved)
{
    FcPlanner *planner = planner_of(job_of("--node h100 --nodes 64"), FC_ALLREDUCE);
    FcSchedule schedule;
    ck_assert(fc_planner_schedule(planner, &(FcRecipe){FC_RING, FC_PROTOCOL_SIMPLE, 16, 0, FC_ORDER_PLACED},
                                  FC_GIB, &schedule, NULL));
    ck_assert_ptr_null(flaw_of(&schedule));
    int32_t *ranks = (int32_t *)fc_channel_lane(fc_layout_channel(schedule.layout, 5), 0)->ranks;
    ranks[100] = ranks[300];
    assert_mentions(flaw_of(&schedule), "channel 5");
}
