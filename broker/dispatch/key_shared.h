/* Key_Shared. Two rules keep each key in order without letting one key hold up another:
 *
 *  - A key that has moved to a new owner is *draining*: the owner gets none of it until its
 *    previous consumer has acknowledged or given back all that it holds.
 *  - An entry that cannot go yet is passed over and waits in `replay`, at the cost of one bit.
 *    Each consumer goes through `replay` in order before it gets anything newer. */
#pragma once

#include "broker/dispatch/consumer.h"

struct draining_key {
    uint16_t slot;
    struct consumer *holder;
    int64_t entries; /* that the holder still has */
    int64_t passes;
    int64_t first_passed; /* the oldest entry that has had to wait for this */
};

struct key_router {
    bool sticky, out_of_order;
    struct map draining; /* by slot */
    int64_t drained;
};
