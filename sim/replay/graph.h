/* The graph of a replay: which operations of which ranks make up each call. It is built before the replay
 * starts.
 *
 * An actor is a set of ranks that keep in step, so that one stands for all. A communicator is the actors that
 * must all arrive before a call can start: those that share process groups of one set, or the two ends of some
 * sends. A collective instance is one call on a communicator, and a communicator's instances run in order.
 * Operations are numbered through all actors of all tenants. */
#pragma once

#include "base/intern.h"
#include "sim/replay/input.h"

typedef struct {
    int32_t tenant;
    const FcRankProgram *program; /* NULL if it does nothing */
    GArray *ranks;                /* int32_t */
    int32_t first_op;
} FcActor;

typedef struct {
    int32_t tenant;
    int32_t process_groups;
    int32_t offset; /* for sends, how much further on in the group each receiver is; else FC_NONE */
    int32_t needed; /* the participants of each instance */
    int32_t size;   /* of each process group */
    GArray
        *places; /* int32_t, indices into FcProcessGroups.ranks, of each group's first rank or of each sender */
    GArray *instances; /* int32_t */
} FcReplayComm;

/* A kind of call. Instances of the same kind take the same time when they run alone. */
typedef struct {
    int32_t comm;
    int16_t collective;   /* FcCollective */
    int16_t is_ring_step; /* the send is grouped with a receive of its size from the other side */
    int64_t bytes;
} FcCall;

typedef struct {
    FcCall kind;
    int32_t call;              /* its number in FcReplayGraph.calls */
    int32_t next;              /* on its communicator, or FC_NONE */
    int32_t first_participant; /* or FC_NONE */
    bool is_first;
} FcCollectiveInstance;

/* An operation's part in a collective instance. Those of one operation are consecutive. */
typedef struct {
    int32_t op;
    int32_t instance;
    int32_t next; /* of its instance, or FC_NONE */
} FcParticipant;

typedef struct {
    const FcReplay *replay;
    GArray *actors;       /* FcActor */
    GArray *comms;        /* FcReplayComm */
    GArray *instances;    /* FcCollectiveInstance */
    GArray *participants; /* FcParticipant */
    FcIntern *calls;      /* FcCall */
    int32_t op_count;
    const FcOp **ops;
    int32_t *actor_of;           /* by operation */
    int32_t *participant_starts; /* by operation; one more at the end */
} FcReplayGraph;

/* `classes` numbers the actors by rank, through all tenants. If it is NULL there is one for each program. */
FcReplayGraph *fc_replay_graph_new(const FcReplay *replay, const int32_t *classes, GError **error);
void fc_replay_graph_free(FcReplayGraph *graph);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcReplayGraph, fc_replay_graph_free)

static inline const FcActor *fc_actor_at(const FcReplayGraph *graph, int32_t actor)
{
    return &FC_ITEMS(graph->actors, FcActor)[actor];
}

static inline FcReplayComm *fc_comm_at(const FcReplayGraph *graph, int32_t comm)
{
    return &FC_ITEMS(graph->comms, FcReplayComm)[comm];
}

static inline FcCollectiveInstance *fc_instance_at(const FcReplayGraph *graph, int32_t instance)
{
    return &FC_ITEMS(graph->instances, FcCollectiveInstance)[instance];
}

static inline const FcOp *fc_op_at(const FcReplayGraph *graph, int32_t op)
{
    return graph->ops[op];
}

/* The rank that is `offset` members on from index `place` of `process_groups->ranks`, within its group. */
static inline int32_t fc_process_groups_peer(const FcProcessGroups *process_groups, int32_t place,
                                             int32_t offset)
{
    return process_groups
        ->ranks[place - place % process_groups->size + (place + offset) % process_groups->size];
}

/* "rank 0 is at send of 1 MiB to rank 1 on world (step.txt:4)" */
char *fc_describe_op(const FcReplayGraph *graph, int32_t op);
