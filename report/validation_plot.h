/* Measured against predicted, drawn by gnuplot. */
#pragma once

#include "validate/validation.h"

/* Replaces the file with the picture, or leaves it as it was and sets a run error. */
bool fc_validation_plot_write(const char *path, const FcValidation *validation, GError **error);
