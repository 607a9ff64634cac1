/* `nvidia-smi nvlink -s`: which of each GPU's links are up. Their rate is the catalogue's, since the printed
 * one is often the raw signalling rate. */
#include "base/scan.h"
#include "topologies/inventory/sources.h"

static void count(FcXml *element, const char *attribute)
{
    fc_xml_set(element, attribute, "%d", fc_scanned_count(fc_xml_value(element, attribute)) % INT32_MAX + 1);
}

/* A link that is down is still printed, so fewer lines for the last GPU mean that the text ends early. */
static bool check_end(const FcSource *source, GError **error)
{
    const GPtrArray *gpus = source ? source->items->children : NULL;
    if (!gpus)
        return true;
    const FcXml *last = gpus->pdata[gpus->len - 1];
    if (gpus->len > FC_MOST_NODE_GPUS)
        return fc_fail_at(error, last->origin,
                          "the output is past the limit of 64 GPUs; give each host a file of its own");
    return *fc_xml_value(last, "all_down") ||
           fc_scanned_count(fc_xml_value(last, "listed")) >=
               fc_scanned_count(fc_xml_value(gpus->pdata[0], "listed")) ||
           fc_fail_at(error, last->origin,
                      "the output is cut off: the last GPU lists fewer links than the first; run it again");
}

bool fc_read_smi_nvlinks(FcInventory *inventory, const FcText *text, GError **error)
{
    FcSource *source = NULL;
    FcXml *gpu = NULL;
    for (int32_t i = 0; i < text->count; i++) {
        const FcOrigin origin = fc_text_origin(text, i);
        g_auto(GStrv) heading = fc_scan("^\\s*GPU (\\d+): (.*?) \\(UUID:", text->lines[i]);
        g_auto(GStrv) link =
            gpu ? fc_scan("^\\s*Link \\d+:\\s*(?:([\\d.,]+) GB/s|<inactive>)", text->lines[i]) : NULL;
        if (heading && (!gpu || fc_scanned_count(heading[1]) <= fc_scanned_count(fc_xml_value(gpu, "dev")))) {
            if (!check_end(source, error))
                return false;
            source = fc_inventory_add(inventory, FC_SOURCE_NVLINKS, "nvidia-smi nvlink", origin);
        }
        if (heading) {
            gpu = fc_xml_add(source->items, "gpu");
            gpu->origin = origin;
            fc_xml_set(gpu, "dev", "%s", heading[1]);
            fc_xml_set(gpu, "model", "%s", heading[2]);
            count(source->facts, "gpus");
        } else if (link || (gpu && strcasestr(text->lines[i], "all links are inactive"))) {
            count(gpu, link ? "listed" : "all_down");
            fc_xml_set(gpu, "links", "%d",
                       fc_scanned_count(fc_xml_value(gpu, "links")) % INT32_MAX + (link && *link[1]));
        }
        if (link && *link[1]) {
            count(source->facts, "links");
            fc_xml_set(source->facts, "link_GBps", "%s", link[1]);
        }
    }
    return check_end(source, error);
}
