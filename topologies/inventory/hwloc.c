/* hwloc's XML, versions 1 to 3, as NCCL's tree. */
#include <math.h>

#include "base/scan.h"
#include "base/text.h"
#include "base/units.h"
#include "topologies/formats/node_xml.h"
#include "topologies/inventory/readers.h"

typedef struct {
    FcSource *source;
    const FcModel *model;
    bool has_type_masks;  /* version 3 */
    GPtrArray *cpus;      /* <cpu> */
    GPtrArray *gpus;      /* their <pci> */
    GPtrArray *links;     /* every <pci>; a speed that is known is in "gbs" until the end */
    GHashTable *by_index; /* gp_index to a GPU's <pci>, or to the object of a switch or package */
    FcSettings *infos;    /* the first of each name */
} Reader;

/* Where an object is. */
typedef struct {
    int32_t numa;
    int32_t host_bridge;
    int32_t bridges;     /* PCI bridges above it: a root port, then two for each switch */
    GPtrArray *switches; /* their objects; each becomes a <pci> when a device needs it */
    GPtrArray *made;
} Place;

static bool has_type(const FcXml *object, const char *type)
{
    return fc_xml_is(object, "object") && g_ascii_strcasecmp(fc_xml_value(object, "type"), type) == 0;
}

static const char *info_of(const FcXml *object, const char *name)
{
    for (int32_t i = 0; i < FC_LEN(object->children); i++)
        if (fc_xml_is(fc_xml_child(object, i), "info") &&
            strcmp(fc_xml_value(fc_xml_child(object, i), "name"), name) == 0)
            return fc_xml_value(fc_xml_child(object, i), "value");
    return "";
}

/* Of a set written as 32-bit words, the highest first; FC_NONE if it is empty. */
static int32_t lowest_bit(const char *set)
{
    g_auto(GStrv) words = g_strsplit(set, ",", 64);
    const int32_t length = (int32_t)g_strv_length(words);
    for (int32_t i = 0; i < length; i++) {
        const uint32_t bits = (uint32_t)g_ascii_strtoull(words[length - 1 - i], NULL, 16);
        if (bits)
            return 32 * i + g_bit_nth_lsf(bits, -1);
    }
    return FC_NONE;
}

static FcXml *cpu_of(const Reader *reader, int32_t numa)
{
    for (int32_t i = 0; i < FC_LEN(reader->cpus); i++)
        if (fc_scanned_count(fc_xml_value(reader->cpus->pdata[i], "numaid")) == numa || i == FC_MAX_NODE_CPUS)
            return reader->cpus->pdata[i];
    FcXml *cpu = fc_xml_add(reader->source->tree, "cpu");
    fc_xml_set(cpu, "numaid", "%d", numa);
    g_ptr_array_add(reader->cpus, cpu);
    return cpu;
}

static FcXml *add_pci(const Reader *reader, FcXml *parent, const FcXml *object, const Place *place)
{
    g_auto(GStrv) type =
        fc_scan("^(\\w+) \\[(\\w+):(\\w+)\\] \\[(\\w+):(\\w+)\\]", fc_xml_value(object, "pci_type"));
    static const char *const names[] = {
        NULL, "class", "vendor", "device", "subsystem_vendor", "subsystem_device"};
    FcXml *pci = fc_xml_add(parent, "pci");
    pci->origin = object->origin;
    fc_xml_set(pci, "busid", "%s", fc_xml_value(object, "pci_busid"));
    for (int32_t i = 1; type && i < FC_COUNT(names); i++)
        fc_xml_set(pci, names[i], "0x%s%s", type[i], i == 1 ? "00" : "");
    if (fc_xml_is(parent, "cpu"))
        fc_xml_set(pci, "host_bridge", "%d", place->host_bridge);
    fc_xml_set(pci, "gbs", "%s", fc_xml_value(object, "pci_link_speed"));
    g_ptr_array_add(reader->links, pci);
    return pci;
}

static FcXml *holder_of(const Reader *reader, const Place *place)
{
    FcXml *holder = cpu_of(reader, MAX(place->numa, 0));
    for (int32_t i = 0; i < FC_LEN(place->switches); i++) {
        if (!place->made->pdata[i])
            place->made->pdata[i] = add_pci(reader, holder, place->switches->pdata[i], place);
        holder = place->made->pdata[i];
    }
    return holder;
}

