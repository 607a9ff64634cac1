/* Who meets whom in a replay, worked out before it starts.
 *
 * An actor is ranks that keep in step. A party is the actors that must all arrive at a call: those that share
 * process groups of a family, or the two ends of some sends, which are a line. A meeting is one call of a
 * party, and a party's meetings follow one another. Operations are numbered through all actors of all tenants.
 */
#pragma once

#include "base/intern.h"
#include "sim/replay/replay.h"

typedef struct {
    int32_t tenant;
    const FcRankProgram *program; /* NULL if it does nothing */
    GArray *ranks;                /* int32_t */
    int32_t first_op;
} FcActor;

typedef struct {
    int32_t tenant;
    int32_t process_groups;
    int32_t offset;   /* of a line: how much further on in the group each receiver is; else FC_NONE */
    int32_t needed;   /* arrivals at each meeting */
    int32_t size;     /* of the family's groups */
    GArray *places;   /* int32_t, in the family's ranks: each group's first, or each sender's */
    GArray *meetings; /* int32_t */
} FcParty;

/* What meetings have in common that take the same time. */
typedef struct {
    int32_t party;
    int16_t collective;   /* FcCollective */
    int16_t is_ring_turn; /* the send is grouped with a receive of its size from the other side */
    int64_t bytes;
} FcCall;

typedef struct {
    FcCall what;
    int32_t call;       /* its number in FcCast.calls */
    int32_t next;       /* of its party, or FC_NONE */
    int32_t first_seat; /* or FC_NONE */
    bool is_first;
} FcMeeting;

/* An operation's part in a meeting. Those of one operation are consecutive. */
typedef struct {
    int32_t op;
    int32_t meeting;
    int32_t next; /* of its meeting, or FC_NONE */
} FcSeating;

typedef struct {
    const FcReplay *replay;
    GArray *actors;
    GArray *parties;
    GArray *meetings;
    GArray *seats; /* FcSeating */
    FcIntern *calls;
    int32_t op_count;
    int32_t *actor_of;    /* by operation */
    int32_t *seat_starts; /* by operation; one more at the end */
} FcCast;

/* `classes` numbers the actors by rank, through all tenants. If it is NULL there is one for each program. */
FcCast *fc_cast_new(const FcReplay *replay, const int32_t *classes, GError **error);
void fc_cast_free(FcCast *cast);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcCast, fc_cast_free)

static inline const FcActor *fc_cast_actor(const FcCast *cast, int32_t actor)
{
    return &FC_ITEMS(cast->actors, FcActor)[actor];
}

static inline FcParty *fc_cast_party(const FcCast *cast, int32_t party)
{
    return &FC_ITEMS(cast->parties, FcParty)[party];
}

static inline FcMeeting *fc_cast_meeting(const FcCast *cast, int32_t meeting)
{
    return &FC_ITEMS(cast->meetings, FcMeeting)[meeting];
}

static inline const FcOp *fc_cast_op(const FcCast *cast, int32_t op)
{
    const FcActor *actor = fc_cast_actor(cast, cast->actor_of[op]);
    return fc_program_op(actor->program, op - actor->first_op);
}

/* The rank that is `offset` members on from a place in the family's ranks, within its group. */
static inline int32_t fc_process_groups_peer(const FcProcessGroups *process_groups, int32_t place,
                                             int32_t offset)
{
    return process_groups
        ->ranks[place - place % process_groups->size + (place + offset) % process_groups->size];
}

/* "rank 0 is at send of 1 MiB to rank 1 on world (step.txt:4)" */
char *fc_cast_describe(const FcCast *cast, int32_t op);
