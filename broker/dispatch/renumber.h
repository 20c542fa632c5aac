/* A batch that compaction or a filter has thinned out is delivered whole, with the lost members
 * masked. But the C++ and Go clients acknowledge a batch only once the application has acknowledged
 * every member, masked or not, so it would stay in the backlog for ever. They get a batch of the
 * remaining members instead, and their acknowledgements are translated back.
 *
 * The new numbers depend on what was screened out and not on what is acknowledged, so they are the
 * same at every delivery unless a filter or compaction takes out more. An acknowledgement does not
 * say which delivery it answers, so from then on only one of the whole batch counts. The same goes
 * for a backlog whose layouts the disk has had no room for. */
#pragma once

#include "broker/dispatch/internal.h"
#include "broker/dispatch/layout.h"

/* Notes that a batch goes to such a consumer as it is stored, with no layout to say so. */
void renumber_note_unscreened(struct subscription *subscription, int64_t seq);

static inline bool renumber_applies(const struct consumer *consumer, const struct entry *entry)
{
    return consumer->needs_whole_batches && entry->info.messages > 1 &&
           subscription_is_durable(consumer->subscription);
}

/* Whether the batch may have gone out under new numbers. */
static inline bool renumber_has_applied(const struct subscription *subscription, int64_t seq)
{
    return seq < subscription->unrecorded_end || layout_find(subscription, seq);
}

/* Takes out of `members` those that an earlier delivery left out, whatever the filters say now. */
void renumber_recall(const struct subscription *subscription, int64_t seq, struct ack_set *members);

/* Sends a batch of which only the members in `passed` remain. */
void renumber_and_send(struct consumer *consumer, const struct delivery *delivery,
                       const struct ack_set *passed);
