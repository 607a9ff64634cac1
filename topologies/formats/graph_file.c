#include "topologies/formats/graph_file.h"

#include "base/units.h"

static const char *const no_names[] = {NULL};

static bool read_device(const FcXml *element, FcGivenDevice *device, GError **error)
{
    *device = (FcGivenDevice){element->origin, 0, FC_UNSET};
    if (!fc_xml_check(element, fc_xml_is(element, "gpu") ? FC_NAMES("dev", "rank") : FC_NAMES("dev"), no_names,
                      error))
        return false;
    const FcSetting *dev = fc_settings_find(element->attributes, "dev");
    if (!dev)
        return fc_fail_at(error, element->origin, "<%s> has no dev; add the device's number", element->name);
    guint64 number = 0;
    const char *digits = dev->value + (g_ascii_strncasecmp(dev->value, "0x", 2) == 0 ? 2 : 0);
    if (!g_ascii_string_to_unsigned(digits, 16, 0, INT64_MAX, &number, NULL))
        return fc_setting_fail(dev, error, "is not a device's number; write it in hex, like 0x7");
    device->dev = number;
    return fc_settings_integer(element->attributes, "rank", 0, INT32_MAX, &device->rank, error);
}

static bool read_channel(const FcXml *element, FcGivenChannel *channel, GError **error)
{
    channel->origin = element->origin;
    channel->gpus = FC_ARRAY_OF(FcGivenDevice);
    if (!fc_xml_check(element, no_names, FC_NAMES("gpu", "net"), error))
        return false;
    int32_t nets = 0;
    for (int32_t i = 0; i < FC_LEN(element->children); i++) {
        FcGivenDevice device;
        if (!read_device(fc_xml_child(element, i), &device, error))
            return false;
        if (fc_xml_is(fc_xml_child(element, i), "gpu"))
            g_array_append_val(channel->gpus, device);
        else
            channel->nets[nets++ % 2] = device;
    }
    channel->has_nets = nets > 0;
    if (nets != 0 && nets != 2)
        return fc_fail_at(error, element->origin,
                          "<channel> has %d <net>; give its entry and its exit, or none for a single node",
                          nets);
    return channel->gpus->len > 0 ||
           fc_fail_at(error, element->origin, "<channel> has no <gpu>; list the GPUs in the order visited");
}

static bool read_attributes(const FcXml *element, int32_t *id, FcGivenGraph *graph, GError **error)
{
    /* NCCL wants all but the first. */
    static const char *const names[] = {"latencyinter", "id",           "pattern",    "crossnic",
                                        "nchannels",    "speedintra",   "speedinter", "typeintra",
                                        "typeinter",    "samechannels", NULL};
    const FcSettings *attributes = element->attributes;
    if (!fc_xml_check(element, names, FC_NAMES("channel"), error))
        return false;
    const char *missing = fc_settings_missing(attributes, names + 1, FC_COUNT(names) - 2);
    if (missing)
        return fc_fail_at(error, element->origin, "<graph> has no %s, which NCCL needs; add it", missing);
    double latency_us = 0;
    if (!fc_settings_integer(attributes, "nchannels", 0, FC_MAX_GIVEN_CHANNELS, &graph->channel_count, error))
        return false;
    const double min_gbs = graph->channel_count > 0 ? 1e-6 : 0;
    if (!fc_settings_integer(attributes, "id", 0, FC_GRAPH_ID_COUNT - 1, id, error) ||
        !fc_settings_integer(attributes, "pattern", FC_SHAPE_BALANCED_TREE, FC_SHAPE_DIRECT, &graph->shape,
                             error) ||
        !fc_settings_integer(attributes, "crossnic", 0, 2, &graph->cross_nic, error) ||
        !fc_settings_real(attributes, "speedintra", min_gbs, 1e6, &graph->intra_gbs, error) ||
        !fc_settings_real(attributes, "speedinter", min_gbs, 1e6, &graph->inter_gbs, error) ||
        !fc_settings_real(attributes, "latencyinter", 0, 1e7, &latency_us, error) ||
        !fc_settings_choice(attributes, "typeintra", fc_path_type_names, &graph->intra_type, error) ||
        !fc_settings_choice(attributes, "typeinter", fc_path_type_names, &graph->inter_type, error) ||
        !fc_settings_flag(attributes, "samechannels", &graph->has_same_orders, error))
        return false;
    graph->origin = element->origin;
    graph->latency_s = latency_us * FC_US;
    /* Older dumps give both CollNet graphs one id. */
    if (*id == FC_GRAPH_ID_CHAIN && graph->shape == FC_SHAPE_DIRECT)
        *id = FC_GRAPH_ID_DIRECT;
    return true;
}

