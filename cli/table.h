/* Tables, as aligned text or as CSV. */
#pragma once

#include "cli/command.h"

typedef struct {
    const char *title;
    const char *unit; /* a second heading line; may be empty */
    const char *csv_name;
    bool is_text; /* aligned left */
} FcColumn;

typedef struct {
    const FcColumn *columns;
    int32_t column_count;
    GPtrArray *cells;         /* row by row */
    bool hides_empty_columns; /* except in CSV */
} FcTable;

FcTable *fc_table_new(const FcColumn *columns, int32_t column_count);
void fc_table_free(FcTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcTable, fc_table_free)

/* Fills the next cell. */
void fc_table_add(FcTable *table, const char *format, ...) G_GNUC_PRINTF(2, 3);

bool fc_table_hides_column(const FcTable *table, int32_t column);

/* Appends the table to the result. In text, headings start with "#", as in nccl-tests. */
void fc_table_print(const FcTable *table, FcInvocation *invocation);

/* Appends a line to a text result; other formats have no place for it. */
void fc_print_line(FcInvocation *invocation, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The same after a blank line. */
#define fc_print_heading(invocation, ...)                                                                      \
    (fc_print_line(invocation, "%s", ""), fc_print_line(invocation, __VA_ARGS__))
