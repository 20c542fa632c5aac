/* A worker shows neither a component's code nor all of its config, and an update leaves a key that
 * it does not name. Each declared component is therefore stamped, in the one field that is free for
 * it, with a digest of its code and config, and with the keys that it has been given. */
#pragma once

#include "cli/functions/deployment.h"

/* Below, `shown` is the config that the worker has, or NULL. */

/* Stamps a copy of the declaration's config. It also gives their defaults to the keys that have
 * been removed from the file, where an update can do that. */
enum err stamp_config(const struct deployment *deployment, const struct declaration *declaration,
                      const json_t *shown, json_t *config, struct error *error);

/* These take a stamped config. The first tells whether an update would change nothing. The second
 * lists the keys that no update brings to what the file says, and the caller releases that. */
bool stamp_is_current(const struct component_kind *kind, json_t *config, const json_t *shown);
json_t *stamp_kept_keys(const struct component_kind *kind, json_t *config, const json_t *shown);
