/* The matrix of path types that `nvidia-smi topo -m` and `npu-smi info -t topo` print, and that AMD's tables
 * give. */
#pragma once

#include "topologies/inventory/sources.h"

enum {
    FC_MAX_MATRIX_DEVICES = FC_MAX_NODE_GPUS + FC_MAX_NODE_NICS
};

/* Nearest first. A scale-up link hides how its two ends are joined by PCIe. */
typedef enum {
    FC_CELL_SELF,
    FC_CELL_PIX,
    FC_CELL_PXB,
    FC_CELL_PHB,
    FC_CELL_NODE,
    FC_CELL_SYS,
    FC_CELL_LINKED,
} FcCell;

/* GPUs come first. */
typedef struct {
    int32_t count;
    int32_t gpus;
    char names[FC_MAX_MATRIX_DEVICES][32];
    char affinities[FC_MAX_MATRIX_DEVICES][64]; /* of the GPUs; may be empty */
    FcCell cells[FC_MAX_MATRIX_DEVICES][FC_MAX_MATRIX_DEVICES];
    int32_t links[FC_MAX_NODE_GPUS][FC_MAX_NODE_GPUS];
    const char *amd_gpu; /* static: the likeliest model, or NULL for another vendor's GPUs */
    bool hides_switches; /* it shows nothing of the PCIe tree */
    bool is_ascend;
    bool has_hccs_switch;
    bool is_beside_grace; /* its GPUs' memory is NUMA nodes */
} FcMatrix;

/* The plainest PCIe tree that gives these cells. */
FcXml *fc_matrix_tree(const FcMatrix *matrix, FcOrigin origin);

/* Fills in the source's facts, items and tree. */
void fc_matrix_describe(const FcMatrix *matrix, FcSource *source);
