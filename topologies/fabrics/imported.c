#include "topologies/fabrics/imported.h"

#include <stdlib.h>

#include "base/commonest.h"
#include "base/names.h"
#include "base/sets.h"

static int compare_switches(const void *one, const void *other)
{
    const FcImportedSwitch *a = one;
    const FcImportedSwitch *b = other;
    return a->rung != b->rung ? (int)a->rung - (int)b->rung : fc_names_compare(a->name, b->name);
}

/* Returns each listed switch's number. */
static int32_t *number_switches(FcFabric *fabric, const FcNetwork *network)
{
    FcImported *graph = fabric->imported;
    const int32_t count = graph->switch_count = FC_LEN(network->switches);
    g_autofree FcRung *rungs = FC_NEW(FcRung, count);
    fc_network_find_rungs(network, rungs);
    graph->switches = FC_NEW(FcImportedSwitch, count + 1);
    graph->towards = FC_NEW(FcReach *, count);
    for (int32_t i = 0; i < count; i++) {
        graph->switches[i] = (FcImportedSwitch){fc_network_switch(network, i)->name, i, .rung = rungs[i]};
        fabric->switches.leaves += rungs[i] == FC_RUNG_LEAVES;
        fabric->switches.spines += rungs[i] == FC_RUNG_SPINES;
        fabric->switches.cores += rungs[i] == FC_RUNG_CORES;
    }
    qsort(graph->switches, (size_t)count, sizeof *graph->switches, compare_switches);
    int32_t *numbers = FC_NEW(int32_t, count);
    for (int32_t i = 0; i < count; i++)
        numbers[graph->switches[i].listed] = i;
    return numbers;
}

static gint by_lower_port(gconstpointer one, gconstpointer other)
{
    const FcImportedCable *a = one;
    const FcImportedCable *b = other;
    return a->ends[0] != b->ends[0] ? a->ends[0] - b->ends[0] : a->ports[0] - b->ports[0];
}

/* Cables to nodes that the cluster does not have are left out, so that --nodes can take the first few. */
static bool lay_cables(FcFabric *fabric, const FcNetwork *network, const int32_t *numbers, GError **error)
{
    FcImported *graph = fabric->imported;
    const int32_t rails = fabric->design.rails;
    g_autofree int32_t *taken = FC_NEW(int32_t, graph->switch_count);
    graph->plugs = FC_NEW(FcPlug, fabric->design.nodes * rails);
    for (int32_t i = 0; i < fabric->design.nodes * rails; i++)
        graph->plugs[i].owner = FC_NONE;
    for (int32_t i = 0; i < FC_LEN(network->cables); i++) {
        const FcListedCable *listed = fc_network_cable(network, i);
        const int32_t owner = numbers[listed->owner];
        if (listed->node == FC_NONE) {
            const int32_t far = numbers[listed->far_switch];
            const double rate =
                listed->rate_bytes_per_s > 0 ? listed->rate_bytes_per_s : fabric->cable_bytes_per_s;
            FcImportedCable cable = {{MIN(owner, far), MAX(owner, far)}, {0}, FC_NONE, i, rate, rate};
            cable.ports[far < owner] = listed->port;
            cable.ports[far > owner] = listed->far_port;
            g_array_append_val(graph->cables, cable);
        } else if (listed->node < fabric->design.nodes && listed->nic < rails) {
            FcPlug *plug = &graph->plugs[listed->node * rails + listed->nic];
            if (plug->owner != FC_NONE)
                return fc_fail_at(error, listed->origin, "NIC %d of node %d has a second cable; remove one",
                                  listed->nic, listed->node);
            *plug = (FcPlug){owner, listed->port, 0, i, listed->rate_bytes_per_s};
        }
    }
    for (FcPlug *plug = graph->plugs; plug < graph->plugs + (ptrdiff_t)fabric->design.nodes * rails; plug++) {
        plug->place = plug->owner == FC_NONE ? 0 : taken[plug->owner]++;
        fabric->shape.leaf_downlinks = MAX(fabric->shape.leaf_downlinks, plug->place + 1);
    }
    g_array_sort(graph->cables, by_lower_port);
    for (int32_t i = 0; i < FC_LEN(graph->cables); i++) {
        FcImportedCable *cable = fc_imported_cable(graph, i);
        if (graph->switches[cable->ends[0]].rung < FC_RUNG_CORES)
            cable->uplink = graph->switches[cable->ends[0]].uplinks++;
    }
    return true;
}

