#include "traces/formats/protobuf.h"

enum {
    LONGEST_VARINT_BYTES = 10,
    WIRE_VARINT = 0,
    WIRE_EIGHT_BYTES = 1,
    WIRE_BLOCK = 2,
    WIRE_FOUR_BYTES = 5,
};

static bool damaged(FcProto *message)
{
    *message = (FcProto){.is_damaged = true};
    return false;
}

static bool take(FcProto *message, uint64_t count, FcBytes *taken)
{
    if (count > message->rest.length)
        return damaged(message);
    *taken = (FcBytes){message->rest.bytes, count};
    message->rest = (FcBytes){message->rest.bytes + count, message->rest.length - count};
    return true;
}

bool fc_proto_varint(FcProto *message, uint64_t *value)
{
    *value = 0;
    if (message->rest.length == 0)
        return false;
    FcBytes byte;
    for (int32_t i = 0; i < LONGEST_VARINT_BYTES && take(message, 1, &byte); i++) {
        *value |= (uint64_t)(*byte.bytes & 0x7f) << (7 * i);
        if (!(*byte.bytes & 0x80))
            return true;
    }
    return damaged(message);
}

bool fc_proto_next(FcProto *message, FcProtoField *field)
{
    uint64_t key = 0;
    if (!fc_proto_varint(message, &key))
        return false;
    const uint64_t type = key & 7;
    *field = (FcProtoField){.number = key >> 3, .is_block = type == WIRE_BLOCK};
    if (field->number == 0)
        return damaged(message);
    if (type == WIRE_VARINT)
        return fc_proto_varint(message, &field->value) || damaged(message);
    uint64_t length = 0;
    if (type == WIRE_BLOCK)
        return fc_proto_varint(message, &length) ? take(message, length, &field->block) : damaged(message);
    FcBytes fixed;
    if ((type != WIRE_EIGHT_BYTES && type != WIRE_FOUR_BYTES) ||
        !take(message, type == WIRE_FOUR_BYTES ? 4 : 8, &fixed))
        return damaged(message);
    for (size_t i = 0; i < fixed.length; i++)
        field->value |= (uint64_t)(uint8_t)fixed.bytes[i] << (8 * i);
    return true;
}

bool fc_proto_record(FcInput *input, FcBytes *record, GError **error)
{
    *record = (FcBytes){0};
    FcBytes head;
    if (!fc_input_peek(input, &head, error))
        return false;
    if (head.length == 0)
        return true;
    FcProto prefix = {.rest = head};
    uint64_t length = 0;
    const bool has_length = fc_proto_varint(&prefix, &length);
    if (has_length && (!fc_input_take(input, head.length - prefix.rest.length, &head, error) ||
                       !fc_input_take(input, length, record, error)))
        return false;
    return (has_length && record->length == length) ||
           fc_fail_at(error, fc_input_origin(input), "the file ends within a record; copy or convert it again");
}
