/* The stages in which tokens go to their experts, and results come back.
 *
 * The throughput kernel sends one copy of a token to each island that wants it. It goes to the sender's relay
 * there, which is on the same rail, and the relay hands it to the ranks of that island. The latency kernel has
 * no relays. A combine takes the same ways back, and sums wherever the dispatch made copies. */
#pragma once

#include "schedules/experts/router.h"

/* [rank][island]: the rank that receives for that island, which in its own is itself. NULL where tokens go
 * straight to their ranks. The caller frees the array. */
int32_t *fc_choose_relays(const FcJob *job, FcExchangeKernel kernel);

/* Gives an empty layout with `routes` one channel of stages, whose lanes name no NICs. */
void fc_add_expert_stages(FcLayout *layout, const FcJob *job, const int32_t *relays);
