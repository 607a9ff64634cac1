/* `ibstat`: each RDMA port's state, rate and link layer. */
#include "base/scan.h"
#include "topologies/inventory/readers.h"

typedef struct {
    FcSource *source;
    GHashTable *adapters;
    GPtrArray *rates;
    GPtrArray *layers;
    int32_t active;
} Reader;

/* Up to FDR, but for FDR10 and Ethernet, the printed rate includes the line coding. */
static double payload_gbps(double printed, bool is_payload)
{
    if (is_payload || printed > 56 || printed == 25 || printed == 50)
        return printed;
    return printed == 56 || printed == 28 || printed == 14 ? printed / 14 * 14.0625 * 64 / 66 : printed * 0.8;
}

static bool finish(Reader *reader, GError **error)
{
    FcSource *source = reader->source;
    for (int32_t i = 0; source && i < FC_LEN(source->items->children); i++) {
        FcXml *port = source->items->children->pdata[i];
        const double printed = g_ascii_strtod(fc_xml_value(port, "rate"), NULL);
        const bool is_active = g_ascii_strcasecmp(fc_xml_value(port, "state"), "Active") == 0;
        const bool is_ethernet = g_ascii_strcasecmp(fc_xml_value(port, "link layer"), "Ethernet") == 0;
        if (!*fc_xml_value(port, "link layer") || (is_active && !(printed > 0 && printed < 1e6)))
            return fc_fail_cut_off(
                error, port->origin,
                "this port of %s lacks its Rate or Link layer; the output is cut off, so run ibstat again",
                fc_xml_value(port, "name"));
        g_ptr_array_add(reader->rates, g_strdup(fc_xml_value(port, "rate")));
        g_ptr_array_add(reader->layers, g_strdup(fc_xml_value(port, "link layer")));
        reader->active += is_active;
        fc_xml_set(port, "state", is_active ? "up" : "down");
        fc_xml_set(port, "link", is_ethernet ? "roce" : "ib");
        if (is_active)
            fc_xml_set(port, "speed", "%.0f",
                       1000 * payload_gbps(printed, is_ethernet || *fc_xml_value(port, "fdr10")));
    }
    if (source) {
        fc_xml_set(source->facts, "cas", "%u", g_hash_table_size(reader->adapters));
        fc_xml_set(source->facts, "active_ports", "%d", reader->active);
        fc_source_count_words(source, "rates", reader->rates);
        fc_source_count_words(source, "link_layers", reader->layers);
    }
    g_hash_table_remove_all(reader->adapters);
    g_ptr_array_set_size(reader->rates, 0);
    g_ptr_array_set_size(reader->layers, 0);
    reader->active = 0;
    return !source || (source->items->children->len > 0 && source->items->children->len <= 1024) ||
           fc_fail_at(error, source->origin, "the output lists no port, or more than 1,024; run ibstat again");
}

static bool read_ibstat(FcInventory *inventory, const FcText *text, GError **error)
{
    g_autoptr(GHashTable) adapters = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) rates = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GPtrArray) layers = g_ptr_array_new_with_free_func(g_free);
    Reader reader = {NULL, adapters, rates, layers, 0};
    g_autofree char *adapter = NULL;
    FcXml *port = NULL;
    for (int32_t i = 0; i < text->count; i++) {
        g_auto(GStrv) heading = fc_scan("^\\s*CA '([^']+)'", text->lines[i]);
        g_auto(GStrv) field =
            adapter
                ? fc_scan("^\\s*(Port \\d+|State|Rate|Link layer):\\s*(\\S*)( \\(FDR10\\))?", text->lines[i])
                : NULL;
        /* An adapter that comes again is another host's. */
        if (heading && (!reader.source || g_hash_table_contains(adapters, heading[1]))) {
            if (!finish(&reader, error))
                return false;
            reader.source = fc_inventory_add(inventory, FC_SOURCE_ADAPTERS, "ibstat", fc_text_origin(text, i));
        }
        if (heading) {
            g_hash_table_add(adapters, g_strdup(heading[1]));
            g_free(adapter);
            adapter = g_strdup(heading[1]);
            port = NULL;
        } else if (field && g_ascii_toupper(field[1][0]) == 'P') {
            port = fc_xml_add(reader.source->items, "net");
            port->origin = fc_text_origin(text, i);
            fc_xml_set(port, "name", "%s", adapter);
        } else if (field && port) {
            g_autofree char *key = g_ascii_strdown(field[1], -1);
            fc_xml_set(port, key, "%s", field[2]);
            if (*field[3])
                fc_xml_set(port, "fdr10", "1");
        }
    }
    if (adapter && !port)
        return fc_fail_cut_off(error, fc_text_origin(text, text->count - 1),
                               "%s lists no port; the output is cut off, so run ibstat again", adapter);
    return finish(&reader, error);
}

const FcInventoryReader fc_reader_ibstat = {.marks = {"CA '"}, .read = read_ibstat};
