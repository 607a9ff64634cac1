/* `make fit`: fits the catalogue's free parameters to published nccl-tests timings, checks the fit by leaving
 * each site out, and rewrites models/data/fitted.ini. docs/accuracy.md describes the method. */
#pragma once

#include "study/scenario/request.h"
#include "validate/sweep.h"

typedef struct {
    const char *name;
    double prior;  /* a physical first guess, which the fit is weakly held to */
    double spread; /* how far off that guess may be, as a logarithm */
    double max;
} Parameter;

extern const Parameter parameters[];
extern const int32_t parameter_count;

typedef struct {
    const char *site; /* interned */
    const char *fold; /* sites of one operator's twin machines are left out together */
    FcCollective collective;
    bool has_network;
    int64_t bytes;
    double measured_s;
} Point;

/* One sweep of one site. */
typedef struct {
    FcScenario scenario;
    FcRequest request;
    FcSweep timed;
    int32_t first_point;
    int32_t point_count;
} Sweep;

typedef struct {
    GArray *sweeps;
    GArray *points;
} Measurements;

bool read_measurements(const char *path, Measurements *measurements, GError **error);

/* Sets log(predicted / measured) for the points of the wanted sweeps, or of all if `is_wanted` is NULL.
 * `logs` are the logarithms of the parameters. */
void find_residuals(const Measurements *measurements, const double *logs, const bool *is_wanted,
                    double *residuals);

/* Prints the error table, and returns the text of fitted.ini. */
char *report(const Measurements *measurements, const double *logs, const double *fitted,
             const double *left_out);

/* For tools/fit/plot.gp: measured and left-out predicted microseconds, and whether a network is crossed. */
char *list_points(const Measurements *measurements, const double *left_out);

static inline const Point *point_at(const Measurements *measurements, int32_t index)
{
    return &FC_ITEMS(measurements->points, Point)[index];
}
