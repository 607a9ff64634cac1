/* Trouble in a listed network. */
#include "base/intern.h"
#include "base/units.h"
#include "topologies/audit/trouble.h"
#include "topologies/fabrics/imported.h"
#include "topologies/job.h"

typedef struct {
    const FcCluster *cluster;
    const FcFabric *fabric;
    const FcImported *graph;
    const FcNetwork *network;
    GPtrArray *troubles;
    int32_t rails;
    int32_t *counts;             /* [switch][rail]: the NICs on it */
    FcIntern *new_leaves;        /* by the leaf beside it and the rail */
    double usual_bytes_per_s[2]; /* of the cables between switches, and of those to nodes */
} Look;

static const FcPlug *plug_of(const Look *look, int32_t node, int32_t nic)
{
    return fc_imported_plug(look->fabric, (FcPort){node, nic});
}

static const char *nic_name(const Look *look, int32_t node, int32_t nic)
{
    const FcNodeType *type = fc_cluster_type(look->cluster, node);
    return nic < type->nic_count ? fc_type_nic(type, nic)->ports : "a NIC";
}

static void recable(FcTrouble *trouble, int32_t listed, FcListedCable cable)
{
    g_array_append_vals(trouble->recablings, &(FcRecabling){listed, cable}, 1);
}

static int32_t main_rail(const Look *look, int32_t owner)
{
    const int32_t *counts = look->counts + (ptrdiff_t)owner * look->rails;
    int32_t rail = 0;
    for (int32_t i = 1; i < look->rails; i++)
        rail = counts[i] > counts[rail] ? i : rail;
    return rail;
}

/* Few NICs of its rail are on its leaf, beside those of another. */
static bool is_astray(const Look *look, int32_t node, int32_t nic)
{
    const int32_t owner = plug_of(look, node, nic)->owner;
    return owner != FC_NONE && look->fabric->design.wiring != FC_WIRING_TOR &&
           2 * look->counts[owner * look->rails + nic] <
               look->counts[owner * look->rails + main_rail(look, owner)];
}

/* The leaf on which the node's neighbours have that rail, or FC_NONE. Sets a leaf that the node is on. */
static int32_t proper_leaf(const Look *look, int32_t node, int32_t nic, int32_t *beside)
{
    int32_t found = FC_NONE;
    *beside = FC_NONE;
    for (int32_t own = 0; own < look->rails && found == FC_NONE; own++) {
        const int32_t leaf = plug_of(look, node, own)->owner;
        *beside = *beside == FC_NONE ? leaf : *beside;
        for (int32_t other = 0; leaf != FC_NONE && other < look->cluster->node_count && found == FC_NONE;
             other++)
            if (other != node && plug_of(look, other, main_rail(look, leaf))->owner == leaf &&
                !is_astray(look, other, nic))
                found = plug_of(look, other, nic)->owner;
    }
    return found;
}

/* Where no neighbour has the rail, its leaf is missing too, and one like the next is added. Returns its number
 * in the listing. */
static int32_t leaf_for(const Look *look, FcTrouble *trouble, int32_t node, int32_t nic)
{
    int32_t beside = FC_NONE;
    const int32_t leaf = proper_leaf(look, node, nic, &beside);
    if (leaf != FC_NONE || beside == FC_NONE)
        return look->graph->switches[MAX(leaf, 0)].listed;
    const int32_t known = look->new_leaves->count;
    const int32_t added =
        FC_LEN(look->network->switches) + fc_intern(look->new_leaves, (int32_t[]){beside, nic});
    int32_t model = beside;
    for (int32_t own = 0; own < look->rails; own++) {
        const int32_t other = plug_of(look, node, own)->owner;
        model = other != FC_NONE && look->graph->switches[other].uplinks > look->graph->switches[model].uplinks
                    ? other
                    : model;
    }
    for (int32_t i = 0; look->new_leaves->count > known && i < FC_LEN(look->graph->cables); i++) {
        const FcImportedCable *cable = fc_imported_cable(look->graph, i);
        if (cable->ends[0] == model)
            recable(trouble, FC_NONE,
                    (FcListedCable){.owner = added,
                                    .far_switch = look->graph->switches[cable->ends[1]].listed,
                                    .node = FC_NONE,
                                    .rate_bytes_per_s = cable->built_bytes_per_s});
    }
    return added;
}

static uint64_t missing_rails(const Look *look, int32_t node)
{
    uint64_t rails = 0;
    for (int32_t nic = 0; nic < look->rails; nic++)
        rails |= (uint64_t)(plug_of(look, node, nic)->owner == FC_NONE) << nic;
    return rails;
}

