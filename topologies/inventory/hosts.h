/* Which sources belong to which host. */
#pragma once

#include "topologies/inventory/sources.h"

typedef struct {
    char *name;    /* or NULL */
    FcXml *system; /* hosts that are alike share one */
} FcDescribedHost;

/* The hosts (FcDescribedHost) that the inventory describes, which may be none. `preset` may be NULL. */
GArray *fc_inventory_hosts(const FcInventory *inventory, const FcModel *model, const FcNodeModel *preset,
                           bool uses_all_nics, GError **error);
