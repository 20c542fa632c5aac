#include "broker/schema/value.h"

#include "base/base64.h"
#include "base/bytes.h"
#include "base/iso_time.h"
#include "broker/schema/coding.h"
#include "proto/properties.h"

#include <math.h>

#define LONGEST_PRIMITIVE 16

static const char *const part_names[] = {"key", "value"};

union real {
    float single;
    double twice;
    uint32_t short_bits;
    uint64_t bits;
};

/* The width of a truth, a number or a time in bytes, or 0 for any other type. */
static size_t width_of(Schema__Type type)
{
    static const size_t widths[] = {
        [SCHEMA__TYPE__Bool] = 1,      [SCHEMA__TYPE__Int8] = 1,
        [SCHEMA__TYPE__Int16] = 2,     [SCHEMA__TYPE__Int32] = 4,
        [SCHEMA__TYPE__Int64] = 8,     [SCHEMA__TYPE__Float] = 4,
        [SCHEMA__TYPE__Double] = 8,    [SCHEMA__TYPE__Date] = 8,
        [SCHEMA__TYPE__Time] = 8,      [SCHEMA__TYPE__Timestamp] = 8,
        [SCHEMA__TYPE__Instant] = 12,  [SCHEMA__TYPE__LocalDate] = 8,
        [SCHEMA__TYPE__LocalTime] = 8, [SCHEMA__TYPE__LocalDateTime] = 16};
    return type < LENGTH(widths) ? widths[type] : 0;
}

static bool is_time(Schema__Type type)
{
    return width_of(type) > 0 && type >= SCHEMA__TYPE__Date;
}

static bool is_protobuf(Schema__Type type)
{
    return type == SCHEMA__TYPE__Protobuf || type == SCHEMA__TYPE__ProtobufNative;
}

/* Encoding */

static bool put_integer(uint8_t **at, const char *text, size_t width)
{
    int64_t number, highest = INT64_MAX >> (64 - 8 * width);
    if (!text_to_int(text, &number) || number > highest || number < -highest - 1)
        return false;
    bytes_put(at, number, width);
    return true;
}

static bool put_real(uint8_t **at, const char *text, bool single)
{
    union real number;
    if (!json_real_from_name(text, &number.twice) &&
        !(text_to_real(text, &number.twice) && (!single || isfinite(strtof(text, NULL)))))
        return false;
    if (single)
        number.single = strtof(text, NULL);
    bytes_put(at, single ? number.short_bits : number.bits, single ? 4 : 8);
    return true;
}

static bool put_time(uint8_t **at, const char *text, Schema__Type type)
{
    struct iso_time time;
    if (!iso_time_parse(text, &time))
        return false;
    switch (type) {
    case SCHEMA__TYPE__Instant:
        bytes_put(at, time.day * SECONDS_PER_DAY + time.nanos / NANOS_PER_S - time.offset_s, 8);
        bytes_put(at, time.nanos % NANOS_PER_S, 4);
        return time.has_offset;
    case SCHEMA__TYPE__LocalDate:
        bytes_put(at, time.day, 8);
        return !time.has_time;
    case SCHEMA__TYPE__LocalTime:
        bytes_put(at, time.nanos, 8);
        return !time.has_date;
    case SCHEMA__TYPE__LocalDateTime:
        bytes_put(at, time.day, 8);
        bytes_put(at, time.nanos, 8);
        return time.has_date && time.has_time && !time.has_offset;
    default:
        bytes_put(at, iso_time_ms(&time), 8);
        return true;
    }
}

static bool put_primitive(uint8_t **at, const char *text, Schema__Type type)
{
    bool truth;
    switch (type) {
    case SCHEMA__TYPE__Bool:
        return text_to_bool(text, &truth) && put_integer(at, truth ? "1" : "0", 1);
    case SCHEMA__TYPE__Float:
    case SCHEMA__TYPE__Double:
        return put_real(at, text, type == SCHEMA__TYPE__Float);
    case SCHEMA__TYPE__Date:
    case SCHEMA__TYPE__Time:
    case SCHEMA__TYPE__Timestamp:
        return put_integer(at, text, 8) || put_time(at, text, type);
    default:
        return is_time(type) ? put_time(at, text, type) : put_integer(at, text, width_of(type));
    }
}

static enum err encode_record(const struct parsed_schema *schema, struct slice text, bool bare,
                              struct arena *arena, struct slice *payload, struct error *error)
{
    struct exact_json value __attribute__((cleanup(exact_json_free))) = {0};
    TRY(exact_json_parse(text, &value, error));
    if (schema->definition.type == SCHEMA__TYPE__Avro)
        return avro_encode(schema->avro.root, &value, bare, arena, payload, error);
    if (is_protobuf(schema->definition.type))
        return protobuf_encode(&schema->descriptor, &value, arena, payload, error);
    return schema->avro.root ? avro_check_json(schema->avro.root, &value, error) : OK;
}

