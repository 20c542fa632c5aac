/* jansson, with the readers that every JSON body needs. */
#pragma once

#include "base/error.h"
#include "base/map.h"

#include <jansson.h>

/* Makes a JSON string from a client's text, which need not be UTF-8. NULL gives NULL. */
json_t *json_of_text(const char *text);

/* Makes a JSON string from bytes, which may hold a NUL and need not be UTF-8. */
json_t *json_of_bytes(const void *bytes, size_t size);

/* Parses JSON that is written in the source. NULL gives NULL. */
json_t *json_of_literal(const char *literal);

/* Returns the names in a list that commas or spaces separate, as an array. */
json_t *json_of_list(const char *list);

/* Sets a field, taking the reference to `value`. A NULL value leaves the field out. */
void json_put(json_t *object, const char *key, json_t *value);
void json_put_int(json_t *object, const char *key, int64_t value);

/* Sets a string field from `key=value`. Returns false if there is no equals sign, or if the text
 * is not UTF-8. */
bool json_put_pair(json_t *object, const char *pair);

/* Returns the keys of a map by name, as a sorted array. */
json_t *json_of_names(const struct map *map);

/* Sorts an array of strings in place, and returns it. */
json_t *json_sorted(json_t *strings);

/* Returns a copy of an array of strings, which may be NULL, that has each of them once. */
json_t *json_without_repeats(const json_t *strings);

/* True if an array, which may be NULL, has this string. */
bool json_has_text(const json_t *array, const char *text);

/* The depth is 0 for a scalar, 1 for an array or object of scalars, and so on. */
int json_depth(json_t *value);

/* Returns compact text, which the caller frees. */
char *json_to_text(const json_t *value);

/* The readers take a value, usually a field, and name it `name` in errors. A value that is absent
 * or null leaves the result as it was. As in Pulsar, a number or boolean may come quoted. */
enum err json_read_int(const json_t *value, const char *name, int64_t low, int64_t high,
                       int64_t *result, struct error *error);
enum err json_read_bool(const json_t *value, const char *name, bool *result, struct error *error);
enum err json_read_choice(const json_t *value, const char *name, const char *const *choices,
                          int *result, struct error *error);

/* Reads the field `key` of `object` with one of the readers, and names it so in errors. */
#define json_read_at(reader, object, key, ...) \
    json_read_##reader(json_object_get(object, key), key, __VA_ARGS__)

/* The checks test a value's shape, and pass one that is absent or null. */
enum err json_check_object(const json_t *value, const char *name, struct error *error);
enum err json_check_strings(const json_t *value, const char *name, struct error *error);
enum err json_check_string_map(const json_t *value, const char *name, struct error *error);

/* Releases what `*holder` has, and takes the reference to `value` in its place. */
static inline void json_replace(json_t **holder, json_t *value)
{
    json_decref(*holder);
    *holder = value;
}

/* Returns a reference to `value` if it is an object with fields, or else to `empty`. An empty
 * object takes over 200 bytes, so things that are many share one, which nobody may change. */
static inline json_t *json_object_or(json_t *value, json_t *empty)
{
    return json_incref(json_object_size(value) > 0 ? value : empty);
}

static inline bool json_is_given(const json_t *value)
{
    return value && !json_is_null(value);
}

static inline const char *json_text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

static inline int64_t json_int_at(const json_t *object, const char *key)
{
    return json_integer_value(json_object_get(object, key));
}

static inline const char *json_text_in(const json_t *array, size_t index)
{
    return json_string_value(json_array_get(array, index));
}
