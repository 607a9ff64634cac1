#include "topologies/fabric.h"

#include "topologies/fabrics/imported.h"

enum {
    MAX_CABLES = 1 << 26
};

static double *new_healthy(int32_t count)
{
    double *health = FC_NEW(double, count);
    for (int32_t i = 0; i < count; i++)
        health[i] = 1;
    return health;
}

static double *leaf_cable(const FcFabric *fabric, int32_t leaf, int32_t uplink)
{
    return &fabric->leaf_tier.cable_health[leaf * fabric->shape.leaf_uplinks + uplink];
}

static double *spine_cable(const FcFabric *fabric, int32_t spine, int32_t uplink)
{
    return &fabric->spine_tier.cable_health[spine * fabric->shape.spine_uplinks + uplink];
}

static bool harm_cable(FcFabric *fabric, const FcFault *fault, FcWarnings *warnings, GError **error)
{
    const bool is_on_leaf = fault->leaf != FC_NONE;
    const int32_t uplinks = is_on_leaf ? fabric->shape.leaf_uplinks : fabric->shape.spine_uplinks;
    if (!fc_fault_check_place(fault, "uplink", fault->uplink, uplinks, error))
        return false;
    double *health = is_on_leaf ? leaf_cable(fabric, fault->leaf, fault->uplink)
                                : spine_cable(fabric, fault->spine, fault->uplink);
    const double left = fc_fault_share_left(fault, fabric->cable_bytes_per_s, warnings);
    *health = MIN(*health, left);
    return true;
}

static void stop_spine(FcFabric *fabric, int32_t spine)
{
    const FcFabricShape *shape = &fabric->shape;
    const int32_t network = spine / shape->spines_per_pod / shape->pods;
    const int32_t first = spine / shape->spines_per_pod % shape->pods * shape->leaves_per_pod;
    for (int32_t leaf = first; leaf < MIN(first + shape->leaves_per_pod, shape->leaves); leaf++)
        for (int32_t uplink = spine % shape->spines_per_pod; uplink < shape->leaf_uplinks;
             uplink += shape->spines_per_pod)
            *leaf_cable(fabric, network * shape->leaves + leaf, uplink) = 0;
}

static void stop_core(FcFabric *fabric, int32_t core)
{
    const FcFabricShape *shape = &fabric->shape;
    const int32_t network = core / shape->cores_per_column / shape->spines_per_pod;
    const int32_t column = core / shape->cores_per_column % shape->spines_per_pod;
    for (int32_t pod = network * shape->pods; pod < (network + 1) * shape->pods; pod++)
        for (int32_t uplink = core % shape->cores_per_column; uplink < shape->spine_uplinks;
             uplink += shape->cores_per_column)
            *spine_cable(fabric, pod * shape->spines_per_pod + column, uplink) = 0;
}

bool fc_fabric_check_fault(const FcFabric *fabric, const FcFault *fault, GError **error)
{
    return fc_fault_check_place(fault, "leaf", fault->leaf, fabric->switches.leaves, error) &&
           fc_fault_check_place(fault, "spine", fault->spine, fabric->switches.spines, error) &&
           fc_fault_check_place(fault, "core", fault->core, fabric->switches.cores, error);
}

static bool apply_fault(FcFabric *fabric, const FcFault *fault, FcWarnings *warnings, GError **error)
{
    if (!fc_fabric_check_fault(fabric, fault, error))
        return false;
    if (fault->kind != FC_FAULT_SWITCH_DOWN)
        return harm_cable(fabric, fault, warnings, error);
    if (fault->leaf != FC_NONE)
        fabric->is_leaf_down[fault->leaf] = true;
    else if (fault->spine != FC_NONE)
        stop_spine(fabric, fault->spine);
    else
        stop_core(fabric, fault->core);
    return true;
}

static void classify_columns(FcFabric *fabric, bool keeps_cables_apart)
{
    const FcFabricShape *shape = &fabric->shape;
    const FcSwitchCount switches = fabric->switches;
    const int32_t columns = shape->spines_per_pod;
    g_autofree bool *is_touched = FC_NEW(bool, columns);
    for (int32_t i = 0; i < switches.leaves * shape->leaf_uplinks; i++)
        is_touched[i % shape->leaf_uplinks % columns] |=
            keeps_cables_apart || fabric->leaf_tier.cable_health[i] < 1;
    for (int32_t i = 0; i < switches.spines * shape->spine_uplinks; i++)
        is_touched[i / shape->spine_uplinks % columns] |= fabric->spine_tier.cable_health[i] < 1;

    fabric->class_of_column = FC_NEW(int32_t, columns);
    fabric->class_size = FC_NEW(int32_t, columns + 1);
    for (int32_t column = 0; column < columns; column++)
        if (is_touched[column])
            fabric->class_of_column[column] = fabric->classes++;
    for (int32_t column = 0; column < columns; column++) {
        if (!is_touched[column])
            fabric->class_of_column[column] = fabric->classes;
        fabric->class_size[fabric->class_of_column[column]]++;
    }
    fabric->classes++;
}

