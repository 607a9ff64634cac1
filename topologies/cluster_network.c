/* Chooses a cluster's network, and builds its fabric. */
#include "topologies/cluster_draft.h"

#include "topologies/preset.h"

/* The option that asks for a generated fabric in place of a listed network, or NULL. */
static const FcSetting *replacing_option(const FcSpec *spec)
{
    static const char *const shaping[] = {"wiring", "radix", "planes", "pod", "taper", "pod-taper"};
    /* A logical tree takes the tapers itself. */
    for (int32_t i = 0; i < FC_COUNT(shaping) - (spec->network->is_logical ? 2 : 0); i++)
        if (fc_settings_find(spec->settings, shaping[i]))
            return fc_settings_find(spec->settings, shaping[i]);
    return NULL;
}

FcPlugging fc_cluster_plugging(const FcSpec *spec)
{
    const FcNetwork *network = spec->network;
    return network ? (FcPlugging){fc_network_rails(network), fc_network_usual_rate(network, true),
                                  network->adapters, !replacing_option(spec)}
                   : (FcPlugging){0};
}

static bool choose_listed(const FcClusterDraft *draft, const FcNetwork **network, GError **error)
{
    const FcCluster *cluster = draft->cluster;
    const FcSetting *replacing = cluster->spec->network ? replacing_option(cluster->spec) : NULL;
    *network = replacing ? NULL : cluster->spec->network;
    if (replacing)
        fc_warn(draft->warnings,
                "%s asks for a generated fabric, so the listed switches and cables are not used",
                replacing->name);
    int32_t nodes = 0;
    for (int32_t i = 0; *network && i < FC_LEN((*network)->cables); i++)
        nodes = MAX(nodes, fc_network_cable(*network, i)->node + 1);
    if (*network && nodes < cluster->node_count)
        return fc_fail_at(error, (*network)->origin,
                          "the network joins %d nodes, and the cluster has %d; give fewer, or --wiring for a "
                          "generated fabric",
                          nodes, cluster->node_count);
    for (int32_t i = 0; *network && i < FC_LEN(draft->kinds); i++) {
        const FcNode *node = draft->kinds->pdata[i];
        if (node->domain_gpus > 0 && node->domain_gpus < cluster->gpu_count && draft->groups->len == 1 &&
            !fc_settings_find(((const FcNodeGroup *)cluster->spec->groups->pdata[0])->settings, "domain"))
            fc_warn(draft->warnings, FC_DOMAINS_ASSUMED, node->domain_gpus, "GPUs");
    }
    return true;
}

/* The network that the nodes' own NICs imply. */
static FcNet implied_net(const FcClusterDraft *draft)
{
    const FcNode *node = draft->kinds->pdata[0];
    g_autoptr(GArray) nics = fc_node_list(node, FC_DEVICE_NIC);
    const FcNic *nic = nics->len ? &fc_node_device(node, g_array_index(nics, int32_t, 0))->nic : NULL;
    if (nic && nic->net != FC_NET_IB)
        return nic->net;
    const FcNet net = !nic ? FC_NET_IB : nic->is_efa ? FC_NET_EFA : nic->is_rdma ? FC_NET_IB : FC_NET_TCP;
    if (net != FC_NET_IB && draft->cluster->node_count > 1)
        fc_warn(draft->warnings, "the node lists only %s, so the network is taken as %s; give --net to choose",
                net == FC_NET_EFA ? "EFA devices" : "socket interfaces", fc_net_names[net]);
    return net;
}

/* Fits a node's NICs to the network: a socket interface is RDMA hardware if the user names such a network. */
static void join_network(FcClusterDraft *draft, FcNode *node, bool is_net_named)
{
    const FcNet net = draft->cluster->net;
    if (net == FC_NET_EFA)
        fc_node_fuse_nics(node);
    g_autoptr(GArray) nics = fc_node_list(node, FC_DEVICE_NIC);
    node->uses_sockets = net == FC_NET_TCP;
    for (int32_t i = 0; i < FC_LEN(nics); i++) {
        const FcNic *nic = &fc_node_device(node, g_array_index(nics, int32_t, i))->nic;
        node->uses_sockets |= !nic->is_rdma && !is_net_named;
        draft->nic_bytes_per_s = MAX(draft->nic_bytes_per_s, nic->rate_bytes_per_s);
    }
    draft->rails = MAX(draft->rails, FC_LEN(nics));
}

