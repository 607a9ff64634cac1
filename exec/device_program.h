/* A device program is one rank's part in one schedule, as plain data. The host's loop and the CUDA kernel both
 * interpret it, so neither knows any pattern or algorithm. nvcc compiles this too, so it uses no GLib.
 *
 * Each thread block has several tasks. A task is one of the rank's workers in the schedule, and is a list of
 * steps. A step receives a message on all of its task's incoming FIFOs or on none, makes its moves, and sends a
 * message on all the outgoing FIFOs or on none. A move, like NCCL's reduceCopy, reduces its sources and writes
 * the result to each of its targets. */
#pragma once

#include "exec/elements.h"

/* How a message is laid out in its slot. All but the first pad each move to whole 16-byte vectors. */
typedef enum {
    FC_FRAMING_PACKED,
    FC_FRAMING_SIMPLE,
    FC_FRAMING_LL,    /* a 4-byte flag after every 4 bytes */
    FC_FRAMING_LL128, /* an 8-byte flag at the end of every 128-byte line */
} FcFraming;

enum {
    FC_PROGRAM_BUFFERS = 4, /* as FcBuffer */
    FC_VECTOR_BYTES = 16,
    FC_LINE_BYTES = 128,
    FC_LINE_PAIR_VECTORS = 15, /* what two LL128 lines hold */
};

/* A FIFO as the task at one end sees it. Its tail counts the messages sent, and its head those received. */
typedef struct {
    char *slots;
    uint64_t *peer_counter; /* the counter that the other end raises */
    uint64_t *own_counter;
    int64_t *sizes; /* by slot, for a transport to read; NULL where there is none */
    int64_t slot_bytes;
    int32_t peer;
    bool is_proxied;   /* the other end is a transport */
    bool is_fenced;    /* the tail shows that data has arrived; otherwise only its flags do */
    bool is_aliased;   /* the other end reaches the same memory through another mapping */
    bool is_multicast; /* the pointers reach every GPU's copy at once */
    uint64_t done;     /* messages; this and the rest change as the program runs */
    int32_t slot;      /* of the next message; kept, since a GPU divides slowly */
    char *message;     /* in that slot */
    uint64_t seen;     /* of `peer_counter` */
    int64_t sent_bytes;
} FcFifoEnd;

typedef struct {
    int64_t offset;
    int32_t place; /* a buffer, or FC_PROGRAM_BUFFERS plus an end */
} FcRef;

typedef struct {
    int64_t bytes;
    int32_t first_ref; /* sources, then targets */
    int32_t source_count;
    int32_t target_count;
} FcMove;

typedef struct {
    int64_t payload_bytes;
    int64_t framed_bytes;
} FcMessageSize;

typedef struct {
    int64_t loop;
    int32_t first_move;
    int32_t move_count;
    int32_t first_message_size; /* one for each outgoing FIFO, if the step sends */
    /* The step waits until the task at this offset from its own has done `after_steps` steps. */
    int32_t after_task;
    int32_t after_steps;
    bool receives;
    bool sends;
} FcTaskStep;

typedef struct {
    int32_t task;
    bool is_by_loop;
} FcTaskWait;

typedef struct {
    int32_t first_step;
    int32_t step_count;
    int32_t first_end; /* incoming, then outgoing */
    int32_t in_count;
    int32_t out_count;
    int32_t first_wait;
    int32_t wait_count;
    int32_t next; /* its next step; changes as the program runs */
} FcTask;

typedef struct {
    int32_t first_task;
    int32_t task_count;
    int32_t step_count;
} FcThreadBlock;

typedef struct {
    const FcThreadBlock *thread_blocks;
    FcTask *tasks;
    const FcTaskWait *waits;
    const FcTaskStep *steps;
    const FcMove *moves;
    const FcRef *refs;
    const FcMessageSize *message_sizes;
    FcFifoEnd *ends;
    char *buffers[FC_PROGRAM_BUFFERS];
    int32_t fifo_depth;
    FcFraming framing;
    FcElement element;
    FcOperator operation;
} FcDeviceProgram;

