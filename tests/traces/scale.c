#include "traces/scale.h"

#include "tests/support.h"

static FcWorkload *one_program(int32_t rank_count)
{
    FcWorkload *workload = keep(fc_workload_new("job", rank_count), (GDestroyNotify)fc_workload_free);
    fc_workload_add_program(workload, NULL);
    memset(workload->program_of, 0, (size_t)rank_count * sizeof *workload->program_of);
    return workload;
}

static void add_call(FcWorkload *workload, FcParallelDimension dimension, FcCollective collective,
                     const int32_t *ranks, int32_t size)
{
    const int32_t process_groups =
        fc_workload_add_process_groups(workload, "group", dimension, ranks, workload->rank_count / size, size);
    const FcOp op = {FC_OP_COLLECTIVE, .duration_s = 1, .bytes = 64, .collective = collective,
                     .process_groups = process_groups};
    fc_program_add(fc_workload_program(workload, 0), op, NULL, 0);
}

/* The groups of each group set, as "0 1|2 3|;", or the error. */
static const char *groups_with_dp(const FcWorkload *workload, int32_t dp)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(FcWarnings) warnings = fc_warnings_new();
    g_autoptr(FcWorkload) grown = fc_workload_with_dp(workload, dp, warnings, &error);
    g_autoptr(GString) text = g_string_new(grown ? "" : error->message);
    for (int32_t f = 0; grown && f < FC_LEN(grown->group_sets); f++) {
        const FcProcessGroups *process_groups = fc_workload_process_groups(grown, f);
        for (int32_t i = 0; i < process_groups->group_count * process_groups->size; i++)
            g_string_append_printf(text, "%d%c", process_groups->ranks[i],
                                   (i + 1) % process_groups->size ? ' ' : '|');
        g_string_append_c(text, ';');
    }
    return text_of("%s", text->str);
}

static const int32_t near[] = {0, 1, 2, 3};
static const int32_t far[] = {0, 2, 1, 3};

TEST(more_replicas_keep_the_order_of_the_parallel_dimensions)
{
    FcWorkload *workload = one_program(4);
    add_call(workload, FC_DIMENSION_DATA, FC_ALLREDUCE, near, 2);
    add_call(workload, FC_DIMENSION_PIPELINE, FC_BROADCAST, far, 2);
    ck_assert_str_eq(groups_with_dp(workload, 4), "0 1 2 3|4 5 6 7|;0 4|2 6|1 5|3 7|;");
    assert_mentions(groups_with_dp(workload, 3), "a multiple of 2");
    assert_mentions(groups_with_dp(workload, 1 << 20), "past the limit");
}

TEST(hybrid_sharding_gains_replicas_and_keeps_its_shards)
{
    FcWorkload *workload = one_program(4);
    add_call(workload, FC_DIMENSION_DATA, FC_ALLGATHER, near, 2);
    add_call(workload, FC_DIMENSION_DATA, FC_ALLREDUCE, far, 2);
    ck_assert_str_eq(groups_with_dp(workload, 8), "0 1|4 5|2 3|6 7|;0 2 4 6|1 3 5 7|;");
}

TEST(an_unnamed_group_is_data_parallel_only_if_it_reduces_over_all_ranks)
{
    FcWorkload *workload = one_program(2);
    add_call(workload, FC_DIMENSION_OTHER, FC_ALLGATHER, near, 2);
    assert_mentions(groups_with_dp(workload, 4), "no data-parallel group");
    add_call(workload, FC_DIMENSION_OTHER, FC_ALLREDUCE, near, 2);
    ck_assert_str_eq(groups_with_dp(workload, 4), "0 1 2 3|;0 1 2 3|;");

    workload->tokens = 10;
    g_autoptr(FcWarnings) warnings = fc_warnings_new();
    g_autoptr(FcWorkload) grown = fc_workload_with_dp(workload, 6, warnings, NULL);
    const FcOp *call = fc_program_op(fc_workload_program(grown, 0), 0);
    ck_assert(grown->tokens == 30 && grown->program_of[5] == 0 && call->bytes == 64 && call->duration_s < 0);
}

TEST(matrix_kernels_scale_with_peak_flops_and_others_with_memory_bandwidth)
{
    g_autoptr(FcModel) model = fc_model_new(NULL, NULL);
    g_autoptr(FcWarnings) warnings = fc_warnings_new();
    const FcGpuModel *source = fc_model_find(model, FC_PART_GPU, "h100-pcie");
    const FcGpuModel *target = fc_model_find(model, FC_PART_GPU, "b200");
    FcWorkload *workload = one_program(1);
    FcRankProgram *program = fc_workload_program(workload, 0);
    const char *const names[] = {"sm90_xmma_GEMM_bf16", "elementwise_kernel", "Memcpy HtoD (Pinned -> Device)"};
    for (int32_t i = 0; i < FC_COUNT(names); i++)
        fc_program_add(program, (FcOp){FC_OP_COMPUTE, .name = names[i], .duration_s = 1}, NULL, 0);
    fc_program_add(program, (FcOp){FC_OP_IDLE, .duration_s = 1}, NULL, 0);

    workload->recorded_gpu = "NVIDIA H1000";
    fc_workload_scale_compute(workload, model, target, warnings);
    assert_mentions(fc_warning_at(warnings, 0)->text, "kept as recorded");
    workload->recorded_gpu = "NVIDIA H100 PCIe";
    fc_workload_scale_compute(workload, model, target, warnings);
    assert_mentions(fc_warning_at(warnings, 1)->text, "from h100-pcie to b200");
    assert_near(fc_program_op(program, 0)->duration_s, source->flops_per_s / target->flops_per_s, 1e-12);
    assert_near(fc_program_op(program, 1)->duration_s, source->memory_bytes_per_s / target->memory_bytes_per_s,
                1e-12);
    ck_assert(fc_program_op(program, 2)->duration_s == 1 && fc_program_op(program, 3)->duration_s == 1);
}
