/* The formats of numbers in matrices and messages. */
#pragma once

typedef enum {
    FC_BF16,
    FC_FP8,
    FC_FP4,
} FcPrecision;

#define FC_BF16_BYTES 2.0

/* In the order of the enum, ending with NULL. */
extern const char *const fc_precision_names[];

/* Of one number, without the scales that go with a block of them. */
static inline double fc_precision_bytes(FcPrecision precision)
{
    return precision == FC_BF16 ? FC_BF16_BYTES : precision == FC_FP8 ? 1 : 0.5;
}
