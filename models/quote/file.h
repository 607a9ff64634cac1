/* A quote's file as rows of CSV, with its separator and the place of its header. */
#pragma once

#include "base/error.h"

typedef struct {
    GStrv lines; /* joined into rows, as by fc_csv_join_rows */
    char separator;
    int32_t header_line; /* from 1; 0 if it has no header */
} FcQuoteFile;

/* It is read once in a context, which owns it. */
const FcQuoteFile *fc_quote_file_read(const char *path, GError **error);
