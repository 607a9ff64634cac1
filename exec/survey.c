#include "exec/survey.h"

#include <hwloc.h>

#include "base/text.h"
#include "exec/module/loader.h"
#include "topologies/inventory/combine.h"
#include "topologies/inventory/inventory.h"

/* A source that cannot be read is left out with a warning, so that the others still describe the machine. */
static bool take(FcInventory *inventory, const char *text, const char *name)
{
    const guint before = inventory->sources->len;
    g_autoptr(GError) failure = NULL;
    if (!text || !text[strspn(text, " \t\n")])
        return false;
    if (fc_inventory_read_text(inventory, text, name, &failure))
        return true;
    g_ptr_array_set_size(inventory->sources, (gint)before);
    fc_warn(inventory->warnings, "%s is left out: %.200s", name, failure->message);
    return false;
}

static bool ask_nvidia_smi(FcInventory *inventory, const char *command)
{
    g_autofree char *output = NULL;
    g_autofree char *complaint = NULL;
    int status = 0;
    if (!g_spawn_command_line_sync(command, &output, &complaint, &status, NULL))
        return false;
    if (status != 0)
        fc_warn(inventory->warnings, "`%s` failed, so it is left out: %.200s", command,
                g_strstrip(g_strdelimit(*complaint ? complaint : output, "\n", ' ')));
    fc_text_clean(output);
    return status == 0 && take(inventory, output, command);
}

static bool ask_module(FcInventory *inventory, const char *library, const char *module)
{
    const FcModule *loaded = fc_module_load(library, module, &(bool){false}, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    if (loaded)
        loaded->list_hardware(text);
    /* Adapters of which none is up carry nothing. */
    return (library || strstr(text->str, "Active")) && take(inventory, text->str, module);
}

static bool ask_hwloc(FcInventory *inventory)
{
    hwloc_topology_t topology = NULL;
    char *xml = NULL;
    int length = 0;
    if (hwloc_topology_init(&topology) != 0)
        return false;
    const bool ok = hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_ALL) == 0 &&
                    hwloc_topology_load(topology) == 0 &&
                    hwloc_topology_export_xmlbuffer(topology, &xml, &length, 0) == 0 &&
                    take(inventory, xml, "hwloc");
    if (xml)
        hwloc_free_xmlbuffer(topology, xml);
    hwloc_topology_destroy(topology);
    return ok;
}

FcSpec *fc_survey_machine(GError **error)
{
    g_auto(FcInventory) inventory = fc_inventory_new();
    const bool has_tool = ask_nvidia_smi(&inventory, "nvidia-smi -q");
    const bool has_gpus = has_tool || ask_module(&inventory, "libcuda.so.1", "cuda");
    if (has_tool) {
        ask_nvidia_smi(&inventory, "nvidia-smi topo -m");
        ask_nvidia_smi(&inventory, "nvidia-smi nvlink -s");
    }
    if (!fc_check_not_cancelled(error))
        return NULL;
    /* A sandbox may hide the PCI bus, and still give the driver its GPUs. */
    if (ask_hwloc(&inventory) && has_gpus &&
        strcmp(fc_xml_value(((const FcSource *)inventory.sources->pdata[inventory.sources->len - 1])->facts,
                            "gpus"),
               "0") == 0)
        g_ptr_array_set_size(inventory.sources, (gint)inventory.sources->len - 1);
    if (inventory.sources->len == 0) {
        fc_fail_run(error, "neither hwloc nor the CUDA driver describes this machine; give a node file");
        return NULL;
    }
    ask_module(&inventory, NULL, "verbs");
    g_autoptr(FcSettings) options = fc_settings_new();
    FcSpec *spec = fc_inventory_combine(&inventory, options, error);
    if (spec)
        spec->name = g_strdup(g_get_host_name());
    return spec;
}
