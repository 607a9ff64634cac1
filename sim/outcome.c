#include "sim/outcome.h"

#include "base/progress.h"

typedef struct {
    FcSimulator simulate;
    const FcEngineSetup *setup;
    FcOutcome *outcomes;
    GError **errors;
} Batch;

static void simulate_one(int32_t index, void *context)
{
    const Batch *batch = context;
    FcOutcome *outcome = &batch->outcomes[index];
    outcome->is_timed =
        fc_check_not_cancelled(&batch->errors[index]) &&
        batch->simulate(batch->setup, &outcome->schedule, &outcome->prediction, &batch->errors[index]);
}

bool fc_outcomes_simulate(FcSimulator simulate, const FcEngineSetup *setup, FcOutcome *outcomes, int32_t count,
                          GError **error)
{
    g_autofree GError **errors = FC_NEW(GError *, count);
    fc_metered_for("timing sizes", count, setup->threads, simulate_one,
                   &(Batch){simulate, setup, outcomes, errors});
    bool ok = true;
    for (int32_t i = 0; i < count; i++) {
        if (errors[i] && ok)
            g_propagate_error(error, errors[i]);
        else if (errors[i])
            g_error_free(errors[i]);
        ok &= !errors[i];
    }
    return ok;
}
