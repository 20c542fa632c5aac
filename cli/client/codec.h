/* A schema as `geminga client` uses one: to turn typed text into a payload, and a payload into a
 * value to print. */
#pragma once

#include "broker/schema/definition.h"

/* Zeroed memory is plain bytes. A codec needs codec_free() even after a failure. */
struct codec {
    Schema__Type type;
    struct avro avro;          /* of the Avro and Json types */
    struct codec *key, *value; /* of KeyValue */
    bool separated;            /* likewise: the key travels as the message's key */
};

/* From `bytes`, `string`, `json:DEFINITION` or `avro:DEFINITION`. */
enum err codec_from_flag(struct codec *codec, const char *text, struct error *error);
enum err codec_from_schema(struct codec *codec, const Schema *schema, struct error *error);
void codec_free(struct codec *codec);

/* What a producer declares, in `arena`; NULL for plain bytes. */
Schema *codec_schema(const struct codec *codec, struct arena *arena);

/* Avro is typed as JSON. All else passes through. */
enum err codec_encode(const struct codec *codec, struct slice text, struct arena *arena,
                      struct slice *payload, struct error *error);

/* An object, as pulsar-client shows one, or NULL if the payload is best shown as it is. `key` is
 * the message's, decoded. */
json_t *codec_decode(const struct codec *codec, struct slice key, struct slice payload);
