/* Avro's binary encoding is written from JSON, and read back to it. */
#include "broker/schema/avro.h"

#include "base/text.h"
#include "proto/fields.h"

#include <math.h>
#include <stdio.h>

/* Items can take no bytes at all, so their number needs a bound of its own. */
#define MOST_VALUES (1 << 22)
#define DEEPEST 200
#define LARGEST_ENCODING (64 * MIB)

/* Encoding. Avro's floats are little-endian, as every supported machine's are. */

struct writer {
    FILE *file;
    int64_t values;
    int depth;
};

static enum err put_value(const struct avro_type *type, const json_t *value, struct writer *out,
                          struct error *error);

static void put_long(int64_t value, struct writer *out)
{
    uint8_t bytes[LONGEST_VARINT], *end = bytes;
    varint_put(&end, (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0));
    fwrite(bytes, 1, end - bytes, out->file);
}

static void put_text(const char *text, size_t size, struct writer *out)
{
    put_long((int64_t)size, out);
    fwrite(text, 1, size, out->file);
}

/* Writes bytes, which JSON gives as characters up to U+00FF, and returns their number or -1. */
static int64_t put_characters(const json_t *value, struct writer *out)
{
    const uint8_t *at = (const uint8_t *)json_string_value(value);
    int64_t count = 0;
    for (size_t i = 0; i < json_string_length(value); i++, count++) {
        if (at[i] > 0xc3)
            return -1;
        int byte = at[i] < 0x80 ? at[i] : (at[i] & 3) << 6 | (at[i + 1] & 0x3f);
        i += at[i] >= 0x80;
        if (out)
            fputc(byte, out->file);
    }
    return at ? count : -1;
}

static int64_t symbol_place(const struct avro_type *type, const json_t *value)
{
    const json_t *symbols = json_object_get(type->source, "symbols");
    for (size_t i = 0; i < json_array_size(symbols); i++)
        if (json_equal(json_array_get(symbols, i), value))
            return (int64_t)i;
    return -1;
}

bool avro_fits(const struct avro_type *type, const json_t *value)
{
    switch (type->kind) {
    case AVRO_NULL:
        return json_is_null(value);
    case AVRO_BOOLEAN:
        return json_is_boolean(value);
    case AVRO_INT:
        return json_is_integer(value) &&
               json_integer_value(value) == (int32_t)json_integer_value(value);
    case AVRO_LONG:
        return json_is_integer(value);
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        return json_is_number(value);
    case AVRO_STRING:
        return json_is_string(value);
    case AVRO_BYTES:
        return put_characters(value, NULL) >= 0;
    case AVRO_FIXED:
        return put_characters(value, NULL) == json_int_at(type->source, "size");
    case AVRO_ENUM:
        return symbol_place(type, value) >= 0;
    case AVRO_ARRAY:
        return json_is_array(value);
    case AVRO_RECORD:
    case AVRO_MAP:
        return json_is_object(value);
    default:
        return value;
    }
}

static enum err put_union(const struct avro_type *type, const json_t *value, struct writer *out,
                          struct error *error)
{
    const char *label = json_object_size(value) == 1
                            ? json_object_iter_key(json_object_iter((json_t *)value))
                            : NULL;
    const struct avro_type *named = label ? map_get(&type->branches, label) : NULL;
    int64_t place = 0;
    map_each(struct avro_type, branch, &type->branches) {
        if (named ? branch == named : avro_fits(branch, value)) {
            put_long(place, out);
            return put_value(branch, named ? json_object_get(value, label) : value, out, error);
        }
        place++;
    }
    return error_set(error, ERR_INVALID, "the value fits no branch of its union");
}

static enum err put_items(const struct avro_type *type, const json_t *value, struct writer *out,
                          struct error *error)
{
    const char *key;
    const json_t *item;
    size_t count = json_array_size(value) + json_object_size(value);
    if (count > 0)
        put_long((int64_t)count, out);
    for (size_t i = 0; i < json_array_size(value); i++)
        TRY(put_value(type->element, json_array_get(value, i), out, error));
    json_object_foreach((json_t *)value, key, item) {
        put_text(key, strlen(key), out);
        TRY(put_value(type->element, item, out, error));
    }
    put_long(0, out);
    return OK;
}

static enum err put_record(const struct avro_type *type, const json_t *value, struct writer *out,
                           struct error *error)
{
    map_each(struct avro_field, field, &type->fields) {
        const json_t *given = json_object_get(value, field->name);
        if (put_value(field->type, given ? given : json_object_get(field->source, "default"), out,
                      error) != OK)
            return error_prefix(error, "%s", field->name);
    }
    return OK;
}

static enum err put_kind(const struct avro_type *type, const json_t *value, struct writer *out,
                         struct error *error)
{
    switch (type->kind) {
    case AVRO_BOOLEAN:
        fputc(json_is_true(value), out->file);
        break;
    case AVRO_INT:
    case AVRO_LONG:
        put_long(json_integer_value(value), out);
        break;
    case AVRO_FLOAT:
        fwrite(&(float){(float)json_number_value(value)}, sizeof(float), 1, out->file);
        break;
    case AVRO_DOUBLE:
        fwrite(&(double){json_number_value(value)}, sizeof(double), 1, out->file);
        break;
    case AVRO_STRING:
        put_text(json_string_value(value), json_string_length(value), out);
        break;
    case AVRO_BYTES:
    case AVRO_FIXED:
        if (type->kind == AVRO_BYTES)
            put_long(put_characters(value, NULL), out);
        put_characters(value, out);
        break;
    case AVRO_ENUM:
        put_long(symbol_place(type, value), out);
        break;
    case AVRO_ARRAY:
    case AVRO_MAP:
        return put_items(type, value, out, error);
    case AVRO_RECORD:
        return put_record(type, value, out, error);
    case AVRO_UNION:
        return put_union(type, value, out, error);
    default:
        break;
    }
    return OK;
}

