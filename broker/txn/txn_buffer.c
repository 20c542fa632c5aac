#include "broker/txn/txn_buffer.h"

#include "broker/dispatch/subscription.h"
#include "broker/metadata/records.h"

static void span_save(const struct feed *feed, const struct txn_span *span)
{
    json_t *record = json_pack("{ss sI sI sI}", "name", "", "topic", (json_int_t)feed->ledger->id,
                               "txn", (json_int_t)span->txn, "first", (json_int_t)span->first);
    if (span->state == TXN_ABORTED)
        json_put_int(record, "abortedEnd", span->end);
    record_save(feed->ledger->store, RECORD_TRANSACTION_SPAN, span->id, record);
}

static void find_hold(struct txn_buffer *buffer)
{
    const struct txn_span *oldest = map_first(&buffer->open);
    buffer->holding = oldest != NULL;
    buffer->hold = oldest ? oldest->first : 0;
}

static const struct txn_span *span_add(struct txn_buffer *buffer, struct txn_span value)
{
    struct txn_span *span = allocate(sizeof(*span));
    *span = value;
    map_put_id(span->state == TXN_OPEN ? &buffer->open : &buffer->aborted, span->txn, span);
    find_hold(buffer);
    return span;
}

bool txn_buffer_join(struct feed *feed, int64_t txn)
{
    if (map_get_id(&feed->txns.open, txn))
        return false;
    span_save(feed, span_add(&feed->txns, (struct txn_span){store_new_id(feed->ledger->store), txn,
                                                            feed->ledger->end.seq, 0, TXN_OPEN}));
    return true;
}

const struct txn_span *txn_buffer_load(struct feed *feed, int64_t id, const json_t *record)
{
    int64_t end = json_int_at(record, "abortedEnd");
    return span_add(&feed->txns,
                    (struct txn_span){id, json_int_at(record, "txn"), json_int_at(record, "first"),
                                      end, end > 0 ? TXN_ABORTED : TXN_OPEN});
}

void txn_buffer_decide(struct feed *feed, int64_t txn, enum txn_state outcome)
{
    struct txn_span *span = map_get_id(&feed->txns.open, txn);
    span->state = outcome;
    span->end = feed->ledger->end.seq;
    if (outcome == TXN_ABORTED)
        span_save(feed, span);
    else
        store_delete_record(feed->ledger->store, RECORD_TRANSACTION_SPAN, span->id);
}

void txn_buffer_release(struct feed *feed, int64_t txn)
{
    struct txn_buffer *buffer = &feed->txns;
    struct txn_span *span = map_remove_id(&buffer->open, txn);
    if (span->state == TXN_ABORTED) {
        buffer->aborts++;
        map_put_id(&buffer->aborted, txn, span);
    } else {
        buffer->commits++;
        free(span);
    }
    find_hold(buffer);
    map_each(struct subscription, subscription, &feed->subscriptions)
        subscription_wake(subscription);
    feed->on_backlog_change(feed);
}

void txn_buffer_trim(struct feed *feed)
{
    const struct txn_span *span;
    while ((span = map_first(&feed->txns.aborted)) && span->end <= feed->ledger->first) {
        store_delete_record(feed->ledger->store, RECORD_TRANSACTION_SPAN, span->id);
        free(map_remove_id(&feed->txns.aborted, span->txn));
    }
}

void txn_buffer_erase(struct feed *feed)
{
    map_each(struct txn_span, span, &feed->txns.open)
        store_delete_record(feed->ledger->store, RECORD_TRANSACTION_SPAN, span->id);
    map_each(struct txn_span, span, &feed->txns.aborted)
        store_delete_record(feed->ledger->store, RECORD_TRANSACTION_SPAN, span->id);
}

void txn_buffer_free(struct feed *feed)
{
    map_clear(&feed->txns.open, free);
    map_clear(&feed->txns.aborted, free);
}

static bool is_dead(const struct txn_buffer *buffer, struct entry_info info)
{
    return info.flags & ENTRY_MARKER || txn_buffer_has_aborted(buffer, info.txn);
}

int64_t txn_buffer_last_live(struct feed *feed, int64_t end)
{
    struct txn_buffer *buffer = &feed->txns;
    int64_t seq = end - 1;
    while (seq >= feed->ledger->first) {
        if (seq >= buffer->dead_from && seq < buffer->dead_to)
            seq = buffer->dead_from - 1;
        else if (is_dead(buffer, ledger_info(feed->ledger, seq)))
            seq--;
        else
            break;
    }
    buffer->dead_from = seq + 1;
    buffer->dead_to = end;
    return seq;
}

enum txn_state feed_txn_state(struct feed *feed, int64_t seq)
{
    int64_t txn = ledger_info(feed->ledger, seq).txn;
    return txn == 0                                   ? TXN_NONE
           : map_get_id(&feed->txns.open, txn)        ? TXN_OPEN
           : txn_buffer_has_aborted(&feed->txns, txn) ? TXN_ABORTED
                                                      : TXN_COMMITTED;
}
