/* A component is Pulsar's word for a function, a source or a sink. Its config is a JSON object. */
#pragma once

#include "cli/common/rest.h"
#include "cli/functions/config.h"

struct component_kind {
    const char *noun, *plural;
    const struct config_field *fields;
    const char *code_fields[4]; /* one of these has a path or a URL; they end with NULL */
    const char *type_field;     /* or else this one names built-in code */
    const char *defaults;       /* the JSON that pulsar-admin adds to a new one */
    const char *built_ins;      /* the route that lists the built-in code */
    const char *subscription_field, *position_field; /* NULL for a source */
};

extern const struct component_kind function_kind, source_kind, sink_kind;

/* Returns the name of the field that says where the code is, or NULL. */
const char *component_code_field(const struct component_kind *kind, const json_t *config);

/* Returns the file that the config has as its code, or NULL if it has a URL or nothing. */
const char *component_code_file(const struct component_kind *kind, const json_t *config);

/* Fills in what pulsar-admin infers, and checks that the config has a name and, if `is_new`, code.
 */
enum err component_settle(const struct component_kind *kind, json_t *config, bool is_new,
                          struct error *error);

/* Returns the route of a settled config, which the caller frees. */
char *component_path(const struct component_kind *kind, const json_t *config);

/* Sends a settled config with its code. `update` is NULL to create the component, and else the JSON
 * of the update's options. */
enum err component_send(struct rest *rest, const struct component_kind *kind, const json_t *config,
                        const char *update, struct error *error);
