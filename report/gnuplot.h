/* Runs gnuplot. A script writes to the file "picture", and may read the file "data". */
#pragma once

#include "base/error.h"

/* Fails unless the path ends in a kind of picture that can be drawn. */
bool fc_picture_check_path(const char *path, GError **error);
bool fc_picture_is_png(const char *path);

bool fc_gnuplot_is_installed(void);
/* Appends any text as a string that stays text. */
void fc_gnuplot_quote(GString *script, const char *text);

/* The picture, or NULL. */
GBytes *fc_gnuplot_draw(const char *script, const char *data, GError **error);
/* Replaces the file with the picture, or leaves it as it was and sets a run error. */
bool fc_gnuplot_write(const char *path, const char *script, const char *data, GError **error);
