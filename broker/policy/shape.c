#include "broker/policy/shape.h"

#define RANKS 3

static enum err read_integer(const struct shape *shape, const json_t *json, const char *name,
                             json_t **read, struct error *error)
{
    bool narrow = shape->type == SHAPE_INT32;
    int64_t low = narrow ? INT32_MIN : INT64_MIN, high = narrow ? INT32_MAX : INT64_MAX;
    int64_t number = 0;
    TRY(json_read_int(json, name, shape->not_negative ? 0 : low, shape->max ?: high, &number,
                      error));
    *read = json_integer(number);
    return OK;
}

static enum err read_real(const json_t *json, const char *name, json_t **read, struct error *error)
{
    double real = json_number_value(json);
    if (!json_is_number(json) &&
        !(json_is_string(json) && text_to_real(json_string_value(json), &real)))
        return error_set(error, ERR_BAD_REQUEST, "%s must be a number", name);
    *read = json_real(real);
    return *read ? OK : error_set(error, ERR_BAD_REQUEST, "%s must be finite", name);
}

static enum err read_choices(const char *const *choices, const json_t *json, const char *name,
                             json_t **read, struct error *error)
{
    int chosen = 0;
    TRY(json_check_strings(json, name, error));
    for (size_t i = 0; i < json_array_size(json); i++) {
        int choice = 0;
        TRY(json_read_choice(json_array_get(json, i), name, choices, &choice, error));
        chosen |= 1 << choice;
    }
    *read = json_array();
    for (int choice = 0; choices[choice]; choice++)
        if (chosen & 1 << choice)
            json_array_append_new(*read, json_string(choices[choice]));
    return OK;
}

/* An object that has none of its `needed` fields is a slip. Absent fields take their initial
 * values, and for most policies those are drastic. */
static enum err check_needed(const struct shape *shape, const json_t *json, const char *name,
                             struct error *error)
{
    const char *first = NULL, *other = NULL;
    shape_each(field, shape) {
        if (!field->needed)
            continue;
        if (json_is_given(json_object_get(json, field->key)))
            return OK;
        *(first ? &other : &first) = field->key;
    }
    if (!first)
        return OK;
    return error_set(error, ERR_BAD_REQUEST, "%s needs the field %s%s%s", name, first,
                     other ? " or " : "", other ?: "");
}

/* Replaces `*value` if `json` has the field under `key`, which may be NULL. */
static enum err read_under(const char *key, const struct shape *field, const json_t *json,
                           json_t **value, struct error *error)
{
    const json_t *given = key ? json_object_get(json, key) : NULL;
    if (!json_is_given(given))
        return OK;
    json_replace(value, NULL);
    enum err err = shape_read(field, given, key, value, error);
    return field->lenient ? OK : err;
}

static enum err read_field(const struct shape *field, const json_t *json, json_t *object,
                           struct error *error)
{
    json_t *value = NULL;
    TRY(read_under(field->old_key, field, json, &value, error));
    TRY(read_under(field->key, field, json, &value, error));
    value = value ?: json_of_literal(field->initial);
    if (field->old_key)
        json_put(object, field->old_key, json_incref(value));
    json_put(object, field->key, value);
    return OK;
}

static enum err read_object(const struct shape *shape, const json_t *json, const char *name,
                            json_t **read, struct error *error)
{
    TRY(json_check_object(json, name, error));
    TRY(check_needed(shape, json, name, error));
    json_auto_t *object = json_object();
    for (int rank = 0; rank < RANKS; rank++)
        shape_each(field, shape)
            if (field->rank == rank)
                TRY(read_field(field, json, object, error));
    *read = json_incref(object);
    return OK;
}

enum err shape_read(const struct shape *shape, const json_t *json, const char *name, json_t **read,
                    struct error *error)
{
    bool truth = false;
    int choice = 0;
    if (!json_is_given(json))
        return error_set(error, ERR_BAD_REQUEST, "%s needs a value", name);
    switch (shape->type) {
    case SHAPE_INT:
    case SHAPE_INT32:
        return read_integer(shape, json, name, read, error);
    case SHAPE_REAL:
        return read_real(json, name, read, error);
    case SHAPE_BOOL:
        TRY(json_read_bool(json, name, &truth, error));
        *read = json_boolean(truth);
        break;
    case SHAPE_TEXT:
        if (!json_is_string(json))
            return error_set(error, ERR_BAD_REQUEST, "%s must be a string", name);
        *read = json_deep_copy(json);
        break;
    case SHAPE_CHOICE:
        TRY(json_read_choice(json, name, shape->choices, &choice, error));
        *read = json_string(shape->choices[choice]);
        break;
    case SHAPE_CHOICES:
        return read_choices(shape->choices, json, name, read, error);
    case SHAPE_TEXTS:
    case SHAPE_CLUSTERS:
        TRY(json_check_strings(json, name, error));
        *read = json_without_repeats(json);
        break;
    case SHAPE_TEXT_MAP:
        TRY(json_check_string_map(json, name, error));
        *read = json_deep_copy(json);
        break;
    case SHAPE_OBJECT:
        return read_object(shape, json, name, read, error);
    }
    return OK;
}

enum err shape_refuse_negatives(const struct shape *shape, const char *name, json_t *value,
                                struct error *error)
{
    shape_each(field, shape) {
        bool is_off_at_0 = field->off && text_equal(field->off, "0");
        int64_t number = json_integer_value(shape_part(field, value));
        if (!field->any_negative && number < (is_off_at_0 ? 0 : -1))
            return error_set(error, ERR_INVALID, "%s must be %s or more, not %" PRId64,
                             field->key ?: name, is_off_at_0 ? "0" : "-1 (no limit)", number);
    }
    return OK;
}