static void read_gpu(const Reader *reader, const FcXml *object, const Place *place)
{
    FcXml *pci = add_pci(reader, holder_of(reader, place), object, place);
    FcXml *gpu = fc_xml_add(pci, "gpu");
    g_ptr_array_add(reader->gpus, pci);
    g_hash_table_insert(reader->by_index, (gpointer)fc_xml_value(object, "gp_index"), pci);
    for (int32_t i = 0; i < FC_LEN(object->children); i++) {
        const FcXml *device = fc_xml_child(object, i);
        g_hash_table_insert(reader->by_index, (gpointer)fc_xml_value(device, "gp_index"), pci);
        if (*info_of(device, "GPUModel") && !*fc_xml_value(gpu, "model"))
            fc_xml_set(gpu, "model", "%s", info_of(device, "GPUModel"));
    }
    if (!*fc_xml_value(gpu, "model") && *info_of(object, "PCIDevice"))
        fc_xml_set(gpu, "model", "%s", info_of(object, "PCIDevice"));
    fc_xml_count(reader->source->facts, "gpus");
}

/* The functions of one card are one adapter, as NCCL has it. */
static FcXml *nic_of(const Reader *reader, const FcXml *object, const Place *place)
{
    FcXml *holder = holder_of(reader, place);
    const char *bus_id = fc_xml_value(object, "pci_busid");
    const FcXml *last = holder->children->len ? fc_xml_child(holder, FC_LEN(holder->children) - 1) : NULL;
    if (last && fc_xml_find(last, "nic") &&
        strncmp(fc_xml_value(last, "busid"), bus_id, strcspn(bus_id, ".") + 1) == 0)
        return (FcXml *)fc_xml_find(last, "nic");
    return fc_xml_add(add_pci(reader, holder, object, place), "nic");
}

static void read_nic(const Reader *reader, const FcXml *object, const Place *place)
{
    const bool is_slingshot = strstr(fc_xml_value(object, "pci_type"), "[17db:") != NULL;
    const FcXml *interface = NULL;
    bool has_rdma = false;
    for (int32_t i = 0; i < FC_LEN(object->children); i++) {
        const FcXml *device = fc_xml_child(object, i);
        const int32_t type = fc_scanned_count(fc_xml_value(device, "osdev_type"));
        interface = !interface && (reader->has_type_masks ? type & 16 : type == 2) ? device : interface;
        if (!(reader->has_type_masks ? type & 32 : type == 3))
            continue;
        FcXml *port = fc_xml_add(nic_of(reader, object, place), "net");
        fc_xml_set(port, "name", "%s", fc_xml_value(device, "name"));
        fc_xml_set(port, "gdr", "1");
        if (*info_of(device, "Port1State") && strcmp(info_of(device, "Port1State"), "4") != 0)
            fc_xml_set(port, "state", "down");
        if (g_str_has_prefix(fc_xml_value(object, "pci_type"), "0200") &&
            !strstr(fc_xml_value(object, "pci_type"), ":efa"))
            fc_xml_set(port, "link", "roce");
        has_rdma =
            fc_xml_count(reader->source->facts,
                         strstr(fc_xml_value(object, "pci_type"), ":efa") ? "efa_devices" : "rdma_devices");
    }
    if (has_rdma || !interface)
        return;
    FcXml *port = fc_xml_add(nic_of(reader, object, place), "net");
    fc_xml_set(port, "name", "%s", fc_xml_value(interface, "name"));
    fc_xml_set(port, is_slingshot ? "link" : "gdr", is_slingshot ? "slingshot" : "0");
}

static void read_object(const Reader *reader, const FcXml *object, Place place)
{
    const char *type = fc_xml_value(object, "pci_type");
    const guint switches = place.switches->len;
    place.numa = *fc_xml_value(object, "nodeset") ? lowest_bit(fc_xml_value(object, "nodeset")) : place.numa;
    if (fc_xml_is(object, "info") && !fc_settings_find(reader->infos, fc_xml_value(object, "name")) &&
        fc_scan_finds("^(CPU|Architecture)", fc_xml_value(object, "name")))
        fc_settings_set(reader->infos, fc_xml_value(object, "name"), fc_xml_value(object, "value"),
                        object->origin);
    if (has_type(object, "Package") || has_type(object, "Socket")) {
        fc_xml_count(reader->source->facts, "packages");
        g_hash_table_insert(reader->by_index, (gpointer)fc_xml_value(object, "gp_index"), (gpointer)object);
    } else if (has_type(object, "NUMANode")) {
        fc_xml_count(reader->source->facts, "numa_nodes");
        if (lowest_bit(fc_xml_value(object, "cpuset")) != FC_NONE && !*fc_xml_value(object, "subtype"))
            cpu_of(reader, MAX(place.numa, 0));
    } else if (has_type(object, "Bridge") && !*type) {
        place.host_bridge = fc_xml_count(reader->source->facts, "host_bridges");
    } else if (has_type(object, "Bridge") && place.bridges++ % 2 == 1) {
        g_ptr_array_add(place.switches, (gpointer)object);
        g_ptr_array_add(place.made, NULL);
    } else if (g_ascii_strcasecmp(fc_xml_value(object, "subtype"), "NVSwitch") == 0) {
        fc_xml_count(reader->source->facts, "nvswitches");
        g_hash_table_insert(reader->by_index, (gpointer)fc_xml_value(object, "gp_index"), (gpointer)object);
    } else if (has_type(object, "PCIDev") && fc_scan_finds("^(03..|1200) \\[(10de|1002):", type)) {
        read_gpu(reader, object, &place);
    } else if (has_type(object, "PCIDev") && fc_scan_finds("^020[07]", type)) {
        read_nic(reader, object, &place);
    }
    for (int32_t i = 0; i < FC_LEN(object->children); i++)
        read_object(reader, fc_xml_child(object, i), place);
    g_ptr_array_set_size(place.switches, (gint)switches);
    g_ptr_array_set_size(place.made, (gint)switches);
}

