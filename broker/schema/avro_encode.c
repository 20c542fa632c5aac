/* From JSON to Avro's binary encoding. Its floats are little-endian, as every supported machine's
 * are. */
#include "broker/schema/avro.h"

#include "broker/schema/avro_logical.h"
#include "broker/schema/coding.h"

struct writer {
    struct encoding encoding;
    bool for_json; /* the value is only checked, and as Jackson would read it */
    bool bare;     /* an object that suits a map or a record of a union is not taken for a label */
};

static enum err put_value(const struct avro_type *type, const json_t *value, struct writer *out,
                          struct error *error);

static void put_long(int64_t value, struct writer *out)
{
    encoding_put_varint(&out->encoding, zigzag_of(value));
}

static void put_bytes(const struct avro_type *type, struct slice bytes, struct writer *out)
{
    if (type->kind != AVRO_FIXED)
        put_long((int64_t)bytes.size, out);
    encoding_put(&out->encoding, bytes.data, bytes.size);
}

/* JSON gives bytes as characters up to U+00FF. This returns their number or -1, and writes them to
 * `out` unless that is NULL. */
static int64_t read_latin1(const json_t *value, uint8_t *out)
{
    const uint8_t *at = (const uint8_t *)json_string_value(value);
    int64_t count = 0;
    for (size_t i = 0; i < json_string_length(value); i++, count++) {
        if (at[i] > 0xc3)
            return -1;
        int byte = at[i] < 0x80 ? at[i] : (at[i] & 3) << 6 | (at[i + 1] & 0x3f);
        i += at[i] >= 0x80;
        if (out)
            out[count] = byte;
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
        return read_latin1(value, NULL) >= 0;
    case AVRO_FIXED:
        return read_latin1(value, NULL) == json_int_at(type->source, "size");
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

/* True if a JSON schema does not tell how the value is written, since that is up to its class. */
static bool is_up_to_class(const struct avro_type *type)
{
    return type->logical || json_object_get(type->source, "java-class") ||
           type->kind == AVRO_BYTES || type->kind == AVRO_FIXED ||
           (type->kind == AVRO_RECORD && map_is_empty(&type->fields));
}

static bool may_suit(const struct avro_type *type, const json_t *value, const struct writer *out)
{
    bool real = type->kind == AVRO_FLOAT || type->kind == AVRO_DOUBLE;
    return avro_fits(type, value) || logical_takes(type, value) ||
           (real && json_real_from_name(json_string_value(value), &(double){0})) ||
           (out->for_json && is_up_to_class(type) && json_is_given(value));
}

/* Whether another branch of the union would hold the number better. */
static bool is_second_best(const struct avro_type *branch, const struct map *branches,
                           const json_t *value)
{
    const struct avro_type *whole = map_get(branches, "long") ?: map_get(branches, "int");
    double real = json_number_value(value);
    if (branch->kind != AVRO_FLOAT && branch->kind != AVRO_DOUBLE)
        return false;
    return (whole && avro_fits(whole, value)) ||
           (branch->kind == AVRO_FLOAT && map_get(branches, "double") &&
            (double)(float)real != real);
}

/* Tries the `named` branch or else, in turn, those that may suit. The first of them says why not.
 */
static enum err put_branch(const struct avro_type *type, const struct avro_type *named,
                           const json_t *value, struct writer *out, struct error *error)
{
    size_t start = out->encoding.bytes.count;
    int64_t place = 0, tried = 0;
    struct error later;
    map_each(struct avro_type, branch, &type->branches) {
        if (named
                ? branch == named
                : may_suit(branch, value, out) && !is_second_best(branch, &type->branches, value)) {
            put_long(place, out);
            if (put_value(branch, value, out, tried++ == 0 ? error : &later) == OK)
                return OK;
            out->encoding.bytes.count = start;
            TRY(budget_check(&out->encoding.budget, start, error));
        }
        place++;
    }
    return tried ? error->code : refuse_value(error, "the value fits no branch of its union");
}

static enum err put_union(const struct avro_type *type, const json_t *value, struct writer *out,
                          struct error *error)
{
    const char *label = json_object_size(value) == 1 && !out->for_json
                            ? json_object_iter_key(json_object_iter((json_t *)value))
                            : NULL;
    const struct avro_type *named = label ? map_get(&type->branches, label) : NULL;
    if (named && out->bare && put_branch(type, NULL, value, out, error) == OK)
        return OK;
    return put_branch(type, named, named ? json_object_get(value, label) : value, out, error);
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
        if (put_value(type->element, json_array_get(value, i), out, error) != OK)
            return error_prefix(error, "item %zu", i);
    json_object_foreach((json_t *)value, key, item) {
        put_bytes(type, slice_of_text(key), out);
        if (put_value(type->element, item, out, error) != OK)
            return error_prefix(error, "%.100s", key);
    }
    put_long(0, out);
    return OK;
}

static enum err put_field(const struct avro_field *field, const json_t *given, struct writer *out,
                          struct error *error)
{
    const json_t *fallback = json_object_get(field->source, "default");
    if (!given && out->for_json && (fallback || map_get(&field->type->branches, "null")))
        return OK;
    if (!given && !fallback)
        return refuse_value(error, "it is missing, and has no default");
    return put_value(field->type, given ?: fallback, out, error);
}

static enum err put_record(const struct avro_type *type, const json_t *value, struct writer *out,
                           struct error *error)
{
    const char *name;
    const json_t *given;
    json_object_foreach((json_t *)value, name, given)
        if (!map_get(&type->fields, name))
            return refuse_value(error, "%.100s: %s has no such field", name, type->full_name);
    map_each(struct avro_field, field, &type->fields)
        if (put_field(field, json_object_get(value, field->name), out, error) != OK)
            return error_prefix(error, "%s", field->name);
    return OK;
}

static enum err put_logical(const struct avro_type *type, const json_t *value, struct writer *out,
                            struct error *error)
{
    SCRATCH_ARENA(arena);
    struct logical_raw raw;
    TRY(logical_encode(type, out->encoding.json, value, &arena, &raw, error));
    if (raw.bytes.data)
        put_bytes(type, raw.bytes, out);
    else
        put_long(raw.number, out);
    return OK;
}

static enum err put_kind(const struct avro_type *type, const json_t *value, struct writer *out,
                         struct error *error)
{
    if (out->for_json && is_up_to_class(type))
        return OK;
    if (logical_takes(type, value))
        return put_logical(type, value, out, error);
    switch (type->kind) {
    case AVRO_BOOLEAN:
        encoding_put_varint(&out->encoding, json_is_true(value));
        break;
    case AVRO_INT:
    case AVRO_LONG:
        put_long(json_integer_value(value), out);
        break;
    case AVRO_FLOAT:
    case AVRO_DOUBLE:
        return encoding_put_real(&out->encoding, value, type->kind == AVRO_FLOAT, error);
    case AVRO_STRING:
        put_bytes(type, slice_of(json_string_value(value), json_string_length(value)), out);
        break;
    case AVRO_BYTES:
    case AVRO_FIXED: {
        uint8_t *bytes = allocate(json_string_length(value) + 1);
        put_bytes(type, slice_of(bytes, read_latin1(value, bytes)), out);
        free(bytes);
        break;
    }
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
    if (!may_suit(type, value, out))
        return refuse_value(error, "expected a value of type %s", avro_label(type));
    TRY(budget_enter(&out->encoding.budget, out->encoding.bytes.count, error));
    return budget_leave(&out->encoding.budget, put_kind(type, value, out, error));
}

enum err avro_encode(const struct avro_type *type, const struct exact_json *value, bool bare,
                     struct arena *arena, struct slice *encoded, struct error *error)
{
    struct writer out = {.encoding.json = value, .bare = bare};
    enum err err = put_value(type, value->root, &out, error);
    *encoded = encoding_finish(&out.encoding, arena);
    return err;
}

enum err avro_check_json(const struct avro_type *type, const struct exact_json *value,
                         struct error *error)
{
    struct writer out = {.encoding.json = value, .for_json = true};
    enum err err = put_value(type, value->root, &out, error);
    vec_free(&out.encoding.bytes);
    return err;
}
