/* One rank's whole trial: take a seat, then time and check each case. */
#pragma once

#include "exec/launch/bootstrap.h"

void fc_rank_run(FcBootstrap *bootstrap);
