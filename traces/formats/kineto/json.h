/* Streams a profiler's JSON as flat records that hold only the fields in use. */
#pragma once

#include "base/input.h"

typedef enum {
    FC_RECORD_EVENT,  /* in traceEvents, with its args */
    FC_RECORD_JOB,    /* distributedInfo */
    FC_RECORD_GROUP,  /* in its pg_config */
    FC_RECORD_DEVICE, /* in deviceProperties */
} FcRecordKind;

typedef enum {
    FC_KEY_PHASE,
    FC_KEY_CATEGORY,
    FC_KEY_NAME,
    FC_KEY_THREAD,
    FC_KEY_START,
    FC_KEY_DURATION,

    FC_KEY_DEVICE,
    FC_KEY_STREAM,
    FC_KEY_CORRELATION,
    FC_KEY_GRID,
    FC_KEY_AWAITED_STREAM,
    FC_KEY_AWAITED_RECORD,
    FC_KEY_DIMENSIONS,
    FC_KEY_TYPES,
    FC_KEY_COLLECTIVE,
    FC_KEY_IN_ELEMENTS,
    FC_KEY_OUT_ELEMENTS,
    FC_KEY_ELEMENT_TYPE,
    FC_KEY_SPLITS,
    FC_KEY_SEQUENCE,
    FC_KEY_SOURCE,
    FC_KEY_DESTINATION,
    FC_KEY_GROUP_NAME,
    FC_KEY_GROUP_ID,
    FC_KEY_GROUP_DESCRIPTION,
    FC_KEY_GROUP_RANKS,
    FC_KEY_GROUP_SIZE,
    FC_KEY_GROUP_START,
    FC_KEY_GROUP_STRIDE,

    FC_KEY_RANK,
    FC_KEY_WORLD_SIZE,

    FC_KEY_CONFIG_NAME,
    FC_KEY_CONFIG_DESCRIPTION,
    FC_KEY_CONFIG_SIZE,
    FC_KEY_CONFIG_RANKS,

    FC_KEY_DEVICE_ID,
    FC_KEY_DEVICE_NAME,
    FC_KEY_COUNT,
} FcKey;

extern const char *const fc_key_names[FC_KEY_COUNT];

typedef struct {
    FcRecordKind kind;
    FcOrigin origin;
    /* Empty where absent. A list is in brackets, with a comma after each item: "[[2,3,],[],]". */
    GString *values[FC_KEY_COUNT];
} FcRecord;

static inline const char *fc_record_text(const FcRecord *record, FcKey key)
{
    return record->values[key]->str;
}

typedef bool (*FcRecordSink)(const FcRecord *record, void *context, GError **error);

bool fc_kineto_stream(FcInput *input, FcRecordSink sink, void *context, GError **error);
