/* The default engine, which is analytical. It traces each connection's route once (traffic.h), and then finds
 * the time at any size from closed forms (predictor.h). docs/model.md has the formulas. */
#pragma once

#include "sim/outcome.h"

/* Outcomes with the same layout share one trace. Fails if a connection has no route. */
bool fc_flow_engine_predict(const FcEngineSetup *setup, FcOutcome *outcomes, int32_t count, GError **error);
