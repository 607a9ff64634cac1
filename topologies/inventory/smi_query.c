/* `nvidia-smi -q`, as text and as XML: each GPU's name, PCIe link and NVLink fabric. */
#include "base/scan.h"
#include "topologies/inventory/readers.h"

/* The last two levels of a field's place, in lower case and without blanks or underscores. */
static const struct {
    const char *section; /* NULL: any */
    const char *key;
    const char *attribute;
} fields[] = {
    {NULL, "productname", "model"},
    {"pciegeneration", "max", "generation"},
    {"pciegen", "maxlinkgen", "generation"},
    {"linkwidth", "current", "lanes"},
    {"linkwidths", "currentlinkwidth", "lanes"},
    {"fabric", "state", "state"},
    {"fabric", "status", "status"},
    {"fabric", "cliqueid", "clique_id"},
    {"fabric", "clusteruuid", "cluster_uuid"},
    {"health", "summary", "health"},
    {"health", "bandwidth", "bandwidth"},
};

static char *normalised(const char *words)
{
    GString *text = g_string_new(NULL);
    for (; *words; words++)
        if (g_ascii_isalnum(*words))
            g_string_append_c(text, g_ascii_tolower(*words));
    return g_string_free(text, FALSE);
}

static void take_field(FcXml *gpu, const char *section, const char *key, const char *value, FcOrigin origin)
{
    g_autofree char *plain_section = normalised(section);
    g_autofree char *plain_key = normalised(key);
    for (int32_t i = 0;
         i < FC_COUNT(fields) && !fc_scan_finds("^\\s*(N/A|\\[.*|Unknown Error|Not Supported)?\\s*$", value);
         i++)
        if ((!fields[i].section || strcmp(fields[i].section, plain_section) == 0) &&
            strcmp(fields[i].key, plain_key) == 0 && !fc_settings_find(gpu->attributes, fields[i].attribute))
            fc_settings_set(gpu->attributes, fields[i].attribute, value, origin);
}

static bool differs(const FcXml *gpu, const char *attribute, const char *good)
{
    return *fc_xml_value(gpu, attribute) && g_ascii_strcasecmp(fc_xml_value(gpu, attribute), good) != 0;
}

/* A GPU that has not joined its fabric is in no clique, whatever it prints. */
static void check_fabric_state(FcXml *gpu)
{
    const bool has_joined = !differs(gpu, "state", "Completed") && !differs(gpu, "status", "Success");
    const char *const problems[][3] = {{"state", "Completed", "State"},
                                       {"status", "Success", "Status"},
                                       {"health", "Healthy", "Health"},
                                       {"bandwidth", "Full", "Bandwidth"}};
    for (int32_t i = FC_COUNT(problems) - 1; i >= 0; i--)
        if (differs(gpu, problems[i][0], problems[i][1]))
            fc_xml_set(gpu, "fabric", "%s is \"%.60s\"", problems[i][2], fc_xml_value(gpu, problems[i][0]));
    if (!has_joined)
        fc_xml_set(gpu, "cluster_uuid", "0");
}

static bool finish(FcSource *source, int32_t attached, GError **error)
{
    static const char *const facts[][2] = {{"model", "product"},
                                           {"status", "status"},
                                           {"clique_id", "clique_id"},
                                           {"cluster_uuid", "cluster_uuid"}};
    int32_t gpus = 0;
    int32_t sections = 0;
    for (int32_t i = 0; i < FC_LEN(source->items->children); i++) {
        FcXml *gpu = source->items->children->pdata[i];
        gpus += *fc_xml_value(gpu, "busid") != '\0';
        sections += *fc_xml_value(gpu, "state") || *fc_xml_value(gpu, "status");
        for (int32_t j = 0; i == 0 && j < FC_COUNT(facts); j++)
            if (*fc_xml_value(gpu, facts[j][0]))
                fc_xml_set(source->facts, facts[j][1], "%s", fc_xml_value(gpu, facts[j][0]));
        check_fabric_state(gpu);
    }
    fc_xml_set(source->facts, "gpus", "%d", gpus);
    fc_xml_set(source->facts, "fabric_sections", "%d", sections);
    if (FC_LEN(source->items->children) > FC_MAX_NODE_GPUS)
        return fc_fail_at(error, source->origin,
                          "the output is past the limit of 64 GPUs; give each host a file of its own");
    if (gpus < attached || (gpus > 0 && sections > 0 && sections < gpus))
        return fc_fail_cut_off(
            error, source->origin,
            "the output is cut off: %d GPUs are attached, and %d are listed whole; run it again, without -i",
            MAX(attached, gpus), sections > 0 ? sections : gpus);
    return source->items->children->len > 0 ||
           fc_fail_at(error, source->origin, "the output lists no GPU; run it on a node that has some");
}

