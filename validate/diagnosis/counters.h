/* InfiniBand port counters, as perfquery prints them. They only ever grow, so where a port is listed twice the
 * growth is judged. */
#pragma once

#include "validate/diagnosis/finding.h"

typedef struct FcCounters FcCounters;

FcCounters *fc_counters_new(void);
void fc_counters_free(FcCounters *counters);

/* Returns whether the line was perfquery's. */
bool fc_counters_read(FcCounters *counters, const char *line, FcOrigin origin);

typedef struct {
    int32_t ports;
    double sent_bytes;
    double received_bytes;
    double wait_ticks;
} FcCounterTotals;

FcCounterTotals fc_counters_total(const FcCounters *counters);
void fc_counters_judge(const FcCounters *counters, GPtrArray *findings, FcWarnings *warnings);
