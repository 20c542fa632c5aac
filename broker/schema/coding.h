/* What the encoders and decoders of Avro and Protobuf share. */
#pragma once

#include "base/json_parse.h"
#include "base/json_scan.h"
#include "base/vec.h"
#include "proto/fields.h"

/* Items can take no bytes at all, so their number needs a bound of its own. */
#define MOST_VALUES (1 << 22)
#define LARGEST_CODED (64 * MIB)

#define refuse_value(error, ...) error_set(error, ERR_BAD_REQUEST, __VA_ARGS__)

/* A budget bounds the work on one value. Zeroed memory is a new one. */
struct budget {
    int64_t values;
    int depth;
};

/* `written` is the size of the result so far. */
static inline enum err budget_check(const struct budget *budget, size_t written,
                                    struct error *error)
{
    if (budget->depth == DEEPEST_SCANNED || budget->values > MOST_VALUES || written > LARGEST_CODED)
        return refuse_value(error, "the value is too deep or too large");
    return OK;
}

static inline enum err budget_enter(struct budget *budget, size_t written, struct error *error)
{
    budget->values++;
    TRY(budget_check(budget, written, error));
    budget->depth++;
    return OK;
}

/* Passes `err` on. */
static inline enum err budget_leave(struct budget *budget, enum err err)
{
    budget->depth--;
    return err;
}

/* An encoding is the bytes that are being made of `json`. */
struct encoding {
    const struct exact_json *json;
    VEC(uint8_t) bytes;
    struct budget budget;
};

static inline void encoding_put(struct encoding *encoding, const void *bytes, size_t size)
{
    if (size > 0)
        vec_append(&encoding->bytes, bytes, size);
}

static inline void encoding_put_varint(struct encoding *encoding, uint64_t value)
{
    uint8_t bytes[LONGEST_VARINT], *end = bytes;
    varint_put(&end, value);
    encoding_put(encoding, bytes, end - bytes);
}

static inline enum err encoding_put_real(struct encoding *encoding, const json_t *value,
                                         bool single, struct error *error)
{
    double real;
    if (!exact_json_real(encoding->json, value, single, &real))
        return refuse_value(error, "expected a value of type %s", single ? "float" : "double");
    if (single)
        encoding_put(encoding, &(float){(float)real}, sizeof(float));
    else
        encoding_put(encoding, &real, sizeof(real));
    return OK;
}

/* Moves the bytes into the arena. */
static inline struct slice encoding_finish(struct encoding *encoding, struct arena *arena)
{
    size_t size = encoding->bytes.count;
    const char *bytes = arena_text(arena, (const char *)encoding->bytes.items ?: "", size);
    vec_free(&encoding->bytes);
    return slice_of(bytes, size);
}

/* Returns the double, or the `single` float, that has these bits. */
static inline double real_of_bits(uint64_t bits, bool single)
{
    union {
        uint64_t bits;
        float single;
        double twice;
    } number = {bits};
    return single ? number.single : number.twice;
}
