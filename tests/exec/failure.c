#include <signal.h>

#include "exec/launch/socket.h"
#include "tests/exec/ranks.h"

#define RANKS 3
#define TIMEOUT_S 1.0
/* A hang is what is tested for; a busy machine may take a while to end processes. */
#define HANG_S 20

/* Many short sizes, so that a random moment may fall in setting up, timing, checking or tearing down. */
static const char *endless_options(int32_t round)
{
    g_autoptr(GString) sizes = g_string_new("8");
    for (int32_t i = 0; i < 300; i++)
        g_string_append(sizes, ",1M,8");
    return text_of("--node host --nodes %d --transport %s --algo %s -n %d --sizes %s --timeout %g", RANKS,
                   round % 2 ? "tcp" : "shm", round % 3 ? "ring" : "tree", round % 5 ? 10 : 100000000,
                   sizes->str, TIMEOUT_S);
}

static void assert_blames(Process process, int32_t victim, int signal)
{
    const int32_t status = await_end(process, HANG_S);
    const char *message = strstr(read_file(process.log), "fabricast: ");
    ck_assert_msg(status == 3, "it ended with %d: %s", status, message);
    assert_mentions(message, text_of("rank %d %s", victim, signal == SIGSTOP ? "has been silent" : "was"));
}

static void signal_local_rank(int32_t round, int32_t victim, int signal, gulong delay_us)
{
    const Process run = start_run("", endless_options(round));
    GPid ranks[RANKS];
    for (int32_t rank = 0; rank < RANKS; rank++)
        ranks[rank] = pid_of_rank(run, rank);
    g_usleep(delay_us);
    ck_assert_int_eq(kill(ranks[victim], signal), 0);
    assert_blames(run, victim, signal);
    for (int32_t rank = 0; rank < RANKS; rank++)
        ck_assert_int_ne(kill(ranks[rank], 0), 0);
}

static void signal_launched_rank(int32_t round, int32_t victim, int signal, gulong delay_us)
{
    const int32_t port = free_port();
    Process ranks[RANKS];
    for (int32_t rank = 0; rank < RANKS; rank++)
        ranks[rank] = start_rank(rank, RANKS, port, "", endless_options(round));
    await_output(ranks[0], "(elements)");
    g_usleep(delay_us);
    ck_assert_int_eq(kill(ranks[victim].pid, signal), 0);
    for (int32_t rank = 0; rank < RANKS; rank++)
        if (rank != victim)
            assert_blames(ranks[rank], victim, signal);
    (void)kill(ranks[victim].pid, SIGCONT);
    ck_assert_int_eq(await_end(ranks[victim], HANG_S), signal == SIGSTOP ? 3 : 128 + signal);
}

static const char *named_memory(void)
{
    return shell_run("ls -A /dev/shm | grep -i fabricast; ipcs -m | wc -l").out;
}

SLOW_TEST(killing_or_stopping_a_rank_at_50_random_moments_leaves_no_hang_and_no_leftover)
{
    const char *before = fc_intern_string(named_memory());
    FcRandom random = {.seed = 4};
    for (int32_t round = 0; round < SWEPT(50); round++) {
        const int32_t victim = fc_random_below(&random, RANKS);
        const int signal = fc_random_below(&random, 2) ? SIGKILL : SIGSTOP;
        const gulong delay_us = (gulong)fc_random_below(&random, 100000);
        (fc_random_below(&random, 2) ? signal_local_rank : signal_launched_rank)(round, victim, signal,
                                                                                 delay_us);
        release_kept();
    }
    ck_assert_str_eq(named_memory(), before);
}

TEST(local_ranks_die_with_the_process_that_started_them_even_if_stopped)
{
    const Process run = start_run("", endless_options(0));
    const GPid ranks[] = {pid_of_rank(run, 0), pid_of_rank(run, 1)};
    ck_assert(kill(ranks[0], SIGSTOP) == 0 && kill(run.pid, SIGKILL) == 0);
    await_end(run, HANG_S);
    for (const double end_s = fc_now_s() + HANG_S; !is_gone(ranks[0]) || !is_gone(ranks[1]); g_usleep(2000))
        ck_assert(fc_now_s() < end_s);
}

SLOW_TEST(a_job_that_is_suspended_whole_goes_on_afterwards)
{
    const Process run = start_run("", "--node host --nodes 2 --sizes 8,16M -n 10 --timeout 1");
    const GPid all[] = {run.pid, pid_of_rank(run, 0), pid_of_rank(run, 1)};
    for (int32_t i = 0; i < FC_COUNT(all); i++)
        ck_assert_int_eq(kill(all[i], SIGSTOP), 0);
    g_usleep(1500000);
    for (int32_t i = 0; i < FC_COUNT(all); i++)
        (void)kill(all[i], SIGCONT);
    ck_assert_msg(await_end(run, HANG_S) == 0, "%s", read_file(run.log));
}

TEST_WITH("threads/libcuda.so.1", a_kernel_that_waits_for_a_dead_peer_is_called_off)
{
    static const char *const protocols[] = {"simple", "ll", "ll128"};
    for (int32_t i = 0; i < FC_COUNT(protocols); i++) {
        const int32_t port = free_port();
        const char *variables = text_of("LD_LIBRARY_PATH=%s", build_path("threads"));
        const char *options =
            text_of("--node h100 --gpus-per-node 2 --device cuda --algo ring --proto %s --channels 1 "
                    "--sizes 1M -n 1000000 --timeout 20",
                    protocols[i]);
        const Process ranks[] = {start_rank(0, 2, port, variables, options),
                                 start_rank(1, 2, port, variables, options)};
        await_output(ranks[0], "(elements)");
        g_usleep(200000);
        ck_assert_int_eq(kill(ranks[1].pid, SIGKILL), 0);
        assert_blames(ranks[0], 1, SIGKILL);
        await_end(ranks[1], HANG_S);
    }
}

static void assert_run_error(const char *options, const char *reason)
{
    const ShellRun run = shell_run("fabricast run %s", options);
    ck_assert_msg(run.status == 3 && !*run.out, "%s ended with %d: %s", options, run.status, run.err);
    assert_mentions(run.err, reason);
}

TEST(what_was_asked_for_and_is_missing_is_an_error_and_no_fallback)
{
    g_setenv("CUDA_VISIBLE_DEVICES", "", TRUE);
    assert_run_error("--node host --nodes 2 --device cuda", "--device cuda cannot be used");
    assert_run_error("--node host --nodes 2 --device nccl", "--device nccl cannot be used");
    assert_run_error("--node host --nodes 2 --transport verbs --adapters none0",
                     "--transport verbs cannot be used");
    assert_run_error("--node host --nodes 2 --transport tcp --adapters none0", "no interface \"none0\"");
    assert_run_error("--node host --nodes 64 --sizes 8,1T", "too little memory: the 64 ranks");
}

TEST(a_full_disk_ends_the_ranks_too)
{
    const ShellRun run = shell_run("fabricast run --node host --nodes 2 -n 100000000 >/dev/full");
    ck_assert_int_eq(run.status, 3);
    assert_mentions(run.err, "standard output");
}