/* Nodes that lack the same cables are one item. */
static void check_missing(const Look *look, const bool *is_excluded)
{
    g_autofree int64_t *keys = FC_NEW(int64_t, look->cluster->node_count);
    for (int32_t node = 0; node < look->cluster->node_count; node++)
        keys[node] = is_excluded[node] ? 0 : (int64_t)missing_rails(look, node);
    g_autoptr(GPtrArray) lists = fc_group_by(keys, look->cluster->node_count);
    for (int32_t kind = 0; kind < FC_LEN(lists); kind++) {
        const GArray *nodes = lists->pdata[kind];
        const uint64_t rails = (uint64_t)keys[g_array_index(nodes, int32_t, 0)];
        if (!rails)
            continue;
        g_autoptr(GString) names = g_string_new(NULL);
        for (int32_t nic = 0; nic < look->rails; nic++)
            if (rails >> nic & 1)
                g_string_append_printf(names, "%s%s", names->len ? ", " : "",
                                       nic_name(look, g_array_index(nodes, int32_t, 0), nic));
        FcTrouble *trouble =
            fc_troubles_add(look->troubles, "nic-down", fc_hostlist_of(look->cluster, nodes),
                            "the network lists no cable to %s, as it does for other nodes", names->str);
        for (int32_t i = 0; i < FC_LEN(nodes) * look->rails; i++) {
            const int32_t node = g_array_index(nodes, int32_t, i / look->rails);
            if (rails >> i % look->rails & 1)
                recable(trouble, FC_NONE,
                        (FcListedCable){.owner = leaf_for(look, trouble, node, i % look->rails),
                                        .far_switch = FC_NONE,
                                        .node = node,
                                        .nic = i % look->rails,
                                        .rate_bytes_per_s = look->usual_bytes_per_s[1]});
        }
    }
}

static void check_rails(const Look *look, int32_t node)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int32_t nic = 0; nic < look->rails; nic++) {
        const FcPlug *plug = plug_of(look, node, nic);
        if (is_astray(look, node, nic))
            g_string_append_printf(text, "%s%s is on %s port %d, the rail of %s", text->len ? "; " : "",
                                   nic_name(look, node, nic), look->graph->switches[plug->owner].name,
                                   plug->port, nic_name(look, node, main_rail(look, plug->owner)));
    }
    if (text->len == 0)
        return;
    FcTrouble *trouble = fc_troubles_add(look->troubles, "wrong-rail",
                                         fc_cluster_node_name(look->cluster, node), "%s", text->str);
    trouble->remedy = "move each cable to the leaf of its own rail";
    for (int32_t nic = 0; nic < look->rails; nic++) {
        if (!is_astray(look, node, nic))
            continue;
        FcListedCable cable = *fc_network_cable(look->network, plug_of(look, node, nic)->listed);
        cable.owner = leaf_for(look, trouble, node, nic);
        recable(trouble, plug_of(look, node, nic)->listed, cable);
    }
}

static void check_rate(const Look *look, int32_t listed)
{
    FcListedCable cable = *fc_network_cable(look->network, listed);
    const double usual_bytes_per_s = look->usual_bytes_per_s[cable.node != FC_NONE];
    const double due = MAX(usual_bytes_per_s, cable.able_bytes_per_s);
    if (cable.rate_bytes_per_s == 0 || cable.rate_bytes_per_s >= due || cable.node >= look->cluster->node_count)
        return;
    g_autofree char *node = cable.node == FC_NONE ? NULL : fc_cluster_node_name(look->cluster, cable.node);
    const char *owner = fc_network_switch(look->network, cable.owner)->name;
    char *where =
        node ? g_strdup_printf("%s %s, on %s port %d", node, nic_name(look, cable.node, cable.nic), owner,
                               cable.port)
             : g_strdup_printf("%s port %d to %s port %d", owner, cable.port,
                               fc_network_switch(look->network, cable.far_switch)->name, cable.far_port);
    FcTrouble *trouble = fc_troubles_add(
        look->troubles, node ? "nic-slow" : "link-slow", where, "it runs at %.4g Gb/s, where %s %.4g",
        cable.rate_bytes_per_s / FC_GBPS,
        due > usual_bytes_per_s ? "both ports could do" : "most such cables have", due / FC_GBPS);
    cable.rate_bytes_per_s = due;
    recable(trouble, listed, cable);
}

/* The switches above that it has cables to, and those that its neighbours below them have. */
static GArray *uppers_of(const Look *look, int32_t owner)
{
    const FcImported *graph = look->graph;
    g_autofree bool *is_near = FC_NEW(bool, graph->switch_count);
    GArray *uppers = FC_ARRAY_OF(int32_t);
    is_near[owner] = true;
    for (int32_t step = 0; step < 3; step++) {
        for (int32_t i = 0; i < FC_LEN(graph->trunks); i++) {
            const int32_t *ends = fc_imported_cable(graph, fc_imported_trunk(graph, i)->first_cable)->ends;
            if (graph->switches[ends[0]].rung == graph->switches[owner].rung &&
                graph->switches[ends[1]].rung > graph->switches[owner].rung)
                is_near[ends[step % 2 == 0]] |= is_near[ends[step % 2]];
        }
    }
    for (int32_t i = 0; i < graph->switch_count; i++)
        if (is_near[i] && graph->switches[i].rung > graph->switches[owner].rung)
            g_array_append_val(uppers, i);
    return uppers;
}

