/* Describes this machine, through whichever of hwloc, verbs and the CUDA driver it has. */
#pragma once

#include "topologies/spec.h"

/* What a module finds, written as `ibstat` or `nvidia-smi -q` would, so that one reader serves both. */
typedef struct {
    void (*list)(GString *text);
} FcSurveyOps;

FcSpec *fc_survey_machine(GError **error);
