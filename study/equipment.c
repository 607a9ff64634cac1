#include "study/equipment.h"

FcEquipment fc_equipment_of(const FcCluster *cluster)
{
    FcEquipment equipment = {.gpu = fc_intern_string(fc_type_gpu(fc_cluster_type(cluster, 0), 0)->model->name),
                             .gpu_count = cluster->gpu_count,
                             .domain_count = cluster->domain_count,
                             .fault_count = FC_LEN(cluster->spec->faults),
                             .has_sharp = cluster->has_sharp,
                             .has_nvls = cluster->allows_nvls};
    for (int32_t node = 0; node < cluster->node_count; node++) {
        const FcNodeType *type = fc_cluster_type(cluster, node);
        for (int32_t nic = 0; nic < type->nic_count; nic++) {
            equipment.nic_count += type->nics[nic].is_usable;
            equipment.nic_bytes_per_s +=
                type->nics[nic].is_usable ? fc_type_nic(type, nic)->rate_bytes_per_s : 0;
        }
    }
    return equipment;
}

static bool has_more_of_nothing(const FcEquipment *one, const FcEquipment *other)
{
    return one->gpu == other->gpu && one->gpu_count == other->gpu_count && one->nic_count <= other->nic_count &&
           one->nic_bytes_per_s <= other->nic_bytes_per_s && one->domain_count >= other->domain_count &&
           one->fault_count >= other->fault_count && one->has_sharp <= other->has_sharp &&
           one->has_nvls <= other->has_nvls;
}

bool fc_equipment_is_lesser(const FcEquipment *one, const FcEquipment *other)
{
    return has_more_of_nothing(one, other) && !has_more_of_nothing(other, one);
}

bool fc_equipment_is_same(const FcEquipment *one, const FcEquipment *other)
{
    return has_more_of_nothing(one, other) && has_more_of_nothing(other, one);
}
