/* Routing in a generated fabric. Adaptive routing splits a flow over its paths by what each can carry;
 * ECMP and static routing pin each queue pair to one path. */
#include "base/random.h"
#include "topologies/fabrics/imported.h"

enum {
    UP,
    DOWN
};
enum {
    PLANE,
    LEAF,
    SPINE
};

/* The two ends of a route within one network, numbered across all networks. Index them by UP and DOWN. */
typedef struct {
    const FcFabric *fabric;
    const FcFabricQuery *query;
    FcLinkList *links;
    int32_t leaf[2];
    int32_t pod[2];
    int32_t destination; /* the receiving port's number in its network */
} Crossing;

static void use(const Crossing *crossing, int32_t level, int32_t way, int32_t owner, int32_t bundle,
                double share)
{
    const FcTier *tier = level == LEAF ? &crossing->fabric->leaf_tier : &crossing->fabric->spine_tier;
    const double weight = share * crossing->query->weights[level][way];
    if (weight > 0)
        fc_link_list_add(crossing->links, tier->first_link + 2 * (owner * tier->bundles + bundle) + way,
                         weight);
}

static double capacity(const FcTier *tier, int32_t owner, int32_t bundle)
{
    return tier->capacity[owner * tier->bundles + bundle];
}

static double narrower(const FcTier *tier, const int32_t owners[2], int32_t bundle)
{
    return MIN(capacity(tier, owners[UP], bundle), capacity(tier, owners[DOWN], bundle));
}

static int32_t core_bundles(const FcFabric *fabric, int32_t class)
{
    return class + 1 < fabric->classes ? fabric->shape.cores_per_column : 1;
}

static double core_capacity(const Crossing *crossing, int32_t class)
{
    const FcFabric *fabric = crossing->fabric;
    double cables = 0;
    for (int32_t core = 0; core < core_bundles(fabric, class); core++)
        cables += narrower(&fabric->spine_tier, crossing->pod, class * fabric->shape.cores_per_column + core);
    return cables;
}

/* What a class of columns can carry between the two leaves, in healthy columns. */
static double class_health(const Crossing *crossing, int32_t class)
{
    const FcFabricShape *shape = &crossing->fabric->shape;
    const double health = narrower(&crossing->fabric->leaf_tier, crossing->leaf, class) *
                          shape->spines_per_pod / shape->leaf_uplinks;
    if (crossing->pod[UP] == crossing->pod[DOWN])
        return health;
    return MIN(health, core_capacity(crossing, class) / shape->spine_uplinks);
}

static bool spread(const Crossing *crossing)
{
    const FcFabric *fabric = crossing->fabric;
    double total = 0;
    for (int32_t class = 0; class < fabric->classes; class ++)
        total += class_health(crossing, class);
    for (int32_t class = 0; class < fabric->classes && total > 0; class ++) {
        const double share = class_health(crossing, class) / total;
        use(crossing, LEAF, UP, crossing->leaf[UP], class, share);
        use(crossing, LEAF, DOWN, crossing->leaf[DOWN], class, share);
        if (share == 0 || crossing->pod[UP] == crossing->pod[DOWN])
            continue;
        const double cables = core_capacity(crossing, class);
        for (int32_t core = 0; core < core_bundles(fabric, class); core++) {
            const int32_t bundle = class * fabric->shape.cores_per_column + core;
            const double part = share * narrower(&fabric->spine_tier, crossing->pod, bundle) / cables;
            use(crossing, SPINE, UP, crossing->pod[UP], bundle, part);
            use(crossing, SPINE, DOWN, crossing->pod[DOWN], bundle, part);
        }
    }
    return total > 0;
}

/* The first live cable from `start` on among those that join a switch to the one that `uplink` leads to. */
static int32_t live_parallel(const FcTier *tier, int32_t owner, int32_t uplink, int32_t stride, uint64_t start)
{
    const int32_t parallels = tier->bundles / stride;
    for (int32_t i = 0; i < parallels; i++) {
        const int32_t cable = uplink % stride + stride * (int32_t)((start + (uint64_t)i) % (uint64_t)parallels);
        if (capacity(tier, owner, cable) > 0)
            return cable;
    }
    return FC_NONE;
}

typedef struct {
    bool is_hashed;
    uint64_t key;
} Pin;

/* The uplink to try. A hash is drawn again when its cable is dead, which spreads the displaced flows as ECMP
 * does; static routes move to the next cable. Later attempts walk all cables, so a live one is found. */
static int32_t nth_uplink(Pin pin, int32_t attempt, int32_t uplinks)
{
    const uint64_t draw =
        pin.is_hashed && attempt < uplinks ? fc_mix(pin.key, (uint64_t)attempt) : pin.key + (uint64_t)attempt;
    return (int32_t)(draw % (uint64_t)uplinks);
}

