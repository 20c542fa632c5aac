/* PROTOBUF_NATIVE schemas: JSON that holds a FileDescriptorSet in Base64, and names its root. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/json_parse.h"
#include "base/json_writer.h"
#include "broker/schema/comparison.h"
#include "proto/fields.h"

/* The kinds are numbered as in descriptor.proto. */
enum field_kind {
    FIELD_DOUBLE = 1,
    FIELD_FLOAT,
    FIELD_INT64,
    FIELD_UINT64,
    FIELD_INT32,
    FIELD_FIXED64,
    FIELD_FIXED32,
    FIELD_BOOL,
    FIELD_STRING,
    FIELD_GROUP,
    FIELD_MESSAGE,
    FIELD_BYTES,
    FIELD_UINT32,
    FIELD_ENUM,
    FIELD_SFIXED32,
    FIELD_SFIXED64,
    FIELD_SINT32,
    FIELD_SINT64,
    FIELD_KINDS,
};

struct field_type {
    enum field_kind kind;
    const char *name;
    enum wire_type wire_type;
    int bits; /* of an integer or an enum */
    bool is_signed, zigzag;
};

struct described_field {
    const char *name, *type_name;
    int64_t number;
    const struct field_type *type;
    int64_t oneof; /* counts from 1 within its message, and is 0 outside any */
    bool repeated, required;
    bool implicit; /* as in proto3, its absence stands for zero */
};

struct described_message {
    const char *full_name, *file;
    int32_t number;
    bool is_map_entry;
    struct map fields; /* by number */
    struct map by_name;
};

struct described_enum {
    struct map names;   /* by number */
    struct map numbers; /* by name; each points at an int64_t */
};

/* A descriptor owns all that it points to. */
struct descriptor {
    struct arena arena;
    struct map messages, enums; /* by full name */
    const struct described_message *root;
};

/* Fills a zeroed `descriptor`, which needs descriptor_free() even after a failure. */
enum err descriptor_parse(struct slice text, struct descriptor *descriptor, struct error *error);
void descriptor_free(struct descriptor *descriptor);

/* A schema of type PROTOBUF has no descriptor, but Java's client lists the fields of its root in a
 * property. This fills a zeroed `descriptor` from that, and leaves it without a root if it cannot.
 */
void descriptor_from_parsing_info(const char *info, struct descriptor *descriptor);

/* These return what a field's type names, or NULL if the descriptor does not have it. */
const struct described_message *descriptor_message_of(const struct descriptor *descriptor,
                                                      const struct described_field *field);
const struct described_enum *descriptor_enum_of(const struct descriptor *descriptor,
                                                const struct described_field *field);

/* Decodes a message of the root's type. Its fields have the names of the .proto file, and those
 * that the descriptor lacks go by their numbers. A failure leaves part of it in `out`. */
enum err protobuf_decode(const struct descriptor *descriptor, struct slice bytes,
                         struct json_writer *out, struct error *error);

/* Encodes what protobuf_decode() gives. A refusal names the field. */
enum err protobuf_encode(const struct descriptor *descriptor, const struct exact_json *value,
                         struct arena *arena, struct slice *encoded, struct error *error);

/* Whether the roots have one name, which is all that Pulsar asks, and no field that both can reach
 * has changed its wire type, which would make a reader drop it silently. */
enum err descriptor_resolve(const struct descriptor *reader, const struct descriptor *writer,
                            struct comparison *comparison);
