/* What is typed after a flag, as JSON. */
#pragma once

#include "base/json.h"
#include "cli/admin/verb.h"

/* Reads a flag's value. The caller releases `*value`. The error does not name the flag. */
enum err value_parse(const struct flag *flag, const char *text, json_t **value,
                     struct error *error);

/* Returns a flag's choices as "a, b or c", which the caller frees. */
char *value_choices(const struct flag *flag);
