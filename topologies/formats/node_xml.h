/* A node as NCCL topology XML. */
#pragma once

#include "base/units.h"
#include "base/xml.h"
#include "topologies/node.h"

/* A <system> that NCCL_TOPO_FILE takes, and that reads back to the same node. */
FcXml *fc_node_to_xml(const FcNode *node, FcOrigin origin);

/* Sets a <pci>'s link as NCCL reads it. A figure of 0 is left as it was. */
void fc_pci_set_link(FcXml *pci, int32_t generation, int32_t lanes);

void fc_xml_add_nvlink(FcXml *gpu, const char *target, int32_t count, const char *far_class);
/* A bus id for a device whose real one is not known. */
FcShortText fc_invented_bus_id(int32_t number);
