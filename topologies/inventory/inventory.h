/* Inventories: what other programs print about a cluster. Their kinds are told from their content. */
#pragma once

#include "topologies/inventory/sources.h"

/* Adds the sources in `text`, and fails if there are none. */
bool fc_inventory_read_text(FcInventory *inventory, const char *text, const char *file, GError **error);

/* What some files and folders hold. */
typedef struct {
    FcXml *root;           /* of XML that stands alone, or NULL */
    FcInventory inventory; /* empty where there is a root */
} FcInputFiles;

/* Reads them once in the context, which owns the result. `paths` ends with NULL. With `may_stand_alone`, a lone
 * file of XML that is no other program's inventory, such as cluster XML or NCCL's, gives a root. */
const FcInputFiles *fc_input_files_read(const char *const *paths, bool may_stand_alone, GError **error);

/* One node as a <system>, from NCCL topology XML or from its inventories in a file or folder. Where those
 * list ports and no tree, `uses_all_nics` gives the tree a place for the slower ones too. It is read once in a
 * context, so the caller must not edit it. */
FcXml *fc_inventory_read_node(const char *path, bool uses_all_nics, GError **error);
