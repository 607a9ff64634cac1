/* Proves the schedules of a file: a saved plan, MSCCL XML or NCCL graph XML. */
#pragma once

#include "schedules/plan_file.h"
#include "topologies/scenario.h"

typedef struct {
    bool is_msccl;
    FcScenario scenario; /* the plan's; an MSCCL file has none */
    int32_t ranks;
    GArray *entries;   /* FcPlanEntry */
    GError **problems; /* by entry: what is wrong with it, or NULL if it is proved */
    bool is_proved;    /* no entry has a problem */
    int64_t steps;     /* that the proofs followed */
} FcVerification;

/* A wrong schedule is an answer; it fails only if the file cannot be read or a proof cannot be finished.
 * `verification` starts from {0}, and is to be cleared even on failure. */
bool fc_verify_file(FcVerification *verification, const char *path, FcWarnings *warnings, GError **error);
void fc_verification_clear(FcVerification *verification);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(FcVerification, fc_verification_clear)

/* Fails with FC_ERROR_CHECK at the first entry that is wrong. */
bool fc_verification_check(const FcVerification *verification, GError **error);
