/* Java's properties format, which Pulsar's conf files are in. */
#pragma once

#include "base/error.h"

/* The key and the value have no white space around them, and last only for the call. */
typedef enum err property_fn(void *owner, const char *key, const char *value, struct error *error);

/* Passes on each property of a file, in which a lone key has an empty value. It stops at the first
 * error, and adds the line to it. */
enum err properties_read(const char *path, property_fn *take, void *owner, struct error *error);

/* Passes on one `key=value`, in which a backslash is just a backslash. */
enum err properties_split(const char *text, property_fn *take, void *owner, struct error *error);
