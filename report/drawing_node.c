/* A node's PCIe tree under its CPUs, and the scale-up links of its GPUs. */
#include "base/hostlist.h"
#include "base/names.h"
#include "base/units.h"
#include "report/drawing.h"

typedef struct {
    const FcNode *node;
    GString *picture;
    GPtrArray *shapes; /* by device: the same text for those that are alike, down to their leaves */
    int32_t *numbers;  /* by device, as users count them */
    int32_t max_links;
    int32_t max_lanes;
} Drawing;

static bool is_drawn(const FcDevice *device)
{
    return device->kind != FC_DEVICE_NIC || device->nic.is_compute || device->nic.adapters > 0;
}

static char *details_of(const FcNode *node, const FcDevice *device)
{
    if (device->kind == FC_DEVICE_NIC)
        return device->nic.is_down ? g_strdup("down")
                                   : g_strdup_printf("%.4g Gb/s%s", fc_nic_bytes_per_s(&device->nic) / FC_GBPS,
                                                     device->nic.is_compute ? "" : ", not for collectives");
    return g_strdup(device->kind == FC_DEVICE_GPU   ? device->gpu.model->name
                    : device->kind == FC_DEVICE_CPU ? node->cpu->name
                                                    : "");
}

static const char *shape_of(const Drawing *drawing, int32_t index)
{
    const FcDevice *device = fc_node_device(drawing->node, index);
    g_autoptr(GPtrArray) children = g_ptr_array_new();
    for (int32_t i = 0; i < FC_LEN(drawing->node->devices); i++)
        if (fc_node_device(drawing->node, i)->parent == index && is_drawn(fc_node_device(drawing->node, i)))
            g_ptr_array_add(children, (gpointer)shape_of(drawing, i));
    g_ptr_array_sort(children, fc_names_order);
    g_ptr_array_add(children, NULL);
    g_autofree char *below = g_strjoinv(",", (char **)children->pdata);
    g_autofree char *details = details_of(drawing->node, device);
    return drawing->shapes->pdata[index] =
               g_strdup_printf("%d %s %d %d %d (%s)", device->kind, details, device->pcie_generation,
                               device->pcie_lanes, fc_node_links_of(drawing->node, index), below);
}

static char *label_of(const Drawing *drawing, const GArray *alike)
{
    static const char *const kinds[] = {"CPU", "PCIe switch", "GPU", "NIC"};
    const FcDevice *first = fc_node_device(drawing->node, g_array_index(alike, int32_t, 0));
    g_auto(GStrv) names = FC_NEW(char *, alike->len);
    for (int32_t i = 0; i < FC_LEN(alike) && first->kind != FC_DEVICE_SWITCH; i++) {
        const int32_t index = g_array_index(alike, int32_t, i);
        names[i] = first->kind == FC_DEVICE_NIC
                       ? g_strdup(fc_node_device(drawing->node, index)->nic.ports)
                       : g_strdup_printf("%s %d", kinds[first->kind], drawing->numbers[index]);
    }
    g_autofree char *list = fc_hostlist_fold(names);
    g_autofree char *details = details_of(drawing->node, first);
    return g_strchomp(g_strdup_printf("%d \u00d7 %s %s\n%.60s%s", FC_LEN(alike), kinds[first->kind], details,
                                      list, strlen(list) > 60 ? "..." : ""));
}

/* Draws what hangs under any of `parents` (int32_t), which are one box. The CPUs hang under FC_NONE. */
static void draw_below(const Drawing *drawing, const GArray *parents)
{
    static const char *const colours[] = {"#e0e0e0", "#fff2cc", "#d5e8d4", "#dae8fc"};
    const FcNode *node = drawing->node;
    const int32_t count = FC_LEN(node->devices);
    g_autofree bool *is_due = FC_NEW(bool, count);
    for (int32_t i = 0; i < count * FC_LEN(parents); i++)
        is_due[i % count] |=
            fc_node_device(node, i % count)->parent == g_array_index(parents, int32_t, i / count) &&
            is_drawn(fc_node_device(node, i % count));
    for (int32_t first = 0; first < count; first++) {
        if (!is_due[first])
            continue;
        g_autoptr(GArray) alike = FC_ARRAY_OF(int32_t);
        for (int32_t i = first; i < count; i++) {
            if (is_due[i] && strcmp(drawing->shapes->pdata[i], drawing->shapes->pdata[first]) == 0) {
                g_array_append_val(alike, i);
                is_due[i] = false;
            }
        }
        const FcDevice *device = fc_node_device(node, first);
        const int32_t links = fc_node_links_of(node, first);
        g_autofree char *label = label_of(drawing, alike);
        g_autofree char *pcie = g_strdup_printf(" %d each, PCIe %d x%d", FC_LEN(alike) / FC_LEN(parents),
                                                device->pcie_generation, device->pcie_lanes);
        g_autofree char *scale_up = g_strdup_printf(" %d links each", links);
        fc_drawing_add_box(drawing->picture, first, label, colours[device->kind], alike->len > 1,
                           device->nic.is_down);
        if (device->parent != FC_NONE)
            fc_drawing_add_line(drawing->picture, g_array_index(parents, int32_t, 0), first,
                                device->pcie_generation ? pcie : "",
                                device->kind == FC_DEVICE_GPU && device->pcie_lanes < drawing->max_lanes);
        if (links > 0)
            fc_drawing_add_line(drawing->picture, first, count, scale_up, links < drawing->max_links);
        draw_below(drawing, alike);
    }
}

char *fc_draw_node(const FcCluster *cluster, int32_t number)
{
    const FcNode *node = fc_cluster_type(cluster, number)->node;
    g_autofree char *name = fc_cluster_node_name(cluster, number);
    g_autoptr(GPtrArray) shapes = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(shapes, FC_LEN(node->devices));
    g_autofree int32_t *numbers = fc_node_numbers(node);
    Drawing drawing = {
        node, fc_drawing_new(cluster->spec->name && cluster->node_count == 1 ? cluster->spec->name : name),
        shapes, .numbers = numbers};
    for (int32_t i = 0; i < FC_LEN(node->devices); i++) {
        const FcDevice *device = fc_node_device(node, i);
        if (device->kind == FC_DEVICE_CPU)
            shape_of(&drawing, i);
        drawing.max_links = MAX(drawing.max_links, fc_node_links_of(node, i));
        drawing.max_lanes = MAX(drawing.max_lanes, device->kind == FC_DEVICE_GPU ? device->pcie_lanes : 0);
    }
    if (drawing.max_links > 0)
        fc_drawing_add_box(drawing.picture, FC_LEN(node->devices),
                           node->direct_links->len > 0 ? "direct links between the GPUs" : "scale-up switch",
                           "#e1d5e7", false, false);
    g_autoptr(GArray) top = g_array_append_vals(FC_ARRAY_OF(int32_t), &(int32_t){FC_NONE}, 1);
    draw_below(&drawing, top);
    return g_string_free(g_string_append(drawing.picture, "}\n"), FALSE);
}
