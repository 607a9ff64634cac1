/* The keys of each kind of part. */
#pragma once

#include "models/field.h"
#include "models/parts.h"

typedef struct {
    const char *name;
    size_t struct_bytes;
    bool is_open;          /* a profile may add parts */
    const FcField *fields; /* ends with a null key */
} FcPartSchema;

extern const FcPartSchema fc_part_schemas[FC_PART_COUNT];

/* NULL if that kind of part has no such key. */
const FcField *fc_field_find(FcPartKind kind, const char *key);
