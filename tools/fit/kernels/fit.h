/* Fits one generation's curves to its timings, and scores them. docs/kernels.md describes the method. */
#pragma once

#include "tools/fit/kernels/benchmark.h"

#define MIN_SCORED_S 50e-6

enum {
    GENERATION_COUNT = 3,
    MAX_PARAMETERS = 48
};

extern const char *const generation_names[GENERATION_COUNT];

typedef struct {
    const FcModel *model;
    const GArray *timings;
    const FcGpuModel *generation;
    const FcGpuModel *left_out_gpu; /* or NULL */
    bool keeps_curves;              /* the catalogue's stand, and only the overheads are fitted */
    double values[MAX_PARAMETERS];  /* the result: the overheads, and then the catalogue's keys */
} KernelFit;

/* Starts from first guesses, and never sees a held-out timing. */
void fit_kernels(KernelFit *fit);

bool is_of_generation(const FcGpuModel *gpu, const FcGpuModel *generation);
/* Predicted over measured. */
double fitted_ratio(const KernelFit *fit, const Timing *timing);
/* Appends the relative error of each held-out timing of a table over MIN_SCORED_S: those of the left-out GPU
 * if there is one, or else of the whole generation. */
void add_held_out_errors(const KernelFit *fit, Table table, GArray *errors);
/* Sorts them. There must be one. */
double error_quantile(GArray *errors, double share);

void append_curves(const KernelFit *fit, GString *profile);
void append_overheads(const KernelFit *fit, GString *text);
