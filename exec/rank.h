/* One rank's whole run: it opens its device and transport, then times and checks each case. */
#pragma once

#include "exec/launch/bootstrap.h"

void fc_rank_run(FcBootstrap *bootstrap);
