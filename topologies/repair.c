#include "topologies/repair.h"

static void add_nic_beside(FcNode *node, int32_t gpu, FcDevice nic)
{
    const FcDevice own = *fc_node_device(node, gpu);
    nic.parent = fc_node_device(node, own.parent)->kind == FC_DEVICE_SWITCH
                     ? own.parent
                     : fc_node_add(node, FC_DEVICE_SWITCH, own.parent, own.pcie_generation);
    fc_node_device(node, gpu)->parent = nic.parent;
    g_array_append_val(node->devices, nic);
}

void fc_repair_apply(const FcRepair *repair, FcNode *node)
{
    FcDevice *device = fc_node_device(node, repair->device);
    switch (repair->kind) {
    case FC_REPAIR_PCIE:
        device->pcie_generation = repair->like.pcie_generation;
        device->pcie_planning_generation = repair->like.pcie_planning_generation;
        device->pcie_lanes = repair->like.pcie_lanes;
        break;
    case FC_REPAIR_PARENT:
        device->parent = repair->like.parent;
        if (repair->links > 0) {
            const int32_t shared = fc_node_add(node, FC_DEVICE_SWITCH, device->parent, device->pcie_generation);
            fc_node_device(node, repair->device)->parent = fc_node_device(node, repair->peer)->parent = shared;
        }
        break;
    case FC_REPAIR_LINKS:
        if (repair->peer == FC_NONE) {
            fc_gpu_add_switch_links(&device->gpu, FC_NONE, repair->links);
        } else {
            fc_node_add_direct_links(node, repair->device, repair->peer, repair->links);
            fc_node_add_direct_links(node, repair->peer, repair->device, repair->links);
        }
        break;
    case FC_REPAIR_PORT:
        device->nic.is_down = false;
        device->nic.rate_bytes_per_s = repair->like.nic.rate_bytes_per_s;
        break;
    case FC_REPAIR_NIC:
        add_nic_beside(node, repair->device, repair->like);
        break;
    case FC_REPAIR_CLIQUE:
        for (int32_t i = 0; i < FC_LEN(node->devices); i++) {
            FcGpu *gpu = &fc_node_device(node, i)->gpu;
            gpu->clique = repair->like.gpu.clique;
            gpu->fabric_problem = NULL;
        }
        break;
    }
}
