#include "validate/validation.h"

#include <math.h>

#include "base/units.h"

#define MIN_PREDICTED_S 1e-12 /* a lone rank is predicted to take no time */

static FcRangeVerdict verdict_of(double measured_s, const FcCollectiveTime *predicted)
{
    if (measured_s > predicted->high_s)
        return FC_SLOWER_THAN_RANGE;
    return measured_s < predicted->low_s ? FC_FASTER_THAN_RANGE : FC_IN_RANGE;
}

/* Appends log(predicted / measured) of each row to `residuals`. */
static FcRunComparison compare_run(const FcPredictedRun *run, GArray *residuals)
{
    const FcSweep *sweep = &run->sweep;
    const int32_t count = FC_LEN(sweep->run->rows);
    const int32_t first = FC_LEN(residuals);
    FcRunComparison comparison = {
        run, FC_NEW(FcRowComparison, count), {.rows = count}, fc_sweep_worst_band(sweep)};
    for (int32_t i = 0; i < count; i++) {
        const FcRow *row = fc_sweep_row(sweep, i);
        const FcCollectiveTime predicted = fc_collective_time_of(sweep->planner, &sweep->outcomes[i]);
        const double residual = log((MAX(predicted.time_s, MIN_PREDICTED_S) / FC_US) / (row->time_s / FC_US));
        g_array_append_val(residuals, residual);
        comparison.rows[i] =
            (FcRowComparison){row, predicted, fc_error_of(residual), verdict_of(row->time_s, &predicted)};
        comparison.accuracy.rows_in_range += comparison.rows[i].verdict == FC_IN_RANGE;
    }
    comparison.accuracy.errors = fc_errors_of(FC_ITEMS(residuals, double) + first, count);
    return comparison;
}

bool fc_validate(FcValidation *validation, const FcOptions *options, FcWarnings *warnings, GError **error)
{
    if (!fc_measured_open(&validation->measured, options, warnings, error))
        return false;
    g_autoptr(GArray) residuals = FC_ARRAY_OF(double);
    validation->run_count = FC_LEN(validation->measured.predicted);
    validation->runs = FC_NEW(FcRunComparison, validation->run_count);
    for (int32_t i = 0; i < validation->run_count; i++) {
        if (!fc_check_not_cancelled(error))
            return false;
        validation->runs[i] = compare_run(fc_predicted_run_at(&validation->measured, i), residuals);
        validation->accuracy.rows_in_range += validation->runs[i].accuracy.rows_in_range;
    }
    validation->accuracy.rows = FC_LEN(residuals);
    validation->accuracy.errors = fc_errors_of(FC_ITEMS(residuals, double), FC_LEN(residuals));
    return true;
}

void fc_validation_clear(FcValidation *validation)
{
    for (int32_t i = 0; i < validation->run_count; i++)
        g_free(validation->runs[i].rows);
    g_free(validation->runs);
    fc_measured_clear(&validation->measured);
}

bool fc_tolerance_read(const FcOptions *options, double *tolerance, GError **error)
{
    const FcSetting *setting = fc_settings_find(options->settings, "tolerance");
    if (!setting)
        return true;
    g_autofree char *text = g_strstrip(g_strdup(setting->value));
    const bool is_percent = g_str_has_suffix(text, "%");
    if (is_percent)
        text[strlen(text) - 1] = '\0';
    if (!fc_parse_real(text, tolerance) || *tolerance < 0)
        return fc_setting_fail(setting, error, "is no share; write it like 20%% or 0.2");
    if (!is_percent && *tolerance > 1)
        return fc_setting_fail(setting, error, "could mean %g%% or %g%%; write it with the %% sign", *tolerance,
                               100 * *tolerance);
    *tolerance /= is_percent ? 100 : 1;
    return true;
}

bool fc_validation_check(const FcValidation *validation, double tolerance, GError **error)
{
    if (!fc_measured_check_results(&validation->measured, error))
        return false;
    const FcRunComparison *worst = validation->runs;
    for (const FcRunComparison *run = worst; run < validation->runs + validation->run_count; run++)
        worst = run->worst_band.upper_median > worst->worst_band.upper_median ? run : worst;
    if (worst->worst_band.upper_median <= tolerance)
        return true;
    g_autofree char *sizes = fc_band_name(&worst->worst_band);
    fc_set_error(
        error, FC_ERROR_CHECK, worst->run->sweep.run->origin,
        "the median error at %s is %.1f%%, beyond the tolerance of %g%%; check the cluster's description, "
        "look for a fault with `fabricast diagnose`, or fit the model with `fabricast calibrate`",
        sizes, 100 * worst->worst_band.upper_median, 100 * tolerance);
    return false;
}
