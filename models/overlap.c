#include "models/overlap.h"

#include "models/field_table.h"

#define PART FcOverlapModel
const FcField fc_overlap_fields[] = {
    {0},
};
