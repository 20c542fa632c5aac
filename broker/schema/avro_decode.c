/* From Avro's binary encoding to JSON. */
#include "broker/schema/avro.h"

#include "base/text.h"
#include "broker/schema/avro_logical.h"
#include "broker/schema/coding.h"

struct reader {
    struct slice rest;
    struct budget budget;
    struct json_writer *out;
    struct error *error;
};

static enum err take_value(struct reader *reader, const struct avro_type *type);

static enum err take_bytes(struct reader *reader, int64_t size, struct slice *bytes)
{
    if (size < 0 || (uint64_t)size > reader->rest.size)
        return refuse_value(reader->error, "it needs %" PRId64 " bytes, and %zu are left", size,
                            reader->rest.size);
    *bytes = slice_part(reader->rest, 0, size);
    reader->rest = slice_from(reader->rest, size);
    return OK;
}

static enum err take_long(struct reader *reader, int64_t *number)
{
    uint64_t zigzag;
    if (!varint_take(&reader->rest, &zigzag))
        return refuse_value(reader->error, "a number is cut short or too long");
    *number = zigzag_value(zigzag);
    return OK;
}

static enum err take_string(struct reader *reader, struct slice *text)
{
    int64_t size;
    TRY(take_long(reader, &size));
    TRY(take_bytes(reader, size, text));
    return bytes_are_utf8(text->data, text->size)
               ? OK
               : refuse_value(reader->error, "a string is not UTF-8");
}

static enum err take_integer(struct reader *reader, const struct avro_type *type)
{
    struct logical_raw raw = {0};
    TRY(take_long(reader, &raw.number));
    if (type->kind == AVRO_INT && raw.number != (int32_t)raw.number)
        return refuse_value(reader->error, "%" PRId64 " is too large for an int", raw.number);
    if (!logical_decode(type, raw, reader->out))
        json_write_int(reader->out, raw.number);
    return OK;
}

static enum err take_real(struct reader *reader, bool single)
{
    struct slice bytes;
    uint64_t bits = 0;
    TRY(take_bytes(reader, single ? sizeof(float) : sizeof(double), &bytes));
    memcpy(&bits, bytes.data, bytes.size);
    json_write_real(reader->out, real_of_bits(bits, single), single);
    return OK;
}

static enum err take_binary(struct reader *reader, const struct avro_type *type)
{
    struct logical_raw raw = {0};
    int64_t size = (int64_t)json_number_value(json_object_get(type->source, "size"));
    if (type->kind == AVRO_BYTES)
        TRY(take_long(reader, &size));
    TRY(take_bytes(reader, size, &raw.bytes));
    if (!logical_decode(type, raw, reader->out))
        json_write_latin1(reader->out, raw.bytes);
    return OK;
}

static enum err take_items(struct reader *reader, const struct avro_type *type)
{
    bool is_map = type->kind == AVRO_MAP;
    int64_t count, block_size;
    json_write_bare(reader->out, is_map ? "{" : "[");
    TRY(take_long(reader, &count));
    while (count != 0) {
        if (count < 0)
            TRY(take_long(reader, &block_size));
        for (struct slice key; count != 0; count += count < 0 ? 1 : -1) {
            if (is_map) {
                TRY(take_string(reader, &key));
                json_write_name(reader->out, key);
            }
            TRY(take_value(reader, type->element));
        }
        TRY(take_long(reader, &count));
    }
    json_write_end(reader->out, is_map ? "}" : "]");
    return OK;
}

static enum err take_record(struct reader *reader, const struct avro_type *type)
{
    json_write_bare(reader->out, "{");
    map_each(struct avro_field, field, &type->fields) {
        json_write_at(reader->out, field->name);
        if (take_value(reader, field->type) != OK)
            return error_prefix(reader->error, "%s", field->name);
    }
    json_write_end(reader->out, "}");
    return OK;
}

static enum err take_symbol(struct reader *reader, const struct avro_type *type)
{
    int64_t place;
    TRY(take_long(reader, &place));
    const char *symbol = json_text_in(json_object_get(type->source, "symbols"), place);
    if (!symbol)
        return refuse_value(reader->error, "%s has no symbol %" PRId64, type->full_name, place);
    json_write_string(reader->out, slice_of_text(symbol));
    return OK;
}

static enum err take_branch(struct reader *reader, const struct avro_type *type)
{
    int64_t place, passed = 0;
    TRY(take_long(reader, &place));
    map_each(struct avro_type, branch, &type->branches)
        if (passed++ == place) {
            reader->budget.values += passed / 64; /* for the way there */
            return take_value(reader, branch);
        }
    return refuse_value(reader->error, "the union has no branch %" PRId64, place);
}

static enum err take_kind(struct reader *reader, const struct avro_type *type)
{
    struct slice bytes;
    switch (type->kind) {
    case AVRO_BOOLEAN:
        TRY(take_bytes(reader, 1, &bytes));
        json_write_bare(reader->out, bytes.data[0] ? "true" : "false");
        return bytes.data[0] <= 1 ? OK : refuse_value(reader->error, "a boolean must be 0 or 1");
    case AVRO_INT:
    case AVRO_LONG:
        return take_integer(reader, type);
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        return take_real(reader, type->kind == AVRO_FLOAT);
    case AVRO_STRING:
        TRY(take_string(reader, &bytes));
        json_write_string(reader->out, bytes);
        return OK;
    case AVRO_BYTES:
    case AVRO_FIXED:
        return take_binary(reader, type);
    case AVRO_ENUM:
        return take_symbol(reader, type);
    case AVRO_ARRAY:
    case AVRO_MAP:
        return take_items(reader, type);
    case AVRO_RECORD:
        return take_record(reader, type);
    case AVRO_UNION:
        return take_branch(reader, type);
    default:
        json_write_bare(reader->out, "null");
        return OK;
    }
}

static enum err take_value(struct reader *reader, const struct avro_type *type)
{
    TRY(budget_enter(&reader->budget, reader->out->text.count, reader->error));
    return budget_leave(&reader->budget, take_kind(reader, type));
}

enum err avro_decode(const struct avro_type *type, struct slice bytes, struct json_writer *out,
                     struct error *error)
{
    struct reader reader = {bytes, .out = out, .error = error};
    TRY(take_value(&reader, type));
    if (reader.rest.size > 0)
        return refuse_value(error, "%zu bytes follow the value", reader.rest.size);
    return OK;
}
