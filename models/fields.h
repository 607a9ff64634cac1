/* The keys of each kind of part: where each lands in its struct, its unit and its bounds. */
#pragma once

#include "models/parts.h"

typedef enum {
    FC_FIELD_REAL,
    FC_FIELD_INTEGER,
    FC_FIELD_FLAG,
    FC_FIELD_TEXT,
    FC_FIELD_CHOICE,
} FcFieldType;

typedef struct {
    const char *key;
    size_t offset;
    FcFieldType type;
    bool is_not_inherited; /* not inherited through `like` */
    const char *fallback;  /* NULL: the key is required */
    double min;
    double max;
    double unit;
    const char *const *choices;
} FcField;

typedef struct {
    const char *name;
    size_t struct_bytes;
    bool is_open;          /* a profile may add parts */
    const FcField *fields; /* ends with a null key */
} FcPartSchema;

extern const FcPartSchema fc_part_schemas[FC_PART_COUNT];

/* NULL if that kind of part has no such key. */
const FcField *fc_field_find(FcPartKind kind, const char *key);
