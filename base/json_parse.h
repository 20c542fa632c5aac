/* Reading JSON in ways that jansson does not. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/json.h"

/* Parses as json_loadb() does, except that an integer too large for 64 bits becomes a real. JSON
 * has no such bound, so it must not spoil a document in which nobody reads it. `problem` may be
 * NULL. */
json_t *json_parse(const char *text, size_t size, size_t flags, json_error_t *problem);

/* A tree that remembers how its reals were written, since a double keeps only so many digits. It
 * borrows the text. */
struct exact_json {
    json_t *root;
    struct slice text;
    struct map reals; /* where the text of each begins, by its address */
};

/* Refuses what is not JSON, and a name that an object has twice, with ERR_BAD_REQUEST. Fills a
 * zeroed `json`, which needs exact_json_free() even after a failure. */
enum err exact_json_parse(struct slice text, struct exact_json *json, struct error *error);
void exact_json_free(struct exact_json *json);

/* Returns the text of a number, which lasts as long as the arena. `json` is NULL, or does not have
 * the number, if that comes from elsewhere. */
const char *exact_json_digits(const struct exact_json *json, const json_t *number,
                              struct arena *arena);

/* Reads a double or a `single` float: a number in its range, or a name such as "NaN". */
bool exact_json_real(const struct exact_json *json, const json_t *value, bool single, double *real);

/* Parses as json_loadb() does without flags. It is several times as fast for a *plain* object: a
 * compact one with only objects, integers, booleans and ASCII strings that need no escapes. */
json_t *json_parse_record(const char *text, size_t size);
