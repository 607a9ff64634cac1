#include "sim/sharing.h"

#include <math.h>

#include "base/error.h"

/* Rates and times this close count as equal, so that flows that are alike move as one. */
#define TIE 1e-12

typedef enum {
    WAITING,
    UNSETTLED,
    SETTLING,
    SETTLED,
    ENDED,
} FlowStatus;

typedef struct {
    FlowStatus status;
    double left;
    double rate;
} FlowState;

typedef struct {
    double spare_bytes_per_s;
    double demand; /* by the unsettled flows */
    double lowest; /* of their ceilings */
} LinkState;

typedef struct {
    FcFlow *flows;
    int32_t flow_count;
    const double *link_bytes_per_s;
    FlowState *states;
    LinkState *links;
} Network;

/* The rate at which the flow would meet its first limit if all unsettled flows rose together. */
static double ceiling(const Network *network, const FcFlow *flow)
{
    double rate = flow->max_work_per_s;
    for (int32_t i = 0; i < flow->use_count; i++) {
        const LinkState *link = &network->links[flow->uses[i].link];
        rate = MIN(rate, link->spare_bytes_per_s / link->demand);
    }
    return rate;
}

/* Sums the unsettled flows' demand afresh, since subtracting would leave rounding errors. */
static bool total_demand(const Network *network)
{
    bool is_any_unsettled = false;
    for (int32_t pass = 0; pass < 2; pass++) {
        for (int32_t i = 0; i < network->flow_count; i++) {
            const FcFlow *flow = &network->flows[i];
            is_any_unsettled |= network->states[i].status == UNSETTLED;
            for (int32_t j = 0; network->states[i].status == UNSETTLED && j < flow->use_count; j++) {
                LinkState *link = &network->links[flow->uses[j].link];
                link->demand = pass == 0 ? 0 : link->demand + flow->uses[j].weight;
                link->lowest = INFINITY;
            }
        }
    }
    return is_any_unsettled;
}

/* Ceilings only rise. So a flow's is final if it is its own limit, or that of a link whose other flows meet no
 * limit sooner. */
static bool is_final(const Network *network, const FcFlow *flow, double rate)
{
    for (int32_t i = 0; i < flow->use_count; i++) {
        const LinkState *link = &network->links[flow->uses[i].link];
        if (link->spare_bytes_per_s / link->demand <= link->lowest * (1 + TIE))
            return true;
    }
    return rate == flow->max_work_per_s;
}

/* Progressive filling: settle the flows that can rise no further, and let the others have what those leave. */
static void solve(const Network *network)
{
    for (int32_t i = 0; i < network->flow_count; i++) {
        if (network->states[i].status == SETTLED)
            network->states[i].status = UNSETTLED;
        for (int32_t j = 0; j < network->flows[i].use_count; j++) {
            const int32_t link = network->flows[i].uses[j].link;
            network->links[link].spare_bytes_per_s = network->link_bytes_per_s[link];
        }
    }
    while (total_demand(network)) {
        for (int32_t i = 0; i < network->flow_count; i++) {
            const FcFlow *flow = &network->flows[i];
            if (network->states[i].status != UNSETTLED)
                continue;
            const double rate = network->states[i].rate = ceiling(network, flow);
            for (int32_t j = 0; j < flow->use_count; j++)
                network->links[flow->uses[j].link].lowest =
                    MIN(network->links[flow->uses[j].link].lowest, rate);
        }
        for (int32_t i = 0; i < network->flow_count; i++) {
            FlowState *state = &network->states[i];
            if (state->status == UNSETTLED && is_final(network, &network->flows[i], state->rate))
                state->status = SETTLING;
        }
        for (int32_t i = 0; i < network->flow_count; i++) {
            FlowState *state = &network->states[i];
            const FcFlow *flow = &network->flows[i];
            if (state->status != SETTLING)
                continue;
            state->status = SETTLED;
            for (int32_t j = 0; j < flow->use_count; j++) {
                double *spare = &network->links[flow->uses[j].link].spare_bytes_per_s;
                *spare = MAX(*spare - flow->uses[j].weight * state->rate, 0);
            }
        }
    }
}

static double event_time(const Network *network, int32_t flow, double now_s)
{
    const FlowState *state = &network->states[flow];
    if (state->status == WAITING)
        return network->flows[flow].start_s;
    return state->status == SETTLED ? now_s + state->left / state->rate : INFINITY;
}

/* Moves on to the next event and applies all that fall at that time. Returns how many there were. */
static int32_t advance(const Network *network, double *now_s)
{
    double next_s = INFINITY;
    for (int32_t i = 0; i < network->flow_count; i++)
        next_s = MIN(next_s, event_time(network, i, *now_s));
    int32_t events = 0;
    for (int32_t i = 0; i < network->flow_count && isfinite(next_s); i++) {
        FlowState *state = &network->states[i];
        if (event_time(network, i, *now_s) > next_s * (1 + TIE)) {
            state->left -= state->status == SETTLED ? state->rate * (next_s - *now_s) : 0;
            continue;
        }
        events++;
        state->status = state->status == WAITING ? UNSETTLED : ENDED;
        network->flows[i].end_s = next_s;
    }
    *now_s = next_s;
    return events;
}

int64_t fc_share_links(FcFlow *flows, int32_t flow_count, const double *link_bytes_per_s, int32_t link_count)
{
    g_autofree FlowState *states = FC_NEW(FlowState, flow_count);
    g_autofree LinkState *links = FC_NEW(LinkState, link_count);
    const Network network = {flows, flow_count, link_bytes_per_s, states, links};
    for (int32_t i = 0; i < flow_count; i++)
        states[i].left = flows[i].work;
    int64_t events = 0;
    double now_s = 0;
    for (int32_t count = advance(&network, &now_s); count > 0 && fc_check_not_cancelled(NULL);
         count = advance(&network, &now_s)) {
        events += count;
        solve(&network);
    }
    return events;
}

void fc_fair_rates(FcFlow *flows, int32_t flow_count, const double *link_bytes_per_s, int32_t link_count,
                   double *rates)
{
    g_autofree FlowState *states = FC_NEW(FlowState, flow_count);
    /* Only the links in use are looked at, and they are set first. */
    g_autofree LinkState *links = g_new(LinkState, (gsize)link_count + 1);
    for (int32_t i = 0; i < flow_count; i++)
        states[i].status = UNSETTLED;
    solve(&(Network){flows, flow_count, link_bytes_per_s, states, links});
    for (int32_t i = 0; i < flow_count; i++)
        rates[i] = states[i].rate;
}