#ifdef __CUDACC__
#define FC_LOAD_COUNTER(how)                                                                                   \
    asm volatile(how ".u64 %0, [%1];" : "=l"(count) : "l"(end->peer_counter) : "memory")

FC_INLINE uint64_t fc_end_poll(const FcFifoEnd *end, bool acquires)
{
    uint64_t count;
#if __CUDA_ARCH__ >= 900
    if (end->is_multicast) {
        if (acquires)
            FC_LOAD_COUNTER("multimem.ld_reduce.acquire.sys.global.min");
        else
            FC_LOAD_COUNTER("multimem.ld_reduce.relaxed.sys.global.min");
        return count;
    }
#endif
    if (acquires)
        FC_LOAD_COUNTER("ld.acquire.sys.global");
    else
        FC_LOAD_COUNTER("ld.relaxed.sys.global");
    return count;
}
#elif !defined(fc_end_poll)
#define fc_end_poll(end, acquires)                                                                             \
    __atomic_load_n((end)->peer_counter, (acquires) ? __ATOMIC_ACQUIRE : __ATOMIC_RELAXED)
#endif

/* Whether the other end's counter plus `lead` is past this end's. An acquire load invalidates a GPU's
 * first-level cache, so one is made only when the wait is over, and none where flags in the data order it. */
FC_INLINE bool fc_end_is_ready(FcFifoEnd *end, uint64_t lead)
{
    if (end->seen + lead > end->done)
        return true;
    const uint64_t count = fc_end_poll(end, false);
    if (count + lead <= end->done)
        return false;
    end->seen = lead > 0 || end->is_fenced ? fc_end_poll(end, true) : count;
    return true;
}

/* The first FIFO end that the step must wait for, or -1. */
FC_INLINE int32_t fc_task_blocking_end(const FcDeviceProgram *program, const FcTask *task,
                                       const FcTaskStep *step)
{
    const int32_t last = task->in_count + (step->sends ? task->out_count : 0);
    for (int32_t i = step->receives ? 0 : task->in_count; i < last; i++)
        if (!fc_end_is_ready(&program->ends[task->first_end + i],
                             i < task->in_count ? 0 : (uint64_t)program->fifo_depth))
            return task->first_end + i;
    return -1;
}

/* The rules are those of schedules/progress.h, which the verifier proves free of deadlock. */
FC_INLINE bool fc_task_is_ready(const FcDeviceProgram *program, const FcTask *task)
{
    if (task->next == task->step_count)
        return false;
    const FcTaskStep *step = &program->steps[task->first_step + task->next];
    if (task[step->after_task].next < step->after_steps)
        return false;
    for (int32_t i = 0; i < task->wait_count; i++) {
        const FcTaskWait *wait = &program->waits[task->first_wait + i];
        const FcTask *other = &program->tasks[wait->task];
        if (other->next < other->step_count &&
            (!wait->is_by_loop || program->steps[other->first_step + other->next].loop <= step->loop))
            return false;
    }
    return fc_task_blocking_end(program, task, step) < 0;
}

FC_INLINE char *fc_ref_address(const FcDeviceProgram *program, const FcRef *ref)
{
    if (ref->place < FC_PROGRAM_BUFFERS)
        return program->buffers[ref->place] + ref->offset;
    return program->ends[ref->place - FC_PROGRAM_BUFFERS].message + ref->offset;
}

/* Records the size of the message that an outgoing end is about to publish. */
FC_INLINE void fc_end_record_message(FcFifoEnd *end, const FcMessageSize *size)
{
    end->sent_bytes += size->payload_bytes;
    if (end->sizes)
        end->sizes[end->slot] = size->framed_bytes;
}

/* Moves on to the next message. A FIFO whose messages are all empty may have no slots. */
FC_INLINE void fc_end_advance(const FcDeviceProgram *program, FcFifoEnd *end)
{
    end->done++;
    end->slot = end->slot + 1 < program->fifo_depth ? end->slot + 1 : 0;
    if (end->slots)
        end->message = end->slots + end->slot * end->slot_bytes;
}
