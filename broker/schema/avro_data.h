/* Avro's binary encoding, to and from JSON. */
#pragma once

#include "base/arena.h"
#include "broker/schema/avro.h"

/* Whether the value is of the type's kind. What it holds is not looked at. */
bool avro_fits(const struct avro_type *type, const json_t *value);

/* A union's value may be Avro's {"branch": value}, or bare if the first branch it fits is meant. */
enum err avro_encode(const struct avro_type *type, const json_t *value, struct arena *arena,
                     struct slice *encoded, struct error *error);

/* Unions come bare. NULL if the bytes are not of that type. */
json_t *avro_decode(const struct avro_type *type, struct slice bytes);
