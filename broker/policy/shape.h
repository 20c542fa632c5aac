/* The shapes of JSON documents that are validated and stored, but not turned into structs. */
#pragma once

#include "base/json.h"

enum shape_type {
    SHAPE_INT,
    SHAPE_INT32, /* Java's clients cannot read more into an int */
    SHAPE_REAL,
    SHAPE_BOOL,
    SHAPE_TEXT,
    SHAPE_CHOICE,
    SHAPE_TEXTS, /* a set: repeats are dropped */
    SHAPE_TEXT_MAP,
    SHAPE_OBJECT,
};

struct shape {
    const char *name; /* as a field of an object */
    enum shape_type type;
    const char *initial;        /* the JSON of a field that is not given; NULL leaves it out */
    const char *const *choices; /* of a choice */
    const struct shape *fields; /* of an object; they end with one that has no name */
};

/* Returns a copy of `json` in its stored form. As in Pulsar, unknown fields are dropped. */
enum err shape_read(const struct shape *shape, const json_t *json, const char *name, json_t **read,
                    struct error *error);

/* Initialisers: a field, and an object of such fields. */
#define FIELD(key, kind) .name = (key), .type = SHAPE_##kind
#define OBJECT_OF(...)                                     \
    .type = SHAPE_OBJECT, .fields = (const struct shape[]) \
    {                                                      \
        __VA_ARGS__,                                       \
        {                                                  \
            0                                              \
        }                                                  \
    }