/* The file gives only the product of speed and width. The generation is the one at which the fastest link has
 * 16 lanes; a link at the speeds of PCIe 1 and 2 is taken for an idle one, and left unknown. */
static void infer_pcie_links(const Reader *reader)
{
    double fastest = 0;
    for (int32_t i = 0; i < FC_LEN(reader->links); i++)
        fastest = MAX(fastest, FC_GBS * g_ascii_strtod(fc_xml_value(reader->links->pdata[i], "gbs"), NULL));
    int32_t generation = 3;
    while (generation < 7 && fc_pcie_bytes_per_s(generation, 16) < 0.9 * fastest)
        generation++;
    for (int32_t i = 0; i < FC_LEN(reader->links); i++) {
        FcXml *pci = reader->links->pdata[i];
        const double gbs = g_ascii_strtod(fc_xml_value(pci, "gbs"), NULL);
        const double lanes = round(gbs * FC_GBS / fc_pcie_bytes_per_s(generation, 1));
        if (lanes >= 1 && lanes <= 32 && fmod(gbs, 0.25) != 0)
            fc_pci_set_link(pci, generation, fc_power_of_two_from((int32_t)(lanes * 0.9)));
        fc_settings_remove(pci->attributes, "gbs");
    }
}

static void describe_cpus(const Reader *reader)
{
    const char *model = fc_settings_text(reader->infos, "CPUModel", "");
    const char *const values[][2] = {
        {"arch", strstr(model, "POWER") ? "ppc64" : fc_settings_text(reader->infos, "Architecture", "")},
        {"vendor", fc_settings_text(reader->infos, "CPUVendor", "")},
        {"modelid", fc_settings_text(reader->infos, "CPUModelNumber", "")}};
    for (int32_t i = 0; i < FC_LEN(reader->cpus); i++)
        for (int32_t j = 0; j < FC_COUNT(values); j++)
            if (*values[j][1])
                fc_xml_set(reader->cpus->pdata[i], values[j][0], "%s", values[j][1]);
}

static GPtrArray *words_in(const FcXml *matrix, const char *name)
{
    GPtrArray *words = g_ptr_array_new_with_free_func(g_free);
    for (int32_t i = 0; i < FC_LEN(matrix->children); i++) {
        const FcXml *child = fc_xml_child(matrix, i);
        if (fc_xml_is(child, name) && child->text)
            fc_text_add_words(words, child->text->str);
    }
    return words;
}

static const FcGpuModel *known_gpu(const Reader *reader, const FcXml *pci)
{
    const FcGpuModel *gpu = fc_gpu_by_id(reader->model, fc_xml_value(pci, "device"));
    return gpu ? gpu : fc_gpu_named(reader->model, fc_xml_value(fc_xml_find(pci, "gpu"), "model"));
}

/* The driver may report a link's raw rate, which is up to a sixteenth above the catalogue's. */
static void add_links(const Reader *reader, const FcXml *pci, const FcXml *far, double mbytes_per_s)
{
    const FcGpuModel *gpu = known_gpu(reader, pci);
    const double links = mbytes_per_s * 1e6 / (gpu ? gpu->link_bytes_per_s : 25 * FC_GBS);
    const bool is_whole = fabs(links - round(links)) < 0.01 && (!gpu || links <= gpu->links);
    fc_xml_add_nvlink((FcXml *)fc_xml_find(pci, "gpu"),
                      fc_xml_value(far, fc_xml_is(far, "pci") ? "busid" : "pci_busid"),
                      (int32_t)CLAMP(round(is_whole ? links : links * 16 / 17), 1, 1024),
                      fc_xml_is(far, "pci")     ? "0x030200"
                      : has_type(far, "PCIDev") ? "0x068000"
                                                : "0x068001");
}

