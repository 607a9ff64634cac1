#include "exec/execute.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "exec/launch/bootstrap_root.h"
#include "exec/launch/job_key.h"
#include "exec/rank.h"

enum {
    MAX_LOCAL_RANKS = 64
};

G_GNUC_NORETURN static void exit_silently(G_GNUC_UNUSED const GError *failure)
{
    _exit(FC_ERROR_RUN);
}

/* The parent prints for its children, and they die with it. */
G_GNUC_NORETURN static void run_child(FcRunConfig config, pid_t parent, int32_t process, int descriptor,
                                      const FcDigest *token)
{
    int64_t wrong = 0;
    config.observer.abandon = exit_silently;
    const bool ok = prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
                    fc_bootstrap_run_ranks(&config, process, descriptor, token, fc_rank_run, &wrong, NULL);
    _exit(ok ? 0 : FC_ERROR_RUN);
}

static bool start_children(const FcRunConfig *config, FcBootstrapRoot *root, GArray *children, GError **error)
{
    const pid_t parent = getpid();
    int root_sockets[MAX_LOCAL_RANKS];
    FcDigest token;
    fc_random_secret(&token, sizeof token);
    for (int32_t process = 0; process < config->job->rank_count / config->ranks_per_process; process++) {
        int ends[2] = {-1, -1};
        const pid_t child =
            socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) == 0 ? fork() : -1;
        root_sockets[process] = ends[0];
        for (int32_t i = 0; child == 0 && i <= process; i++)
            fc_close(&root_sockets[i]);
        if (child == 0)
            run_child(*config, parent, process, ends[1], &token);
        fc_close(&ends[1]);
        fc_bootstrap_root_add_process(root, process, ends[0]);
        if (child < 0)
            return fc_fail_run(error, "rank %d cannot start: %s; raise the limits that `ulimit -a` shows",
                               process * config->ranks_per_process, g_strerror(errno));
        g_array_append_val(children, child);
    }
    return true;
}

/* Only the parent can learn which signal killed a child, so it improves the message. */
static void explain_loss(int32_t rank, int status, GError **error)
{
    if (!WIFSIGNALED(status))
        return;
    g_clear_error(error);
    fc_fail_run(error, "rank %d was killed by signal %d (%s)%s", rank, WTERMSIG(status),
                g_strsignal(WTERMSIG(status)),
                WTERMSIG(status) == SIGKILL ? ", by someone or by the kernel for want of memory" : "");
}

static bool run_locally(const FcRunConfig *config, int64_t *wrong, FcWarnings *warnings, GError **error)
{
    if (config->job->rank_count > MAX_LOCAL_RANKS)
        return fc_fail(
            error,
            "the cluster has %d ranks, and at most %d are started on one machine; use srun or mpirun, "
            "or a part of it with --use-nodes",
            config->job->rank_count, MAX_LOCAL_RANKS);
    g_autoptr(FcBootstrapRoot) root = fc_bootstrap_root_new(config, warnings);
    g_autoptr(GArray) children = FC_ARRAY_OF(pid_t);
    const bool ok = start_children(config, root, children, error) && fc_bootstrap_root_run(root, wrong, error);
    /* Either way they have nothing left to do, and the kernel takes back all that they hold. */
    for (int32_t i = 0; i < FC_LEN(children); i++)
        (void)kill(FC_ITEMS(children, pid_t)[i], SIGKILL);
    for (int32_t i = 0; i < FC_LEN(children); i++) {
        int status = 0;
        while (waitpid(FC_ITEMS(children, pid_t)[i], &status, 0) < 0 && errno == EINTR)
            continue;
        if (i == fc_bootstrap_root_lost_process(root))
            explain_loss(i * config->ranks_per_process, status, error);
    }
    return ok;
}

typedef struct {
    const FcRunConfig *config;
    const FcLaunchEnv *env;
    FcAddress root;
    int64_t wrong;
    GError *failure;
} Client;

