/* Weighs timed and priced designs against each other. A price is the middle of its range. */
#pragma once

#include <math.h>

#include "study/bill_of_materials.h"

/* Where all traffic is hidden the model has no error to go by, but a smaller share than this is still no lead.
 */
#define FC_MIN_LEAD 0.001

typedef enum {
    FC_STANDING_SOUND,
    FC_STANDING_RUNNER_UP, /* a winner may be held against it, but it is none: such as a design with faults
                              added */
    FC_STANDING_OUT,
} FcStanding;

typedef struct {
    double time_s;
    double traffic_error_s;
    double compute_error_s;
    double seed_error_s; /* the standard error of its mean over the seeds */
    double work;         /* what is done in that time, in the unit of its throughput */
    FcBillTotal fabric;
    FcBillTotal gpus;
    const char *gpu; /* the first one's model; interned */
    int32_t gpu_count;
    bool counts_gpus; /* the work is a step, so its throughput is what the GPUs are bought for */
    bool is_priced;   /* its fabric lacks no price but of parts that its rivals have too */
    FcStanding standing;
} FcDesignPoint;

/* A limit of INFINITY binds nothing. A total that leaves out a part is within no other. */
typedef struct {
    double max_s;
    double min_throughput; /* 0 binds nothing */
    double max_usd;        /* of the fabric, at the high end of its range */
    double max_watts;
} FcTarget;

double fc_design_point_throughput(const FcDesignPoint *point);
double fc_design_point_fabric_usd(const FcDesignPoint *point);
double fc_design_point_gpus_usd(const FcDesignPoint *point);
bool fc_design_point_is_cheaper(const FcDesignPoint *one, const FcDesignPoint *other);
/* Of the fabric, and of the GPUs where they count. NAN if it is not priced. */
double fc_design_point_usd_per_throughput(const FcDesignPoint *point);

/* The same for their power. NAN if a part's is not known. */
double fc_design_point_watts_per_throughput(const FcDesignPoint *point);
/* The fabric and the GPUs together. Its price counts as known if it can be compared. */
FcBillTotal fc_design_point_total(const FcDesignPoint *point);

/* The share by which the throughputs of the two can differ through the model's error alone. */
double fc_design_points_model_error(const FcDesignPoint *one, const FcDesignPoint *other);
/* The same through the seeds that they drew: the standard error of the ratio of their means. */
double fc_design_points_seed_error(const FcDesignPoint *one, const FcDesignPoint *other);
/* Both together, and at least FC_MIN_LEAD. */
double fc_design_points_error(const FcDesignPoint *one, const FcDesignPoint *other);
bool fc_design_points_tie(const FcDesignPoint *one, const FcDesignPoint *other);
/* Whether `best` has the same GPUs, ties on speed and costs less. */
bool fc_design_point_is_as_fast_for_less(const FcDesignPoint *best, const FcDesignPoint *rival);
/* Whether `best` gives more for the money by more than that error; or is as fast for less, by more than the
 * seeds could change. */
bool fc_design_point_is_clearly_better(const FcDesignPoint *best, const FcDesignPoint *rival);

/* What the fabric of `rival` would have to cost to give as much for the money as `best`; may be negative. */
double fc_break_even_fabric_usd(const FcDesignPoint *best, const FcDesignPoint *rival);
/* The price of a GPU at which the two would; NAN if there is none, or their GPUs differ. */
double fc_break_even_gpu_usd(const FcDesignPoint *best, const FcDesignPoint *rival);

/* Whether they are equal in both throughput and price. */
bool fc_design_points_are_twins(const FcDesignPoint *one, const FcDesignPoint *other);

/* Each returns an index other than `skipped`, and a twin of that only for want of any other; or FC_NONE. Of
 * equals, the first wins. With none skipped it is a winner, and so a design that can be bought. */
int32_t fc_design_points_fastest(const FcDesignPoint *points, int32_t count, int32_t skipped);
int32_t fc_design_points_best_value(const FcDesignPoint *points, int32_t count, int32_t skipped);
/* By its fabric, among those that tie with `pace` unless that is NULL. Of equals, the faster wins. */
int32_t fc_design_points_cheapest(const FcDesignPoint *points, int32_t count, const FcDesignPoint *pace,
                                  int32_t skipped);

static inline bool fc_target_limits_time(FcTarget target)
{
    return isfinite(target.max_s) || target.min_throughput > 0;
}

bool fc_design_point_is_within(const FcDesignPoint *point, FcTarget limits);
/* Sound, priced and within the limits: the cheapest fabric where time is limited, and otherwise the fastest. */
int32_t fc_design_points_choose(const FcDesignPoint *points, int32_t count, FcTarget limits);

/* Whether it could be chosen, and no other such fabric is both as cheap and as fast. */
bool fc_design_point_is_on_frontier(const FcDesignPoint *points, int32_t count, int32_t index);
