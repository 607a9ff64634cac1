/* Inputs whose reduction is exact in any order, and the results that they must give.
 *
 * Each element's index hashes to one of a few thousand columns. A column holds a small whole number for every
 * rank, so checking a result is a table look-up, however many ranks there are. */
#pragma once

#include "exec/case.h"

typedef struct FcInputs FcInputs;

FcInputs *fc_inputs_new(const FcCase *test_case, int32_t rank, uint64_t seed);
void fc_inputs_free(FcInputs *inputs);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcInputs, fc_inputs_free)

/* The output is filled with this byte before a call. No correct element consists of it. */
#define FC_POISON 0x7f

/* `range` is of the rank's input or output, in whole elements, and `data` holds just that range. */
void fc_inputs_fill(const FcInputs *inputs, FcRange range, void *data);
int64_t fc_inputs_count_wrong(FcInputs *inputs, FcRange range, const void *data);
