/* The path between each pair of a node's GPUs and NICs, in the terms of `nvidia-smi topo -m`. */
#pragma once

#include "base/units.h"
#include "topologies/cluster.h"

typedef struct {
    int32_t count;       /* of devices: the GPUs, and then the NICs */
    FcShortText *labels; /* "GPU0", "NIC3" */
    FcShortText *paths;  /* row by row: "X", "NV18", "PIX", "SYS" and so on */
} FcPathMatrix;

FcPathMatrix fc_path_matrix(const FcNodeType *type);
void fc_path_matrix_clear(FcPathMatrix *matrix);
