/* Adds up what ranks report, and tells the trial's observer whenever all have. */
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
    int32_t reports; /* towards the seats, and then towards each case */
    int32_t cases_done;
    bool has_all_peers;
    FcMeasurement sum;
    GArray *traffic;
    int64_t wrong;
} FcCollector;

FcCollector fc_collector_new(const FcRunConfig *config, FcWarnings *warnings);
void fc_collector_clear(FcCollector *collector);

/* Takes a seat, deliveries, times or a warning, and fails on any other frame or one out of turn. */
bool fc_collector_add(FcCollector *collector, FcFrame frame, const void *payload, GError **error);
