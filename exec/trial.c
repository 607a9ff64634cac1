/* Starts a trial's processes on this machine, or joins those that a launcher started. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "exec/launch/hub.h"
#include "exec/launch/job_key.h"
#include "exec/rank.h"

const char *const fc_run_device_names[] = {"host", "cuda", "nccl", NULL};
const char *const fc_transport_names[] = {"shm", "tcp", "verbs", "nccl", NULL};

enum {
    MAX_LOCAL_RANKS = 64
};

G_GNUC_NORETURN static void leave_quietly(G_GNUC_UNUSED const GError *failure)
{
    _exit(FC_ERROR_RUN);
}

/* The parent prints for its children, and they die with it. */
G_GNUC_NORETURN static void be_child(FcTrial trial, pid_t parent, int32_t process, int descriptor,
                                     const FcDigest *token)
{
    int64_t wrong = 0;
    trial.observer.abandon = leave_quietly;
    const bool ok = prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
                    fc_team_run(&trial, process, descriptor, token, fc_rank_run, &wrong, NULL);
    _exit(ok ? 0 : FC_ERROR_RUN);
}

static bool start_children(const FcTrial *trial, FcHub *hub, GArray *children, GError **error)
{
    const pid_t parent = getpid();
    int lines[MAX_LOCAL_RANKS];
    FcDigest token;
    fc_random_secret(&token, sizeof token);
    for (int32_t process = 0; process < trial->job->rank_count / trial->ranks_a_process; process++) {
        int ends[2] = {-1, -1};
        const pid_t child =
            socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
        lines[process] = ends[0];
        for (int32_t i = 0; child == 0 && i <= process; i++)
            fc_close(&lines[i]);
        if (child == 0)
            be_child(*trial, parent, process, ends[1], &token);
        fc_close(&ends[1]);
        fc_hub_seat(hub, process, ends[0]);
        if (child < 0)
            return fc_fail_run(error, "rank %d cannot start: %s; raise the limits that `ulimit -a` shows",
                               process * trial->ranks_a_process, g_strerror(errno));
        g_array_append_val(children, child);
    }
    return true;
}

/* Only the parent learns how a child died. */
static void explain_loss(int32_t rank, int status, GError **error)
{
    if (!WIFSIGNALED(status))
        return;
    g_clear_error(error);
    fc_fail_run(error, "rank %d was killed by signal %d (%s)%s", rank, WTERMSIG(status),
                g_strsignal(WTERMSIG(status)),
                WTERMSIG(status) == SIGKILL ? ", by someone or by the kernel for want of memory" : "");
}

static bool run_locally(const FcTrial *trial, int64_t *wrong, FcWarnings *warnings, GError **error)
{
    if (trial->job->rank_count > MAX_LOCAL_RANKS)
        return fc_fail(
            error,
            "the cluster has %d ranks, and at most %d are started on one machine; use srun or mpirun, "
            "or a part of it with --use-nodes",
            trial->job->rank_count, MAX_LOCAL_RANKS);
    g_autoptr(FcHub) hub = fc_hub_new(trial, warnings);
    g_autoptr(GArray) children = FC_ARRAY_OF(pid_t);
    const bool ok = start_children(trial, hub, children, error) && fc_hub_run(hub, wrong, error);
    /* Either way they have nothing left to do, and the kernel takes back all that they hold. */
    for (int32_t i = 0; i < FC_LEN(children); i++)
        (void)kill(FC_ITEMS(children, pid_t)[i], SIGKILL);
    for (int32_t i = 0; i < FC_LEN(children); i++) {
        int status = 0;
        while (waitpid(FC_ITEMS(children, pid_t)[i], &status, 0) < 0 && errno == EINTR)
            continue;
        if (i == fc_hub_lost_process(hub))
            explain_loss(i * trial->ranks_a_process, status, error);
    }
    return ok;
}

typedef struct {
    const FcTrial *trial;
    const FcLaunchPlace *place;
    FcAddress hub;
    int64_t wrong;
    GError *failure;
} Joiner;

