/* Rows of text with separated cells, as spreadsheets save them. libcsv parses them. */
#pragma once

#include "base/core.h"

/* The line's cells as valid UTF-8, without their outer quotes and blanks. There is always one. A quote opens a
 * cell only at its start, and within such a cell two quotes stand for one. */
GPtrArray *fc_csv_cells(const char *line, char separator);

/* Empty where the row has no such place. */
static inline const char *fc_csv_cell(const GPtrArray *cells, int32_t place)
{
    return place >= 0 && place < FC_LEN(cells) ? cells->pdata[place] : "";
}

/* A quoted cell may hold line breaks. Its row takes in the next lines, joined by blanks, and leaves them empty,
 * so that all keep their numbers. Returns the index of a row whose quote is never closed, or -1. */
int32_t fc_csv_join_rows(char **lines, char separator);
