/* Messages in the JSON of the WebSocket API and the REST producer. */
#pragma once

#include "base/json.h"
#include "proto/unpack.h"

/* Checks a ProducerMessage and reads all of it but the payload, whose encoding differs. `metadata`
 * borrows from `json` and `arena`. */
enum err message_read(json_t *json, int64_t wall_ms, struct arena *arena, MessageMetadata *metadata,
                      struct error *error);

/* Reads a field that must be a string if it is given. Its absence leaves `*text` as it is. */
enum err message_read_text(const json_t *json, const char *key, const char **text,
                           struct error *error);

/* Returns the message as Pulsar's ConsumerMessage. */
json_t *message_to_json(const struct plain_message *message, struct arena *arena);
