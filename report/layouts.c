#include "report/layouts.h"

#include "base/units.h"
#include "report/step.h"
#include "report/table.h"

static const FcColumn columns[] = {
    {"tp", "", "tp", false},
    {"pp", "", "pp", false},
    {"dp", "", "dp", false},
    {"step", "(s)", "step_s", false},
    {"compute", "(s)", "compute_s", false},
    {"exposed", "(s)", "exposed_comm_s", false},
    {"bubble", "(s)", "bubble_s", false},
    {"MFU", "", "mfu", false},
    {"memory", "(GiB)", "memory_gib", false},
};

static json_t *add_layout(FcTable *table, const FcRankedLayout *ranked, int32_t ranks)
{
    const FcStepSummary *step = &ranked->step;
    const int32_t degrees[] = {ranked->layout.tp, ranked->layout.pp, ranked->layout.dp};
    const double reals[] = {step->step_s, step->parts.compute_s, ranked->exposed_s, step->parts.bubble_s,
                            ranked->mfu};
    json_t *fields = json_pack("{s:i, s:f, s:o}", "ranks", ranks, "memory_bytes", step->memory_bytes, "fits",
                               fc_fits_json(step));
    for (int32_t j = 0; j < FC_COUNT(degrees); j++) {
        fc_table_add(table, "%d", degrees[j]);
        json_object_set_new(fields, columns[j].csv_name, json_integer(degrees[j]));
    }
    for (int32_t j = 0; j < FC_COUNT(reals); j++) {
        fc_table_add(table, "%.4f", reals[j]);
        json_object_set_new(fields, columns[FC_COUNT(degrees) + j].csv_name, json_real(reals[j]));
    }
    fc_table_add(table, "%.1f", step->memory_bytes / FC_GIB);
    return fields;
}

/* The top of the JSON is the fastest layout's. */
void fc_report_layouts(FcReport *report, const FcLayoutRanking *ranking)
{
    g_autoptr(FcTable) table = fc_table_new(columns, FC_COUNT(columns));
    json_t *list = json_array();
    for (int32_t i = 0; i < FC_LEN(ranking->layouts); i++) {
        const FcRankedLayout *ranked = &FC_ITEMS(ranking->layouts, FcRankedLayout)[i];
        json_t *fields = add_layout(table, ranked, ranking->ranks);
        if (i == 0)
            json_object_update(report->json, fields);
        json_array_append_new(list, fields);
        g_autofree char *name =
            g_strdup_printf("tp=%d pp=%d dp=%d", ranked->layout.tp, ranked->layout.pp, ranked->layout.dp);
        fc_report_add_step(report, name, &ranked->step, ranked->exposed_s);
    }
    json_object_set_new(report->json, "layouts", list);
    fc_report_line(report, "# Layouts of %s on %d ranks, fastest first; %d more do not fit in GPU memory",
                   ranking->model, ranking->ranks, ranking->too_large);
    fc_table_append_text(table, report->text);
    fc_table_append_csv(table, report->csv);
}
