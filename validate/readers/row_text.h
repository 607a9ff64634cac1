/* One row of nccl-tests' table. The program prints it in three pieces (the size, the out-of-place figures, the
 * in-place figures), and other output may land between them, with no line break before it. */
#pragma once

#include "validate/run.h"

typedef struct {
    int64_t bytes;
    bool is_timed;
    double time_us;
    bool is_wrong;
    FcClues clues;
} FcRowText;

/* Whether the line starts a row, after any prefix. If so it fills `row` as far as the line goes. */
bool fc_row_text_start(const char *line, FcRowText *row);
/* Takes the time of a row that lacks one from a later line, if that line has figures that fit its size. */
void fc_row_text_continue(const char *line, FcRowText *row);
