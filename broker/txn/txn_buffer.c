#include "broker/txn/txn_buffer.h"

#include "broker/metadata/records.h"

static void span_save(const struct txn_span *span)
{
    const struct managed_ledger *ml = span->buffer->ml;
    json_t *record =
        json_pack("{ss sI sI sI}", "name", "", "topic", (json_int_t)managed_ledger_id(ml), "txn",
                  (json_int_t)span->txn, "first", (json_int_t)span->first);
    if (span->state == TXN_ABORTED)
        json_put_int(record, "abortedEnd", span->end);
    record_save(managed_ledger_store(ml), RECORD_TRANSACTION_SPAN, span->id, record);
}

static void span_erase(const struct txn_span *span)
{
    store_delete_record(managed_ledger_store(span->buffer->ml), RECORD_TRANSACTION_SPAN, span->id);
}

static void span_free(void *memory)
{
    struct txn_span *span = memory;
    list_remove(&span->link);
    free(span);
}

static void find_hold(struct txn_buffer *buffer)
{
    const struct txn_span *oldest = map_first(&buffer->open);
    buffer->holding = oldest != NULL;
    buffer->hold = oldest ? oldest->first : 0;
}

/* Without an open transaction, the span is an aborted one's. */
static struct txn_span *span_add(struct txn_buffer *buffer, struct transaction *open,
                                 struct txn_span value)
{
    struct txn_span *span = allocate(sizeof(*span));
    *span = value;
    span->buffer = buffer;
    span->state = open ? TXN_OPEN : TXN_ABORTED;
    map_put_id(open ? &buffer->open : &buffer->aborted, span->txn, span);
    if (open)
        list_push(&open->spans, &span->link);
    find_hold(buffer);
    return span;
}

void txn_buffer_join(struct txn_buffer *buffer, struct transaction *txn)
{
    if (map_get_id(&buffer->open, txn->id))
        return;
    struct txn_span span = {.id = store_new_id(managed_ledger_store(buffer->ml)),
                            .txn = txn->id,
                            .first = managed_ledger_end(buffer->ml)};
    span_save(span_add(buffer, txn, span));
}

bool txn_buffer_load(struct txn_buffer *buffer, struct transaction *txn, int64_t id,
                     const json_t *record)
{
    struct txn_span span = {
        .id = id,
        .txn = json_int_at(record, "txn"),
        .first = json_int_at(record, "first"),
        .end = json_int_at(record, "abortedEnd"),
    };
    bool aborted = span.end > 0;
    if (aborted || txn)
        span_add(buffer, aborted ? NULL : txn, span);
    return aborted || txn;
}

void txn_span_decide(struct txn_span *span, enum txn_state outcome)
{
    span->state = outcome;
    span->end = managed_ledger_end(span->buffer->ml);
    if (outcome == TXN_ABORTED)
        span_save(span);
    else
        span_erase(span);
}

void txn_span_release(struct txn_span *span)
{
    struct txn_buffer *buffer = span->buffer;
    map_remove_id(&buffer->open, span->txn);
    list_remove(&span->link);
    if (span->state == TXN_ABORTED) {
        buffer->aborts++;
        map_put_id(&buffer->aborted, span->txn, span);
    } else {
        buffer->commits++;
        free(span);
    }
    find_hold(buffer);
    buffer->on_release(buffer);
}

void txn_buffer_trim(struct txn_buffer *buffer)
{
    const struct txn_span *span;
    while ((span = map_first(&buffer->aborted)) && span->end <= managed_ledger_first(buffer->ml)) {
        span_erase(span);
        free(map_remove_id(&buffer->aborted, span->txn));
    }
}

void txn_buffer_erase(struct txn_buffer *buffer)
{
    map_each(struct txn_span, span, &buffer->open)
        span_erase(span);
    map_each(struct txn_span, span, &buffer->aborted)
        span_erase(span);
}

void txn_buffer_free(struct txn_buffer *buffer)
{
    map_clear(&buffer->open, span_free);
    map_clear(&buffer->aborted, span_free);
}

int64_t txn_buffer_last_live(struct txn_buffer *buffer, int64_t end)
{
    int64_t seq = end - 1;
    while (seq >= managed_ledger_first(buffer->ml)) {
        if (seq >= buffer->dead_from && seq < buffer->dead_to)
            seq = buffer->dead_from - 1;
        else if (txn_buffer_hides(buffer, managed_ledger_info(buffer->ml, seq)))
            seq--;
        else
            break;
    }
    buffer->dead_from = seq + 1;
    buffer->dead_to = end;
    return seq;
}

enum txn_state txn_buffer_state_at(const struct txn_buffer *buffer, int64_t seq)
{
    int64_t txn = managed_ledger_info(buffer->ml, seq).txn;
    return txn == 0                              ? TXN_NONE
           : map_get_id(&buffer->open, txn)      ? TXN_OPEN
           : txn_buffer_has_aborted(buffer, txn) ? TXN_ABORTED
                                                 : TXN_COMMITTED;
}
