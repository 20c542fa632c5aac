/* How appends reach the disk.
 *
 * Writing each topic's few new bytes to its own streams would dirty several pages per topic and
 * commit. So a commit puts all its small appends into one shared intake record, and a managed
 * ledger is folded into its own streams only once it has blocks' worth waiting. Large appends are
 * folded at once and never enter the intake. A record is deleted when all its entries have been
 * folded; until then they are also in memory, so the intake is read only after a crash.
 *
 *     record:  size (8) | entries
 *     entry:   managed ledger (8) | seq (8) | index row | data
 */
#include "storage/internal.h"

#include "base/bytes.h"

#define FOLD_FROM (4 * (int64_t)FOUR_PAGES)

/* Past either bound the oldest record's managed ledgers are folded, however little they have
 * waiting. This limits the memory that tails pin, and what a restart has to replay. */
#define MOST_INTAKE_BYTES (96 * MIB)
#define MOST_INTAKE_AGE_MS SECONDS(10)

/* Folding that can wait takes no more of a commit than this, beyond its share for the appends. */
#define SPARE_FOLD_BUDGET (2 * MIB)

struct intake_record {
    struct list link;
    int64_t number, size, written_ms;
    VEC(struct progress)
    managed_ledgers; /* it is needed until each has folded up to its `submitted` */
};

static const struct entry *tail_entry(const struct managed_ledger *ml, int64_t seq)
{
    const struct entry *entry = entry_queue_find(&ml->tail, seq);
    INVARIANT(entry);
    return entry;
}

static int64_t end_of(const struct entry *entry)
{
    return entry->info.offset + entry->info.size;
}

/* What a data stream of this length takes of the disk, counting the padding of its last block. */
static int64_t stream_cost(int64_t size)
{
    int64_t last = size % FOUR_PAGES;
    return size - last + (last > ONE_PAGE ? FOUR_PAGES : min(2 * last, ONE_PAGE));
}

void intake_update_cost(struct managed_ledger *ml)
{
    int64_t cost = stream_cost(ml->end.offset) - stream_cost(ml->folded_bytes) +
                   (ml->end.seq - ml->folded) * 2 * ROW_SIZE;
    cost = ml->deleted ? 0 : cost;
    ml->store->fold_cost += cost - ml->fold_cost;
    ml->fold_cost = cost;
}

/* Returns the first entry whose bytes are not all written yet. */
static int64_t fold_data(struct managed_ledger *ml, int64_t end_offset)
{
    struct write_batch *batch = store_batch(ml->store);
    /* A last block that holds nothing but trimmed bytes may be gone. */
    int64_t zeros = ml->first_offset >= ml->folded_bytes ? ml->folded_bytes % FOUR_PAGES : 0;
    write_batch_extend(batch, TABLE_DATA, ml->id, ml->folded_bytes - zeros);
    if (zeros > 0)
        memset(write_batch_reserve(batch, zeros), 0, zeros);

    int64_t seq = ml->folded;
    while (ml->folded_bytes < end_offset) {
        const struct entry *entry = tail_entry(ml, seq);
        int64_t size = min(end_of(entry), end_offset) - ml->folded_bytes;
        write_batch_share(batch,
                          slice_part(entry->data, ml->folded_bytes - entry->info.offset, size));
        ml->folded_bytes += size;
        seq += ml->folded_bytes == end_of(entry);
    }
    return seq;
}

/* On a full disk, a managed ledger that is trimmed to its end is folded without its bytes. */
static bool needs_rows_only(struct managed_ledger *ml)
{
    return ml->first == ml->end.seq && store_is_full(ml->store);
}

/* Writes the data up to `end_offset`, and the rows of the entries that this completes. Returns
 * about what that costs the commit. */
static int64_t fold(struct managed_ledger *ml, int64_t end_offset)
{
    struct write_batch *batch = store_batch(ml->store);
    int64_t cost = end_offset - ml->folded_bytes + FOUR_PAGES;
    int64_t seq = ml->end.seq;
    if (needs_rows_only(ml))
        ml->folded_bytes = ml->end.offset;
    else
        seq = fold_data(ml, end_offset);

    write_batch_extend(batch, TABLE_INDEX, ml->id, ml->folded * ROW_SIZE);
    uint8_t *row = write_batch_reserve(batch, (seq - ml->folded) * ROW_SIZE);
    for (; ml->folded < seq; ml->folded++, row += ROW_SIZE)
        row_encode(ml->id, ml->folded, &tail_entry(ml, ml->folded)->info, row);
    intake_update_cost(ml);
    reclaim_if_due(ml);
    return cost;
}

