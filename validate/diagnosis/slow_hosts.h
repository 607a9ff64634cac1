/* From the same run on many sets of hosts, the hosts that make it slow. No model is needed. */
#pragma once

#include "validate/run.h"

typedef struct {
    GPtrArray *hosts;  /* names; more than one if the runs cannot tell them apart */
    bool is_path;      /* each of them is fast with others, so the fault lies between them */
    GPtrArray *runs;   /* FcRun: the slow ones that they account for, slowest first */
    const FcRun *peer; /* a typical fast run */
    int32_t fast_runs;
    const char *sound_host; /* one of that run's */
} FcSlowHost;

/* A list of FcSlowHost, which borrows from `runs`. `collectives` has one for each run, or FC_OTHER_COLLECTIVE.
 */
GPtrArray *fc_find_slow_hosts(const GPtrArray *runs, const FcCollective *collectives);

/* Of its largest call. */
double fc_run_algbw_bytes_per_s(const FcRun *run);
