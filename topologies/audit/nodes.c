/* Trouble inside nodes. Each description is looked at once, for all the nodes that have it. */
#include <stdlib.h>

#include "base/intern.h"
#include "base/units.h"
#include "topologies/audit/node_view.h"

static void check_link(const FcNodeLook *look, int32_t index, const FcDevice *best, const char *name,
                       int32_t number)
{
    const FcDevice *own = fc_look_device(look, index);
    if (fc_slot_bytes_per_s(own) > 0 && fc_slot_bytes_per_s(own) < fc_slot_bytes_per_s(best))
        fc_look_add_mend(look,
                         fc_troubles_add(look->troubles, "pcie-narrow", fc_look_place(look, name, number),
                                         "its link is PCIe %d x%d, where its peers have PCIe %d x%d",
                                         own->pcie_generation, own->pcie_lanes, best->pcie_generation,
                                         best->pcie_lanes),
                         (FcMend){FC_MEND_PCIE, .device = index, .like = *best});
}

/* Of the cluster's GPUs of that model, the one with the fastest PCIe link. Sets the most scale-up links of any.
 */
static const FcDevice *best_peer(const FcNodeLook *look, const FcGpuModel *model, int32_t *links)
{
    const FcDevice *best = NULL;
    for (int32_t i = 0; i < FC_LEN(look->cluster->types); i++) {
        const FcNodeType *type = look->cluster->types->pdata[i];
        for (int32_t gpu = 0; gpu < type->gpu_count; gpu++) {
            const FcDevice *device = fc_node_device(type->node, type->gpus[gpu].device);
            if (device->gpu.model != model)
                continue;
            best = !best || fc_slot_bytes_per_s(device) > fc_slot_bytes_per_s(best) ? device : best;
            if (type->gpu_count == look->type->gpu_count)
                *links = MAX(*links, fc_node_links_of(type->node, type->gpus[gpu].device));
        }
    }
    return best;
}

static void check_pcie(const FcNodeLook *look)
{
    const FcNodeType *type = look->type;
    const FcDevice *best_switch = NULL;
    for (int32_t gpu = 0; gpu < type->gpu_count; gpu++) {
        const FcDevice *above = fc_look_device(look, fc_look_device(look, type->gpus[gpu].device)->parent);
        best_switch =
            !best_switch || fc_slot_bytes_per_s(above) > fc_slot_bytes_per_s(best_switch) ? above : best_switch;
        check_link(look, type->gpus[gpu].device, best_peer(look, fc_type_gpu(type, gpu)->model, &(int32_t){0}),
                   "GPU", gpu);
    }
    for (int32_t gpu = 0, last = FC_NONE; gpu < type->gpu_count; gpu++) {
        const int32_t parent = fc_look_device(look, type->gpus[gpu].device)->parent;
        if (parent != last)
            check_link(look, last = parent, best_switch, "switch above GPU", gpu);
    }
    /* A NIC's link matters only if it is slower than its port. */
    for (int32_t nic = 0; nic < type->nic_count; nic++) {
        const FcDevice *own = fc_look_device(look, type->nics[nic].device);
        const FcDevice *best = own;
        for (int32_t other = 0; other < type->nic_count; other++) {
            const FcDevice *peer = fc_look_device(look, type->nics[other].device);
            best = peer->nic.rate_bytes_per_s == own->nic.rate_bytes_per_s &&
                           fc_slot_bytes_per_s(peer) > fc_slot_bytes_per_s(best)
                       ? peer
                       : best;
        }
        if (fc_slot_bytes_per_s(own) * look->cluster->model->links->pcie_efficiency < own->nic.rate_bytes_per_s)
            check_link(look, type->nics[nic].device, best, "NIC", nic);
    }
}

/* The links of each pair, if most pairs have as many as it takes to join all GPUs with the model's; or 0. */
static int32_t full_mesh_width(const FcNodeLook *look, int32_t max_links)
{
    const FcGpu *first = fc_type_gpu(look->type, 0);
    const GArray *links = look->type->node->direct_links;
    const int32_t width = links->len > 0 ? FC_ITEMS(links, FcDirectLink)->count : 0;
    for (int32_t i = 0; i < FC_LEN(links); i++)
        if (FC_ITEMS(links, FcDirectLink)[i].count != width)
            return 0;
    const bool is_full =
        width * (look->type->gpu_count - 1) == first->model->links && 2 * max_links > first->model->links;
    return is_full ? width : 0;
}

static bool are_linked(const FcNodeLook *look, int32_t gpu, int32_t peer)
{
    const GArray *links = look->type->node->direct_links;
    for (int32_t i = 0; i < FC_LEN(links); i++)
        if (FC_ITEMS(links, FcDirectLink)[i].from == look->type->gpus[gpu].device &&
            FC_ITEMS(links, FcDirectLink)[i].to == look->type->gpus[peer].device)
            return true;
    return false;
}

