#include "storage/internal.h"

#include "base/bytes.h"

/* A publish time counts for at most this much beyond the broker's clock. Otherwise one client with
 * a wild clock would capture every later seek by time. */
#define MOST_CLOCK_SKEW_MS HOURS(1)

static struct managed_ledger *managed_ledger_new(struct store *store, int64_t id)
{
    struct managed_ledger *ml = allocate(sizeof(*ml));
    *ml = (struct managed_ledger){
        .store = store,
        .id = id,
        .config = {.name = "a topic",
                   .named_from = SEQ_NONE,
                   .rollover = {.max_entries = INT64_MAX, .max_age_ms = NEVER}},
    };
    list_init(&ml->cursors);
    return ml;
}

void managed_ledger_free(struct managed_ledger *ml)
{
    list_each(struct cursor, cursor, &ml->cursors, link)
        cursor_free(cursor);
    cache_drop_tail(ml, SEQ_NONE);
    list_remove(&ml->unsubmitted);
    list_remove(&ml->to_evict);
    list_remove(&ml->reclaimable);
    unfolded_drop_before(ml, SEQ_NONE);
    vec_free(&ml->ledgers);
    free(ml);
}

void managed_ledger_save(struct managed_ledger *ml)
{
    managed_ledger_record_put(
        store_batch(ml->store), ml->id,
        (struct managed_ledger_record){ml->first, ml->deleted, ml->local_first, ml->local_offset,
                                       ml->last_stored_ms, ml->last_publish_ms});
}

void streams_save(struct write_batch *batch, const struct managed_ledger *ml)
{
    streams_record_put(batch, ml->id,
                       (struct streams_record){ml->folded, ml->last_stored_ms, ml->last_publish_ms,
                                               ml->reclaimed_index, ml->reclaimed_data});
}

struct managed_ledger *managed_ledger_create(struct store *store)
{
    struct managed_ledger *ml = managed_ledger_new(store, store_new_id(store));
    map_put_id(&store->managed_ledgers, ml->id, ml);
    managed_ledger_save(ml);
    ledger_open(ml);
    return ml;
}

struct managed_ledger *managed_ledger_create_blank(struct store *store)
{
    struct managed_ledger *ml = managed_ledger_new(store, 0);
    vec_push(&ml->ledgers, (struct ledger){.created_ms = store->env->wall_ms});
    return ml;
}

struct managed_ledger *managed_ledger_find(struct store *store, int64_t id)
{
    return map_get_id(&store->managed_ledgers, id);
}

int64_t managed_ledger_id(const struct managed_ledger *ml)
{
    return ml->id;
}

struct store *managed_ledger_store(const struct managed_ledger *ml)
{
    return ml->store;
}

struct managed_ledger_config *managed_ledger_config(struct managed_ledger *ml)
{
    return &ml->config;
}

int64_t managed_ledger_first(const struct managed_ledger *ml)
{
    return ml->first.seq;
}

int64_t managed_ledger_committed(const struct managed_ledger *ml)
{
    return ml->committed;
}

int64_t managed_ledger_end(const struct managed_ledger *ml)
{
    return ml->end.seq;
}

int64_t managed_ledger_last_stored_ms(const struct managed_ledger *ml)
{
    return ml->last_stored_ms;
}

int64_t managed_ledger_last_publish_ms(const struct managed_ledger *ml)
{
    return ml->last_publish_ms;
}

int64_t managed_ledger_end_offset(const struct managed_ledger *ml)
{
    return ml->end.offset;
}

int64_t managed_ledger_size(const struct managed_ledger *ml)
{
    return ml->end.offset - ml->first.offset;
}

int64_t managed_ledger_local_first(const struct managed_ledger *ml)
{
    return ml->local_first;
}

static void end_at(struct managed_ledger *ml, struct mark end)
{
    ml->end = end;
    ml->committed = ml->submitted = end.seq;
}

