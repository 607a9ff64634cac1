/* exec/cuda/primitives.h for host threads: a thread for each CUDA thread, and a warp of one.
 *
 * Each primitive orders as little as its GPU twin may be relied on to, so that ThreadSanitizer judges the
 * kernel's own synchronisation. Flags are the exception: the GPU's whole 8- and 128-byte stores have no twin
 * here, and are played by release and acquire. */
#pragma once

#include <pthread.h>

#include "exec/elements.h"

/* The copies that a multicast address stands for. Returns how many. */
int32_t multicast_copies(const void *address, char **copies);

enum {
    BLOCK_THREADS = 8,
    MAX_COPIES = 64
};

FC_INLINE uint64_t poll_counter(const uint64_t *counter, bool is_multicast, bool acquires)
{
    char *copies[MAX_COPIES] = {(char *)counter};
    uint64_t min = UINT64_MAX;
    for (int32_t i = is_multicast ? multicast_copies(counter, copies) : 1; i-- > 0;) {
        const uint64_t *copy = (const void *)copies[i];
        const uint64_t count =
            acquires ? __atomic_load_n(copy, __ATOMIC_ACQUIRE) : __atomic_load_n(copy, __ATOMIC_RELAXED);
        min = count < min ? count : min;
    }
    return min;
}

#define fc_end_poll(end, acquires) poll_counter((end)->peer_counter, (end)->is_multicast, acquires)

#include "exec/cuda/launch.h"

typedef struct {
    pthread_barrier_t barrier;
    int32_t word;
    bool tears_lines; /* as PCIe may */
    uint64_t lines_stored[BLOCK_THREADS];
} Block;

typedef struct {
    Block *block;
    int32_t block_index;
    int32_t index;
} Thread;

extern _Thread_local Thread this_thread;

#define FC_KERNEL void
#define FC_LAUNCH_PARAMETER FcLaunchParameters
#define FC_UNROLL
#define FC_BLOCK (this_thread.block_index)
#define FC_THREAD (this_thread.index)
#define FC_THREADS BLOCK_THREADS
#define FC_WARP_THREADS 1

FC_KERNEL fc_kernel_simple(FC_LAUNCH_PARAMETER launch);
FC_KERNEL fc_kernel_ll(FC_LAUNCH_PARAMETER launch);
FC_KERNEL fc_kernel_ll128(FC_LAUNCH_PARAMETER launch);

void fc_pause(void);
FcVector fc_load_reduced(const char *address, FcElement element, FcOperator operation);

FC_INLINE void fc_sync_block(void)
{
    pthread_barrier_wait(&this_thread.block->barrier);
}

FC_INLINE int32_t fc_first_in_warp(bool holds)
{
    return holds ? 0 : -1;
}

FC_INLINE int32_t *fc_block_word(void)
{
    return &this_thread.block->word;
}

FC_INLINE bool fc_is_raised(const uint32_t *flag)
{
    return __atomic_load_n(flag, __ATOMIC_RELAXED) != 0;
}

FC_INLINE FcVector fc_load_slot(const char *address)
{
    return *(const FcVector *)(const void *)address;
}

FC_INLINE void fc_store_slot(char *address, FcVector v)
{
    *(FcVector *)(void *)address = v;
}

FC_INLINE FcVector fc_load_flagged(const char *address)
{
    const uint64_t *halves = (const void *)address;
    const uint64_t high = __atomic_load_n(&halves[1], __ATOMIC_ACQUIRE);
    const uint64_t low = __atomic_load_n(&halves[0], __ATOMIC_ACQUIRE);
    return (FcVector){{(uint32_t)low, (uint32_t)(low >> 32), (uint32_t)high, (uint32_t)(high >> 32)}};
}

FC_INLINE void fc_store_flagged(void *address, FcVector v)
{
    uint64_t *halves = address;
    __atomic_store_n(&halves[0], (uint64_t)v.words[1] << 32 | v.words[0], __ATOMIC_RELEASE);
    __atomic_store_n(&halves[1], (uint64_t)v.words[3] << 32 | v.words[2], __ATOMIC_RELEASE);
}

/* Threads here need not move in step, so each decides for itself. */
FC_INLINE bool fc_any_in_line(bool holds)
{
    return holds;
}

/* A block is one line's threads. The flag is stored once the other seven parts have been, or in a torn line
 * well before them. */
FC_INLINE void fc_store_line(char *line, int32_t lane, FcVector part)
{
    uint64_t *stored = this_thread.block->lines_stored;
    const uint64_t count = __atomic_load_n(&stored[lane], __ATOMIC_RELAXED) + 1;
    const bool tears = this_thread.block->tears_lines;
    for (int32_t other = 0; other < FC_LINE_LANES; other++)
        while ((other == FC_FLAG_LANE) == tears && (lane == FC_FLAG_LANE) != tears &&
               __atomic_load_n(&stored[other], __ATOMIC_ACQUIRE) < count)
            fc_pause();
    if (tears && lane != FC_FLAG_LANE)
        fc_pause();
    if (lane == FC_FLAG_LANE)
        fc_store_flagged(line + (ptrdiff_t)lane * FC_VECTOR_BYTES, part);
    else
        fc_store_slot(line + (ptrdiff_t)lane * FC_VECTOR_BYTES, part);
    __atomic_store_n(&stored[lane], count, __ATOMIC_RELEASE);
}

FC_INLINE bool fc_load_line(const char *line, int32_t lane, uint32_t flag, FcVector *part)
{
    *part = fc_load_flagged(line + (ptrdiff_t)FC_FLAG_LANE * FC_VECTOR_BYTES);
    const bool has_arrived = part->words[3] == flag;
    if (has_arrived && lane != FC_FLAG_LANE)
        *part = fc_load_slot(line + (ptrdiff_t)lane * FC_VECTOR_BYTES);
    return has_arrived;
}

FC_INLINE void fc_fence_aliases(void)
{
}

/* A credit is a release here: on the GPU it follows loads that have returned, which C cannot say otherwise. */
FC_INLINE void fc_publish(const FcFifoEnd *end, uint64_t count, bool fences)
{
    char *copies[MAX_COPIES] = {(char *)end->own_counter};
    const bool is_early = !fences && count > end->done;
    for (int32_t i = end->is_multicast ? multicast_copies(end->own_counter, copies) : 1; i-- > 0;) {
        if (is_early)
            __atomic_store_n((uint64_t *)(void *)copies[i], count, __ATOMIC_RELAXED);
        else
            __atomic_store_n((uint64_t *)(void *)copies[i], count, __ATOMIC_RELEASE);
    }
}

FC_INLINE void fc_store_multicast(const char *address, FcVector v)
{
    char *copies[MAX_COPIES];
    for (int32_t i = multicast_copies(address, copies); i-- > 0;)
        fc_store_slot(copies[i], v);
}
