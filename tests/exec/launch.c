#include <signal.h>

#include "exec/launch/socket.h"
#include "tests/exec/ranks.h"

#define PAIR "--node host --nodes 2 --sizes 100001 -n 2 --transport tcp --timeout 20"
#define LIMIT_S 60

static void assert_ran(Process printer, Process other)
{
    ck_assert_msg(await_end(printer, LIMIT_S) == 0, "%s", read_file(printer.log));
    ck_assert_int_eq(await_end(other, LIMIT_S), 0);
    assert_mentions(read_file(printer.log), "Out of bounds values : 0 OK");
    ck_assert_str_eq(read_file(other.log), "");
}

TEST(ranks_started_by_hand_meet_in_any_order_and_only_rank_0_prints)
{
    const int32_t port = free_port();
    const char *options =
        "--node h100 --gpus-per-node 2 --nodes 2 -g 2 --device host --sizes 100001 -n 2 --env NCCL_X=1";
    const Process second = start_rank(1, 2, port, "", options);
    g_usleep(100000);
    const Process first = start_rank(0, 2, port, "", options);
    assert_ran(first, second);
    ck_assert_int_eq(pid_of_rank(first, 3), second.pid);
    assert_mentions(read_file(first.log), "transport: shm");
}

TEST_WITH("mpirun", mpirun_starts_a_job)
{
    json_t *result =
        shell_json("mpirun --allow-run-as-root --oversubscribe -n 3 '%s' run --node host --nodes 3 "
                   "--transport tcp --sizes 100001 -n 2 --json",
                   program_path());
    ck_assert(number(result, "ranks") == 3 && number(result, "results.0.wrong") == 0);
}

TEST(slurm_steps_are_ranks_and_batch_scripts_are_not)
{
    const char *step = text_of("MASTER_PORT=%d SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=2 "
                               "SLURM_STEP_NODELIST=n[07] PMI_SIZE=2 PMI_RANK=0",
                               free_port());
    const Process first = start_run(text_of("%s SLURM_PROCID=0", step), PAIR);
    assert_ran(first, start_run(text_of("%s SLURM_PROCID=1", step), PAIR));
    ck_assert(number(shell_json("SLURM_JOB_ID=7 SLURM_PROCID=0 SLURM_NTASKS=4 fabricast run " PAIR " --json"),
                     "ranks") == 2);
}

static void assert_refused(const char *variables, const char *options, const char *reason)
{
    const ShellRun run = shell_run("%s fabricast run %s", variables, options);
    ck_assert_msg(run.status == 2, "%s %s: %d %s", variables, options, run.status, run.err);
    assert_mentions(run.err, reason);
}

TEST(a_job_that_cannot_be_right_is_refused_before_it_starts)
{
    assert_refused("RANK=0", PAIR, "WORLD_SIZE is not set");
    assert_refused("RANK=2 WORLD_SIZE=2", PAIR, "RANK=2 is no whole number from 0 to 1");
    assert_refused("RANK=0 WORLD_SIZE=2", PAIR, "MASTER_ADDR is not set");
    assert_refused("RANK=0 WORLD_SIZE=2 MASTER_ADDR=localhost MASTER_PORT=x", PAIR, "MASTER_PORT=x");
    assert_refused("RANK=0 WORLD_SIZE=3 MASTER_ADDR=localhost MASTER_PORT=9", PAIR, "3 processes");
    assert_refused("OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=2 OMPI_COMM_WORLD_LOCAL_SIZE=1", PAIR,
                   "mpirun -x");
    assert_refused("", "--node host --nodes 65", "at most 64");
    assert_refused("", "--node host --nodes 3 -g 2", "does not divide");
    assert_refused("", "--node host -d int8", "int32");
    assert_refused("", "--node host -o avg", "sum");
    assert_refused("", PAIR " --collective allgather -o max", "--op has no effect");
    assert_refused("", PAIR " -r 1", "--root has no effect");
    assert_refused("", PAIR " --gid-index 3", "--gid-index has no effect");
    assert_refused("", PAIR " --traffic-class 106", "--traffic-class has no effect");
    assert_refused("", "--node host --nodes 2 --sizes 8 --adapters lo", "--adapters has no effect");
    assert_refused("", "--node host -n 0", "--iters");
    assert_refused("", "--node host --nodes 2 --collective reduce -r 2", "--root");
}

static void assert_plans_differ(const char *one, const char *other)
{
    const int32_t port = free_port();
    const Process ranks[] = {start_rank(0, 2, port, "", one), start_rank(1, 2, port, "", other)};
    for (int32_t rank = 0; rank < 2; rank++) {
        ck_assert_int_eq(await_end(ranks[rank], LIMIT_S), 3);
        ck_assert(g_str_has_prefix(read_file(ranks[rank].log), "fabricast: rank 1 holds another plan"));
    }
}

TEST(ranks_with_different_plans_all_stop_before_data_moves)
{
    static const char *const differences[] = {"--algo tree", "--channels 1", "-d half", "-n 3",
                                              "--transport shm"};
    for (int32_t i = 0; i < FC_COUNT(differences); i++)
        assert_plans_differ(PAIR " --algo ring", text_of(PAIR " --algo ring %s", differences[i]));
}

