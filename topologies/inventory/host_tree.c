#include "topologies/inventory/host_tree.h"

#include "base/names.h"
#include "base/scan.h"
#include "topologies/formats/node_xml.h"
#include "topologies/inventory/nic_roles.h"
#include "topologies/preset.h"

typedef struct {
    const FcSource *const *sources;
    FcXml *system;
    GPtrArray *gpus;  /* their <pci>, in the order of nvidia-smi */
    GPtrArray *ports; /* <net> */
    bool uses_all_nics;
} Host;

static FcXml *gpu_of(const Host *host, int32_t index)
{
    return (FcXml *)fc_xml_find(host->gpus->pdata[index], "gpu");
}

static int32_t number_in(const FcXml *element, const char *attribute)
{
    return fc_scanned_count(fc_xml_value(element, attribute));
}

static int32_t item_count(const Host *host, FcSourceRole role)
{
    return host->sources[role] ? FC_LEN(host->sources[role]->items->children) : 0;
}

static const FcXml *item_at(const Host *host, FcSourceRole role, int32_t index)
{
    return fc_xml_child(host->sources[role]->items, index);
}

static void copy_attributes(FcXml *to, const FcXml *from, const char *const *names)
{
    for (; *names; names++) {
        const FcSetting *setting = fc_settings_find(from->attributes, *names);
        if (setting)
            fc_settings_set(to->attributes, *names, setting->value, setting->origin);
    }
}

static void find_devices(const Host *host, FcXml *element)
{
    const bool is_pci = fc_xml_is(element, "pci");
    if (is_pci && !fc_xml_find(element, "gpu") && fc_scan_finds("^0x(03|12)", fc_xml_value(element, "class"))) {
        fc_xml_add(element, "gpu");
        fc_xml_set(host->system, "nvlinks", "unknown");
    }
    if (is_pci && fc_xml_find(element, "gpu"))
        g_ptr_array_add(host->gpus, element);
    if (fc_xml_is(element, "net"))
        g_ptr_array_add(host->ports, element);
    for (int32_t i = 0; i < FC_LEN(element->children); i++)
        find_devices(host, element->children->pdata[i]);
}

static gint by_number(gconstpointer one, gconstpointer other)
{
    const FcXml *a = *(FcXml *const *)one;
    const FcXml *b = *(FcXml *const *)other;
    const int order = fc_names_compare(fc_xml_value(fc_xml_find(a, "gpu"), "dev"),
                                       fc_xml_value(fc_xml_find(b, "gpu"), "dev"));
    return order ? order : g_ascii_strcasecmp(fc_xml_value(a, "busid"), fc_xml_value(b, "busid"));
}

static void mark_assumed(FcXml *element)
{
    if (fc_settings_find(element->attributes, "model")) {
        fc_xml_set(element, "likely", "%s", fc_xml_value(element, "model"));
        fc_settings_remove(element->attributes, "model");
    }
    fc_settings_remove(element->attributes, "sm");
    for (int32_t i = 0; i < FC_LEN(element->children); i++)
        mark_assumed(element->children->pdata[i]);
}

FcXml *fc_host_like(const FcModel *model, const FcNodeModel *preset, int32_t gpus, int32_t nics,
                    bool is_assumed, FcOrigin origin)
{
    FcNodeModel shape = *preset;
    shape.cpus = MAX(MIN(preset->cpus * gpus / preset->gpus, preset->cpus), 1);
    shape.gpus = gpus;
    g_autoptr(FcNode) node = fc_node_from_preset(model, &shape, fc_model_find(model, FC_PART_GPU, preset->gpu));
    fc_node_set_nic_count(node, nics, preset->nic_bytes_per_s);
    FcXml *system = fc_node_to_xml(node, origin);
    if (is_assumed)
        mark_assumed(system);
    return system;
}

static bool is_up(const FcXml *port)
{
    return strcmp(fc_xml_value(port, "state"), "up") == 0;
}

