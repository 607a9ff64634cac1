/* The links that a replay's sends use, and which pairs of ranks are alike, so that one send is timed for all.
 */
#pragma once

#include "sim/link_sums.h"
#include "sim/replay/input.h"

/* A process group that has a send. */
typedef struct {
    int32_t tenant;
    FcJob *job;
    int32_t *members;        /* each one's rank in `job`, which sorts them */
    uint64_t kind;           /* the same for groups whose sends NCCL splits into channels alike */
    int32_t varied_channels; /* those whose routes may differ */
} FcSendGroup;

/* A sender and a receiver in one group. */
typedef struct {
    int32_t ranks[2]; /* in the group's job */
    /* The links of its first `routed_channels` together, as a range of FcSendRoutes.links. */
    int32_t routed_channels;
    int32_t first_link;
    int32_t link_count;
} FcSendPair;

typedef struct {
    const FcClusterEpoch *epoch;
    FcLinkList links;
    FcRoute route; /* these two are scratch space for routing a pair */
    FcLinkSums sums;
} FcSendRoutes;

FcSendRoutes fc_send_routes_new(const FcClusterEpoch *epoch);
void fc_send_routes_clear(FcSendRoutes *routes);

bool fc_send_group_open(FcSendGroup *group, const FcClusterEpoch *epoch, int32_t tenant, const int32_t *ranks,
                        int32_t size, GError **error);
void fc_send_group_clear(FcSendGroup *group);

/* Routes a pair whose `ranks` are set. Two pairs have one `signature` if their groups are of a kind, and their
 * GPUs, latencies and slowest links are the same. */
bool fc_send_pair_route(FcSendRoutes *routes, const FcSendGroup *group, FcSendPair *pair, uint64_t *signature,
                        GError **error);

/* Appends the links of a routed pair's send on so many channels. */
void fc_send_pair_list_links(FcSendRoutes *routes, const FcSendGroup *group, FcSendPair *pair, int32_t channels,
                             FcLinkList *links);
