/* Payloads that are given as text, and stored as their schema encodes them. */
#pragma once

#include "broker/schema/definition.h"

/* A record is given as JSON, a date or a time in ISO 8601, and a number in digits. The result lives
 * in `arena`, or is `text` itself. */
enum err value_encode(const struct parsed_schema *schema, const char *text, struct arena *arena,
                      struct slice *payload, struct error *error);
