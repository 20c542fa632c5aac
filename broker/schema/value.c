#include "broker/schema/value.h"

#include "base/base64.h"
#include "base/bytes.h"
#include "base/iso_time.h"
#include "proto/properties.h"

#define NANOS_PER_S INT64_C(1000000000)
#define LONGEST_PRIMITIVE 16

union real {
    float single;
    double twice;
    uint32_t short_bits;
    uint64_t bits;
};

/* The width of a truth or a number in bytes, or 0 for any other type. */
static size_t width_of(Schema__Type type)
{
    static const size_t widths[] = {
        [SCHEMA__TYPE__Bool] = 1,  [SCHEMA__TYPE__Int8] = 1,  [SCHEMA__TYPE__Int16] = 2,
        [SCHEMA__TYPE__Int32] = 4, [SCHEMA__TYPE__Int64] = 8, [SCHEMA__TYPE__Float] = 4,
        [SCHEMA__TYPE__Double] = 8};
    return type < LENGTH(widths) ? widths[type] : 0;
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
    if (!text_to_real(text, &number.twice))
        return false;
    if (single)
        number.single = (float)number.twice;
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
        bytes_put(at, time.day * 86400 + time.nanos / NANOS_PER_S - time.offset_s, 8);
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
        return width_of(type) ? put_integer(at, text, width_of(type)) : put_time(at, text, type);
    }
}

static enum err encode_record(const struct parsed_schema *schema, struct slice text,
                              struct arena *arena, struct slice *payload, struct error *error)
{
    json_error_t problem;
    json_auto_t *value =
        json_loadb((const char *)text.data, text.size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem);
    if (!value)
        return error_set(error, ERR_BAD_REQUEST, "it is not JSON: %s", problem.text);
    enum err err = schema->definition.type == SCHEMA__TYPE__Avro
                       ? avro_encode(schema->avro.root, value, arena, payload, error)
                       : OK;
    return err ? error->code = ERR_BAD_REQUEST : OK;
}

enum err value_encode(const struct parsed_schema *schema, struct slice text, struct arena *arena,
                      struct slice *payload, struct error *error)
{
    Schema__Type type = schema->definition.type;
    *payload = text;
    if (type == SCHEMA__TYPE__None || type == SCHEMA__TYPE__String)
        return OK;
    if (type == SCHEMA__TYPE__Json || type == SCHEMA__TYPE__Avro)
        return encode_record(schema, text, arena, payload, error);
    if (type < SCHEMA__TYPE__Bool || type > SCHEMA__TYPE__LocalDateTime ||
        type == SCHEMA__TYPE__KeyValue)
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

/* Decoding */

static json_t *decode_number(Schema__Type type, struct slice payload)
{
    if (width_of(type) == 0 || payload.size != width_of(type))
        return NULL;
    uint64_t bits = bytes_peek(payload.data, payload.size);
    int spare = 64 - 8 * (int)payload.size;
    switch (type) {
    case SCHEMA__TYPE__Bool:
        return json_boolean(bits);
    case SCHEMA__TYPE__Float:
        return json_real((union real){.short_bits = (uint32_t)bits}.single);
    case SCHEMA__TYPE__Double:
        return json_real((union real){.bits = bits}.twice);
    default:
        return json_integer((int64_t)(bits << spare) >> spare);
    }
}

json_t *value_decode(const struct parsed_schema *schema, struct slice payload)
{
    switch (schema->definition.type) {
    case SCHEMA__TYPE__String:
        return json_stringn_nocheck((const char *)payload.data, payload.size);
    case SCHEMA__TYPE__Json:
        return json_loadb((const char *)payload.data, payload.size, JSON_DECODE_ANY, NULL);
    case SCHEMA__TYPE__Avro:
        return avro_decode(schema->avro.root, payload);
    default:
        return decode_number(schema->definition.type, payload);
    }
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
