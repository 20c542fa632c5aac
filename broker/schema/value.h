/* The values that a schema describes, between text or JSON and the bytes of a payload. A zeroed
 * schema stands for none. Every failure is ERR_BAD_REQUEST, and names the field if there is one. */
#pragma once

#include "broker/schema/definition.h"

/* A record is given as JSON, a date or a time in ISO 8601, and a number in digits. The result lives
 * in `arena`, or is `text` itself. Of a KEY_VALUE, each part is encoded by its own schema. */
enum err value_encode(const struct parsed_schema *schema, struct slice text, struct arena *arena,
                      struct slice *payload, struct error *error);

/* Puts the encoded key of a KEY_VALUE where its schema says: in `metadata`, or in front of the
 * value in `payload`. A key without data is absent. */
void value_add_key(const struct parsed_schema *pair, struct slice key, struct arena *arena,
                   MessageMetadata *metadata, struct slice *payload);

/* Finds the key and the value in a message of a KEY_VALUE. False if its payload is cut short. */
bool value_split(const struct parsed_schema *pair, const MessageMetadata *metadata,
                 struct slice payload, struct arena *arena, struct slice parts[2]);

/* Whether the payloads of this schema are text, as far as they are not just bytes. */
static inline bool value_is_plain(const struct parsed_schema *schema)
{
    Schema__Type type = schema->definition.type;
    return type == SCHEMA__TYPE__None || type == SCHEMA__TYPE__String ||
           type == SCHEMA__TYPE__External;
}

/* Writes a payload as JSON in which every number is exact. Plain text is a string, unless it is an
 * object or an array in JSON. A failure may leave part of the value in `out`. */
enum err value_decode(const struct parsed_schema *schema, struct slice payload,
                      struct json_writer *out, struct error *error);

/* These go between a whole message and its value in JSON, which must be sound. They also know null,
 * and a KEY_VALUE, which is {"key": ..., "value": ...}. A part of that which is neither text nor
 * has a schema is {"base64": ...}. */
enum err message_value_decode(const struct parsed_schema *schema, const MessageMetadata *metadata,
                              struct slice payload, struct json_writer *out, struct error *error);
enum err message_value_encode(const struct parsed_schema *schema, struct slice json,
                              struct arena *arena, MessageMetadata *metadata, struct slice *payload,
                              struct error *error);
