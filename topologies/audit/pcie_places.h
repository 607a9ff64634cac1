/* GPUs and NICs that are not where their peers are in the PCIe tree. */
#pragma once

#include "topologies/audit/node_audit.h"

/* Adds the GPUs and NICs that are misplaced or missing. */
void fc_audit_pcie_places(const FcNodeAudit *audit);
