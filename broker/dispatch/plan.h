/* What dispatch does next for a subscription, decided apart from doing it. The dispatcher carries
 * plans out and explain.c describes them, so the two cannot disagree.
 *
 * Planning sends, takes and acknowledges nothing, and may be repeated. */
#pragma once

#include "broker/dispatch/selector.h"

enum move {
    MOVE_WAIT,        /* whatever it waits for will wake it */
    MOVE_SEND,        /* to the verdict's consumer */
    MOVE_REQUEUE_DUE, /* the soonest delayed entry */
    MOVE_ACK,         /* an entry that is for no consumer */
    MOVE_SKIP,        /* one that this reader does not want */
    MOVE_DELAY,
    MOVE_PASS, /* over one that must wait while others go */

    /* See compacted_dispatch.c. */
    MOVE_SEND_COMPACTED,
    MOVE_SKIP_TO_COMPACTED,
    MOVE_SEND_CATCH_UP,
    MOVE_END_CATCH_UP,
};

/* Each move sets only the fields that it needs. */
struct plan {
    struct verdict verdict;
    int64_t seq;
    struct entry_info info;
    struct compacted_entry kept;
};

/* What stops the subscription whatever the entry. Only without a blocker is there a plan to
 * make. */
enum dispatch_blocker subscription_blocker(const struct subscription *subscription);

enum move plan_next(struct subscription *subscription, struct plan *plan);

/* Who may have this entry now, rates aside. */
struct verdict plan_route(struct subscription *subscription, const struct entry_info *info);

/* The id of the fault that pauses the subscription, or 0. A `hit` is counted. */
int64_t subscription_find_pause(const struct subscription *subscription, bool hit);
