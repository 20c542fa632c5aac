#include "broker/schema/avro_logical.h"

#include "base/iso_time.h"
#include "broker/schema/coding.h"

#include <ctype.h>
#include <openssl/bn.h>
#include <openssl/crypto.h>

/* To convert a number takes the square of its length. */
#define LONGEST_DECIMAL 512 /* bytes */
#define MOST_DIGITS 1200

#define UUID_SIZE 16
#define DURATION_SIZE 12

enum meaning {
    DECIMAL,
    BIG_DECIMAL, /* each value has a scale of its own */
    UUID,
    DURATION,
    DATE,
    TIME_OF_DAY,
    INSTANT,
    LOCAL_TIME,
};

static const struct logical_type {
    const char *name;
    enum avro_kind kind;
    enum meaning meaning;
    int decimals; /* of a second */
    int size;     /* of a fixed, if only one will do */
} logical_types[] = {
    {"decimal", AVRO_BYTES, .meaning = DECIMAL},
    {"decimal", AVRO_FIXED, .meaning = DECIMAL},
    {"big-decimal", AVRO_BYTES, .meaning = BIG_DECIMAL},
    {"uuid", AVRO_FIXED, UUID, .size = UUID_SIZE},
    {"duration", AVRO_FIXED, DURATION, .size = DURATION_SIZE},
    {"date", AVRO_INT, .meaning = DATE},
    {"time-millis", AVRO_INT, TIME_OF_DAY, .decimals = 3},
    {"time-micros", AVRO_LONG, TIME_OF_DAY, .decimals = 6},
    {"timestamp-millis", AVRO_LONG, INSTANT, .decimals = 3},
    {"timestamp-micros", AVRO_LONG, INSTANT, .decimals = 6},
    {"timestamp-nanos", AVRO_LONG, INSTANT, .decimals = 9},
    {"local-timestamp-millis", AVRO_LONG, LOCAL_TIME, .decimals = 3},
    {"local-timestamp-micros", AVRO_LONG, LOCAL_TIME, .decimals = 6},
    {"local-timestamp-nanos", AVRO_LONG, LOCAL_TIME, .decimals = 9},
};

static const char *const duration_parts[] = {"months", "days", "milliseconds"};

const struct logical_type *logical_type_of(const struct avro_type *type)
{
    const char *name = json_text_at(type->source, "logicalType");
    int64_t scale = json_int_at(type->source, "scale"), size = json_int_at(type->source, "size");
    bool sound_decimal = scale >= 0 && scale <= MOST_DIGITS && size <= LONGEST_DECIMAL &&
                         json_int_at(type->source, "precision") >= max(scale, 1);
    for (size_t i = 0; name && i < LENGTH(logical_types); i++) {
        const struct logical_type *logical = &logical_types[i];
        if (logical->kind == type->kind && text_equal(logical->name, name) &&
            (logical->meaning == DECIMAL ? sound_decimal : !logical->size || logical->size == size))
            return logical;
    }
    return NULL;
}

static int64_t units_per_s(const struct logical_type *logical)
{
    return logical->decimals == 3 ? 1000 : logical->decimals == 6 ? 1000000 : NANOS_PER_S;
}

/* Turns a big-endian number in two's complement into its negative. */
static void negate(uint8_t *bytes, size_t size)
{
    for (unsigned carry = 1; size-- > 0; carry >>= 8) {
        carry += (uint8_t)~bytes[size];
        bytes[size] = carry;
    }
}

/* Decoding */

static bool decode_decimal(struct slice unscaled, int64_t scale, struct json_writer *out)
{
    uint8_t magnitude[LONGEST_DECIMAL];
    if (unscaled.size == 0 || unscaled.size > sizeof(magnitude) || scale > MOST_DIGITS ||
        scale < -MOST_DIGITS)
        return false;
    bool negative = unscaled.data[0] >= 0x80;
    memcpy(magnitude, unscaled.data, unscaled.size);
    if (negative)
        negate(magnitude, unscaled.size);
    BIGNUM *number = BN_bin2bn(magnitude, (int)unscaled.size, NULL);
    char *digits = number ? BN_bn2dec(number) : NULL;
    INVARIANT(digits);

    int64_t whole = (int64_t)strlen(digits) - max(scale, 0);
    json_write_bare(out, negative ? "-" : "");
    if (whole > 0)
        vec_append(&out->text, digits, whole);
    json_write_end(out, whole <= 0 ? "0." : scale > 0 ? "." : "");
    for (; whole < 0; whole++)
        json_write_end(out, "0");
    json_write_end(out, scale < 0 ? text_short("e%" PRId64, -scale).text : digits + whole);
    OPENSSL_free(digits);
    BN_free(number);
    return true;
}

