#include "topologies/audit/cables.h"

#include "base/intern.h"
#include "base/units.h"
#include "topologies/audit/defect.h"
#include "topologies/fabrics/imported_graph.h"
#include "topologies/job_nodes.h"

typedef struct {
    const FcCluster *cluster;
    const FcFabric *fabric;
    const FcImported *graph;
    const FcNetwork *network;
    GPtrArray *defects;
    int32_t rails;
    int32_t *counts;             /* [switch][rail]: the NICs on it */
    FcIntern *new_leaves;        /* by the leaf beside it and the rail */
    double usual_bytes_per_s[2]; /* of the cables between switches, and of those to nodes */
} CableAudit;

static const FcImportedAttachment *attachment_of(const CableAudit *audit, int32_t node, int32_t nic)
{
    return fc_imported_attachment(audit->fabric, (FcPort){node, nic});
}

static const char *nic_name(const CableAudit *audit, int32_t node, int32_t nic)
{
    const FcNodeType *type = fc_cluster_type(audit->cluster, node);
    return nic < type->nic_count ? fc_type_nic(type, nic)->ports : "a NIC";
}

static void recable(FcDefect *defect, int32_t listed, FcListedCable cable)
{
    g_array_append_vals(defect->recablings, &(FcRecabling){listed, cable}, 1);
}

static int32_t main_rail(const CableAudit *audit, int32_t owner)
{
    const int32_t *counts = audit->counts + (ptrdiff_t)owner * audit->rails;
    int32_t rail = 0;
    for (int32_t i = 1; i < audit->rails; i++)
        rail = counts[i] > counts[rail] ? i : rail;
    return rail;
}

/* A NIC is misplaced if its leaf has over twice as many NICs of another rail as of its own. */
static bool is_misplaced(const CableAudit *audit, int32_t node, int32_t nic)
{
    const int32_t owner = attachment_of(audit, node, nic)->owner;
    return owner != FC_NONE && audit->fabric->design.wiring != FC_WIRING_TOR &&
           2 * audit->counts[owner * audit->rails + nic] <
               audit->counts[owner * audit->rails + main_rail(audit, owner)];
}

/* The leaf on which the node's neighbours have that rail, or FC_NONE. Sets `beside` to a leaf that the node
 * is on. */
static int32_t proper_leaf(const CableAudit *audit, int32_t node, int32_t nic, int32_t *beside)
{
    int32_t found = FC_NONE;
    *beside = FC_NONE;
    for (int32_t own = 0; own < audit->rails && found == FC_NONE; own++) {
        const int32_t leaf = attachment_of(audit, node, own)->owner;
        *beside = *beside == FC_NONE ? leaf : *beside;
        for (int32_t other = 0; leaf != FC_NONE && other < audit->cluster->node_count && found == FC_NONE;
             other++)
            if (other != node && attachment_of(audit, other, main_rail(audit, leaf))->owner == leaf &&
                !is_misplaced(audit, other, nic))
                found = attachment_of(audit, other, nic)->owner;
    }
    return found;
}

/* Where no neighbour has the rail, its leaf is missing too, and one like the next is added. Returns its number
 * in the listing. */
static int32_t leaf_for(const CableAudit *audit, FcDefect *defect, int32_t node, int32_t nic)
{
    int32_t beside = FC_NONE;
    const int32_t leaf = proper_leaf(audit, node, nic, &beside);
    if (leaf != FC_NONE || beside == FC_NONE)
        return audit->graph->switches[MAX(leaf, 0)].listed;
    const int32_t known = audit->new_leaves->count;
    const int32_t added =
        FC_LEN(audit->network->switches) + fc_intern(audit->new_leaves, (int32_t[]){beside, nic});
    int32_t model = beside;
    for (int32_t own = 0; own < audit->rails; own++) {
        const int32_t other = attachment_of(audit, node, own)->owner;
        model =
            other != FC_NONE && audit->graph->switches[other].uplinks > audit->graph->switches[model].uplinks
                ? other
                : model;
    }
    for (int32_t i = 0; audit->new_leaves->count > known && i < FC_LEN(audit->graph->cables); i++) {
        const FcImportedCable *cable = fc_imported_cable(audit->graph, i);
        if (cable->ends[0] == model)
            recable(defect, FC_NONE,
                    (FcListedCable){.owner = added,
                                    .far_switch = audit->graph->switches[cable->ends[1]].listed,
                                    .node = FC_NONE,
                                    .rate_bytes_per_s = cable->built_bytes_per_s});
    }
    return added;
}

static uint64_t missing_rails(const CableAudit *audit, int32_t node)
{
    uint64_t rails = 0;
    for (int32_t nic = 0; nic < audit->rails; nic++)
        rails |= (uint64_t)(attachment_of(audit, node, nic)->owner == FC_NONE) << nic;
    return rails;
}

