/* How appends reach the disk.
 *
 * Writing each topic's few new bytes to its own streams would dirty several pages per topic and
 * commit. So a commit puts all its small appends into one shared intake record, and a ledger is
 * folded into its own streams only once it has blocks' worth waiting. Large appends are folded at
 * once and never enter the intake. A record is deleted when all its entries have been folded;
 * until then they are also in memory, so the intake is read only after a crash.
 *
 *     record:  size (8) | entries
 *     entry:   ledger (8) | seq (8) | index row | data
 */
#include "storage/internal.h"

#include "base/bytes.h"

#define FOLD_FROM (4 * (int64_t)FOUR_PAGES)

/* Past either bound the oldest record's ledgers are folded, however little they have waiting.
 * This limits the memory that tails pin, and what a restart has to replay. */
#define MOST_INTAKE_BYTES (96 * MIB)
#define MOST_INTAKE_AGE_MS SECONDS(10)

/* Folding that can wait takes no more of a commit than this, beyond its share for the appends. */
#define SPARE_FOLD_BUDGET (2 * MIB)

struct intake_record {
    struct list link;
    int64_t number, size, written_ms;
    VEC(struct progress) ledgers; /* it is needed until each has folded up to its `submitted` */
};

static const struct entry *tail_entry(const struct ledger *ledger, int64_t seq)
{
    const struct entry *entry = entry_queue_find(&ledger->tail, seq);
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

void intake_update_cost(struct ledger *ledger)
{
    int64_t cost = stream_cost(ledger->end.offset) - stream_cost(ledger->folded_bytes) +
                   (ledger->end.seq - ledger->folded) * 2 * ROW_SIZE;
    cost = ledger->deleted ? 0 : cost;
    ledger->store->fold_cost += cost - ledger->fold_cost;
    ledger->fold_cost = cost;
}

/* Returns the first entry that this does not complete. */
static int64_t fold_data(struct ledger *ledger, int64_t end_offset)
{
    struct write_batch *batch = store_batch(ledger->store);
    /* A last block that holds nothing but trimmed bytes may be gone. */
    int64_t zeros =
        ledger->first_offset >= ledger->folded_bytes ? ledger->folded_bytes % FOUR_PAGES : 0;
    write_batch_extend(batch, TABLE_DATA, ledger->id, ledger->folded_bytes - zeros);
    if (zeros > 0)
        memset(write_batch_reserve(batch, zeros), 0, zeros);

    int64_t seq = ledger->folded;
    while (ledger->folded_bytes < end_offset) {
        const struct entry *entry = tail_entry(ledger, seq);
        int64_t size = min(end_of(entry), end_offset) - ledger->folded_bytes;
        write_batch_share(batch,
                          slice_part(entry->data, ledger->folded_bytes - entry->info.offset, size));
        ledger->folded_bytes += size;
        seq += ledger->folded_bytes == end_of(entry);
    }
    return seq;
}

/* On a full disk, a ledger that is trimmed to its end is folded without its bytes. */
static bool needs_rows_only(struct ledger *ledger)
{
    return ledger->first == ledger->end.seq && store_is_full(ledger->store);
}

/* Writes the data up to `end_offset`, and the rows of the entries that this completes. Returns
 * about what that costs the commit. */
static int64_t fold(struct ledger *ledger, int64_t end_offset)
{
    struct write_batch *batch = store_batch(ledger->store);
    int64_t cost = end_offset - ledger->folded_bytes + FOUR_PAGES;
    int64_t seq = ledger->end.seq;
    if (needs_rows_only(ledger))
        ledger->folded_bytes = ledger->end.offset;
    else
        seq = fold_data(ledger, end_offset);

    write_batch_extend(batch, TABLE_INDEX, ledger->id, ledger->folded * ROW_SIZE);
    uint8_t *row = write_batch_reserve(batch, (seq - ledger->folded) * ROW_SIZE);
    for (; ledger->folded < seq; ledger->folded++, row += ROW_SIZE)
        row_encode(ledger->id, ledger->folded, &tail_entry(ledger, ledger->folded)->info, row);
    intake_update_cost(ledger);
    reclaim_if_due(ledger);
    return cost;
}

/* Folding that can wait never takes the last of the disk. The entries are as safe in the intake. */
static bool has_room_to_fold(struct ledger *ledger)
{
    return room_for_folding(ledger->store) >= ledger->fold_cost + FOUR_PAGES ||
           needs_rows_only(ledger);
}

/* Stops at the last whole block, which spares rewriting a partial one next time, unless that
 * would send a large entry through the intake. */
static int64_t fold_end(const struct ledger *ledger)
{
    int64_t whole_blocks = ledger->end.offset - ledger->end.offset % FOUR_PAGES;
    int64_t seq = ledger->end.seq - 1;
    while (seq > ledger->submitted && tail_entry(ledger, seq)->info.offset > whole_blocks)
        seq--;
    return tail_entry(ledger, seq)->info.size > FOUR_PAGES ? ledger->end.offset : whole_blocks;
}

static void note_progress(struct ledger *ledger)
{
    vec_push(&ledger->store->filling->progress,
             (struct progress){ledger->id, ledger->end.seq, ledger->folded});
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
    vec_free(&record->ledgers);
    free(record);
}

/* A ledger that has entries only in this record, or NULL if there is none. */
static struct ledger *next_to_fold(struct store *store, struct intake_record *record)
{
    for (; record->ledgers.count > 0; record->ledgers.count--) {
        const struct progress *needed = vec_last(&record->ledgers);
        struct ledger *ledger = ledger_find(store, needed->ledger_id);
        if (ledger && ledger->folded < needed->submitted)
            return ledger;
    }
    return NULL;
}

bool intake_can_drain(struct store *store)
{
    struct intake_record *oldest = list_first(&store->intake, struct intake_record, link);
    struct ledger *ledger = oldest ? next_to_fold(store, oldest) : NULL;
    return oldest && (!ledger || has_room_to_fold(ledger));
}

/* Folds what keeps the oldest records alive for too long, and deletes those that are dead. */
static void retire_records(struct store *store, int64_t budget)
{
    list_each(struct intake_record, record, &store->intake, link) {
        bool overdue = store->draining || store->intake_bytes > MOST_INTAKE_BYTES ||
                       store->env->now_ms - record->written_ms > MOST_INTAKE_AGE_MS;
        for (struct ledger *ledger; (ledger = next_to_fold(store, record));) {
            if (!overdue || (budget <= 0 && store->intake_bytes <= 2 * MOST_INTAKE_BYTES) ||
                !has_room_to_fold(ledger))
                return;
            budget -= fold(ledger, ledger->end.offset);
            note_progress(ledger);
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
    list_each(struct ledger, ledger, &store->unsubmitted, unsubmitted) {
        if (ledger->folded == ledger->end.seq)
            continue;
        if (!record) {
            record = record_new(store, store->last_intake + 1);
            write_batch_extend(batch, TABLE_INTAKE, record->number, 0);
            head = write_batch_reserve(batch, INTAKE_HEAD);
        }
        for (int64_t seq = max(ledger->submitted, ledger->folded); seq < ledger->end.seq; seq++) {
            const struct entry *entry = tail_entry(ledger, seq);
            uint8_t *at = write_batch_reserve(batch, INTAKE_ENTRY_HEAD);
            bytes_put(&at, ledger->id, 8);
            bytes_put(&at, seq, 8);
            row_encode(ledger->id, seq, &entry->info, at);
            write_batch_share(batch, entry->data);
            record->size += INTAKE_ENTRY_HEAD + entry->info.size;
        }
        vec_push(&record->ledgers, (struct progress){ledger->id, ledger->end.seq, 0});
    }
    if (record) {
        bytes_put(&head, record->size, INTAKE_HEAD);
        store->intake_bytes += record->size;
    }
}

void intake_fill_commit(struct store *store)
{
    /* With a budget, ledgers that fill at the same pace do not all fold in the same commit. */
    int64_t budget = SPARE_FOLD_BUDGET + 2 * store->filling->appended_bytes;
    int64_t left = budget;
    list_each(struct ledger, ledger, &store->unsubmitted, unsubmitted) {
        int64_t waiting = ledger->end.offset - ledger->folded_bytes;
        int64_t fresh = ledger_bytes_from(ledger, ledger->submitted);
        if (fresh >= FOLD_FROM || (waiting >= FOLD_FROM && left > 0 && has_room_to_fold(ledger)))
            left -= fold(ledger, fold_end(ledger));
    }
    retire_records(store, budget);
    write_record(store);

    for (struct ledger *ledger;
         (ledger = list_pop(&store->unsubmitted, struct ledger, unsubmitted));) {
        ledger->submitted = ledger->end.seq;
        note_progress(ledger);
    }
    /* On a full disk, entries do not stay in two places. */
    store->draining = (store->draining || store_is_full(store)) && intake_can_drain(store);
}

bool ledger_settle(struct ledger *ledger, int64_t seq)
{
    ledger->store->draining |= seq > ledger->folded;
    return seq <= ledger->durably_folded;
}

/* Replays the entry at `*offset`, and steps past it. */
static bool replay_entry(struct store *store, struct intake_record *record, int64_t *offset)
{
    uint8_t head[INTAKE_ENTRY_HEAD];
    if (!db_read(store->view, TABLE_INTAKE, record->number, *offset, INTAKE_ENTRY_HEAD, head))
        return false;
    int64_t ledger_id;
    struct entry entry;
    if (!intake_head_take(head, &ledger_id, &entry) || ledger_id > store->header.last_id)
        return false;
    int64_t data_offset = *offset + INTAKE_ENTRY_HEAD;
    *offset = data_offset + entry.info.size;

    struct ledger *ledger = ledger_find(store, ledger_id);
    if (!ledger || entry.seq < ledger->folded)
        return true;
    struct buffer *data = buffer_new(entry.info.size);
    entry.data = slice_of_buffer(data, entry.info.size);
    if (entry.seq != ledger->end.seq ||
        !db_read(store->view, TABLE_INTAKE, record->number, data_offset, data->capacity,
                 data->bytes) ||
        !entry_is_sound(&entry)) {
        buffer_release(data);
        return false;
    }
    ledger_push(ledger, &entry);
    ledger->committed = ledger->submitted = ledger->end.seq;
    if (record->ledgers.count == 0 || vec_last(&record->ledgers)->ledger_id != ledger_id)
        vec_push(&record->ledgers, (struct progress){.ledger_id = ledger_id});
    vec_last(&record->ledgers)->submitted = ledger->end.seq;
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
