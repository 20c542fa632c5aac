/* A codec is a schema as `geminga client` uses one, read from its flags or from the broker. */
#pragma once

#include "broker/schema/value.h"

/* Zeroed memory is plain bytes. A codec needs codec_free() even after a failure. */
struct codec {
    struct parsed_schema schema;
    struct arena arena;
};

/* Each flag is `bytes`, `string`, `json:DEFINITION` or `avro:DEFINITION`. With a `key_flag`, the
 * schema is a KeyValue. The codec borrows the flags. */
enum err codec_from_flags(struct codec *codec, const char *key_flag, const char *value_flag,
                          bool separated, struct error *error);
enum err codec_from_schema(struct codec *codec, const Schema *schema, struct error *error);
void codec_free(struct codec *codec);

/* Prints a value as pulsar-client does. It prints nothing, and returns false, for a payload that
 * has no schema or does not suit it. */
bool codec_print(const struct codec *codec, const MessageMetadata *metadata, struct slice payload,
                 FILE *out);
