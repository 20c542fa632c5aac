/* The settings in force: those that were configured, under what Pulsar calls the dynamic
 * configuration. That is stored, so it outlasts a restart and goes on overriding the conf file. */
#pragma once

#include "broker/metadata/catalog.h"
#include "broker/settings/settings.h"

struct live_settings {
    struct settings current; /* changes in place, and borrows its texts from the two below */
    const struct settings *configured;
    struct catalog overrides;
};

enum err live_settings_open(struct live_settings *live, const struct settings *configured,
                            struct store *store, struct error *error);
void live_settings_close(struct live_settings *live);

/* Sets one override or, for a NULL `value`, removes it. */
enum err live_settings_change(struct live_settings *live, const char *name, const char *value,
                              struct error *error);

/* Whether `value` is a JSON object for a switch, which is stored without effect. Pulsar's Go admin
 * library tests its escaping of URLs so, and nobody means a truth by it. */
bool override_is_placeholder(const char *name, const char *value);

/* The names that may be overridden, as a sorted array. */
json_t *dynamic_setting_names(void);

/* Every setting but the secret ones, as an object of strings. */
json_t *live_settings_to_json(const struct live_settings *live);
