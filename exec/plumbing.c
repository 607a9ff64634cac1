#include "exec/plumbing.h"

#include "topologies/route.h"

static bool is_on_gpu(const FcPlumbing *plumbing)
{
    return plumbing->framing != FC_FRAMING_PACKED;
}

/* What multimem can reduce. */
static bool switch_can_reduce(const FcCase *item)
{
    const bool is_wide_float = item->element == FC_FLOAT || item->element == FC_DOUBLE;
    return item->schedule.layout->collective == FC_ALLGATHER || item->operation == FC_SUM ||
           (item->operation != FC_PRODUCT && !is_wide_float);
}

FcPlumbing *fc_plumbing_new(const FcJob *job, const FcSeat *seats, int32_t rank, const FcCase *item)
{
    static const FcFraming framings[] = {[FC_PROTOCOL_LL] = FC_FRAMING_LL,
                                         [FC_PROTOCOL_LL128] = FC_FRAMING_LL128,
                                         [FC_PROTOCOL_SIMPLE] = FC_FRAMING_SIMPLE};
    FcPlumbing *plumbing = g_new(FcPlumbing, 1);
    *plumbing = (FcPlumbing){
        .job = job,
        .seats = seats,
        .rank = rank,
        .fifo_depth = item->schedule.fifo_depth,
        .framing = seats[rank].device == FC_RUN_ON_HOST ? FC_FRAMING_PACKED : framings[item->schedule.protocol],
        .multicasts = item->schedule.protocol == FC_PROTOCOL_SIMPLE && switch_can_reduce(item) &&
                      !fc_seats_share_gpus(seats, job->rank_count),
        .pool_bytes = g_malloc0_n((gsize)job->rank_count, sizeof *plumbing->pool_bytes),
        .borrowers = {FC_NEW(bool, job->rank_count), FC_NEW(bool, job->rank_count)},
        .carriers = FC_ARRAY_OF(FcCarrier),
    };
    for (int32_t other = 0; other < job->rank_count; other++)
        plumbing->multicasts &= seats[other].has_multicast != 0;
    return plumbing;
}

void fc_plumbing_free(FcPlumbing *plumbing)
{
    if (!plumbing)
        return;
    g_free(plumbing->pool_bytes);
    g_free(plumbing->borrowers[FC_POOL_HOST]);
    g_free(plumbing->borrowers[FC_POOL_DEVICE]);
    g_array_unref(plumbing->carriers);
    g_free(plumbing);
}

int64_t fc_framed_bytes(FcFraming framing, int64_t bytes)
{
    const int64_t vectors = fc_ceil_div(bytes, FC_VECTOR_BYTES);
    return framing == FC_FRAMING_PACKED   ? bytes
           : framing == FC_FRAMING_SIMPLE ? vectors * FC_VECTOR_BYTES
           : framing == FC_FRAMING_LL     ? 2 * vectors * FC_VECTOR_BYTES
                                          : 2 * fc_ceil_div(vectors, FC_LINE_PAIR_VECTORS) * FC_LINE_BYTES;
}

bool fc_plumbing_multicasts(const FcPlumbing *plumbing, const FcLane *lane)
{
    return plumbing->multicasts && lane->pattern == &fc_pattern_switch && !lane->nics &&
           lane->operation != FC_ALLREDUCE &&
           lane->size == fc_job_island_size(plumbing->job, plumbing->job->ranks[lane->ranks[0]].island);
}

/* Channels take turns to emulate a switch, which spreads the work. */
static FcEndpoint endpoint_of(const FcWorker *worker, int32_t channel)
{
    const FcLane *lane = worker->lane;
    const int32_t member = worker->rank == FC_SWITCH ? channel % lane->size : worker->member;
    return (FcEndpoint){lane->ranks[member], lane->nics ? lane->nics[member] : FC_NONE};
}

int32_t fc_plumbing_runner(const FcPlumbing *plumbing, const FcWorker *worker, int32_t channel)
{
    return worker->rank == FC_SWITCH && fc_plumbing_multicasts(plumbing, worker->lane)
               ? FC_SWITCH
               : endpoint_of(worker, channel).rank;
}

static bool share_memory(const FcPlumbing *plumbing, int32_t one, int32_t other)
{
    const FcRank *a = &plumbing->job->ranks[one];
    const FcRank *b = &plumbing->job->ranks[other];
    return plumbing->seats[plumbing->rank].transport == FC_TRANSPORT_SHM ||
           (is_on_gpu(plumbing) ? a->island == b->island : a->node == b->node);
}

