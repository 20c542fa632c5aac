/* What has become of one message on one subscription.
 *
 * A cursor knows only that an entry is done with. So a subscription remembers the stretches that it
 * has left behind in another way than by an acknowledgement. It keeps the latest of them, and only
 * in memory. */
#pragma once

#include "broker/dispatch/subscription.h"

enum fate {
    FATE_WAITING,
    FATE_UNCOMMITTED, /* its transaction is open */
    FATE_ABORTED,
    FATE_DELAYED,
    FATE_DELIVERED,
    FATE_ACKNOWLEDGING, /* in a transaction that is open */
    FATE_ACKNOWLEDGED,
    FATE_EXPIRED,
    FATE_SKIPPED, /* the subscription began later, was moved or cleared, or lost it to a limit */
    FATE_DONE,    /* one of the last three, and nobody remembers which */
};

extern const char *const fate_names[];

struct fate_run {
    int64_t from, end;
    enum fate fate;
};

/* Zeroed memory remembers that every entry was acknowledged. */
struct fates {
    VEC(struct fate_run) runs; /* of entries that were not, the latest last */
    int64_t skipped_end;       /* where the subscription began, or was last moved to */
    int64_t known_from;        /* what is before this and in no run is forgotten */
};

struct message_fate {
    enum fate fate;
    const struct consumer *holder; /* of one that is delivered */
    int64_t redeliveries;
};

/* `seq` may be that of an entry that only compaction has kept. */
struct message_fate subscription_fate_of(struct subscription *subscription, int64_t seq,
                                         int64_t member);

/* Notes the fate of the unacknowledged entries from `from` up to `end`, which the subscription is
 * about to leave behind. */
void subscription_note_fate(struct subscription *subscription, int64_t from, int64_t end,
                            enum fate fate);

/* Does subscription_skip_to() for a reason that is no acknowledgement. */
void subscription_pass_over(struct subscription *subscription, int64_t seq, enum fate fate);

/* Starts anew: every entry before the cursor's floor is FATE_SKIPPED, or else FATE_DONE. */
void subscription_reset_fates(struct subscription *subscription, enum fate fate);