enum err value_encode(const struct parsed_schema *schema, struct slice text, struct arena *arena,
                      struct slice *payload, struct error *error)
{
    Schema__Type type = schema->definition.type;
    *payload = text;
    if (type == SCHEMA__TYPE__None || type == SCHEMA__TYPE__String)
        return OK;
    if (type == SCHEMA__TYPE__Json || type == SCHEMA__TYPE__Avro || schema->descriptor.root)
        return encode_record(schema, text, false, arena, payload, error);
    if (width_of(type) == 0)
        return error_set(error, ERR_BAD_REQUEST, "a value of type %s cannot be given as text",
                         schema_type_name(type));
    uint8_t *start = arena_allocate(arena, LONGEST_PRIMITIVE), *at = start;
    const char *typed = arena_text(arena, (const char *)text.data, text.size);
    if (!put_primitive(&at, typed, type))
        return error_set(error, ERR_BAD_REQUEST, "'%.100s' is not a value of type %s", typed,
                         schema_type_name(type));
    *payload = slice_of(start, at - start);
    return OK;
}

void value_add_key(const struct parsed_schema *pair, struct slice key, struct arena *arena,
                   MessageMetadata *metadata, struct slice *payload)
{
    if (!definition_is_separated(&pair->definition)) {
        *payload = pair_join(key, *payload, arena);
    } else if (key.data) {
        SET(*metadata, partition_key, bytes_of_text(base64_encode(key, arena)));
        SET(*metadata, partition_key_b64_encoded, true);
    } else {
        SET(*metadata, null_partition_key, true);
    }
}

/* A string stands for its text, unless the schema's values are JSON. */
static enum err encode_json(const struct parsed_schema *schema, struct slice json,
                            struct arena *arena, struct slice *payload, struct error *error)
{
    bool quoted = json_scan_first(json) == '"' &&
                  (value_is_plain(schema) || width_of(schema->definition.type) > 0);
    *payload = quoted ? json_scan_string(json, arena) : json;
    if (schema->definition.type == SCHEMA__TYPE__Avro) /* It is as the decoder writes it. */
        return encode_record(schema, json, true, arena, payload, error);
    return value_is_plain(schema) ? OK : value_encode(schema, *payload, arena, payload, error);
}

static enum err encode_part(const struct parsed_schema *schema, struct slice json,
                            struct arena *arena, struct slice *part, struct error *error)
{
    struct slice encoded = json_scan_get(json, slice_of_text("base64"), arena);
    *part = (struct slice){0};
    if (json.size == 0 || slice_is(json, "null"))
        return OK;
    if (schema->definition.type != SCHEMA__TYPE__None || json_scan_first(encoded) != '"')
        return encode_json(schema, json, arena, part, error);
    encoded = json_scan_string(encoded, arena);
    return base64_parse(arena_text(arena, (const char *)encoded.data, encoded.size), arena, part)
               ? OK
               : refuse_value(error, "it is not base64");
}

enum err message_value_encode(const struct parsed_schema *schema, struct slice json,
                              struct arena *arena, MessageMetadata *metadata, struct slice *payload,
                              struct error *error)
{
    *payload = slice_of_text("");
    if (slice_is(json, "null")) {
        SET(*metadata, null_value, true);
        return OK;
    }
    if (!schema->parts)
        return encode_json(schema, json, arena, payload, error);
    bool sound = json_scan_first(json) == '{';
    json_scan_each(member, json)
        sound &= slice_is(member.name, "\"key\"") || slice_is(member.name, "\"value\"");
    if (!sound)
        return refuse_value(error, "expected an object with only a key and a value");
    struct slice parts[2];
    for (int i = 0; i < 2; i++)
        if (encode_part(&schema->parts[i], json_scan_get(json, slice_of_text(part_names[i]), arena),
                        arena, &parts[i], error) != OK)
            return error_prefix(error, "%s", part_names[i]);
    *payload = parts[1];
    value_add_key(schema, parts[0], arena, metadata, payload);
    if (!payload->data) {
        SET(*metadata, null_value, true);
        *payload = slice_of_text("");
    }
    return OK;
}

/* Decoding */

static struct iso_time time_of(Schema__Type type, const uint8_t *at)
{
    int64_t first = (int64_t)bytes_take(&at, 8);
    struct iso_time time = iso_time_of_count(first, type == SCHEMA__TYPE__Instant ? 1 : 1000);
    switch (type) {
    case SCHEMA__TYPE__LocalDate:
        return (struct iso_time){.day = first, .has_date = true};
    case SCHEMA__TYPE__LocalTime:
        return (struct iso_time){.nanos = first, .has_time = true};
    case SCHEMA__TYPE__LocalDateTime:
        return (struct iso_time){first, (int64_t)bytes_peek(at, 8), .has_date = true,
                                 .has_time = true};
    default:
        time.nanos += type == SCHEMA__TYPE__Instant ? (int64_t)bytes_peek(at, 4) : 0;
        time.has_offset = true;
        return time;
    }
}

