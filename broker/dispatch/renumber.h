/* A batch that compaction or a filter has thinned out is delivered whole, with the lost members
 * masked. But the C++ and Go clients acknowledge a batch only once the application has acknowledged
 * every member, masked or not, so it would stay in the backlog for ever. They get a batch of the
 * remaining members instead, and their acknowledgements are translated back.
 *
 * The new numbers depend on what was screened out and not on what is acknowledged, so they are the
 * same at every delivery. */
#pragma once

#include "base/arena.h"
#include "broker/dispatch/consumer.h"

static inline bool renumber_covers(const struct subscription *subscription, int64_t seq)
{
    return map_count(&subscription->layouts) > 0 && map_get_id(&subscription->layouts, seq);
}

/* Takes out of `members` those that an earlier delivery left out, whatever the filters say now. */
void renumber_recall(const struct subscription *subscription, int64_t seq, struct ack_set *members);

/* consumer_send(), for a batch of which the members in `passed` remain. */
void renumber_and_send(struct consumer *consumer, const struct delivery *delivery,
                       const struct ack_set *passed);

/* Puts the acknowledgement into the batch's own numbers. False if those cannot be told, in which
 * case it must be ignored: the batch is about to be delivered again. */
bool renumber_ack(struct consumer *consumer, struct ack *ack, struct arena *arena);
