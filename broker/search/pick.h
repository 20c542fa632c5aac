/* A pick is an entry that a search has chosen, with all that another thread needs to know of it. */
#pragma once

#include "base/position.h"
#include "broker/txn/transaction.h"
#include "storage/entry.h"

/* A message is put together and expanded up to this size. */
#define LARGEST_SHOWN (64 * MIB)

/* An origin names the topic that an entry is from. */
struct origin {
    const char *topic;  /* its full name */
    const char *family; /* the name that has its schemas */
    int partition;      /* or -1 */
};

/* A place is where a message stands in the one order of all topics' messages: by its fields, from
 * the first to the last. */
struct place {
    int64_t time_ms, ml_id, seq, member;
};

struct chunk {
    int64_t seq;
    struct slice payload;
};

struct pick {
    const struct origin *origin;
    struct place place; /* of its first member */
    struct position position;
    struct entry_info info;
    int64_t index; /* of its first message, or -1 */
    enum txn_state txn;
    bool compacted; /* the topic has trimmed it, and only compaction has kept it */

    /* A pick has a reference to its bytes. A chunked message is picked by its last chunk. */
    struct slice data;
    VEC(struct chunk) earlier_chunks; /* the last first */
    const char *problem;              /* why it lacks some of them, or NULL */
    bool gone;                        /* it was deleted before it could be read */
};

/* A lot is as many picks as are read at a time, in the order of the search. */
struct lot {
    VEC(struct pick) picks;
};
