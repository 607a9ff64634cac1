#include "topologies/formats/nccl_xml.h"

#include "base/names.h"
#include "base/units.h"
#include "topologies/formats/nccl_complete.h"

typedef struct {
    const char *element;
    const char *const *attributes;
} Vocabulary;

#define CLIQUE_NAMES "cluster_uuid", "clique_id"

/* What NCCL and RCCL read, then the tutorials' additions and ours. */
static const Vocabulary vocabulary[] = {
    {"system", FC_NAMES("version", "name", "nvlinks", CLIQUE_NAMES)},
    {"cpu", FC_NAMES("numaid", "host_hash", "affinity", "arch", "vendor", "familyid", "modelid", CLIQUE_NAMES)},
    {"pci", FC_NAMES("busid", "class", "vendor", "device", "subsystem_vendor", "subsystem_device", "link_speed",
                     "link_width", "host_bridge")},
    {"gpu", FC_NAMES("dev", "sm", "rank", "gdr", "mlopart", "gcn", "arch", "id", "model", "likely", "links",
                     "fabric", CLIQUE_NAMES)},
    {"nvlink", FC_NAMES("target", "count", "tclass")},
    {"xgmi", FC_NAMES("target", "count", "tclass")},
    {"c2c", FC_NAMES("bw", "count")},
    {"pcilink", FC_NAMES("target")},
    {"nic", FC_NAMES("id", "name", "type", "port", "speed")},
    {"net",
     FC_NAMES("name", "dev", "speed", "latency", "port", "guid", "maxconn", "gdr", "coll", "net", "storage",
              "gin", "rma", "rail", "plane", "keep", "ib", "gpu_bw", "switch_bw", "state", "link")},
    {"node", FC_NAMES("id")},
    {"assumed", FC_NAMES("text", "storage")},
    {"nvswitch", FC_NAMES("dev", "busid")},
};

static void host_free(gpointer data)
{
    FcHostDraft *host = data;
    fc_node_free(host->node);
    g_array_unref(host->sources);
    g_free(host->hash);
    g_free(host);
}

static void check_attributes(const FcDraft *draft, const FcXml *element)
{
    const char *const *known = NULL;
    for (int32_t i = 0; i < FC_COUNT(vocabulary); i++)
        known = fc_xml_is(element, vocabulary[i].element) ? vocabulary[i].attributes : known;
    for (int32_t i = 0; known && i < FC_LEN(element->attributes); i++) {
        const char *name = fc_settings_at(element->attributes, i)->name;
        if (fc_names_find(known, name) >= 0)
            continue;
        g_autofree char *advice = fc_names_advice(known, name);
        fc_warn_at(draft->warnings, element->origin, "<%s> has no attribute \"%s\", so it is ignored; %s",
                   element->name, name, advice);
    }
    if (FC_LEN(element->children) > 0 &&
        fc_names_find(FC_NAMES("nvlink", "xgmi", "c2c", "pcilink", "net", "nvswitch"), element->name) >= 0)
        fc_warn_at(draft->warnings, element->origin,
                   "<%s> cannot hold other elements, so they are ignored; end it with />", element->name);
    for (int32_t i = 0; known && i < FC_LEN(element->children); i++)
        check_attributes(draft, fc_xml_child(element, i));
}

static void skip(const FcDraft *draft, const FcXml *parent, const FcXml *child, const char *const *expected)
{
    g_autofree char *advice = fc_names_advice(expected, child->name);
    fc_warn_at(draft->warnings, child->origin, "<%s> cannot hold <%s>, so it is ignored with its content; %s",
               parent->name, child->name, advice);
}