/* NCCL keeps to one link layer. Returns the one whose ports carry more. */
static const char *main_layer(const Host *host)
{
    int64_t lead = 0;
    for (int32_t i = 0; i < item_count(host, FC_SOURCE_ADAPTERS); i++) {
        const FcXml *port = item_at(host, FC_SOURCE_ADAPTERS, i);
        lead += (strcmp(fc_xml_value(port, "link"), "ib") == 0 ? 1 : -1) * (int64_t)number_in(port, "speed");
    }
    return lead >= 0 ? "ib" : "roce";
}

/* With no tree to place them, their rates tell which ports are the GPUs'. */
static GPtrArray *likely_compute_ports(const Host *host, int32_t gpus)
{
    const char *layer = main_layer(host);
    g_autoptr(GArray) rates = FC_ARRAY_OF(double);
    GPtrArray *ports = g_ptr_array_new();
    for (int32_t i = 0; i < item_count(host, FC_SOURCE_ADAPTERS); i++) {
        const FcXml *port = item_at(host, FC_SOURCE_ADAPTERS, i);
        if (strcmp(fc_xml_value(port, "link"), layer) != 0)
            continue;
        g_ptr_array_add(ports, (gpointer)port);
        g_array_append_vals(rates, &(double){number_in(port, "speed")}, 1);
    }
    const double lowest =
        fc_lowest_compute_rate(FC_ITEMS(rates, double), FC_LEN(rates), gpus, host->uses_all_nics);
    for (guint i = ports->len; i-- > 0;)
        if (number_in(ports->pdata[i], "speed") < lowest)
            g_ptr_array_remove_index(ports, i);
    g_ptr_array_set_size(ports, MIN(FC_LEN(ports), FC_MAX_NODE_NICS));
    return ports;
}

/* The number of GPUs, or 0 if no source counts them. */
static int32_t listed_gpus(const Host *host)
{
    const FcSource *query = host->sources[FC_SOURCE_GPUS];
    const int32_t queried = query ? number_in(query->facts, "gpus") : 0;
    return queried > 0 ? queried : item_count(host, FC_SOURCE_NVLINKS);
}

static const char *listed_name(const Host *host)
{
    const char *name =
        item_count(host, FC_SOURCE_GPUS) ? fc_xml_value(item_at(host, FC_SOURCE_GPUS, 0), "model") : "";
    return *name || !item_count(host, FC_SOURCE_NVLINKS)
               ? name
               : fc_xml_value(item_at(host, FC_SOURCE_NVLINKS, 0), "model");
}

static bool make_tree(Host *host, const FcModel *model, const FcNodeModel *preset, FcOrigin origin,
                      GError **error)
{
    const FcGpuModel *named = fc_gpu_named(model, listed_name(host));
    const FcSource *query = host->sources[FC_SOURCE_GPUS];
    if (!preset && query && listed_gpus(host) == 0)
        return fc_fail_at(error, query->origin,
                          "this excerpt names no GPU, only a fabric (status %s, clique %s, cluster UUID %s); "
                          "give the whole output of `nvidia-smi -q`, or add --node",
                          fc_xml_value(query->facts, "status"), fc_xml_value(query->facts, "clique_id"),
                          fc_xml_value(query->facts, "cluster_uuid"));
    const bool has_links =
        item_count(host, FC_SOURCE_NVLINKS) && number_in(item_at(host, FC_SOURCE_NVLINKS, 0), "listed") > 0;
    const FcNodeModel *like =
        preset  ? preset
        : named ? fc_model_usual_node(model, named)
                : fc_model_find(model, FC_PART_NODE, *listed_name(host) && !has_links ? "l40s" : "h100");
    const int32_t gpus = preset && !query    ? MAX(listed_gpus(host), like->gpus)
                         : listed_gpus(host) ? listed_gpus(host)
                                             : like->gpus;
    g_autoptr(GPtrArray) ports = likely_compute_ports(host, gpus);
    host->system =
        fc_host_like(model, like, gpus, preset && !ports->len ? like->nics : FC_LEN(ports), !preset, origin);
    if (!preset)
        fc_tree_assume(host->system,
                       "the PCIe tree is not listed; assumed that of the usual %s server. Add `nvidia-smi topo "
                       "-m`, or give --node",
                       like->name);
    find_devices(host, host->system);
    for (int32_t i = 0; ports->len > 0 && i < FC_LEN(host->ports); i++)
        fc_xml_set(host->ports->pdata[i], "name", "%s",
                   fc_xml_value(ports->pdata[number_in(host->ports->pdata[i], "dev")], "name"));
    return true;
}

