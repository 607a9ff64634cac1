/* Finds the catalogue's GPU from what a driver or the PCI bus calls it. */
#include "base/names.h"
#include "models/model.h"

const FcGpuModel *fc_gpu_by_id(const FcModel *model, const char *id)
{
    for (int32_t i = 0; *id && i < FC_LEN(model->parts[FC_PART_GPU]); i++) {
        const FcGpuModel *gpu = model->parts[FC_PART_GPU]->pdata[i];
        g_auto(GStrv) ids = g_strsplit(gpu->ids, " ", -1);
        if (fc_names_find((const char *const *)ids, id) >= 0)
            return gpu;
    }
    return NULL;
}

const FcGpuModel *fc_gpu_named(const FcModel *model, const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    g_autoptr(GString) words = g_string_new(NULL);
    g_string_printf(words, " %s ", g_strcanon(lower, "abcdefghijklmnopqrstuvwxyz0123456789", ' '));
    g_string_replace(words, " rtx ", " rtx", 0);
    g_string_replace(words, " rtxa", " a", 0);
    /* The NVL models are PCIe cards. */
    g_string_replace(words, " nvl ", " pcie ", 0);
    const FcGpuModel *best = NULL;
    for (int32_t i = 0; i < FC_LEN(model->parts[FC_PART_GPU]); i++) {
        const FcGpuModel *gpu = model->parts[FC_PART_GPU]->pdata[i];
        g_auto(GStrv) parts = g_strsplit(gpu->name, "-", -1);
        bool matches = !gpu->is_generation && (!best || strlen(gpu->name) > strlen(best->name));
        for (char **part = parts; *part && matches; part++) {
            g_autofree char *spaced = g_strconcat(" ", *part, " ", NULL);
            matches = strstr(words->str, spaced) != NULL;
        }
        best = matches ? gpu : best;
    }
    /* A card must not pass for the module of the same chip. */
    return best && strstr(words->str, " pcie ") && !strstr(best->name, "pcie") && best->links > 4 ? NULL : best;
}