/* Too few uplinks, or far more to one switch than to another. The mend deals the usual number out evenly. */
static void check_uplinks(const Look *look, int32_t owner)
{
    const FcImported *graph = look->graph;
    const FcImportedSwitch *own = &graph->switches[owner];
    const int32_t usual =
        own->rung == FC_RUNG_LEAVES ? look->fabric->shape.leaf_uplinks : look->fabric->shape.spine_uplinks;
    int32_t max = 0;
    int32_t min = INT32_MAX;
    for (const FcHop *hop = graph->hops + own->first_hop; hop < graph->hops + own[1].first_hop; hop++) {
        if (graph->switches[hop->far].rung == own->rung)
            return;
        max = hop->way == 0 ? MAX(max, fc_imported_trunk(graph, hop->trunk)->cables) : max;
        min = hop->way == 0 ? MIN(min, fc_imported_trunk(graph, hop->trunk)->cables) : min;
    }
    if (own->uplinks >= usual && max - MIN(min, max) < 2)
        return;
    g_autoptr(GArray) uppers = uppers_of(look, owner);
    FcTrouble *trouble =
        own->uplinks < usual
            ? fc_troubles_add(look->troubles, "uneven-uplinks", g_strdup(own->name),
                              "it has %d uplinks, where most %s have %d", own->uplinks,
                              own->rung == FC_RUNG_LEAVES ? "leaves" : "spines", usual)
            : fc_troubles_add(look->troubles, "uneven-uplinks", g_strdup(own->name),
                              "it has %d cables to one switch above, and %d to another", max, min);
    trouble->remedy =
        "find the ports that are down or misplaced with iblinkinfo, and cable them as on the other switches";
    g_autofree int32_t *held = FC_NEW(int32_t, graph->switch_count);
    const int32_t due = fc_ceil_div32(MAX(usual, own->uplinks), MAX(FC_LEN(uppers), 1));
    int32_t lacking = MAX(usual - own->uplinks, 0);
    for (int32_t i = 0; i < FC_LEN(graph->cables); i++) {
        const FcImportedCable *cable = fc_imported_cable(graph, i);
        if (cable->ends[0] == owner && held[cable->ends[1]]++ >= due) {
            recable(trouble, cable->listed, (FcListedCable){.far_switch = FC_NONE, .node = FC_NONE});
            lacking++;
        }
    }
    for (int32_t round = 0; round < due; round++) {
        for (int32_t i = 0; i < FC_LEN(uppers) && lacking > 0; i++) {
            const int32_t upper = g_array_index(uppers, int32_t, i);
            if (held[upper] > round)
                continue;
            recable(trouble, FC_NONE,
                    (FcListedCable){.owner = own->listed,
                                    .far_switch = graph->switches[upper].listed,
                                    .node = FC_NONE,
                                    .rate_bytes_per_s = look->usual_bytes_per_s[0]});
            lacking--;
        }
    }
}

void fc_find_cable_troubles(const FcCluster *cluster, GPtrArray *troubles)
{
    const FcFabric *fabric = cluster->fabric;
    const FcNetwork *network = cluster->spec->network;
    g_autofree int32_t *counts =
        FC_NEW(int32_t, (int64_t)fabric->imported->switch_count * fabric->design.rails);
    g_autoptr(FcIntern) new_leaves = fc_intern_new(2 * sizeof(int32_t));
    const Look look = {
        cluster, fabric,     fabric->imported,
        network, troubles,   fabric->design.rails,
        counts,  new_leaves, {fc_network_usual_rate(network, false), fc_network_usual_rate(network, true)}};
    for (int32_t i = 0; i < cluster->node_count * look.rails; i++)
        if (look.graph->plugs[i].owner != FC_NONE)
            counts[look.graph->plugs[i].owner * look.rails + i % look.rails]++;
    /* Nodes that jobs leave out, such as storage hosts, need not be cabled like the others. */
    g_autofree bool *is_excluded = fc_job_excluded_nodes(cluster, NULL);
    is_excluded = is_excluded ? is_excluded : FC_NEW(bool, cluster->node_count);
    check_missing(&look, is_excluded);
    for (int32_t node = 0; node < cluster->node_count; node++)
        if (!is_excluded[node])
            check_rails(&look, node);
    for (int32_t i = 0; i < FC_LEN(network->cables); i++)
        check_rate(&look, i);
    for (int32_t owner = 0; owner < fc_imported_first(fabric, FC_RUNG_CORES); owner++)
        check_uplinks(&look, owner);
}
