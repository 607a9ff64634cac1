#include "topologies/audit/pcie_places.h"

#include <stdlib.h>

#include "base/commonest.h"

static int32_t count_on_cpu(const FcNodeAudit *audit, int32_t device, FcDeviceKind kind)
{
    const FcNode *node = audit->type->node;
    int32_t count = 0;
    for (int32_t i = 0; i < FC_LEN(node->devices); i++)
        count += fc_audit_device(audit, i)->kind == kind && fc_audit_device(audit, i)->nic.is_compute &&
                 fc_node_cpu_of(node, i) == fc_node_cpu_of(node, device);
    return count;
}

/* Whether three quarters of the GPUs' shares are this one. */
static bool is_held_by_most(const GArray *shares, double share)
{
    int32_t holders = 0;
    for (int32_t gpu = 0; gpu < FC_LEN(shares); gpu++)
        holders += g_array_index(shares, double, gpu) == share;
    return 4 * holders >= 3 * FC_LEN(shares);
}

/* NICs for each GPU under one switch or CPU: what most GPUs have, or else the node's own share. */
static double usual_share(const FcNodeAudit *audit)
{
    const FcNodeType *type = audit->type;
    g_autoptr(GArray) shares = FC_ARRAY_OF(double);
    for (int32_t gpu = 0; gpu < type->gpu_count; gpu++) {
        const int32_t parent = fc_audit_device(audit, type->gpus[gpu].device)->parent;
        fc_add_number(shares, (double)fc_audit_count_under(audit, parent, FC_DEVICE_NIC) /
                                  fc_audit_count_under(audit, parent, FC_DEVICE_GPU));
    }
    const double commonest = fc_commonest(shares);
    const double own = (double)type->nic_count / type->gpu_count;
    return is_held_by_most(shares, commonest) || own > 1 ? commonest : own;
}

static double spare_nics(const FcNodeAudit *audit, int32_t parent, double share)
{
    return fc_audit_count_under(audit, parent, FC_DEVICE_NIC) -
           share * fc_audit_count_under(audit, parent, FC_DEVICE_GPU);
}

static bool most_gpus_have_switches(const FcNodeAudit *audit)
{
    int32_t count = 0;
    for (int32_t gpu = 0; gpu < audit->type->gpu_count; gpu++)
        count += fc_audit_device(audit, fc_audit_device(audit, audit->type->gpus[gpu].device)->parent)->kind ==
                 FC_DEVICE_SWITCH;
    return 2 * count > audit->type->gpu_count;
}

/* A GPU lacks its share of NICs, and one is spare elsewhere. The GPU is the misplaced one if its CPU has
 * too many GPUs. */
static bool check_pair(const FcNodeAudit *audit, int32_t gpu, int32_t nic, double share)
{
    const int32_t devices[] = {audit->type->gpus[gpu].device, audit->type->nics[nic].device};
    const FcDevice *own = fc_audit_device(audit, devices[0]);
    const FcDevice *spare = fc_audit_device(audit, devices[1]);
    const bool is_across =
        fc_node_cpu_of(audit->type->node, devices[0]) != fc_node_cpu_of(audit->type->node, devices[1]);
    const bool is_gpu_misplaced = is_across
                                      ? count_on_cpu(audit, devices[0], FC_DEVICE_GPU) >=
                                            count_on_cpu(audit, devices[1], FC_DEVICE_GPU) + 2
                                      : fc_audit_device(audit, own->parent)->kind == FC_DEVICE_CPU &&
                                            fc_audit_device(audit, spare->parent)->kind == FC_DEVICE_SWITCH;
    const double moved = (is_gpu_misplaced ? share : 1) - 1e-9;
    if (share == 0 || spare_nics(audit, own->parent, share) > -moved ||
        spare_nics(audit, spare->parent, share) < moved)
        return false;
    FcDefect *defect =
        fc_defects_add(audit->defects, is_gpu_misplaced ? "gpu-far" : "nic-far",
                       fc_audit_location(audit, is_gpu_misplaced ? "GPU" : "NIC", is_gpu_misplaced ? gpu : nic),
                       "GPU %d lacks the NIC that its peers have beside them, and %s is %s", gpu,
                       spare->nic.ports, is_across ? "across the CPU link" : "under another root port");
    /* A matrix of paths does not show a switch that is left with one device. */
    const FcDevice *stays = is_gpu_misplaced ? spare : own;
    const bool lacks_switch =
        fc_audit_device(audit, stays->parent)->kind == FC_DEVICE_CPU && most_gpus_have_switches(audit);
    fc_audit_add_repair(audit, defect,
                        (FcRepair){FC_REPAIR_PARENT, .device = devices[!is_gpu_misplaced], .like = *stays,
                                   .links = lacks_switch, .peer = devices[is_gpu_misplaced]});
    return true;
}

