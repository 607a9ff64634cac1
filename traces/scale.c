#include "traces/scale.h"

#include "topologies/node.h"

typedef struct {
    bool is_data;
    bool reduces;
    bool sends;
    bool grows;
} ProcessGroupsRole;

/* Each run of `block` ranks is followed by its copies, which keeps the order of the parallel dimensions. */
typedef struct {
    int32_t block;
    int32_t copies;
} Growth;

static int32_t copy_of(Growth growth, int32_t rank, int32_t copy)
{
    return (rank / growth.block * growth.copies + copy) * growth.block + rank % growth.block;
}

/* Where no group set is marked as data-parallel, those that reduce over all ranks are. */
static ProcessGroupsRole *find_roles(const FcWorkload *workload, bool *is_guess)
{
    ProcessGroupsRole *roles = FC_NEW(ProcessGroupsRole, FC_LEN(workload->group_sets));
    for (int32_t p = 0; p < FC_LEN(workload->programs); p++) {
        const FcRankProgram *program = fc_workload_program(workload, p);
        for (int32_t i = 0; i < FC_LEN(program->ops); i++) {
            const FcOp *op = fc_program_op(program, i);
            if (op->kind == FC_OP_COLLECTIVE)
                roles[op->process_groups].reduces |=
                    op->collective == FC_ALLREDUCE || op->collective == FC_REDUCESCATTER;
            else if (fc_op_is_call(op))
                roles[op->process_groups].sends = true;
        }
    }
    *is_guess = true;
    for (int32_t f = 0; f < FC_LEN(workload->group_sets); f++)
        *is_guess &= fc_workload_process_groups(workload, f)->dimension != FC_DIMENSION_DATA;
    for (int32_t f = 0; f < FC_LEN(workload->group_sets); f++) {
        const FcProcessGroups *process_groups = fc_workload_process_groups(workload, f);
        roles[f].grows =
            process_groups->dimension == FC_DIMENSION_OTHER && process_groups->size == workload->rank_count;
        roles[f].is_data =
            *is_guess ? roles[f].grows && roles[f].reduces : process_groups->dimension == FC_DIMENSION_DATA;
    }
    return roles;
}

static bool fits_blocks(const FcProcessGroups *process_groups, int32_t block)
{
    for (int32_t i = 0; i < process_groups->group_count * process_groups->size; i++)
        if (process_groups->ranks[i] / block != process_groups->ranks[i - i % process_groups->size] / block)
            return false;
    return true;
}

/* The shortest runs of ranks, dividing the job, that no group of the group set crosses. */
static int32_t block_of(const FcProcessGroups *process_groups, int32_t rank_count)
{
    int32_t block = process_groups->size;
    while (rank_count % block != 0 || !fits_blocks(process_groups, block))
        block++;
    return block;
}

/* How many ranks the data-parallel groups join to one of theirs: shards times replicas, where both are used. */
static int32_t count_replicas(const FcWorkload *workload, const ProcessGroupsRole *roles)
{
    g_autofree bool *is_joined = FC_NEW(bool, workload->rank_count);
    int32_t count = 0;
    for (int32_t before = -1; before < count;) {
        before = count;
        for (int32_t f = 0; f < FC_LEN(workload->group_sets); f++) {
            const FcProcessGroups *process_groups = fc_workload_process_groups(workload, f);
            for (int32_t g = 0; roles[f].is_data && g < process_groups->group_count; g++) {
                const int32_t *ranks = &process_groups->ranks[(int64_t)g * process_groups->size];
                bool joins = count == 0;
                for (int32_t i = 0; i < process_groups->size; i++)
                    joins |= is_joined[ranks[i]];
                for (int32_t i = 0; joins && i < process_groups->size; i++) {
                    count += is_joined[ranks[i]] ? 0 : 1;
                    is_joined[ranks[i]] = true;
                }
            }
        }
    }
    return count;
}

/* The outermost data-parallel group sets grow. One within them, as the shards of hybrid sharding, is copied. */
static int32_t choose_growing(const FcWorkload *workload, ProcessGroupsRole *roles)
{
    g_autofree int32_t *blocks = FC_NEW(int32_t, FC_LEN(workload->group_sets));
    int32_t block = 1;
    for (int32_t f = 0; f < FC_LEN(workload->group_sets); f++) {
        blocks[f] =
            roles[f].is_data ? block_of(fc_workload_process_groups(workload, f), workload->rank_count) : 0;
        block = MAX(block, blocks[f]);
    }
    for (int32_t f = 0; f < FC_LEN(workload->group_sets); f++)
        roles[f].grows |= blocks[f] == block;
    return block;
}

