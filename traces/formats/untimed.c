#include "traces/formats/untimed.h"

typedef struct {
    const char *reason;
    FcOrigin first;
    int64_t count;
    int64_t recorded_count;
    double recorded_s;
} Tally;

FcUntimedCalls *fc_untimed_new(void)
{
    return FC_ARRAY_OF(Tally);
}

void fc_untimed_add(FcUntimedCalls *untimed, FcOp *op, const char *file, const char *reason)
{
    int32_t index = 0;
    while (index < FC_LEN(untimed) && strcmp(FC_ITEMS(untimed, Tally)[index].reason, reason) != 0)
        index++;
    if (index == FC_LEN(untimed))
        g_array_append_vals(untimed, &(Tally){reason, .first = fc_origin(file, op->line)}, 1);
    Tally *calls = &FC_ITEMS(untimed, Tally)[index];
    calls->count++;
    calls->recorded_count += op->duration_s >= 0;
    op->duration_s = MAX(op->duration_s, 0);
    calls->recorded_s += op->duration_s;
    op->kind = FC_OP_OPAQUE;
}

static bool has_something_to_time(const FcWorkload *workload)
{
    for (int32_t p = 0; p < FC_LEN(workload->programs); p++) {
        const FcRankProgram *program = fc_workload_program(workload, p);
        for (int32_t i = 0; i < FC_LEN(program->ops); i++)
            if (fc_op_is_call(fc_program_op(program, i)) || fc_program_op(program, i)->duration_s > 0)
                return true;
    }
    return false;
}

bool fc_untimed_report(const FcUntimedCalls *untimed, const FcWorkload *workload, FcWarnings *warnings,
                       GError **error)
{
    const bool is_usable = has_something_to_time(workload);
    for (int32_t i = 0; i < FC_LEN(untimed); i++) {
        const Tally *calls = &FC_ITEMS(untimed, Tally)[i];
        if (!is_usable)
            return fc_fail_at(error, calls->first, "nothing can be timed: %" PRId64 " calls %s", calls->count,
                              calls->reason);
        g_autofree char *fate =
            calls->recorded_count == 0
                ? g_strdup("No time is recorded for them, so the step is too short by their time")
                : g_strdup_printf("%" PRId64 " of them keep their recorded time, %.3f ms in all",
                                  calls->recorded_count, calls->recorded_s * 1e3);
        fc_warn_at(warnings, calls->first, "%" PRId64 " calls %s. %s", calls->count, calls->reason, fate);
    }
    return is_usable || fc_fail_at(error, fc_origin(fc_workload_program(workload, 0)->file, 0),
                                   "it holds no call and no duration; record the trace again");
}
