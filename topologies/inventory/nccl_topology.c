/* NCCL topology XML as one of several inventories. formats/nccl_xml.h reads the tree when a node is built. */
#include "topologies/inventory/readers.h"

/* Any XML that no earlier reader knows, so that the error can say what it is. */
static bool is_xml(const char *text)
{
    return *fc_after_blanks(text) == '<';
}

static bool read_nccl_topology(FcInventory *inventory, const FcText *text, GError **error)
{
    g_autoptr(FcXml) root = fc_xml_parse(text->whole, text->file, error);
    if (!root)
        return false;
    if (!fc_xml_is(root, "system"))
        return fc_spec_refuse_root(
            root, "NCCL topology XML, which starts with <system>, or an inventory. A cluster file stands alone",
            error);
    fc_inventory_add(inventory, FC_SOURCE_NCCL, "nccl-topology", root->origin)->tree = fc_xml_ref(root);
    return true;
}

const FcInventoryReader fc_reader_nccl_topology = {.claims = is_xml, .read = read_nccl_topology};
