/* What differs between subscription types: who may join, and who gets an entry. */
#pragma once

#include "broker/dispatch/blocker.h"
#include "broker/dispatch/internal.h"

struct selector {
    const char *name;

    /* Consumers share the entries, so each one's are tracked. Otherwise a single consumer takes
     * them in order, and any trouble rewinds the subscription. */
    bool shared;

    /* The consumer that should take this entry now, or why none can. It may be repeated. */
    struct verdict (*pick)(struct subscription *, const struct entry_info *info);

    /* The rest are optional. */
    enum err (*admit)(struct subscription *, const struct consumer_options *, struct error *);
    void (*joined)(struct consumer *consumer, const struct consumer_options *options);
    void (*left)(struct consumer *consumer); /* it is out of `consumers` already */
    void (*delivered)(struct consumer *consumer, const struct entry_info *info);
    bool (*wants)(const struct subscription *, const struct entry_info *info); /* or skips it */

    /* For a selector that can pass over an entry that nobody may take yet. The first tells where
     * to look in `replay`, or SEQ_NONE if no consumer is ready. */
    int64_t (*replay_from)(struct subscription *);
    void (*passed)(struct subscription *, int64_t seq, const struct entry_info *info,
                   struct verdict why);
    void (*requeued)(struct subscription *, int64_t seq,
                     const struct entry_info *info); /* in `replay` */
    void (*released)(struct subscription *, const struct entry_info *info);
    void (*released_all)(struct consumer *consumer);
};

extern const struct selector exclusive_selector, failover_selector, shared_selector,
    key_shared_selector;

/* Why the consumer cannot take an entry now. */
static inline enum dispatch_blocker consumer_blocker(struct consumer *consumer)
{
    return consumer->permits <= 0          ? DISPATCH_BLOCKER_NO_PERMITS
           : consumer_is_blocked(consumer) ? DISPATCH_BLOCKER_CONSUMER_UNACKED
           : consumer->parked || !consumer->sink->has_room(consumer)
               ? DISPATCH_BLOCKER_CONNECTION_FULL
               : NO_DISPATCH_BLOCKER;
}

static inline bool consumer_is_ready(struct consumer *consumer)
{
    return consumer_blocker(consumer) == NO_DISPATCH_BLOCKER;
}

/* The verdict on an entry that only this consumer may have. */
static inline struct verdict verdict_on(struct consumer *consumer)
{
    return (struct verdict){consumer_blocker(consumer), consumer};
}

/* Adds to, or takes from, the unacknowledged messages that it holds in this entry. */
void consumer_count_unacked(struct consumer *consumer, const struct entry_info *info,
                            int64_t change);

/* Puts an entry that dispatch has been past into `replay`. */
void subscription_requeue(struct subscription *subscription, int64_t seq,
                          const struct entry_info *info);

/* Takes a pending entry, with `unacked` messages left, off the consumer's hands. */
void consumer_release(struct consumer *consumer, int64_t seq, const struct entry_info *info,
                      int64_t unacked);

/* Takes all that it holds off the consumer's hands, without looking at any entry. */
void consumer_release_all(struct consumer *consumer);

/* Unlinks and frees the consumer, and leaves its subscription in place. */
void consumer_remove(struct consumer *consumer);

/* Ends a subscription that is not durable, if it has no consumers and expects none. */
void subscription_end_if_unused(struct subscription *subscription);

/* Hands a delivery to the consumer's sink, and charges its permits, meters and rates. */
void consumer_send(struct consumer *consumer, const struct delivery *delivery);

/* The consumer that has this entry pending, or NULL. `sender`, if not NULL, is looked at first. */
struct consumer *subscription_holder_of(struct subscription *subscription, struct consumer *sender,
                                        int64_t seq);

/* The entry that an acknowledgement names, or -1 if that has been trimmed. */
enum err consumer_find_acked(const struct consumer *consumer, const struct ack *ack, int64_t *seq,
                             struct error *error);

/* Has an entry that was dispatched sent again, wherever it is. */
void subscription_redeliver(struct subscription *subscription, int64_t seq);

/* The `on_end` of a subscription's pending acknowledgements. */
void subscription_end_pending_ack(struct pending_acks *acks, const struct pending_ack *ended,
                                  enum txn_state outcome);
