#include "storage/internal.h"

#include "base/bytes.h"

/* A publish time counts for at most this much beyond the broker's clock. Otherwise one client with
 * a wild clock would capture every later seek by time. */
#define MOST_CLOCK_SKEW_MS HOURS(1)

static struct ledger *ledger_new(struct store *store, int64_t id)
{
    struct ledger *ledger = allocate(sizeof(*ledger));
    *ledger = (struct ledger){
        .store = store,
        .id = id,
        .name = "a topic",
        .named_from = SEQ_NONE,
        .rollover = {.max_entries = INT64_MAX, .max_age_ms = NEVER},
    };
    list_init(&ledger->cursors);
    return ledger;
}

void ledger_free(struct ledger *ledger)
{
    list_each(struct cursor, cursor, &ledger->cursors, link)
        cursor_free(cursor);
    cache_drop_tail(ledger, SEQ_NONE);
    list_remove(&ledger->unsubmitted);
    list_remove(&ledger->to_evict);
    list_remove(&ledger->reclaimable);
    list_remove(&ledger->spent);
    vec_free(&ledger->segments);
    free(ledger);
}

void ledger_save(struct ledger *ledger)
{
    ledger_record_put(store_batch(ledger->store), ledger->id,
                      (struct ledger_record){ledger->first, ledger->deleted, ledger->local_first});
}

struct ledger *ledger_create(struct store *store)
{
    struct ledger *ledger = ledger_new(store, store_new_id(store));
    map_put_id(&store->ledgers, ledger->id, ledger);
    ledger_save(ledger);
    segment_open(ledger);
    return ledger;
}

struct ledger *ledger_create_blank(struct store *store)
{
    struct ledger *ledger = ledger_new(store, 0);
    vec_push(&ledger->segments, (struct segment){.created_ms = store->env->wall_ms});
    return ledger;
}

struct ledger *ledger_find(struct store *store, int64_t id)
{
    return map_get_id(&store->ledgers, id);
}

static void advance_end(struct ledger *ledger, int64_t seq, const struct entry_info *last)
{
    ledger->end =
        (struct mark){seq + 1, last->offset + last->size, last->messages_before + last->messages};
    ledger->last_stored_ms = last->stored_ms;
    ledger->last_publish_ms = last->publish_ms;
}

/* No record says where a ledger ends: its last index row does, and that row is never reclaimed. */
static enum err load_end(struct ledger *ledger, struct error *error)
{
    struct db_item block;
    if (!db_last(ledger->store->view, TABLE_INDEX, ledger->id, &block))
        return OK;
    bool plausible = block.key.minor >= 0 && block.key.minor < LAST_BLOCK;
    int64_t last = plausible
                       ? block.key.minor * ROWS_PER_BLOCK + (int64_t)block.value.size / ROW_SIZE - 1
                       : -1;
    struct entry_info info;
    if (last < 0 || !index_read(ledger->store->view, ledger->id, last, &info))
        return error_set(error, ERR_STORAGE,
                         "The last index row of ledger %" PRId64 " does not match its checksum",
                         ledger->id);
    advance_end(ledger, last, &info);
    ledger->committed = ledger->submitted = ledger->end.seq;
    ledger->folded = ledger->durably_folded = ledger->end.seq;
    ledger->folded_bytes = ledger->end.offset;
    return OK;
}

/* If an index loses its last block, the ledger only seems shorter, and its ids would be given out
 * again. But its data then goes on beyond its end. */
enum err ledger_check_end(struct ledger *ledger, struct error *error)
{
    struct db_item block;
    bool whole = max(ledger->first, ledger->local_first) <= ledger->committed;
    if (whole && db_last(ledger->store->view, TABLE_DATA, ledger->id, &block))
        whole = data_ends_by(block.key.minor, block.value, ledger->end.offset);
    return whole ? OK
                 : error_set(error, ERR_STORAGE, "Ledger %" PRId64 " lacks entries", ledger->id);
}

static enum err load_ledger(void *context, int64_t id, struct slice value, struct error *error)
{
    struct store *store = context;
    struct ledger_record record;
    if (!ledger_record_take(value, &record))
        return record_too_short(error);
    struct ledger *ledger = ledger_new(store, id);
    ledger->first = record.first;
    ledger->deleted = record.deleted;
    ledger->local_first = record.local_first;
    reclaim_load(ledger);
    if (ledger->deleted)
        return OK;
    map_put_id(&store->ledgers, id, ledger);
    TRY(load_end(ledger, error));
    return segments_load(ledger, error);
}

