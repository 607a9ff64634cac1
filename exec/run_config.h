/* What a run is asked to do, and how it reports what it measured. */
#pragma once

#include "exec/case.h"
#include "exec/peer_info.h"

/* The payload that one rank sent to one peer in a call. */
typedef struct {
    int32_t from;
    int32_t to; /* FC_SWITCH for a switch */
    int64_t sent_bytes;
    double footprint_bytes; /* what the flow engine charges for */
} FcPeerTraffic;

typedef struct {
    double time_s[FC_PLACE_COUNT]; /* the mean over ranks and calls */
    int64_t wrong[FC_PLACE_COUNT]; /* elements, over all ranks and checks */
    bool is_emulated;              /* software stood in for a switch */
    const GArray *traffic;         /* FcPeerTraffic, by sender and peer; empty unless wanted */
} FcMeasurement;

/* `started` and `measured` are called in the process that prints, on the thread that called fc_execute.
 * `started` comes once, when every rank has opened its hardware. Returning false ends the run. */
typedef struct {
    bool (*started)(void *context, const FcPeerInfo *peers, GError **error);
    bool (*measured)(void *context, int32_t index, const FcMeasurement *measurement, GError **error);
    /* Called in any process, on any thread, if a rank is stuck in a driver after a failure. Must not return. */
    void (*abandon)(const GError *failure);
    void *context;
} FcObserver;

typedef struct {
    const FcJob *job;
    const FcCase *cases;
    int32_t case_count;
    int32_t warm_up_calls;
    int32_t timed_calls;
    int32_t checked_calls;
    int32_t ranks_per_process;
    int32_t device;    /* FcRunDevice, or FC_NONE for the best present */
    int32_t transport; /* likewise */
    GStrv adapters;    /* this machine's, in the order of the node's NICs; or NULL */
    int32_t gid_index; /* FC_NONE to choose */
    int32_t traffic_class;
    double timeout_s;
    bool wants_traffic;
    bool is_loopback_only; /* set by fc_execute, for a job that has no key */
    FcObserver observer;
} FcRunConfig;
