/* The values that a schema describes, between text or JSON and the bytes of a payload. */
#pragma once

#include "base/json.h"
#include "broker/schema/definition.h"

/* A record is given as JSON, a date or a time in ISO 8601, and a number in digits. The result lives
 * in `arena`, or is `text` itself. Of a KEY_VALUE, each part is encoded by its own schema. */
enum err value_encode(const struct parsed_schema *schema, struct slice text, struct arena *arena,
                      struct slice *payload, struct error *error);

/* Decodes a string, a truth, a number or a record. It returns NULL for any other type, and for a
 * payload that does not suit its schema. A string need not be UTF-8. */
json_t *value_decode(const struct parsed_schema *schema, struct slice payload);

/* Puts the encoded key of a KEY_VALUE where its schema says: in `metadata`, or in front of the
 * value in `payload`. A key without data is absent. */
void value_add_key(const struct parsed_schema *pair, struct slice key, struct arena *arena,
                   MessageMetadata *metadata, struct slice *payload);

/* Finds the key and the value in a message of a KEY_VALUE. False if its payload is cut short. */
bool value_split(const struct parsed_schema *pair, const MessageMetadata *metadata,
                 struct slice payload, struct arena *arena, struct slice parts[2]);
