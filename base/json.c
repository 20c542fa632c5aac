#include "base/json.h"

#include "base/text.h"

json_t *json_of_bytes(const void *bytes, size_t size)
{
    SCRATCH_TEXT(mended) = allocate(size + 1);
    *(size > 0 ? (char *)mempcpy(mended, bytes, size) : mended) = '\0';
    for (char *part = mended; part < mended + size; part += strlen(part) + 1)
        text_mend_utf8(part);
    return json_stringn(mended, size);
}

json_t *json_of_text(const char *text)
{
    return text ? json_of_bytes(text, strlen(text)) : NULL;
}

json_t *json_of_literal(const char *literal)
{
    json_t *value = literal ? json_loads(literal, JSON_DECODE_ANY, NULL) : NULL;
    INVARIANT(value || !literal);
    return value;
}

json_t *json_of_list(const char *list)
{
    json_t *names = json_array();
    for (; *(list += strspn(list, ", ")); list += strcspn(list, ", "))
        json_array_append_new(names, json_of_bytes(list, strcspn(list, ", ")));
    return names;
}

void json_put(json_t *object, const char *key, json_t *value)
{
    if (value)
        json_object_set_new(object, key, value);
}

void json_put_int(json_t *object, const char *key, int64_t value)
{
    json_put(object, key, json_integer(value));
}

bool json_put_pair(json_t *object, const char *pair)
{
    const char *equals = strchr(pair, '=');
    return equals &&
           json_object_setn_new(object, pair, equals - pair, json_string(equals + 1)) == 0;
}

static void append_name(void *names, const char *name, size_t size)
{
    json_array_append_new(names, json_stringn(name, size));
}

json_t *json_of_names(const struct map *map)
{
    json_t *names = json_array();
    map_each_name(map, append_name, names);
    return json_sorted(names);
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(json_string_value(*(json_t *const *)a), json_string_value(*(json_t *const *)b));
}

json_t *json_sorted(json_t *strings)
{
    size_t count = json_array_size(strings);
    json_t **items = allocate(count * sizeof(json_t *));
    for (size_t i = 0; i < count; i++)
        items[i] = json_incref(json_array_get(strings, i));
    qsort(items, count, sizeof(json_t *), compare_strings);
    for (size_t i = 0; i < count; i++)
        json_array_set_new(strings, i, items[i]);
    free(items);
    return strings;
}

json_t *json_without_repeats(const json_t *strings)
{
    json_auto_t *seen = json_object();
    json_t *set = json_array();
    for (size_t i = 0; i < json_array_size(strings); i++) {
        if (!json_object_get(seen, json_text_in(strings, i)))
            json_array_append(set, json_array_get(strings, i));
        json_put(seen, json_text_in(strings, i), json_true());
    }
    return set;
}

bool json_has_text(const json_t *array, const char *text)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *item = json_string_value(json_array_get(array, i));
        if (item && text_equal(item, text))
            return true;
    }
    return false;
}

int json_depth(json_t *value)
{
    if (!json_is_array(value) && !json_is_object(value))
        return 0;
    int64_t inner = 0;
    size_t index;
    const char *key;
    json_t *item;
    json_array_foreach(value, index, item)
        inner = max(inner, json_depth(item));
    json_object_foreach(value, key, item)
        inner = max(inner, json_depth(item));
    return (int)inner + 1;
}

char *json_to_text(const json_t *value)
{
    char *text = json_dumps(value, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(12));
    INVARIANT(text);
    return text;
}

static enum err mismatch(const json_t *value, const char *name, const char *wanted,
                         struct error *error)
{
    SCRATCH_TEXT(given) = json_to_text(value);
    error_format(error, ERR_BAD_REQUEST, "%s must be %s, not %.100s", name, wanted, given);
    return ERR_BAD_REQUEST;
}

enum err json_read_int(const json_t *value, const char *name, int64_t low, int64_t high,
                       int64_t *result, struct error *error)
{
    if (!json_is_given(value))
        return OK;
    int64_t number = json_integer_value(value);
    double real = json_real_value(value);
    if (json_is_real(value) && real > -0x1p53 && real < 0x1p53 && real == (double)(int64_t)real)
        number = (int64_t)real;
    else if (!json_is_integer(value) &&
             !(json_is_string(value) && text_to_int(json_string_value(value), &number)))
        return mismatch(value, name, "a whole number", error);
    if (number < low)
        return mismatch(value, name, text_short("%" PRId64 " or more", low).text, error);
    if (number > high)
        return mismatch(value, name, text_short("%" PRId64 " or less", high).text, error);
    *result = number;
    return OK;
}

enum err json_read_bool(const json_t *value, const char *name, bool *result, struct error *error)
{
    if (json_is_boolean(value))
        *result = json_is_true(value);
    else if (json_is_given(value) &&
             !(json_is_string(value) && text_to_bool(json_string_value(value), result)))
        return mismatch(value, name, "true or false", error);
    return OK;
}

enum err json_read_choice(const json_t *value, const char *name, const char *const *choices,
                          int *result, struct error *error)
{
    if (!json_is_given(value))
        return OK;
    int choice = json_is_string(value) ? text_choice(json_string_value(value), choices) : -1;
    if (choice >= 0) {
        *result = choice;
        return OK;
    }
    SCRATCH_TEXT(wanted) = text_of_choices(choices);
    return mismatch(value, name, wanted, error);
}

enum err json_check_object(const json_t *value, const char *name, struct error *error)
{
    if (json_is_given(value) && !json_is_object(value))
        return mismatch(value, name, "a JSON object", error);
    return OK;
}

enum err json_check_strings(const json_t *value, const char *name, struct error *error)
{
    bool sound = !json_is_given(value) || json_is_array(value);
    for (size_t i = 0; i < json_array_size(value); i++)
        sound &= json_is_string(json_array_get(value, i));
    return sound ? OK : mismatch(value, name, "an array of strings", error);
}

enum err json_check_string_map(const json_t *value, const char *name, struct error *error)
{
    bool sound = !json_is_given(value) || json_is_object(value);
    const char *key;
    json_t *item;
    json_object_foreach((json_t *)value, key, item)
        sound &= json_is_string(item);
    return sound ? OK : mismatch(value, name, "an object of strings", error);
}
