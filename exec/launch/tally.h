/* Adds up what ranks report, and tells the trial's observer whenever all have. */
#pragma once

#include "exec/launch/wire.h"
#include "exec/trial.h"

typedef struct {
    double time_s[FC_PLACE_COUNT];
    int64_t wrong[FC_PLACE_COUNT];
    int64_t is_emulated;
} FcRankTimes;

typedef struct {
    const FcTrial *trial;
    FcWarnings *warnings;
    FcSeat *seats;
    int32_t reports; /* towards the seats, and then towards each case */
    int32_t cases_done;
    bool is_seated;
    FcMeasurement sum;
    GArray *deliveries;
    int64_t wrong;
} FcTally;

FcTally fc_tally_new(const FcTrial *trial, FcWarnings *warnings);
void fc_tally_clear(FcTally *tally);

/* Takes a seat, deliveries, times or a warning, and fails on any other frame or one out of turn. */
bool fc_tally_add(FcTally *tally, FcFrame frame, const void *payload, GError **error);
