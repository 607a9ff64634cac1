/* From what a command line names to a description. */
#include "base/file.h"
#include "base/names.h"
#include "topologies/inventory/inventory.h"
#include "topologies/spec.h"

GStrv fc_spec_ready_names(void)
{
    return fc_embedded_names("topologies/clusters", ".xml");
}

FcSpec *fc_spec_open(const char *const *paths, FcSettings *options, GError **error)
{
    const char *path_or_name = paths[0];
    const bool exists = g_file_test(path_or_name, G_FILE_TEST_EXISTS);
    const char *ready = exists && !g_file_test(path_or_name, G_FILE_TEST_IS_DIR)
                            ? NULL
                            : fc_embedded_text("topologies/clusters", path_or_name, ".xml");
    if (!exists && !ready && !strpbrk(path_or_name, "/.")) {
        g_auto(GStrv) names = fc_spec_ready_names();
        g_autofree char *advice = fc_names_advice((const char *const *)names, path_or_name);
        fc_fail(error, "\"%s\" is neither a file nor a ready cluster (a preset server goes after --node); %s",
                path_or_name, advice);
        return NULL;
    }
    if (ready && paths[1]) {
        fc_fail(error, "%s is a whole cluster, of which a command takes one file; remove \"%s\"", path_or_name,
                paths[1]);
        return NULL;
    }
    if (!ready)
        return fc_inventory_open(paths, options, error);
    g_autoptr(FcXml) root = fc_xml_parse(ready, path_or_name, error);
    return root ? fc_spec_from_xml(root, error) : NULL;
}
