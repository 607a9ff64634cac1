#include "tests/traces/workloads.h"

static Reading try_reading(const char *path, int32_t ranks)
{
    g_autoptr(FcWarnings) warnings = fc_warnings_new();
    g_autoptr(GError) error = NULL;
    FcWorkload *workload = fc_trace_read(path, &(FcTraceOptions){.ranks = ranks}, warnings, &error);
    if (!workload) {
        ck_assert(g_error_matches(error, FC_ERROR, FC_ERROR_INPUT));
        return (Reading){NULL, text_of("%s", error->message)};
    }
    const char *said = "";
    for (int32_t i = 0; i < FC_LEN(warnings); i++)
        said = text_of("%s%s%s", said, i ? "\n" : "", fc_warning_at(warnings, i)->text);
    return (Reading){keep(workload, (GDestroyNotify)fc_workload_free), said};
}

Reading read_workload(const char *path, int32_t ranks)
{
    const Reading reading = try_reading(path, ranks);
    ck_assert_msg(reading.workload, "%s", reading.said);
    return reading;
}

const char *workload_refusal(const char *path, int32_t ranks)
{
    const Reading reading = try_reading(path, ranks);
    ck_assert_msg(!reading.workload, "%s was read", path);
    return reading.said;
}

const char *program_text(const FcWorkload *workload, int32_t rank)
{
    static const char *const kinds[] = {"compute", "idle", NULL, "send", "recv", "opaque"};
    const FcRankProgram *program = fc_workload_program(workload, workload->program_of[rank]);
    GString *text = g_string_new(NULL);
    for (int32_t i = 0; i < FC_LEN(program->ops); i++) {
        const FcOp *op = fc_program_op(program, i);
        g_string_append_printf(text, "%s%s%s", i ? "; " : "", op->joins_previous ? "&" : "",
                               kinds[op->kind] ? kinds[op->kind] : fc_collective_names[op->collective]);
        if (fc_op_is_call(op))
            g_string_append_printf(text, " %" PRId64 " %s", op->bytes,
                                   fc_workload_process_groups(workload, op->process_groups)->name);
        else if (op->duration_s >= 0)
            g_string_append_printf(text, " %gus", op->duration_s / FC_US);
        if (op->kind == FC_OP_SEND || op->kind == FC_OP_RECEIVE)
            g_string_append_printf(text, " +%d", op->peer);
        if (op->stream)
            g_string_append_printf(text, " s%d", op->stream);
        for (int32_t j = 0; j < op->cause_count; j++)
            g_string_append_printf(text, " <%d", FC_ITEMS(program->causes, int32_t)[op->first_cause + j]);
    }
    return keep(g_string_free(text, FALSE), g_free);
}

const char *process_groups_text(const FcWorkload *workload, const char *name)
{
    GString *text = g_string_new(NULL);
    for (int32_t i = 0; i < FC_LEN(workload->group_sets); i++) {
        const FcProcessGroups *process_groups = fc_workload_process_groups(workload, i);
        for (int32_t j = 0;
             strcmp(process_groups->name, name) == 0 && j < process_groups->size * process_groups->group_count;
             j++)
            g_string_append_printf(text, "%s%d",
                                   !text->len                 ? ""
                                   : j % process_groups->size ? ","
                                                              : " ",
                                   process_groups->ranks[j]);
    }
    return keep(g_string_free(text, FALSE), g_free);
}
