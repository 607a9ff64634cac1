#include "sim/replay/order.h"

typedef struct {
    int32_t cause;
    int32_t batch;
} Edge;

static void add_edge(FcOpOrder *order, GArray *edges, int32_t cause, int32_t batch)
{
    g_array_append_vals(edges, (&(Edge){cause, batch}), 1);
    order->awaited[batch]++;
    order->follower_starts[cause + 2]++;
}

static void order_actor(const FcActor *actor, FcOpOrder *order, int32_t *batch_of, GArray *edges)
{
    const FcRankProgram *program = actor->program;
    g_autofree int32_t *lasts_plus_one = FC_NEW(int32_t, program->stream_count);
    for (int32_t op = actor->first_op; op < actor->first_op + FC_LEN(program->ops); op++) {
        const FcOp *it = fc_program_op(program, op - actor->first_op);
        const int32_t last = lasts_plus_one[it->stream] - 1;
        const bool joins = it->joins_previous && last != FC_NONE;
        const int32_t batch = batch_of[op] = joins ? batch_of[last] : op;
        lasts_plus_one[it->stream] = op + 1;
        order->next_in_batch[op] = FC_NONE;
        order->awaited[op] = joins ? FC_NONE : 0;
        if (joins)
            order->next_in_batch[last] = op;
        for (int32_t before = joins || last == FC_NONE ? FC_NONE : batch_of[last]; before != FC_NONE;
             before = order->next_in_batch[before])
            add_edge(order, edges, before, batch);
        for (int32_t i = 0; i < it->cause_count; i++) {
            const int32_t cause =
                actor->first_op + g_array_index(program->causes, int32_t, it->first_cause + i);
            if (batch_of[cause] != batch)
                add_edge(order, edges, cause, batch);
        }
    }
}

FcOpOrder fc_op_order_of(const FcReplayGraph *graph)
{
    const int32_t count = graph->op_count;
    FcOpOrder order = {FC_NEW(int32_t, count), FC_NEW(int32_t, count), FC_NEW(int32_t, count + 2), NULL};
    g_autofree int32_t *batch_of = FC_NEW(int32_t, count);
    g_autoptr(GArray) edges = FC_ARRAY_OF(Edge);
    for (int32_t actor = 0; actor < FC_LEN(graph->actors); actor++)
        if (fc_actor_at(graph, actor)->program)
            order_actor(fc_actor_at(graph, actor), &order, batch_of, edges);
    for (int32_t op = 0; op < count; op++)
        order.follower_starts[op + 2] += order.follower_starts[op + 1];
    order.followers = FC_NEW(int32_t, edges->len);
    for (int32_t i = 0; i < FC_LEN(edges); i++)
        order.followers[order.follower_starts[FC_ITEMS(edges, Edge)[i].cause + 1]++] =
            FC_ITEMS(edges, Edge)[i].batch;
    return order;
}

void fc_op_order_clear(FcOpOrder *order)
{
    g_free(order->next_in_batch);
    g_free(order->awaited);
    g_free(order->follower_starts);
    g_free(order->followers);
}