/* Folding that can wait never takes the last of the disk. Entries are just as safe in the
 * intake. */
static bool has_room_to_fold(struct managed_ledger *ml)
{
    return room_for_folding(ml->store) >= ml->fold_cost + FOUR_PAGES || needs_rows_only(ml);
}

/* Stops at the last whole block, which spares rewriting a partial one next time, unless that
 * would send a large entry through the intake. */
static int64_t fold_end(const struct managed_ledger *ml)
{
    int64_t whole_blocks = ml->end.offset - ml->end.offset % FOUR_PAGES;
    int64_t seq = ml->end.seq - 1;
    while (seq > ml->submitted && tail_entry(ml, seq)->info.offset > whole_blocks)
        seq--;
    return tail_entry(ml, seq)->info.size > FOUR_PAGES ? ml->end.offset : whole_blocks;
}

static void note_progress(struct managed_ledger *ml)
{
    vec_push(&ml->store->filling->progress, (struct progress){ml->id, ml->end.seq, ml->folded});
}

static struct intake_record *record_new(struct store *store, int64_t number)
{
    struct intake_record *record = NEW(struct intake_record);
    record->number = store->last_intake = number;
    record->written_ms = store->env->now_ms;
    list_push(&store->intake, &record->link);
    return record;
}

static void record_free(struct store *store, struct intake_record *record)
{
    store->intake_bytes -= record->size;
    list_remove(&record->link);
    vec_free(&record->managed_ledgers);
    free(record);
}

/* A managed ledger that has entries only in this record, or NULL if there is none. */
static struct managed_ledger *next_to_fold(struct store *store, struct intake_record *record)
{
    for (; record->managed_ledgers.count > 0; record->managed_ledgers.count--) {
        const struct progress *needed = vec_last(&record->managed_ledgers);
        struct managed_ledger *ml = managed_ledger_find(store, needed->ml_id);
        if (ml && ml->folded < needed->submitted)
            return ml;
    }
    return NULL;
}

bool intake_can_drain(struct store *store)
{
    struct intake_record *oldest = list_first(&store->intake, struct intake_record, link);
    struct managed_ledger *ml = oldest ? next_to_fold(store, oldest) : NULL;
    return oldest && (!ml || has_room_to_fold(ml));
}

/* Folds what keeps the oldest records alive for too long, and deletes those that are dead. */
static void retire_records(struct store *store, int64_t budget)
{
    list_each(struct intake_record, record, &store->intake, link) {
        bool overdue = store->draining || store->intake_bytes > MOST_INTAKE_BYTES ||
                       store->env->now_ms - record->written_ms > MOST_INTAKE_AGE_MS;
        for (struct managed_ledger *ml; (ml = next_to_fold(store, record));) {
            if (!overdue || (budget <= 0 && store->intake_bytes <= 2 * MOST_INTAKE_BYTES) ||
                !has_room_to_fold(ml))
                return;
            budget -= fold(ml, ml->end.offset);
            note_progress(ml);
        }
        write_batch_delete_range(store_batch(store), (struct key){TABLE_INTAKE, record->number, 0},
                                 INT64_MAX);
        record_free(store, record);
    }
}

/* Writes the new entries that were not folded, if any, as this commit's intake record. */
static void write_record(struct store *store)
{
    struct write_batch *batch = store_batch(store);
    struct intake_record *record = NULL;
    uint8_t *head = NULL;
    list_each(struct managed_ledger, ml, &store->unsubmitted, unsubmitted) {
        if (ml->folded == ml->end.seq)
            continue;
        if (!record) {
            record = record_new(store, store->last_intake + 1);
            write_batch_extend(batch, TABLE_INTAKE, record->number, 0);
            head = write_batch_reserve(batch, INTAKE_HEAD);
        }
        for (int64_t seq = max(ml->submitted, ml->folded); seq < ml->end.seq; seq++) {
            const struct entry *entry = tail_entry(ml, seq);
            uint8_t *at = write_batch_reserve(batch, INTAKE_ENTRY_HEAD);
            bytes_put(&at, ml->id, 8);
            bytes_put(&at, seq, 8);
            row_encode(ml->id, seq, &entry->info, at);
            write_batch_share(batch, entry->data);
            record->size += INTAKE_ENTRY_HEAD + entry->info.size;
        }
        vec_push(&record->managed_ledgers, (struct progress){ml->id, ml->end.seq, 0});
    }
    if (record) {
        bytes_put(&head, record->size, INTAKE_HEAD);
        store->intake_bytes += record->size;
    }
}

