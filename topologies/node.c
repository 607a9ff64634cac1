#include "topologies/node.h"

void fc_gpu_add_switch_links(FcGpu *gpu, int32_t number, int32_t count)
{
    for (int32_t i = 0; i < count; i++, gpu->switch_links++)
        gpu->links_by_switch[(number == FC_NONE ? gpu->switch_links : number) % FC_MAX_SWITCHES]++;
}

uint64_t fc_gpu_switches(const FcGpu *gpu)
{
    uint64_t set = 0;
    for (int32_t i = 0; i < FC_MAX_SWITCHES; i++)
        set |= (uint64_t)(gpu->links_by_switch[i] > 0) << i;
    return set;
}

FcNode *fc_node_new(void)
{
    FcNode *node = g_new0(FcNode, 1);
    node->devices = FC_ARRAY_OF(FcDevice);
    node->direct_links = FC_ARRAY_OF(FcDirectLink);
    return node;
}

FcNode *fc_node_copy(const FcNode *node)
{
    FcNode *copy = FC_COPY(FcNode, node, 1);
    copy->devices = g_array_append_vals(FC_ARRAY_OF(FcDevice), node->devices->data, node->devices->len);
    copy->direct_links =
        g_array_append_vals(FC_ARRAY_OF(FcDirectLink), node->direct_links->data, node->direct_links->len);
    return copy;
}

void fc_node_free(FcNode *node)
{
    if (!node)
        return;
    g_array_unref(node->devices);
    g_array_unref(node->direct_links);
    g_free(node);
}

int32_t fc_node_add(FcNode *node, FcDeviceKind kind, int32_t parent, int32_t pcie_generation)
{
    const FcDevice device = {
        .kind = kind,
        .parent = parent,
        .side_link = FC_NONE,
        .pcie_generation = pcie_generation,
        .pcie_planning_generation = pcie_generation,
        .pcie_lanes = 16,
        .gpu = {.order = INT32_MAX, .has_gdr = true, .slowdown = 1},
        .nic = {.order = INT32_MAX, .adapters = 1, .is_compute = true, .is_rdma = true, .has_gdr = true},
    };
    g_array_append_val(node->devices, device);
    return FC_LEN(node->devices) - 1;
}

void fc_node_add_direct_links(FcNode *node, int32_t from, int32_t to, int32_t count)
{
    for (int32_t i = 0; i < FC_LEN(node->direct_links); i++) {
        FcDirectLink *link = &FC_ITEMS(node->direct_links, FcDirectLink)[i];
        if (link->from == from && link->to == to) {
            link->count += count;
            return;
        }
    }
    const FcDirectLink link = {from, to, count};
    g_array_append_val(node->direct_links, link);
}

int32_t fc_node_links_of(const FcNode *node, int32_t device)
{
    int32_t links = fc_node_device(node, device)->gpu.switch_links;
    for (int32_t i = 0; i < FC_LEN(node->direct_links); i++) {
        const FcDirectLink *link = &FC_ITEMS(node->direct_links, FcDirectLink)[i];
        links += link->from == device ? link->count : 0;
    }
    return links;
}

static gint compare_order(gconstpointer a, gconstpointer b, gpointer node)
{
    const FcDevice *first = fc_node_device(node, *(const int32_t *)a);
    const FcDevice *second = fc_node_device(node, *(const int32_t *)b);
    if (first->kind == FC_DEVICE_GPU)
        return FC_COMPARE(first->gpu.order, second->gpu.order);
    return FC_COMPARE(first->nic.order, second->nic.order);
}

GArray *fc_node_list(const FcNode *node, FcDeviceKind kind)
{
    GArray *list = FC_ARRAY_OF(int32_t);
    for (int32_t i = 0; i < FC_LEN(node->devices); i++) {
        const FcDevice *device = fc_node_device(node, i);
        if (device->kind == kind && (kind != FC_DEVICE_NIC || device->nic.is_compute))
            g_array_append_val(list, i);
    }
    g_array_sort_with_data(list, compare_order, (gpointer)node); /* a stable sort */
    return list;
}

int32_t *fc_node_numbers(const FcNode *node)
{
    int32_t *numbers = FC_NEW(int32_t, node->devices->len);
    for (FcDeviceKind kind = FC_DEVICE_CPU; kind <= FC_DEVICE_NIC; kind++) {
        g_autoptr(GArray) list = fc_node_list(node, kind);
        for (int32_t i = 0; i < FC_LEN(list); i++)
            numbers[g_array_index(list, int32_t, i)] = i;
    }
    return numbers;
}

int32_t fc_node_count(const FcNode *node, FcDeviceKind kind)
{
    g_autoptr(GArray) list = fc_node_list(node, kind);
    return FC_LEN(list);
}

int32_t fc_node_switches(const FcNode *node)
{
    uint64_t set = 0;
    for (int32_t i = 0; i < FC_LEN(node->devices); i++)
        set |= fc_gpu_switches(&fc_node_device(node, i)->gpu);
    return set ? fc_log2((int64_t)set) + 1 : 0;
}

int32_t fc_node_cpu_of(const FcNode *node, int32_t device)
{
    while (fc_node_device(node, device)->parent != FC_NONE)
        device = fc_node_device(node, device)->parent;
    return device;
}

int32_t fc_node_listed_nics(const FcNode *node)
{
    int32_t count = 0;
    for (int32_t i = 0; i < FC_LEN(node->devices); i++)
        count += fc_node_device(node, i)->kind == FC_DEVICE_NIC ? fc_node_device(node, i)->nic.adapters : 0;
    return count;
}