/* A default may hold its own record, or expand to far more than the value that leaves it out. */
static enum err put_value(const struct avro_type *type, const json_t *value, struct writer *out,
                          struct error *error)
{
    if (!avro_fits(type, value))
        return error_set(error, ERR_INVALID, "expected a value of type %s", avro_label(type));
    if (out->depth == DEEPEST || ++out->values > MOST_VALUES || ftell(out->file) > LARGEST_ENCODING)
        return error_set(error, ERR_INVALID, "the value is too deep or too large");
    out->depth++;
    enum err err = put_kind(type, value, out, error);
    out->depth--;
    return err;
}

enum err avro_encode(const struct avro_type *type, const json_t *value, struct arena *arena,
                     struct slice *encoded, struct error *error)
{
    char *bytes;
    size_t size;
    struct writer out = {text_open(&bytes, &size), .values = 0};
    enum err err = put_value(type, value, &out, error);
    fclose(out.file);
    *encoded = slice_of(arena_text(arena, bytes, size), size);
    free(bytes);
    return err;
}

/* Decoding */

struct reader {
    struct slice rest;
    int64_t values;
    int depth;
    bool failed; /* every later read gives nothing */
};

static json_t *take_value(struct reader *reader, const struct avro_type *type);

static struct slice take_bytes(struct reader *reader, int64_t size)
{
    reader->failed |= size < 0 || (uint64_t)size > reader->rest.size;
    struct slice taken = slice_part(reader->rest, 0, reader->failed ? 0 : size);
    reader->rest = slice_from(reader->rest, taken.size);
    return taken;
}

static int64_t take_long(struct reader *reader)
{
    uint64_t zigzag = 0;
    reader->failed = reader->failed || !varint_take(&reader->rest, &zigzag);
    return reader->failed ? 0 : (int64_t)(zigzag >> 1 ^ -(zigzag & 1));
}

static json_t *take_text(struct reader *reader, int64_t size)
{
    struct slice bytes = take_bytes(reader, size);
    return json_stringn_nocheck((const char *)bytes.data, bytes.size);
}

static json_t *take_real(struct reader *reader, bool single)
{
    union {
        float single;
        double twice;
    } number = {0};
    struct slice bytes = take_bytes(reader, single ? sizeof(float) : sizeof(double));
    memcpy(&number, bytes.data, bytes.size);
    double real = single ? strtod(text_short("%.7g", number.single).text, NULL) : number.twice;
    return isfinite(real) ? json_real(real) : json_string(text_short("%g", real).text);
}

static json_t *take_items(struct reader *reader, const struct avro_type *type)
{
    json_t *items = type->kind == AVRO_MAP ? json_object() : json_array();
    for (int64_t count; (count = take_long(reader)) != 0;) {
        if (count < 0)
            take_long(reader); /* the block's size */
        for (; count != 0 && !reader->failed; count += count < 0 ? 1 : -1) {
            if (type->kind == AVRO_ARRAY) {
                json_array_append_new(items, take_value(reader, type->element));
                continue;
            }
            struct slice key = take_bytes(reader, take_long(reader));
            json_object_setn_new(items, (const char *)key.data, key.size,
                                 take_value(reader, type->element));
        }
    }
    return items;
}

static json_t *take_kind(struct reader *reader, const struct avro_type *type)
{
    json_t *record;
    int64_t place;
    switch (type->kind) {
    case AVRO_BOOLEAN:
        return json_boolean(take_long(reader));
    case AVRO_INT:
    case AVRO_LONG:
        return json_integer(take_long(reader));
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        return take_real(reader, type->kind == AVRO_FLOAT);
    case AVRO_STRING:
    case AVRO_BYTES:
        return take_text(reader, take_long(reader));
    case AVRO_FIXED:
        return take_text(reader, json_int_at(type->source, "size"));
    case AVRO_ENUM:
        return json_incref(
            json_array_get(json_object_get(type->source, "symbols"), take_long(reader)));
    case AVRO_ARRAY:
    case AVRO_MAP:
        return take_items(reader, type);
    case AVRO_RECORD:
        record = json_object();
        map_each(struct avro_field, field, &type->fields)
            json_put(record, field->name, take_value(reader, field->type));
        return record;
    case AVRO_UNION:
        place = take_long(reader);
        map_each(struct avro_type, branch, &type->branches)
            if (place >= 0 && place-- == 0)
                return take_value(reader, branch);
        return NULL;
    default:
        return json_null();
    }
}

static json_t *take_value(struct reader *reader, const struct avro_type *type)
{
    reader->failed |= ++reader->values > MOST_VALUES || reader->depth == DEEPEST;
    reader->depth++;
    json_t *value = reader->failed ? NULL : take_kind(reader, type);
    reader->depth--;
    reader->failed |= !value;
    return value;
}

json_t *avro_decode(const struct avro_type *type, struct slice bytes)
{
    struct reader reader = {.rest = bytes};
    json_t *value = take_value(&reader, type);
    if (!reader.failed)
        return value;
    json_decref(value);
    return NULL;
}
