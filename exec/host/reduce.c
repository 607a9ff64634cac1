#include "exec/host/reduce.h"

/* The loader picks a clone before ThreadSanitizer has started, which crashes it. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__) && !defined(__clang__)
#define FOR_EACH_CPU __attribute__((target_clones("avx2", "default")))
#else
#define FOR_EACH_CPU
#endif

#define AS_IS(value) (value)

#define DEFINE_LOOP(name, stored, type, wrapping, widen, narrow)                                               \
    FC_INLINE void name(FcOperator operation, void *result, const void *one, const void *other, int64_t bytes) \
    {                                                                                                          \
        _Pragma("omp simd") for (int64_t i = 0; i < bytes / (int64_t)sizeof(stored); i++)                      \
        {                                                                                                      \
            const type a = widen(((const stored *)one)[i]);                                                    \
            const type b = widen(((const stored *)other)[i]);                                                  \
            ((stored *)result)[i] = narrow(FC_APPLY(operation, type, wrapping, a, b));                         \
        }                                                                                                      \
    }

DEFINE_LOOP(int32_loop, int32_t, int32_t, uint32_t, AS_IS, AS_IS)
DEFINE_LOOP(half_loop, uint16_t, float, float, fc_float_of_half, fc_half_of_float)
DEFINE_LOOP(bfloat16_loop, uint16_t, float, float, fc_float_of_bfloat16, fc_bfloat16_of_float)
DEFINE_LOOP(float_loop, float, float, float, AS_IS, AS_IS)
DEFINE_LOOP(double_loop, double, double, double, AS_IS, AS_IS)

FC_INLINE void any_loop(FcElement element, FcOperator operation, void *result, const void *one,
                        const void *other, int64_t bytes)
{
    if (element == FC_INT32)
        int32_loop(operation, result, one, other, bytes);
    else if (element == FC_HALF)
        half_loop(operation, result, one, other, bytes);
    else if (element == FC_BFLOAT16)
        bfloat16_loop(operation, result, one, other, bytes);
    else if (element == FC_FLOAT)
        float_loop(operation, result, one, other, bytes);
    else
        double_loop(operation, result, one, other, bytes);
}

/* Each branch names its operator, so that it gets loops of its own. */
FOR_EACH_CPU void fc_reduce(FcElement element, FcOperator operation, void *result, const void *one,
                            const void *other, int64_t bytes)
{
    if (operation == FC_SUM)
        any_loop(element, FC_SUM, result, one, other, bytes);
    else if (operation == FC_PRODUCT)
        any_loop(element, FC_PRODUCT, result, one, other, bytes);
    else if (operation == FC_MIN)
        any_loop(element, FC_MIN, result, one, other, bytes);
    else
        any_loop(element, FC_MAX, result, one, other, bytes);
}
