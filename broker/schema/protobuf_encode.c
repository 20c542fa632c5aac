/* From JSON to Protobuf's encoding. Lists are not packed, since every reader takes both forms. */
#include "broker/schema/descriptor.h"

#include "base/base64.h"
#include "base/text.h"
#include "broker/schema/coding.h"

#include <errno.h>

struct writer {
    const struct descriptor *descriptor;
    struct encoding encoding;
    struct arena arena;
    struct error *error;
};

static enum err put_message(struct writer *out, const struct described_message *type,
                            const json_t *value);

static enum err refuse_type(struct writer *out, const struct described_field *field)
{
    return refuse_value(out->error, "expected a value of type %s",
                        *field->type_name == '.' ? field->type_name + 1 : field->type->name);
}

/* As in Protobuf's own JSON, an integer may come in quotes. */
static bool read_integer(struct writer *out, const struct described_field *field,
                         const json_t *value, uint64_t *bits)
{
    const struct field_type *type = field->type;
    const struct described_enum *symbols = descriptor_enum_of(out->descriptor, field);
    const char *text = json_is_number(value)
                           ? exact_json_digits(out->encoding.json, value, &out->arena)
                           : json_string_value(value);
    if (!text)
        return false;
    const int64_t *named = symbols ? map_get(&symbols->numbers, text) : NULL;
    int64_t number = named ? *named : 0;
    if (type->is_signed) {
        bool read = named || text_to_int(text, &number);
        *bits = type->zigzag ? zigzag_of(number) : (uint64_t)number;
        return read && (type->bits == 64 || number == (int32_t)number);
    }
    errno = 0;
    *bits = strtoull(text, NULL, 10);
    return *text && !text[strspn(text, "0123456789")] && errno == 0 &&
           (type->bits == 64 || *bits <= UINT32_MAX);
}

static enum err put_number(struct writer *out, const struct described_field *field,
                           const json_t *value)
{
    const struct field_type *type = field->type;
    uint64_t bits = json_is_true(value);
    if (type->kind == FIELD_FLOAT || type->kind == FIELD_DOUBLE)
        return encoding_put_real(&out->encoding, value, type->kind == FIELD_FLOAT, out->error);
    if (type->kind == FIELD_BOOL ? !json_is_boolean(value)
                                 : type->bits == 0 || !read_integer(out, field, value, &bits))
        return refuse_type(out, field);
    if (type->wire_type == WIRE_VARINT)
        encoding_put_varint(&out->encoding, bits);
    else
        encoding_put(&out->encoding, &bits, type->bits / 8);
    return OK;
}

static enum err put_contents(struct writer *out, const struct described_field *field,
                             const json_t *value)
{
    if (field->type->kind == FIELD_MESSAGE)
        return put_message(out, descriptor_message_of(out->descriptor, field), value);
    const char *text = json_string_value(value);
    struct slice bytes = slice_of(text, json_string_length(value));
    if (!text || (field->type->kind == FIELD_BYTES && !base64_parse(text, &out->arena, &bytes)))
        return refuse_type(out, field);
    encoding_put(&out->encoding, bytes.data, bytes.size);
    return OK;
}

static enum err put_one(struct writer *out, const struct described_field *field,
                        const json_t *value)
{
    struct encoding *encoding = &out->encoding;
    encoding_put_varint(encoding, wire_tag(field->number, field->type->wire_type));
    if (field->type->wire_type != WIRE_DELIMITED)
        return put_number(out, field, value);
    /* The size goes in front, and is known only afterwards. */
    size_t start = encoding->bytes.count;
    TRY(put_contents(out, field, value));
    size_t size = encoding->bytes.count - start;
    encoding_put_varint(encoding, size);
    uint8_t *at = encoding->bytes.items + start;
    memmove(at + varint_size(size), at, size);
    varint_put(&at, size);
    return OK;
}

static enum err put_map(struct writer *out, const struct described_field *field,
                        const struct described_message *entry_type, const json_t *map)
{
    const struct described_field *key_field = map_get_id(&entry_type->fields, 1);
    const char *key;
    json_t *value;
    bool truth;
    json_object_foreach((json_t *)map, key, value) {
        bool is_truth =
            key_field && key_field->type->kind == FIELD_BOOL && text_to_bool(key, &truth);
        json_auto_t *entry = json_pack(
            "{so sO}", "key", is_truth ? json_boolean(truth) : json_string(key), "value", value);
        if (put_one(out, field, entry) != OK)
            return error_prefix(out->error, "%.100s", key);
    }
    return OK;
}

static enum err put_field(struct writer *out, const struct described_field *field,
                          const json_t *value)
{
    const struct described_message *inner = descriptor_message_of(out->descriptor, field);
    bool is_map = inner && inner->is_map_entry;
    if (!json_is_given(value))
        return field->required ? refuse_type(out, field) : OK;
    if (!field->repeated)
        return put_one(out, field, value);
    if (is_map ? !json_is_object(value) : !json_is_array(value))
        return refuse_value(out->error, "expected %s", is_map ? "an object" : "an array");
    for (size_t i = 0; i < json_array_size(value); i++)
        if (put_one(out, field, json_array_get(value, i)) != OK)
            return error_prefix(out->error, "item %zu", i);
    return is_map ? put_map(out, field, inner, value) : OK;
}

/* A reader would keep only one member of a oneof, so two are refused. */
static enum err check_names(const struct described_message *type, const json_t *value,
                            struct map *by_oneof, struct error *error)
{
    const char *name;
    const json_t *given;
    json_object_foreach((json_t *)value, name, given) {
        struct described_field *field = map_get(&type->by_name, name);
        if (!field)
            return refuse_value(error, "%.100s: %s has no such field", name, type->full_name);
        if (!field->oneof || !json_is_given(given))
            continue;
        const struct described_field *rival = map_get_id(by_oneof, field->oneof);
        if (rival)
            return refuse_value(error,
                                "%.100s: it is in a oneof with %.100s. Give only one of them", name,
                                rival->name);
        map_put_id(by_oneof, field->oneof, field);
    }
    return OK;
}

static enum err put_fields(struct writer *out, const struct described_message *type,
                           const json_t *value)
{
    struct map by_oneof = {0};
    enum err err = check_names(type, value, &by_oneof, out->error);
    map_clear(&by_oneof, NULL);
    TRY(err);
    out->encoding.budget.values += (int64_t)map_count(&type->fields);
    map_each(struct described_field, field, &type->fields)
        if (put_field(out, field, json_object_get(value, field->name)) != OK)
            return error_prefix(out->error, "%.100s", field->name);
    return OK;
}

static enum err put_message(struct writer *out, const struct described_message *type,
                            const json_t *value)
{
    struct budget *budget = &out->encoding.budget;
    if (!type)
        return refuse_value(out->error, "the schema does not describe this message's fields");
    if (!json_is_object(value))
        return refuse_value(out->error, "expected a value of type %s", type->full_name);
    TRY(budget_enter(budget, out->encoding.bytes.count, out->error));
    return budget_leave(budget, put_fields(out, type, value));
}

enum err protobuf_encode(const struct descriptor *descriptor, const struct exact_json *value,
                         struct arena *arena, struct slice *encoded, struct error *error)
{
    struct writer out = {descriptor, .encoding.json = value, .error = error};
    enum err err = put_message(&out, descriptor->root, value->root);
    *encoded = encoding_finish(&out.encoding, arena);
    arena_free(&out.arena);
    return err;
}
