/* Measured against predicted, drawn by gnuplot. */
#pragma once

#include "cli/measured.h"

/* Replaces the file with the picture, or leaves it as it was and sets a run error. */
bool fc_plot_write(const char *path, const FcMeasured *measured, GError **error);
