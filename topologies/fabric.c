#include "topologies/fabric.h"

static bool apply_fault(FcFabric *fabric, const FcFault *fault, FcWarnings *warnings, GError **error)
{
    if (!fc_fault_check_place(fault, "leaf", fault->leaf, fabric->switches.leaves, error) ||
        !fc_fault_check_place(fault, "spine", fault->spine, fabric->switches.spines, error) ||
        !fc_fault_check_place(fault, "core", fault->core, fabric->switches.cores, error))
        return false;
    const FcTier tier = fault->leaf != FC_NONE    ? FC_TIER_LEAVES
                        : fault->spine != FC_NONE ? FC_TIER_SPINES
                                                  : FC_TIER_CORES;
    const int32_t number =
        fc_fabric_first_switch(fabric, tier) + MAX(MAX(fault->leaf, fault->spine), fault->core);
    fabric->is_switch_down[number] |= fault->kind == FC_FAULT_SWITCH_DOWN;
    return fabric->family->apply_fault(fabric, fault, number, warnings, error);
}

static int32_t total_of(FcSwitchCount count)
{
    return count.leaves + count.spines + count.cores;
}

FcFabric *fc_fabric_new(const FcFabricFamily *family, const FcFabricRequest *request, FcWarnings *warnings,
                        GError **error)
{
    g_autoptr(FcFabric) fabric = g_malloc0(family->bytes);
    fabric->family = family;
    fabric->design = request->design;
    fabric->cable_bytes_per_s = request->nic_bytes_per_s / request->design.planes;
    if (!family->build(fabric, request, warnings, error))
        return NULL;

    fabric->is_switch_down = FC_NEW(bool, total_of(fabric->switches));
    for (int32_t i = 0; i < FC_LEN(request->faults); i++) {
        const FcFault *fault = &FC_ITEMS(request->faults, FcFault)[i];
        if (fc_fault_is_in_fabric(fault) &&
            (!fc_check_not_cancelled(error) || !apply_fault(fabric, fault, warnings, error)))
            return NULL;
    }
    family->finish(fabric, request, warnings);
    return g_steal_pointer(&fabric);
}

void fc_fabric_free(FcFabric *fabric)
{
    if (!fabric)
        return;
    fabric->family->clear(fabric);
    g_free(fabric->is_switch_down);
    g_free(fabric->is_leaf_degraded);
    g_free(fabric->is_pod_degraded);
    g_free(fabric);
}

void fc_fabric_place_links(FcFabric *fabric, int32_t first_link, double efficiency, double *rates)
{
    fabric->first_link = first_link;
    fabric->family->place_links(fabric, efficiency, rates);
}

FcCableEnd fc_fabric_cable_end(const FcFabric *fabric, int32_t number, int32_t port)
{
    FcTier tier = FC_TIER_CORES;
    while (number < fc_fabric_first_switch(fabric, tier))
        tier--;
    return (FcCableEnd){tier, number - fc_fabric_first_switch(fabric, tier), port};
}

bool fc_fabric_is_attached(const FcFabric *fabric, FcPort port)
{
    for (int32_t plane = 0; plane < fabric->design.planes; plane++) {
        const int32_t owner = fc_fabric_attachment(fabric, port, plane).owner;
        if (owner != FC_NONE && !fabric->is_switch_down[owner])
            return true;
    }
    return false;
}

char *fc_fabric_switch_name(const FcFabric *fabric, FcTier tier, int32_t owner)
{
    return fabric->family->switch_name
               ? g_strdup(fabric->family->switch_name(fabric, fc_fabric_first_switch(fabric, tier) + owner))
               : g_strdup_printf("%s %d", fc_tier_names[tier], owner);
}

static FcSwitchCount switches_for(const FcFabric *fabric, int32_t nodes, int32_t planes)
{
    FcFabricDesign design = fabric->design;
    design.nodes = nodes;
    design.reserved_nodes = 0;
    design.planes = planes;
    return fabric->family->count_switches(&design);
}

static int32_t tiers_of(FcSwitchCount count)
{
    return 1 + (count.spines > 0) + (count.cores > 0);
}

bool fc_fabric_planes_save_a_tier(const FcFabric *fabric)
{
    return fabric->family->count_switches &&
           tiers_of(fabric->switches) <
               tiers_of(switches_for(fabric, fc_design_built_nodes(&fabric->design), 1));
}

void fc_fabric_warn_of_boundary(const FcFabric *fabric, FcWarnings *warnings)
{
    if (!fabric->family->count_switches)
        return;
    const int32_t planes = fabric->design.planes;
    const int32_t nodes = fc_design_built_nodes(&fabric->design);
    const int32_t margin = fc_ceil_div32(nodes, 10);
    int32_t low = MAX(nodes - margin, 1);
    int32_t high = nodes + margin;
    const int32_t tiers = tiers_of(switches_for(fabric, low, planes));
    const bool is_one_switch = switches_for(fabric, low, planes).leaves == planes;
    if (is_one_switch || tiers_of(switches_for(fabric, high, planes)) == tiers)
        return;
    while (high - low > 1) {
        const int32_t middle = (low + high) / 2;
        *(tiers_of(switches_for(fabric, middle, planes)) == tiers ? &low : &high) = middle;
    }
    const FcSwitchCount below = switches_for(fabric, low, planes);
    const FcSwitchCount above = switches_for(fabric, high, planes);
    fc_warn(warnings,
            "this is near a tier boundary: %d nodes take %d switches in %s, and %d take %d in %d tiers", low,
            below.leaves + below.spines, tiers == 1 ? "1 tier" : "2 tiers", high, total_of(above),
            tiers_of(above));
}