void intake_fill_commit(struct store *store)
{
    /* With a budget, managed ledgers that fill at the same pace do not all fold in the same
     * commit. */
    int64_t budget = SPARE_FOLD_BUDGET + 2 * store->filling->appended_bytes;
    int64_t left = budget;
    list_each(struct managed_ledger, ml, &store->unsubmitted, unsubmitted) {
        int64_t waiting = ml->end.offset - ml->folded_bytes;
        int64_t fresh = managed_ledger_bytes_from(ml, ml->submitted);
        if (fresh >= FOLD_FROM || (waiting >= FOLD_FROM && left > 0 && has_room_to_fold(ml)))
            left -= fold(ml, fold_end(ml));
    }
    retire_records(store, budget);
    write_record(store);

    for (struct managed_ledger *ml;
         (ml = list_pop(&store->unsubmitted, struct managed_ledger, unsubmitted));) {
        ml->submitted = ml->end.seq;
        note_progress(ml);
    }
    /* On a full disk, entries do not stay in two places. */
    store->draining = (store->draining || store_is_full(store)) && intake_can_drain(store);
}

bool managed_ledger_settle(struct managed_ledger *ml, int64_t seq)
{
    ml->store->draining |= seq > ml->folded;
    return seq <= ml->durably_folded;
}

/* Replays the entry at `*offset`, and steps past it. */
static bool replay_entry(struct store *store, struct intake_record *record, int64_t *offset)
{
    uint8_t head[INTAKE_ENTRY_HEAD];
    if (!db_read(store->view, TABLE_INTAKE, record->number, *offset, INTAKE_ENTRY_HEAD, head))
        return false;
    int64_t ml_id;
    struct entry entry;
    if (!intake_head_take(head, &ml_id, &entry) || ml_id > store->header.last_id)
        return false;
    int64_t data_offset = *offset + INTAKE_ENTRY_HEAD;
    *offset = data_offset + entry.info.size;

    struct managed_ledger *ml = managed_ledger_find(store, ml_id);
    if (!ml || entry.seq < ml->folded)
        return true;
    struct buffer *data = buffer_new(entry.info.size);
    entry.data = slice_of_buffer(data, entry.info.size);
    if (entry.seq != ml->end.seq ||
        !db_read(store->view, TABLE_INTAKE, record->number, data_offset, data->capacity,
                 data->bytes) ||
        !entry_is_sound(&entry)) {
        buffer_release(data);
        return false;
    }
    managed_ledger_push(ml, &entry);
    ml->committed = ml->submitted = ml->end.seq;
    if (record->managed_ledgers.count == 0 || vec_last(&record->managed_ledgers)->ml_id != ml_id)
        vec_push(&record->managed_ledgers, (struct progress){.ml_id = ml_id});
    vec_last(&record->managed_ledgers)->submitted = ml->end.seq;
    return true;
}

enum err intake_replay(struct store *store, struct error *error)
{
    struct db_item item;
    while (db_seek(store->view, (struct key){TABLE_INTAKE, store->last_intake + 1, 0}, &item)) {
        struct intake_record *record = record_new(store, item.key.major);
        bool sound = item.key.minor == 0 && item.value.size > INTAKE_HEAD;
        record->size = sound ? bytes_peek(item.value.data, INTAKE_HEAD) & INT32_MAX : 0;
        store->intake_bytes += record->size;

        int64_t offset = INTAKE_HEAD;
        do
            sound = sound && replay_entry(store, record, &offset);
        while (sound && offset < INTAKE_HEAD + record->size);
        if (!sound || offset != INTAKE_HEAD + record->size)
            return error_set(error, ERR_STORAGE,
                             "Intake record %" PRId64 " does not match its checksums",
                             record->number);
    }
    return OK;
}

void intake_free(struct store *store)
{
    list_each(struct intake_record, record, &store->intake, link)
        record_free(store, record);
}