static FcSpot take(FcPlumbing *plumbing, int32_t rank, FcPool pool, int64_t bytes)
{
    const FcSpot spot = {rank, pool, plumbing->pool_bytes[rank][pool]};
    plumbing->pool_bytes[rank][pool] += fc_ceil_div(bytes, FC_LINE_BYTES) * FC_LINE_BYTES;
    return spot;
}

/* Each counter lies with whoever polls it. */
static FcLeg take_leg(FcPlumbing *plumbing, int32_t producer, int32_t consumer, FcPool of_slots,
                      FcPool of_counters, int64_t slot_bytes)
{
    FcLeg leg;
    leg.slots = take(plumbing, consumer, of_slots, plumbing->fifo_depth * slot_bytes);
    leg.tail = take(plumbing, consumer, of_counters, (1 + plumbing->fifo_depth) * (int64_t)sizeof(int64_t));
    leg.head = take(plumbing, producer, of_counters, sizeof(int64_t));
    return leg;
}

static void note_user(FcPlumbing *plumbing, const FcLeg *leg, int32_t user)
{
    const FcSpot spots[] = {leg->slots, leg->tail, leg->head};
    for (int32_t i = 0; i < FC_COUNT(spots); i++)
        plumbing->borrowers[spots[i].pool][user] |= spots[i].rank == plumbing->rank;
}

/* LL128 has one flag for 128 bytes, and PCIe may deliver a part of them first. GPUs on different machines share
 * memory only over NVLink. */
static bool keeps_lines_whole(const FcSeat *one, const FcSeat *other)
{
    return one->gpu == other->gpu || one->machine != other->machine || (one->has_nvlink && other->has_nvlink);
}

static void place_direct(FcPlumbing *plumbing, int32_t from, int32_t to, FcFifo *fifo)
{
    const FcRank *a = &plumbing->job->ranks[from];
    const FcRank *b = &plumbing->job->ranks[to];
    const bool has_peer_memory =
        is_on_gpu(plumbing) && a->island == b->island &&
        (a->node != b->node || !fc_type_between(fc_job_type(plumbing->job, from), a->gpu, b->gpu)->is_staged);
    const FcPool pool = has_peer_memory ? FC_POOL_DEVICE : FC_POOL_HOST;
    fifo->legs[0] = fifo->legs[1] = take_leg(plumbing, from, to, pool, pool, fifo->slot_bytes);
    fifo->trusts_flags =
        plumbing->framing == FC_FRAMING_LL || (plumbing->framing == FC_FRAMING_LL128 && has_peer_memory &&
                                               keeps_lines_whole(&plumbing->seats[from], &plumbing->seats[to]));
    note_user(plumbing, &fifo->legs[0], from);
    note_user(plumbing, &fifo->legs[1], to);
}

static void place_multicast(FcPlumbing *plumbing, const FcLane *lane, FcFifo *fifo)
{
    const int32_t first = fc_job_island(plumbing->job, plumbing->job->ranks[lane->ranks[0]].island)[0];
    const FcLeg leg = take_leg(plumbing, first, first, FC_POOL_UNICAST, FC_POOL_UNICAST, fifo->slot_bytes);
    for (int32_t side = 0; side < 2; side++) {
        const FcPool pool =
            (side == 0) == (lane->operation == FC_ALLGATHER) ? FC_POOL_MULTICAST : FC_POOL_UNICAST;
        fifo->legs[side] = (FcLeg){{plumbing->rank, pool, leg.slots.offset},
                                   {plumbing->rank, pool, leg.tail.offset},
                                   {plumbing->rank, pool, leg.head.offset}};
    }
}

/* The rank whose transport serves one end, which with PXN is the NIC's own; and where the slots lie. */
static FcSpot carrier_of(const FcPlumbing *plumbing, FcEndpoint end, bool is_sending)
{
    const FcJob *job = plumbing->job;
    if (!is_on_gpu(plumbing))
        return (FcSpot){end.rank, FC_POOL_HOST, 0};
    const FcNicReach reach = fc_job_reach(job, end.rank, end.nic, is_sending);
    const int32_t rank = reach.to_relay ? end.rank - job->ranks[end.rank].gpu +
                                              fc_job_affinity(job, end.rank)->nic_owner[end.nic]
                                        : end.rank;
    return (FcSpot){
        rank, plumbing->seats[rank].has_gpu_direct && !reach.path->is_staged ? FC_POOL_DEVICE : FC_POOL_HOST,
        0};
}

