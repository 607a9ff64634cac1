/* Failures to try on a fabric, each as the texts that --fault takes. */
#pragma once

#include "topologies/cabling.h"

typedef enum {
    FC_OUTAGE_LINK,
    FC_OUTAGE_LEAF,
    FC_OUTAGE_SPINE,
    FC_OUTAGE_CORE,
    FC_OUTAGE_RANDOM_LINKS,
    FC_OUTAGE_KINDS,
} FcOutageKind;

extern const char *const fc_outage_names[];

typedef struct {
    int32_t tries; /* of each tier's links and switches, evenly spaced from the first to the last */
    int32_t random_links;
    int32_t draws;
} FcOutageOptions;

/* Outages of one kind, each a GPtrArray of faults. `possible` is how many there could be; for random links, how
 * many links they are drawn from. */
GPtrArray *fc_outages_of(const FcCluster *cluster, FcOutageKind kind, FcOutageOptions options,
                         int32_t *possible);
