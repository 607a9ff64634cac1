/* Describes this machine, through whichever of hwloc, verbs and the CUDA driver it has. */
#pragma once

#include "topologies/spec.h"

FcSpec *fc_survey_machine(GError **error);
