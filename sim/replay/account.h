/* Where a step's time goes. */
#pragma once

#include "sim/replay/cast.h"

/* What one actor is doing. */
typedef struct {
    double since_s;
    int32_t computing;
    int32_t calling[FC_USE_COUNT]; /* operations that have begun, be it only to wait for others */
    int32_t piping;                /* of those for the pipeline, the ones that move data */
} FcActivity;

/* Books the time since the activity last changed, weighted by the actor's share of the ranks. */
void fc_account(FcStepTime *result, FcActivity *activity, double now_s, double share);

/* Books the time from an actor's last operation to the end of the step. */
void fc_account_rest(FcStepTime *result, const FcWorkload *workload, double rest_s);

/* FcCallCost of one tenant. `spent_s` is by call. */
GArray *fc_call_costs(const FcCast *cast, int32_t tenant, const double *spent_s);
