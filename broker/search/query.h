/* A query is what a message must have to match: all of the terms that it has been given. */
#pragma once

#include "broker/search/view.h"

#define LONGEST_SOUGHT_TEXT 256
#define MOST_TERMS 32

enum term_kind {
    TERM_KEY,      /* the key is just this */
    TERM_PROPERTY, /* "name=value", or "name" for any value */
    TERM_TEXT,     /* somewhere in the key, a property or the value, in any letter case */
    TERM_WHERE,    /* see where.h */
    TERM_KINDS,
};

extern const char *const term_names[TERM_KINDS];

/* Zeroed memory is a query that every message matches. One thread at a time may use it. */
struct query {
    struct arena arena;
    VEC(struct term) terms; /* the cheapest first */
};

/* A refusal is ERR_BAD_REQUEST, and starts with the term's name. */
enum err query_add(struct query *query, enum term_kind kind, const char *text, struct error *error);
void query_free(struct query *query);

enum query_verdict {
    QUERY_FAILS,
    QUERY_HOLDS,
    QUERY_UNKNOWN, /* it fails on what could be read, and that was not all that it asks about */
};

enum query_verdict query_judge(const struct query *query, struct view *view);
