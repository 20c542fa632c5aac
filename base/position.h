/* A position says where an entry is in its topic. It is the part of a message id that storage and
 * the protocol share. */
#pragma once

#include "base/text.h"

struct position {
    int64_t ledger_id, entry_id;
};

static inline bool position_equal(struct position a, struct position b)
{
    return a.ledger_id == b.ledger_id && a.entry_id == b.entry_id;
}

static inline bool position_is_before(struct position a, struct position b)
{
    return a.ledger_id != b.ledger_id ? a.ledger_id < b.ledger_id : a.entry_id < b.entry_id;
}

/* Writes a position as in "12:3". */
static inline struct short_text text_of_position(struct position position)
{
    return text_short("%" PRId64 ":%" PRId64, position.ledger_id, position.entry_id);
}
