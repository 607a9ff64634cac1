#include "study/topo/matrix.h"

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

/* The device, or the PCIe switch above it, that is attached directly to a CPU. */
static const FcDevice *top_of(const FcNode *node, int32_t device)
{
    while (fc_node_device(node, fc_node_device(node, device)->parent)->kind != FC_DEVICE_CPU)
        device = fc_node_device(node, device)->parent;
    return fc_node_device(node, device);
}

/* This is the hardware, whatever NCCL makes of it: no relay and no staging shows. */
static FcShortText path_between(const FcNodeType *type, int32_t row, int32_t column)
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

FcPathMatrix fc_path_matrix(const FcNodeType *type)
{
    const int32_t count = type->gpu_count + type->nic_count;
    const FcPathMatrix matrix = {count, FC_NEW(FcShortText, count),
                                 FC_NEW(FcShortText, (size_t)count * (size_t)count)};
    for (int32_t row = 0; row < count; row++) {
        matrix.labels[row] = label_of(type, row);
        for (int32_t column = 0; column < count; column++)
            matrix.paths[row * count + column] = path_between(type, row, column);
    }
    return matrix;
}

void fc_path_matrix_clear(FcPathMatrix *matrix)
{
    g_free(matrix->labels);
    g_free(matrix->paths);
}