static bool apply_fault(FcFabric *fabric, const FcFault *fault, FcWarnings *warnings, GError **error)
{
    const FcImported *graph = fabric->imported;
    if (!fc_fabric_check_fault(fabric, fault, error))
        return false;
    const FcRung rung = fault->leaf != FC_NONE    ? FC_RUNG_LEAVES
                        : fault->spine != FC_NONE ? FC_RUNG_SPINES
                                                  : FC_RUNG_CORES;
    const int32_t owner = fc_imported_first(fabric, rung) + MAX(MAX(fault->leaf, fault->spine), fault->core);
    const bool is_whole = fault->kind == FC_FAULT_SWITCH_DOWN;
    if (!fc_fault_check_place(fault, "uplink", fault->uplink, graph->switches[owner].uplinks, error))
        return false;
    fabric->is_leaf_down[owner] |= is_whole;
    for (int32_t i = 0; i < FC_LEN(graph->cables); i++) {
        FcImportedCable *cable = fc_imported_cable(graph, i);
        if (is_whole ? cable->ends[0] == owner || cable->ends[1] == owner
                     : cable->ends[0] == owner && cable->uplink == fault->uplink)
            cable->rate_bytes_per_s =
                MIN(cable->rate_bytes_per_s,
                    cable->built_bytes_per_s * fc_fault_share_left(fault, cable->built_bytes_per_s, warnings));
    }
    return true;
}

static gint by_ends(gconstpointer one, gconstpointer other)
{
    const FcImportedCable *a = one;
    const FcImportedCable *b = other;
    if (a->ends[0] != b->ends[0] || a->ends[1] != b->ends[1])
        return a->ends[0] != b->ends[0] ? a->ends[0] - b->ends[0] : a->ends[1] - b->ends[1];
    return (a->rate_bytes_per_s == 0) - (b->rate_bytes_per_s == 0);
}

static void bind_trunks(FcImported *graph)
{
    g_array_sort(graph->cables, by_ends);
    for (int32_t i = 0; i < FC_LEN(graph->cables); i++) {
        const FcImportedCable *cable = fc_imported_cable(graph, i);
        if (i == 0 || memcmp(cable->ends, cable[-1].ends, sizeof cable->ends) != 0) {
            g_array_append_vals(graph->trunks, &(FcTrunk){.first_cable = i}, 1);
            graph->switches[cable->ends[0]].first_hop++;
            graph->switches[cable->ends[1]].first_hop++;
        }
        FcTrunk *trunk = &FC_ITEMS(graph->trunks, FcTrunk)[graph->trunks->len - 1];
        trunk->cables++;
        trunk->live_cables += cable->rate_bytes_per_s > 0;
        trunk->rate_bytes_per_s += cable->rate_bytes_per_s;
    }
    /* Each switch's count becomes its end, and is then counted down to its start. */
    for (int32_t i = 0; i < graph->switch_count; i++)
        graph->switches[i + 1].first_hop += graph->switches[i].first_hop;
    graph->hops = FC_NEW(FcHop, 2 * graph->trunks->len);
    for (int32_t i = FC_LEN(graph->trunks) - 1; i >= 0; i--) {
        const int32_t *ends = fc_imported_cable(graph, fc_imported_trunk(graph, i)->first_cable)->ends;
        for (int32_t way = 0; way < 2; way++)
            graph->hops[--graph->switches[ends[way]].first_hop] = (FcHop){i, ends[!way], way};
    }
}

