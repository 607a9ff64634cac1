/* GPUs and NICs that are not where their peers are in the PCIe tree. */
#include <stdlib.h>

#include "base/commonest.h"
#include "topologies/audit/node_view.h"

static int32_t count_on_cpu(const FcNodeLook *look, int32_t device, FcDeviceKind kind)
{
    const FcNode *node = look->type->node;
    int32_t count = 0;
    for (int32_t i = 0; i < FC_LEN(node->devices); i++)
        count += fc_look_device(look, i)->kind == kind && fc_look_device(look, i)->nic.is_compute &&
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
static double usual_share(const FcNodeLook *look)
{
    const FcNodeType *type = look->type;
    g_autoptr(GArray) shares = FC_ARRAY_OF(double);
    for (int32_t gpu = 0; gpu < type->gpu_count; gpu++) {
        const int32_t parent = fc_look_device(look, type->gpus[gpu].device)->parent;
        fc_add_number(shares, (double)fc_look_count_under(look, parent, FC_DEVICE_NIC) /
                                  fc_look_count_under(look, parent, FC_DEVICE_GPU));
    }
    const double commonest = fc_commonest(shares);
    const double own = (double)type->nic_count / type->gpu_count;
    return is_held_by_most(shares, commonest) || own > 1 ? commonest : own;
}

static double spare_nics(const FcNodeLook *look, int32_t parent, double share)
{
    return fc_look_count_under(look, parent, FC_DEVICE_NIC) -
           share * fc_look_count_under(look, parent, FC_DEVICE_GPU);
}

static bool most_gpus_have_switches(const FcNodeLook *look)
{
    int32_t count = 0;
    for (int32_t gpu = 0; gpu < look->type->gpu_count; gpu++)
        count += fc_look_device(look, fc_look_device(look, look->type->gpus[gpu].device)->parent)->kind ==
                 FC_DEVICE_SWITCH;
    return 2 * count > look->type->gpu_count;
}

/* A GPU lacks its share of NICs, and one is spare elsewhere. The GPU is the stray if its CPU has too many. */
static bool check_pair(const FcNodeLook *look, int32_t gpu, int32_t nic, double share)
{
    const int32_t devices[] = {look->type->gpus[gpu].device, look->type->nics[nic].device};
    const FcDevice *own = fc_look_device(look, devices[0]);
    const FcDevice *spare = fc_look_device(look, devices[1]);
    const bool is_across =
        fc_node_cpu_of(look->type->node, devices[0]) != fc_node_cpu_of(look->type->node, devices[1]);
    const bool is_gpu_astray = is_across ? count_on_cpu(look, devices[0], FC_DEVICE_GPU) >=
                                               count_on_cpu(look, devices[1], FC_DEVICE_GPU) + 2
                                         : fc_look_device(look, own->parent)->kind == FC_DEVICE_CPU &&
                                               fc_look_device(look, spare->parent)->kind == FC_DEVICE_SWITCH;
    const double moved = (is_gpu_astray ? share : 1) - 1e-9;
    if (share == 0 || spare_nics(look, own->parent, share) > -moved ||
        spare_nics(look, spare->parent, share) < moved)
        return false;
    FcTrouble *trouble =
        fc_troubles_add(look->troubles, is_gpu_astray ? "gpu-far" : "nic-far",
                        fc_look_place(look, is_gpu_astray ? "GPU" : "NIC", is_gpu_astray ? gpu : nic),
                        "GPU %d lacks the NIC that its peers have beside them, and %s is %s", gpu,
                        spare->nic.ports, is_across ? "across the CPU link" : "under another root port");
    /* A matrix of paths does not show a switch that is left with one device. */
    const FcDevice *stays = is_gpu_astray ? spare : own;
    const bool lacks_switch =
        fc_look_device(look, stays->parent)->kind == FC_DEVICE_CPU && most_gpus_have_switches(look);
    fc_look_add_mend(look, trouble,
                     (FcMend){FC_MEND_PARENT, .device = devices[!is_gpu_astray], .like = *stays,
                              .links = lacks_switch, .peer = devices[is_gpu_astray]});
    return true;
}

/* With no such pair, two CPUs should still have like numbers of GPUs, and each some of the NICs. */
static void check_sides(const FcNodeLook *look)
{
    const FcNodeType *type = look->type;
    for (int32_t gpu = 0; gpu < type->gpu_count; gpu++) {
        const int32_t own = type->gpus[gpu].device;
        for (int32_t other = 0; other < type->gpu_count; other++) {
            const int32_t far = type->gpus[other].device;
            const int32_t here = count_on_cpu(look, own, FC_DEVICE_GPU);
            if (here == count_on_cpu(look, far, FC_DEVICE_GPU) + 2 && 2 * here - 2 == type->gpu_count &&
                (other < gpu || gpu + 1 == here)) {
                fc_look_add_mend(look,
                                 fc_troubles_add(look->troubles, "gpu-far", fc_look_place(look, "GPU", gpu),
                                                 "its CPU has %d GPUs, and the other %d", here, here - 2),
                                 (FcMend){FC_MEND_PARENT, .device = own, .like = *fc_look_device(look, far)});
                return;
            }
        }
    }
    const int32_t holder = type->nic_count == 2 ? fc_look_device(look, type->nics[0].device)->parent : FC_NONE;
    const bool is_one_card = holder != FC_NONE && fc_look_device(look, holder)->kind == FC_DEVICE_SWITCH &&
                             fc_look_count_under(look, holder, FC_DEVICE_NIC) == 2;
    for (int32_t gpu = 0; gpu < type->gpu_count && type->nic_count > 1 && !is_one_card &&
                          fc_node_count(type->node, FC_DEVICE_CPU) == 2;
         gpu++) {
        const int32_t nic = type->nics[type->nic_count - 1].device;
        if (count_on_cpu(look, type->gpus[gpu].device, FC_DEVICE_NIC) == 0 && fc_type_nic(type, 0)->is_rdma) {
            fc_look_add_mend(
                look,
                fc_troubles_add(
                    look->troubles, "nic-far", fc_look_place(look, "NIC", type->nic_count - 1),
                    "all %d NICs hang off one CPU, so GPU %d and its neighbours reach them across the CPU link",
                    type->nic_count, gpu),
                (FcMend){FC_MEND_PARENT, .device = nic, .like = *fc_look_device(look, type->gpus[gpu].device)});
            return;
        }
    }
}

static bool shares_switch(const FcNodeLook *look, int32_t device, FcDeviceKind kind)
{
    const int32_t parent = fc_look_device(look, device)->parent;
    return fc_look_device(look, parent)->kind == FC_DEVICE_SWITCH &&
           fc_look_count_under(look, parent, kind) > 0;
}

/* A server with a slot beside each GPU, of which only some hold a NIC. Its other GPUs lack none. */
static bool has_empty_slots(const FcNodeLook *look)
{
    const FcNodeType *type = look->type;
    int32_t paired = 0;
    for (int32_t nic = 0; nic < type->nic_count; nic++) {
        const int32_t device = type->nics[nic].device;
        paired += shares_switch(look, device, FC_DEVICE_GPU) &&
                  fc_look_count_under(look, fc_look_device(look, device)->parent, FC_DEVICE_GPU) == 1;
    }
    return 4 * type->nic_count < 3 * type->gpu_count && 2 * paired >= type->nic_count && paired > 0;
}

/* There, a NIC is astray if it has no GPU of its own while a whole run of GPUs has no NIC. */
static bool check_empty_slots(const FcNodeLook *look)
{
    const FcNodeType *type = look->type;
    const int32_t length = type->gpu_count / type->nic_count;
    int32_t strays[FC_MAX_NODE_NICS], stray_count = 0, found = 0;
    for (int32_t nic = 0; nic < type->nic_count; nic++) {
        const int32_t parent = fc_look_device(look, type->nics[nic].device)->parent;
        bool is_second = false;
        for (int32_t other = 0; other < nic; other++)
            is_second |= fc_look_device(look, type->nics[other].device)->parent == parent;
        if (!shares_switch(look, type->nics[nic].device, FC_DEVICE_GPU) || is_second)
            strays[stray_count++] = nic;
    }
    /* What half of the NICs have in common, as second ports do, is the design. */
    if (2 * stray_count >= type->nic_count)
        return false;
    for (int32_t first = 0; first + length <= type->gpu_count && found < stray_count; first += length) {
        bool is_served = false;
        for (int32_t gpu = first; gpu < first + length; gpu++)
            is_served |= shares_switch(look, type->gpus[gpu].device, FC_DEVICE_NIC);
        if (is_served)
            continue;
        const int32_t nic = strays[found++];
        const FcDevice *gpu = fc_look_device(look, type->gpus[first].device);
        fc_look_add_mend(
            look,
            fc_troubles_add(
                look->troubles, "nic-far", fc_look_place(look, "NIC", nic),
                "GPUs %d to %d lack the NIC that their peers have beside them, and %s has no GPU of its own",
                first, first + length - 1, fc_type_nic(type, nic)->ports),
            (FcMend){FC_MEND_PARENT, .device = type->nics[nic].device, .like = *gpu,
                     .links = fc_look_device(look, gpu->parent)->kind == FC_DEVICE_CPU,
                     .peer = type->gpus[first].device});
    }
    return found > 0;
}

/* The device or outermost switch that its CPU holds it by. */
static int32_t root_of(const FcNodeLook *look, int32_t device)
{
    while (fc_look_device(look, fc_look_device(look, device)->parent)->kind != FC_DEVICE_CPU)
        device = fc_look_device(look, device)->parent;
    return device;
}

/* Of the devices that reach this one without a CPU, itself included. */
static int32_t count_beside(const FcNodeLook *look, int32_t device, FcDeviceKind kind)
{
    int32_t count = 0;
    for (int32_t i = 0; i < (kind == FC_DEVICE_GPU ? look->type->gpu_count : look->type->nic_count); i++)
        count += root_of(look, kind == FC_DEVICE_GPU ? look->type->gpus[i].device
                                                     : look->type->nics[i].device) == root_of(look, device);
    return count;
}

/* The NICs for each GPU that three quarters of the GPUs have beside them, or 0. */
static double share_beside_most(const FcNodeLook *look)
{
    g_autoptr(GArray) shares = FC_ARRAY_OF(double);
    for (int32_t gpu = 0; gpu < look->type->gpu_count; gpu++)
        fc_add_number(shares, (double)count_beside(look, look->type->gpus[gpu].device, FC_DEVICE_NIC) /
                                  count_beside(look, look->type->gpus[gpu].device, FC_DEVICE_GPU));
    const double commonest = fc_commonest(shares);
    return is_held_by_most(shares, commonest) ? commonest : 0;
}

static double spare_beside(const FcNodeLook *look, int32_t device, double share)
{
    return count_beside(look, device, FC_DEVICE_NIC) - share * count_beside(look, device, FC_DEVICE_GPU);
}

/* An uneven number of NICs is no trouble where the user chose it. */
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

static void report_stray_nic(const FcNodeLook *look, int32_t gpu, int32_t nic)
{
    const int32_t device = look->type->gpus[gpu].device;
    const FcDevice *own = fc_look_device(look, device);
    fc_look_add_mend(
        look,
        fc_troubles_add(look->troubles, "nic-far", fc_look_place(look, "NIC", nic),
                        "GPU %d lacks the NIC that its peers have beside them, and reaches %s only through "
                        "a CPU",
                        gpu, fc_type_nic(look->type, nic)->ports),
        (FcMend){FC_MEND_PARENT, .device = look->type->nics[nic].device, .like = *own,
                 .links = fc_look_device(look, own->parent)->kind == FC_DEVICE_CPU, .peer = device});
}

static void report_missing_nic(const FcNodeLook *look, int32_t gpu)
{
    const FcNodeType *type = look->type;
    FcTrouble *trouble = fc_troubles_add(
        look->troubles, "nic-down", fc_look_place(look, "GPU", gpu),
        "GPU %d lacks the NIC that its peers have beside them, and no compute NIC is spare", gpu);
    trouble->remedy = "look for the missing NIC with `lspci` and `dmesg`, then reseat or replace it";
    /* A listed network has no cable for it. */
    if (!look->cluster->spec->network)
        fc_look_add_mend(look, trouble,
                         (FcMend){FC_MEND_NIC, .device = type->gpus[gpu].device,
                                  .like = *fc_look_device(
                                      look, type->nics[gpu * type->nic_count / type->gpu_count].device)});
}

/* GPUs that are left without the NICs of their peers: theirs hang elsewhere, or are gone. */
static void check_shares(const FcNodeLook *look)
{
    const FcNodeType *type = look->type;
    const double share = share_beside_most(look), whole = 1 - 1e-9;
    for (int32_t gpu = 0, nic = 0, last_root = FC_NONE; gpu < type->gpu_count; gpu++) {
        const int32_t device = type->gpus[gpu].device;
        if (spare_beside(look, device, share) > -whole || root_of(look, device) == last_root)
            continue;
        last_root = root_of(look, device);
        while (nic < type->nic_count && spare_beside(look, type->nics[nic].device, share) < whole)
            nic++;
        if (nic < type->nic_count)
            report_stray_nic(look, gpu, nic++);
        else if (!type->node->takes_cable_rates)
            report_missing_nic(look, gpu);
    }
}

/* Each move is made on a copy, so that the next is judged after it. */
void fc_check_places(const FcNodeLook *look)
{
    if (has_empty_slots(look)) {
        if (!check_empty_slots(look))
            check_sides(look);
        return;
    }
    g_autoptr(FcNode) node = fc_node_copy(look->type->node);
    FcNodeType type = *look->type;
    type.node = node;
    const FcNodeLook trial = {look->cluster, look->troubles, &type, look->nodes};
    const double share = usual_share(look);
    bool is_found = false;
    /* Of the GPUs under one switch, one whose number is a NIC's is likeliest to have lost that NIC. */
    for (int32_t distance = 0; distance < MAX(type.nic_count, type.gpu_count); distance++) {
        for (int32_t i = 0; i < type.gpu_count * type.nic_count; i++) {
            const int32_t gpu = i / type.nic_count;
            const int32_t nic = i % type.nic_count;
            /* A switch that an earlier move made is not there when a later one is timed alone. */
            const int32_t listed = FC_LEN(look->type->node->devices);
            if (fc_look_device(&trial, type.gpus[gpu].device)->parent >= listed ||
                fc_look_device(&trial, type.nics[nic].device)->parent >= listed)
                continue;
            if (abs(gpu - nic * type.gpu_count / type.nic_count) == distance &&
                check_pair(&trial, gpu, nic, share)) {
                fc_mend_apply(
                    FC_ITEMS(((FcTrouble *)look->troubles->pdata[look->troubles->len - 1])->mends, FcMend),
                    node);
                is_found = true;
            }
        }
    }
    const int32_t earlier = FC_LEN(look->troubles);
    if (!is_found)
        check_sides(look);
    if (FC_LEN(look->troubles) == earlier && are_nics_listed(look->cluster->spec))
        check_shares(&trial);
}
