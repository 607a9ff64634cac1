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
    {"cp", "", "cp", false},
    {"vp", "", "vp", false},
    {"ep", "", "ep", false},
    {"micro-batch", "", "micro_batch", false},
    {"recompute", "", "recompute", true},
    {"stranded", "(GPUs)", "stranded_gpus", false},
    {"expert-tp", "", "expert_tp", false},
};

static json_t *add_layout(FcTable *table, const FcTimedLayout *ranked)
{
    static const FcLayoutAxis first_axes[] = {FC_LAYOUT_TP, FC_LAYOUT_PP, FC_LAYOUT_DP};
    static const FcLayoutAxis last_axes[] = {FC_LAYOUT_CP, FC_LAYOUT_VP, FC_LAYOUT_EP, FC_LAYOUT_MICRO_BATCH};
    const FcStepSummary *step = &ranked->step;
    const double reals[] = {step->step_s, step->parts.compute_s, ranked->exposed_s, step->parts.bubble_s,
                            ranked->mfu};
    json_t *fields = json_pack("{s:i, s:f, s:o, s:f}", "ranks", step->ranks, "memory_bytes", step->memory_bytes,
                               "fits", fc_fits_json(step), "tokens_per_s", step->tokens_per_s);
    json_object_update_new(fields, fc_model_step_json(step));
    json_object_update(fields, json_object_get(fields, "layout"));
    for (int32_t j = 0; j < FC_COUNT(first_axes); j++)
        fc_table_add(table, "%d", step->layout.of[first_axes[j]]);
    for (int32_t j = 0; j < FC_COUNT(reals); j++) {
        fc_table_add(table, "%.4f", reals[j]);
        json_object_set_new(fields, columns[FC_COUNT(first_axes) + j].csv_name, json_real(reals[j]));
    }
    fc_table_add(table, "%.1f", step->memory_bytes / FC_GIB);
    for (int32_t j = 0; j < FC_COUNT(last_axes); j++)
        fc_table_add(table, "%d", step->layout.of[last_axes[j]]);
    fc_table_add(table, "%s", fc_step_layout_recompute_name(&step->layout));
    fc_table_add(table, "%d", step->stranded_gpus);
    fc_table_add(table, "%d", fc_step_layout_expert_tp(&step->layout));
    return fields;
}

/* The top of the JSON is the fastest layout's. */
void fc_report_layouts(FcReport *report, const FcLayoutRanking *ranking)
{
    g_autoptr(FcTable) table = fc_table_new(columns, FC_COUNT(columns));
    json_t *list = json_array();
    for (int32_t i = 0; i < FC_LEN(ranking->layouts); i++) {
        const FcTimedLayout *ranked = fc_ranked_layout(ranking, i);
        json_t *fields = add_layout(table, ranked);
        if (i == 0)
            json_object_update(report->json, fields);
        json_array_append_new(list, fields);
        g_autofree char *name = fc_step_layout_name(&ranked->step.layout);
        fc_report_add_step(report, name, &ranked->step, ranked->exposed_s);
    }
    const FcStepSummary *first = &fc_ranked_layout(ranking, 0)->step;
    const int32_t batch = first->layout.of[FC_LAYOUT_GLOBAL_BATCH];
    json_object_update_new(report->json, json_pack("{s:o, s:i, s:f}", "layouts", list, "global_batch", batch,
                                                   "layout_bound_s", ranking->bound_s));
    fc_report_line(report,
                   "# The fastest layouts of %s on %d GPUs that fit in their memory, for %d sequences a step",
                   first->name, first->ranks + first->stranded_gpus, batch);
    fc_table_append_text(table, report->text);
    fc_table_append_csv(table, report->csv);
}
