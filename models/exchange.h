/* The kernels that dispatch tokens to experts and combine their results. docs/experts.md explains each key. */
#pragma once

#include "models/field.h"
#include "models/parts.h"

typedef struct {
    const char *name;
    FcProtocolModel protocol; /* it takes the place of NCCL's, and has no name */
    double launch_s;
    double scale_up_efficiency;
    const char *direct_nets; /* whose NICs a GPU drives itself; on the others, a CPU thread is its proxy */
    double proxy_s;
    double proxy_efficiency;
    int32_t sms;
    bool holds_sms; /* until the call ends; otherwise only while it hands its data to the links */
    int32_t chunk_tokens;
    int32_t queue_pairs; /* between two ranks; 0 for one for each of the receiver's experts */
} FcExchangeModel;

extern const FcField fc_exchange_fields[];
