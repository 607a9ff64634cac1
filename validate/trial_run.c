#include "validate/trial_run.h"

#include "validate/basis.h"

typedef struct {
    FcTrial *trial;
    const FcOptions *options;
    const FcTrialListener *listener;
    FcWarnings *warnings;
} Running;

/* The transport may be left to the ranks, so these options are judged once they have chosen. */
static bool check_options_apply(const FcOptions *options, FcTransport transport, GError **error)
{
    const bool has_rdma = transport == FC_TRANSPORT_VERBS || transport == FC_TRANSPORT_NCCL;
    const char *unused = !has_rdma && fc_options_have(options, "gid-index")       ? "gid-index"
                         : !has_rdma && fc_options_have(options, "traffic-class") ? "traffic-class"
                         : transport == FC_TRANSPORT_SHM && fc_options_have(options, "adapters") ? "adapters"
                                                                                                 : NULL;
    return !unused ||
           fc_fail(error, "--%s has no effect on the %s transport; leave it out, or give --transport", unused,
                   fc_transport_names[transport]);
}

static bool started(void *context, const FcPeerInfo *peers, GError **error)
{
    const Running *running = context;
    FcTrial *trial = running->trial;
    trial->device = (FcRunDevice)peers->device;
    trial->other_hardware = fc_why_other_hardware(trial->config.job, peers);
    if (!check_options_apply(running->options, (FcTransport)peers->transport, error))
        return false;
    for (int32_t i = 0; trial->device == FC_RUN_ON_HOST && i < trial->config.case_count; i++)
        if (trial->config.cases[i].recipe.protocol != FC_PROTOCOL_SIMPLE &&
            fc_options_have(running->options, "proto"))
            fc_warn(running->warnings,
                    "no GPU is used, and the host runs every protocol as Simple; --device cuda insists on one");
    return running->listener->started(running->listener->data, trial, peers, error);
}

static FcTrialRow row_of(const FcTrial *trial, int32_t index, const FcMeasurement *measurement)
{
    const FcCase *item = &trial->config.cases[index];
    const FcForecast *forecast = &FC_ITEMS(trial->forecasts, FcForecast)[index];
    const FcLayout *layout = item->schedule.layout;
    const int64_t block_bytes =
        forecast->outcome.bytes / fc_collective_blocks(layout->collective, layout->rank_count);
    FcTrialRow row = {.item = item,
                      .measurement = measurement,
                      .is_last = index + 1 == trial->config.case_count,
                      .asked_bytes = forecast->asked_bytes,
                      .moved_bytes = forecast->outcome.bytes,
                      .element_count = block_bytes / fc_element_bytes(item->element),
                      .protocol = trial->device == FC_RUN_ON_HOST ? FC_PROTOCOL_SIMPLE : item->recipe.protocol,
                      .has_prediction = !trial->other_hardware && !measurement->is_emulated,
                      .predicted = fc_collective_time_of(forecast->planner, &forecast->outcome)};
    const double bus_factor =
        layout->rank_count > 1 ? fc_collective_bus_factor(layout->collective, layout->rank_count) : 0;
    for (int32_t place = 0; place < FC_PLACE_COUNT; place++) {
        const double time_s = measurement->time_s[place];
        row.algbw_bytes_per_s[place] = time_s > 0 ? (double)row.moved_bytes / time_s : 0;
        row.busbw_bytes_per_s[place] = row.algbw_bytes_per_s[place] * bus_factor;
    }
    return row;
}

static bool measured(void *context, int32_t index, const FcMeasurement *measurement, GError **error)
{
    const Running *running = context;
    const FcTrialRow row = row_of(running->trial, index, measurement);
    if (measurement->is_emulated)
        fc_warn(
            running->warnings,
            "software stood in for the switch in %s: its results are checked, and its times say nothing of a "
            "switch; --device nccl times the real one",
            fc_algorithm_name(row.item->recipe.algorithm));
    return running->listener->measured(running->listener->data, running->trial, &row, error);
}

bool fc_trial_run(FcTrial *trial, const FcOptions *options, const FcTrialListener *listener,
                  FcWarnings *warnings, GError **error)
{
    Running running = {trial, options, listener, warnings};
    FcRunConfig config = trial->config;
    config.observer = (FcObserver){started, measured, listener->abandon, &running};
    int64_t wrong = 0;
    if (!fc_execute(&config, &trial->launch, &wrong, warnings, error))
        return false;
    if (wrong > 0)
        fc_set_error(error, FC_ERROR_CHECK, FC_COMMAND_LINE,
                     "%" PRId64
                     " element%s of the results %s wrong; distrust the links or the memory of this job",
                     wrong, wrong == 1 ? "" : "s", wrong == 1 ? "is" : "are");
    return wrong == 0;
}
