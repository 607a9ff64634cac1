/* The kernels under way on each actor's GPUs, and their speeds. A kernel is slowed by a slow GPU, and by the
 * SMs and memory bandwidth that calls take.
 *
 * Changes take effect together, when they are settled, so the order of those at one moment does not matter. */
#pragma once

#include "models/overlap.h"
#include "sim/replay/graph.h"

typedef struct FcReplayGpus FcReplayGpus;

/* Until they are given a job, kernels take their stated times. */
FcReplayGpus *fc_replay_gpus_new(const FcReplayGraph *graph);
void fc_replay_gpus_free(FcReplayGpus *gpus);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcReplayGpus, fc_replay_gpus_free)

void fc_replay_gpus_enter_epoch(FcReplayGpus *gpus, const FcClusterEpoch *epoch);

void fc_replay_gpus_start_kernel(FcReplayGpus *gpus, int32_t op);
void fc_replay_gpus_end_kernel(FcReplayGpus *gpus, int32_t op);

/* Sets what one participant of a call now takes: the thread blocks that its schedule has, or 0 if it is not on
 * the GPU; and the time that all of its transfer takes at its present speed, or 0 if it moves no data. */
void fc_replay_gpus_set_call(FcReplayGpus *gpus, int32_t participant, int32_t thread_blocks, double whole_s);

/* Whether something has changed since the last settling. */
bool fc_replay_gpus_are_stale(const FcReplayGpus *gpus);

typedef struct {
    int32_t op;
    double end_s;
} FcKernelEnd;

/* Lists the ends that are new or have moved, and returns their number. They are valid until the next call. */
int32_t fc_replay_gpus_settle(FcReplayGpus *gpus, double now_s, const FcKernelEnd **ends);

/* The part of an actor's compute time so far that it owes to calls. */
double fc_replay_gpus_interference_s(const FcReplayGpus *gpus, int32_t actor, double now_s);