static bool decode_big_decimal(struct slice bytes, struct json_writer *out)
{
    uint64_t zigzag, scale;
    if (!varint_take(&bytes, &zigzag) || (uint64_t)zigzag_value(zigzag) > bytes.size)
        return false;
    struct slice unscaled = slice_part(bytes, 0, zigzag_value(zigzag));
    bytes = slice_from(bytes, unscaled.size);
    return varint_take(&bytes, &scale) && bytes.size == 0 &&
           decode_decimal(unscaled, zigzag_value(scale), out);
}

static bool follows_dash(size_t place)
{
    return place == 4 || place == 6 || place == 8 || place == 10;
}

static bool decode_uuid(struct slice bytes, struct json_writer *out)
{
    json_write_bare(out, "\"");
    for (size_t i = 0; i < UUID_SIZE; i++)
        json_write_end(out, text_short("%s%02x", follows_dash(i) ? "-" : "", bytes.data[i]).text);
    json_write_end(out, "\"");
    return true;
}

static bool decode_duration(struct slice bytes, struct json_writer *out)
{
    uint32_t parts[LENGTH(duration_parts)];
    memcpy(parts, bytes.data, DURATION_SIZE);
    json_write_bare(out, "{");
    for (size_t i = 0; i < LENGTH(parts); i++)
        json_write_int_at(out, duration_parts[i], parts[i]);
    json_write_end(out, "}");
    return true;
}

static bool decode_time(const struct logical_type *logical, int64_t count, struct json_writer *out)
{
    struct iso_time time = logical->meaning == DATE
                               ? (struct iso_time){.day = count, .has_date = true}
                               : iso_time_of_count(count, units_per_s(logical));
    time.has_date = logical->meaning != TIME_OF_DAY;
    time.has_offset = logical->meaning == INSTANT;
    struct short_text text = iso_time_text(&time, logical->decimals);
    if (!*text.text || (!time.has_date && time.day != 0))
        return false;
    json_write_string(out, slice_of_text(text.text));
    return true;
}

bool logical_decode(const struct avro_type *type, struct logical_raw raw, struct json_writer *out)
{
    if (!type->logical)
        return false;
    switch (type->logical->meaning) {
    case DECIMAL:
        return decode_decimal(raw.bytes, json_int_at(type->source, "scale"), out);
    case BIG_DECIMAL:
        return decode_big_decimal(raw.bytes, out);
    case UUID:
        return decode_uuid(raw.bytes, out);
    case DURATION:
        return decode_duration(raw.bytes, out);
    default:
        return decode_time(type->logical, raw.number, out);
    }
}

/* Encoding */

bool logical_takes(const struct avro_type *type, const json_t *value)
{
    if (!type->logical)
        return false;
    enum meaning meaning = type->logical->meaning;
    return meaning == DECIMAL || meaning == BIG_DECIMAL ? json_is_number(value)
           : meaning == DURATION                        ? json_is_object(value)
                                 : json_is_string(value) && !avro_fits(type, value);
}

/* A decimal is `digits` divided by 10 to the power of `scale`. Zero has no digits. */
struct decimal {
    bool negative;
    char digits[MOST_DIGITS + 1];
    int64_t count, scale;
};

static bool read_decimal(const char *text, struct decimal *decimal)
{
    *decimal = (struct decimal){.negative = *text == '-'};
    bool fraction = false;
    for (text += decimal->negative; *text && tolower(*text) != 'e'; text++) {
        if (decimal->count == MOST_DIGITS)
            return false;
        if (*text != '.' && (*text != '0' || decimal->count > 0))
            decimal->digits[decimal->count++] = *text;
        decimal->scale += fraction;
        fraction |= *text == '.';
    }
    decimal->scale -= *text ? clamp(strtoll(text + 1, NULL, 10), INT32_MIN, INT32_MAX) : 0;
    return llabs(decimal->scale) <= MOST_DIGITS;
}

/* Fails if a digit other than 0 would be lost. */
static bool rescale(struct decimal *decimal, int64_t scale)
{
    if (decimal->count == 0)
        return true;
    for (; decimal->scale > scale && decimal->digits[decimal->count - 1] == '0'; decimal->scale--)
        decimal->digits[--decimal->count] = '\0';
    for (; decimal->scale < scale && decimal->count < MOST_DIGITS; decimal->scale++)
        decimal->digits[decimal->count++] = '0';
    return decimal->scale == scale;
}