/* On a switch every peer shows all of a GPU's links, so the row adds up to more than it has. */
static bool is_switched(const Host *host)
{
    enum {
        MAX_LINKS = 18
    };
    const int32_t listed =
        item_count(host, FC_SOURCE_NVLINKS) ? number_in(item_at(host, FC_SOURCE_NVLINKS, 0), "listed") : 0;
    bool is_found = false;
    for (int32_t i = 0; i < item_count(host, FC_SOURCE_MATRIX); i++) {
        const FcXml *row = item_at(host, FC_SOURCE_MATRIX, i);
        int32_t sum = 0;
        for (int32_t j = 0; j < FC_LEN(row->children); j++) {
            sum += number_in(fc_xml_child(row, j), "count");
            is_found |= number_in(fc_xml_child(row, j), "count") == MAX_LINKS;
        }
        is_found |= sum > (listed ? listed : MAX_LINKS);
    }
    return is_found;
}

static void link_gpus(const Host *host)
{
    const FcSource *matrix = host->sources[FC_SOURCE_MATRIX];
    bool has_links = !matrix || fc_settings_find(matrix->tree->attributes, "nvlinks");
    for (int32_t i = 0; i < FC_LEN(host->gpus); i++)
        has_links |= fc_xml_find(gpu_of(host, i), "nvlink") || fc_xml_find(gpu_of(host, i), "xgmi");
    if (has_links)
        return;
    const bool has_switch = is_switched(host);
    fc_settings_remove(host->system->attributes, "nvlinks");
    for (int32_t i = 0; i < FC_LEN(host->gpus); i++) {
        const FcXml *row = item_at(host, FC_SOURCE_MATRIX, i);
        int32_t max_links = 0;
        for (int32_t j = 0; j < FC_LEN(row->children); j++) {
            const FcXml *peer = fc_xml_child(row, j);
            max_links = MAX(max_links, number_in(peer, "count"));
            if (!has_switch)
                fc_xml_add_nvlink(gpu_of(host, i),
                                  fc_xml_value(host->gpus->pdata[number_in(peer, "dev")], "busid"),
                                  number_in(peer, "count"), "0x030200");
        }
        if (has_switch && max_links > 0)
            fc_xml_add_nvlink(gpu_of(host, i), "", max_links, "0x068000");
    }
}

static bool is_on_bus(const Host *host, const FcXml *pci)
{
    enum {
        BUS_ID_LENGTH = 12 /* nvidia-smi writes four more zeros in front */
    };
    for (int32_t i = 0; i < item_count(host, FC_SOURCE_GPUS); i++) {
        const char *id = fc_xml_value(item_at(host, FC_SOURCE_GPUS, i), "busid");
        if (strlen(id) >= BUS_ID_LENGTH &&
            g_ascii_strcasecmp(id + strlen(id) - BUS_ID_LENGTH, fc_xml_value(pci, "busid")) == 0)
            return true;
    }
    return false;
}

static FcXml *parent_of(FcXml *root, const FcXml *element)
{
    FcXml *parent = g_ptr_array_find(root->children, element, NULL) ? root : NULL;
    for (int32_t i = 0; !parent && i < FC_LEN(root->children); i++)
        parent = parent_of(root->children->pdata[i], element);
    return parent;
}