static bool pin_tier(const Crossing *crossing, int32_t level, const int32_t owners[2], Pin pin, double share)
{
    const FcFabric *fabric = crossing->fabric;
    const FcTier *tier = level == LEAF ? &fabric->leaf_tier : &fabric->spine_tier;
    const int32_t columns = fabric->shape.spines_per_pod;
    const int32_t stride = level == LEAF ? columns : fabric->shape.cores_per_column;
    for (int32_t attempt = 0; attempt < 2 * tier->bundles; attempt++) {
        const int32_t up = nth_uplink(pin, attempt, tier->bundles);
        const int32_t down = live_parallel(tier, owners[DOWN], up, stride,
                                           pin.is_hashed ? fc_mix(~pin.key, 1) >> 1 : (uint64_t)(up / stride));
        if (capacity(tier, owners[UP], up) == 0 || down == FC_NONE)
            continue;
        if (level == LEAF && crossing->pod[UP] != crossing->pod[DOWN]) {
            const int32_t spines[2] = {crossing->pod[UP] * columns + up % columns,
                                       crossing->pod[DOWN] * columns + up % columns};
            const Pin above = {pin.is_hashed,
                               pin.is_hashed ? fc_mix(~pin.key, 2) >> 1 : pin.key / (uint64_t)columns};
            if (!pin_tier(crossing, SPINE, spines, above, share))
                continue;
        }
        use(crossing, level, UP, owners[UP], up, share);
        use(crossing, level, DOWN, owners[DOWN], down, share);
        return true;
    }
    return false;
}

uint64_t fc_fabric_hash(const FcFabricQuery *query, int32_t plane, int32_t qp)
{
    const uint64_t ends = fc_mix((uint64_t)query->from.node << 8 | (uint64_t)query->from.nic,
                                 (uint64_t)query->to.node << 8 | (uint64_t)query->to.nic);
    return fc_mix(fc_mix(ends, query->flow), (uint64_t)plane << 8 | (uint64_t)qp) >> 1;
}

static bool cross(const Crossing *crossing, int32_t plane)
{
    const FcFabricQuery *query = crossing->query;
    const FcRouting routing = (FcRouting)crossing->fabric->design.routing;
    if (crossing->leaf[UP] == crossing->leaf[DOWN])
        return true;
    if (routing == FC_ROUTING_ADAPTIVE)
        return spread(crossing);
    if (query->is_tree || routing == FC_ROUTING_STATIC) {
        const Pin pin = {false, query->is_tree ? query->flow : (uint64_t)crossing->destination};
        return pin_tier(crossing, LEAF, crossing->leaf, pin, 1);
    }
    for (int32_t qp = 0; qp < query->qps; qp++) {
        const Pin pin = {true, fc_fabric_hash(query, plane, qp)};
        if (!pin_tier(crossing, LEAF, crossing->leaf, pin, 1.0 / query->qps))
            return false;
    }
    return true;
}

static void use_plane(const Crossing *crossing, FcPort port, int32_t plane, int32_t way)
{
    const FcFabric *fabric = crossing->fabric;
    const int32_t index = (port.node * fabric->design.rails + port.nic) * fabric->design.planes + plane;
    if (fabric->design.planes > 1 && crossing->query->weights[PLANE][way] > 0)
        fc_link_list_add(crossing->links, fabric->first_plane_link + 2 * index + way,
                         crossing->query->weights[PLANE][way]);
}

int32_t fc_fabric_route(const FcFabric *fabric, const FcFabricQuery *query, FcLinkList *links)
{
    if (fabric->imported)
        return fc_imported_route(fabric, query, links);
    const FcFabricShape *shape = &fabric->shape;
    const int32_t first = links->count;
    int32_t live_planes = 0;
    int32_t switches = 0;
    for (int32_t plane = 0; plane < fabric->design.planes; plane++) {
        const FcSocket from = fc_shape_socket(&fabric->design, shape, query->from.node, query->from.nic, plane);
        const FcSocket to = fc_shape_socket(&fabric->design, shape, query->to.node, query->to.nic, plane);
        const Crossing crossing = {
            fabric,
            query,
            links,
            .leaf = {from.network * shape->leaves + from.leaf, to.network * shape->leaves + to.leaf},
            .pod = {from.network * shape->pods + from.pod, to.network * shape->pods + to.pod},
            .destination = to.leaf * shape->leaf_downlinks + to.port,
        };
        if (from.network != to.network || fabric->is_leaf_down[crossing.leaf[UP]] ||
            fabric->is_leaf_down[crossing.leaf[DOWN]] || !cross(&crossing, plane))
            continue;
        use_plane(&crossing, query->from, plane, UP);
        use_plane(&crossing, query->to, plane, DOWN);
        live_planes++;
        switches = from.leaf == to.leaf ? 1 : from.pod == to.pod ? 3 : 5;
    }
    for (int32_t i = first; live_planes > 1 && i < links->count; i++)
        links->items[i].weight /= live_planes;
    return switches;
}
