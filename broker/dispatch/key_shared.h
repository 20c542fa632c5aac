/* Key_Shared. Two rules keep each key in order without letting one key hold up another:
 *
 *  - A key that has moved to a new owner is *draining*: the owner gets none of it until its
 *    previous consumer has acknowledged or given back all that it holds.
 *  - An entry that cannot go yet is passed over and waits in `replay`, at the cost of one bit.
 *    Each consumer goes through `replay` in order before it gets anything newer.
 *
 * Dispatch looks at each entry once, and notes it for the consumer that it waits for. Only a
 * consumer with too many such notes falls *behind*, and has to search `replay` for itself. */
#pragma once

#include "broker/dispatch/internal.h"

struct draining_key {
    uint16_t slot;
    struct consumer *holder;
    struct list link; /* in the holder's share */
    bool counted;     /* `entries` is complete */
    int64_t entries;  /* that the holder still has */
    int64_t passes;
    int64_t first_passed; /* the oldest entry that has had to wait for this */
};

/* A consumer's part. Its rank in the lineup is at most the first entry that these lead to. */
struct key_share {
    VEC(int64_t) noted; /* entries in `replay` that wait for it, ascending from `first_noted` on */
    size_t first_noted;
    struct seqset returned; /* more of them, which came back after dispatch had been past */
    int64_t behind;         /* from here on there may be others, or SEQ_NONE */

    struct list draining;    /* keys that it has yet to give up */
    struct key_ranges slots; /* see key_shared_slots_of() */
    int32_t room;            /* for key_ranges_balance() */
    bool shrunk;
};

struct key_router {
    bool sticky, out_of_order;
    struct key_ranges buckets; /* of a segment that its consumers share, or none */
    struct map draining;       /* by slot */
    int64_t drained;
    int64_t front; /* dispatch has looked at all of `replay` before this */

    bool unsettled;      /* consumers have come or gone, and the keys are yet to move */
    struct map departed; /* addresses of consumers that the ranges still name */
    bool slots_listed;
};

/* The ranges that the consumer owns, until the next change. */
const struct key_ranges *key_shared_slots_of(const struct consumer *consumer);
