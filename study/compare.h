/* Which of some designs is the fastest, and which the best value. */
#pragma once

#include "study/study.h"

/* Where a question does not arise, its design is NULL, its figure NAN, and its flag FC_NONE in place of 0 or 1.
 */
typedef struct {
    FcStudy study;
    const FcDesign *fastest;
    bool is_tie; /* in speed */
    const FcDesign *best_value;
    const FcDesign *runner_up;
    int32_t is_value_tie;
    double max_fabric_usd;        /* the price of its fabric up to which the best value stays ahead */
    double break_even_fabric_usd; /* the price of its fabric at which the runner-up draws level */
    double break_even_gpu_usd;
    int32_t placement_flips;
    const FcDesign *cheapest; /* these two are by the fabric's price, and only for a collective */
    const FcDesign *cheapest_as_fast;
} FcComparison;

/* The comparison starts from {0}, and is to be cleared even on failure. */
bool fc_compare_designs(FcComparison *comparison, const FcOptions *options, FcWarnings *warnings,
                        GError **error);
void fc_comparison_clear(FcComparison *comparison);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcComparison, fc_comparison_clear)
