#include "tests/exec/ranks.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "exec/launch/listener.h"
#include "exec/launch/socket.h"

#define OUTPUT_TIMEOUT_S 60

static void die_with_test(G_GNUC_UNUSED gpointer nothing)
{
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
}

Process start_run(const char *variables, const char *options)
{
    static int32_t started;
    Process process = {.log = scratch_file(text_of("%d.log", started++), "")};
    const char *line =
        text_of("exec env %s '%s' run %s >%s 2>&1", variables, program_path(), options, process.log);
    ck_assert(g_spawn_async(NULL, (char *[]){"/bin/sh", "-c", (char *)line, NULL}, NULL,
                            G_SPAWN_DO_NOT_REAP_CHILD, die_with_test, NULL, &process.pid, NULL));
    return process;
}

Process start_rank(int32_t rank, int32_t ranks, int32_t port, const char *variables, const char *options)
{
    return start_run(
        text_of("RANK=%d WORLD_SIZE=%d MASTER_ADDR=127.0.0.1 MASTER_PORT=%d %s", rank, ranks, port, variables),
        options);
}

int32_t free_port(void)
{
    g_autoptr(FcListener) listener = fc_listener_new(fc_address_loopback(), 1, false);
    return fc_listener_port(listener);
}

void await_output(Process process, const char *text)
{
    for (const double end_s = fc_now_s() + OUTPUT_TIMEOUT_S; !strstr(read_file(process.log), text);
         g_usleep(5000))
        if (fc_now_s() > end_s || is_gone(process.pid))
            assert_mentions(read_file(process.log), text);
}

int32_t await_end(Process process, double limit_s)
{
    int status = 0;
    for (const double end_s = fc_now_s() + limit_s; waitpid(process.pid, &status, WNOHANG) == 0; g_usleep(2000))
        if (fc_now_s() > end_s)
            ck_abort_msg("a rank hangs: %.2000s", read_file(process.log));
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

GPid pid_of_rank(Process printer, int32_t rank)
{
    const char *label = text_of("Rank %2d Group  0 Pid", rank);
    await_output(printer, "(elements)");
    return (GPid)g_ascii_strtoll(strstr(read_file(printer.log), label) + strlen(label), NULL, 10);
}

bool is_gone(GPid pid)
{
    g_autofree char *state = NULL;
    return !g_file_get_contents(text_of("/proc/%d/stat", pid), &state, NULL, NULL) || strstr(state, ") Z ");
}
