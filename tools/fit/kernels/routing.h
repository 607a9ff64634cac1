/* The load that the timed router put on its busiest GPU. */
#pragma once

#include "base/core.h"

typedef struct {
    int32_t tokens;
    int32_t experts;
    int32_t experts_per_token;
    int32_t gpus;
    double exponent; /* of the power law that the experts' popularity is drawn from; 0 if they are balanced */
} Routing;

typedef struct {
    double rows;
    double active_experts;
} ExpertLoad;

/* The mean of several seeded draws, as a timing is. */
ExpertLoad busiest_load(Routing routing);
