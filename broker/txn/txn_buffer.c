#include "broker/txn/txn_buffer.h"

#include "broker/dispatch/subscription.h"
#include "broker/metadata/records.h"

static void span_save(const struct topic_core *core, const struct txn_span *span)
{
    json_t *record = json_pack("{ss sI sI sI}", "name", "", "topic", (json_int_t)core->ml->id,
                               "txn", (json_int_t)span->txn, "first", (json_int_t)span->first);
    if (span->state == TXN_ABORTED)
        json_put_int(record, "abortedEnd", span->end);
    record_save(core->ml->store, RECORD_TRANSACTION_SPAN, span->id, record);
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

bool txn_buffer_join(struct topic_core *core, int64_t txn)
{
    if (map_get_id(&core->txns.open, txn))
        return false;
    span_save(core, span_add(&core->txns, (struct txn_span){store_new_id(core->ml->store), txn,
                                                            core->ml->end.seq, 0, TXN_OPEN}));
    return true;
}

const struct txn_span *txn_buffer_load(struct topic_core *core, int64_t id, const json_t *record)
{
    int64_t end = json_int_at(record, "abortedEnd");
    return span_add(&core->txns,
                    (struct txn_span){id, json_int_at(record, "txn"), json_int_at(record, "first"),
                                      end, end > 0 ? TXN_ABORTED : TXN_OPEN});
}

void txn_buffer_decide(struct topic_core *core, int64_t txn, enum txn_state outcome)
{
    struct txn_span *span = map_get_id(&core->txns.open, txn);
    span->state = outcome;
    span->end = core->ml->end.seq;
    if (outcome == TXN_ABORTED)
        span_save(core, span);
    else
        store_delete_record(core->ml->store, RECORD_TRANSACTION_SPAN, span->id);
}

void txn_buffer_release(struct topic_core *core, int64_t txn)
{
    struct txn_buffer *buffer = &core->txns;
    struct txn_span *span = map_remove_id(&buffer->open, txn);
    if (span->state == TXN_ABORTED) {
        buffer->aborts++;
        map_put_id(&buffer->aborted, txn, span);
    } else {
        buffer->commits++;
        free(span);
    }
    find_hold(buffer);
    map_each(struct subscription, subscription, &core->subscriptions)
        subscription_wake(subscription);
    core->on_backlog_change(core);
}

void txn_buffer_trim(struct topic_core *core)
{
    const struct txn_span *span;
    while ((span = map_first(&core->txns.aborted)) && span->end <= core->ml->first) {
        store_delete_record(core->ml->store, RECORD_TRANSACTION_SPAN, span->id);
        free(map_remove_id(&core->txns.aborted, span->txn));
    }
}

void txn_buffer_erase(struct topic_core *core)
{
    map_each(struct txn_span, span, &core->txns.open)
        store_delete_record(core->ml->store, RECORD_TRANSACTION_SPAN, span->id);
    map_each(struct txn_span, span, &core->txns.aborted)
        store_delete_record(core->ml->store, RECORD_TRANSACTION_SPAN, span->id);
}

void txn_buffer_free(struct topic_core *core)
{
    map_clear(&core->txns.open, free);
    map_clear(&core->txns.aborted, free);
}

static bool is_dead(const struct txn_buffer *buffer, struct entry_info info)
{
    return info.flags & ENTRY_MARKER || txn_buffer_has_aborted(buffer, info.txn);
}

int64_t txn_buffer_last_live(struct topic_core *core, int64_t end)
{
    struct txn_buffer *buffer = &core->txns;
    int64_t seq = end - 1;
    while (seq >= core->ml->first) {
        if (seq >= buffer->dead_from && seq < buffer->dead_to)
            seq = buffer->dead_from - 1;
        else if (is_dead(buffer, managed_ledger_info(core->ml, seq)))
            seq--;
        else
            break;
    }
    buffer->dead_from = seq + 1;
    buffer->dead_to = end;
    return seq;
}

enum txn_state topic_core_txn_state(struct topic_core *core, int64_t seq)
{
    int64_t txn = managed_ledger_info(core->ml, seq).txn;
    return txn == 0                                   ? TXN_NONE
           : map_get_id(&core->txns.open, txn)        ? TXN_OPEN
           : txn_buffer_has_aborted(&core->txns, txn) ? TXN_ABORTED
                                                      : TXN_COMMITTED;
}