typedef struct {
    FcInventory *inventory;
    FcSource *source;
    FcXml *gpu;
    int32_t attached;
    char section[64];
} Reader;

static bool lists(const FcSource *source, const char *bus_id)
{
    for (int32_t i = 0; i < MIN(FC_LEN(source->items->children), FC_MAX_NODE_GPUS); i++)
        if (g_ascii_strcasecmp(fc_xml_value(fc_xml_child(source->items, i), "busid"), bus_id) == 0)
            return true;
    return false;
}

/* Another host's output starts with its count of GPUs, or else with a GPU that has been listed. */
static bool start_host(Reader *reader, FcOrigin origin, GError **error)
{
    if (reader->source && !finish(reader->source, reader->attached, error))
        return false;
    *reader = (Reader){reader->inventory, .source = fc_inventory_add(reader->inventory, FC_SOURCE_GPUS,
                                                                     "nvidia-smi query", origin)};
    return true;
}

static bool read_line(Reader *reader, const char *line, FcOrigin origin, GError **error)
{
    g_auto(GStrv) heading = fc_scan("^\\s*GPU ([0-9a-f]{4,8}:[0-9a-f]{2}:[0-9a-f]{2}\\.\\d)\\s*$", line);
    g_auto(GStrv) field = heading ? NULL : fc_scan("^\\s*([^:]*?)\\s*(?:(:)\\s*(.*?))?\\s*$", line);
    const bool is_count = field && g_ascii_strcasecmp(field[1], "Attached GPUs") == 0;
    const bool is_bare_fabric = field && !*field[2] && g_ascii_strcasecmp(field[1], "Fabric") == 0 &&
                                (!reader->gpu || !*fc_xml_value(reader->gpu, "busid"));
    const bool starts = is_count || ((heading || is_bare_fabric) && !reader->source) ||
                        (heading && lists(reader->source, heading[1]));
    if (starts && !start_host(reader, origin, error))
        return false;
    if (is_count)
        reader->attached = fc_scanned_count(field[3]);
    if (heading || is_bare_fabric)
        reader->gpu = fc_xml_add(reader->source->items, "gpu");
    if (heading)
        fc_xml_set(reader->gpu, "busid", "%s", heading[1]);
    else if (field && *field[1] && !*field[2])
        g_strlcpy(reader->section, field[1], sizeof reader->section);
    else if (field && reader->gpu)
        take_field(reader->gpu, reader->section, field[1], field[3], origin);
    return true;
}

static bool read_smi_query(FcInventory *inventory, const FcText *text, GError **error)
{
    Reader reader = {.inventory = inventory};
    for (int32_t i = 0; i < text->count; i++)
        if (!fc_check_not_cancelled(error) ||
            !read_line(&reader, text->lines[i], fc_text_origin(text, i), error))
            return false;
    return !reader.source || finish(reader.source, reader.attached, error);
}

static void take_elements(FcXml *gpu, const FcXml *section)
{
    for (int32_t i = 0; i < FC_LEN(section->children); i++) {
        const FcXml *child = fc_xml_child(section, i);
        if (child->text)
            take_field(gpu, section->name, child->name, child->text->str, child->origin);
        take_elements(gpu, child);
    }
}

static bool read_smi_xml(FcInventory *inventory, const FcText *text, GError **error)
{
    g_autoptr(FcXml) root = fc_text_parse_element(text, "nvidia_smi_log", error);
    if (!root)
        return false;
    FcSource *source = fc_inventory_add(inventory, FC_SOURCE_GPUS, "nvidia-smi query", root->origin);
    const FcXml *attached = fc_xml_find(root, "attached_gpus");
    for (int32_t i = 0; i < FC_LEN(root->children); i++) {
        const FcXml *element = fc_xml_child(root, i);
        if (!fc_xml_is(element, "gpu"))
            continue;
        FcXml *gpu = fc_xml_add(source->items, "gpu");
        fc_xml_set(gpu, "busid", "%s", fc_xml_value(element, "id"));
        take_elements(gpu, element);
    }
    return finish(source, attached && attached->text ? fc_scanned_count(attached->text->str) : 0, error);
}

const FcInventoryReader fc_reader_smi_query = {.marks = {"Product Name", "ClusterUUID"},
                                               .read = read_smi_query};

static bool is_smi_xml(const char *text)
{
    return strcasestr(text, "<nvidia_smi_log") != NULL;
}

const FcInventoryReader fc_reader_smi_xml = {.claims = is_smi_xml, .read = read_smi_xml};
