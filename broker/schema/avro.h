/* Avro schemas, which Pulsar uses to describe its AVRO, JSON and PROTOBUF types. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/json_parse.h"
#include "base/json_writer.h"
#include "broker/schema/comparison.h"

enum avro_kind {
    AVRO_NULL,
    AVRO_BOOLEAN,
    AVRO_INT,
    AVRO_LONG,
    AVRO_FLOAT,
    AVRO_DOUBLE,
    AVRO_BYTES,
    AVRO_STRING, /* the last of the primitives */
    AVRO_RECORD,
    AVRO_ENUM,
    AVRO_FIXED,
    AVRO_ARRAY,
    AVRO_MAP,
    AVRO_UNION,
    AVRO_UNDEFINED, /* while parsing: a name that has been used, and not defined yet */
};

extern const char *const avro_kind_names[];

struct avro_field {
    const char *name;
    json_t *source;
    struct avro_type *type;
};

struct avro_type {
    enum avro_kind kind;
    int32_t number;                     /* its place in the schema's `types` */
    char *full_name;                    /* of a record, an enum or a fixed */
    json_t *source;                     /* the JSON that defines it */
    const struct logical_type *logical; /* or NULL; see avro_logical.h */
    struct avro_type *element;          /* of an array or a map */
    struct map fields;                  /* of a record, by name */
    struct map symbols;                 /* of an enum; each value is the symbol again */
    struct map branches;                /* of a union, by avro_label() */
};

/* A parsed Avro schema owns all that it points to. */
struct avro {
    json_t *json;
    struct avro_type *root;
    VEC(struct avro_type *) types;
    struct map named; /* by full name */
};

/* The full name of a type that has one, and otherwise the name of its kind. */
static inline const char *avro_label(const struct avro_type *type)
{
    return type->full_name ? type->full_name : avro_kind_names[type->kind];
}

/* The JSON of a schema's text, which may have comments and huge numbers, or else NULL. */
json_t *avro_load(struct slice text, json_error_t *problem);

/* Fills a zeroed `avro`, which needs avro_free() even after a failure. */
enum err avro_parse(struct slice text, struct avro *avro, struct error *error);
void avro_free(struct avro *avro);

/* Returns a text, which the caller frees, that two schemas share if Avro's Java library would call
 * them equal. Layout, docs, aliases and enum defaults do not count. */
char *avro_identity(const struct avro *avro);

/* Whether `reader` can read everything that `writer` can write. */
enum err avro_resolve(const struct avro *reader, const struct avro *writer,
                      struct comparison *comparison);

/* Whether the value is of the type's kind. What it holds is not looked at. */
bool avro_fits(const struct avro_type *type, const json_t *value);

/* A union's value may be Avro's {"branch": value}, or bare for the first branch that holds it
 * exactly. `bare` says which is meant where both would do. A refusal names the field. */
enum err avro_encode(const struct avro_type *type, const struct exact_json *value, bool bare,
                     struct arena *arena, struct slice *encoded, struct error *error);

/* Checks a value of a schema of type JSON, which only describes it in Avro's terms. */
enum err avro_check_json(const struct avro_type *type, const struct exact_json *value,
                         struct error *error);

/* Decodes a value, with its unions bare. A failure leaves part of it in `out`. */
enum err avro_decode(const struct avro_type *type, struct slice bytes, struct json_writer *out,
                     struct error *error);
