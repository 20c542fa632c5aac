/* Protobuf's encoding, one field at a time. */
#pragma once

#include "base/buffer.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED_64 = 1,
    WIRE_DELIMITED = 2,
    WIRE_FIXED_32 = 5,
};

#define LONGEST_VARINT 10

struct wire_field {
    uint64_t number;
    enum wire_type type;
    uint64_t value;     /* of a varint, or the bits of a fixed one */
    struct slice bytes; /* of a delimited one */
};

static inline bool varint_take(struct slice *input, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < input->size && i < LONGEST_VARINT; i++) {
        uint8_t byte = input->data[i];
        *value |= (uint64_t)(byte & 0x7f) << (7 * i);
        if (byte < 0x80) {
            *input = slice_from(*input, i + 1);
            return i < LONGEST_VARINT - 1 || byte <= 1;
        }
    }
    return false;
}

/* Takes the next field. Returns false at the end, and at a malformed field, which stays in
 * `input`. */
__attribute__((always_inline)) static inline bool wire_field_take(struct slice *input,
                                                                  struct wire_field *field)
{
    struct slice rest = *input;
    uint64_t tag, value = 0;
    if (!varint_take(&rest, &tag))
        return false;
    enum wire_type type = tag & 7;
    uint64_t size = type == WIRE_FIXED_64 ? 8 : type == WIRE_FIXED_32 ? 4 : 0;
    if (size == 0 && !(type == WIRE_VARINT && varint_take(&rest, &value)) &&
        !(type == WIRE_DELIMITED && varint_take(&rest, &size)))
        return false;
    if (size > rest.size)
        return false;
    if (type == WIRE_FIXED_64 || type == WIRE_FIXED_32)
        memcpy(&value, rest.data, size);
    *field = (struct wire_field){tag >> 3, type, value,
                                 slice_part(rest, 0, type == WIRE_DELIMITED ? size : 0)};
    *input = slice_from(rest, size);
    return true;
}

static inline uint64_t wire_tag(uint64_t number, enum wire_type type)
{
    return number << 3 | type;
}

/* Zigzag gives numbers near zero short varints, whatever their sign. */
static inline uint64_t zigzag_of(int64_t number)
{
    return (uint64_t)number << 1 ^ (number < 0 ? UINT64_MAX : 0);
}

static inline int64_t zigzag_value(uint64_t zigzag)
{
    return (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
}

static inline size_t varint_size(uint64_t value)
{
    return (63 - __builtin_clzll(value | 1)) / 7 + 1;
}

/* Writes at `*at`, and steps past it. */
static inline void varint_put(uint8_t **at, uint64_t value)
{
    uint8_t *out = *at;
    for (; value >= 0x80; value >>= 7)
        *out++ = value | 0x80;
    *out++ = value;
    *at = out;
}