/* `context` maps ids to managed ledgers, and has the deleted ones too. */
static enum err load_streams(void *context, int64_t id, struct slice value, struct error *error)
{
    struct managed_ledger *ml = map_get_id(context, id);
    struct streams_record record;
    if (!ml)
        return error_set(error, ERR_STORAGE, "Managed ledger %" PRId64 " has no record", id);
    if (!streams_record_take(value, &record))
        return record_too_short(error);
    ml->folded = record.end;
    ml->durably_folded = record.end.seq;
    ml->reclaimed_index = record.first_index_block;
    ml->reclaimed_data = record.first_data_block;
    ml->last_stored_ms = max(ml->last_stored_ms, record.last_stored_ms);
    ml->last_publish_ms = max(ml->last_publish_ms, record.last_publish_ms);
    end_at(ml, fold_start(ml));
    return OK;
}

static enum err load_managed_ledger(void *context, int64_t id, struct slice value,
                                    struct error *error)
{
    struct store *store = context;
    struct managed_ledger_record record;
    if (!managed_ledger_record_take(value, &record))
        return record_too_short(error);
    struct managed_ledger *ml = managed_ledger_new(store, id);
    ml->first = record.first;
    ml->deleted = record.deleted;
    ml->local_first = record.local_first;
    ml->local_offset = record.local_offset;
    ml->last_stored_ms = record.last_stored_ms;
    ml->last_publish_ms = record.last_publish_ms;
    end_at(ml, ml->first);
    map_put_id(&store->managed_ledgers, id, ml);
    return ml->deleted ? OK : ledgers_load(ml, error);
}

/* An owner that has lost records may be a managed ledger, of which nothing is left to say so. */
static void add_those_without_record(struct store *store)
{
    map_each(struct owner, owner, &store->losses) {
        if (owner->name.size > 0 || managed_ledger_find(store, owner->id))
            continue;
        struct managed_ledger *ml = managed_ledger_new(store, owner->id);
        vec_push(&ml->ledgers, (struct ledger){0});
        map_put_id(&store->managed_ledgers, ml->id, ml);
    }
}

/* The record of the streams may be lost or stale, and a fold must go on just where they end. */
static void measure_streams(struct managed_ledger *ml)
{
    struct entry last;
    if (index_read_last(ml->store->view, ml->id, &last) && last.seq >= ml->folded.seq) {
        managed_ledger_advance(ml, &last);
        ml->folded = ml->end;
        ml->durably_folded = ml->end.seq;
    }
    ml->reclaimed_index = stream_first_block(ml, TABLE_INDEX, ml->reclaimed_index);
    ml->reclaimed_data = stream_first_block(ml, TABLE_DATA, ml->reclaimed_data);
    if (ml->reclaimed_index * ROWS_PER_BLOCK >= ml->folded.seq)
        ml->first = fold_start(ml);
    end_at(ml, fold_start(ml));
}

enum err managed_ledgers_load(struct store *store, struct error *error)
{
    TRY(replay_each_record(store, TABLE_MANAGED_LEDGERS, MAJOR_START, load_managed_ledger, store,
                           error));
    add_those_without_record(store);
    TRY(replay_each_record(store, TABLE_MANAGED_LEDGERS, MAJOR_STREAMS, load_streams,
                           &store->managed_ledgers, error));
    map_each(struct managed_ledger, ml, &store->managed_ledgers) {
        if (has_lost_records(store, ml->id))
            measure_streams(ml);
        if (ml->deleted)
            map_remove_id(&store->managed_ledgers, ml->id);
        reclaim_if_due(ml);
    }
    return OK;
}

void managed_ledger_mirror(struct managed_ledger *ml, struct managed_ledger *original)
{
    ml->original = original;
    ml->first = original->first;
    ml->folded = managed_ledger_mark(original, original->committed);
    ml->last_stored_ms = original->last_stored_ms;
    ml->last_publish_ms = original->last_publish_ms;
    end_at(ml, ml->folded);
}

void managed_ledger_advance(struct managed_ledger *ml, const struct entry *last)
{
    const struct entry_info *info = &last->info;
    ml->end = (struct mark){last->seq + 1, info->offset + info->size,
                            info->messages_before + info->messages};
    ml->last_stored_ms = info->stored_ms;
    ml->last_publish_ms = info->publish_ms;
}

