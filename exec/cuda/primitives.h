/* All that the kernel needs of a GPU beyond plain C. tests/exec/threads/primitives.h has the same for host
 * threads, and nothing else differs between the two builds. */
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "exec/cuda/launch.h"

#define FC_KERNEL extern "C" __global__ __launch_bounds__(FC_MAX_BLOCK_THREADS) void
#define FC_LAUNCH_PARAMETER const __grid_constant__ FcLaunchParameters
#define FC_UNROLL _Pragma("unroll")
#define FC_BLOCK ((int32_t)blockIdx.x)
#define FC_THREAD ((int32_t)threadIdx.x)
#define FC_THREADS ((int32_t)blockDim.x)
#define FC_WARP_THREADS 32

FC_INLINE void fc_sync_block(void)
{
    __syncthreads();
}

/* The lowest thread of the first warp for which this holds, or -1. */
FC_INLINE int32_t fc_first_in_warp(bool holds)
{
    return __ffs((int)__ballot_sync(0xffffffff, holds)) - 1;
}

/* A word that the block's threads share. */
FC_INLINE int32_t *fc_block_word(void)
{
    __shared__ int32_t word;
    return &word;
}

FC_INLINE bool fc_is_raised(const uint32_t *flag)
{
    return *(const volatile uint32_t *)flag != 0;
}

FC_INLINE void fc_pause(void)
{
}

/* Slots are read with volatile loads, which bypass the first-level cache. That cache does not see other GPUs'
 * stores. */
FC_INLINE FcVector fc_load_slot(const char *address)
{
    FcVector v;
    asm volatile("ld.volatile.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(v.words[0]), "=r"(v.words[1]), "=r"(v.words[2]), "=r"(v.words[3])
                 : "l"(address)
                 : "memory");
    return v;
}

FC_INLINE void fc_store_slot(char *address, FcVector v)
{
    asm volatile("st.global.v4.u32 [%4], {%0, %1, %2, %3};" ::"r"(v.words[0]), "r"(v.words[1]), "r"(v.words[2]),
                 "r"(v.words[3]), "l"(address)
                 : "memory");
}

/* Each 8-byte half arrives whole, so its flag proves that the data beside it has arrived. */
FC_INLINE FcVector fc_load_flagged(const char *address)
{
    uint64_t low, high;
    asm volatile("ld.volatile.global.v2.u64 {%0, %1}, [%2];" : "=l"(low), "=l"(high) : "l"(address) : "memory");
    return FcVector{{(uint32_t)low, (uint32_t)(low >> 32), (uint32_t)high, (uint32_t)(high >> 32)}};
}

FC_INLINE void fc_store_flagged(char *address, FcVector v)
{
    asm volatile("st.volatile.global.v2.u64 [%2], {%0, %1};" ::"l"((uint64_t)v.words[1] << 32 | v.words[0]),
                 "l"((uint64_t)v.words[3] << 32 | v.words[2]), "l"(address)
                 : "memory");
}

/* Eight neighbouring threads move a 128-byte line in one instruction, which NVLink keeps whole. */
FC_INLINE uint32_t fc_line_threads(void)
{
    return 0xffU << (threadIdx.x & 24);
}

FC_INLINE void fc_store_line(char *line, int32_t lane, FcVector part)
{
    __syncwarp(fc_line_threads());
    fc_store_flagged(line + lane * FC_VECTOR_BYTES, part);
}

/* Whether the line has arrived. All eight threads get the same answer. */
FC_INLINE bool fc_load_line(const char *line, int32_t lane, uint32_t flag, FcVector *part)
{
    __syncwarp(fc_line_threads());
    *part = fc_load_flagged(line + lane * FC_VECTOR_BYTES);
    return !__any_sync(fc_line_threads(), lane == FC_FLAG_LANE && part->words[3] != flag);
}

FC_INLINE bool fc_any_in_line(bool holds)
{
    return __any_sync(fc_line_threads(), holds);
}

/* The same memory is reached through a GPU's own address and through the multicast one. */
FC_INLINE void fc_fence_aliases(void)
{
    asm volatile("fence.proxy.alias;" ::: "memory");
}

