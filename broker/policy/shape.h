/* The shape of a JSON value, or of one field of it. One row says all that the routes, the settings,
 * init files, the console and the command line need to know of that field. */
#pragma once

#include "base/json.h"
#include "base/quantity.h"

enum shape_type {
    SHAPE_INT,
    SHAPE_INT32, /* Java's clients cannot read more into an int */
    SHAPE_REAL,
    SHAPE_BOOL,
    SHAPE_TEXT,
    SHAPE_CHOICE,
    SHAPE_CHOICES,  /* a set, in the order of `choices` */
    SHAPE_TEXTS,    /* a set: repeats are dropped */
    SHAPE_CLUSTERS, /* a set of texts that name clusters */
    SHAPE_TEXT_MAP,
    SHAPE_OBJECT,
};

/* A flag is how pulsar-admin asks for a field. It must be given unless it is `optional`. */
struct shape_flag {
    const char *names;       /* separated by spaces */
    const char *topic_names; /* for a topic, if they differ */
    const char *summary;
    const char *sample, *initial; /* as they would be typed */
    bool optional;
    bool plain; /* it takes a bare number, though the field has a unit */
};

struct shape {
    const char *key; /* NULL for a whole value */
    enum shape_type type;
    enum unit unit;
    const char *const *choices;
    const struct shape *fields; /* of an object; they end with one that has no key */

    /* Reading */
    int64_t max; /* 0 leaves only the type's own bound */
    bool not_negative;
    bool any_negative;   /* does for -1 */
    const char *off;     /* the JSON that means no limit; no lower number is let in */
    const char *initial; /* the JSON of a field that is not given; NULL leaves it out */
    bool needed;         /* an object must have one of the fields that say so */
    bool lenient;        /* a value that cannot be read counts as not given */
    const char *old_key; /* is read in the absence of `key`, and written beside it */
    int rank;            /* Pulsar writes the fields of rank 0 first, then of 1, then of 2 */

    /* A policy's value at the broker's level */
    const char *setting;        /* the conf key */
    const char *second_setting; /* takes its place while it is at its default */
    const char *fixed;          /* JSON, for a field that has no setting or whose setting is off */

    /* This is the field's member of struct policies, or 0 for none. It is an int64_t, a bool, an
     * int for a choice, or an int64_t with a bit for each of several choices. */
    size_t offset;

    /* Asking a person */
    const char *short_name; /* in an init file */
    bool idle;              /* it has no effect, so an export leaves out a 0 */
    const char *label;      /* in the console, which shows only the fields that have one */
    struct shape_flag flag;
    struct shape_flag off_flag; /* gives false; then this or `flag` must be given */
};

/* Returns a copy of `json` in its stored form. As in Pulsar, unknown fields are dropped. */
enum err shape_read(const struct shape *shape, const json_t *json, const char *name, json_t **read,
                    struct error *error);

/* Refuses a number below the one that means "no limit", which is -1 or for some fields 0. Only new
 * values are checked, so a lower one that is stored still means no limit. */
enum err shape_refuse_negatives(const struct shape *shape, const char *name, json_t *value,
                                struct error *error);

/* Visits each field of an object. Any other shape is its own single field. */
#define shape_each(field, whole)                                        \
    for (const struct shape *field = (whole)->fields ?: (whole); field; \
         (field) = (field)->key && (field)[1].key ? (field) + 1 : NULL)

/* The part of `value` that a field from shape_each() describes: borrowed, or NULL. */
static inline json_t *shape_part(const struct shape *field, json_t *value)
{
    return field->key ? json_object_get(value, field->key) : value;
}

static inline bool shape_is_integer(const struct shape *shape)
{
    return shape->type == SHAPE_INT || shape->type == SHAPE_INT32;
}

/* These macros initialise a field, and an object of such fields. */
/* clang-format off */
#define FIELD(name, kind) .key = (name), .type = SHAPE_##kind
#define OBJECT_OF(...) .type = SHAPE_OBJECT, .fields = (const struct shape[]){__VA_ARGS__, {0}}
/* clang-format on */
