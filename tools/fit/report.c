/* The error table, and the fitted catalogue with the ranges that the left-out errors give. */
#include <math.h>
#include <stdio.h>

#include "base/units.h"
#include "tools/fit/fit.h"

enum {
    ANY = -1
};

typedef struct {
    const char *title;
    int32_t has_network;
    int32_t band;
    int32_t collective;
} Row;

typedef struct {
    double value;
    double weight;
} Sample;

static bool is_in(const Point *point, const Row *row)
{
    return (row->has_network == ANY || row->has_network == point->has_network) &&
           (row->band == ANY || row->band == fc_size_band(point->bytes)) &&
           (row->collective == ANY || row->collective == (int32_t)point->collective);
}

static gint compare_samples(gconstpointer a, gconstpointer b)
{
    return (((const Sample *)a)->value > ((const Sample *)b)->value) -
           (((const Sample *)a)->value < ((const Sample *)b)->value);
}

/* Of the row's residuals, or of their sizes. Within a row every site weighs the same. */
static double quantile(const Measurements *measurements, const Row *row, const double *residuals,
                       bool is_signed, double share)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    g_autoptr(GArray) samples = FC_ARRAY_OF(Sample);
    for (int32_t pass = 0; pass < 2; pass++) {
        for (int32_t i = 0; i < FC_LEN(measurements->points); i++) {
            const Point *point = point_at(measurements, i);
            const int32_t count = GPOINTER_TO_INT(g_hash_table_lookup(counts, point->site));
            if (pass == 0 && is_in(point, row))
                g_hash_table_insert(counts, (gpointer)point->site, GINT_TO_POINTER(count + 1));
            else if (is_in(point, row))
                g_array_append_vals(samples,
                                    &(Sample){is_signed ? residuals[i] : fabs(residuals[i]),
                                              1.0 / count / g_hash_table_size(counts)},
                                    1);
        }
    }
    g_array_sort(samples, compare_samples);
    for (int32_t i = 0; i < FC_LEN(samples); i++) {
        share -= g_array_index(samples, Sample, i).weight;
        if (share <= 1e-9)
            return g_array_index(samples, Sample, i).value;
    }
    return 0;
}

static void print_table(const Measurements *measurements, const double *fitted, const double *left_out)
{
    static const Row rows[] = {
        {"all", ANY, ANY, ANY},
        {"under 64 KiB", ANY, 0, ANY},
        {"64 KiB to 16 MiB", ANY, 1, ANY},
        {"over 16 MiB", ANY, 2, ANY},
        {"one domain, under 64 KiB", 0, 0, ANY},
        {"one domain, 64 KiB to 16 MiB", 0, 1, ANY},
        {"one domain, over 16 MiB", 0, 2, ANY},
        {"network, under 64 KiB", 1, 0, ANY},
        {"network, 64 KiB to 16 MiB", 1, 1, ANY},
        {"network, over 16 MiB", 1, 2, ANY},
        {"all-to-all", ANY, ANY, FC_ALLTOALL},
    };
    printf("| points | fitted: median | 90th percentile | left out: median | 90th percentile "
           "|\n|---|---|---|---|---|\n");
    for (int32_t i = 0; i < FC_COUNT(rows); i++) {
        printf("| %s |", rows[i].title);
        for (int32_t j = 0; j < 2; j++)
            printf(" %.1f%% | %.0f%% |",
                   100 * expm1(quantile(measurements, &rows[i], j ? left_out : fitted, false, 0.5)),
                   100 * expm1(quantile(measurements, &rows[i], j ? left_out : fitted, false, 0.9)));
        printf("\n");
    }
}

/* The narrowest range of measured over predicted time that holds eight in ten of the row, and the prediction.
 */
static void find_range(const Measurements *measurements, const Row *row, const double *left_out,
                       double range[2])
{
    range[0] = 1;
    range[1] = INFINITY;
    for (int32_t percent = 1; percent < 20; percent++) {
        const double low = MIN(exp(-quantile(measurements, row, left_out, true, 0.8 + percent / 100.0)), 1);
        const double high = MAX(exp(-quantile(measurements, row, left_out, true, percent / 100.0)), 1);
        if (high / low < range[1] / range[0]) {
            range[0] = low;
            range[1] = high;
        }
    }
}

static void add_ranges(GString *text, const Measurements *measurements, const double *left_out)
{
    static const char *const bands[] = {"small", "middle", "large"};
    for (int32_t has_network = 0; has_network < 2; has_network++) {
        g_string_append_printf(text, "\n[range %s]\n", has_network ? "network" : "domain");
        for (int32_t band = 0; band < FC_COUNT(bands); band++) {
            const Row row = {"", has_network, band, ANY};
            double range[2];
            find_range(measurements, &row, left_out, range);
            g_string_append_printf(text, "%s_low = %.3f\n%s_high = %.3f\n%s_error = %.3f\n", bands[band],
                                   range[0], bands[band], range[1], bands[band],
                                   expm1(quantile(measurements, &row, left_out, false, 0.5)));
        }
    }
}

char *report(const Measurements *measurements, const double *logs, const double *fitted, const double *left_out)
{
    print_table(measurements, fitted, left_out);
    GString *text =
        g_string_new("# Written by `make fit`, from published nccl-tests timings (docs/accuracy.md).\n"
                     "# docs/model.md explains each key.\nformat = 1\n");
    for (int32_t i = 0; i < parameter_count; i++) {
        g_auto(GStrv) words = g_strsplit(parameters[i].name, ".", 3);
        const size_t section_length = strlen(parameters[i].name) - strlen(words[2]);
        if (i == 0 || strncmp(parameters[i].name, parameters[i - 1].name, section_length) != 0)
            g_string_append_printf(text, "\n[%s %s]\n", words[0], words[1]);
        g_string_append_printf(text, "%s = %.3g\n", words[2], exp(logs[i]));
    }
    add_ranges(text, measurements, left_out);
    return g_string_free(text, FALSE);
}

char *list_points(const Measurements *measurements, const double *left_out)
{
    GString *text = g_string_new(NULL);
    for (int32_t i = 0; i < FC_LEN(measurements->points); i++) {
        const Point *point = point_at(measurements, i);
        g_string_append_printf(text, "%g\t%g\t%d\n", point->measured_s / FC_US,
                               point->measured_s * exp(left_out[i]) / FC_US, point->has_network);
    }
    return g_string_free(text, FALSE);
}
