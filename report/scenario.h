/* A scenario in one line. */
#pragma once

#include "study/scenario/open.h"

/* "4096 ranks on 512 nodes of superpod-4096 (h100, ib, adaptive routing, SHARP)" */
char *fc_scenario_describe(const FcScenario *scenario);
