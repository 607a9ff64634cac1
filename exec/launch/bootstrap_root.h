/* The bootstrap root, to which every process of a job keeps one connection. It relays the records that ranks
 * exchange, and collects their results. It ends the job as soon as a process fails or falls silent, or the job
 * stalls. No payload goes through it. */
#pragma once

#include "exec/launch/handshake.h"

typedef struct FcBootstrapRoot FcBootstrapRoot;

FcBootstrapRoot *fc_bootstrap_root_new(const FcRunConfig *config, FcWarnings *warnings);
void fc_bootstrap_root_free(FcBootstrapRoot *root);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcBootstrapRoot, fc_bootstrap_root_free)

/* A process joins either through a socket that its parent made, or through the listener. `env` must outlive the
 * root. */
void fc_bootstrap_root_add_process(FcBootstrapRoot *root, int32_t process, int descriptor);
bool fc_bootstrap_root_listen(FcBootstrapRoot *root, const FcLaunchEnv *env, FcAddress address, GError **error);

/* Serves until the job has succeeded or failed, and every process has been told. */
bool fc_bootstrap_root_run(FcBootstrapRoot *root, int64_t *wrong, GError **error);
/* After a failure, the process whose connection broke, or FC_NONE. */
int32_t fc_bootstrap_root_lost_process(const FcBootstrapRoot *root);
