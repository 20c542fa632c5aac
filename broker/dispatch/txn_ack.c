/* What acknowledging in a transaction does to dispatch. */
#include "broker/dispatch/selector.h"

#include "proto/topic_name.h"

/* An entry that is pending whole no longer counts against its consumer's limit. */
static void release_if_whole(struct subscription *subscription, struct consumer *sender,
                             int64_t seq)
{
    struct consumer *holder = subscription_holder_of(subscription, sender, seq);
    if (!holder)
        return;
    struct entry_info info = managed_ledger_info(subscription->topic->ml, seq);
    struct ack_set *left = cursor_unacked_members(subscription->cursor, seq, info.messages);
    int64_t unacked = left->unacked;
    pending_acks_hide(&subscription->pending_acks, seq, left);
    if (left->unacked == 0)
        consumer_release(holder, seq, &info, unacked);
    free(left);
}

/* Each acknowledgement of a V5 stream consumer names its latest position on every segment. */
static bool is_repeat(const struct consumer *consumer, const struct transaction *txn,
                      const struct ack *ack)
{
    const struct pending_ack *pending = consumer->subscription->pending_acks.cumulative;
    return ack->cumulative && position_equal(ack->position, consumer->acked_through) &&
           (!pending || pending->txn == txn->id) &&
           text_after(consumer->subscription->topic->name, SEGMENT_SCHEME);
}

enum err consumer_ack_in_txn(struct consumer *consumer, struct transaction *txn,
                             const struct ack *ack, struct error *error)
{
    struct subscription *subscription = consumer->subscription;
    if (managed_ledger_is_blank(subscription->topic->ml))
        return error_set(error, ERR_NOT_ALLOWED,
                         "A non-persistent topic takes no part in transactions");
    int64_t seq;
    TRY(consumer_find_acked(consumer, ack, &seq, error));
    /* A client that tracks whole batches names, each time, all that it has acknowledged of one. */
    bool strict = ack->word_count > 0 && !ack->cumulative && !consumer->needs_whole_batches;
    enum err err = pending_acks_add(&subscription->pending_acks, txn, ack, seq, strict, error);
    if (err)
        return err == ERR_TXN_CONFLICT && is_repeat(consumer, txn, ack) ? OK : err;
    if (ack->cumulative)
        consumer->acked_through = ack->position;
    release_if_whole(subscription, consumer, seq);
    return OK;
}

static void commit(struct subscription *subscription, const struct pending_ack *pending)
{
    if (pending->cumulative)
        subscription_skip_to(subscription, pending->seq);
    if (cursor_is_acked(subscription->cursor, pending->seq))
        return;
    struct ack_set *left =
        ack_set_new(managed_ledger_info(subscription->topic->ml, pending->seq).messages);
    ack_set_subtract(left, pending->members->words, pending->members->word_count);
    subscription_ack(subscription, NULL, pending->seq, left->words, left->word_count);
    free(left);
}

/* As in Pulsar, it is for the client to ask again for what it acknowledged cumulatively. */
void subscription_end_pending_ack(struct pending_acks *acks, const struct pending_ack *ended,
                                  enum txn_state outcome)
{
    struct subscription *subscription = container_of(acks, struct subscription, pending_acks);
    if (outcome == TXN_COMMITTED)
        commit(subscription, ended);
    else if (!ended->cumulative)
        subscription_redeliver(subscription, ended->seq);
}