/* In a container, or after a GPU has failed, the driver lists fewer than the bus has. */
static void drop_unseen_gpus(const Host *host)
{
    int32_t seen = 0;
    for (int32_t i = 0; i < FC_LEN(host->gpus); i++)
        seen += is_on_bus(host, host->gpus->pdata[i]);
    for (guint i = host->gpus->len; seen > 0 && seen == item_count(host, FC_SOURCE_GPUS) && i-- > 0;) {
        FcXml *pci = host->gpus->pdata[i];
        if (is_on_bus(host, pci) || pci->children->len > 1 || fc_xml_find(fc_xml_child(pci, 0), "net"))
            continue;
        fc_tree_assume(host->system,
                       "the driver does not list the GPU at %s; assumed to be hidden or dead, and left out",
                       fc_xml_value(pci, "busid"));
        g_ptr_array_remove(parent_of(host->system, pci)->children, g_ptr_array_remove_index(host->gpus, i));
    }
}

static bool check_count(const Host *host, FcSourceRole role, int32_t count, GError **error)
{
    return count == FC_LEN(host->gpus) || (count < FC_LEN(host->gpus) && role == FC_SOURCE_NVLINKS) ||
           fc_fail_at(
               error, host->sources[role]->origin,
               "this lists %d GPUs, and %s has %d; give files of one host, taken while all its GPUs answer",
               count, host->system->origin.file, FC_LEN(host->gpus));
}

static void describe_gpu(const Host *host, int32_t index, const FcXml *item)
{
    FcXml *gpu = gpu_of(host, index);
    copy_attributes(gpu, item, FC_NAMES("model", "links", "cluster_uuid", "clique_id", "fabric"));
    fc_pci_set_link(host->gpus->pdata[index], number_in(item, "generation"), MIN(number_in(item, "lanes"), 32));
}

static bool describe_gpus(const Host *host, GError **error)
{
    const FcSource *query = host->sources[FC_SOURCE_GPUS];
    const int32_t queried = item_count(host, FC_SOURCE_GPUS);
    /* An excerpt of one fabric section holds for every GPU. */
    const bool is_for_all = queried == 1 && number_in(query->facts, "gpus") == 0;
    const int32_t linked = item_count(host, FC_SOURCE_NVLINKS);
    if ((query && !is_for_all && !check_count(host, FC_SOURCE_GPUS, queried, error)) ||
        (linked && !check_count(host, FC_SOURCE_NVLINKS, linked, error)) ||
        (host->sources[FC_SOURCE_MATRIX] &&
         !check_count(host, FC_SOURCE_MATRIX, item_count(host, FC_SOURCE_MATRIX), error)))
        return false;
    link_gpus(host);
    for (int32_t i = 0; i < linked; i++) {
        const FcXml *item = item_at(host, FC_SOURCE_NVLINKS, i);
        const int32_t index =
            linked == FC_LEN(host->gpus) ? i : MIN(number_in(item, "dev"), FC_LEN(host->gpus) - 1);
        describe_gpu(host, index, item);
    }
    for (int32_t i = 0; i < FC_LEN(host->gpus); i++) {
        if (query)
            describe_gpu(host, i, item_at(host, FC_SOURCE_GPUS, is_for_all ? 0 : i));
        if (*listed_name(host) && !*fc_xml_value(gpu_of(host, i), "model"))
            fc_xml_set(gpu_of(host, i), "model", "%s", listed_name(host));
    }
    return true;
}

/* A matrix without its legend calls the adapters NIC0, NIC1 and so on, in the order of ibstat. */
static FcXml *find_port(const Host *host, int32_t index, bool *is_taken)
{
    const char *name = fc_xml_value(item_at(host, FC_SOURCE_ADAPTERS, index), "name");
    g_autofree char *label = g_strdup_printf("NIC%d", index);
    for (int32_t i = 0; i < FC_LEN(host->ports); i++) {
        const char *own = fc_xml_value(host->ports->pdata[i], "name");
        if (!is_taken[i] && (g_ascii_strcasecmp(own, name) == 0 ||
                             (g_ascii_strcasecmp(own, label) == 0 &&
                              item_count(host, FC_SOURCE_ADAPTERS) == FC_LEN(host->ports)))) {
            is_taken[i] = true;
            return host->ports->pdata[i];
        }
    }
    return NULL;
}

