/* Rows of text with separated cells, as spreadsheets save them. */
#pragma once

#include "base/core.h"

/* The line's cells as valid UTF-8, without their quotes and outer blanks. There is always one. */
GPtrArray *fc_csv_cells(const char *line, char separator);
