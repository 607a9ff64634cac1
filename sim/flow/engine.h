/* The default engine. Each channel is one flow, weighted by the bytes that it puts on each link, and flows
 * share links max-min fairly (sharing.h). A flow starts after the latency that no transfer hides, and never
 * outruns its thread blocks, queue pairs or buffers (timing.h). Phases follow one another. */
#pragma once

#include "sim/flow/traffic.h"
#include "sim/prediction.h"

/* Some traffic at one channel count. Constant once built, and good for every size. */
typedef struct FcFlowEngine FcFlowEngine;

/* `traffic` must outlive the engine. */
FcFlowEngine *fc_flow_engine_new(const FcTraffic *traffic, int32_t channels);
void fc_flow_engine_free(FcFlowEngine *engine);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(FcFlowEngine, fc_flow_engine_free)

/* A time that the prediction cannot beat, found at a small part of its cost. */
double fc_flow_engine_bound_s(const FcFlowEngine *engine, const FcSchedule *schedule);

/* The schedule must have the engine's layout, channel count and class of protocol. */
FcPrediction fc_flow_engine_predict(const FcFlowEngine *engine, const FcSchedule *schedule,
                                    int32_t gpus_a_thread);
