/* The traffic on each link, as sparse rows. Links with identical loads share one row, which is that of the
 * slowest. */
#pragma once

#include "base/intern.h"

typedef struct {
    int64_t key;
    double weight; /* bytes, as a multiple of one channel's share */
} FcLoad;

typedef struct {
    int32_t link;
    int32_t alike; /* links of this rate that it stands for */
    int32_t first; /* in FcLoadTable.loads */
    int32_t count;
    double rate_bytes_per_s;
    double busy_s_per_byte; /* of a share */
} FcLoadRow;

typedef struct {
    GArray *rows;     /* FcLoadRow */
    GArray *loads;    /* FcLoad, ascending by key within a row */
    FcIntern *hashes; /* one a row; NULL if rows are never merged */
} FcLoadTable;

FcLoadTable *fc_load_table_new(bool merges_rows);
void fc_load_table_free(FcLoadTable *table);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcLoadTable, fc_load_table_free)

/* `row` gives the link, its rate and how many are alike. `loads` is sorted in place, and equal keys add up. */
void fc_load_table_add(FcLoadTable *table, FcLoadRow row, FcLoad *loads, int32_t count);
/* Puts the busiest first. Nothing can be added afterwards. */
void fc_load_table_sort(FcLoadTable *table);

static inline const FcLoadRow *fc_load_row(const FcLoadTable *table, int32_t row)
{
    return &FC_ITEMS(table->rows, FcLoadRow)[row];
}

static inline const FcLoad *fc_row_loads(const FcLoadTable *table, const FcLoadRow *row)
{
    return FC_ITEMS(table->loads, FcLoad) + row->first;
}
