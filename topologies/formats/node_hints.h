/* What the options say of a node that a file describes. */
#pragma once

#include "models/model.h"

typedef struct {
    const FcGpuModel *gpu; /* or NULL */
    bool guesses_gpu;      /* a GPU that the catalogue lacks is taken for the nearest, and is no error */
    bool knows_nic_rate;   /* the caller will set the NICs' rate, so that none need be announced */
    bool uses_all_nics;    /* also those that were taken to serve storage */
} FcNodeHints;
