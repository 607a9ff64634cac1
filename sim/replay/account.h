/* Where a step's time goes. */
#pragma once

#include "sim/replay/cast.h"

/* The first are calls by their FcParallelDimension, from when they begin, be it only to wait for others. */
enum {
    FC_DOING_COMPUTE = FC_DIMENSION_COUNT,
    FC_DOING_PIPING, /* of the pipeline's calls, those that move data */
    FC_DOING_COUNT,
};

/* Of one tenant's first step. */
typedef struct {
    FcStepTime *result;
    int32_t doing[FC_DOING_COUNT]; /* on all actors */
    double now_s;
    double stalled_s; /* so far, in which nothing but data-parallel calls went on */
} FcBooks;

/* Of one actor. */
typedef struct {
    double share; /* of the tenant's ranks */
    int32_t doing[FC_DOING_COUNT];
    double since_s;
    double stalled_s; /* the books' at that time */
} FcActivity;

/* Books the time since the actor's last change, and then adds `change` to what it is `doing`. */
void fc_account(FcBooks *books, FcActivity *activity, double now_s, int32_t doing, int32_t change);

/* Books the time from an actor's last operation to the end of the step. */
void fc_account_rest(FcBooks *books, FcActivity *activity, double now_s, const FcWorkload *workload);

/* FcCallCost of one tenant. `spent_s` is by call. */
GArray *fc_call_costs(const FcCast *cast, int32_t tenant, const double *spent_s);