static const char *links_remedy(const FcGpuModel *model)
{
    if (!model->is_foreign)
        return fc_fault_remedy(FC_FAULT_NVLINK_OFF);
    return strstr(model->ids, "gfx")
               ? "check `amd-smi xgmi` and the driver's messages in `dmesg`, then reset the GPUs"
               : "check the links with the vendor's tool, then reset the devices";
}

/* On a switch or in a full mesh a GPU should have all its links. In another mesh it should have as many as its
 * peers. */
static void check_links(const FcNodeLook *look)
{
    const FcNodeType *type = look->type;
    const FcGpu *first = fc_type_gpu(type, 0);
    const bool is_mesh = type->node->direct_links->len > 0;
    int32_t due = 0;
    /* The dies of an MI250X have unlike numbers of links by design. */
    for (int32_t i = 0; first->model->is_foreign && i < FC_LEN(type->node->direct_links); i++)
        if (FC_ITEMS(type->node->direct_links, FcDirectLink)[i].count !=
            FC_ITEMS(type->node->direct_links, FcDirectLink)->count)
            return;
    best_peer(look, first->model, &due);
    if (!is_mesh && !first->is_model_assumed && type->gpu_count > 1 &&
        fc_model_usual_node(look->cluster->model, first->model)->scale_up == FC_SCALE_UP_SWITCH)
        due = MAX(due, first->model->links);
    const int32_t width = full_mesh_width(look, due);
    /* The peers of a GPU that has lost all its links are not named for that alone. */
    int32_t excused = 0;
    for (int32_t gpu = 0; gpu < type->gpu_count; gpu++)
        excused += fc_node_links_of(type->node, type->gpus[gpu].device) == 0 ? width : 0;
    due = width > 0 ? MAX(due, first->model->links) : due;
    int32_t lacking[FC_MAX_NODE_GPUS];
    g_autoptr(GString) text = g_string_new(NULL);
    for (int32_t gpu = 0; gpu < type->gpu_count; gpu++) {
        lacking[gpu] = fc_type_gpu(type, gpu)->model == first->model
                           ? due - fc_node_links_of(type->node, type->gpus[gpu].device)
                           : 0;
        if (lacking[gpu] > excused)
            g_string_append_printf(text, "%sGPU %d has %d", text->len ? ", " : "", gpu, due - lacking[gpu]);
    }
    if (text->len == 0)
        return;
    FcTrouble *trouble = fc_troubles_add(look->troubles, "nvlink-off", fc_look_place(look, NULL, 0),
                                         "%s of %d scale-up links up", text->str, due);
    trouble->remedy = links_remedy(first->model);
    for (int32_t gpu = 0; gpu < type->gpu_count; gpu++) {
        if (!is_mesh && lacking[gpu] > 0)
            fc_look_add_mend(look, trouble,
                             (FcMend){FC_MEND_LINKS, .device = type->gpus[gpu].device, .links = lacking[gpu],
                                      .peer = FC_NONE});
        for (int32_t round = 0; is_mesh && round < (width > 0 ? width : due); round++) {
            for (int32_t peer = 0; peer < type->gpu_count && lacking[gpu] > 0; peer++) {
                if (peer == gpu || lacking[peer] <= 0 ||
                    (width > 0 && (peer < gpu || are_linked(look, gpu, peer))))
                    continue;
                fc_look_add_mend(look, trouble,
                                 (FcMend){FC_MEND_LINKS, .device = type->gpus[gpu].device, .links = 1,
                                          .peer = type->gpus[peer].device});
                lacking[gpu]--;
                lacking[peer]--;
            }
        }
    }
}

/* A NIC that shares no switch with a GPU, where others do, may well serve something else. Cables are judged
 * apart. */
