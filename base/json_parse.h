/* Reading JSON in ways that jansson does not. */
#pragma once

#include <jansson.h>

/* Parses as json_loadb() does, except that an integer too large for 64 bits becomes a real. JSON
 * has no such bound, so it must not spoil a document in which nobody reads it. `problem` may be
 * NULL. */
json_t *json_parse(const char *text, size_t size, size_t flags, json_error_t *problem);

/* Parses as json_loadb() does without flags. It is several times as fast for a *plain* object: a
 * compact one with only objects, integers, booleans and ASCII strings that need no escapes. */
json_t *json_parse_record(const char *text, size_t size);