/* A pod is what leaves and spines join without the cores. */
static void find_pods(FcFabric *fabric)
{
    const FcImported *graph = fabric->imported;
    g_autofree int32_t *sets = fc_sets_new(graph->switch_count);
    for (int32_t i = 0; i < FC_LEN(graph->cables); i++) {
        const int32_t *ends = fc_imported_cable(graph, i)->ends;
        if (graph->switches[ends[1]].rung < FC_RUNG_CORES)
            fc_sets_join(sets, ends[0], ends[1]);
    }
    for (int32_t i = 0; i < fc_imported_first(fabric, FC_RUNG_CORES); i++)
        graph->switches[i].pod =
            fc_set_of(sets, i) == i ? fabric->shape.pods++ : graph->switches[fc_set_of(sets, i)].pod;
}

static void find_wiring(FcFabric *fabric)
{
    const FcImported *graph = fabric->imported;
    g_autofree int32_t *sets = fc_sets_new(graph->switch_count);
    for (int32_t i = 0; i < FC_LEN(graph->cables); i++)
        fc_sets_join(sets, fc_imported_cable(graph, i)->ends[0], fc_imported_cable(graph, i)->ends[1]);
    int32_t spread_nodes = 0;
    bool has_separate_rails = false;
    for (int32_t node = 0; node < fabric->design.nodes; node++) {
        bool is_spread = false;
        for (int32_t nic = 0, first = FC_NONE; nic < fabric->design.rails; nic++) {
            const int32_t owner = fc_imported_plug(fabric, (FcPort){node, nic})->owner;
            first = first == FC_NONE ? owner : first;
            is_spread |= owner != FC_NONE && owner != first;
            has_separate_rails |= owner != FC_NONE && fc_set_of(sets, owner) != fc_set_of(sets, first);
        }
        spread_nodes += is_spread;
    }
    fabric->design.wiring = has_separate_rails                        ? FC_WIRING_RAIL_ONLY
                            : 2 * spread_nodes > fabric->design.nodes ? FC_WIRING_RAIL
                                                                      : FC_WIRING_TOR;
}

/* A switch is worn if its uplinks carry less than is usual in its tier. Returns their usual count. */
static int32_t survey_uplinks(FcFabric *fabric, FcRung rung)
{
    const FcImported *graph = fabric->imported;
    const int32_t first = fc_imported_first(fabric, rung);
    const int32_t end = fc_imported_first(fabric, rung + 1);
    g_autofree double *rates = FC_NEW(double, graph->switch_count);
    g_autoptr(GArray) counts = FC_ARRAY_OF(double);
    for (int32_t i = 0; i < FC_LEN(graph->cables); i++) {
        const FcImportedCable *cable = fc_imported_cable(graph, i);
        rates[cable->ends[0]] += cable->rate_bytes_per_s;
        if (graph->switches[cable->ends[1]].rung == graph->switches[cable->ends[0]].rung)
            rates[cable->ends[1]] += cable->rate_bytes_per_s;
    }
    g_autoptr(GArray) sums = g_array_append_vals(FC_ARRAY_OF(double), rates + first, (guint)(end - first));
    const double usual = fc_commonest(sums);
    for (int32_t i = first; i < end; i++) {
        fc_add_number(counts, graph->switches[i].uplinks);
        *(rung == FC_RUNG_LEAVES ? &fabric->is_leaf_worn[i] : &fabric->is_pod_worn[graph->switches[i].pod]) |=
            rates[i] < usual;
    }
    return (int32_t)fc_commonest(counts);
}

static void describe_shape(FcFabric *fabric, const FcNetwork *network)
{
    FcFabricShape *shape = &fabric->shape;
    shape->wiring = fabric->design.wiring;
    shape->networks = 1;
    shape->rails = fabric->design.rails;
    shape->leaves = fabric->switches.leaves;
    shape->pod_nodes = fc_ceil_div32(fabric->design.nodes, MAX(shape->pods, 1));
    fabric->is_leaf_worn = FC_NEW(bool, fabric->imported->switch_count);
    fabric->is_pod_worn = FC_NEW(bool, shape->pods + 1);
    shape->leaf_uplinks = survey_uplinks(fabric, FC_RUNG_LEAVES);
    shape->spine_uplinks = survey_uplinks(fabric, FC_RUNG_SPINES);
    if (shape->leaf_uplinks > 0)
        fabric->design.taper = MAX(1.0, (double)shape->leaf_downlinks / shape->leaf_uplinks);
    g_autoptr(GArray) ports = FC_ARRAY_OF(double);
    for (int32_t i = 0; i < FC_LEN(network->switches); i++)
        if (fc_network_switch(network, i)->ports > 0)
            fc_add_number(ports, fc_network_switch(network, i)->ports);
    if (ports->len > 0)
        fabric->design.radix = (int32_t)fc_commonest(ports);
}

