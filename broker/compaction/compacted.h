/* Reading a topic compacted. Up to the topic's core's horizon, a subscription's entries are
 * replaced by what compaction has kept of them, under their own ids, and the rest count as
 * acknowledged.
 *
 * Compacted entries outlive the managed ledger's own, so some may lie behind a subscription's
 * cursor though it has never had them. Those are *owed* to it, and go first.
 *
 * A subscription that has been sent a key must hear of its removal, which a later run drops. So
 * from the horizon at which it began, it reads the topic's own entries up to the last such
 * removal. */
#pragma once

#include "broker/dispatch/consumer.h"

/* Where it must next read the topic's own entries, from `seq` on. */
static inline int64_t compacted_end(const struct subscription *subscription, int64_t seq)
{
    const struct compacted *compacted = &subscription->topic->compacted;
    int64_t raw_from = max(seq, subscription->view.raw_from);
    return raw_from < compacted->removals_end ? raw_from : compacted->horizon;
}

static inline bool compacted_covers(const struct subscription *subscription, int64_t seq)
{
    return subscription->view.wanted && seq < compacted_end(subscription, seq);
}

/* Notes that it may know keys from the entries before `seq`, unless it did already. */
void compacted_note_start(struct subscription *subscription, int64_t seq);

/* Like topic_core_last_readable(), for what this subscription reads. */
struct last_message compacted_last_readable(const struct subscription *subscription);

static inline bool catch_up_is_due(const struct subscription *subscription)
{
    return subscription->view.wanted && subscription->view.next < subscription->view.end;
}

/* An entry that compaction has kept: where it is in the compacted ledger, and its original seq. */
struct compacted_entry {
    struct cursor *cursor;
    int64_t place, seq;
};

/* The first from `seq` on. If there is none, its `seq` is the horizon or later. */
struct compacted_entry compacted_find(struct subscription *subscription, int64_t seq);

/* Like managed_ledger_lookup(), and also for a trimmed entry that has kept its id. */
int64_t compacted_lookup(const struct managed_ledger *ml, struct position position);

/* Leaves in `members` those that compaction has kept of a batch. */
void compacted_screen(const struct entry *entry, struct ack_set *members);

/* Makes the compacted entries from `from` up to `end` owed, besides any that are. */
void catch_up_extend(struct subscription *subscription, int64_t from, int64_t end);

/* Notes that an owed entry was sent, and takes `members`. */
void compacted_sent(struct subscription *subscription, int64_t seq, struct ack_set *members);
void compacted_ack(struct subscription *subscription, const struct ack *ack);

/* The first owed entry that is not acknowledged, or SEQ_NONE. */
int64_t catch_up_first_unacked(const struct subscription *subscription);

void compacted_rewind(struct subscription *subscription);
void catch_up_cancel(struct subscription *subscription);

/* Lets go of the compacted ledger, which may then be replaced. */
void compacted_detach(struct subscription *subscription);