/* A pod has a bundle for each core of a touched column, and one for all the untouched columns. */
static int32_t pod_bundle(const FcFabric *fabric, int32_t spine, int32_t uplink)
{
    const int32_t class = fabric->class_of_column[spine % fabric->shape.spines_per_pod];
    const int32_t cores = fabric->shape.cores_per_column;
    return class * cores + (class + 1 < fabric->classes ? uplink % cores : 0);
}

static void bundle_cables(FcFabric *fabric)
{
    const FcFabricShape *shape = &fabric->shape;
    const FcSwitchCount switches = fabric->switches;
    FcTier *leaves = &fabric->leaf_tier;
    FcTier *spines = &fabric->spine_tier;
    const bool merges = fc_fabric_is_adaptive(fabric);
    leaves->owners = switches.leaves;
    leaves->bundles = merges ? fabric->classes : shape->leaf_uplinks;
    spines->owners = merges ? shape->networks * shape->pods : switches.spines;
    spines->bundles = merges ? (fabric->classes - 1) * shape->cores_per_column + 1 : shape->spine_uplinks;
    leaves->capacity = FC_NEW(double, leaves->owners * leaves->bundles);
    spines->capacity = FC_NEW(double, spines->owners * spines->bundles);

    for (int32_t leaf = 0; leaf < switches.leaves; leaf++) {
        for (int32_t uplink = 0; uplink < shape->leaf_uplinks; uplink++) {
            const int32_t bundle = merges ? fabric->class_of_column[uplink % shape->spines_per_pod] : uplink;
            leaves->capacity[leaf * leaves->bundles + bundle] += *leaf_cable(fabric, leaf, uplink);
        }
    }
    for (int32_t spine = 0; spine < switches.spines; spine++) {
        const int32_t owner = merges ? spine / shape->spines_per_pod : spine;
        for (int32_t uplink = 0; uplink < shape->spine_uplinks; uplink++)
            spines->capacity[owner * spines->bundles + (merges ? pod_bundle(fabric, spine, uplink) : uplink)] +=
                *spine_cable(fabric, spine, uplink);
    }
    const FcFabricDesign *design = &fabric->design;
    fabric->link_count = 2 * (leaves->owners * leaves->bundles + spines->owners * spines->bundles +
                              (design->planes > 1 ? design->nodes * design->rails * design->planes : 0));
}

static void find_wear(FcFabric *fabric)
{
    const FcFabricShape *shape = &fabric->shape;
    fabric->is_leaf_worn = FC_NEW(bool, fabric->switches.leaves);
    fabric->is_pod_worn = FC_NEW(bool, shape->pods);
    for (int32_t leaf = 0; leaf < fabric->switches.leaves; leaf++)
        for (int32_t uplink = 0; uplink < shape->leaf_uplinks; uplink++)
            fabric->is_leaf_worn[leaf] |= *leaf_cable(fabric, leaf, uplink) < 1;
    for (int32_t spine = 0; spine < fabric->switches.spines; spine++)
        for (int32_t uplink = 0; uplink < shape->spine_uplinks; uplink++)
            fabric->is_pod_worn[spine / shape->spines_per_pod % shape->pods] |=
                *spine_cable(fabric, spine, uplink) < 1;
}

FcFabric *fc_fabric_new(const FcFabricDesign *design, const FcNetwork *network, double cable_bytes_per_s,
                        const GArray *faults, bool keeps_cables_apart, FcWarnings *warnings, GError **error)
{
    g_autoptr(FcFabric) fabric = g_new0(FcFabric, 1);
    fabric->design = *design;
    fabric->cable_bytes_per_s = cable_bytes_per_s / design->planes;
    if (network)
        return fc_imported_build(fabric, network, faults, warnings, error) ? g_steal_pointer(&fabric) : NULL;
    fabric->shape = fc_fabric_shape(design, warnings);
    const FcFabricShape *shape = &fabric->shape;
    if ((double)shape->networks * shape->pods * shape->leaves_per_pod * shape->leaf_downlinks > MAX_CABLES) {
        fc_fail(error, "the fabric is past the limit of %d leaf ports; use larger pods or fewer planes",
                MAX_CABLES);
        return NULL;
    }
    const FcSwitchCount switches = fabric->switches = fc_fabric_switches(shape);
    fabric->is_leaf_down = FC_NEW(bool, switches.leaves);
    fabric->leaf_tier.cable_health = new_healthy(switches.leaves * shape->leaf_uplinks);
    fabric->spine_tier.cable_health = new_healthy(switches.spines * shape->spine_uplinks);
    for (int32_t i = 0; i < FC_LEN(faults); i++) {
        const FcFault *fault = &FC_ITEMS(faults, FcFault)[i];
        if (fc_fault_is_in_fabric(fault) && !apply_fault(fabric, fault, warnings, error))
            return NULL;
    }
    find_wear(fabric);
    classify_columns(fabric, keeps_cables_apart);
    bundle_cables(fabric);
    return g_steal_pointer(&fabric);
}

