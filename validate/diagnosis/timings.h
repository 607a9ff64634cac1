/* What the runs' times show to be wrong. */
#pragma once

#include "validate/diagnosis/curve.h"

typedef struct {
    const GPtrArray *runs;           /* FcRun: all that were read */
    const FcCollective *collectives; /* by run */
    const GArray *curves;            /* FcCurve: those runs that could be predicted */
    uint32_t ruled_out;              /* a bit for each kind of fault */
} FcTimings;

/* Where a finding that is there already explains the times, they become evidence for it, and nothing is added.
 */
void fc_timings_judge(const FcTimings *timings, GPtrArray *findings, FcWarnings *warnings);
