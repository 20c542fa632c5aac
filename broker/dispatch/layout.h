/* How each thinned batch was numbered for its consumer; see renumber.h. A client may acknowledge a
 * batch long after it got it, so this is saved until the batch is wholly acknowledged. */
#pragma once

#include "broker/dispatch/internal.h"

struct layout {
    int64_t id; /* of its record */
    int64_t seq, messages;
    struct ack_set *members; /* those that were sent as a batch of their own */
    bool ambiguous;          /* it has gone out under other numbers too */
    int64_t barrier;         /* after which it is durable */
};

static inline struct layout *layout_find(const struct subscription *subscription, int64_t seq)
{
    return map_count(&subscription->layouts) > 0 ? map_get_id(&subscription->layouts, seq) : NULL;
}

/* Stores the batch's layout, with a copy of `members`. */
const struct layout *layout_set(struct subscription *subscription, const struct entry *entry,
                                const struct ack_set *members, bool ambiguous);

void layout_erase(struct subscription *subscription, int64_t seq);

/* These erase what is wholly acknowledged: one entry's, and those of the oldest deliveries. */
void layout_release(struct subscription *subscription, int64_t seq);
void layouts_trim(struct subscription *subscription);

void layouts_erase(struct subscription *subscription);
void layouts_free(struct subscription *subscription);