static bool place_carried(FcPlumbing *plumbing, FcEndpoint ends[2], int32_t channel, int64_t id, FcFifo *fifo,
                          GError **error)
{
    FcRoute route = {0};
    const bool is_routed = fc_route_between(plumbing->job, ends[0], ends[1], channel, &route, error);
    fc_link_list_clear(&route.links);
    if (!is_routed)
        return false;
    FcSpot homes[2];
    for (int32_t side = 0; side < 2; side++) {
        /* Hosts stand in for a scale-up link with their own NICs. */
        const int32_t own_nic = fc_job_own_nic(plumbing->job, ends[side].rank, channel);
        ends[side].nic = route.net ? route.nics[side] : MAX(own_nic, 0);
        homes[side] = carrier_of(plumbing, ends[side], side == 0);
    }
    fifo->is_carried = true;
    for (int32_t side = 0; side < 2; side++) {
        const int32_t home = homes[side].rank;
        fifo->legs[side] = take_leg(plumbing, home, home, homes[side].pool, FC_POOL_HOST, fifo->slot_bytes);
        note_user(plumbing, &fifo->legs[side], ends[side].rank);
        const FcCarrier carrier = {.id = id,
                                   .peer = homes[!side].rank,
                                   .nic = ends[side].nic,
                                   .is_sending = side == 0,
                                   .leg = fifo->legs[side],
                                   .slot_bytes = fifo->slot_bytes};
        if (home == plumbing->rank)
            g_array_append_val(plumbing->carriers, carrier);
    }
    return true;
}

static int64_t message_bytes(const FcPlumbing *plumbing, const FcStep *step, int32_t piece_or_all)
{
    const bool is_all = piece_or_all == FC_ALL_PIECES;
    int64_t bytes = 0;
    for (int32_t i = is_all ? 0 : piece_or_all; i < (is_all ? step->piece_count : piece_or_all + 1); i++)
        bytes += step->pieces[i].count * fc_framed_bytes(plumbing->framing, step->pieces[i].range.bytes);
    return bytes;
}

/* A slot holds the largest message that the worker ever sends there. */
static void size_slots(const FcPlumbing *plumbing, const FcProgress *progress, int32_t index, FcStep *step,
                       FcFifo *fifos)
{
    const FcWorker *worker = &progress->program->workers[index];
    const FcLane *lane = worker->lane;
    for (int64_t next = 0; next < progress->workers[index].steps; next++) {
        lane->pattern->step(lane, &progress->cuts[lane->phase], worker->index, next, step);
        FcFifo *fifo = &fifos[worker->first_out];
        for (int32_t i = 0; i < step->out_count; i++) {
            if (step->outs[i].place != FC_PEER)
                continue;
            const int64_t lines =
                fc_ceil_div(message_bytes(plumbing, step, step->outs[i].piece), FC_LINE_BYTES);
            fifo->slot_bytes = MAX(fifo->slot_bytes, lines * FC_LINE_BYTES);
            fifo++;
        }
    }
}

FcFifo *fc_plumbing_add(FcPlumbing *plumbing, const FcProgress *progress, int32_t channel, GError **error)
{
    const FcProgram *program = progress->program;
    g_autofree FcFifo *fifos = FC_NEW(FcFifo, program->connection_count);
    g_autoptr(FcStep) step = fc_step_new(program->largest_lane);
    for (int32_t i = 0, sized = FC_NONE; i < program->connection_count; i++) {
        const FcConnection *connection = &program->connections[i];
        const FcWorker *from = &program->workers[connection->from];
        FcEndpoint ends[] = {endpoint_of(from, channel),
                             endpoint_of(&program->workers[connection->to], channel)};
        const bool multicasts = fc_plumbing_multicasts(plumbing, from->lane);
        const bool is_with_owner = (from->rank == FC_SWITCH) == (from->lane->operation == FC_REDUCESCATTER);
        if ((multicasts && !is_with_owner) || (!share_memory(plumbing, plumbing->rank, ends[0].rank) &&
                                               !share_memory(plumbing, plumbing->rank, ends[1].rank)))
            continue;
        if (sized != connection->from)
            size_slots(plumbing, progress, sized = connection->from, step, fifos);
        if (multicasts)
            place_multicast(plumbing, from->lane, &fifos[i]);
        else if (share_memory(plumbing, ends[0].rank, ends[1].rank))
            place_direct(plumbing, ends[0].rank, ends[1].rank, &fifos[i]);
        else if (!place_carried(plumbing, ends, channel + from->channel, plumbing->fifo_count + i, &fifos[i],
                                error))
            return NULL;
    }
    plumbing->fifo_count += program->connection_count;
    return g_steal_pointer(&fifos);
}
