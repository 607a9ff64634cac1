#include "traces/bare_collective.h"

#include "traces/formats/tiling.h"

FcWorkload *fc_workload_of_collective(FcCollective collective, const FcExpertRouting *routing,
                                      const int64_t *sizes, int32_t size_count, int32_t rank_count)
{
    FcWorkload *workload = fc_workload_new(fc_collective_names[collective], rank_count);
    FcRankProgram *program = fc_tile_program(workload, NULL);
    const int32_t process_groups = fc_tile_process_groups(workload, "world", FC_DIMENSION_OTHER, rank_count, 1);
    if (routing)
        FC_ITEMS(workload->group_sets, FcProcessGroups)[process_groups].routing = *routing;
    for (int32_t i = 0; i < size_count; i++) {
        const FcOp call = {.kind = FC_OP_COLLECTIVE,
                           .duration_s = -1,
                           .bytes = sizes[i],
                           .collective = collective,
                           .process_groups = process_groups};
        fc_program_add(program, call, NULL, 0);
    }
    return workload;
}