enum err ledgers_load(struct store *store, struct error *error)
{
    return db_each_record(store->view, TABLE_LEDGERS, 0, load_ledger, store, error);
}

void ledger_push(struct ledger *ledger, const struct entry *entry)
{
    int64_t before = ledger->tail.memory;
    entry_queue_push(&ledger->tail, entry);
    ledger->store->tail_bytes += ledger->tail.memory - before;
    advance_end(ledger, entry->seq, &entry->info);
    intake_update_cost(ledger);
}

int64_t ledger_append(struct ledger *ledger, const struct entry_info *info, struct slice data)
{
    INVARIANT(data.size > 0 && data.size <= INT32_MAX);
    struct store *store = ledger->store;
    int64_t wall_ms = store->env->wall_ms;
    int64_t now_ms = store_now_ms(store);
    segment_roll_if_due(ledger);

    struct entry entry = {ledger->end.seq, *info, cache_keep(ledger, data)};
    entry.info.publish_ms =
        max(ledger->last_publish_ms, min(info->publish_ms, wall_ms + MOST_CLOCK_SKEW_MS));
    entry.info.deliver_at_ms =
        info->deliver_at_ms > 0
            ? min(info->deliver_at_ms, LATEST_TIME_MS - (now_ms - wall_ms)) + (now_ms - wall_ms)
            : 0;
    entry.info.size = data.size;
    entry.info.checksum = crc32c(0, data.data, data.size);
    entry.info.stored_ms = now_ms;
    entry.info.offset = ledger->end.offset;
    entry.info.messages_before = ledger->end.messages;
    ledger_push(ledger, &entry);

    store->filling->appended_bytes += data.size + ROW_SIZE;
    store->uncommitted_bytes += data.size + ROW_SIZE;
    list_push(&store->unsubmitted, &ledger->unsubmitted);
    return entry.seq;
}

struct entry_info ledger_info(struct ledger *ledger, int64_t seq)
{
    INVARIANT(seq >= ledger->first && seq < ledger->end.seq);
    const struct entry *cached = entry_queue_find(&ledger->tail, seq);
    return cached ? cached->info : index_row(ledger, seq);
}

struct mark ledger_mark(struct ledger *ledger, int64_t seq)
{
    if (seq == ledger->end.seq)
        return ledger->end;
    struct entry_info info = ledger_info(ledger, seq);
    return (struct mark){seq, info.offset, info.messages_before};
}

int64_t ledger_offset(struct ledger *ledger, int64_t seq)
{
    return ledger_mark(ledger, seq).offset;
}

static int64_t field_of(struct ledger *ledger, int64_t seq, enum ledger_order order)
{
    struct entry_info info = ledger_info(ledger, seq);
    return order == BY_OFFSET        ? info.offset
           : order == BY_STORED_TIME ? info.stored_ms
           : order == BY_ORIGIN      ? info.origin
                                     : info.publish_ms;
}

int64_t ledger_search(struct ledger *ledger, int64_t from, enum ledger_order order, int64_t value)
{
    /* Expiry and trimming mostly find their answer at `from` or close by, so gallop from there. */
    int64_t low = from;
    int64_t high = from;
    for (int64_t step = 1; high < ledger->committed && field_of(ledger, high, order) < value;
         step *= 2) {
        low = high + 1;
        high = min(high + step, ledger->committed);
    }
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (field_of(ledger, middle, order) < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

int64_t ledger_first_younger(struct ledger *ledger, int64_t from, int64_t age_ms)
{
    return ledger_search(ledger, from, BY_STORED_TIME, store_now_ms(ledger->store) - age_ms + 1);
}

int64_t ledger_backlog_start(const struct ledger *ledger)
{
    int64_t start = SEQ_NONE;
    list_each(struct cursor, cursor, &ledger->cursors, link)
        if (cursor->id != 0)
            start = min(start, cursor->floor);
    return start;
}

int64_t ledger_consumed_end(const struct ledger *ledger)
{
    return min(ledger_backlog_start(ledger), ledger->committed);
}
