/* What the tests of both devices ask of a run. */
#pragma once

#include "tests/support.h"

/* Runs tests/exec/every-schedule. */
void assert_every_schedule_is_exact(int32_t ranks, const char *sizes, const char *protocols,
                                    const char *options);
/* Runs each pattern with these options, and compares what was sent with closed forms and with the footprint. */
void assert_traffic_is_the_footprint(const char *options);
