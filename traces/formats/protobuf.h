/* The protobuf wire format, field by field, with no schema. */
#pragma once

#include "base/input.h"

typedef struct {
    FcBytes rest;
    bool is_damaged;
} FcProto;

typedef struct {
    uint64_t number;
    bool is_block;  /* a string, a message or a packed list */
    uint64_t value; /* of any other field */
    FcBytes block;
} FcProtoField;

/* Both return false at the end of the message, and where it is damaged. */
bool fc_proto_varint(FcProto *message, uint64_t *value);
bool fc_proto_next(FcProto *message, FcProtoField *field);

/* The next record of a file in which each follows its length. Its bytes are NULL after the last. */
bool fc_proto_record(FcInput *input, FcBytes *record, GError **error);
