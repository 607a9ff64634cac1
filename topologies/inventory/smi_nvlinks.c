/* `nvidia-smi nvlink -s`: which of each GPU's links are up. Their rate is the catalogue's, since the printed
 * one is often the raw signalling rate; a slower link counts as its share of one. */
#include "base/scan.h"
#include "topologies/inventory/readers.h"

/* A link that is down is still printed, so fewer lines for the last GPU mean that the text ends early. */
static bool check_end(const FcSource *source, GError **error)
{
    const GPtrArray *gpus = source ? source->items->children : NULL;
    if (!gpus)
        return true;
    const FcXml *last = gpus->pdata[gpus->len - 1];
    if (gpus->len > FC_MAX_NODE_GPUS)
        return fc_fail_at(error, last->origin,
                          "the output is past the limit of 64 GPUs; give each host a file of its own");
    return *fc_xml_value(last, "all_down") ||
           fc_scanned_count(fc_xml_value(last, "listed")) >=
               fc_scanned_count(fc_xml_value(gpus->pdata[0], "listed")) ||
           fc_fail_cut_off(
               error, last->origin,
               "the output is cut off: the last GPU lists fewer links than the first; run it again");
}

#define LINK "^\\s*Link \\d+:\\s*(?:([\\d.,]{1,9}) GB/s|<inactive>)"

static double rate_of(char *text)
{
    return g_ascii_strtod(g_strdelimit(text, ",", '.'), NULL);
}

static double fastest_link(const FcText *text)
{
    double max_gbs = 0;
    for (int32_t i = 0; i < text->count; i++) {
        g_auto(GStrv) link = fc_scan(LINK, text->lines[i]);
        max_gbs = link ? MAX(max_gbs, rate_of(link[1])) : max_gbs;
    }
    return max_gbs;
}

static bool read_smi_nvlinks(FcInventory *inventory, const FcText *text, GError **error)
{
    const double full_gbs = fastest_link(text);
    FcSource *source = NULL;
    FcXml *gpu = NULL;
    double links = 0;
    for (int32_t i = 0; i < text->count; i++) {
        if (!fc_check_not_cancelled(error))
            return false;
        const FcOrigin origin = fc_text_origin(text, i);
        g_auto(GStrv) link = gpu ? fc_scan(LINK, text->lines[i]) : NULL;
        if (link && *link[1]) {
            fc_xml_count(source->facts, "links");
            fc_xml_set(source->facts, "link_GBps", "%s", link[1]);
            const bool is_slow = rate_of(link[1]) < 0.9 * full_gbs;
            links += is_slow ? rate_of(link[1]) / full_gbs : 1;
            if (is_slow)
                fc_warn_at(
                    inventory->warnings, gpu->origin,
                    "this GPU has links of %s GB/s where others have %g; each counts as that share of a link",
                    link[1], full_gbs);
        }
        if (link || (gpu && strcasestr(text->lines[i], "all links are inactive"))) {
            fc_xml_count(gpu, link ? "listed" : "all_down");
            fc_xml_set(gpu, "links", "%d", (int32_t)(links + 1e-6));
        }
        /* Where files were joined, a heading may follow a link on its line. */
        g_auto(GStrv) heading = fc_scan("(?:^\\s*|GB/s|<inactive>)GPU (\\d+): (.*?) \\(UUID:", text->lines[i]);
        if (!heading)
            continue;
        if (!gpu || fc_scanned_count(heading[1]) <= fc_scanned_count(fc_xml_value(gpu, "dev"))) {
            if (!check_end(source, error))
                return false;
            source = fc_inventory_add(inventory, FC_SOURCE_NVLINKS, "nvidia-smi nvlink", origin);
        }
        gpu = fc_xml_add(source->items, "gpu");
        gpu->origin = origin;
        links = 0;
        fc_xml_set(gpu, "dev", "%s", heading[1]);
        fc_xml_set(gpu, "model", "%s", heading[2]);
        fc_xml_count(source->facts, "gpus");
    }
    return check_end(source, error);
}

const FcInventoryReader fc_reader_smi_nvlinks = {.marks = {"(UUID:"}, .read = read_smi_nvlinks};
