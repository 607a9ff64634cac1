#include "sim/flow/engine.h"

#include <math.h>

#include "sim/flow/timing.h"
#include "sim/footprint.h"
#include "sim/sharing.h"

typedef struct {
    FcPhaseLoad load;
    GArray *link_rates;    /* double: the links that the flows compete for */
    FcLinkList *flow_uses; /* by flow */
} Phase;

struct FcFlowEngine {
    const FcTraffic *traffic;
    int32_t channels;
    int32_t flow_count; /* channels that repeat a traced one move with it, as one flow */
    Phase *phases;
    FcLaunch launch;
    FcPrediction busiest; /* for a share of one byte on the wire */
};

static int32_t repeats_of(const FcFlowEngine *engine, int64_t traced)
{
    return traced < engine->flow_count
               ? fc_ceil_div32(engine->channels - (int32_t)traced, engine->traffic->traced)
               : 0;
}

/* The traffic's loads for this channel count, keyed by term or else by flow. */
static FcLoadTable *regroup(const FcFlowEngine *engine, const FcLoadTable *traced, bool is_by_term)
{
    FcLoadTable *table = fc_load_table_new(engine->traffic->shortcuts == FC_SHORTCUTS_ON);
    g_autoptr(GArray) kept = FC_ARRAY_OF(FcLoad);
    for (int32_t i = 0; i < FC_LEN(traced->rows); i++) {
        const FcLoadRow *row = fc_load_row(traced, i);
        const FcLoad *loads = fc_row_loads(traced, row);
        if (row->count > FC_LEN(kept))
            g_array_set_size(kept, (guint)row->count);
        int32_t count = 0;
        for (; count < row->count && loads[count].key >> 32 < engine->flow_count; count++) {
            const int64_t key = loads[count].key;
            g_array_index(kept, FcLoad, count) = (FcLoad){is_by_term ? key & INT32_MAX : key >> 32,
                                                          loads[count].weight * repeats_of(engine, key >> 32)};
        }
        fc_load_table_add(table, *row, FC_ITEMS(kept, FcLoad), count);
    }
    fc_load_table_sort(table);
    return table;
}

/* Flows of equal work end when the busiest link has served them, whatever happens on the others. So it is
 * enough to keep each flow's busiest link. */
static void choose_links(FcFlowEngine *engine, Phase *phase, const FcLoadTable *by_flow)
{
    for (int32_t i = 0; i < FC_LEN(by_flow->rows); i++) {
        const FcLoadRow *row = fc_load_row(by_flow, i);
        const FcLoad *loads = fc_row_loads(by_flow, row);
        bool is_needed = engine->traffic->shortcuts == FC_SHORTCUTS_OFF;
        for (int32_t j = 0; j < row->count; j++)
            is_needed |= phase->flow_uses[loads[j].key].count == 0;
        if (!is_needed)
            continue;
        for (int32_t j = 0; j < row->count; j++)
            fc_link_list_add(&phase->flow_uses[loads[j].key], FC_LEN(phase->link_rates), loads[j].weight);
        g_array_append_val(phase->link_rates, row->rate_bytes_per_s);
    }
}

static void choose_terms(const FcFlowEngine *engine, const FcPhaseTraffic *traced, FcPhaseLoad *load)
{
    g_autofree bool *is_listed = FC_NEW(bool, engine->traffic->terms->count);
    for (int32_t flow = 0; flow < engine->flow_count; flow++) {
        const GArray *terms = traced->channel_terms->pdata[flow];
        for (int32_t i = 0; i < FC_LEN(terms); i++) {
            const int32_t term = g_array_index(terms, int32_t, i);
            if (!is_listed[term])
                g_array_append_val(load->terms, term);
            is_listed[term] = true;
        }
    }
    for (int32_t i = 0; i < FC_LEN(traced->rings); i++)
        if (g_array_index(traced->ring_channels, int32_t, i) < engine->flow_count)
            g_ptr_array_add(load->rings, traced->rings->pdata[i]);
}

static void find_mixed_rows(const FcTraffic *traffic, FcPhaseLoad *load)
{
    for (int32_t i = 0; i < FC_LEN(load->loads->rows); i++) {
        const FcLoadRow *row = fc_load_row(load->loads, i);
        const FcLoad *loads = fc_row_loads(load->loads, row);
        int32_t alike = 1;
        while (alike < row->count && fc_traffic_message_weight(traffic, loads[alike].key) ==
                                         fc_traffic_message_weight(traffic, loads[0].key))
            alike++;
        if (alike < row->count)
            g_array_append_val(load->mixed_rows, i);
    }
}

/* A link's time adds up over the phases in which it stands for its row. */
static void find_busiest(FcFlowEngine *engine)
{
    g_autoptr(FcIntern) links = fc_intern_new(sizeof(int64_t));
    g_autoptr(GArray) totals = FC_ARRAY_OF(FcBusyLink);
    for (int32_t phase = 0; phase < engine->traffic->phase_count; phase++) {
        const FcLoadTable *table = engine->phases[phase].load.loads;
        for (int32_t i = 0; i < FC_LEN(table->rows); i++) {
            const FcLoadRow *row = fc_load_row(table, i);
            const int32_t index = fc_intern(links, &(int64_t){row->link});
            g_array_set_size(totals, (guint)links->count);
            FcBusyLink *total = &g_array_index(totals, FcBusyLink, index);
            *total = (FcBusyLink){row->link, row->alike, total->busy_s + row->busy_s_per_byte};
        }
    }
    for (int32_t i = 0; i < FC_LEN(totals); i++)
        fc_prediction_note_link(&engine->busiest, g_array_index(totals, FcBusyLink, i));
}

