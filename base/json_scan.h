/* Reading JSON in place, as text. Unlike a tree of jansson's, it keeps every digit of a number, and
 * costs no allocation. Only json_scan_check() judges a text. The others are safe on any bytes, but
 * their answers mean something only for JSON. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/error.h"

#define DEEPEST_SCANNED 200

/* Refuses all but one value in UTF-8, with ERR_BAD_REQUEST and the place of the mistake. */
enum err json_scan_check(struct slice text, struct error *error);

/* Returns the text without the white space around it. */
struct slice json_scan_trim(struct slice text);

/* The first byte of a value tells its type. It is 0 for no value. */
static inline char json_scan_first(struct slice value)
{
    return (char)(value.size > 0 ? value.data[0] : 0);
}

static inline bool json_scan_is_container(struct slice value)
{
    return json_scan_first(value) == '{' || json_scan_first(value) == '[';
}

/* Returns the size of the string that `text` starts with, counting its quotes, or 0 if it has no
 * end. */
size_t json_scan_string_size(struct slice text);

/* Returns the size of the number that `text` starts with, or 0. */
size_t json_scan_number_size(struct slice text);

static inline bool json_scan_is_number(struct slice value)
{
    return value.size > 0 && json_scan_number_size(value) == value.size;
}

/* Orders two numbers by their exact values. */
int json_scan_compare_numbers(struct slice a, struct slice b);

/* Returns the bytes that a text with escapes stands for: the text itself if it has none. */
struct slice json_scan_unescape(struct slice text, struct arena *arena);

/* Returns what a string holds. */
static inline struct slice json_scan_string(struct slice value, struct arena *arena)
{
    return json_scan_unescape(slice_part(value, 1, value.size - 2), arena);
}

/* A member of an object, or an item of an array. */
struct json_member {
    struct slice name; /* a string with its quotes; empty in an array */
    struct slice value;
    size_t next;
};

/* Takes the next member of an object or an array. `member` starts zeroed. */
bool json_scan_next(struct slice container, struct json_member *member);

#define json_scan_each(member, container) \
    for (struct json_member member = {0}; json_scan_next(container, &(member));)

/* Returns the first member of that name, which is empty if there is none or `value` is no object.
 */
struct slice json_scan_get(struct slice value, struct slice name, struct arena *arena);
