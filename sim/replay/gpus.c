#include "sim/replay/gpus.h"

#include <math.h>

#include "traces/interference.h"

/* Loads are whole multiples of a power of two, so that taking one back leaves no rounding error. */
#define BLOCK_STEPS 1024.0F
#define MAX_BYTES_PER_S 1e14

typedef struct {
    int32_t op;
    const FcOp *kernel;
    double left_s; /* of its time alone, at `since_s` */
    double since_s;
    double pace; /* seconds for each of those; 0 until it is first settled */
} Kernel;

/* An actor's GPUs. Ranks that keep in step have the figures of the worst among them. */
typedef struct {
    Kernel *kernels;
    int32_t kernel_count;
    int32_t kernel_room;
    FcCallLoad load;
    double slowdown;
    double memory_bytes_per_s;
    int32_t sm_count;
    bool is_stale;
    double lost_s; /* to calls, by `since_s` */
    double lost_share;
    double since_s;
} Gpu;

/* What one participant of a call takes. */
typedef struct {
    float blocks;
    float memory_bytes_per_s;
} Taken;

struct FcReplayGpus {
    const FcReplayGraph *graph;
    const FcOverlapModel *overlap; /* NULL until there is a job */
    Gpu *of_actor;
    Taken *taken;   /* by participant */
    int32_t *stale; /* actors */
    int32_t stale_count;
    FcKernelEnd *ends;
    int32_t end_room; /* more than the sum of all `kernel_room` */
};

FcReplayGpus *fc_replay_gpus_new(const FcReplayGraph *graph)
{
    FcReplayGpus *gpus = g_new(FcReplayGpus, 1);
    *gpus = (FcReplayGpus){graph,
                           NULL,
                           FC_NEW(Gpu, graph->actors->len),
                           FC_NEW(Taken, graph->participants->len),
                           .stale = FC_NEW(int32_t, graph->actors->len),
                           .ends = FC_NEW(FcKernelEnd, 1),
                           .end_room = 1};
    for (int32_t actor = 0; actor < FC_LEN(graph->actors); actor++)
        gpus->of_actor[actor].slowdown = 1;
    return gpus;
}

void fc_replay_gpus_free(FcReplayGpus *gpus)
{
    if (!gpus)
        return;
    for (int32_t actor = 0; actor < FC_LEN(gpus->graph->actors); actor++)
        g_free(gpus->of_actor[actor].kernels);
    g_free(gpus->of_actor);
    g_free(gpus->taken);
    g_free(gpus->stale);
    g_free(gpus->ends);
    g_free(gpus);
}

static Gpu *touch(FcReplayGpus *gpus, int32_t actor)
{
    Gpu *gpu = &gpus->of_actor[actor];
    if (!gpu->is_stale)
        gpus->stale[gpus->stale_count++] = actor;
    gpu->is_stale = true;
    return gpu;
}

void fc_replay_gpus_enter_epoch(FcReplayGpus *gpus, const FcClusterEpoch *epoch)
{
    gpus->overlap = fc_model_overlap(epoch->jobs[0]->cluster->model);
    for (int32_t index = 0; index < FC_LEN(gpus->graph->actors); index++) {
        const FcActor *actor = fc_actor_at(gpus->graph, index);
        Gpu *gpu = touch(gpus, index);
        gpu->slowdown = 1;
        gpu->sm_count = INT32_MAX;
        gpu->memory_bytes_per_s = INFINITY;
        for (int32_t i = 0; i < FC_LEN(actor->ranks); i++) {
            const FcGpu *own = fc_job_gpu(epoch->jobs[actor->tenant], g_array_index(actor->ranks, int32_t, i));
            gpu->slowdown = MAX(gpu->slowdown, own->slowdown);
            gpu->sm_count = MIN(gpu->sm_count, own->model->sm_count);
            gpu->memory_bytes_per_s = MIN(gpu->memory_bytes_per_s, own->model->memory_bytes_per_s);
        }
    }
}

void fc_replay_gpus_start_kernel(FcReplayGpus *gpus, int32_t op)
{
    Gpu *gpu = touch(gpus, gpus->graph->actor_of[op]);
    if (gpu->kernel_count == gpu->kernel_room) {
        gpu->kernels = g_renew(Kernel, gpu->kernels, ++gpu->kernel_room);
        gpus->ends = g_renew(FcKernelEnd, gpus->ends, ++gpus->end_room);
    }
    const FcOp *kernel = fc_op_at(gpus->graph, op);
    gpu->kernels[gpu->kernel_count++] = (Kernel){op, kernel, .left_s = kernel->duration_s};
}

