/* How a mixture of experts sends tokens among the ranks of a process group. A dispatch or combine of `bytes` is
 * of bytes / (2 × hidden) tokens a rank. */
#pragma once

#include "base/settings.h"
#include "models/precision.h"

typedef enum {
    FC_EXCHANGE_THROUGHPUT, /* one copy of a token for each node, fanned out inside it */
    FC_EXCHANGE_LATENCY,    /* a copy for each expert, straight from the GPU to the NIC */
} FcExchangeKernel;

typedef struct {
    int32_t hidden;
    int32_t experts; /* over the whole group; 0 where there is no routing */
    int32_t active_experts;
    int32_t groups;        /* into which the experts are divided; 0 for one a node */
    int32_t active_groups; /* of those, how many a token may reach; 0 for all */
    FcPrecision precision; /* of a dispatch; a combine is bf16 */
    FcExchangeKernel kernel;
    double imbalance; /* the fullest rank's tokens over the mean; at least 1 */
} FcExpertRouting;

enum {
    FC_MAX_ACTIVE_EXPERTS = 64,
    FC_MAX_EXPERTS = 1 << 16,
    FC_MAX_EXPERT_RANKS = 1024, /* that share one set of experts */
};

/* In the order of the enum, ending with NULL. */
extern const char *const fc_exchange_kernel_names[];
/* The names of the options, and of a plan's attributes, that give a routing and its tokens. Ends with NULL. */
extern const char *const fc_routing_setting_names[];

/* The first of those names that has a setting, or NULL. */
const char *fc_find_routing_setting(const FcSettings *settings);
/* Reads those settings. `bytes` becomes the size of the call. */
bool fc_routing_read(const FcSettings *settings, FcOrigin origin, FcExpertRouting *routing, int64_t *bytes,
                     GError **error);
/* The settings that would be read as this routing and size. */
FcSettings *fc_routing_settings(const FcExpertRouting *routing, int64_t bytes);

/* Those settings but the tokens, as "hidden=7168 topk=8 ...". */
char *fc_routing_text(const FcExpertRouting *routing);

/* Equal routings have the same hash. */
uint64_t fc_routing_hash(const FcExpertRouting *routing);

/* The tokens a rank in a call of `bytes`. */
static inline int64_t fc_routing_tokens(const FcExpertRouting *routing, int64_t bytes)
{
    return fc_ceil_div(bytes, 2 * (int64_t)routing->hidden);
}

/* One token in that format, with its scales, padded to whole 16-byte vectors. */
int64_t fc_token_bytes(int32_t hidden, FcPrecision precision);
