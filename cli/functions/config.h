/* The fields of Pulsar's FunctionConfig, SourceConfig and SinkConfig, and their reading from YAML.
 */
#pragma once

#include "admin/setup/node.h"

enum config_type {
    CONFIG_TEXT,
    CONFIG_INT,
    CONFIG_REAL,
    CONFIG_BOOL,
    CONFIG_TEXTS,
    CONFIG_TEXT_MAP,
    CONFIG_ANY_MAP, /* the user's own keys, with values of any type */
    CONFIG_GROUP,   /* a map with these `fields` */
    CONFIG_GROUPS,  /* such a map for each topic */
};

/* A table of fields ends with a row that has no name, and whose `fields` may continue it. */
struct config_field {
    const char *name;
    enum config_type type;
    const char *const *choices; /* optional, for a text */
    const struct config_field *fields;
};

extern const struct config_field function_fields[], source_fields[], sink_fields[],
    package_fields[];

/* Returns the row of that name, or NULL. */
const struct config_field *config_field_named(const struct config_field *fields, const char *name);

/* Adds what a map says to the object `config`, with the type of each field. An unknown key is a
 * mistake unless `ignored` is given: that array then gets a remark on it. */
enum err config_read(const struct node *node, const struct config_field *fields, json_t *config,
                     json_t *ignored, struct error *error);