/* Where check_pair finds nothing, two CPUs should still have equal numbers of GPUs, and each some of the NICs.
 */
static void check_sides(const FcNodeAudit *audit)
{
    const FcNodeType *type = audit->type;
    for (int32_t gpu = 0; gpu < type->gpu_count; gpu++) {
        const int32_t own = type->gpus[gpu].device;
        for (int32_t other = 0; other < type->gpu_count; other++) {
            const int32_t far = type->gpus[other].device;
            const int32_t here = count_on_cpu(audit, own, FC_DEVICE_GPU);
            if (here == count_on_cpu(audit, far, FC_DEVICE_GPU) + 2 && 2 * here - 2 == type->gpu_count &&
                (other < gpu || gpu + 1 == here)) {
                fc_audit_add_repair(
                    audit,
                    fc_defects_add(audit->defects, "gpu-far", fc_audit_location(audit, "GPU", gpu),
                                   "its CPU has %d GPUs, and the other %d", here, here - 2),
                    (FcRepair){FC_REPAIR_PARENT, .device = own, .like = *fc_audit_device(audit, far)});
                return;
            }
        }
    }
    const int32_t holder =
        type->nic_count == 2 ? fc_audit_device(audit, type->nics[0].device)->parent : FC_NONE;
    const bool is_one_card = holder != FC_NONE && fc_audit_device(audit, holder)->kind == FC_DEVICE_SWITCH &&
                             fc_audit_count_under(audit, holder, FC_DEVICE_NIC) == 2;
    for (int32_t gpu = 0; gpu < type->gpu_count && type->nic_count > 1 && !is_one_card &&
                          fc_node_count(type->node, FC_DEVICE_CPU) == 2;
         gpu++) {
        const int32_t nic = type->nics[type->nic_count - 1].device;
        if (count_on_cpu(audit, type->gpus[gpu].device, FC_DEVICE_NIC) == 0 && fc_type_nic(type, 0)->is_rdma) {
            fc_audit_add_repair(
                audit,
                fc_defects_add(
                    audit->defects, "nic-far", fc_audit_location(audit, "NIC", type->nic_count - 1),
                    "all %d NICs hang off one CPU, so GPU %d and its neighbours reach them across the CPU link",
                    type->nic_count, gpu),
                (FcRepair){FC_REPAIR_PARENT, .device = nic,
                           .like = *fc_audit_device(audit, type->gpus[gpu].device)});
            return;
        }
    }
}

static bool shares_switch(const FcNodeAudit *audit, int32_t device, FcDeviceKind kind)
{
    const int32_t parent = fc_audit_device(audit, device)->parent;
    return fc_audit_device(audit, parent)->kind == FC_DEVICE_SWITCH &&
           fc_audit_count_under(audit, parent, kind) > 0;
}

/* A server with a slot beside each GPU, of which only some hold a NIC. Its other GPUs lack none. */
static bool has_empty_slots(const FcNodeAudit *audit)
{
    const FcNodeType *type = audit->type;
    int32_t paired = 0;
    for (int32_t nic = 0; nic < type->nic_count; nic++) {
        const int32_t device = type->nics[nic].device;
        paired += shares_switch(audit, device, FC_DEVICE_GPU) &&
                  fc_audit_count_under(audit, fc_audit_device(audit, device)->parent, FC_DEVICE_GPU) == 1;
    }
    return 4 * type->nic_count < 3 * type->gpu_count && 2 * paired >= type->nic_count && paired > 0;
}

