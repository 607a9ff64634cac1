#include "validate/bands.h"

#include <math.h>

#include "base/units.h"
#include "sim/prediction.h"

/* The model's three bands, with the upper two halved. */
static int64_t band_of(int64_t bytes)
{
    return fc_size_band(bytes) + (bytes >= FC_MIB) + (bytes > 256 * FC_MIB);
}

static int64_t size_itself(int64_t bytes)
{
    return bytes;
}

bool fc_is_large(int64_t bytes)
{
    return fc_size_band(bytes) == fc_size_band(FC_MAX_MESSAGE_BYTES);
}

static gint by_value(gconstpointer one, gconstpointer other, gpointer values)
{
    const double a = ((const double *)values)[*(const int32_t *)one];
    const double b = ((const double *)values)[*(const int32_t *)other];
    return FC_COMPARE(a, b);
}

static GArray *group_rows(const FcRun *run, const double *values, int64_t (*key_of)(int64_t))
{
    const FcRow *rows = FC_ITEMS(run->rows, FcRow);
    g_autoptr(GArray) order = fc_run_rows_by_size(run);
    const int32_t *next = FC_ITEMS(order, int32_t);
    const int32_t *end = next + order->len;
    GArray *bands = FC_ARRAY_OF(FcBand);
    while (next < end) {
        g_autoptr(GArray) members = FC_ARRAY_OF(int32_t);
        for (const int64_t key = key_of(rows[*next].bytes); next < end && key_of(rows[*next].bytes) == key;
             next++)
            if (!isnan(values[*next]))
                g_array_append_vals(members, next, 1);
        const int32_t count = FC_LEN(members);
        if (count == 0)
            continue;
        const int32_t *indices = FC_ITEMS(members, int32_t);
        FcBand band = {rows[indices[0]].bytes, rows[indices[count - 1]].bytes, .rows = count};
        g_array_sort_with_data(members, by_value, (gpointer)values);
        band.middle_row = indices[(count - 1) / 2];
        band.lower_median = values[band.middle_row];
        band.upper_median = values[indices[count / 2]];
        g_array_append_val(bands, band);
    }
    return bands;
}

GArray *fc_run_bands(const FcRun *run, const double *values)
{
    return group_rows(run, values, band_of);
}

static bool stands_out(const FcBand *size, double limit)
{
    return fc_is_large(size->max_bytes) && size->lower_median > limit;
}

FcBand fc_run_outlying_sizes(const FcRun *run, const double *values, double limit)
{
    g_autoptr(GArray) list = group_rows(run, values, size_itself);
    const FcBand *sizes = FC_ITEMS(list, FcBand);
    int32_t worst = FC_NONE;
    for (int32_t i = 0; i < FC_LEN(list); i++)
        if (stands_out(&sizes[i], worst == FC_NONE ? limit : sizes[worst].lower_median))
            worst = i;
    if (worst == FC_NONE)
        return (FcBand){0};
    FcBand band = sizes[worst];
    for (int32_t i = worst - 1; i >= 0 && stands_out(&sizes[i], limit); i--) {
        band.min_bytes = sizes[i].min_bytes;
        band.rows += sizes[i].rows;
    }
    for (int32_t i = worst + 1; i < FC_LEN(list) && stands_out(&sizes[i], limit); i++) {
        band.max_bytes = sizes[i].max_bytes;
        band.rows += sizes[i].rows;
    }
    return band;
}

char *fc_band_name(const FcBand *band)
{
    if (band->min_bytes == band->max_bytes)
        return g_strdup(fc_format_bytes(band->min_bytes).text);
    return g_strdup_printf("%s to %s", fc_format_bytes(band->min_bytes).text,
                           fc_format_bytes(band->max_bytes).text);
}