/* Raises an end's counter. With `fences`, the block's earlier stores become visible first. */
FC_INLINE void fc_publish(const FcFifoEnd *end, uint64_t count, bool fences)
{
    if (fences)
        asm volatile("fence.acq_rel.sys;" ::: "memory");
#if __CUDA_ARCH__ >= 900
    if (end->is_multicast) {
        asm volatile("multimem.st.relaxed.sys.global.u64 [%0], %1;" ::"l"(end->own_counter), "l"(count)
                     : "memory");
        return;
    }
#endif
    asm volatile("st.relaxed.sys.global.u64 [%0], %1;" ::"l"(end->own_counter), "l"(count) : "memory");
}

#if __CUDA_ARCH__ >= 900
#define FC_REDUCE_FOUR(how)                                                                                    \
    asm volatile("multimem.ld_reduce.relaxed.sys.global." how " {%0, %1, %2, %3}, [%4];"                       \
                 : "=r"(v.words[0]), "=r"(v.words[1]), "=r"(v.words[2]), "=r"(v.words[3])                      \
                 : "l"(address)                                                                                \
                 : "memory")
#define FC_REDUCE_EACH(how)                                                                                    \
    FC_UNROLL for (int32_t i = 0; i < 4; i++) asm volatile("multimem.ld_reduce.relaxed.sys.global." how        \
                                                           " %0, [%1];" : "=r"(v.words[i]) :                   \
                                                           "l"(address + 4 * i) : "memory")
#define FC_REDUCE_BY(reduce, sum, type)                                                                        \
    do {                                                                                                       \
        if (operation == FC_SUM) {                                                                             \
            reduce(sum type);                                                                                  \
        } else if (operation == FC_MIN) {                                                                      \
            reduce("min" type);                                                                                \
        } else {                                                                                               \
            reduce("max" type);                                                                                \
        }                                                                                                      \
    } while (0)

/* The switch reads every GPU's copy and returns their reduction. exec/fifo_layout.c knows which it can do. */
FC_INLINE FcVector fc_load_reduced(const char *address, FcElement element, FcOperator operation)
{
    FcVector v;
    if (element == FC_INT32) {
        FC_REDUCE_BY(FC_REDUCE_EACH, "add", ".s32");
    } else if (element == FC_HALF) {
        FC_REDUCE_BY(FC_REDUCE_FOUR, "add.acc::f32", ".v4.f16x2");
    } else if (element == FC_BFLOAT16) {
        FC_REDUCE_BY(FC_REDUCE_FOUR, "add.acc::f32", ".v4.bf16x2");
    } else if (element == FC_FLOAT) {
        FC_REDUCE_FOUR("add.v4.f32");
    } else {
        double sums[2];
        FC_UNROLL for (int32_t i = 0; i < 2;
                       i++) asm volatile("multimem.ld_reduce.relaxed.sys.global.add.f64 %0, [%1];" :
                                         "=d"(sums[i]) : "l"(address + 8 * i) : "memory");
        memcpy(&v, sums, sizeof v);
    }
    return v;
}

FC_INLINE void fc_store_multicast(char *address, FcVector v)
{
    asm volatile("multimem.st.relaxed.sys.global.v4.f32 [%4], {%0, %1, %2, %3};" ::"r"(v.words[0]),
                 "r"(v.words[1]), "r"(v.words[2]), "r"(v.words[3]), "l"(address)
                 : "memory");
}
#else
/* No device program for these GPUs has a multicast end. */
FC_INLINE FcVector fc_load_reduced(const char *, FcElement, FcOperator)
{
    __trap();
    return FcVector{};
}

FC_INLINE void fc_store_multicast(char *, FcVector)
{
    __trap();
}
#endif

/* The GPU converts in one instruction. */
#define fc_float_of_half(bits) __half2float(__ushort_as_half(bits))
#define fc_half_of_float(value) __half_as_ushort(__float2half_rn(value))
#define fc_bfloat16_of_float(value) __bfloat16_as_ushort(__float2bfloat16_rn(value))