FcFlowEngine *fc_flow_engine_new(const FcTraffic *traffic, int32_t channels)
{
    FcFlowEngine *engine = g_new(FcFlowEngine, 1);
    *engine =
        (FcFlowEngine){traffic, channels, MIN(channels, traffic->traced), FC_NEW(Phase, traffic->phase_count),
                       .launch = fc_launch_of(traffic->job, traffic->layout, channels)};
    const double hidden_fill_share = fc_hidden_fill_share(traffic->job, traffic->layout, channels);
    for (int32_t i = 0; i < traffic->phase_count; i++) {
        const FcPhaseTraffic *traced = &traffic->phases[i];
        Phase *phase = &engine->phases[i];
        *phase = (Phase){{regroup(engine, traced->loads, true), FC_ARRAY_OF(int32_t), g_ptr_array_new(),
                          FC_ARRAY_OF(int32_t), hidden_fill_share},
                         FC_ARRAY_OF(double),
                         FC_NEW(FcLinkList, engine->flow_count)};
        g_autoptr(FcLoadTable) by_flow = regroup(engine, traced->loads, false);
        choose_links(engine, phase, by_flow);
        choose_terms(engine, traced, &phase->load);
        find_mixed_rows(traffic, &phase->load);
    }
    find_busiest(engine);
    engine->busiest.crosses_leaves = channels > traffic->channels_under_leaves;
    return engine;
}

void fc_flow_engine_free(FcFlowEngine *engine)
{
    if (!engine)
        return;
    for (int32_t i = 0; i < engine->traffic->phase_count; i++) {
        Phase *phase = &engine->phases[i];
        fc_load_table_free(phase->load.loads);
        g_array_unref(phase->load.terms);
        g_array_unref(phase->load.mixed_rows);
        g_ptr_array_unref(phase->load.rings);
        g_array_unref(phase->link_rates);
        for (int32_t flow = 0; flow < engine->flow_count; flow++)
            fc_link_list_clear(&phase->flow_uses[flow]);
        g_free(phase->flow_uses);
    }
    g_free(engine->phases);
    g_free(engine);
}

/* Returns how long the phase's flows run. A unit of work is one byte of the share on the wire. */
static double run_flows(const FcFlowEngine *engine, const Phase *phase, double work,
                        const FcPhaseTiming *timing, int64_t *events)
{
    FcFlow flows[FC_MAX_CHANNELS];
    for (int32_t i = 0; i < engine->flow_count; i++)
        flows[i] = (FcFlow){timing->lead_s,
                            work,
                            timing->paced_s > 0 ? work / timing->paced_s : INFINITY,
                            phase->flow_uses[i].items,
                            phase->flow_uses[i].count,
                            0};
    *events += fc_share_links(flows, engine->flow_count, FC_ITEMS(phase->link_rates, double),
                              FC_LEN(phase->link_rates));
    double end_s = 0;
    for (int32_t i = 0; i < engine->flow_count; i++)
        end_s = MAX(end_s, flows[i].end_s);
    return end_s - timing->lead_s;
}

double fc_flow_engine_bound_s(const FcFlowEngine *engine, const FcSchedule *schedule)
{
    double bound_s = engine->launch.launch_s;
    for (int32_t i = 0; i < engine->traffic->phase_count && schedule->block_bytes > 0; i++)
        bound_s += fc_phase_bound_s(engine->traffic, &engine->phases[i].load, schedule, i);
    return bound_s;
}

FcPrediction fc_flow_engine_predict(const FcFlowEngine *engine, const FcSchedule *schedule,
                                    int32_t gpus_a_thread)
{
    g_assert(schedule->layout == engine->traffic->layout && schedule->channels == engine->channels &&
             fc_route_class_of(schedule->protocol) == engine->traffic->protocol);
    const double work = fc_schedule_wire_share_bytes(engine->traffic->job, schedule);
    FcPrediction prediction = work > 0 ? engine->busiest : (FcPrediction){0};
    for (int32_t i = 0; i < prediction.busy_count; i++)
        prediction.busiest[i].busy_s *= work;

    double longest_s = 0;
    for (int32_t i = 0; i < engine->traffic->phase_count && work > 0; i++) {
        const FcPhaseTiming timing = fc_time_phase(engine->traffic, &engine->phases[i].load, schedule, i);
        const double transfer_s = run_flows(engine, &engine->phases[i], work, &timing, &prediction.events);
        prediction.latency_s += timing.lead_s;
        prediction.transfer_s += transfer_s;
        if (transfer_s > longest_s)
            prediction.transfer_limit = transfer_s > timing.paced_s * (1 + 1e-6) && prediction.busy_count > 0
                                            ? FC_LIMIT_LINK
                                            : timing.limit;
        longest_s = MAX(longest_s, transfer_s);
    }
    fc_prediction_finish(&prediction, engine->launch, gpus_a_thread);
    return prediction;
}