static enum err decode_primitive(Schema__Type type, struct slice payload, struct json_writer *out,
                                 struct error *error)
{
    if (payload.size != width_of(type))
        return refuse_value(error, "it has %zu bytes, and not %zu", payload.size, width_of(type));
    if (is_time(type)) {
        struct iso_time time = time_of(type, payload.data);
        struct short_text text = iso_time_text(&time, 3);
        json_write_string(out, slice_of_text(text.text));
        return *text.text ? OK : refuse_value(error, "it is no time of the years 0 to 9999");
    }
    uint64_t bits = bytes_peek(payload.data, payload.size);
    int spare = 64 - 8 * (int)payload.size;
    bool single = type == SCHEMA__TYPE__Float;
    if (type == SCHEMA__TYPE__Bool)
        json_write_bare(out, bits ? "true" : "false");
    else if (single || type == SCHEMA__TYPE__Double)
        json_write_real(out, real_of_bits(bits, single), single);
    else
        json_write_int(out, (int64_t)(bits << spare) >> spare);
    return OK;
}

/* Bytes without a schema count as text unless they have controls that no text has. */
static bool is_legible(struct slice payload)
{
    for (size_t i = 0; i < payload.size; i++)
        if (payload.data[i] < '\t' || (payload.data[i] > '\r' && payload.data[i] < '\x1b'))
            return false;
    return true;
}

static enum err decode_plain(Schema__Type type, struct slice payload, struct json_writer *out,
                             struct error *error)
{
    if (json_scan_is_container(json_scan_trim(payload)) && json_scan_check(payload, error) == OK)
        json_write_json(out, payload);
    else if (bytes_are_utf8(payload.data, payload.size) &&
             (type == SCHEMA__TYPE__String || is_legible(payload)))
        json_write_string(out, payload);
    else
        return refuse_value(error, "it is not text in UTF-8");
    return OK;
}

enum err value_decode(const struct parsed_schema *schema, struct slice payload,
                      struct json_writer *out, struct error *error)
{
    Schema__Type type = schema->definition.type;
    if (value_is_plain(schema))
        return decode_plain(type, payload, out, error);
    if (type == SCHEMA__TYPE__Avro)
        return avro_decode(schema->avro.root, payload, out, error);
    if (is_protobuf(type))
        return protobuf_decode(&schema->descriptor, payload, out, error);
    if (width_of(type) > 0)
        return decode_primitive(type, payload, out, error);
    if (type != SCHEMA__TYPE__Json)
        return refuse_value(error, "a part cannot be of type %s", schema_type_name(type));
    TRY(json_scan_check(payload, error));
    json_write_json(out, payload);
    return OK;
}

static enum err decode_part(const struct parsed_schema *schema, struct slice part,
                            struct json_writer *out, struct error *error)
{
    if (!part.data) {
        json_write_bare(out, "null");
        return OK;
    }
    enum err err = value_decode(schema, part, out, error);
    if (!err || schema->definition.type != SCHEMA__TYPE__None)
        return err;
    json_write_bare(out, "{");
    json_write_base64(json_write_at(out, "base64"), part);
    json_write_end(out, "}");
    return OK;
}

enum err message_value_decode(const struct parsed_schema *schema, const MessageMetadata *metadata,
                              struct slice payload, struct json_writer *out, struct error *error)
{
    if (metadata->null_value && !(schema->parts && definition_is_separated(&schema->definition)))
        return decode_part(schema, (struct slice){0}, out, error);
    if (!schema->parts)
        return value_decode(schema, payload, out, error);
    SCRATCH_ARENA(arena);
    struct slice parts[2];
    if (!value_split(schema, metadata, metadata->null_value ? (struct slice){0} : payload, &arena,
                     parts))
        return refuse_value(error, "its key or its value is cut short");
    json_write_bare(out, "{");
    for (int i = 0; i < 2; i++)
        if (decode_part(&schema->parts[i], parts[i], json_write_at(out, part_names[i]), error) !=
            OK)
            return error_prefix(error, "%s", part_names[i]);
    json_write_end(out, "}");
    return OK;
}

bool value_split(const struct parsed_schema *pair, const MessageMetadata *metadata,
                 struct slice payload, struct arena *arena, struct slice parts[2])
{
    if (!definition_is_separated(&pair->definition))
        return pair_take(&payload, &parts[0]) && pair_take(&payload, &parts[1]);
    struct slice key = slice_of_binary(metadata->partition_key);
    if (key.data && metadata->partition_key_b64_encoded) {
        uint8_t *decoded = arena_allocate(arena, key.size);
        key = slice_of(decoded, base64_decode((const char *)key.data, key.size, decoded));
    }
    parts[0] = key;
    parts[1] = payload;
    return true;
}