static bool check_shape(const FcXml *element, int32_t id, int32_t shape, GError **error)
{
    static const int32_t usual[FC_GRAPH_ID_COUNT] = {FC_SHAPE_RING, FC_SHAPE_TREE, FC_SHAPE_TREE, FC_SHAPE_NVLS,
                                                     FC_SHAPE_DIRECT};
    return MAX(shape, FC_SHAPE_TREE) == usual[id] ||
           fc_setting_fail(fc_settings_find(element->attributes, "pattern"), error,
                           "does not go with id %d; give %s%d", id,
                           usual[id] == FC_SHAPE_TREE ? "1, 2 or " : "", usual[id]);
}

static void warn_of_simplifications(const FcGivenGraph *graph, FcWarnings *warnings)
{
    if (graph->shape == FC_SHAPE_SPLIT_TREE)
        fc_warn_at(warnings, graph->origin,
                   "a split tree is simulated as a balanced one, with one child node on the first GPU");
    const bool has_exit = graph->shape == FC_SHAPE_RING || graph->shape < FC_SHAPE_TREE;
    for (int32_t i = 0; !has_exit && i < graph->channel_count; i++)
        if (graph->channels[i].nets[0].dev != graph->channels[i].nets[1].dev)
            fc_warn_at(warnings, graph->origin,
                       "one GPU meets the network in this pattern, so each channel's second <net> is not used");
}

static bool read_graph(const FcXml *element, FcGraphFile *file, int32_t cross_nic, FcWarnings *warnings,
                       GError **error)
{
    int32_t id = 0;
    FcGivenGraph read = {0};
    if (!read_attributes(element, &id, &read, error))
        return false;
    const int32_t listed = FC_LEN(element->children);
    if (listed < read.channel_count)
        return fc_fail_at(error, element->origin,
                          "<graph> lists %d <channel> and has nchannels=%d; make them agree", listed,
                          read.channel_count);
    if (listed > read.channel_count)
        fc_warn_at(warnings, element->origin, "nchannels=%d leaves the last %d <channel> unused, as in NCCL",
                   read.channel_count, listed - read.channel_count);
    if (read.channel_count == 0)
        return true;
    if (cross_nic == 0 && read.cross_nic == 1) {
        fc_warn_at(warnings, element->origin, "NCCL_CROSS_NIC=0 rules this graph out, so it is searched for");
        return true;
    }
    FcGivenGraph *graph = &file->graphs[id];
    if (graph->channel_count > 0)
        return fc_fail_at(error, element->origin, "line %d already gives the graph of this id; remove one",
                          graph->origin.line);
    if (!check_shape(element, id, read.shape, error))
        return false;
    *graph = read;
    for (int32_t i = 0; i < graph->channel_count; i++)
        if (!read_channel(fc_xml_child(element, i), &graph->channels[i], error))
            return false;
    warn_of_simplifications(graph, warnings);
    return true;
}

FcGraphFile *fc_graph_file_read(const FcXml *root, int32_t cross_nic, FcWarnings *warnings, GError **error)
{
    g_autoptr(FcGraphFile) file = g_new0(FcGraphFile, 1);
    int32_t version = 1;
    if (!fc_xml_check(root, FC_NAMES("version", "name"), FC_NAMES("graph"), error) ||
        !fc_settings_integer(root->attributes, "version", 1, 1, &version, error))
        return NULL;
    for (int32_t i = 0; i < FC_LEN(root->children); i++)
        if (!read_graph(fc_xml_child(root, i), file, cross_nic, warnings, error))
            return NULL;
    bool is_empty = true;
    for (FcGraphId id = FC_GRAPH_ID_RING; id < FC_GRAPH_ID_COUNT; id++)
        is_empty &= !fc_graph_file_find(file, id);
    if (is_empty)
        fc_warn_at(warnings, root->origin, "the file gives no channel, so every graph is searched for");
    return g_steal_pointer(&file);
}

void fc_graph_file_free(FcGraphFile *file)
{
    for (int32_t id = 0; file && id < FC_GRAPH_ID_COUNT; id++)
        for (int32_t i = 0; i < file->graphs[id].channel_count; i++)
            g_clear_pointer(&file->graphs[id].channels[i].gpus, g_array_unref);
    g_free(file);
}
