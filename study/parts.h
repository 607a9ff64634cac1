/* The parts of the cluster that a question's options describe. */
#pragma once

#include "study/pricing.h"
#include "study/scenario/open.h"

typedef struct {
    FcScenario scenario;
    FcBillOfMaterials *bill;
} FcPartsAnswer;

/* The answer starts from {0}, and is to be cleared even on failure. */
bool fc_count_parts(FcPartsAnswer *answer, const FcOptions *options, FcWarnings *warnings, GError **error);
void fc_parts_answer_clear(FcPartsAnswer *answer);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcPartsAnswer, fc_parts_answer_clear)
