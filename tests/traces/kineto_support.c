#include "tests/traces/kineto_support.h"

const char *host_event(const char *category, const char *name, int32_t order, double start, double end,
                       const char *more_args)
{
    return text_of(
        "{\"ph\": \"X\", \"cat\": \"%s\", \"name\": \"%s\", \"tid\": 1, \"ts\": %.3f, \"dur\": %.3f, "
        "\"args\": {\"correlation\": %d%s}},\n",
        category, name, start, end - start, order, more_args);
}

const char *gpu_event(const char *name, int32_t order, int32_t stream, double start, double end,
                      const char *more_args)
{
    return host_event("kernel", name, order, start, end,
                      text_of(", \"device\": 0, \"stream\": %d%s", stream, more_args));
}

const char *launched(const char *name, int32_t order, double launch, int32_t stream, double start, double end,
                     const char *more_args)
{
    return events_of(gpu_event(name, order, stream, start, end, more_args),
                     host_event("cuda_runtime", "cudaLaunchKernel", order, launch, launch, ""));
}

const char *call_args(const char *collective, int64_t elements, const char *group, const char *ranks)
{
    return text_of(", \"Collective name\": \"%s\", \"In msg nelems\": %" PRId64 ", \"Out msg nelems\": %" PRId64
                   ", \"dtype\": \"Float\", "
                   "\"Process Group Name\": \"%s\", \"Process Group Description\": \"%s\", \"Process Group "
                   "Ranks\": \"%s\"",
                   collective, elements, elements, group, group, ranks);
}

const char *trace_text(int32_t rank, int32_t world_size, const char *events)
{
    return text_of(
        "{\"traceEvents\": [\n%s{\"ph\": \"i\"}],\n\"distributedInfo\": {\"rank\": %d, \"world_size\": %d}}",
        events, rank, world_size);
}

const char *write_rank(int32_t rank, int32_t world_size, const char *events)
{
    return keep(
        g_path_get_dirname(scratch_file(text_of("%d.json", rank), trace_text(rank, world_size, events))),
        g_free);
}

double step_us(const FcWorkload *workload, double call_factor)
{
    ck_assert_ptr_nonnull(workload);
    double step_s = 0;
    for (int32_t p = 0; p < FC_LEN(workload->programs); p++) {
        const FcRankProgram *program = fc_workload_program(workload, p);
        g_autofree double *ends_s = FC_NEW(double, FC_LEN(program->ops));
        g_autofree double *free_s = FC_NEW(double, program->stream_count);
        for (int32_t i = 0; i < FC_LEN(program->ops); i++) {
            const FcOp *op = fc_program_op(program, i);
            double start_s = free_s[op->stream];
            for (int32_t c = 0; c < op->cause_count; c++)
                start_s = MAX(start_s, ends_s[FC_ITEMS(program->causes, int32_t)[op->first_cause + c]]);
            ends_s[i] = free_s[op->stream] = start_s + op->duration_s * (fc_op_is_call(op) ? call_factor : 1);
            step_s = MAX(step_s, ends_s[i]);
        }
    }
    return step_s / FC_US;
}

const GPtrArray *ops_of(const FcWorkload *workload, int32_t program, FcOpKind kind)
{
    ck_assert_ptr_nonnull(workload);
    GPtrArray *ops = keep(g_ptr_array_new(), (GDestroyNotify)g_ptr_array_unref);
    const FcRankProgram *whole = fc_workload_program(workload, program);
    for (int32_t i = 0; i < FC_LEN(whole->ops); i++)
        if (fc_program_op(whole, i)->kind == kind)
            g_ptr_array_add(ops, fc_program_op(whole, i));
    return ops;
}
