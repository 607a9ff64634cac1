#include "sim/flow/engine.h"

#include "sim/flow/timer.h"

bool fc_flow_engine_predict(const FcEngineSetup *setup, FcOutcome *outcomes, int32_t count, GError **error)
{
    g_autofree FcTimerRequest *requests = FC_NEW(FcTimerRequest, count);
    for (int32_t i = 0; i < count; i++)
        requests[i].outcome = &outcomes[i];
    g_autoptr(FcTimer) timer = fc_timer_new(*setup);
    return fc_timer_run(timer, requests, count, error);
}
