#include "traces/formats/tiling.h"

int32_t fc_stride_of(const int32_t *ranks, int32_t count)
{
    const int32_t stride = count > 1 ? ranks[1] - ranks[0] : 1;
    for (int32_t i = 1; i < count; i++)
        if (ranks[i] - ranks[i - 1] != stride)
            return 0;
    return MAX(stride, 0);
}

int32_t fc_tile_process_groups(FcWorkload *workload, const char *name, FcParallelDimension dimension,
                               int64_t size, int64_t stride)
{
    const int32_t count = workload->rank_count;
    if (size < 1 || size > count || stride < 1 || stride > count || count % (size * stride) != 0)
        return -1;
    g_autofree int32_t *ranks = FC_NEW(int32_t, count);
    for (int32_t i = 0; i < count; i++) {
        const int64_t group = i / size;
        ranks[i] = (int32_t)(group / stride * stride * size + group % stride + i % size * stride);
    }
    return fc_workload_add_process_groups(workload, name, dimension, ranks, count / (int32_t)size,
                                          (int32_t)size);
}

FcRankProgram *fc_tile_program(FcWorkload *workload, const char *file)
{
    const int32_t program = fc_workload_add_program(workload, file);
    for (int32_t rank = 0; rank < workload->rank_count; rank++)
        workload->program_of[rank] = program;
    return fc_workload_program(workload, program);
}
