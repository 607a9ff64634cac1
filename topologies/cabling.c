#include "topologies/cabling.h"

typedef struct {
    void (*visit)(const FcCable *cable, void *data);
    void *data;
} Visitor;

static void visit_nodes(const FcCluster *cluster, Visitor visitor)
{
    const FcFabric *fabric = cluster->fabric;
    const int32_t planes = fabric->design.planes;
    for (int32_t node = 0; node < cluster->node_count; node++) {
        for (int32_t port = 0; port < fc_cluster_type(cluster, node)->nic_count * planes; port++) {
            const FcSocket socket =
                fc_fabric_socket(&fabric->design, &fabric->shape, node, port / planes, port % planes);
            const int32_t leaf = socket.network * fabric->shape.leaves + socket.leaf;
            visitor.visit(&(FcCable){FC_RUNG_NODES, {node, port}, {leaf, socket.port}}, visitor.data);
        }
    }
}

static void visit_leaves(const FcFabricShape *shape, Visitor visitor)
{
    const int32_t columns = shape->spines_per_pod;
    for (int32_t leaf = 0; leaf < fc_fabric_switches(shape).leaves; leaf++) {
        const int32_t pod = leaf / shape->leaves * shape->pods + leaf % shape->leaves / shape->leaves_per_pod;
        const int32_t in_pod = leaf % shape->leaves % shape->leaves_per_pod;
        for (int32_t i = 0; i < shape->leaf_uplinks; i++) {
            const FcCableEnd spine = {pod * columns + i % columns,
                                      in_pod * (shape->leaf_uplinks / columns) + i / columns};
            visitor.visit(&(FcCable){FC_RUNG_LEAVES, {leaf, shape->leaf_downlinks + i}, spine}, visitor.data);
        }
    }
}

static void visit_spines(const FcFabricShape *shape, Visitor visitor)
{
    const int32_t columns = shape->spines_per_pod;
    const int32_t cores = shape->cores_per_column;
    for (int32_t spine = 0; spine < fc_fabric_switches(shape).spines; spine++) {
        const int32_t pod = spine / columns % shape->pods;
        const int32_t column = spine / columns / shape->pods * columns + spine % columns;
        const int32_t downlinks = fc_spine_downlinks(shape);
        for (int32_t i = 0; i < shape->spine_uplinks; i++) {
            const FcCableEnd core = {column * cores + i % cores,
                                     pod * (shape->spine_uplinks / cores) + i / cores};
            visitor.visit(&(FcCable){FC_RUNG_SPINES, {spine, downlinks + i}, core}, visitor.data);
        }
    }
}

void fc_cluster_visit_cables(const FcCluster *cluster, void (*visit)(const FcCable *cable, void *data),
                             void *data)
{
    if (!cluster->fabric)
        return;
    visit_nodes(cluster, (Visitor){visit, data});
    visit_leaves(&cluster->fabric->shape, (Visitor){visit, data});
    visit_spines(&cluster->fabric->shape, (Visitor){visit, data});
}
