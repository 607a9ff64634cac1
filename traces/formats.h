/* The rows of the table in readers.c, and what their readers share. */
#pragma once

#include "traces/reader.h"

enum {
    /* For formats in which a few lines can ask for any number of operations. */
    FC_MOST_UNROLLED_OPS = 4000000
};

extern const FcTraceFormat fc_format_kineto;
extern const FcTraceFormat fc_format_text;

/* For formats in which one file holds every rank. */
bool fc_trace_is_one_file(const char *const *paths, GError **error);
