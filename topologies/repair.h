/* A change to a node's description that repairs one defect. It applies to all nodes of that
 * description. */
#pragma once

#include "topologies/node.h"

typedef enum {
    FC_REPAIR_PCIE,   /* the device's link becomes as fast as that of `like` */
    FC_REPAIR_PARENT, /* it moves under the parent of `like`; with `links`, into a new switch that it shares
                       with `peer` */
    FC_REPAIR_LINKS,  /* the GPU gains `links` scale-up links: to the device `peer`, or to the switch */
    FC_REPAIR_PORT,   /* the NIC is up, at the rate of `like` */
    FC_REPAIR_NIC,    /* the GPU gains a NIC such as `like` on its switch, which is new if it has none */
    FC_REPAIR_CLIQUE, /* all GPUs join the clique of `like` */
} FcRepairKind;

typedef struct {
    FcRepairKind kind;
    int32_t node;
    int32_t device;
    FcDevice like;
    int32_t links;
    int32_t peer;
} FcRepair;

void fc_repair_apply(const FcRepair *repair, FcNode *node);