/* An xGMI matrix has one figure for all pairs, so only its facts are kept. */
static bool read_matrix(const Reader *reader, const FcXml *matrix, bool *has_links, GError **error)
{
    g_autoptr(GPtrArray) indexes = words_in(matrix, "indexes");
    g_autoptr(GPtrArray) values = words_in(matrix, "u64values");
    g_autoptr(GPtrArray) pairs = g_ptr_array_new();
    const int32_t size = FC_LEN(indexes);
    if ((int64_t)size * size != FC_LEN(values))
        return fc_fail_at(error, matrix->origin,
                          "the matrix has %d values for %d objects; export the topology again", FC_LEN(values),
                          size);
    g_autofree const FcXml **objects = FC_NEW(const FcXml *, size);
    for (int32_t i = 0; i < size; i++) {
        const char *colon = strchr(indexes->pdata[i], ':');
        objects[i] = g_hash_table_lookup(reader->by_index, colon ? colon + 1 : indexes->pdata[i]);
    }
    for (int32_t i = 0; i < FC_LEN(values); i++) {
        const FcXml *from = objects[i / size];
        const double rate = g_ascii_strtod(values->pdata[i], NULL);
        if (i / size == i % size || !(rate > 0))
            continue;
        if (i / size < i % size)
            g_ptr_array_add(pairs, values->pdata[i]);
        if (fc_xml_value(matrix, "name")[0] == 'N' && from && fc_xml_is(from, "pci") && objects[i % size]) {
            add_links(reader, from, objects[i % size], rate);
            *has_links = true;
        }
    }
    fc_xml_set(reader->source->facts, "matrix", "%s", fc_xml_value(matrix, "name"));
    fc_xml_set(reader->source->facts, "matrix_objects", "%d", size);
    fc_source_count_words(reader->source, "matrix_pairs_by_MBps", pairs);
    return true;
}

/* Without a matrix the links are the usual ones, unless the GPU is a card that the catalogue does not know. */
static void complete_gpus(const Reader *reader, bool has_links)
{
    FcXml *tree = reader->source->tree;
    if (reader->gpus->len == 0) {
        FcXml *pci = fc_xml_add(
            cpu_of(reader,
                   reader->cpus->len ? fc_scanned_count(fc_xml_value(reader->cpus->pdata[0], "numaid")) : 0),
            "pci");
        fc_xml_set(fc_xml_add(pci, "gpu"), "model", "host");
        fc_tree_assume(tree, "no GPU was found; assumed one rank on the CPU");
        return;
    }
    const char *name = fc_xml_value(fc_xml_find(reader->gpus->pdata[0], "gpu"), "model");
    if (!has_links && (!*name || strstr(name, "SXM") || known_gpu(reader, reader->gpus->pdata[0])))
        fc_xml_set(tree, "nvlinks", "unknown");
}

static bool read_hwloc(FcInventory *inventory, const FcText *text, GError **error)
{
    g_autoptr(FcXml) root = fc_text_parse_element(text, "topology", error);
    g_autoptr(FcModel) model = root ? fc_model_new(NULL, error) : NULL;
    if (!model)
        return false;
    FcSource *source = fc_inventory_add(inventory, FC_SOURCE_HWLOC, "hwloc", root->origin);
    const char *version = fc_settings_text(root->attributes, "version", "1");
    source->tree = fc_xml_new("system", root->origin);
    fc_xml_set(source->tree, "version", "1");
    fc_xml_set(source->facts, "xml_version", "%s", version);
    for (const char *const *fact =
             FC_NAMES("packages", "numa_nodes", "gpus", "nvswitches", "rdma_devices", "efa_devices");
         *fact; fact++)
        fc_xml_set(source->facts, *fact, "0");
    g_autoptr(GPtrArray) cpus = g_ptr_array_new();
    g_autoptr(GPtrArray) gpus = g_ptr_array_new();
    g_autoptr(GPtrArray) links = g_ptr_array_new();
    g_autoptr(GPtrArray) switches = g_ptr_array_new();
    g_autoptr(GPtrArray) made = g_ptr_array_new();
    g_autoptr(GHashTable) by_index = g_hash_table_new(g_str_hash, g_str_equal);
    g_autoptr(FcSettings) infos = fc_settings_new();
    const Reader reader = {source, model, fc_scanned_count(version) >= 3, cpus, gpus, links, by_index, infos};
    read_object(&reader, root, (Place){.switches = switches, .made = made});
    bool has_links = false;
    for (int32_t i = 0; i < FC_LEN(root->children); i++) {
        const FcXml *matrix = fc_xml_child(root, i);
        if (fc_scan_finds("^(NVLink|XGMI)Bandwidth$", fc_xml_value(matrix, "name")) &&
            !read_matrix(&reader, matrix, &has_links, error))
            return false;
    }
    infer_pcie_links(&reader);
    complete_gpus(&reader, has_links);
    describe_cpus(&reader);
    return true;
}

static bool is_hwloc_xml(const char *text)
{
    return strcasestr(text, "<object") && strcasestr(text, "<topology");
}

const FcInventoryReader fc_reader_hwloc = {.claims = is_hwloc_xml, .read = read_hwloc};
