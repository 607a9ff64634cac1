/* A log, line by line, in constant memory. Only ASCII carries meaning in a log, so any other character reads as
 * "?". */
#pragma once

#include "base/input.h"

typedef struct {
    FcInput *input;
    char *rest;       /* of the input's line, where a progress bar's CR has split it; or NULL */
    const char *line; /* the current one; NULL after the last */
    FcOrigin origin;  /* of `line` */
    void (*watch)(void *watcher, const char *line, FcOrigin origin); /* if set, it sees every line */
    void *watcher;
    GError *failure; /* why the lines ended early */
} FcLines;

FcLines *fc_lines_open(const char *path, GError **error);
void fc_lines_free(FcLines *lines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcLines, fc_lines_free)

/* The next line, valid until the next call; NULL at the end or on a failure. */
const char *fc_lines_next(FcLines *lines);