bool fc_imported_build(FcFabric *fabric, const FcNetwork *listed, const GArray *faults, FcWarnings *warnings,
                       GError **error)
{
    g_autoptr(FcNetwork) network =
        listed->is_logical ? fc_network_expand(listed, &fabric->design, error) : fc_network_ref(listed);
    if (!network)
        return false;
    FcImported *graph = fabric->imported = g_new0(FcImported, 1);
    graph->cables = FC_ARRAY_OF(FcImportedCable);
    graph->trunks = FC_ARRAY_OF(FcTrunk);
    g_autofree int32_t *numbers = number_switches(fabric, network);
    fabric->is_leaf_down = FC_NEW(bool, graph->switch_count);
    if (!lay_cables(fabric, network, numbers, error))
        return false;
    for (int32_t i = 0; i < FC_LEN(faults); i++) {
        const FcFault *fault = &FC_ITEMS(faults, FcFault)[i];
        if (fc_fault_is_in_fabric(fault) && !apply_fault(fabric, fault, warnings, error))
            return false;
    }
    bind_trunks(graph);
    find_pods(fabric);
    find_wiring(fabric);
    describe_shape(fabric, network);
    fabric->link_count = 2 * FC_LEN(fc_fabric_is_adaptive(fabric) ? graph->trunks : graph->cables);
    return true;
}

void fc_imported_free(FcImported *graph)
{
    if (!graph)
        return;
    for (int32_t i = 0; i < graph->switch_count; i++)
        g_free(graph->towards[i]);
    g_free(graph->towards);
    g_free(graph->switches);
    g_array_unref(graph->cables);
    g_array_unref(graph->trunks);
    g_free(graph->hops);
    g_free(graph->plugs);
    g_free(graph);
}

/* A link is a trunk under adaptive routing, and otherwise a cable. */
static const FcImportedCable *first_cable_of(const FcFabric *fabric, int32_t index)
{
    const FcImported *graph = fabric->imported;
    return fc_imported_cable(graph, fc_fabric_is_adaptive(fabric) ? fc_imported_trunk(graph, index)->first_cable
                                                                  : index);
}

void fc_imported_place_links(FcFabric *fabric, double efficiency, double *rates)
{
    fabric->spine_tier.first_link = fabric->first_link;
    fabric->first_plane_link = fabric->first_link + fabric->link_count;
    for (int32_t i = 0; i < fabric->link_count; i++) {
        const FcImportedCable *cable = first_cable_of(fabric, i / 2);
        rates[fabric->first_link + i] =
            efficiency * (fc_fabric_is_adaptive(fabric)
                              ? fc_imported_trunk(fabric->imported, i / 2)->rate_bytes_per_s
                              : cable->rate_bytes_per_s);
        fabric->spine_tier.first_link += cable->ends[0] < fabric->switches.leaves;
    }
}

char *fc_imported_link_name(const FcFabric *fabric, int32_t link)
{
    const int32_t way = (link - fabric->first_link) % 2;
    const FcImportedCable *cable = first_cable_of(fabric, (link - fabric->first_link) / 2);
    const char *from = fabric->imported->switches[cable->ends[way]].name;
    const char *to = fabric->imported->switches[cable->ends[!way]].name;
    return fc_fabric_is_adaptive(fabric)
               ? g_strdup_printf("cables from %s to %s", from, to)
               : g_strdup_printf("cable from %s port %d to %s", from, cable->ports[way], to);
}