static bool add_device(FcHostDraft *host, const FcXml *element, FcDeviceKind kind, int32_t parent,
                       int32_t *device, GError **error)
{
    if (FC_LEN(host->node->devices) == FC_MAX_NODE_DEVICES)
        return fc_fail_at(error, element->origin,
                          "one host has more than %d devices; give each host a host_hash", FC_MAX_NODE_DEVICES);
    *device = fc_node_add(host->node, kind, parent, 0);
    fc_node_device(host->node, *device)->gpu.clique = host->clique;
    g_array_set_size(host->sources, host->node->devices->len);
    return true;
}

/* The PCIe generation that a speed such as "16.0 GT/s PCIe" stands for, or 0. */
static int32_t generation_of(const char *speed)
{
    static const double transfers[] = {2.5, 5, 8, 16, 32, 64, 128};
    char *unit = NULL;
    const double number = g_ascii_strtod(speed, &unit);
    unit += strspn(unit, " ");
    for (int32_t i = 0; i < FC_COUNT(transfers); i++)
        if (number == transfers[i] && (!*unit || g_ascii_strncasecmp(unit, "GT", 2) == 0))
            return i + 1;
    return 0;
}

static bool nccl_reads_speed(const char *speed)
{
    static const char *const forms[] = {"2.5 GT/s",       "5 GT/s",        "8 GT/s",        "16 GT/s",
                                        "32 GT/s",        "5.0 GT/s PCIe", "8.0 GT/s PCIe", "16.0 GT/s PCIe",
                                        "32.0 GT/s PCIe", "64.0 GT/s PCIe"};
    for (int32_t i = 0; i < FC_COUNT(forms); i++)
        if (g_ascii_strncasecmp(speed, forms[i], strlen(forms[i])) == 0)
            return true;
    return false;
}

/* A link without `link_speed` keeps generation 0 for fc_draft_complete, as NCCL would ask the machine. */
static bool read_pcie_link(const FcDraft *draft, const FcXml *pci, FcDevice *device, GError **error)
{
    enum {
        NCCL_FALLBACK_GENERATION = 3
    };
    g_strlcpy(device->name, fc_xml_value(pci, "busid"), sizeof device->name);
    if (*fc_xml_value(pci, "link_width") &&
        !fc_settings_integer(pci->attributes, "link_width", 0, 255, &device->pcie_lanes, error))
        return false;
    if (!fc_settings_integer(pci->attributes, "host_bridge", 0, INT32_MAX, &device->host_bridge, error))
        return false;
    if (device->pcie_lanes == 0 || device->pcie_lanes == 255) /* both mean unknown */
        device->pcie_lanes = 16;

    const char *speed = fc_settings_text(pci->attributes, "link_speed", NULL);
    if (!speed)
        return true;
    const int32_t generation = generation_of(speed);
    device->pcie_generation = generation ? generation : NCCL_FALLBACK_GENERATION;
    device->pcie_planning_generation = nccl_reads_speed(speed) ? generation : NCCL_FALLBACK_GENERATION;
    if (!generation)
        fc_warn_of_assumption(
            draft->warnings, pci->origin,
            "link_speed \"%.40s\" is unreadable; assumed 8 GT/s as NCCL does (12 GB/s at x16)", speed);
    else if (device->pcie_planning_generation != generation)
        fc_warn_at(
            draft->warnings, pci->origin,
            "NCCL does not read link_speed \"%.40s\" and plans with 8 GT/s; the link is simulated at its "
            "real rate. Write it like \"16.0 GT/s PCIe\"",
            speed);
    return true;
}