static bool read_network(FcClusterDraft *draft, const FcSwitchModel *switch_model, GError **error)
{
    FcCluster *cluster = draft->cluster;
    const FcSettings *settings = cluster->spec->settings;
    const bool is_net_named = switch_model || fc_settings_find(settings, "net");
    int32_t net = switch_model ? switch_model->net : is_net_named ? FC_NET_IB : (int32_t)implied_net(draft);
    bool has_no_nvls = false;
    cluster->qps = 1;
    cluster->seed = 1;
    if (!fc_settings_choice(settings, "net", fc_net_names, &net, error) ||
        !fc_settings_integer(settings, "qps", 1, FC_MOST_QPS, &cluster->qps, error) ||
        !fc_settings_integer(settings, "seed", 0, INT32_MAX, &cluster->seed, error) ||
        !fc_settings_flag(settings, "sharp", &cluster->has_sharp, error) ||
        !fc_settings_flag(settings, "no-nvls", &has_no_nvls, error))
        return false;
    cluster->net = (FcNet)net;
    cluster->network = fc_model_net(cluster->model, cluster->net);
    cluster->sockets = fc_model_net(cluster->model, FC_NET_TCP);
    cluster->allows_nvls = !has_no_nvls && cluster->env.nvls != 0;
    if (cluster->env.qps != FC_UNSET && cluster->env.qps != cluster->qps && fc_settings_find(settings, "qps"))
        fc_warn(draft->warnings, "NCCL_IB_QPS_PER_CONNECTION=%d overrides qps=%d", cluster->env.qps,
                cluster->qps);
    if (cluster->env.qps != FC_UNSET)
        cluster->qps = cluster->env.qps;
    if (cluster->has_sharp && !(switch_model ? switch_model->has_sharp : net == FC_NET_IB)) {
        fc_warn(draft->warnings, "sharp has no effect: %s switches cannot reduce",
                switch_model ? switch_model->name : fc_net_names[net]);
        cluster->has_sharp = false;
    }
    if (cluster->env.collnet == 1 && !cluster->has_sharp)
        fc_warn(draft->warnings, "NCCL_COLLNET_ENABLE=1 has no effect without SHARP switches; add --sharp");
    for (int32_t i = 0; i < FC_LEN(draft->kinds); i++)
        join_network(draft, draft->kinds->pdata[i], is_net_named);
    return true;
}

/* One node needs a network only if it is divided into several domains. */
static bool needs_fabric(const FcClusterDraft *draft)
{
    const int32_t domain_gpus = fc_group_domain_gpus(draft->groups->pdata[0], 0);
    bool is_divided = domain_gpus > 0 && domain_gpus < draft->cluster->gpu_count;
    const FcNode *node = draft->hosts->pdata[0];
    g_autoptr(GArray) gpus = fc_node_list(node, FC_DEVICE_GPU);
    for (int32_t i = 1; i < FC_LEN(gpus); i++)
        is_divided |= !fc_clique_equal(&fc_node_device(node, g_array_index(gpus, int32_t, i))->gpu.clique,
                                       &fc_node_device(node, g_array_index(gpus, int32_t, 0))->gpu.clique);
    return draft->rails > 0 && (draft->cluster->node_count > 1 || is_divided || draft->cluster->spec->network);
}

bool fc_cluster_build_fabric(FcClusterDraft *draft, FcShortcuts shortcuts, GError **error)
{
    FcCluster *cluster = draft->cluster;
    const FcSettings *settings = cluster->spec->settings;
    const FcSetting *named = fc_settings_find(settings, "switch");
    const FcSwitchModel *switch_model =
        named ? fc_model_require(cluster->model, FC_PART_SWITCH, named, error) : NULL;
    if ((named && !switch_model) || !read_network(draft, switch_model, error))
        return false;

    const bool is_ethernet = cluster->net == FC_NET_ROCE || cluster->net == FC_NET_TCP;
    FcFabricDesign design = {
        .routing = is_ethernet ? FC_ROUTING_ECMP : FC_ROUTING_ADAPTIVE,
        .nodes = cluster->node_count,
        .rails = draft->rails,
        .radix = 64,
        .planes = 1,
        .taper = 1,
        .pod_taper = 1,
    };
    if (switch_model && draft->rails > 0)
        design.radix = (int32_t)CLAMP(
            switch_model->ports * switch_model->port_bytes_per_s / draft->nic_bytes_per_s, 2, 4096);
    if (!fc_settings_choice(settings, "wiring", fc_wiring_names, &design.wiring, error) ||
        !fc_settings_choice(settings, "routing", fc_routing_names, &design.routing, error) ||
        !fc_settings_integer(settings, "radix", 2, 4096, &design.radix, error) ||
        !fc_settings_integer(settings, "planes", 1, 16, &design.planes, error) ||
        !fc_settings_integer(settings, "pod", 1, FC_MOST_GPUS, &design.pod_nodes, error) ||
        !fc_settings_real(settings, "taper", 1, 4096, &design.taper, error) ||
        !fc_settings_real(settings, "pod-taper", 1, 4096, &design.pod_taper, error))
        return false;
    const FcNetwork *network = NULL;
    if (!choose_listed(draft, &network, error))
        return false;
    if (needs_fabric(draft)) {
        cluster->fabric = fc_fabric_new(&design, network, draft->nic_bytes_per_s, draft->faults,
                                        shortcuts == FC_SHORTCUTS_OFF, draft->warnings, error);
        return cluster->fabric != NULL;
    }
    for (int32_t i = 0; i < FC_LEN(draft->faults); i++) {
        const FcFault *fault = &FC_ITEMS(draft->faults, FcFault)[i];
        if (fc_fault_is_in_fabric(fault))
            return fc_fault_check_place(fault, "network switch", 0, 0, error);
    }
    return true;
}
