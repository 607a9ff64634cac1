/* What NCCL sees of a cluster when it chooses its schedules, in figures of which more is better unless marked.
 */
#pragma once

#include "topologies/cluster.h"

typedef struct {
    const char *gpu; /* the first one's model; interned */
    int32_t gpu_count;
    int32_t nic_count; /* of those that are up */
    double nic_bytes_per_s;
    int32_t domain_count; /* fewer is better */
    int32_t fault_count;  /* fewer is better */
    bool has_sharp;
    bool has_nvls;
} FcEquipment;

FcEquipment fc_equipment_of(const FcCluster *cluster);

/* Whether `one` has the GPUs of `other`, less of something else, and more of nothing. */
bool fc_equipment_is_lesser(const FcEquipment *one, const FcEquipment *other);
bool fc_equipment_is_same(const FcEquipment *one, const FcEquipment *other);
