#include "exec/rig.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/units.h"
#include "exec/inputs.h"
#include "exec/lending.h"

/* An idle rank polls for a while, since waking costs tens of microseconds; briefly if others need its core.
 * Then it sleeps for a small share of the time that it has waited. */
#define PATIENCE_S 0.02
#define CROWDED_PATIENCE_S 100e-6
#define SLEEP_SHARE 0.125
#define LONGEST_SLEEP_S 1e-3

bool fc_runner_check_memory(const FcRunner *runner, int64_t bytes, GError **error)
{
    return bytes <= runner->memory_bytes / runner->ranks_on_kernel ||
           fc_fail_run(
               error,
               "too little memory: the %d rank%s on %s would need %.1f GiB, and %.1f GiB is free; lower "
               "the largest size (-e), or start fewer ranks there",
               runner->ranks_on_kernel, runner->ranks_on_kernel == 1 ? "" : "s", runner->seat.host,
               (double)bytes * runner->ranks_on_kernel / (double)FC_GIB,
               (double)runner->memory_bytes / (double)FC_GIB);
}

static int64_t host_bytes(const FcRunner *runner)
{
    const FcRig *rig = runner->rig;
    int64_t bytes = rig->plumbing->pool_bytes[runner->rank][FC_POOL_HOST];
    for (int32_t part = 0; part < FC_SCRIPT_PART_COUNT; part++)
        bytes += fc_script_part_bytes(rig->text, part);
    for (FcBuffer buffer = 0; buffer < FC_BUFFER_COUNT && runner->seat.device == FC_RUN_ON_HOST; buffer++)
        bytes += buffer <= FC_BUFFER_OUTPUT ? fc_case_buffer_bytes(runner->item, buffer)
                                            : rig->text->buffer_bytes[buffer];
    return bytes;
}

static bool map(FcMapping *mapping, int descriptor, int64_t bytes, GError **error)
{
    void *base = descriptor < 0 ? MAP_FAILED
                                : mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE,
                                       descriptor, 0);
    if (base == MAP_FAILED)
        return fc_fail_run(error,
                           "cannot have %s of shared memory: %s; use fewer --channels, or raise `ulimit`",
                           fc_format_bytes(bytes).text, g_strerror(errno));
    *mapping = (FcMapping){base, bytes};
    return true;
}

static bool share_host_pool(FcRunner *runner, GError **error)
{
    FcRig *rig = runner->rig;
    FcMapping *own = &rig->host_pools[runner->rank];
    const int64_t page_bytes = sysconf(_SC_PAGESIZE);
    const int64_t bytes =
        fc_ceil_div(rig->plumbing->pool_bytes[runner->rank][FC_POOL_HOST], page_bytes) * page_bytes;
    int descriptor = bytes > 0 ? memfd_create("fabricast", MFD_CLOEXEC) : -1;
    if (descriptor >= 0 && ftruncate(descriptor, bytes) != 0)
        fc_close(&descriptor);
    g_autoptr(GArray) loans =
        bytes == 0 || map(own, descriptor, bytes, error)
            ? fc_lend(runner,
                      (FcLoan){.descriptor = descriptor, .bytes = bytes, .address = (uintptr_t)own->base},
                      rig->plumbing->borrowers[FC_POOL_HOST], error)
            : NULL;
    fc_close(&descriptor);
    for (int32_t i = 0; loans && i < FC_LEN(loans); i++) {
        const FcLoan *loan = &FC_ITEMS(loans, FcLoan)[i];
        if (fc_runner_is_same_process(runner, loan->rank))
            rig->host_pools[loan->rank] = (FcMapping){(char *)(uintptr_t)loan->address, loan->bytes};
        else if (!map(&rig->host_pools[loan->rank], loan->descriptor, loan->bytes, error))
            return false;
    }
    return loans != NULL;
}

bool fc_rig_open(FcRunner *runner, GError **error)
{
    const int32_t ranks = runner->trial->job->rank_count;
    FcRig *rig = runner->rig = g_new(FcRig, 1);
    *rig = (FcRig){.plumbing = fc_plumbing_new(runner->trial->job, runner->seats, runner->rank, runner->item),
                   .host_pools = FC_NEW(FcMapping, ranks),
                   .views = g_malloc0_n((gsize)ranks, sizeof *rig->views),
                   .cargo.regions = {{.dma_buffer = -1}, {.dma_buffer = -1}}};
    rig->text = fc_script_write(runner->item, rig->plumbing, error);
    if (!rig->text || !fc_runner_check_memory(runner, host_bytes(runner), error) ||
        !share_host_pool(runner, error))
        return false;
    for (FcBuffer buffer = FC_BUFFER_PARTIAL; buffer < FC_BUFFER_COUNT; buffer++) {
        const int64_t bytes = rig->text->buffer_bytes[buffer];
        if (bytes > 0 && !(rig->text->script.buffers[buffer] = runner->device->allocate(runner, bytes, error)))
            return false;
    }
    for (int32_t rank = 0; rank < ranks; rank++)
        rig->views[rank][FC_POOL_HOST] = rig->host_pools[rank].base;
    rig->cargo.regions[FC_POOL_HOST].base = rig->host_pools[runner->rank].base;
    rig->cargo.regions[FC_POOL_HOST].bytes = rig->host_pools[runner->rank].bytes;
    return true;
}

