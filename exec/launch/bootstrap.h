/* A process's ranks, each on a thread of its own, and their line to the hub.
 *
 * Ranks keep no clocks: they note progress, and give up when told that the job has failed. */
#pragma once

#include "exec/launch/handshake.h"
#include "exec/launch/wire.h"

enum {
    FC_ALL_RANKS = -1
};

typedef struct FcBootstrapClient FcBootstrapClient;

typedef struct {
    FcBootstrapClient *client;
    const FcRunConfig *config;
    int32_t rank;
    FcDigest token;        /* known to the job's ranks alone */
    FcAddress own_address; /* of the line to the hub, or loopback */
    FcAddress root_address;
} FcBootstrap;

/* Runs one rank to its end. On failure it calls fc_bootstrap_abort before it lets go of what peers use. */
typedef void (*FcRankBody)(FcBootstrap *bootstrap);

/* Runs the ranks of one process over a socket that has joined the hub, and takes that socket over. */
bool fc_bootstrap_run_ranks(const FcRunConfig *config, int32_t process, int descriptor, const FcDigest *token,
                            FcRankBody body, int64_t *wrong, GError **error);

/* Every rank calls this together. Each record of `records` starts with an int32_t: the rank it goes to, or
 * FC_ALL_RANKS. They are replaced by those that came, which start with their senders. */
bool fc_bootstrap_exchange(FcBootstrap *bootstrap, GArray *records, GError **error);
bool fc_bootstrap_barrier(FcBootstrap *bootstrap, GError **error);

void fc_bootstrap_report(FcBootstrap *bootstrap, FcFrameKind kind, const void *payload, size_t bytes);
void fc_bootstrap_warn(FcBootstrap *bootstrap, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Ends the job, and returns once the hub has told everyone. */
void fc_bootstrap_abort(FcBootstrap *bootstrap, const GError *failure);

/* The rest are cheap, and may be called from any thread. False, with an error, once the job has failed. */
bool fc_bootstrap_check_not_aborted(const FcBootstrap *bootstrap, GError **error);
void fc_bootstrap_note_progress(FcBootstrap *bootstrap);
/* For the message if everything stands still. `doing` is static text such as "waits for", and may name a peer.
 */
void fc_bootstrap_note_state(FcBootstrap *bootstrap, const char *doing, int32_t peer);