static void *run_client(void *data)
{
    Client *client = data;
    FcDigest token;
    const int descriptor =
        fc_handshake_connect(client->config, client->env, client->root, &token, &client->failure);
    if (descriptor >= 0)
        fc_bootstrap_run_ranks(client->config, client->env->process, descriptor, &token, fc_rank_run,
                               &client->wrong, &client->failure);
    return NULL;
}

/* A machine's own name often resolves to loopback there, though others reach it by that name. */
static FcAddress where_to_listen(const FcLaunchEnv *env, FcAddress root)
{
    const bool is_explicit = g_hostname_is_ip_address(env->address) || strcmp(env->address, "localhost") == 0;
    return is_explicit ? root : fc_address_anywhere(root);
}

/* Process 0 serves the bootstrap root on the calling thread, and joins it from a second thread as any other
 * process does. */
static bool run_root_and_client(Client *client, FcWarnings *warnings, GError **error)
{
    g_autoptr(FcBootstrapRoot) root = fc_bootstrap_root_new(client->config, warnings);
    if (!fc_bootstrap_root_listen(root, client->env, where_to_listen(client->env, client->root), error))
        return false;
    pthread_t thread;
    const int problem = pthread_create(&thread, NULL, run_client, client);
    if (problem)
        return fc_fail_run(error, "rank 0 cannot start: %s", g_strerror(problem));
    const bool ok = fc_bootstrap_root_run(root, &(int64_t){0}, error);
    pthread_join(thread, NULL);
    return ok;
}

static bool run_process(Client *client, FcWarnings *warnings, GError **error)
{
    if (client->env->process > 0) {
        run_client(client);
    } else if (!run_root_and_client(client, warnings, error)) {
        g_clear_error(&client->failure);
        return false;
    }
    if (client->failure)
        g_propagate_error(error, client->failure);
    return !client->failure;
}

static bool run_launched(const FcRunConfig *config, const FcLaunchEnv *env, int64_t *wrong,
                         FcWarnings *warnings, GError **error)
{
    if ((int64_t)env->processes * config->ranks_per_process != config->job->rank_count)
        return fc_fail(error,
                       "%s says that there are %d processes of %d rank%s each, and the cluster has %d ranks; "
                       "correct --nodes, --gpus-per-node or -g",
                       env->launcher, env->processes, config->ranks_per_process,
                       config->ranks_per_process == 1 ? "" : "s", config->job->rank_count);
    FcAddress root;
    if (!fc_address_resolve(env->address, env->port, &root, error))
        return false;
    const bool leaves_loopback = config->adapters || !fc_address_is_loopback(where_to_listen(env, root));
    g_autofree char *key =
        leaves_loopback && !*env->key ? fc_job_key_from_home(g_get_home_dir(), error) : g_strdup(env->key);
    if (!key)
        return false;
    FcLaunchEnv keyed_env = *env;
    FcRunConfig keyed_config = *config;
    keyed_env.key = key;
    keyed_config.is_loopback_only = !*key;
    Client client = {&keyed_config, &keyed_env, .root = root};
    const bool ok = run_process(&client, warnings, error);
    *wrong = client.wrong;
    return ok;
}

static void raise_limit(int resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0)
        (void)setrlimit(resource, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

bool fc_execute(const FcRunConfig *config, const FcLaunchEnv *env, int64_t *wrong, FcWarnings *warnings,
                GError **error)
{
    /* Ranks that share a GPU each need a hardware queue, of which CUDA makes only 8 unless asked in time. */
    if (config->ranks_per_process > 1)
        g_setenv("CUDA_DEVICE_MAX_CONNECTIONS", "32", FALSE);
    raise_limit(RLIMIT_NOFILE);
    raise_limit(RLIMIT_MEMLOCK);
    return env->launcher ? run_launched(config, env, wrong, warnings, error)
                         : run_locally(config, wrong, warnings, error);
}