static void add_grown_process_groups(FcWorkload *grown, const FcProcessGroups *process_groups, bool grows,
                                     Growth growth)
{
    const int32_t count = process_groups->group_count * process_groups->size * growth.copies;
    g_autofree int32_t *ranks = FC_NEW(int32_t, count);
    for (int32_t i = 0; i < count; i++) {
        const int32_t group = i / process_groups->size / growth.copies;
        ranks[i] =
            copy_of(growth, process_groups->ranks[group * process_groups->size + i % process_groups->size],
                    i / process_groups->size % growth.copies);
    }
    const int32_t size = process_groups->size * (grows ? growth.copies : 1);
    const int32_t added = fc_workload_add_process_groups(grown, process_groups->name, process_groups->dimension,
                                                         ranks, count / size, size);
    FC_ITEMS(grown->group_sets, FcProcessGroups)[added].routing = process_groups->routing;
}

static FcWorkload *replicate(const FcWorkload *workload, const ProcessGroupsRole *roles, Growth growth)
{
    FcWorkload *grown = fc_workload_new(workload->name, workload->rank_count * growth.copies);
    for (int32_t rank = 0; rank < workload->rank_count; rank++)
        for (int32_t copy = 0; copy < growth.copies; copy++)
            grown->program_of[copy_of(growth, rank, copy)] = workload->program_of[rank];
    for (int32_t f = 0; f < FC_LEN(workload->group_sets); f++)
        add_grown_process_groups(grown, fc_workload_process_groups(workload, f), roles[f].grows, growth);
    for (int32_t p = 0; p < FC_LEN(workload->programs); p++) {
        const FcRankProgram *program = fc_workload_program(workload, p);
        FcRankProgram *copy = fc_workload_program(grown, fc_workload_add_program(grown, program->file));
        g_array_append_vals(copy->ops, program->ops->data, program->ops->len);
        g_array_append_vals(copy->causes, program->causes->data, program->causes->len);
        copy->stream_count = program->stream_count;
        for (int32_t i = 0; growth.copies > 1 && i < FC_LEN(copy->ops); i++)
            if (fc_op_is_call(fc_program_op(copy, i)) && roles[fc_program_op(copy, i)->process_groups].grows)
                fc_program_op(copy, i)->duration_s = -1;
    }
    grown->collectives_read = workload->collectives_read;
    grown->ranks_read = workload->ranks_read;
    grown->recorded_span_s = growth.copies == 1 ? workload->recorded_span_s : 0;
    grown->recorded_gpu = workload->recorded_gpu;
    grown->has_recorded_kernels = workload->has_recorded_kernels;
    grown->model_flops = workload->model_flops * growth.copies;
    grown->peak_flops_per_s = workload->peak_flops_per_s;
    grown->tokens = workload->tokens * growth.copies;
    grown->memory_bytes = workload->memory_bytes;
    return grown;
}

static bool check_degree(const FcWorkload *workload, const ProcessGroupsRole *roles, int32_t own_dp, int32_t dp,
                         GError **error)
{
    if (own_dp == 0)
        return fc_fail(error,
                       "--dp: %s has no data-parallel group, nor a sized reduction over all its ranks, so "
                       "the traffic between replicas is unknown; trace a job with two replicas or more",
                       workload->name);
    if (dp < own_dp || dp % own_dp != 0)
        return fc_fail(
            error, "--dp %d: %s has %d data-parallel ranks, which can only be repeated; give a multiple of %d",
            dp, workload->name, own_dp, own_dp);
    if ((int64_t)workload->rank_count * (dp / own_dp) > FC_MAX_GPUS)
        return fc_fail(error, "--dp %d: that is past the limit of %d GPUs; give a smaller one", dp,
                       FC_MAX_GPUS);
    for (int32_t f = 0; f < FC_LEN(workload->group_sets); f++)
        if (dp > own_dp && roles[f].grows && roles[f].sends)
            return fc_fail(error,
                           "--dp %d: group \"%s\" would grow, and the peers of its sends are then unknown; "
                           "trace the larger job",
                           dp, fc_workload_process_groups(workload, f)->name);
    return true;
}

FcWorkload *fc_workload_with_dp(const FcWorkload *workload, int32_t dp, FcWarnings *warnings, GError **error)
{
    bool is_guess = false;
    g_autofree ProcessGroupsRole *roles = find_roles(workload, &is_guess);
    const int32_t block = choose_growing(workload, roles);
    const int32_t own_dp = count_replicas(workload, roles);
    if (!check_degree(workload, roles, own_dp, dp, error))
        return NULL;
    if (is_guess)
        fc_warn(warnings,
                "no group is named as data-parallel, so those that reduce over all %d ranks are taken to be",
                own_dp);
    return replicate(workload, roles, (Growth){block, dp / own_dp});
}
