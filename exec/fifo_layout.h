/* Gives each connection of a schedule a FIFO, and each FIFO its place in some rank's memory. Every rank works
 * this out alone and gets the same answer for the ranks near it, so no address needs to be agreed.
 *
 * Between ranks that share memory a FIFO has one leg: the sender writes into the receiver's slots. Across the
 * network it has two, and a transport carries each message from the first to the second and each credit back.
 */
#pragma once

#include "exec/device_program.h"
#include "exec/run_config.h"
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
} FcPoolLocation;

typedef struct {
    FcPoolLocation slots;
    FcPoolLocation tail; /* followed by each slot's size */
    FcPoolLocation head;
} FcFifoSegment;

typedef struct {
    FcFifoSegment segments[2]; /* the sender's and the receiver's */
    int64_t slot_bytes;
    bool is_proxied;
    bool trusts_flags; /* a flag that has come proves that the data beside it has */
} FcFifo;

/* A leg that this rank's transport serves. */
typedef struct {
    int64_t id;   /* the same at the far leg */
    int32_t peer; /* whose transport serves that */
    int32_t nic;
    bool is_sending;
    FcFifoSegment segment;
    int64_t slot_bytes;
    char *slots; /* these are set once the memory is there */
    uint64_t *tail;
    uint64_t *head;
    const int64_t *sizes;
    uint64_t posted; /* messages, or for a receiver credits, given to the network */
} FcProxyConnection;

/* Where a task's own counter stands: ahead of `posted` if the network is owed something. */
static inline uint64_t fc_proxy_ready_count(const FcProxyConnection *connection)
{
    return __atomic_load_n(connection->is_sending ? connection->tail : connection->head, __ATOMIC_ACQUIRE);
}

typedef struct {
    const FcJob *job;
    const FcPeerInfo *peers;
    int32_t rank;
    int32_t fifo_depth;
    FcFraming framing;
    bool multicasts;
    int64_t (*pool_bytes)[FC_POOL_COUNT]; /* by rank; an island's multicast memory is its first rank's */
    bool *importers[FC_POOL_DEVICE + 1];  /* by rank: it uses this rank's pool */
    GArray *proxy_connections;            /* FcProxyConnection, by rising id */
    int64_t fifo_count;
} FcFifoLayout;

FcFifoLayout *fc_fifo_layout_new(const FcJob *job, const FcPeerInfo *peers, int32_t rank,
                                 const FcCase *test_case);
void fc_fifo_layout_free(FcFifoLayout *fifo_layout);

/* Places a program's FIFOs, which all ranks must do in the same order. Returns them by connection, filled in
 * only near this rank; or NULL. */
FcFifo *fc_fifo_layout_add(FcFifoLayout *fifo_layout, const FcProgress *progress, int32_t channel,
                           GError **error);

/* Whether NVSwitch does this lane's switching. Then each owner has one FIFO with all members at its far end:
 * that of its connection with the switch. Any other switch is emulated by one of its members. */
bool fc_fifo_layout_multicasts(const FcFifoLayout *fifo_layout, const FcLane *lane);
/* The rank that does a worker's steps, or FC_SWITCH. */
int32_t fc_fifo_layout_rank_of(const FcFifoLayout *fifo_layout, const FcWorker *worker, int32_t channel);

int64_t fc_framed_bytes(FcFraming framing, int64_t bytes);