/* In such a server, a NIC is misplaced if it has no GPU of its own while a whole run of GPUs has no NIC. */
static bool check_empty_slots(const FcNodeAudit *audit)
{
    const FcNodeType *type = audit->type;
    const int32_t length = type->gpu_count / type->nic_count;
    int32_t strays[FC_MAX_NODE_NICS], stray_count = 0, found = 0;
    for (int32_t nic = 0; nic < type->nic_count; nic++) {
        const int32_t parent = fc_audit_device(audit, type->nics[nic].device)->parent;
        bool is_second = false;
        for (int32_t other = 0; other < nic; other++)
            is_second |= fc_audit_device(audit, type->nics[other].device)->parent == parent;
        if (!shares_switch(audit, type->nics[nic].device, FC_DEVICE_GPU) || is_second)
            strays[stray_count++] = nic;
    }
    /* What half of the NICs have in common, as second ports do, is the design. */
    if (2 * stray_count >= type->nic_count)
        return false;
    for (int32_t first = 0; first + length <= type->gpu_count && found < stray_count; first += length) {
        bool is_served = false;
        for (int32_t gpu = first; gpu < first + length; gpu++)
            is_served |= shares_switch(audit, type->gpus[gpu].device, FC_DEVICE_NIC);
        if (is_served)
            continue;
        const int32_t nic = strays[found++];
        const FcDevice *gpu = fc_audit_device(audit, type->gpus[first].device);
        fc_audit_add_repair(
            audit,
            fc_defects_add(
                audit->defects, "nic-far", fc_audit_location(audit, "NIC", nic),
                "GPUs %d to %d lack the NIC that their peers have beside them, and %s has no GPU of its own",
                first, first + length - 1, fc_type_nic(type, nic)->ports),
            (FcRepair){FC_REPAIR_PARENT, .device = type->nics[nic].device, .like = *gpu,
                       .links = fc_audit_device(audit, gpu->parent)->kind == FC_DEVICE_CPU,
                       .peer = type->gpus[first].device});
    }
    return found > 0;
}

/* The outermost PCIe switch above the device, or the device itself if it is directly on its CPU. */
static int32_t root_of(const FcNodeAudit *audit, int32_t device)
{
    while (fc_audit_device(audit, fc_audit_device(audit, device)->parent)->kind != FC_DEVICE_CPU)
        device = fc_audit_device(audit, device)->parent;
    return device;
}

/* Counts the devices of a kind that reach this one without crossing a CPU, itself included. */
static int32_t count_beside(const FcNodeAudit *audit, int32_t device, FcDeviceKind kind)
{
    int32_t count = 0;
    for (int32_t i = 0; i < (kind == FC_DEVICE_GPU ? audit->type->gpu_count : audit->type->nic_count); i++)
        count += root_of(audit, kind == FC_DEVICE_GPU ? audit->type->gpus[i].device
                                                      : audit->type->nics[i].device) == root_of(audit, device);
    return count;
}

/* The NICs for each GPU that three quarters of the GPUs have beside them, or 0. */
static double share_beside_most(const FcNodeAudit *audit)
{
    g_autoptr(GArray) shares = FC_ARRAY_OF(double);
    for (int32_t gpu = 0; gpu < audit->type->gpu_count; gpu++)
        fc_add_number(shares, (double)count_beside(audit, audit->type->gpus[gpu].device, FC_DEVICE_NIC) /
                                  count_beside(audit, audit->type->gpus[gpu].device, FC_DEVICE_GPU));
    const double commonest = fc_commonest(shares);
    return is_held_by_most(shares, commonest) ? commonest : 0;
}

static double spare_beside(const FcNodeAudit *audit, int32_t device, double share)
{
    return count_beside(audit, device, FC_DEVICE_NIC) - share * count_beside(audit, device, FC_DEVICE_GPU);
}

/* An uneven number of NICs is no defect where the user chose it. */
static bool are_nics_listed(const FcSpec *spec)
{
    bool is_listed = false;
    for (int32_t i = 0; i < FC_LEN(spec->groups); i++) {
        const FcNodeGroup *group = spec->groups->pdata[i];
        if (fc_settings_find(group->settings, "nics"))
            return false;
        is_listed |= group->system != NULL;
    }
    return is_listed;
}

