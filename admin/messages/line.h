/* From a message's line of JSON back to the message. */
#pragma once

#include "broker/schema/definition.h"

/* A line's fields borrow its text. Each is empty if the line lacks it. */
struct line {
    struct slice topic, schema, schema_version, value, payload, problem;
    struct slice key, key_is_base64, ordering_key, ordering_key_is_base64, properties;
    struct slice event_time, deliver_at, deliver_after_ms;
    struct slice remark; /* a notice, or progress */
};

/* Refuses a line with an unknown field, and one that lacks part of its message. */
enum err line_parse(struct slice text, struct line *line, struct error *error);

struct draft {
    MessageMetadata metadata; /* without a schema version */
    struct slice payload;
};

struct drafting {
    const struct parsed_schema *schema; /* zeroed for none */
    bool checks; /* otherwise a payload, or a value of a JSON schema, goes as it is */
    int64_t wall_ms;
    struct arena *arena;
};

enum err line_to_draft(const struct line *line, const struct drafting *drafting,
                       struct draft *draft, struct error *error);
