#include "topologies/fabrics/clos_route.h"

#include "topologies/fabrics/clos_graph.h"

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
    const FcClos *clos;
    const FcFabricQuery *query;
    FcLinkList *links;
    int32_t leaf[2];
    int32_t pod[2];
    int32_t destination; /* the receiving port's number in its network */
} Crossing;

static void use(const Crossing *crossing, int32_t level, int32_t way, int32_t owner, int32_t bundle,
                double share)
{
    const FcClosTier *tier = level == LEAF ? &crossing->clos->leaf_tier : &crossing->clos->spine_tier;
    const double weight = share * crossing->query->weights[level][way];
    if (weight > 0)
        fc_link_list_add(crossing->links, tier->first_link + 2 * (owner * tier->bundles + bundle) + way,
                         weight);
}

static double capacity(const FcClosTier *tier, int32_t owner, int32_t bundle)
{
    return tier->capacity[owner * tier->bundles + bundle];
}

static double narrower(const FcClosTier *tier, const int32_t owners[2], int32_t bundle)
{
    return MIN(capacity(tier, owners[UP], bundle), capacity(tier, owners[DOWN], bundle));
}

static int32_t core_bundles(const FcClos *clos, int32_t class)
{
    return class + 1 < clos->classes ? clos->shape.cores_per_column : 1;
}

static double core_capacity(const Crossing *crossing, int32_t class)
{
    const FcClos *clos = crossing->clos;
    double cables = 0;
    for (int32_t core = 0; core < core_bundles(clos, class); core++)
        cables += narrower(&clos->spine_tier, crossing->pod, class * clos->shape.cores_per_column + core);
    return cables;
}

/* What a class of columns can carry between the two leaves, in healthy columns. */
static double class_health(const Crossing *crossing, int32_t class)
{
    const FcClosShape *shape = &crossing->clos->shape;
    const double health = narrower(&crossing->clos->leaf_tier, crossing->leaf, class) * shape->spines_per_pod /
                          shape->leaf_uplinks;
    if (crossing->pod[UP] == crossing->pod[DOWN])
        return health;
    return MIN(health, core_capacity(crossing, class) / shape->spine_uplinks);
}

static bool spread(const Crossing *crossing)
{
    const FcClos *clos = crossing->clos;
    double total = 0;
    for (int32_t class = 0; class < clos->classes; class ++)
        total += class_health(crossing, class);
    for (int32_t class = 0; class < clos->classes && total > 0; class ++) {
        const double share = class_health(crossing, class) / total;
        use(crossing, LEAF, UP, crossing->leaf[UP], class, share);
        use(crossing, LEAF, DOWN, crossing->leaf[DOWN], class, share);
        if (share == 0 || crossing->pod[UP] == crossing->pod[DOWN])
            continue;
        const double cables = core_capacity(crossing, class);
        for (int32_t core = 0; core < core_bundles(clos, class); core++) {
            const int32_t bundle = class * clos->shape.cores_per_column + core;
            const double part = share * narrower(&clos->spine_tier, crossing->pod, bundle) / cables;
            use(crossing, SPINE, UP, crossing->pod[UP], bundle, part);
            use(crossing, SPINE, DOWN, crossing->pod[DOWN], bundle, part);
        }
    }
    return total > 0;
}

/* The first live cable from `start` on among those that join a switch to the one that `uplink` leads to. */
static int32_t live_parallel(const FcClosTier *tier, int32_t owner, int32_t uplink, int32_t stride,
                             uint64_t start)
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
    const FcClos *clos = crossing->clos;
    const FcClosTier *tier = level == LEAF ? &clos->leaf_tier : &clos->spine_tier;
    const int32_t columns = clos->shape.spines_per_pod;
    const int32_t stride = level == LEAF ? columns : clos->shape.cores_per_column;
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

static bool cross(const Crossing *crossing, int32_t plane)
{
    const FcFabricQuery *query = crossing->query;
    const FcRouting routing = (FcRouting)crossing->clos->fabric.design.routing;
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
    const FcClos *clos = crossing->clos;
    const int32_t index =
        (port.node * clos->fabric.design.rails + port.nic) * clos->fabric.design.planes + plane;
    if (clos->fabric.design.planes > 1 && crossing->query->weights[PLANE][way] > 0)
        fc_link_list_add(crossing->links, clos->first_plane_link + 2 * index + way,
                         crossing->query->weights[PLANE][way]);
}

