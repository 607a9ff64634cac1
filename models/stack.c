#include "models/stack.h"

#include "models/field_table.h"

#define PART FcStack
const FcField fc_stack_fields[] = {
    {0},
};