static void report_stray_nic(const FcNodeAudit *audit, int32_t gpu, int32_t nic)
{
    const int32_t device = audit->type->gpus[gpu].device;
    const FcDevice *own = fc_audit_device(audit, device);
    fc_audit_add_repair(
        audit,
        fc_defects_add(audit->defects, "nic-far", fc_audit_location(audit, "NIC", nic),
                       "GPU %d lacks the NIC that its peers have beside them, and reaches %s only through "
                       "a CPU",
                       gpu, fc_type_nic(audit->type, nic)->ports),
        (FcRepair){FC_REPAIR_PARENT, .device = audit->type->nics[nic].device, .like = *own,
                   .links = fc_audit_device(audit, own->parent)->kind == FC_DEVICE_CPU, .peer = device});
}

static void report_missing_nic(const FcNodeAudit *audit, int32_t gpu)
{
    const FcNodeType *type = audit->type;
    FcDefect *defect = fc_defects_add(
        audit->defects, "nic-down", fc_audit_location(audit, "GPU", gpu),
        "GPU %d lacks the NIC that its peers have beside them, and no compute NIC is spare", gpu);
    defect->remedy = "look for the missing NIC with `lspci` and `dmesg`, then reseat or replace it";
    /* A listed network has no cable for it. */
    if (!audit->cluster->spec->network)
        fc_audit_add_repair(audit, defect,
                            (FcRepair){FC_REPAIR_NIC, .device = type->gpus[gpu].device,
                                       .like = *fc_audit_device(
                                           audit, type->nics[gpu * type->nic_count / type->gpu_count].device)});
}

/* GPUs that are left without the NICs of their peers: theirs hang elsewhere, or are gone. */
static void check_shares(const FcNodeAudit *audit)
{
    const FcNodeType *type = audit->type;
    const double share = share_beside_most(audit), whole = 1 - 1e-9;
    for (int32_t gpu = 0, nic = 0, last_root = FC_NONE; gpu < type->gpu_count; gpu++) {
        const int32_t device = type->gpus[gpu].device;
        if (spare_beside(audit, device, share) > -whole || root_of(audit, device) == last_root)
            continue;
        last_root = root_of(audit, device);
        while (nic < type->nic_count && spare_beside(audit, type->nics[nic].device, share) < whole)
            nic++;
        if (nic < type->nic_count)
            report_stray_nic(audit, gpu, nic++);
        else if (!type->node->takes_cable_rates)
            report_missing_nic(audit, gpu);
    }
}

/* Each move is made on a copy, so that the next is judged after it. */
void fc_audit_pcie_places(const FcNodeAudit *audit)
{
    if (has_empty_slots(audit)) {
        if (!check_empty_slots(audit))
            check_sides(audit);
        return;
    }
    g_autoptr(FcNode) node = fc_node_copy(audit->type->node);
    FcNodeType type = *audit->type;
    type.node = node;
    const FcNodeAudit trial = {audit->cluster, audit->defects, &type, audit->nodes};
    const double share = usual_share(audit);
    bool is_found = false;
    /* Of the GPUs under one switch, one whose number is a NIC's is likeliest to have lost that NIC. */
    for (int32_t distance = 0; distance < MAX(type.nic_count, type.gpu_count); distance++) {
        for (int32_t i = 0; i < type.gpu_count * type.nic_count; i++) {
            const int32_t gpu = i / type.nic_count;
            const int32_t nic = i % type.nic_count;
            /* A switch that an earlier move made is not there when a later one is timed alone. */
            const int32_t listed = FC_LEN(audit->type->node->devices);
            if (fc_audit_device(&trial, type.gpus[gpu].device)->parent >= listed ||
                fc_audit_device(&trial, type.nics[nic].device)->parent >= listed)
                continue;
            if (abs(gpu - nic * type.gpu_count / type.nic_count) == distance &&
                check_pair(&trial, gpu, nic, share)) {
                fc_repair_apply(
                    FC_ITEMS(((FcDefect *)audit->defects->pdata[audit->defects->len - 1])->repairs, FcRepair),
                    node);
                is_found = true;
            }
        }
    }
    const int32_t earlier = FC_LEN(audit->defects);
    if (!is_found)
        check_sides(audit);
    if (FC_LEN(audit->defects) == earlier && are_nics_listed(audit->cluster->spec))
        check_shares(&trial);
}
