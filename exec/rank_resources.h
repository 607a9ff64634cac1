/* All that a rank sets up to follow its script for one case: FIFOs, scratch space and network connections.
 * A device opens the rig, adds the pools that are its own, and connects it. */
#pragma once

#include "exec/lowering.h"
#include "exec/runner.h"

typedef struct {
    char *base;
    int64_t bytes;
} FcMapping;

struct FcRankResources {
    FcFifoLayout *fifo_layout;
    FcLoweredProgram *lowered;
    FcMapping *host_pools;         /* by rank: this rank's and those that it uses, as the CPU sees them */
    char *(*views)[FC_POOL_COUNT]; /* by rank: each pool as the device sees it */
    FcProxyState proxy;
    bool is_connected;
    double idle_since_s; /* 0 while the data moves */
    double wait_s;
};

/* These two are called by all ranks together. */
bool fc_resources_open(FcRunner *runner, GError **error);
/* Points the script's ends at `views`, and has the transport connect. */
bool fc_resources_connect(FcRunner *runner, GError **error);
/* Closing disconnects too; this is for a device whose pools must outlast the connections. */
void fc_resources_disconnect(FcRunner *runner);
void fc_resources_close(FcRunner *runner);

/* Lets the transport move, and rests if neither it nor the caller did. False once the job has failed. */
bool fc_resources_progress(FcRunner *runner, bool has_moved, GError **error);
/* Whether the network has been given all that it is owed. */
bool fc_resources_is_drained(const FcRankResources *resources);