TEST(ranks_with_different_msccl_files_stop_too)
{
    const char *path = "tests/data/msccl-pair.xml";
    const char *other = scratch_file(
        "other.xml", with_replaced(read_file(path), "<tb id=\"2\" send=\"-1\" recv=\"-1\" chan=\"0\"",
                                   "<tb id=\"2\" send=\"-1\" recv=\"-1\" chan=\"1\""));
    assert_plans_differ(text_of(PAIR " --plan %s", path), text_of(PAIR " --plan %s", other));
}

TEST(a_rank_with_another_key_is_turned_away_and_the_job_waits_for_the_right_one)
{
    const int32_t port = free_port();
    const Process first = start_rank(0, 2, port, "FABRICAST_JOB_KEY=right", PAIR);
    static const char *const others[] = {"FABRICAST_JOB_KEY=wrong", ""};
    for (int32_t i = 0; i < FC_COUNT(others); i++) {
        const Process stranger = start_rank(1, 2, port, others[i], PAIR);
        ck_assert_int_eq(await_end(stranger, LIMIT_S), 3);
        assert_mentions(read_file(stranger.log), "has another job key");
    }
    assert_ran(first, start_rank(1, 2, port, "FABRICAST_JOB_KEY=right", PAIR));
}

TEST(a_rank_that_never_comes_is_named)
{
    const Process first = start_rank(0, 2, free_port(), "", PAIR " --timeout 0.5");
    const Process lonely = start_rank(1, 2, free_port(), "", PAIR " --timeout 0.5");
    ck_assert_int_eq(await_end(first, LIMIT_S), 3);
    ck_assert_int_eq(await_end(lonely, LIMIT_S), 3);
    assert_mentions(read_file(first.log), "rank 1 did not join");
    assert_mentions(read_file(lonely.log), "rank 0 does not answer at 127.0.0.1");
}

/* Returns a connection to a loopback port on which `bytes` of noise have been sent, or -1. */
static int stray(int32_t port, size_t bytes)
{
    static const char noise[4096] = "GET / HTTP/1.0\r\n\r\n";
    int descriptor = fc_socket_connect(fc_address_with_port(fc_address_loopback(), port), NULL);
    struct pollfd writable = {descriptor, POLLOUT, 0};
    if (poll(&writable, 1, 1000) != 1 || send(descriptor, noise, bytes, MSG_NOSIGNAL) < 0)
        fc_close(&descriptor);
    return descriptor;
}

TEST(stray_connections_to_the_bootstrap_root_are_dropped_and_the_run_goes_on)
{
    const int32_t port = free_port();
    const Process first = start_rank(0, 2, port, "", PAIR);
    while (stray(port, 0) < 0)
        g_usleep(5000);
    for (size_t i = 0; i < 300; i++) {
        int descriptor = stray(port, i % 3 == 0 ? 0 : i % 3 == 1 ? 18 : 4096);
        ck_assert_int_ge(descriptor, 0);
        if (i % 5 == 0)
            fc_close(&descriptor);
    }
    assert_ran(first, start_rank(1, 2, port, "", PAIR));
}

/* The addresses, as the kernel lists them, at which a process listens. */
static GPtrArray *listeners_of(GPid pid)
{
    const ShellRun run =
        shell_run("ls -l /proc/%d/fd | sed -n 's/.*socket:.\\([0-9]*\\).*/\\1/p' | "
                  "awk 'NR == FNR { own[$1]; next } $4 == \"0A\" && $10 in own { print $2 }' - "
                  "/proc/net/tcp /proc/net/tcp6",
                  pid);
    GPtrArray *addresses = keep(g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    for (char **line = keep(g_strsplit(run.out, "\n", -1), (GDestroyNotify)g_strfreev); *line && **line; line++)
        g_ptr_array_add(addresses, *line);
    return addresses;
}

/* Ranks listen only while they connect for a size, so one is held up there by stopping its peer. */
SLOW_TEST(a_local_run_listens_on_loopback_only_and_drops_strays_at_its_data_ports)
{
    g_autoptr(GString) sizes = g_string_new("8");
    for (int32_t i = 0; i < 1500; i++)
        g_string_append(sizes, ",8");
    const Process run =
        start_run("", text_of("--node host --nodes 2 --transport tcp -w 0 -n 1 --sizes %s", sizes->str));
    const GPid ranks[] = {pid_of_rank(run, 0), pid_of_rank(run, 1)};
    int32_t strays = 0;
    while (strays < 3 && kill(ranks[1], SIGSTOP) == 0) {
        g_usleep(5000);
        const GPtrArray *addresses = listeners_of(ranks[0]);
        for (int32_t i = 0; i < FC_LEN(addresses); i++, strays++) {
            const char *address = addresses->pdata[i];
            ck_assert_msg(g_str_has_prefix(address, "0100007F:"), "it listens at %s", address);
            stray((int32_t)g_ascii_strtoll(strchr(address, ':') + 1, NULL, 16), strays == 0 ? 0 : 4096);
        }
        (void)kill(ranks[1], SIGCONT);
        g_usleep(1000);
    }
    ck_assert_int_eq(FC_LEN(listeners_of(run.pid)), 0);
    ck_assert_int_eq(await_end(run, 300), 0);
    ck_assert_int_ge(strays, 3);
}
