#include "tools/fit/kernels/routing.h"

#include <math.h>

#include "base/random.h"

enum {
    DRAWS = 8
};

/* The benchmark's own bounds on an expert's popularity. */
static void draw_popularity(Routing routing, FcRandom *random, double *popularity)
{
    const bool is_sparse = routing.tokens * routing.experts_per_token <= routing.experts;
    const double power = 1 - routing.exponent;
    const double low = pow(is_sparse ? 0.01 : 1, power);
    const double high = pow(is_sparse ? 2 : 0.8 * routing.tokens, power);
    for (int32_t i = 0; i < routing.experts; i++)
        popularity[i] = pow(low + (high - low) * fc_random_below(random, INT32_MAX) / INT32_MAX, 1 / power);
}

/* An expert takes a token at most once. What rounding and that limit leave over is dealt evenly to the GPUs,
 * whose idlest experts take it. */
static ExpertLoad deal_tokens(Routing routing, const double *popularity)
{
    const int32_t local_experts = routing.experts / routing.gpus;
    const double all_rows = (double)routing.tokens * routing.experts_per_token;
    double all_popularity = 0;
    for (int32_t i = 0; i < routing.experts; i++)
        all_popularity += popularity[i];

    ExpertLoad busiest = {0};
    double spare_rows = all_rows;
    for (int32_t gpu = 0; gpu < routing.gpus; gpu++) {
        ExpertLoad load = {0};
        for (int32_t i = gpu * local_experts; i < (gpu + 1) * local_experts; i++) {
            const double rows = MIN(round(all_rows * popularity[i] / all_popularity), routing.tokens);
            load.rows += rows;
            load.active_experts += rows > 0;
        }
        spare_rows -= load.rows;
        if (load.rows > busiest.rows)
            busiest = load;
    }
    const double extra_rows = ceil(spare_rows / routing.gpus);
    const double rows = CLAMP(busiest.rows + extra_rows, 1, (double)local_experts * routing.tokens);
    return (ExpertLoad){rows, MIN(busiest.active_experts + MAX(extra_rows, 0), MIN(rows, local_experts))};
}

ExpertLoad busiest_load(Routing routing)
{
    if (routing.exponent == 0) {
        const double rows = ceil((double)routing.tokens * routing.experts_per_token / routing.gpus);
        return (ExpertLoad){rows, MIN(rows, (double)routing.experts / routing.gpus)};
    }
    g_autofree double *popularity = FC_NEW(double, routing.experts);
    FcRandom random = {0};
    ExpertLoad mean = {0};
    for (int32_t draw = 0; draw < DRAWS; draw++) {
        draw_popularity(routing, &random, popularity);
        const ExpertLoad load = deal_tokens(routing, popularity);
        mean.rows += load.rows / DRAWS;
        mean.active_experts += load.active_experts / DRAWS;
    }
    return mean;
}
