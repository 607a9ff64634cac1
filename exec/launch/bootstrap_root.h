/* The hub: every process of a job keeps one connection to it. It passes their letters on, collects their
 * results, and ends them all as soon as one fails, falls silent, or nothing moves. No payload goes through it.
 */
#pragma once

#include "exec/launch/handshake.h"

typedef struct FcBootstrapRoot FcBootstrapRoot;

FcBootstrapRoot *fc_bootstrap_root_new(const FcRunConfig *config, FcWarnings *warnings);
void fc_bootstrap_root_free(FcBootstrapRoot *root);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcBootstrapRoot, fc_bootstrap_root_free)

/* Processes either are seated by whoever started them, or come through a door. `env` must outlive the hub. */
void fc_bootstrap_root_add_process(FcBootstrapRoot *root, int32_t process, int descriptor);
bool fc_bootstrap_root_listen(FcBootstrapRoot *root, const FcLaunchEnv *env, FcAddress address, GError **error);

/* Serves until the job has ended, one way or the other, and every process has been told. */
bool fc_bootstrap_root_run(FcBootstrapRoot *root, int64_t *wrong, GError **error);
/* After a failure: the process whose connection broke, or FC_NONE. */
int32_t fc_bootstrap_root_lost_process(const FcBootstrapRoot *root);
