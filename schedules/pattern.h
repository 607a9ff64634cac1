/* Patterns turn a lane into workers and steps.
 *
 * A worker is a serial program on one rank or in a switch. In a step it adds up what its `ins` hold and gives
 * the sum to all its `outs`. Between two workers runs at most one connection, a bounded FIFO. */
#pragma once

#include "schedules/routing.h"
#include "schedules/schedule.h"

enum {
    FC_PEER = FC_BUFFER_COUNT, /* in place of a buffer */
    FC_ALL_PIECES = -1,
    FC_NO_BLOCK = -1,
    FC_SWITCH = -1,              /* in place of a member */
    FC_MAX_DIRECT_MEMBERS = 128, /* of a lane with the direct pattern */
};

/* A source or destination of a step: one of the rank's buffers, or a connection to another worker. */
typedef struct {
    int32_t place; /* an FcBuffer, or FC_PEER */
    int32_t peer;  /* a worker of the same lane */
    int32_t piece; /* the one piece that it carries, or FC_ALL_PIECES */
    int32_t shift; /* in memory, it is this much further along its pieces' table of blocks */
} FcOperand;

/* The same range of `count` blocks. Block j is table[(first + j * stride) mod modulo], or 0 without a table.
 * An operand that finds FC_NO_BLOCK there adds nothing to that block's sum. */
typedef struct {
    FcRange range;
    const int32_t *table;
    int32_t first;
    int32_t stride;
    int32_t count;
    int32_t modulo;
} FcPiece;

/* A step uses all of its worker's incoming connections or none, and likewise the outgoing ones. */
typedef struct {
    int32_t member;
    FcRole role;
    int64_t loop;
    int32_t in_count;
    int32_t out_count;
    int32_t piece_count;
    FcOperand *ins;
    FcOperand *outs; /* many peers come in ascending order */
    FcPiece *pieces;
    int32_t first_owner; /* piece p belongs to this owner plus p, passing over `skipped_owner` */
    int32_t skipped_owner;
    /* The rest are only for imported schedules. */
    int32_t after_worker; /* it starts when the worker that far from its own has done `after_steps` */
    int64_t after_steps;
    int32_t channel; /* set by `describe`: added to the schedule's, to choose routes */
    int64_t repeats; /* set by `describe`: how often a loop sends its pieces */
} FcStep;

struct FcPattern {
    const char *name;
    bool is_cyclic; /* its workers wait on each other in a circle, and all touch the same ranges */
    int32_t (*workers)(const FcLane *lane);
    /* Fills everything but the pieces' ranges, with every operand that the worker ever uses. A worker without
     * outs is idle. */
    void (*describe)(const FcLane *lane, int32_t worker, FcStep *step);
    /* The footprint: the bytes that a connection carries for each piece, as a multiple of the share. */
    double (*piece_weight)(const FcLane *lane);
    /* The loops that keep each piece within a chunk. */
    int64_t (*loops)(const FcLane *lane, int64_t share_bytes, int64_t chunk_bytes);
    int64_t (*steps)(const FcLane *lane, const FcCut *cut, int32_t worker);
    void (*step)(const FcLane *lane, const FcCut *cut, int32_t worker, int64_t index, FcStep *step);
};

extern const FcPattern fc_pattern_ring;
extern const FcPattern fc_pattern_tree;
extern const FcPattern fc_pattern_switch;
extern const FcPattern fc_pattern_direct;
extern const FcPattern fc_pattern_exchange;
extern const FcPattern fc_pattern_listed;
extern const FcPattern fc_pattern_routed;

/* How a phase is cut into loops: as many as its most demanding pattern needs. An empty share has none. */
FcCut fc_schedule_cut(const FcSchedule *schedule, int32_t channel, int32_t phase);

/* The most operands on one side of a step, in any lane of up to `members`. */
static inline int32_t fc_max_operands(int32_t members)
{
    return MAX(members + 2, FC_MAX_ACTIVE_EXPERTS);
}

/* A step with room for any lane of up to `members`. */
FcStep *fc_step_new(int32_t members);
void fc_step_free(FcStep *step);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcStep, fc_step_free)

static inline void fc_step_begin(FcStep *step, int32_t member, FcRole role, int32_t piece_count)
{
    step->member = member;
    step->role = role;
    step->in_count = step->out_count = 0;
    step->piece_count = piece_count;
    step->first_owner = step->after_worker = step->channel = 0;
    step->after_steps = 0;
    step->repeats = 1;
    step->skipped_owner = INT32_MAX;
}

static inline void fc_step_read(FcStep *step, FcBuffer buffer)
{
    step->ins[step->in_count++] = (FcOperand){(int32_t)buffer, 0, FC_ALL_PIECES, 0};
}

static inline void fc_step_write(FcStep *step, FcBuffer buffer)
{
    step->outs[step->out_count++] = (FcOperand){(int32_t)buffer, 0, FC_ALL_PIECES, 0};
}

/* For a worker that gathers from the lane's source: what already lies in the target is not written again. */
static inline void fc_step_keep(FcStep *step, const FcLane *lane)
{
    if (lane->source != lane->target)
        fc_step_write(step, lane->target);
}

static inline void fc_step_receive(FcStep *step, int32_t peer, int32_t piece)
{
    step->ins[step->in_count++] = (FcOperand){FC_PEER, peer, piece, 0};
}

static inline void fc_step_send(FcStep *step, int32_t peer, int32_t piece)
{
    step->outs[step->out_count++] = (FcOperand){FC_PEER, peer, piece, 0};
}

static inline int32_t fc_piece_block(const FcPiece *piece, int32_t index)
{
    return piece->table ? piece->table[(piece->first + (int64_t)index * piece->stride) % piece->modulo] : 0;
}

/* A piece as one of its step's operands sees it. */
static inline FcPiece fc_piece_at(FcPiece piece, const FcOperand *operand)
{
    piece.first += operand->shift;
    return piece;
}

int64_t fc_step_bytes(const FcStep *step, int32_t piece_or_all);

/* The bytes of each of an owner's blocks that fit in one chunk. */
int64_t fc_chunk_bytes_a_block(const FcLane *lane, int64_t chunk_bytes);

/* Shared by the patterns whose workers do one and the same step in each loop. */
double fc_stream_piece_weight(const FcLane *lane);
int64_t fc_stream_loops(const FcLane *lane, int64_t share_bytes, int64_t chunk_bytes);
int64_t fc_stream_steps(const FcLane *lane, const FcCut *cut, int32_t worker);
void fc_stream_step(const FcLane *lane, const FcCut *cut, int32_t worker, int64_t index, FcStep *step);

/* Ring: the messages that each rank sends in a loop, before slicing, and one slice of a chunk. */
int32_t fc_ring_sends(const FcLane *lane);
FcRange fc_ring_slice(FcRange chunk, int32_t slice, int32_t slices);

/* Tree: `parents` must belong to the layout. A chain runs through the members in order. */
const FcTreeShape *fc_tree_shape_new(FcLayout *layout, const int32_t *parents, int32_t size);
const FcTreeShape *fc_chain_shape_new(FcLayout *layout, int32_t size, bool is_root_last);
/* A chain of one rank, which copies. */
FcLane fc_copy_lane(FcLayout *layout, const int32_t *rank, FcBuffer source, FcBuffer target, FcRole role);