/* Slots for empty messages may lie in a pool that has no memory at all. */
static void *offset_from(char *base, int64_t offset)
{
    return base ? base + offset : NULL;
}

static void *view_of(const FcRig *rig, FcSpot spot)
{
    return offset_from(rig->views[spot.rank][spot.pool], spot.offset);
}

static void *carried_at(const FcRig *rig, FcSpot spot)
{
    return offset_from(rig->cargo.regions[spot.pool].base, spot.offset);
}

bool fc_rig_connect(FcRunner *runner, GError **error)
{
    FcRig *rig = runner->rig;
    for (int32_t i = 0; i < FC_LEN(rig->text->end_legs); i++) {
        const FcLeg *leg = &FC_ITEMS(rig->text->end_legs, FcLeg)[i];
        FcEnd *end = &FC_ITEMS(rig->text->parts[FC_ENDS], FcEnd)[i];
        end->slots = end->message = view_of(rig, leg->slots);
        end->ours = view_of(rig, leg->tail);
        end->theirs = view_of(rig, leg->head);
        end->sizes = end->is_carried ? (int64_t *)end->ours + 1 : NULL;
    }
    rig->cargo.carriers = FC_ITEMS(rig->plumbing->carriers, FcCarrier);
    rig->cargo.count = FC_LEN(rig->plumbing->carriers);
    rig->cargo.fifo_depth = rig->plumbing->fifo_depth;
    for (int32_t i = 0; i < rig->cargo.count; i++) {
        FcCarrier *carrier = &rig->cargo.carriers[i];
        carrier->slots = carried_at(rig, carrier->leg.slots);
        carrier->tail = carried_at(rig, carrier->leg.tail);
        carrier->head = carried_at(rig, carrier->leg.head);
        carrier->sizes = (const int64_t *)carrier->tail + 1;
    }
    rig->is_connected = runner->transport != NULL;
    return !runner->transport || runner->transport->connect(runner, &rig->cargo, error);
}

void fc_rig_disconnect(FcRunner *runner)
{
    if (runner->rig && runner->rig->is_connected) {
        runner->transport->disconnect(runner);
        runner->rig->is_connected = false;
    }
}

void fc_rig_close(FcRunner *runner)
{
    fc_rig_disconnect(runner);
    FcRig *rig = g_steal_pointer(&runner->rig);
    if (!rig)
        return;
    /* After a failure, this process's other ranks may still be at work in this rank's pool. */
    for (int32_t rank = 0; rank < runner->trial->job->rank_count; rank++)
        if (rig->host_pools[rank].base && (rank == runner->rank ? fc_member_goes_on(runner->member, NULL)
                                                                : !fc_runner_is_same_process(runner, rank)))
            (void)munmap(rig->host_pools[rank].base, (size_t)rig->host_pools[rank].bytes);
    for (FcBuffer buffer = FC_BUFFER_PARTIAL; buffer < FC_BUFFER_COUNT && rig->text; buffer++)
        runner->device->release(runner, rig->text->script.buffers[buffer]);
    fc_script_text_free(rig->text);
    fc_plumbing_free(rig->plumbing);
    g_free(rig->host_pools);
    g_free(rig->views);
    g_free(rig);
}

static void rest(FcRunner *runner)
{
    FcRig *rig = runner->rig;
    const double now_s = fc_now_s();
    rig->idle_since_s = rig->idle_since_s > 0 ? rig->idle_since_s : now_s;
    const double idle_s = now_s - rig->idle_since_s;
    if (idle_s < (runner->is_crowded ? CROWDED_PATIENCE_S : PATIENCE_S))
        (void)sched_yield();
    else
        rig->wait_s = MIN(SLEEP_SHARE * idle_s, LONGEST_SLEEP_S);
    if (rig->wait_s > 0 && rig->cargo.count == 0)
        g_usleep((gulong)(rig->wait_s / FC_US));
}

bool fc_rig_progress(FcRunner *runner, bool has_moved, GError **error)
{
    FcRig *rig = runner->rig;
    const FcProgressMade made = rig->cargo.count == 0
                                    ? FC_PROGRESS_NONE
                                    : runner->transport->progress(runner, has_moved ? 0 : rig->wait_s, error);
    if (made == FC_PROGRESS_FAILED)
        return false;
    if (has_moved || made == FC_PROGRESS_MADE) {
        rig->idle_since_s = rig->wait_s = 0;
        fc_member_note_progress(runner->member);
    } else {
        rest(runner);
    }
    return fc_member_goes_on(runner->member, error);
}

bool fc_rig_is_drained(const FcRig *rig)
{
    for (int32_t i = 0; i < rig->cargo.count; i++)
        if (rig->cargo.carriers[i].handed < fc_carrier_due(&rig->cargo.carriers[i]))
            return false;
    return true;
}
