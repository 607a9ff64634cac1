/* Signs that runs come from a faulty machine, or from another than the one described. Each function appends a
 * text to `suspicions` if it finds one. */
#pragma once

#include "validate/calibration/parameters.h"

/* Judges the sweep's prediction before any fit, so that several parameters cannot share a fault between them.
 */
void fc_suspect_sweep(const FcSweep *sweep, GPtrArray *suspicions);
/* Judges each band of sizes by its residuals after the fit, which a median over all rows would hide. */
void fc_suspect_bands(const FcSweep *sweep, const double *residuals, GPtrArray *suspicions);
void fc_suspect_parameter(const FcParameter *parameter, bool has_network, GPtrArray *suspicions);
