/* How much bandwidth a cluster gives large calls, and how much each defect takes away. */
#pragma once

#include "planner/what_if.h"
#include "topologies/audit/audit.h"

#define FC_PROBE_BYTES (INT64_C(8) << 30)

/* An all-reduce shows the nodes and their own links, and an all-to-all the uplinks. */
enum {
    FC_PROBES = 2
};
extern const FcCollective fc_probe_collectives[FC_PROBES];

/* With NCCL's choice. 0 if the job cannot run; negative if it has one rank, or would take seconds to time. */
double fc_probe_busbw_bytes_per_s(const FcJob *job, FcCollective collective);

/* The probe that loses most to one defect, with all the others repaired. */
typedef struct {
    bool is_known;
    FcCollective collective;
    int32_t nodes; /* a lone node is also tried beside a second */
    double sound_bytes_per_s;
    double troubled_bytes_per_s;
} FcLoss;

static inline double fc_loss_share(const FcLoss *loss)
{
    return loss->is_known ? MAX(1 - loss->troubled_bytes_per_s / loss->sound_bytes_per_s, 0) : 0;
}

/* Returns a loss for each defect. On a large cluster only the first are priced, with a warning. */
FcLoss *fc_defects_price(const FcJob *job, const GPtrArray *defects, FcWarnings *warnings);