void fc_replay_gpus_end_kernel(FcReplayGpus *gpus, int32_t op)
{
    Gpu *gpu = touch(gpus, gpus->graph->actor_of[op]);
    Kernel *kernel = gpu->kernels;
    while (kernel->op != op)
        kernel++;
    *kernel = gpu->kernels[--gpu->kernel_count];
}

void fc_replay_gpus_set_call(FcReplayGpus *gpus, int32_t participant, int32_t thread_blocks, double whole_s)
{
    const FcReplayGraph *graph = gpus->graph;
    const int32_t op = FC_ITEMS(graph->participants, FcParticipant)[participant].op;
    const int32_t actor = graph->actor_of[op];
    const FcOp *call = fc_op_at(graph, op);
    /* Where an actor's ranks have peers in several actors, each participant stands for some of those ranks. */
    const float share = 1.0F / (float)(graph->participant_starts[op + 1] - graph->participant_starts[op]);
    Taken now = {call->uses_copy_engines ? 0 : truncf((float)thread_blocks * share * BLOCK_STEPS) / BLOCK_STEPS,
                 0};
    if (whole_s > 0) {
        const FcWorkload *workload = graph->replay->workloads[fc_actor_at(graph, actor)->tenant];
        const double bytes_per_s = fc_call_memory_bytes(gpus->overlap, workload, call) / whole_s;
        now.memory_bytes_per_s = truncf((float)MIN(bytes_per_s, MAX_BYTES_PER_S) * share);
    }
    Taken *before = &gpus->taken[participant];
    Gpu *gpu = &gpus->of_actor[actor];
    if (gpu->kernel_count > 0)
        touch(gpus, actor);
    gpu->load.blocks[fc_blocks_kind_of(call)] += (double)now.blocks - before->blocks;
    gpu->load.memory_bytes_per_s += (double)now.memory_bytes_per_s - before->memory_bytes_per_s;
    *before = now;
}

bool fc_replay_gpus_are_stale(const FcReplayGpus *gpus)
{
    return gpus->stale_count > 0;
}

static double stretch_of(const FcOp *kernel, FcStretch stretch)
{
    return kernel->uses_copy_engines
               ? 1
               : stretch.arithmetic + kernel->memory_share * (stretch.memory - stretch.arithmetic);
}

/* Returns the number of ends that it has listed. */
static int32_t settle(const FcReplayGpus *gpus, Gpu *gpu, double now_s, FcKernelEnd *ends)
{
    gpu->is_stale = false;
    gpu->lost_s += gpu->lost_share * (now_s - gpu->since_s);
    gpu->since_s = now_s;
    gpu->lost_share = 0;
    const FcStretch by_calls =
        gpus->overlap && gpu->kernel_count > 0
            ? fc_overlap_stretch(gpus->overlap, gpu->sm_count, gpu->memory_bytes_per_s, &gpu->load)
            : (FcStretch){1, 1};
    int32_t count = 0;
    for (int32_t i = 0; i < gpu->kernel_count; i++) {
        Kernel *kernel = &gpu->kernels[i];
        const double stretch = stretch_of(kernel->kernel, by_calls);
        const double pace = stretch * gpu->slowdown;
        gpu->lost_share += (1 - 1 / stretch) / gpu->kernel_count;
        if (pace == kernel->pace)
            continue;
        if (kernel->pace > 0)
            kernel->left_s = MAX(kernel->left_s - (now_s - kernel->since_s) / kernel->pace, 0);
        kernel->since_s = now_s;
        kernel->pace = pace;
        ends[count++] = (FcKernelEnd){kernel->op, now_s + kernel->left_s * pace};
    }
    return count;
}

int32_t fc_replay_gpus_settle(FcReplayGpus *gpus, double now_s, const FcKernelEnd **ends)
{
    int32_t count = 0;
    for (int32_t i = 0; i < gpus->stale_count; i++)
        count += settle(gpus, &gpus->of_actor[gpus->stale[i]], now_s, gpus->ends + count);
    gpus->stale_count = 0;
    *ends = gpus->ends;
    return count;
}

double fc_replay_gpus_interference_s(const FcReplayGpus *gpus, int32_t actor, double now_s)
{
    const Gpu *gpu = &gpus->of_actor[actor];
    return gpu->lost_s + gpu->lost_share * (now_s - gpu->since_s);
}