void fc_fabric_free(FcFabric *fabric)
{
    if (!fabric)
        return;
    fc_imported_free(fabric->imported);
    g_free(fabric->is_leaf_down);
    g_free(fabric->is_leaf_worn);
    g_free(fabric->is_pod_worn);
    g_free(fabric->leaf_tier.cable_health);
    g_free(fabric->leaf_tier.capacity);
    g_free(fabric->spine_tier.cable_health);
    g_free(fabric->spine_tier.capacity);
    g_free(fabric->class_of_column);
    g_free(fabric->class_size);
    g_free(fabric);
}

static int32_t place_tier(FcTier *tier, int32_t link, double cable_bytes_per_s, double *rates)
{
    tier->first_link = link;
    for (int32_t i = 0; i < 2 * tier->owners * tier->bundles; i++)
        rates[link++] = tier->capacity[i / 2] * cable_bytes_per_s;
    return link;
}

void fc_fabric_place_links(FcFabric *fabric, int32_t first_link, double efficiency, double *rates)
{
    const double rate = fabric->cable_bytes_per_s * efficiency;
    fabric->first_link = first_link;
    if (fabric->imported) {
        fc_imported_place_links(fabric, efficiency, rates);
        return;
    }
    const int32_t after_leaves = place_tier(&fabric->leaf_tier, first_link, rate, rates);
    fabric->first_plane_link = place_tier(&fabric->spine_tier, after_leaves, rate, rates);
    for (int32_t link = fabric->first_plane_link; link < first_link + fabric->link_count; link++)
        rates[link] = rate;
}

static int32_t first_column_of(const FcFabric *fabric, int32_t class)
{
    int32_t column = 0;
    while (column + 1 < fabric->shape.spines_per_pod && fabric->class_of_column[column] != class)
        column++;
    return column;
}

char *fc_fabric_link_name(const FcFabric *fabric, int32_t link)
{
    if (fabric->imported)
        return fc_imported_link_name(fabric, link);
    const char *way = (link - fabric->first_link) % 2 == 0 ? "up" : "down";
    if (link >= fabric->first_plane_link) {
        const int32_t index = (link - fabric->first_plane_link) / 2;
        const int32_t port = index / fabric->design.planes;
        return g_strdup_printf("cable of node %d NIC %d in plane %d, %s", port / fabric->design.rails,
                               port % fabric->design.rails, index % fabric->design.planes, way);
    }
    const bool is_on_leaf = link < fabric->spine_tier.first_link;
    const FcTier *tier = is_on_leaf ? &fabric->leaf_tier : &fabric->spine_tier;
    const int32_t owner = (link - tier->first_link) / 2 / tier->bundles;
    const int32_t bundle = (link - tier->first_link) / 2 % tier->bundles;
    if (!fc_fabric_is_adaptive(fabric))
        return g_strdup_printf("%s %d uplink %d, %s", is_on_leaf ? "leaf" : "spine", owner, bundle, way);
    const int32_t class = is_on_leaf ? bundle : bundle / fabric->shape.cores_per_column;
    if (class + 1 == fabric->classes)
        return g_strdup_printf("%s %d %s, %s", is_on_leaf ? "leaf" : "pod", owner,
                               is_on_leaf ? "uplinks" : "uplinks to the core", way);
    if (is_on_leaf)
        return g_strdup_printf("leaf %d uplink %d and its parallels, %s", owner, first_column_of(fabric, class),
                               way);
    return g_strdup_printf("spine %d uplink %d and its parallels, %s",
                           owner * fabric->shape.spines_per_pod + first_column_of(fabric, class),
                           bundle % fabric->shape.cores_per_column, way);
}

FcSocket fc_fabric_socket(const FcFabric *fabric, FcPort port, int32_t plane)
{
    if (!fabric->imported)
        return fc_shape_socket(&fabric->design, &fabric->shape, port.node, port.nic, plane);
    for (int32_t i = 0; i < fabric->design.rails; i++) {
        const FcPlug *plug =
            fc_imported_plug(fabric, (FcPort){port.node, (port.nic + i) % fabric->design.rails});
        if (plug->owner != FC_NONE)
            return (FcSocket){0, fabric->imported->switches[plug->owner].pod, plug->owner, plug->port};
    }
    return (FcSocket){0};
}

double fc_fabric_plug_bytes_per_s(const FcFabric *fabric, FcPort port)
{
    return fabric->imported ? fc_imported_plug(fabric, port)->rate_bytes_per_s : 0;
}

bool fc_fabric_is_attached(const FcFabric *fabric, FcPort port)
{
    if (fabric->imported && fc_imported_plug(fabric, port)->owner == FC_NONE)
        return false;
    for (int32_t plane = 0; plane < fabric->design.planes; plane++) {
        const FcSocket socket = fc_fabric_socket(fabric, port, plane);
        if (!fabric->is_leaf_down[socket.network * fabric->shape.leaves + socket.leaf])
            return true;
    }
    return false;
}