static void *join(void *data)
{
    Joiner *joiner = data;
    FcDigest token;
    const int descriptor = fc_greet(joiner->trial, joiner->place, joiner->hub, &token, &joiner->failure);
    if (descriptor >= 0)
        fc_team_run(joiner->trial, joiner->place->process, descriptor, &token, fc_rank_run, &joiner->wrong,
                    &joiner->failure);
    return NULL;
}

/* A machine's own name often resolves to loopback there, though others reach it by that name. */
static FcAddress where_to_listen(const FcLaunchPlace *place, FcAddress hub)
{
    const bool is_meant = g_hostname_is_ip_address(place->address) || strcmp(place->address, "localhost") == 0;
    return is_meant ? hub : fc_address_anywhere(hub);
}

/* Process 0 serves the hub on the calling thread, and joins it from another like everyone else. */
static bool lead(Joiner *joiner, FcWarnings *warnings, GError **error)
{
    g_autoptr(FcHub) hub = fc_hub_new(joiner->trial, warnings);
    if (!fc_hub_open_door(hub, joiner->place, where_to_listen(joiner->place, joiner->hub), error))
        return false;
    pthread_t thread;
    const int problem = pthread_create(&thread, NULL, join, joiner);
    if (problem)
        return fc_fail_run(error, "rank 0 cannot start: %s", g_strerror(problem));
    const bool ok = fc_hub_run(hub, &(int64_t){0}, error);
    pthread_join(thread, NULL);
    return ok;
}

static bool meet(Joiner *joiner, FcWarnings *warnings, GError **error)
{
    if (joiner->place->process > 0) {
        join(joiner);
    } else if (!lead(joiner, warnings, error)) {
        g_clear_error(&joiner->failure);
        return false;
    }
    if (joiner->failure)
        g_propagate_error(error, joiner->failure);
    return !joiner->failure;
}

static bool run_launched(const FcTrial *trial, const FcLaunchPlace *place, int64_t *wrong, FcWarnings *warnings,
                         GError **error)
{
    if ((int64_t)place->processes * trial->ranks_a_process != trial->job->rank_count)
        return fc_fail(error,
                       "%s says that there are %d processes of %d rank%s each, and the cluster has %d ranks; "
                       "correct --nodes, --gpus-per-node or -g",
                       place->launcher, place->processes, trial->ranks_a_process,
                       trial->ranks_a_process == 1 ? "" : "s", trial->job->rank_count);
    FcAddress hub;
    if (!fc_address_resolve(place->address, place->port, &hub, error))
        return false;
    const bool leaves_loopback = trial->adapters || !fc_address_is_loopback(where_to_listen(place, hub));
    g_autofree char *key =
        leaves_loopback && !*place->key ? fc_job_key_from_home(g_get_home_dir(), error) : g_strdup(place->key);
    if (!key)
        return false;
    FcLaunchPlace keyed_place = *place;
    FcTrial keyed_trial = *trial;
    keyed_place.key = key;
    keyed_trial.keeps_to_loopback = !*key;
    Joiner joiner = {&keyed_trial, &keyed_place, .hub = hub};
    const bool ok = meet(&joiner, warnings, error);
    *wrong = joiner.wrong;
    return ok;
}

static void raise_limit(int resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0)
        (void)setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

bool fc_trial_run(const FcTrial *trial, const FcLaunchPlace *place, int64_t *wrong, FcWarnings *warnings,
                  GError **error)
{
    /* Ranks that share a GPU each need a hardware queue, of which CUDA makes only 8 unless asked in time. */
    if (trial->ranks_a_process > 1)
        g_setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", FALSE);
    raise_limit(RLIMIT_NOFILE);
    raise_limit(RLIMIT_MEMLOCK);
    return place->launcher ? run_launched(trial, place, wrong, warnings, error)
                           : run_locally(trial, wrong, warnings, error);
}