int32_t fc_clos_route(const FcFabric *fabric, const FcFabricQuery *query, FcLinkList *links)
{
    const FcClos *clos = fc_clos_of(fabric);
    const FcClosShape *shape = &clos->shape;
    const int32_t first = links->count;
    int32_t live_planes = 0;
    int32_t switches = 0;
    for (int32_t plane = 0; plane < fabric->design.planes; plane++) {
        const FcLeafPort from = fc_clos_leaf_port(&fabric->design, shape, query->from, plane);
        const FcLeafPort to = fc_clos_leaf_port(&fabric->design, shape, query->to, plane);
        const Crossing crossing = {
            clos,
            query,
            links,
            .leaf = {from.leaf, to.leaf},
            .pod = {from.network * shape->pods + from.pod, to.network * shape->pods + to.pod},
            .destination = (to.leaf - to.network * shape->leaves) * shape->leaf_downlinks + to.port,
        };
        if (from.network != to.network || fabric->is_switch_down[from.leaf] ||
            fabric->is_switch_down[to.leaf] || !cross(&crossing, plane))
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

static void add_hop(GArray *hops, int32_t far, const FcClosTier *tier, int32_t bundle, int32_t way)
{
    if (hops)
        g_array_append_vals(hops, &(FcNextHop){far, tier->first_link + 2 * bundle + way}, 1);
}

/* This and the next two return whether a switch has a live path to the leaf `to`. They append the first cable
 * of each such path to `hops`, unless that is NULL. */
static bool descend_from_spine(const FcClos *clos, int32_t column, int32_t to, GArray *hops)
{
    bool is_found = false;
    for (int32_t uplink = column; uplink < clos->shape.leaf_uplinks; uplink += clos->shape.spines_per_pod) {
        if (*fc_clos_leaf_cable(clos, to, uplink) == 0)
            continue;
        add_hop(hops, to, &clos->leaf_tier, fc_clos_leaf_bundle(clos, to, uplink), DOWN);
        is_found = true;
    }
    return is_found;
}

static bool descend_from_core(const FcClos *clos, int32_t core, int32_t to, GArray *hops)
{
    const FcClosShape *shape = &clos->shape;
    const int32_t cores = shape->cores_per_column;
    const int32_t column = core / cores % shape->spines_per_pod;
    const int32_t spine = fc_clos_first_spine(shape, to) + column;
    if (fc_clos_first_core(shape, spine) != core - core % cores || !descend_from_spine(clos, column, to, NULL))
        return false;
    bool is_found = false;
    for (int32_t uplink = core % cores; uplink < shape->spine_uplinks; uplink += cores) {
        if (*fc_clos_spine_cable(clos, spine, uplink) == 0)
            continue;
        add_hop(hops, fc_fabric_first_switch(&clos->fabric, FC_TIER_SPINES) + spine, &clos->spine_tier,
                fc_clos_spine_bundle(clos, spine, uplink), DOWN);
        is_found = true;
    }
    return is_found;
}

static bool leave_spine(const FcClos *clos, int32_t spine, int32_t to, GArray *hops)
{
    const FcClosShape *shape = &clos->shape;
    const int32_t column = spine % shape->spines_per_pod;
    if (spine - column == fc_clos_first_spine(shape, to))
        return descend_from_spine(clos, column, to, hops);
    bool is_found = false;
    for (int32_t uplink = 0; uplink < shape->spine_uplinks && (hops || !is_found); uplink++) {
        const int32_t core = fc_clos_first_core(shape, spine) + uplink % shape->cores_per_column;
        if (*fc_clos_spine_cable(clos, spine, uplink) == 0 || !descend_from_core(clos, core, to, NULL))
            continue;
        add_hop(hops, fc_fabric_first_switch(&clos->fabric, FC_TIER_CORES) + core, &clos->spine_tier,
                fc_clos_spine_bundle(clos, spine, uplink), UP);
        is_found = true;
    }
    return is_found;
}

static void leave_leaf(const FcClos *clos, int32_t leaf, int32_t to, GArray *hops)
{
    for (int32_t uplink = 0; uplink < clos->shape.leaf_uplinks; uplink++) {
        const int32_t spine = fc_clos_first_spine(&clos->shape, leaf) + uplink % clos->shape.spines_per_pod;
        if (*fc_clos_leaf_cable(clos, leaf, uplink) > 0 && leave_spine(clos, spine, to, NULL))
            add_hop(hops, fc_fabric_first_switch(&clos->fabric, FC_TIER_SPINES) + spine, &clos->leaf_tier,
                    fc_clos_leaf_bundle(clos, leaf, uplink), UP);
    }
}

void fc_clos_next_hops(const FcFabric *fabric, int32_t at, int32_t leaf, GArray *hops)
{
    if (at == leaf || fabric->is_switch_down[at] || fabric->is_switch_down[leaf])
        return;
    const FcCableEnd own = fc_fabric_cable_end(fabric, at, 0);
    if (own.tier == FC_TIER_LEAVES)
        leave_leaf(fc_clos_of(fabric), own.owner, leaf, hops);
    else if (own.tier == FC_TIER_SPINES)
        leave_spine(fc_clos_of(fabric), own.owner, leaf, hops);
    else
        descend_from_core(fc_clos_of(fabric), own.owner, leaf, hops);
}
