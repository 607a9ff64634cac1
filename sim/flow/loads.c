#include "sim/flow/loads.h"

#include <stdlib.h>

#include "base/random.h"

FcLoadTable *fc_load_table_new(bool merges_rows)
{
    FcLoadTable *table = g_new(FcLoadTable, 1);
    *table = (FcLoadTable){FC_ARRAY_OF(FcLoadRow), FC_ARRAY_OF(FcLoad),
                           merges_rows ? fc_intern_new(sizeof(uint64_t)) : NULL};
    return table;
}

void fc_load_table_free(FcLoadTable *table)
{
    if (!table)
        return;
    g_array_unref(table->rows);
    g_array_unref(table->loads);
    fc_intern_free(table->hashes);
    g_free(table);
}

static int compare_keys(const void *a, const void *b)
{
    return (((const FcLoad *)a)->key > ((const FcLoad *)b)->key) -
           (((const FcLoad *)a)->key < ((const FcLoad *)b)->key);
}

/* Rows are mostly short and nearly in order. */
static void sort_loads(FcLoad *loads, int32_t count)
{
    if (count > 128) {
        qsort(loads, (size_t)count, sizeof *loads, compare_keys);
        return;
    }
    for (int32_t i = 1; i < count; i++) {
        const FcLoad load = loads[i];
        int32_t at = i;
        for (; at > 0 && loads[at - 1].key > load.key; at--)
            loads[at] = loads[at - 1];
        loads[at] = load;
    }
}

void fc_load_table_add(FcLoadTable *table, FcLoadRow row, FcLoad *loads, int32_t count)
{
    sort_loads(loads, count);
    row.first = FC_LEN(table->loads);
    row.count = 0;
    double weight = 0;
    for (int32_t i = 0; i < count; i++) {
        weight += loads[i].weight;
        if (row.count > 0 && loads[row.count - 1].key == loads[i].key)
            loads[row.count - 1].weight += loads[i].weight;
        else
            loads[row.count++] = loads[i];
    }
    if (row.count == 0)
        return;
    row.busy_s_per_byte = weight / row.rate_bytes_per_s;

    uint64_t hash = 0;
    for (int32_t i = 0; table->hashes && i < row.count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, &loads[i].weight, sizeof bits);
        hash = fc_mix(hash + (uint64_t)loads[i].key, bits);
    }
    const int32_t index = table->hashes ? fc_intern(table->hashes, &hash) : FC_LEN(table->rows);
    if (index == FC_LEN(table->rows)) {
        g_array_append_val(table->rows, row);
        g_array_append_vals(table->loads, loads, (guint)row.count);
        return;
    }
    FcLoadRow *held = &FC_ITEMS(table->rows, FcLoadRow)[index];
    row.first = held->first;
    if (row.rate_bytes_per_s < held->rate_bytes_per_s)
        *held = row;
    else if (row.rate_bytes_per_s == held->rate_bytes_per_s)
        held->alike += row.alike;
}

static gint compare_busy(gconstpointer a, gconstpointer b)
{
    const double first = ((const FcLoadRow *)a)->busy_s_per_byte;
    const double second = ((const FcLoadRow *)b)->busy_s_per_byte;
    return FC_COMPARE(second, first);
}

void fc_load_table_sort(FcLoadTable *table)
{
    g_clear_pointer(&table->hashes, fc_intern_free);
    g_array_sort(table->rows, compare_busy);
}