/* Returns the number in two's complement, with no more bytes than it needs and at least `least`. */
static struct slice unscaled_bytes(const struct decimal *decimal, size_t least, struct arena *arena)
{
    BIGNUM *number = NULL;
    uint8_t *bytes = arena_allocate(arena, LONGEST_DECIMAL);
    INVARIANT(BN_dec2bn(&number, decimal->count > 0 ? decimal->digits : "0"));
    INVARIANT(BN_bn2binpad(number, bytes, LONGEST_DECIMAL) > 0);
    BN_free(number);
    if (decimal->negative)
        negate(bytes, LONGEST_DECIMAL);
    struct slice rest = slice_of(bytes, LONGEST_DECIMAL);
    while (rest.size > least && rest.data[0] == (rest.data[1] >= 0x80 ? 0xff : 0))
        rest = slice_from(rest, 1);
    return rest;
}

static enum err encode_decimal(const struct avro_type *type, const char *text, struct arena *arena,
                               struct slice *bytes, struct error *error)
{
    struct decimal decimal;
    int64_t precision = json_int_at(type->source, "precision");
    int64_t scale = json_int_at(type->source, "scale");
    int64_t size = type->kind == AVRO_FIXED ? json_int_at(type->source, "size") : 1;
    if (read_decimal(text, &decimal) && rescale(&decimal, scale) && decimal.count <= precision) {
        *bytes = unscaled_bytes(&decimal, max(size, 1), arena);
        if (type->kind == AVRO_BYTES || (int64_t)bytes->size == size)
            return OK;
    }
    return refuse_value(error,
                        "%.50s is no decimal of %" PRId64 " digits, %" PRId64 " after the point",
                        text, precision, scale);
}

static bool encode_big_decimal(const char *text, struct arena *arena, struct slice *bytes)
{
    struct decimal decimal;
    if (!read_decimal(text, &decimal))
        return false;
    struct slice unscaled = unscaled_bytes(&decimal, 1, arena);
    struct encoding encoding = {0};
    encoding_put_varint(&encoding, zigzag_of((int64_t)unscaled.size));
    encoding_put(&encoding, unscaled.data, unscaled.size);
    encoding_put_varint(&encoding, zigzag_of(decimal.scale));
    *bytes = encoding_finish(&encoding, arena);
    return true;
}

static bool encode_uuid(const char *text, struct arena *arena, struct slice *bytes)
{
    uint8_t *out = arena_allocate(arena, UUID_SIZE);
    *bytes = slice_of(out, UUID_SIZE);
    for (size_t i = 0; i < UUID_SIZE; i++, text += 2) {
        if ((follows_dash(i) && *text++ != '-') || !isxdigit((uint8_t)text[0]) ||
            !isxdigit((uint8_t)text[1]))
            return false;
        out[i] = strtol((char[]){text[0], text[1], '\0'}, NULL, 16);
    }
    return !*text;
}

static bool encode_duration(const json_t *value, struct arena *arena, struct slice *bytes)
{
    uint32_t *parts = arena_allocate(arena, DURATION_SIZE);
    *bytes = slice_of(parts, DURATION_SIZE);
    for (size_t i = 0; i < LENGTH(duration_parts); i++) {
        const json_t *part = json_object_get(value, duration_parts[i]);
        parts[i] = json_integer_value(part);
        if (!json_is_integer(part) || parts[i] != json_integer_value(part))
            return false;
    }
    return json_object_size(value) == LENGTH(duration_parts);
}

static bool encode_time(const struct logical_type *logical, const char *text, int64_t *count)
{
    struct iso_time time;
    enum meaning meaning = logical->meaning;
    if (!iso_time_parse(text, &time) || time.has_date != (meaning != TIME_OF_DAY) ||
        time.has_time != (meaning != DATE) || time.has_offset != (meaning == INSTANT))
        return false;
    int64_t unit = NANOS_PER_S / units_per_s(logical);
    __int128 nanos =
        (__int128)(time.day * SECONDS_PER_DAY - time.offset_s) * NANOS_PER_S + time.nanos;
    *count = meaning == DATE ? time.day : (int64_t)(nanos / unit);
    return meaning == DATE || (__int128)*count * unit == nanos;
}

enum err logical_encode(const struct avro_type *type, const struct exact_json *json,
                        const json_t *value, struct arena *arena, struct logical_raw *raw,
                        struct error *error)
{
    const struct logical_type *logical = type->logical;
    const char *text =
        json_is_number(value) ? exact_json_digits(json, value, arena) : json_string_value(value);
    *raw = (struct logical_raw){0};
    if (logical->meaning == DECIMAL)
        return encode_decimal(type, text, arena, &raw->bytes, error);
    bool encoded = logical->meaning == BIG_DECIMAL ? encode_big_decimal(text, arena, &raw->bytes)
                   : logical->meaning == UUID      ? encode_uuid(text, arena, &raw->bytes)
                   : logical->meaning == DURATION  ? encode_duration(value, arena, &raw->bytes)
                                                   : encode_time(logical, text, &raw->number);
    return encoded ? OK : refuse_value(error, "expected a value of type %s", logical->name);
}