/* Where the tree lists no NICs, the likely compute ports are spread evenly beside the GPUs. */
static void place_ports(const Host *host)
{
    g_autoptr(GPtrArray) ports = likely_compute_ports(host, FC_LEN(host->gpus));
    for (int32_t i = 0; i < FC_LEN(ports); i++) {
        const FcXml *gpu = host->gpus->pdata[i * FC_LEN(host->gpus) / FC_LEN(ports)];
        FcXml *pci = fc_xml_add(parent_of(host->system, gpu), "pci");
        fc_xml_set(pci, "busid", "%s", fc_invented_bus_id(FC_MAX_NODE_DEVICES + i).text);
        fc_xml_set(pci, "class", "0x020700");
        FcXml *port = fc_xml_add(fc_xml_add(pci, "nic"), "net");
        fc_xml_set(port, "dev", "%d", i);
        copy_attributes(port, ports->pdata[i], FC_NAMES("name"));
        g_ptr_array_add(host->ports, port);
    }
    if (ports->len > 0)
        fc_tree_assume(
            host->system,
            "no file places the NICs; assumed them spread evenly beside the GPUs. Add `lstopo --of xml`");
}

static bool describe_ports(const Host *host, GError **error)
{
    const FcSource *source = host->sources[FC_SOURCE_ADAPTERS];
    FcXml *cpu = (FcXml *)fc_xml_find(host->system, "cpu");
    const char *layer = main_layer(host);
    if (host->ports->len == 0 && host->gpus->len > 0)
        place_ports(host);
    g_autofree bool *is_taken = FC_NEW(bool, host->ports->len);
    int32_t serving = 0;
    for (int32_t i = 0; cpu && i < item_count(host, FC_SOURCE_ADAPTERS); i++) {
        const FcXml *item = item_at(host, FC_SOURCE_ADAPTERS, i);
        FcXml *port = find_port(host, i, is_taken);
        const bool serves = (port || host->ports->len == 0) && strcmp(fc_xml_value(item, "link"), layer) == 0;
        port = port ? port : fc_xml_add(fc_xml_add(cpu, "nic"), "net");
        copy_attributes(port, item, FC_NAMES("name", "speed", "state", "link"));
        if (!serves)
            fc_xml_set(port, "net", "0");
        serving += serves && is_up(item);
    }
    return !source || serving > 0 ||
           fc_fail_at(error, source->origin,
                      "the node lacks an active RDMA port that %s; bring one up (is a subnet manager "
                      "running?), or leave this file out",
                      host->system->origin.file == source->origin.file ? "could carry collectives"
                                                                       : "its other files name too");
}

FcXml *fc_host_describe(const FcSource *const *sources, const FcModel *model, const FcNodeModel *preset,
                        bool uses_all_nics, GError **error)
{
    g_autoptr(GPtrArray) gpus = g_ptr_array_new();
    g_autoptr(GPtrArray) ports = g_ptr_array_new();
    Host host = {sources, NULL, gpus, ports, uses_all_nics};
    FcSourceRole best = FC_SOURCE_NCCL;
    while (!sources[best])
        best++;
    if (sources[best]->tree) {
        host.system = fc_xml_copy(sources[best]->tree);
        find_devices(&host, host.system);
    } else if (!make_tree(&host, model, preset, sources[best]->origin, error)) {
        return NULL;
    }
    g_autoptr(FcXml) system = host.system;
    g_ptr_array_sort(gpus, by_number);
    drop_unseen_gpus(&host);
    if (!describe_gpus(&host, error) || !describe_ports(&host, error))
        return NULL;
    if (sources[best]->tree)
        fc_set_storage_nics_aside(system);
    return g_steal_pointer(&system);
}
