/* Runs a program that draws. It reads the files "script" and "data", and writes "picture". */
#pragma once

#include "base/error.h"

typedef struct {
    const char *words[6]; /* the program and its arguments, then NULL */
    const char *remedy;   /* if it is missing */
} FcPainter;

/* The picture, or NULL. */
GBytes *fc_painter_draw(const FcPainter *painter, const char *script, const char *data, GError **error);
/* Replaces the file with the picture, or leaves it as it was and sets a run error. */
bool fc_painter_write(const FcPainter *painter, const char *path, const char *script, const char *data,
                      GError **error);
