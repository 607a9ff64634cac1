/* Measured against predicted, drawn by gnuplot. */
#pragma once

#include "cli/measured.h"

/* Fails unless the path ends in a kind of picture that can be drawn. */
bool fc_plot_check_path(const char *path, GError **error);
/* Replaces the file with the picture, or leaves it as it was and sets a run error. */
bool fc_plot_write(const char *path, const FcMeasured *measured, GError **error);
