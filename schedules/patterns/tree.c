/* Tree, and chain as its simplest case: reduce up, broadcast down, or both at once. Member i has worker i for
 * the way up and worker size + i for the way down; an all-reduce turns from reducing to broadcasting in the
 * root's first worker. */
#include "schedules/pattern.h"

const FcTreeShape *fc_tree_shape_new(FcLayout *layout, const int32_t *parents, int32_t size)
{
    int32_t *starts = FC_LAYOUT_NEW(layout, int32_t, size + 2);
    int32_t *children = FC_LAYOUT_NEW(layout, int32_t, size);
    for (int32_t member = 0; member < size; member++)
        starts[parents[member] + 2] += parents[member] >= 0;
    for (int32_t member = 0; member < size; member++)
        starts[member + 2] += starts[member + 1];
    for (int32_t member = 0; member < size; member++)
        if (parents[member] >= 0)
            children[starts[parents[member] + 1]++] = member;
    FcTreeShape *shape = FC_LAYOUT_NEW(layout, FcTreeShape, 1);
    *shape = (FcTreeShape){parents, starts, children};
    return shape;
}

const FcTreeShape *fc_chain_shape_new(FcLayout *layout, int32_t size, bool is_root_last)
{
    int32_t *parents = FC_LAYOUT_NEW(layout, int32_t, size);
    for (int32_t member = 0; member < size; member++)
        parents[member] = !is_root_last ? member - 1 : member + 1 < size ? member + 1 : -1;
    return fc_tree_shape_new(layout, parents, size);
}

FcLane fc_copy_lane(FcLayout *layout, const int32_t *rank, FcBuffer source, FcBuffer target, FcRole role)
{
    return (FcLane){.pattern = &fc_pattern_tree,
                    .operation = FC_BROADCAST,
                    .size = 1,
                    .ranks = rank,
                    .source = source,
                    .target = target,
                    .role = role,
                    .shape = fc_chain_shape_new(layout, 1, false)};
}

static int32_t workers(const FcLane *lane)
{
    return 2 * lane->size;
}

static void pass_down(const FcLane *lane, int32_t member, FcStep *step)
{
    const FcTreeShape *shape = lane->shape;
    if (lane->operation == FC_BROADCAST && shape->parents[member] < 0)
        fc_step_keep(step, lane);
    else
        fc_step_write(step, lane->target);
    for (int32_t i = shape->child_starts[member]; i < shape->child_starts[member + 1]; i++)
        fc_step_send(step, lane->size + shape->children[i], FC_ALL_PIECES);
}

static void describe_up(const FcLane *lane, int32_t member, FcStep *step)
{
    const FcTreeShape *shape = lane->shape;
    for (int32_t i = shape->child_starts[member]; i < shape->child_starts[member + 1]; i++)
        fc_step_receive(step, shape->children[i], FC_ALL_PIECES);
    fc_step_read(step, lane->source);
    if (shape->parents[member] >= 0) {
        fc_step_send(step, shape->parents[member], FC_ALL_PIECES);
    } else if (lane->operation == FC_REDUCE) {
        fc_step_write(step, lane->target);
    } else {
        step->role = lane->owner_role;
        pass_down(lane, member, step);
    }
}

static void describe_down(const FcLane *lane, int32_t member, FcStep *step)
{
    const int32_t parent = lane->shape->parents[member];
    const bool is_allreduce = lane->operation == FC_ALLREDUCE;
    if (parent < 0 && is_allreduce)
        return;
    if (parent < 0)
        fc_step_read(step, lane->source);
    else
        fc_step_receive(step, is_allreduce && lane->shape->parents[parent] < 0 ? parent : lane->size + parent,
                        FC_ALL_PIECES);
    pass_down(lane, member, step);
}

static void describe(const FcLane *lane, int32_t worker, FcStep *step)
{
    const bool is_up = worker < lane->size;
    fc_step_begin(step, is_up ? worker : worker - lane->size, lane->role, 1);
    if (is_up && lane->operation != FC_BROADCAST)
        describe_up(lane, step->member, step);
    else if (!is_up && lane->operation != FC_REDUCE)
        describe_down(lane, step->member, step);
}

const FcPattern fc_pattern_tree = {
    "tree", false, workers, describe, fc_stream_piece_weight, fc_stream_loops, fc_stream_steps, fc_stream_step,
};
