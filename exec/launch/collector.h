/* Collects what the ranks report, and calls the run's observer each time that all of them have reported. */
#pragma once

#include "exec/launch/wire.h"
#include "exec/run_config.h"

typedef struct {
    double time_s[FC_PLACE_COUNT];
    int64_t wrong[FC_PLACE_COUNT];
    int64_t is_emulated;
} FcRankTimes;

typedef struct {
    const FcRunConfig *config;
    FcWarnings *warnings;
    FcPeerInfo *peers;
    int32_t reports; /* received so far, of peer info or of the current case */
    int32_t cases_done;
    bool has_all_peers;
    FcMeasurement sum;
    GArray *traffic;
    int64_t wrong;
} FcCollector;

FcCollector fc_collector_new(const FcRunConfig *config, FcWarnings *warnings);
void fc_collector_clear(FcCollector *collector);

/* Takes a frame of peer info, traffic, times or a warning. Fails on any other frame, or one that comes out of
 * order. */
bool fc_collector_add(FcCollector *collector, FcFrame frame, const void *payload, GError **error);
