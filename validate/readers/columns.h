/* What each column of a table of times holds, and what it says of the run. */
#pragma once

#include "validate/run.h"

typedef enum {
    FC_COLUMN_SIZE,
    FC_COLUMN_TIME,
    FC_COLUMN_ALGBW,
    FC_COLUMN_BUSBW,
    FC_COLUMN_WRONG,
    FC_COLUMN_STATUS,
    FC_COLUMN_REMARK, /* a note, or a figure that follows from the others */
    FC_COLUMN_UNKNOWN,
    /* The rest describe the run, so rows that differ in them are of different runs. */
    FC_COLUMN_LABEL,
    FC_COLUMN_COLLECTIVE,
    FC_COLUMN_NODES,
    FC_COLUMN_RANKS,
    FC_COLUMN_RANKS_A_NODE,
    FC_COLUMN_HOSTS,
    FC_COLUMN_GPU,
    FC_COLUMN_RELEASE,
    FC_COLUMN_ALGORITHM,
    FC_COLUMN_PROTOCOL,
    FC_COLUMN_CHANNELS,
    FC_COLUMN_VARIABLE,
    FC_COLUMN_OPTION,
} FcColumnRole;

enum {
    FC_FIGURE_COLUMNS = FC_COLUMN_WRONG + 1
};

/* Letter case, blanks and punctuation in the title do not matter. */
FcColumnRole fc_column_role(const char *title);

/* Notes a cell of a status column that says that the run failed. */
bool fc_run_read_status(FcRun *run, const char *cell, FcOrigin origin, GError **error);

/* Sets what the cells of the columns that describe the run say. Empty ones say nothing. */
bool fc_run_describe(FcRun *run, char *const *titles, const FcColumnRole *roles, char *const *cells,
                     GError **error);
