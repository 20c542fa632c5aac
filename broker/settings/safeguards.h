/* Security fails closed: a setting that asks for protection is honoured, or stops the start. These
 * are the checks for the ways in which such a wish could otherwise go unnoticed. */
#pragma once

#include "broker/settings/settings.h"

/* Refuses a value that holds more than its writer meant: quotes, a comment or another setting.
 * It also refuses one that lowers a fixed limit. `setting` is NULL for a key that has no row. */
enum err safeguards_check_value(const struct option *setting, const char *key, const char *value,
                                struct error *error);

/* Refuses a key that neither Geminga nor Pulsar has, if it looks like a slip for one of theirs. */
enum err safeguards_check_unknown(const char *key, const char *value, struct error *error);

/* Refuses a variable that names no key, if it is plainly meant for the broker and `settings` lack
 * what it asks for. Most such variables belong to other programs. */
enum err safeguards_check_stray(const struct settings *settings, const char *name,
                                const char *value, struct error *error);

/* Refuses settings that ask for a protection which they would not get. */
enum err safeguards_check(const struct settings *settings, struct error *error);

/* Whether the key says how clients log in, and so means nothing without authenticationEnabled. */
bool is_login_key(const char *key);

/* Returns the first key that says how clients log in and is set, or NULL. */
const char *login_key_in(const struct settings *settings);