/* Nodes that lack the same cables are reported as one defect. */
static void check_missing(const CableAudit *audit, const bool *is_excluded)
{
    g_autofree int64_t *keys = FC_NEW(int64_t, audit->cluster->node_count);
    for (int32_t node = 0; node < audit->cluster->node_count; node++)
        keys[node] = is_excluded[node] ? 0 : (int64_t)missing_rails(audit, node);
    g_autoptr(GPtrArray) lists = fc_group_by(keys, audit->cluster->node_count);
    for (int32_t kind = 0; kind < FC_LEN(lists) && fc_check_not_cancelled(NULL); kind++) {
        const GArray *nodes = lists->pdata[kind];
        const uint64_t rails = (uint64_t)keys[g_array_index(nodes, int32_t, 0)];
        if (!rails)
            continue;
        g_autoptr(GString) names = g_string_new(NULL);
        for (int32_t nic = 0; nic < audit->rails; nic++)
            if (rails >> nic & 1)
                g_string_append_printf(names, "%s%s", names->len ? ", " : "",
                                       nic_name(audit, g_array_index(nodes, int32_t, 0), nic));
        FcDefect *defect =
            fc_defects_add(audit->defects, "nic-down", fc_hostlist_of(audit->cluster, nodes),
                           "the network lists no cable to %s, as it does for other nodes", names->str);
        for (int32_t i = 0; i < FC_LEN(nodes) * audit->rails; i++) {
            const int32_t node = g_array_index(nodes, int32_t, i / audit->rails);
            if (rails >> i % audit->rails & 1)
                recable(defect, FC_NONE,
                        (FcListedCable){.owner = leaf_for(audit, defect, node, i % audit->rails),
                                        .far_switch = FC_NONE,
                                        .node = node,
                                        .nic = i % audit->rails,
                                        .rate_bytes_per_s = audit->usual_bytes_per_s[1]});
        }
    }
}

static void check_rails(const CableAudit *audit, int32_t node)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int32_t nic = 0; nic < audit->rails; nic++) {
        const FcImportedAttachment *attachment = attachment_of(audit, node, nic);
        if (is_misplaced(audit, node, nic))
            g_string_append_printf(text, "%s%s is on %s port %d, the rail of %s", text->len ? "; " : "",
                                   nic_name(audit, node, nic), audit->graph->switches[attachment->owner].name,
                                   attachment->port,
                                   nic_name(audit, node, main_rail(audit, attachment->owner)));
    }
    if (text->len == 0)
        return;
    FcDefect *defect = fc_defects_add(audit->defects, "wrong-rail", fc_cluster_node_name(audit->cluster, node),
                                      "%s", text->str);
    defect->remedy = "move each cable to the leaf of its own rail";
    for (int32_t nic = 0; nic < audit->rails; nic++) {
        if (!is_misplaced(audit, node, nic))
            continue;
        FcListedCable cable = *fc_network_cable(audit->network, attachment_of(audit, node, nic)->listed);
        cable.owner = leaf_for(audit, defect, node, nic);
        recable(defect, attachment_of(audit, node, nic)->listed, cable);
    }
}

static void check_rate(const CableAudit *audit, int32_t listed)
{
    FcListedCable cable = *fc_network_cable(audit->network, listed);
    const double usual_bytes_per_s = audit->usual_bytes_per_s[cable.node != FC_NONE];
    const double expected = MAX(usual_bytes_per_s, cable.able_bytes_per_s);
    if (cable.rate_bytes_per_s == 0 || cable.rate_bytes_per_s >= expected ||
        cable.node >= audit->cluster->node_count)
        return;
    g_autofree char *node = cable.node == FC_NONE ? NULL : fc_cluster_node_name(audit->cluster, cable.node);
    const char *owner = fc_network_switch(audit->network, cable.owner)->name;
    char *where =
        node ? g_strdup_printf("%s %s, on %s port %d", node, nic_name(audit, cable.node, cable.nic), owner,
                               cable.port)
             : g_strdup_printf("%s port %d to %s port %d", owner, cable.port,
                               fc_network_switch(audit->network, cable.far_switch)->name, cable.far_port);
    FcDefect *defect = fc_defects_add(
        audit->defects, node ? "nic-slow" : "link-slow", where, "it runs at %.4g Gb/s, where %s %.4g",
        cable.rate_bytes_per_s / FC_GBPS,
        expected > usual_bytes_per_s ? "both ports could do" : "most such cables have", expected / FC_GBPS);
    cable.rate_bytes_per_s = expected;
    recable(defect, listed, cable);
}

/* The switches above that it has cables to, and those that its neighbours below them have. */
static GArray *uppers_of(const CableAudit *audit, int32_t owner)
{
    const FcImported *graph = audit->graph;
    g_autofree bool *is_near = FC_NEW(bool, graph->switch_count);
    GArray *uppers = FC_ARRAY_OF(int32_t);
    is_near[owner] = true;
    for (int32_t step = 0; step < 3; step++) {
        for (int32_t i = 0; i < FC_LEN(graph->trunks); i++) {
            const int32_t *ends = fc_imported_cable(graph, fc_imported_trunk(graph, i)->first_cable)->ends;
            if (graph->switches[ends[0]].tier == graph->switches[owner].tier &&
                graph->switches[ends[1]].tier > graph->switches[owner].tier)
                is_near[ends[step % 2 == 0]] |= is_near[ends[step % 2]];
        }
    }
    for (int32_t i = 0; i < graph->switch_count; i++)
        if (is_near[i] && graph->switches[i].tier > graph->switches[owner].tier)
            g_array_append_val(uppers, i);
    return uppers;
}

