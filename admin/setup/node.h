/* A parsed document: a tree that knows its lines. A scalar stays text until its reader says what it
 * must be, so `007` and `no` are good names. */
#pragma once

#include "base/arena.h"
#include "base/json.h"

enum node_kind {
    NODE_NULL,
    NODE_SCALAR,
    NODE_LIST,
    NODE_MAP,
};

struct node {
    enum node_kind kind;
    int line;
    bool plain;       /* it was written without quotes */
    bool merges;      /* its key is YAML's << */
    const char *key;  /* in a map */
    const char *text; /* of a scalar or a null */
    struct node *parent, *first, *last, *next;
};

struct setup {
    struct arena arena;
    struct node *root; /* NULL if the document is empty */
    bool standing;
    json_t *held; /* the topics whose first messages are due, if it holds those back */
};

/* Below, a `node` may be NULL, for a key that is absent. */
#define node_each(child, parent) \
    for (const struct node *child = node_first(parent); child; child = child->next)

static inline const struct node *node_first(const struct node *node)
{
    return node ? node->first : NULL;
}

static inline bool node_is_given(const struct node *node)
{
    return node && node->kind != NODE_NULL;
}

const struct node *node_get(const struct node *node, const char *key);

/* Puts the line and the path, as in topics.orders.messages[2], in front of the message, and returns
 * the error's code. */
enum err node_blame(const struct node *node, struct error *error);

#define node_fail(node, error, ...) \
    (error_format(error, ERR_BAD_REQUEST, __VA_ARGS__), node_blame(node, error), ERR_BAD_REQUEST)

/* TRY_AT() is TRY() for a call whose failure is the node's fault. */
#define TRY_AT(node, error, call)    \
    do {                             \
        enum err tried_ = (call);    \
        if (tried_ != OK) {          \
            node_blame(node, error); \
            return tried_;           \
        }                            \
    } while (0)

/* The readers below pass a node that is absent or null, and leave the result as it was. */
enum err node_expect(const struct node *node, enum node_kind kind, struct error *error);
enum err node_read_text(const struct node *node, const char **text, struct error *error);
enum err node_read_int(const struct node *node, int64_t low, int64_t high, int64_t *number,
                       struct error *error);
enum err node_read_bool(const struct node *node, bool *truth, struct error *error);

/* The first checks every key of a map against `keys`, which ends with NULL. The second checks
 * one. */
enum err node_check_keys(const struct node *node, const char *const *keys, struct error *error);
enum err node_check_key(const struct node *node, const char *const *keys, struct error *error);

/* A named list must be a map of things by name, or a list of bare names. node_name() suits
 * either. */
enum err node_check_named(const struct node *node, struct error *error);
const char *node_name(const struct node *node);

/* Returns what a named thing says besides its name, or NULL for a bare name. */
const struct node *node_body(const struct node *node);

/* Converts a node to JSON with every scalar as a string, which Pulsar's readers take for numbers
 * and booleans too. A key without a value is left out. */
json_t *node_to_json(const struct node *node);

/* Whether the node is a whole number, which may be written as 3600.0 or 1e3 too. */
bool node_is_whole(const struct node *node, int64_t *number);

/* Converts a node to JSON in which numbers and booleans without quotes keep their types. The caller
 * releases it. */
enum err node_read_json(const struct node *node, json_t **json, struct error *error);

/* Writes a node as JSON text, which the caller frees. Numbers keep their digits as written. */
char *node_to_json_text(const struct node *node);
