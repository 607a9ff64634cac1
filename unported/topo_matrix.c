#include "base/units.h"
#include "report/table.h"
#include "cli/topo.h"

static int32_t device_of(const FcNodeType *type, int32_t index)
{
    return index < type->gpu_count ? type->gpus[index].device : type->nics[index - type->gpu_count].device;
}

static FcShortText label_of(const FcNodeType *type, int32_t index)
{
    FcShortText label;
    g_snprintf(label.text, sizeof label.text, index < type->gpu_count ? "GPU%d" : "NIC%d",
               index < type->gpu_count ? index : index - type->gpu_count);
    return label;
}

/* The device on its way up that hangs straight off a CPU. */
static const FcDevice *top_of(const FcNode *node, int32_t device)
{
    while (fc_node_device(node, fc_node_device(node, device)->parent)->kind != FC_DEVICE_CPU)
        device = fc_node_device(node, device)->parent;
    return fc_node_device(node, device);
}

/* This is the hardware, whatever NCCL makes of it: no relay and no staging shows. */
static FcShortText cell_of(const FcNodeType *type, int32_t row, int32_t column)
{
    const FcNode *node = type->node;
    const int32_t ends[] = {device_of(type, row), device_of(type, column)};
    const FcDevice *from = fc_node_device(node, ends[0]);
    const FcDevice *to = fc_node_device(node, ends[1]);
    const FcDevice *tops[] = {top_of(node, ends[0]), top_of(node, ends[1])};
    int32_t links = MIN(from->gpu.switch_links, to->gpu.switch_links);
    for (int32_t i = 0; i < FC_LEN(node->direct_links); i++) {
        const FcDirectLink *link = &FC_ITEMS(node->direct_links, FcDirectLink)[i];
        links += link->from == ends[0] && link->to == ends[1] ? link->count : 0;
    }
    const char *path = tops[0] == tops[1]                   ? (from->parent == to->parent ? "PIX" : "PXB")
                       : tops[0]->parent != tops[1]->parent ? "SYS"
                       : tops[0]->host_bridge > 0 && tops[0]->host_bridge == tops[1]->host_bridge ? "PHB"
                                                                                                  : "NODE";
    FcShortText cell;
    if (links > 0 && row != column)
        g_snprintf(cell.text, sizeof cell.text, "NV%d", links);
    else
        g_strlcpy(cell.text, row == column ? "X" : path, sizeof cell.text);
    return cell;
}

void fc_topo_print_matrix(FcInvocation *invocation, const FcNodeType *type)
{
    const int32_t count = type->gpu_count + type->nic_count;
    const bool is_csv = invocation->format == FC_FORMAT_CSV;
    g_autofree int32_t *numbers = fc_node_numbers(type->node);
    g_autoptr(GString) text = g_string_new(is_csv ? "device" : "");
    json_t *labels = json_array();
    json_t *rows = json_array();
    for (int32_t i = 0; i < count; i++) {
        g_string_append_printf(text, "\t%s", label_of(type, i).text);
        json_array_append_new(labels, json_string(label_of(type, i).text));
    }
    g_string_append(text, is_csv ? "\n" : "\tCPU Affinity\tNUMA Affinity\n");
    for (int32_t row = 0; row < count; row++) {
        json_t *cells = json_array();
        g_string_append(text, label_of(type, row).text);
        for (int32_t column = 0; column < count; column++) {
            g_string_append_printf(text, row == column && !is_csv ? "\t %s " : "\t%s",
                                   cell_of(type, row, column).text);
            json_array_append_new(cells, json_string(cell_of(type, row, column).text));
        }
        if (row < type->gpu_count && !is_csv)
            g_string_append_printf(text, "\tN/A\t\t%d",
                                   numbers[fc_node_cpu_of(type->node, device_of(type, row))]);
        g_string_append_c(text, '\n');
        json_array_append_new(rows, cells);
    }
    json_object_set_new(invocation->json, "matrix", json_pack("{s:o, s:o}", "devices", labels, "rows", rows));
    g_string_assign(invocation->text, is_csv ? g_strdelimit(text->str, "\t", ',') : text->str);
    if (type->nic_count > 0)
        fc_print_heading(invocation, "NIC Legend:");
    for (int32_t nic = 0; nic < type->nic_count; nic++)
        fc_print_line(invocation, "  NIC%d: %s", nic, fc_type_nic(type, nic)->ports);
}
