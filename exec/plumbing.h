/* Gives each connection of a schedule a FIFO, and each FIFO its place in some rank's memory. Every rank works
 * this out alone and gets the same answer for the ranks near it, so no address needs to be agreed.
 *
 * Between ranks that share memory a FIFO has one leg: the sender writes into the receiver's slots. Across the
 * network it has two, and a transport carries each message from the first to the second and each credit back.
 */
#pragma once

#include "exec/script.h"
#include "exec/trial.h"
#include "schedules/progress.h"

typedef enum {
    FC_POOL_HOST,
    FC_POOL_DEVICE,
    FC_POOL_UNICAST,   /* a GPU's own copy of its island's multicast memory */
    FC_POOL_MULTICAST, /* all the copies at once */
    FC_POOL_COUNT,
} FcPool;

typedef struct {
    int32_t rank;
    FcPool pool;
    int64_t offset;
} FcSpot;

typedef struct {
    FcSpot slots;
    FcSpot tail; /* followed by each slot's size */
    FcSpot head;
} FcLeg;

typedef struct {
    FcLeg legs[2]; /* the sender's and the receiver's */
    int64_t slot_bytes;
    bool is_carried;
    bool trusts_flags; /* a flag that has come proves that the data beside it has */
} FcFifo;

/* A leg that this rank's transport serves. */
typedef struct {
    int64_t id;   /* the same at the far leg */
    int32_t peer; /* whose transport serves that */
    int32_t nic;
    bool is_sending;
    FcLeg leg;
    int64_t slot_bytes;
    char *slots; /* these are set once the memory is there */
    uint64_t *tail;
    uint64_t *head;
    const int64_t *sizes;
    uint64_t handed; /* messages, or for a receiver credits, given to the network */
} FcCarrier;

/* Where a task's own counter stands: ahead of `handed` if the network is owed something. */
static inline uint64_t fc_carrier_due(const FcCarrier *carrier)
{
    return __atomic_load_n(carrier->is_sending ? carrier->tail : carrier->head, __ATOMIC_ACQUIRE);
}

typedef struct {
    const FcJob *job;
    const FcSeat *seats;
    int32_t rank;
    int32_t fifo_depth;
    FcFraming framing;
    bool multicasts;
    int64_t (*pool_bytes)[FC_POOL_COUNT]; /* by rank; an island's multicast memory is its first rank's */
    bool *borrowers[FC_POOL_DEVICE + 1];  /* by rank: it uses this rank's pool */
    GArray *carriers;                     /* FcCarrier, by rising id */
    int64_t fifo_count;
} FcPlumbing;

FcPlumbing *fc_plumbing_new(const FcJob *job, const FcSeat *seats, int32_t rank, const FcCase *item);
void fc_plumbing_free(FcPlumbing *plumbing);

/* Places a program's FIFOs, which all ranks must do in the same order. Returns them by connection, filled in
 * only near this rank; or NULL. */
FcFifo *fc_plumbing_add(FcPlumbing *plumbing, const FcProgress *progress, int32_t channel, GError **error);

/* Whether NVSwitch does this lane's switching. Then each owner has one FIFO with all members at its far end:
 * that of its connection with the switch. Any other switch is emulated by one of its members. */
bool fc_plumbing_multicasts(const FcPlumbing *plumbing, const FcLane *lane);
/* The rank that does a worker's steps, or FC_SWITCH. */
int32_t fc_plumbing_runner(const FcPlumbing *plumbing, const FcWorker *worker, int32_t channel);

int64_t fc_framed_bytes(FcFraming framing, int64_t bytes);
