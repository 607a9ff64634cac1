#include "schedules/experts/layout.h"

#include <math.h>

#include "base/cache.h"
#include "base/random.h"
#include "schedules/experts/stages.h"
#include "schedules/islands.h"
#include "schedules/patterns/routed.h"

enum {
    MAX_LOOPS = 64 /* more would shorten the pipeline's fill by under 2% of a call */
};

/* All that the stages depend on. */
typedef struct {
    const FcJob *job;
    FcCollective collective;
    FcExpertRouting routing;
    int32_t blocks;
    const int32_t *relays;
} Shape;

const FcExchangeModel *fc_exchange_model(const FcJob *job, FcExchangeKernel kernel)
{
    return fc_model_find(job->cluster->model, FC_PART_EXCHANGE, fc_exchange_kernel_names[kernel]);
}

int32_t fc_exchange_sms(const FcJob *job, FcExchangeKernel kernel)
{
    int32_t sms = fc_exchange_model(job, kernel)->sms;
    for (int32_t rank = 0; rank < job->rank_count; rank++) {
        const int32_t count = fc_job_gpu(job, rank)->model->sm_count;
        sms = count > 0 ? MIN(sms, count) : sms;
    }
    return sms;
}

static gpointer build_stages(const void *argument, G_GNUC_UNUSED FcWarnings *warnings,
                             G_GNUC_UNUSED GError **error)
{
    const Shape *shape = argument;
    FcLayout *layout = fc_layout_new(shape->collective, shape->job->rank_count);
    layout->splits = shape->blocks;
    layout->routes = fc_route_tokens(layout, shape->job, &shape->routing, shape->blocks);
    fc_add_expert_stages(layout, shape->job, shape->relays);
    return layout;
}

/* A step has hundreds of groups of a few shapes, whose stages are built once. Where islands interleave, groups
 * are seldom alike, and keeping all their stages would only fill the memory. */
static const FcLayout *find_shared_stages(const Shape *shape)
{
    static const FcLoader loader = {build_stages, (GDestroyNotify)fc_layout_free};
    const FcJob *job = shape->job;
    uint64_t hash = fc_routing_hash(&shape->routing);
    for (int32_t rank = 0; rank < job->rank_count; rank++) {
        if (job->island_ranks[rank] != rank)
            return NULL;
        hash = fc_mix(hash, (uint64_t)job->ranks[rank].island);
    }
    for (int32_t i = 0; shape->relays && i < job->rank_count * job->island_count; i++)
        hash = fc_mix(hash, (uint64_t)shape->relays[i]);
    g_autofree char *key = g_strdup_printf("%d %d %" PRIx64, shape->collective, shape->blocks, hash);
    return fc_cache_load(&loader, key, shape, NULL, NULL);
}

/* Every rank sends and receives on its own NIC. One with several has a channel for each. */
static void add_channels(FcLayout *layout, const FcJob *job, const FcChannel *stages)
{
    for (int32_t turn = 0, turns = fc_nic_turns(job); turn < turns; turn++) {
        int8_t *nics = FC_LAYOUT_NEW(layout, int8_t, job->rank_count);
        for (int32_t rank = 0; rank < job->rank_count; rank++)
            nics[rank] = (int8_t)fc_job_own_nic(job, rank, turn);
        FcChannel *channel = fc_layout_add_channel(layout);
        for (int32_t i = 0; i < FC_LEN(stages->lanes); i++) {
            FcLane lane = *fc_channel_lane(stages, i);
            lane.nics = nics;
            fc_channel_add(channel, FC_NEXT_STAGE, lane);
        }
    }
}

FcLayout *fc_expert_layout(const FcJob *job, FcCollective collective, const FcExpertRouting *routing,
                           int32_t blocks, GError **error)
{
    Shape shape = {job, collective, *routing, .blocks = blocks};
    if (!fc_routing_settle(&shape.routing, job, error))
        return NULL;
    g_autofree int32_t *relays = fc_choose_relays(job, routing->kernel);
    shape.relays = relays;
    const FcLayout *shared = find_shared_stages(&shape);
    g_autoptr(FcLayout) own = shared ? NULL : build_stages(&shape, NULL, NULL);
    const FcLayout *stages = shared ? shared : own;

    FcLayout *layout = fc_layout_new(collective, job->rank_count);
    layout->splits = blocks;
    layout->routes = stages->routes;
    layout->scratch_blocks = stages->scratch_blocks;
    layout->is_only_out_of_place = true;
    add_channels(layout, job, fc_layout_channel(stages, 0));
    while (own && own->memory->len > 0)
        fc_layout_keep(layout, g_ptr_array_steal_index_fast(own->memory, 0));
    return layout;
}

static int64_t token_bytes_of(const FcLayout *layout)
{
    const FcExpertRouting *routing = &layout->routes->routing;
    return fc_token_bytes(routing->hidden, layout->collective == FC_DISPATCH ? routing->precision : FC_BF16);
}

FcSchedule fc_expert_schedule(const FcJob *job, const FcLayout *layout, int64_t tokens)
{
    const FcExchangeKernel kernel = layout->routes->routing.kernel;
    const FcExchangeModel *model = fc_exchange_model(job, kernel);
    FcSchedule schedule = {
        .layout = layout,
        .block_bytes = fc_ceil_div(tokens, layout->splits) * token_bytes_of(layout),
        .thread_blocks = model->holds_sms ? fc_exchange_sms(job, kernel) : 0,
        .protocol = FC_PROTOCOL_SIMPLE,
        .slices = 1,
        .fifo_depth = FC_FIFO_SLOTS,
    };
    schedule.channels = (int32_t)CLAMP(schedule.block_bytes / FC_ALIGNMENT_BYTES, 1, FC_LEN(layout->channels));
    const double loops = CLAMP((double)tokens / model->chunk_tokens, 1, MAX_LOOPS);
    const double vectors = (double)fc_schedule_share(&schedule, 0).bytes / FC_ALIGNMENT_BYTES;
    schedule.chunk_bytes = (int64_t)MAX(ceil(vectors / loops), 1) * FC_ALIGNMENT_BYTES * layout->splits;
    return schedule;
}

FcTokenTraffic fc_token_traffic(const FcJob *job, const FcLayout *layout)
{
    const int32_t size = layout->rank_count;
    const FcChannel *channel = fc_layout_channel(layout, 0);
    int64_t far = 0;
    int64_t near = 0;
    for (int32_t i = 0; i < FC_LEN(channel->lanes); i++) {
        const int32_t *starts = fc_channel_lane(channel, i)->routed->starts;
        for (int32_t from = 0; from < size; from++)
            for (int32_t to = 0; to < size; to++, starts++)
                *(job->ranks[from].island == job->ranks[to].island ? &near : &far) +=
                    from == to ? 0 : starts[1] - starts[0];
    }
    const double tokens = (double)size * layout->splits;
    return (FcTokenTraffic){token_bytes_of(layout), (double)far / tokens, (double)near / tokens};
}
