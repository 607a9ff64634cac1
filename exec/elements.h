/* The element types and operators that a run can reduce. nvcc compiles this too, so it uses no GLib. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef enum {
    FC_INT32,
    FC_HALF,
    FC_BFLOAT16,
    FC_FLOAT,
    FC_DOUBLE,
    FC_ELEMENT_COUNT,
} FcElement;

typedef enum {
    FC_SUM,
    FC_PRODUCT,
    FC_MIN,
    FC_MAX,
    FC_OPERATOR_COUNT,
} FcOperator;

#ifdef __CUDACC__
#define FC_INLINE static __device__ __forceinline__
#else
#define FC_INLINE static inline __attribute__((always_inline))
#endif

/* `wrapping` is the type to add and multiply in, so that integers overflow as they do on a GPU. */
#define FC_APPLY(operation, type, wrapping, a, b)                                                              \
    ((operation) == FC_SUM       ? (type)((wrapping)(a) + (wrapping)(b))                                       \
     : (operation) == FC_PRODUCT ? (type)((wrapping)(a) * (wrapping)(b))                                       \
     : (operation) == FC_MIN     ? ((a) < (b) ? (a) : (b))                                                     \
                                 : ((a) > (b) ? (a) : (b)))

FC_INLINE int32_t fc_element_bytes(FcElement element)
{
    return element == FC_DOUBLE ? 8 : element == FC_HALF || element == FC_BFLOAT16 ? 2 : 4;
}

FC_INLINE float fc_float_of_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

FC_INLINE uint32_t fc_bits_of_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* The conversions round to nearest even, and choose by masks so that loops over them vectorise. */
FC_INLINE uint32_t fc_choose_bits(bool condition, uint32_t if_true, uint32_t if_false)
{
    const uint32_t mask = 0U - (uint32_t)condition;
    return (if_true & mask) | (if_false & ~mask);
}

FC_INLINE float fc_float_of_bfloat16(uint16_t bits)
{
    return fc_float_of_bits((uint32_t)bits << 16);
}

/* A NaN made from two bfloat16 values has no low bits, so rounding leaves it one. */
FC_INLINE uint16_t fc_bfloat16_of_float(float value)
{
    const uint32_t bits = fc_bits_of_float(value);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

FC_INLINE float fc_float_of_half(uint16_t bits)
{
    const uint32_t magnitude = bits & 0x7fffU;
    const uint32_t normal = (magnitude << 13) + fc_choose_bits(magnitude < 0x7c00, 112U << 23, 224U << 23);
    const uint32_t subnormal = fc_bits_of_float((float)(int32_t)magnitude * 0x1p-24F);
    return fc_float_of_bits((bits & 0x8000U) << 16 | fc_choose_bits(magnitude < 0x400, subnormal, normal));
}

FC_INLINE uint16_t fc_half_of_float(float value)
{
    const uint32_t bits = fc_bits_of_float(value);
    const uint32_t magnitude = bits & 0x7fffffffU;
    const uint32_t normal = (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
    /* Floats next to 0.5 are as far apart as subnormal halves, so adding it rounds to them. */
    const uint32_t subnormal = fc_bits_of_float(fc_float_of_bits(magnitude) + 0.5F) - (126U << 23);
    const uint32_t beyond = fc_choose_bits(magnitude > 255U << 23, 0x7e00, 0x7c00);
    const uint32_t finite = fc_choose_bits(magnitude < 113U << 23, subnormal, normal);
    return (uint16_t)((bits >> 16 & 0x8000) | fc_choose_bits(magnitude < 143U << 23, finite, beyond));
}
