/* A log, line by line, in constant memory. It takes what people save: a BOM, UTF-16, CRLF, colour codes and
 * no-break spaces. Only ASCII carries meaning in a log, so any other character reads as "?". */
#pragma once

#include <stdio.h>

#include "base/error.h"

typedef struct {
    FILE *file;
    enum {
        FC_TEXT_BYTES,
        FC_TEXT_UTF16_LE,
        FC_TEXT_UTF16_BE
    } encoding;
    uint8_t start[2]; /* read ahead to find the encoding, since a pipe cannot seek */
    int32_t start_count;
    int32_t start_used;
    bool follows_return;
    GString *line;
    FcOrigin origin;                                                 /* of `line` */
    void (*watch)(void *watcher, const char *line, FcOrigin origin); /* if set, it sees every line */
    void *watcher;
    GError *failure; /* why the lines ended early */
} FcLines;

#define FC_LONGEST_LINE_BYTES (UINT64_C(1) << 24)

FcLines *fc_lines_open(const char *path, GError **error);
void fc_lines_free(FcLines *lines);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcLines, fc_lines_free)

/* The next line, valid until the next call; NULL at the end or on a failure. */
const char *fc_lines_next(FcLines *lines);
