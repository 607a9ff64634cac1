/* The bands of sizes that a verdict judges apart, since a fault may slow only some sizes and a median over a
 * whole sweep would hide it. */
#pragma once

#include "validate/run.h"

typedef struct {
    int64_t min_bytes; /* of its rows */
    int64_t max_bytes;
    int32_t rows;
    int32_t middle_row;  /* the one with `lower_median` */
    double lower_median; /* the same unless the rows are even in number */
    double upper_median;
} FcBand;

/* The run's bands (FcBand) that have rows, the smallest sizes first, with the medians of a value for each row.
 * Rows whose value is NAN are passed over. */
GArray *fc_run_bands(const FcRun *run, const double *values);

/* One large size that takes this many times its prediction is no noise, whatever the rest of its band does. */
#define FC_OUTLIER_RATIO 3.0

/* The large size with the highest value above `limit`, with that size's medians, widened to its neighbours that
 * are above it too. It has no rows if there is none. */
FcBand fc_run_outlying_sizes(const FcRun *run, const double *values, double limit);

/* Above 16 MiB, where the links alone set the time. */
bool fc_is_large(int64_t bytes);

/* "1 MiB to 16 MiB" */
char *fc_band_name(const FcBand *band);
