#include "topologies/fabrics/families.h"

#define ADDRESS_OF(family) &(family),

const FcFabricFamily *fc_fabric_family_for(const FcFabricRequest *request)
{
    static const FcFabricFamily *const families[] = {FC_FABRIC_FAMILIES(ADDRESS_OF)};
    int32_t i = 0;
    while (i + 1 < FC_COUNT(families) && !families[i]->accepts(request))
        i++;
    return families[i];
}
