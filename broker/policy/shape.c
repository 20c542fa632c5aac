#include "broker/policy/shape.h"

#include "base/text.h"

static enum err read_real(const json_t *json, const char *name, json_t **read, struct error *error)
{
    double real = json_number_value(json);
    if (!json_is_number(json) &&
        !(json_is_string(json) && text_to_real(json_string_value(json), &real)))
        return error_set(error, ERR_BAD_REQUEST, "%s must be a number", name);
    *read = json_real(real);
    return *read ? OK : error_set(error, ERR_BAD_REQUEST, "%s must be finite", name);
}

static json_t *without_repeats(const json_t *strings)
{
    json_t *seen = json_object();
    json_t *set = json_array();
    for (size_t i = 0; i < json_array_size(strings); i++) {
        json_t *item = json_array_get(strings, i);
        if (!json_object_get(seen, json_string_value(item)))
            json_array_append(set, item);
        json_put(seen, json_string_value(item), json_true());
    }
    json_decref(seen);
    return set;
}

static enum err read_fields(const struct shape *fields, const json_t *json, json_t *object,
                            struct error *error)
{
    for (const struct shape *field = fields; field->name; field++) {
        const json_t *given = json_object_get(json, field->name);
        json_t *value = NULL;
        if (json_is_given(given))
            TRY(shape_read(field, given, field->name, &value, error));
        json_put(object, field->name, value ? value : json_of_literal(field->initial));
    }
    return OK;
}

enum err shape_read(const struct shape *shape, const json_t *json, const char *name, json_t **read,
                    struct error *error)
{
    int64_t number = 0;
    bool truth = false;
    int choice = 0;
    if (!json_is_given(json))
        return error_set(error, ERR_BAD_REQUEST, "%s needs a value", name);
    switch (shape->type) {
    case SHAPE_INT:
        TRY(json_read_int(json, name, INT64_MIN, INT64_MAX, &number, error));
        *read = json_integer(number);
        break;
    case SHAPE_INT32:
        TRY(json_read_int(json, name, INT32_MIN, INT32_MAX, &number, error));
        *read = json_integer(number);
        break;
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
    case SHAPE_TEXTS:
        TRY(json_check_strings(json, name, error));
        *read = without_repeats(json);
        break;
    case SHAPE_TEXT_MAP:
        TRY(json_check_string_map(json, name, error));
        *read = json_deep_copy(json);
        break;
    case SHAPE_OBJECT:
        TRY(json_check_object(json, name, error));
        *read = json_object();
        if (read_fields(shape->fields, json, *read, error) == OK)
            break;
        json_decref(*read);
        *read = NULL;
        return error->code;
    }
    return OK;
}