void managed_ledger_push(struct managed_ledger *ml, const struct entry *entry)
{
    int64_t before = ml->tail.memory;
    entry_queue_push(&ml->tail, entry);
    ml->store->tail_bytes += ml->tail.memory - before;
    managed_ledger_advance(ml, entry);
    fold_update_cost(ml);
}

int64_t managed_ledger_append(struct managed_ledger *ml, const struct entry_info *info,
                              struct slice data)
{
    INVARIANT(data.size > 0 && data.size <= INT32_MAX);
    struct store *store = ml->store;
    int64_t wall_ms = store->env->wall_ms;
    int64_t now_ms = store_now_ms(store);
    ledger_roll_if_due(ml);

    struct entry entry = {ml->end.seq, *info, cache_keep(store, data)};
    entry.info.publish_ms =
        max(ml->last_publish_ms, min(info->publish_ms, wall_ms + MOST_CLOCK_SKEW_MS));
    if (!(info->flags & ENTRY_COPY))
        entry.info.deliver_at_ms =
            info->deliver_at_ms > 0
                ? min(info->deliver_at_ms, LATEST_TIME_MS - (now_ms - wall_ms)) + (now_ms - wall_ms)
                : 0;
    entry.info.size = data.size;
    entry.info.checksum = crc32c(0, data.data, data.size);
    entry.info.stored_ms = now_ms;
    entry.info.offset = ml->end.offset;
    entry.info.messages_before = ml->end.messages;
    managed_ledger_push(ml, &entry);

    store->filling->appended_bytes += data.size + ROW_SIZE;
    store->uncommitted_bytes += data.size + ROW_SIZE;
    list_push(&store->unsubmitted, &ml->unsubmitted);
    return entry.seq;
}

struct entry_info managed_ledger_info(struct managed_ledger *ml, int64_t seq)
{
    INVARIANT(seq >= ml->first.seq && seq < ml->end.seq);
    const struct entry *cached = entry_queue_find(&ml->tail, seq);
    return cached ? cached->info : index_row(ml, seq);
}

struct mark managed_ledger_mark(struct managed_ledger *ml, int64_t seq)
{
    if (seq == ml->end.seq || seq == ml->first.seq)
        return seq == ml->end.seq ? ml->end : ml->first;
    struct entry_info info = managed_ledger_info(ml, seq);
    return (struct mark){seq, info.offset, info.messages_before};
}

int64_t managed_ledger_offset(struct managed_ledger *ml, int64_t seq)
{
    return managed_ledger_mark(ml, seq).offset;
}

static int64_t field_of(struct managed_ledger *ml, int64_t seq, enum managed_ledger_order order)
{
    struct entry_info info = managed_ledger_info(ml, seq);
    return order == BY_OFFSET        ? info.offset
           : order == BY_STORED_TIME ? info.stored_ms
           : order == BY_LAST_INDEX  ? info.messages_before + info.messages - 1
           : order == BY_ORIGIN      ? info.origin
                                     : info.publish_ms;
}

int64_t managed_ledger_search(struct managed_ledger *ml, int64_t from,
                              enum managed_ledger_order order, int64_t value)
{
    /* Expiry and trimming mostly find their answer at `from` or close by, so gallop from there. */
    int64_t low = from;
    int64_t high = from;
    for (int64_t step = 1; high < ml->committed && field_of(ml, high, order) < value; step *= 2) {
        low = high + 1;
        high = min(high + step, ml->committed);
    }
    return bisect(seq, low, high, field_of(ml, seq, order) < value);
}

int64_t managed_ledger_first_younger(struct managed_ledger *ml, int64_t from, int64_t age_ms)
{
    return managed_ledger_search(ml, from, BY_STORED_TIME, store_now_ms(ml->store) - age_ms + 1);
}

int64_t managed_ledger_consumed_end(const struct managed_ledger *ml)
{
    int64_t end = ml->committed;
    list_each(struct cursor, cursor, &ml->cursors, link)
        if (cursor->id != 0)
            end = min(end, cursor->floor);
    return end;
}