static bool is_named_like_rdma(const char *name)
{
    static const char *const prefixes[] = {"mlx",   "rdma", "efa", "cxi", "bnxt_re", "ionic",
                                           "irdma", "roce", "hfi", "rxe", "ibp"};
    for (int32_t i = 0; i < FC_COUNT(prefixes); i++)
        if (g_ascii_strncasecmp(name, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

/* Ports equal in guid and port number are one port listed twice. */
static bool repeats_a_port(const FcXml *nic, int32_t index)
{
    const FcSettings *port = fc_xml_child(nic, index)->attributes;
    for (int32_t i = 0; i < index && fc_settings_find(port, "guid"); i++) {
        const FcSettings *earlier = fc_xml_child(nic, i)->attributes;
        if (g_ascii_strcasecmp(fc_settings_text(port, "guid", ""), fc_settings_text(earlier, "guid", "")) ==
                0 &&
            strcmp(fc_settings_text(port, "port", "0"), fc_settings_text(earlier, "port", "0")) == 0)
            return true;
    }
    return false;
}

/* Adds a port to the adapter. RDMA ports add up; of socket interfaces the fastest stands for all. */
static bool read_port(const FcDraft *draft, const FcXml *port, FcNic *nic, bool is_first, GError **error)
{
    double mbps = 0;
    double latency_us = 0;
    int32_t order = INT32_MAX;
    const char *name = fc_xml_value(port, "name");
    bool has_gdr =
        !*name || is_named_like_rdma(name) || nic->is_infiniband || fc_settings_find(port->attributes, "link");
    int32_t net = FC_NET_IB;
    int32_t is_down = 0;
    if (!fc_settings_choice(port->attributes, "link", fc_net_names, &net, error) ||
        !fc_settings_choice(port->attributes, "state", FC_NAMES("up", "down"), &is_down, error) ||
        !fc_settings_real(port->attributes, "speed", -1, 1e9, &mbps, error) ||
        !fc_settings_real(port->attributes, "latency", 0, 1e7, &latency_us, error) ||
        !fc_settings_integer(port->attributes, "dev", 0, INT32_MAX, &order, error) ||
        !fc_settings_flag(port->attributes, "gdr", &has_gdr, error))
        return false;
    if (mbps <= 0 && fc_settings_find(port->attributes, "speed")) {
        mbps = 10000;
        fc_warn_of_assumption(draft->warnings, port->origin,
                              "the port's speed is not positive; assumed 10 Gb/s as NCCL does");
    }
    if (mbps > 0 && mbps < 1000 && has_gdr)
        fc_warn_at(draft->warnings, port->origin,
                   "speed is in Mb/s, so this port runs at %g Gb/s; write %g for %g Gb/s", mbps / 1000,
                   mbps * 1000, mbps);
    const bool is_rdma = has_gdr || !*name || is_named_like_rdma(name);
    const double rate = mbps / 1000 * FC_GBPS;
    if (is_down && !is_first)
        return true;
    if (!is_first && is_rdma && nic->is_rdma && !nic->is_down) {
        nic->rate_bytes_per_s += rate;
        g_strlcat(nic->ports, "+", sizeof nic->ports);
        g_strlcat(nic->ports, name, sizeof nic->ports);
    } else if (is_first || is_rdma || (!nic->is_rdma && rate > nic->rate_bytes_per_s)) {
        nic->rate_bytes_per_s = rate;
        nic->is_rdma = is_rdma;
        nic->has_gdr = has_gdr;
        nic->order = order;
        nic->net = (FcNet)net;
        nic->is_down = is_down;
        nic->planning_latency_s = latency_us * FC_US;
        g_strlcpy(nic->ports, name, sizeof nic->ports);
    }
    return true;
}

/* storage="assumed" marks a port that was set aside by its place or rate, and "spare" one that a matrix shows
 * far from GPUs which have a NIC each. */
static bool carries_traffic(const FcDraft *draft, const FcXml *port)
{
    const char *storage = fc_xml_value(port, "storage");
    if (draft->hints.uses_all_nics && *storage)
        return strcmp(storage, "assumed") == 0;
    return strcmp(fc_xml_value(port, "net"), "0") != 0;
}

static bool read_nic(const FcDraft *draft, const FcXml *element, FcNic *nic, GError **error)
{
    enum {
        MAX_PORTS = 4096
    };
    if (FC_LEN(element->children) > MAX_PORTS)
        return fc_fail_at(error, element->origin, "<nic> has more than %d ports; remove the unused", MAX_PORTS);
    if (g_ascii_strcasecmp(fc_xml_value(element, "type"), "ib") == 0)
        nic->is_infiniband = true;
    bool is_first = true;
    for (int32_t i = 0; i < FC_LEN(element->children); i++) {
        const FcXml *child = fc_xml_child(element, i);
        if (!fc_xml_is(child, "net")) {
            skip(draft, element, child, FC_NAMES("net"));
        } else if (!repeats_a_port(element, i) && carries_traffic(draft, child)) {
            if (!read_port(draft, child, nic, is_first, error))
                return false;
            is_first = false;
        }
    }
    /* An adapter whose every port says net="0" carries no ordinary traffic. */
    nic->is_compute = !is_first || !fc_xml_find(element, "net");
    if (fc_xml_find(element, "net") || FC_LEN(element->attributes) == 0)
        return true;
    fc_warn_at(
        draft->warnings, element->origin,
        "NCCL reads a port from <net> inside <nic>, not from <nic>'s own attributes; they are used here");
    return read_port(draft, element, nic, true, error);
}

static bool read_gpu(const FcDraft *draft, const FcXml *element, FcHostDraft *host, int32_t device,
                     GError **error)
{
    FcGpu *gpu = &fc_node_device(host->node, device)->gpu;
    fc_draft_source(host, device)->gpu = element;
    gpu->fabric_problem = fc_intern_string(fc_settings_text(element->attributes, "fabric", NULL));
    if (!fc_settings_integer(element->attributes, "id", 0, INT32_MAX, &gpu->order, error) ||
        !fc_settings_integer(element->attributes, "dev", -1, INT32_MAX, &gpu->order, error) ||
        !fc_clique_read(element->attributes, CLIQUE_NAMES, &gpu->clique, error))
        return false;
    for (int32_t i = 0; i < FC_LEN(element->children); i++) {
        const FcXml *child = fc_xml_child(element, i);
        double mbytes_per_s = 0;
        int32_t count = 1;
        if (fc_names_find(FC_NAMES("nvlink", "xgmi", "c2c"), child->name) < 0)
            skip(draft, element, child, FC_NAMES("nvlink", "xgmi", "c2c"));
        if (!fc_xml_is(child, "c2c"))
            continue;
        if (!fc_settings_find(child->attributes, "bw"))
            return fc_fail_at(error, child->origin,
                              "<c2c> has no rate; add bw= in MB/s a link, like bw=\"44712\"");
        if (!fc_settings_real(child->attributes, "bw", 1, 1e9, &mbytes_per_s, error) ||
            !fc_settings_integer(child->attributes, "count", 0, 1024, &count, error))
            return false;
        gpu->c2c_bytes_per_s = mbytes_per_s * 1e6 * count;
    }
    return true;
}

static bool has_prefix(const FcXml *pci, const char *attribute, const char *prefix)
{
    return g_ascii_strncasecmp(fc_xml_value(pci, attribute), prefix, strlen(prefix)) == 0;
}

static int32_t count_children(const FcXml *element, const char *name)
{
    int32_t count = 0;
    for (int32_t i = 0; i < FC_LEN(element->children); i++) {
        const FcXml *child = fc_xml_child(element, i);
        /* The second partition of a split GPU is not another device. */
        count +=
            fc_xml_is(child, name) && strcmp(fc_settings_text(child->attributes, "mlopart", "0"), "1") != 0;
    }
    return count;
}

/* A <pci> that holds several devices, as tutorials write it, is the switch above them. */
static FcDeviceKind kind_of(const FcXml *pci)
{
    const int32_t gpus = count_children(pci, "gpu");
    const int32_t nics = count_children(pci, "nic");
    if (gpus + nics > 1 || count_children(pci, "pci") > 0)
        return FC_DEVICE_SWITCH;
    if (nics == 1)
        return FC_DEVICE_NIC;
    if (gpus == 1 || has_prefix(pci, "class", "0x03") || has_prefix(pci, "class", "0x12") ||
        has_prefix(pci, "class", "gpu"))
        return FC_DEVICE_GPU;
    return has_prefix(pci, "class", "0x02") || has_prefix(pci, "class", "nic") ? FC_DEVICE_NIC
                                                                               : FC_DEVICE_SWITCH;
}

/* One Broadcom switch shows in sysfs as two levels, which NCCL flattens. */
static bool is_inner_level(const FcXml *outer, const FcXml *inner)
{
    if (!has_prefix(outer, "vendor", "0x1000") || !has_prefix(outer, "subsystem_vendor", "0x1000") ||
        !has_prefix(inner, "vendor", "0x1000") || !has_prefix(inner, "subsystem_vendor", "0x1000"))
        return false;
    if (has_prefix(outer, "device", "0xc010") && has_prefix(inner, "device", "0xc010"))
        return has_prefix(outer, "subsystem_device", "0xa") && has_prefix(inner, "subsystem_device", "0xa");
    return has_prefix(outer, "device", "0xc030") && has_prefix(inner, "device", "0xc030") &&
           has_prefix(outer, "subsystem_device", "0x0") && has_prefix(inner, "subsystem_device", "0x1");
}

static bool read_pci(FcDraft *draft, const FcXml *pci, FcHostDraft *host, int32_t parent, GError **error);

/* Reads a <gpu> or <nic> under `owner`: the device itself, or else the switch or CPU that it hangs on. */
static bool read_endpoint(FcDraft *draft, const FcXml *element, FcHostDraft *host, int32_t owner,
                          GError **error)
{
    const FcDeviceKind kind = fc_xml_is(element, "gpu") ? FC_DEVICE_GPU : FC_DEVICE_NIC;
    const FcDevice above = *fc_node_device(host->node, owner);
    int32_t device = owner;
    if (above.kind != kind) {
        if (!add_device(host, element, kind, owner, &device, error))
            return false;
        FcDevice *added = fc_node_device(host->node, device);
        added->pcie_generation = above.pcie_generation;
        added->pcie_planning_generation = above.pcie_planning_generation;
        added->pcie_lanes = above.pcie_lanes;
        if (kind == FC_DEVICE_GPU || above.kind != FC_DEVICE_CPU)
            fc_warn_at(
                draft->warnings, element->origin,
                "this is not NCCL's layout, where each <%s> has a <pci> of its own; it is read as a device "
                "under the element that holds it",
                element->name);
    }
    if (kind == FC_DEVICE_GPU)
        return read_gpu(draft, element, host, device, error);
    return read_nic(draft, element, &fc_node_device(host->node, device)->nic, error);
}

static bool read_children(FcDraft *draft, const FcXml *element, FcHostDraft *host, int32_t device,
                          GError **error)
{
    for (int32_t i = 0; i < FC_LEN(element->children); i++) {
        const FcXml *child = fc_xml_child(element, i);
        bool ok = true;
        if (fc_xml_is(child, "pci") && is_inner_level(element, child))
            ok = read_children(draft, child, host, device, error);
        else if (fc_xml_is(child, "pci"))
            ok = read_pci(draft, child, host, device, error);
        else if (fc_xml_is(child, "gpu") &&
                 strcmp(fc_settings_text(child->attributes, "mlopart", "0"), "1") == 0)
            fc_warn_at(draft->warnings, child->origin, "a GPU split into partitions is simulated as one rank");
        else if (fc_xml_is(child, "gpu") || fc_xml_is(child, "nic"))
            ok = read_endpoint(draft, child, host, device, error);
        else if (fc_names_find(FC_NAMES("nvlink", "nvswitch"), child->name) >= 0)
            g_ptr_array_add(draft->loose, (gpointer)child);
        else if (!fc_xml_is(child, "pcilink"))
            skip(draft, element, child, FC_NAMES("pci", "gpu", "nic", "pcilink"));
        if (!ok)
            return false;
    }
    return true;
}

static bool read_pci(FcDraft *draft, const FcXml *pci, FcHostDraft *host, int32_t parent, GError **error)
{
    int32_t index = 0;
    if (!add_device(host, pci, kind_of(pci), parent, &index, error))
        return false;
    FcDevice *device = fc_node_device(host->node, index);
    fc_draft_source(host, index)->pci = pci;
    device->nic.is_infiniband = has_prefix(pci, "class", "0x0207");
    device->nic.is_efa = has_prefix(pci, "device", "0xefa");
    if (!fc_settings_find(pci->attributes, "class") && FC_LEN(pci->children) == 0)
        draft->unnamed_leaves++;
    else if (fc_settings_find(pci->attributes, "class") && !has_prefix(pci, "class", "0x"))
        fc_warn_at(draft->warnings, pci->origin,
                   "NCCL reads class as a number (0x030200 for a GPU, 0x020700 for a NIC), not as \"%.20s\"",
                   fc_xml_value(pci, "class"));
    return read_pcie_link(draft, pci, device, error) && read_children(draft, pci, host, index, error);
}

static FcHostDraft *host_of(FcDraft *draft, const char *hash)
{
    for (int32_t i = FC_LEN(draft->hosts) - 1; i >= 0; i--) {
        FcHostDraft *host = draft->hosts->pdata[i];
        if (g_ascii_strcasecmp(host->hash, hash) == 0)
            return host;
    }
    FcHostDraft *host = g_new(FcHostDraft, 1);
    *host =
        (FcHostDraft){.node = fc_node_new(), .sources = FC_ARRAY_OF(FcDeviceSource), .hash = g_strdup(hash)};
    g_ptr_array_add(draft->hosts, host);
    return host;
}

static bool mentions(const FcXml *cpu, const char *attribute, const char *word)
{
    g_autofree char *value = g_ascii_strdown(fc_xml_value(cpu, attribute), -1);
    return strstr(value, word) != NULL;
}

/* The catalogue's name for the CPU, by NCCL's rules, or NULL if the element does not say. */
static const char *cpu_name_of(const FcXml *cpu, int32_t model_id)
{
    if (mentions(cpu, "arch", "arm") || mentions(cpu, "arch", "aarch"))
        return "arm";
    if (mentions(cpu, "arch", "ppc"))
        return "power";
    if (mentions(cpu, "vendor", "amd"))
        return "epyc";
    if (mentions(cpu, "vendor", "centaur") || mentions(cpu, "vendor", "shanghai"))
        return "zhaoxin";
    if (!mentions(cpu, "vendor", "intel"))
        return NULL;
    if (model_id >= 143)
        return model_id >= 207 ? "emerald-rapids" : "sapphire-rapids";
    return model_id >= 85 ? "skylake" : "broadwell";
}

static bool read_cpu(FcDraft *draft, const FcXml *cpu, FcHostDraft *host, GError **error)
{
    int32_t device = 0;
    int32_t model_id = 0;
    if (!fc_settings_integer(cpu->attributes, "modelid", -1, 65535, &model_id, error) ||
        !fc_clique_read(draft->system->attributes, CLIQUE_NAMES, &host->clique, error) ||
        !fc_clique_read(cpu->attributes, CLIQUE_NAMES, &host->clique, error) ||
        !add_device(host, cpu, FC_DEVICE_CPU, FC_NONE, &device, error))
        return false;
    const char *name = cpu_name_of(cpu, model_id);
    if (name) {
        host->node->cpu = fc_model_find(draft->model, FC_PART_CPU, name);
        host->is_arm = strcmp(name, "arm") == 0;
    }
    return read_children(draft, cpu, host, device, error);
}

/* A tutorial's <node> is a host; it holds <cpu> elements, or stands for its only one. */
static bool read_node(FcDraft *draft, const FcXml *node, GError **error)
{
    fc_warn_at(draft->warnings, draft->system->origin,
               "this is not NCCL's layout, which has <cpu> under <system>; each <node> is read as one host");
    g_autofree char *hash = g_strdup_printf("node %d", FC_LEN(draft->hosts));
    FcHostDraft *host = host_of(draft, hash);
    if (!fc_xml_find(node, "cpu"))
        return read_cpu(draft, node, host, error);
    for (int32_t i = 0; i < FC_LEN(node->children); i++) {
        const FcXml *child = fc_xml_child(node, i);
        if (!fc_xml_is(child, "cpu"))
            skip(draft, node, child, FC_NAMES("cpu"));
        else if (!read_cpu(draft, child, host, error))
            return false;
    }
    return true;
}

/* An <assumed> element holds any warning that came with the node's inventories. The file format has no
 * attribute to tell the assumptions among them: they are those that use the word. */
static void repeat_note(const FcDraft *draft, const FcXml *note)
{
    const char *text = fc_settings_text(note->attributes, "text", "something was assumed");
    const FcOrigin file = {note->origin.file, 0};
    if (strstr(text, "assumed"))
        fc_warn_of_assumption(draft->warnings, file, "%s", text);
    else
        fc_warn_at(draft->warnings, file, "%s", text);
}

static bool read_system(FcDraft *draft, GError **error)
{
    enum {
        MAX_HOSTS = 4096
    };
    const FcXml *system = draft->system;
    int32_t version = 1;
    if (!fc_settings_integer(system->attributes, "version", 1, 2, &version, error))
        return false;
    check_attributes(draft, system);
    for (int32_t i = 0; i < FC_LEN(system->children); i++) {
        const FcXml *child = fc_xml_child(system, i);
        bool ok = true;
        if (FC_LEN(draft->hosts) > MAX_HOSTS)
            ok = fc_fail_at(error, child->origin,
                            "the file has more than %d hosts; describe one and repeat it with --nodes",
                            MAX_HOSTS);
        else if (fc_xml_is(child, "cpu"))
            ok = read_cpu(draft, child, host_of(draft, fc_settings_text(child->attributes, "host_hash", "0")),
                          error);
        else if (fc_xml_is(child, "assumed") && draft->hints.uses_all_nics && *fc_xml_value(child, "storage"))
            continue;
        else if (fc_xml_is(child, "assumed"))
            repeat_note(draft, child);
        else if (fc_xml_is(child, "node"))
            ok = read_node(draft, child, error);
        else if (fc_names_find(FC_NAMES("nvlink", "nvswitch", "net"), child->name) >= 0)
            g_ptr_array_add(draft->loose, (gpointer)child);
        else
            skip(draft, system, child, FC_NAMES("cpu"));
        if (!ok)
            return false;
    }
    return true;
}

GPtrArray *fc_nccl_xml_read(const FcXml *system, const FcModel *model, FcNodeHints hints, FcWarnings *warnings,
                            GError **error)
{
    g_autoptr(GPtrArray) hosts = g_ptr_array_new_with_free_func(host_free);
    g_autoptr(GPtrArray) loose = g_ptr_array_new();
    g_autoptr(GHashTable) switches = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FcDraft draft = {system, model, hints, warnings, hosts, loose, switches, 0};
    if (!read_system(&draft, error) || !fc_draft_complete(&draft, error))
        return NULL;

    GPtrArray *nodes = g_ptr_array_new_with_free_func((GDestroyNotify)fc_node_free);
    for (int32_t i = 0; i < FC_LEN(hosts); i++)
        g_ptr_array_add(nodes, g_steal_pointer(&((FcHostDraft *)hosts->pdata[i])->node));
    return nodes;
}