static void check_ports(const FcNodeLook *look)
{
    const FcNodeType *type = look->type;
    const FcDevice *best = NULL;
    bool has_near = false;
    for (int32_t nic = 0; nic < type->nic_count; nic++) {
        const FcDevice *device = fc_look_device(look, type->nics[nic].device);
        has_near |= fc_look_count_under(look, device->parent, FC_DEVICE_GPU) > 0;
        best = !device->nic.is_down && (!best || device->nic.rate_bytes_per_s > best->nic.rate_bytes_per_s)
                   ? device
                   : best;
    }
    for (int32_t nic = 0; best && nic < type->nic_count && !type->node->takes_cable_rates; nic++) {
        const FcDevice *own = fc_look_device(look, type->nics[nic].device);
        int32_t sound = 0;
        for (int32_t other = 0; other < type->nic_count; other++)
            sound += fc_look_device(look, type->nics[other].device)->parent == own->parent &&
                     !fc_type_nic(type, other)->is_down &&
                     fc_type_nic(type, other)->rate_bytes_per_s == best->nic.rate_bytes_per_s;
        const bool is_needed = !has_near || sound < MIN(fc_look_count_under(look, own->parent, FC_DEVICE_GPU),
                                                        fc_look_count_under(look, best->parent, FC_DEVICE_NIC));
        if (!is_needed || !own->nic.is_rdma || own->nic.adapters == 0 ||
            (!own->nic.is_down && own->nic.rate_bytes_per_s >= best->nic.rate_bytes_per_s))
            continue;
        FcTrouble *trouble =
            own->nic.is_down
                ? fc_troubles_add(look->troubles, "nic-down", fc_look_place(look, "NIC", nic),
                                  "%s is not active", own->nic.ports)
                : fc_troubles_add(look->troubles, "nic-slow", fc_look_place(look, "NIC", nic),
                                  "%s runs at %.4g Gb/s, and its peers at %.4g", own->nic.ports,
                                  own->nic.rate_bytes_per_s / FC_GBPS, best->nic.rate_bytes_per_s / FC_GBPS);
        fc_look_add_mend(look, trouble,
                         (FcMend){FC_MEND_PORT, .device = type->nics[nic].device, .like = *best});
    }
}

/* Racks have different cliques by design. A node is outside its own if it is alone in one, and others are not.
 */
static void check_clique(const FcNodeLook *look, const int32_t *domain_nodes)
{
    const FcCluster *cluster = look->cluster;
    const int32_t node = g_array_index(look->nodes, int32_t, 0);
    const FcGpu *own = fc_type_gpu(look->type, 0);
    const char *problem = NULL;
    for (int32_t gpu = look->type->gpu_count - 1; gpu >= 0; gpu--)
        problem = fc_type_gpu(look->type, gpu)->fabric_problem ? fc_type_gpu(look->type, gpu)->fabric_problem
                                                               : problem;
    int32_t peer = FC_NONE;
    const bool is_alone = domain_nodes[cluster->gpus[cluster->nodes[node].first_gpu].domain] == 1 &&
                          (own->clique.has_uuid || own->clique.has_id);
    for (int32_t other = 0, min = INT32_MAX; is_alone && other < cluster->node_count; other++) {
        const FcGpu *gpu = fc_type_gpu(fc_cluster_type(cluster, other), 0);
        const int32_t distance =
            abs(other - node) + (fc_clique_same_fabric(&gpu->clique, &own->clique) ? 0 : FC_MAX_GPUS);
        if (gpu->model == own->model && distance < min && !fc_clique_equal(&gpu->clique, &own->clique) &&
            domain_nodes[cluster->gpus[cluster->nodes[other].first_gpu].domain] > 1) {
            min = distance;
            peer = other;
        }
    }
    if (peer == FC_NONE) {
        if (problem)
            fc_troubles_add(look->troubles, "nvlink-fabric", fc_look_place(look, NULL, 0),
                            "the driver's fabric %s", problem)
                ->remedy = "read the fabric manager's log and `nvidia-smi -q`, then reset the GPUs";
        return;
    }
    const FcNodeType *type = fc_cluster_type(cluster, peer);
    g_autofree char *name = fc_cluster_node_name(cluster, peer);
    FcTrouble *trouble = fc_troubles_add(
        look->troubles, "clique-split", fc_look_place(look, NULL, 0),
        "its %s is not that of %s, and no other node shares it%s%s",
        fc_clique_same_fabric(&fc_type_gpu(type, 0)->clique, &own->clique) ? "clique id" : "cluster UUID", name,
        problem ? "; the driver's fabric " : "", problem ? problem : "");
    fc_look_add_mend(look, trouble,
                     (FcMend){FC_MEND_CLIQUE, .like = *fc_node_device(type->node, type->gpus[0].device)});
}

void fc_find_node_troubles(const FcCluster *cluster, GPtrArray *troubles)
{
    g_autofree int64_t *kinds = FC_NEW(int64_t, cluster->node_count);
    g_autofree int32_t *domain_nodes = FC_NEW(int32_t, cluster->domain_count);
    for (int32_t node = 0; node < cluster->node_count; node++) {
        kinds[node] = cluster->nodes[node].kind;
        domain_nodes[cluster->gpus[cluster->nodes[node].first_gpu].domain]++;
    }
    g_autoptr(GPtrArray) lists = fc_group_by(kinds, cluster->node_count);
    for (int32_t i = 0; i < FC_LEN(lists); i++) {
        const GArray *nodes = lists->pdata[i];
        const FcNodeLook look = {cluster, troubles, fc_cluster_type(cluster, g_array_index(nodes, int32_t, 0)),
                                 nodes};
        check_pcie(&look);
        check_links(&look);
        fc_check_places(&look);
        check_ports(&look);
        check_clique(&look, domain_nodes);
    }
}