/* Too few uplinks, or far more to one switch than to another. The repair spreads the usual number evenly. */
static void check_uplinks(const CableAudit *audit, int32_t owner)
{
    const FcImported *graph = audit->graph;
    const FcImportedSwitch *own = &graph->switches[owner];
    const int32_t usual =
        own->tier == FC_TIER_LEAVES ? audit->fabric->shape.leaf_uplinks : audit->fabric->shape.spine_uplinks;
    int32_t max_cables = 0;
    int32_t min_cables = INT32_MAX;
    for (const FcHop *hop = graph->hops + own->first_hop; hop < graph->hops + own[1].first_hop; hop++) {
        if (graph->switches[hop->far].tier == own->tier)
            return;
        max_cables = hop->way == 0 ? MAX(max_cables, fc_imported_trunk(graph, hop->trunk)->cables) : max_cables;
        min_cables = hop->way == 0 ? MIN(min_cables, fc_imported_trunk(graph, hop->trunk)->cables) : min_cables;
    }
    if (own->uplinks >= usual && max_cables - MIN(min_cables, max_cables) < 2)
        return;
    g_autoptr(GArray) uppers = uppers_of(audit, owner);
    FcDefect *defect =
        own->uplinks < usual
            ? fc_defects_add(audit->defects, "uneven-uplinks", g_strdup(own->name),
                             "it has %d uplinks, where most %s have %d", own->uplinks,
                             own->tier == FC_TIER_LEAVES ? "leaves" : "spines", usual)
            : fc_defects_add(audit->defects, "uneven-uplinks", g_strdup(own->name),
                             "it has %d cables to one switch above, and %d to another", max_cables, min_cables);
    defect->remedy =
        "find the ports that are down or misplaced with iblinkinfo, and cable them as on the other switches";
    g_autofree int32_t *held = FC_NEW(int32_t, graph->switch_count);
    const int32_t expected = fc_ceil_div32(MAX(usual, own->uplinks), MAX(FC_LEN(uppers), 1));
    int32_t lacking = MAX(usual - own->uplinks, 0);
    for (int32_t i = 0; i < FC_LEN(graph->cables); i++) {
        const FcImportedCable *cable = fc_imported_cable(graph, i);
        if (cable->ends[0] == owner && held[cable->ends[1]]++ >= expected) {
            recable(defect, cable->listed, (FcListedCable){.far_switch = FC_NONE, .node = FC_NONE});
            lacking++;
        }
    }
    for (int32_t round = 0; round < expected; round++) {
        for (int32_t i = 0; i < FC_LEN(uppers) && lacking > 0; i++) {
            const int32_t upper = g_array_index(uppers, int32_t, i);
            if (held[upper] > round)
                continue;
            recable(defect, FC_NONE,
                    (FcListedCable){.owner = own->listed,
                                    .far_switch = graph->switches[upper].listed,
                                    .node = FC_NONE,
                                    .rate_bytes_per_s = audit->usual_bytes_per_s[0]});
            lacking--;
        }
    }
}

void fc_audit_cables(const FcCluster *cluster, GPtrArray *defects)
{
    const FcFabric *fabric = cluster->fabric;
    const FcNetwork *network = cluster->spec->network;
    g_autofree int32_t *counts =
        FC_NEW(int32_t, (int64_t)fc_imported_of(fabric)->switch_count * fabric->design.rails);
    g_autoptr(FcIntern) new_leaves = fc_intern_new(2 * sizeof(int32_t));
    const CableAudit audit = {
        cluster, fabric,     fc_imported_of(fabric),
        network, defects,    fabric->design.rails,
        counts,  new_leaves, {fc_network_usual_rate(network, false), fc_network_usual_rate(network, true)}};
    for (int32_t i = 0; i < cluster->node_count * audit.rails; i++)
        if (audit.graph->attachments[i].owner != FC_NONE)
            counts[audit.graph->attachments[i].owner * audit.rails + i % audit.rails]++;
    /* Nodes that jobs leave out, such as storage hosts, need not be cabled like the others. */
    g_autofree bool *is_excluded = fc_job_excluded_nodes(cluster, NULL);
    is_excluded = is_excluded ? is_excluded : FC_NEW(bool, cluster->node_count);
    check_missing(&audit, is_excluded);
    for (int32_t node = 0; node < cluster->node_count && fc_check_not_cancelled(NULL); node++)
        if (!is_excluded[node])
            check_rails(&audit, node);
    for (int32_t i = 0; i < FC_LEN(network->cables); i++)
        check_rate(&audit, i);
    for (int32_t owner = 0;
         owner < fc_fabric_first_switch(fabric, FC_TIER_CORES) && fc_check_not_cancelled(NULL); owner++)
        check_uplinks(&audit, owner);
}
