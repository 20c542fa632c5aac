/* Reading JSON that other programs have written. */
#pragma once

#include <jansson.h>

/* Parses as json_loadb() does, except that an integer too large for 64 bits becomes a real. JSON
 * has no such bound, so it must not spoil a document in which nobody reads it. `problem` may be
 * NULL. */
json_t *json_parse(const char *text, size_t size, size_t flags, json_error_t *problem);
