/* Avro's logical types, which give a meaning to a number or to bytes. In JSON a decimal is a number
 * with all its digits, a date or a time is ISO 8601, a uuid is its usual text, and a duration has
 * `months`, `days` and `milliseconds`. */
#pragma once

#include "broker/schema/avro.h"

/* A value as Avro stores it: a number, unless `bytes` has data. */
struct logical_raw {
    int64_t number;
    struct slice bytes;
};

/* Returns NULL if the type has none. As Avro asks, one that is unknown or unsuited is ignored. */
const struct logical_type *logical_type_of(const struct avro_type *type);

/* Returns false, and writes nothing, if the raw value must be shown as it is: the type has no
 * logical type, or the value is beyond that. */
bool logical_decode(const struct avro_type *type, struct logical_raw raw, struct json_writer *out);

/* True if the value is given in the form of the type's logical type, and not raw. */
bool logical_takes(const struct avro_type *type, const json_t *value);

/* Encodes such a value of `json`. It refuses one that it would have to round. */
enum err logical_encode(const struct avro_type *type, const struct exact_json *json,
                        const json_t *value, struct arena *arena, struct logical_raw *raw,
                        struct error *error);
