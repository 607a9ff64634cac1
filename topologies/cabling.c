#include "topologies/cabling.h"

#include "topologies/fabrics/imported.h"

typedef struct {
    void (*visit)(const FcCable *cable, void *data);
    void *data;
} Visitor;

static FcCableEnd imported_end(const FcFabric *fabric, int32_t number, int32_t port)
{
    const FcRung rung = fabric->imported->switches[number].rung;
    return (FcCableEnd){rung, number - fc_imported_first(fabric, rung), port};
}

static void visit_nodes(const FcCluster *cluster, Visitor visitor)
{
    const FcFabric *fabric = cluster->fabric;
    const int32_t planes = fabric->design.planes;
    for (int32_t node = 0; node < cluster->node_count; node++) {
        const FcNodeType *type = fc_cluster_type(cluster, node);
        for (int32_t port = 0; port < type->nic_count * planes; port++) {
            const FcSocket socket = fc_fabric_socket(fabric, (FcPort){node, port / planes}, port % planes);
            FcCable cable = {{FC_RUNG_NODES, node, port},
                             {FC_RUNG_LEAVES, socket.network * fabric->shape.leaves + socket.leaf, socket.port},
                             FC_NONE,
                             fc_type_nic(type, port / planes)->rate_bytes_per_s / planes};
            const FcPlug *plug = fabric->imported ? fc_imported_plug(fabric, (FcPort){node, port}) : NULL;
            if (plug && plug->owner == FC_NONE)
                continue;
            cable.upper = plug ? imported_end(fabric, plug->owner, plug->port) : cable.upper;
            cable.rate_bytes_per_s =
                plug && plug->rate_bytes_per_s > 0 ? plug->rate_bytes_per_s : cable.rate_bytes_per_s;
            visitor.visit(&cable, visitor.data);
        }
    }
}

static void visit_imported(const FcFabric *fabric, Visitor visitor)
{
    for (int32_t i = 0; i < FC_LEN(fabric->imported->cables); i++) {
        const FcImportedCable *cable = fc_imported_cable(fabric->imported, i);
        visitor.visit(&(FcCable){imported_end(fabric, cable->ends[0], cable->ports[0]),
                                 imported_end(fabric, cable->ends[1], cable->ports[1]), cable->uplink,
                                 cable->built_bytes_per_s},
                      visitor.data);
    }
}

static void visit_leaves(const FcFabric *fabric, Visitor visitor)
{
    const FcFabricShape *shape = &fabric->shape;
    const int32_t columns = shape->spines_per_pod;
    for (int32_t leaf = 0; leaf < fabric->switches.leaves; leaf++) {
        const int32_t pod = leaf / shape->leaves * shape->pods + leaf % shape->leaves / shape->leaves_per_pod;
        const int32_t in_pod = leaf % shape->leaves % shape->leaves_per_pod;
        for (int32_t i = 0; i < shape->leaf_uplinks; i++) {
            const FcCableEnd spine = {FC_RUNG_SPINES, pod * columns + i % columns,
                                      in_pod * (shape->leaf_uplinks / columns) + i / columns};
            visitor.visit(
                &(FcCable){
                    {FC_RUNG_LEAVES, leaf, shape->leaf_downlinks + i}, spine, i, fabric->cable_bytes_per_s},
                visitor.data);
        }
    }
}

static void visit_spines(const FcFabric *fabric, Visitor visitor)
{
    const FcFabricShape *shape = &fabric->shape;
    const int32_t columns = shape->spines_per_pod;
    const int32_t cores = shape->cores_per_column;
    for (int32_t spine = 0; spine < fabric->switches.spines; spine++) {
        const int32_t pod = spine / columns % shape->pods;
        const int32_t column = spine / columns / shape->pods * columns + spine % columns;
        const int32_t downlinks = fc_spine_downlinks(shape);
        for (int32_t i = 0; i < shape->spine_uplinks; i++) {
            const FcCableEnd core = {FC_RUNG_CORES, column * cores + i % cores,
                                     pod * (shape->spine_uplinks / cores) + i / cores};
            visitor.visit(
                &(FcCable){{FC_RUNG_SPINES, spine, downlinks + i}, core, i, fabric->cable_bytes_per_s},
                visitor.data);
        }
    }
}

void fc_cluster_visit_cables(const FcCluster *cluster, void (*visit)(const FcCable *cable, void *data),
                             void *data)
{
    if (!cluster->fabric)
        return;
    visit_nodes(cluster, (Visitor){visit, data});
    if (cluster->fabric->imported) {
        visit_imported(cluster->fabric, (Visitor){visit, data});
        return;
    }
    visit_leaves(cluster->fabric, (Visitor){visit, data});
    visit_spines(cluster->fabric, (Visitor){visit, data});
}

static void keep_cable(const FcCable *cable, void *cables)
{
    g_array_append_val((GArray *)cables, *cable);
}

GArray *fc_cluster_cables(const FcCluster *cluster)
{
    GArray *cables = FC_ARRAY_OF(FcCable);
    fc_cluster_visit_cables(cluster, keep_cable, cables);
    return cables;
}

int32_t fc_cluster_rung_size(const FcCluster *cluster, FcRung rung)
{
    const FcSwitchCount switches = cluster->fabric ? cluster->fabric->switches : (FcSwitchCount){0};
    return (const int32_t[]){cluster->node_count, switches.leaves, switches.spines, switches.cores}[rung];
}

char *fc_cluster_owner_name(const FcCluster *cluster, FcRung rung, int32_t owner)
{
    const FcFabric *fabric = cluster->fabric;
    if (rung == FC_RUNG_NODES)
        return fc_cluster_node_name(cluster, owner);
    return fabric->imported ? g_strdup(fabric->imported->switches[fc_imported_first(fabric, rung) + owner].name)
                            : g_strdup_printf("%s %d", fc_rung_names[rung], owner);
}
