/* The rows of the table in readers.c, and what their readers share. */
#pragma once

#include "traces/reader.h"

enum {
    /* For formats in which a few lines can ask for any number of operations. */
    FC_MAX_UNROLLED_OPS = 4000000,
    /* NCCL has no barrier, so PyTorch all-reduces one number. */
    FC_BARRIER_BYTES = 4,
};

extern const FcTraceFormat fc_format_kineto;
#define FC_LONGEST_OP_S 1e6

extern const FcTraceFormat fc_format_text;
extern const FcTraceFormat fc_format_simai;
extern const FcTraceFormat fc_format_aicb_csv;
extern const FcTraceFormat fc_format_nccl_log;
extern const FcTraceFormat fc_format_chakra;

/* For formats in which one file holds every rank. */
bool fc_trace_is_one_file(const char *const *paths, GError **error);
