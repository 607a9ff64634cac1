/* The router: which experts each token picks, and so what a dispatch and a combine must deliver.
 *
 * A rank's tokens are divided into blocks, and all tokens of a block pick the same experts. Experts lie on the
 * ranks in order. Where they do not divide evenly, an expert has a replica on each rank that its equal share of
 * the ranks touches, so that every rank has the same load.
 *
 * A dispatch's output on a rank is the copies that it receives, by sender, block and pick. That is also a
 * combine's input, and its output is the sum of each block's copies. */
#pragma once

#include "schedules/routing.h"
#include "schedules/schedule.h"
#include "topologies/job.h"

typedef struct {
    int32_t expert;
    int32_t rank;
    int32_t slot; /* the block that its copy is on that rank; FC_NONE if it shares an earlier pick's copy */
} FcPick;

struct FcTokenRoutes {
    FcExpertRouting routing; /* with its groups counted; without a limit there is one */
    int32_t rank_count;
    int32_t blocks;       /* on each rank */
    const FcPick *picks;  /* [rank][block][active expert] */
    const int32_t *slots; /* by rank: the copies that it receives */
    int32_t max_slots;
};

/* The blocks into which a rank's tokens are divided: one for each, or enough to stand for the router's odds. */
int32_t fc_token_blocks(const FcExpertRouting *routing, int32_t rank_count, int64_t tokens);

/* Counts the routing's groups on this job. Fails, saying why, if the job cannot have that routing. */
bool fc_routing_settle(FcExpertRouting *routing, const FcJob *job, GError **error);

/* The routing must be settled. The routes belong to `owner`, and depend only on the job's islands. */
const FcTokenRoutes *fc_route_tokens(FcLayout *owner, const FcJob *job, const FcExpertRouting *routing,
                                     int32_t blocks);

static inline const FcPick *fc_token_picks(const FcTokenRoutes *routes, int32_t rank, int32_t block)
{
    return routes->picks + ((ptrdiff_t)rank * routes->blocks + block) * routes->routing.active_experts;
}
