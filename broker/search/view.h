/* A view is one message, as a search looks at it and shows it. It decodes no more than it is asked
 * for, and nothing twice. It touches nothing of the broker's, so any thread may use it. */
#pragma once

#include "broker/schema/definition.h"
#include "broker/search/pick.h"
#include "proto/unpack.h"

struct view {
    const struct pick *pick;
    struct plain_message message;       /* without a producer_name if even that cannot be read */
    const char *unreadable;             /* why its payload is not the producer's, or NULL */
    const struct parsed_schema *schema; /* zeroed for none, and NULL if it cannot be had */
    const char *no_schema;              /* why not */

    /* The rest is the view's own. It starts zeroed, and its memory serves the next message. */
    struct arena arena;
    bool decoded;
    const char *problem;
    struct json_writer value, head, outcome;
    int64_t work; /* the bytes that decoding has made, of all messages */
};

/* Forgets the last message, and what was allocated in `arena`. */
void view_reset(struct view *view);
void view_free(struct view *view);

/* Returns the message's schema version, or -1. */
int64_t schema_version_of(const MessageMetadata *metadata);

/* Returns the decoded value in JSON, which is empty if there is a problem instead. */
struct slice view_value(struct view *view);

/* True if the value, should there be one, is just the payload as text or as JSON. */
bool view_is_textual(const struct view *view);

/* True if it is known by now that the message's contents cannot be looked into. */
bool view_is_opaque(const struct view *view);

/* These return the fields of the message's line as an object: those that are known without
 * decoding, and `format` and `problem`. */
struct slice view_head(struct view *view);
struct slice view_outcome(struct view *view);

struct line_style {
    int64_t value_bytes; /* a longer value or payload is cut */
    bool quoted;         /* `value` and `sequenceId` are JSON in strings, for parsers that round */
    bool with_payload;   /* unless the value tells every byte of it */
};

/* Writes the message as one line of JSON. */
void view_write(struct view *view, const struct line_style *style, struct json_writer *out);
