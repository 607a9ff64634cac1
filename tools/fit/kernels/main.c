/* `make fit-kernels`: rewrites models/data/kernels.ini, and prints the error on shapes that the fit never saw.
 */
#include <stdio.h>

#include "base/file.h"
#include "tools/fit/kernels/fit.h"

static void print_cell(GArray *errors)
{
    if (errors->len == 0)
        printf(" |");
    else
        printf(" %.1f%%, %.0f%% (%d) |", 100 * error_quantile(errors, 0.5), 100 * error_quantile(errors, 0.9),
               FC_LEN(errors));
}

/* One row of the table, for the timings of all the fits. */
static void print_row(const char *name, const KernelFit *fits, int32_t count)
{
    printf("| %s%s |", name, fits->left_out_gpu ? ", left out" : "");
    g_autoptr(GArray) all = FC_ARRAY_OF(double);
    for (Table table = 0; table < TABLE_COUNT; table++) {
        g_autoptr(GArray) errors = FC_ARRAY_OF(double);
        for (int32_t i = 0; i < count; i++)
            add_held_out_errors(&fits[i], table, errors);
        g_array_append_vals(all, errors->data, errors->len);
        print_cell(errors);
    }
    print_cell(all);
    printf("\n");
}

/* Fits again without each of the generation's GPUs, if it has more than one. */
static void leave_out_gpus(const KernelFit *whole)
{
    g_autoptr(GPtrArray) gpus = g_ptr_array_new();
    for (int32_t i = 0; i < FC_LEN(whole->timings); i++) {
        const FcGpuModel *gpu = FC_ITEMS(whole->timings, Timing)[i].gpu;
        if (is_of_generation(gpu, whole->generation) && !g_ptr_array_find(gpus, gpu, NULL))
            g_ptr_array_add(gpus, (gpointer)gpu);
    }
    for (int32_t i = 0; i < FC_LEN(gpus) && gpus->len > 1; i++) {
        KernelFit fit = {.model = whole->model,
                         .timings = whole->timings,
                         .generation = whole->generation,
                         .left_out_gpu = gpus->pdata[i]};
        fit_kernels(&fit);
        print_row(fit.left_out_gpu->name, &fit, 1);
    }
}

static void append_ratios(const KernelFit *fit, GString *rows)
{
    for (int32_t i = 0; i < FC_LEN(fit->timings); i++) {
        const Timing *timing = &FC_ITEMS(fit->timings, Timing)[i];
        if (is_of_generation(timing->gpu, fit->generation))
            g_string_append_printf(rows, "%s\t%d\t%d\t%.4g\n", table_names[timing->table], timing->line,
                                   timing->is_held_out, fitted_ratio(fit, timing));
    }
}

static bool fit_generations(const FcModel *model, const GArray *timings, GError **error)
{
    g_autoptr(GString) profile =
        g_string_new("# Written by `make fit-kernels`, from timings of single kernels.\n"
                     "# docs/kernels.md explains each key.\nformat = 1\n");
    g_autoptr(GString) rows = g_string_new("table\tline\theld_out\tpredicted_over_measured\n");
    g_autoptr(GString) overheads =
        g_string_new("The timed library's own costs, which the catalogue leaves out:");
    printf("Held-out timings over %g us: median error, 90th percentile (count)\n\n| GPUs |",
           MIN_SCORED_S * 1e6);
    for (Table table = 0; table < TABLE_COUNT; table++)
        printf(" %s |", table_names[table]);
    printf(" all |\n|---|---|---|---|---|---|---|---|\n");
    KernelFit fits[GENERATION_COUNT];
    for (int32_t i = 0; i < GENERATION_COUNT; i++) {
        KernelFit *fit = &fits[i];
        *fit = (KernelFit){.model = model,
                           .timings = timings,
                           .generation = fc_model_find(model, FC_PART_GPU, generation_names[i])};
        fit_kernels(fit);
        print_row(generation_names[i], fit, 1);
        leave_out_gpus(fit);
        append_curves(fit, profile);
        append_ratios(fit, rows);
        g_string_append_printf(overheads, "\n%s:", generation_names[i]);
        append_overheads(fit, overheads);
    }
    print_row("all", fits, GENERATION_COUNT);
    printf("\n%s\n", overheads->str);
    return fc_file_write("models/data/kernels.ini", profile->str, error) &&
           fc_file_write("build/kernel-timings.tsv", rows->str, error);
}

int main(int count, char **words)
{
    if (count != 2) {
        (void)fprintf(stderr, "usage: fit-kernels FOLDER, from the project's root\n");
        return FC_ERROR_INPUT;
    }
    g_autoptr(GError) error = NULL;
    g_autoptr(FcModel) model = fc_model_new(NULL, &error);
    g_autoptr(GArray) timings = model ? read_timings(words[1], model, &error) : NULL;
    if (timings && fit_generations(model, timings, &error))
        return 0;
    (void)fprintf(stderr, "fit-kernels: %s\n", error->message);
    return error->code;
}
