/* Cursors on disk. Only the chunks and batches that changed are written, so that one
 * acknowledgement does not rewrite every hole. */
#include "storage/internal.h"

#include "base/bytes.h"

/* An acknowledgement without a receipt is promised within a second; the commit needs the rest. */
#define SAVE_WITHIN_MS 250

#define WORD_SIZE 8

void cursor_changed(struct cursor *cursor)
{
    struct store *store = cursor->ml->store;
    if (cursor->id == 0 || list_is_linked(&cursor->unsaved))
        return;
    list_push(&store->unsaved, &cursor->unsaved);
    timer_start_within(store->env, &store->save, SAVE_WITHIN_MS);
}

void cursor_save(struct cursor *cursor)
{
    if (list_is_linked(&cursor->unsaved))
        list_move_to_end(&cursor->ml->store->saving, &cursor->unsaved);
}

static void forget_settled(struct cursor *cursor)
{
    seqset_remove_below(&cursor->dirty_chunks, cursor->floor / SEQSET_CHUNK_BITS);
    seqset_remove_below(&cursor->dirty_batches, cursor->floor);
}

enum err cursor_check_room(struct cursor *cursor, struct error *error)
{
    forget_settled(cursor);
    int64_t cost =
        cursor->dirty_chunks.count * record_cost(SEQSET_CHUNK_BITS / 8) +
        cursor->dirty_batches.count * record_cost((int64_t)cursor->widest_ack_set * WORD_SIZE);
    if (cost > 0 && cost > store_room(cursor->ml->store, DISK_FOR_ACKS))
        return error_set(error, ERR_DISK_FULL,
                         "The broker's disk has room only for acknowledgements that are in order");
    return OK;
}

void cursor_save_whole(struct cursor *cursor)
{
    if (list_is_linked(&cursor->postponed))
        cursor_changed(cursor);
    cursor->must_save_whole = list_is_linked(&cursor->unsaved);
    cursor_save(cursor);
}

void cursors_retry_postponed(struct store *store)
{
    if (list_is_empty(&store->postponed) || store_room(store, DISK_FOR_ACKS) < 0)
        return;
    list_each(struct cursor, cursor, &store->postponed, postponed)
        cursor_changed(cursor);
}

void cursors_save_all(struct store *store)
{
    list_each(struct cursor, cursor, &store->unsaved, unsaved)
        cursor_save(cursor);
}

void cursor_erase_details(struct cursor *cursor, int64_t before)
{
    if (cursor->id == 0)
        return;
    struct write_batch *batch = store_batch(cursor->ml->store);
    write_batch_delete_range(batch, (struct key){TABLE_ACKS, cursor->id, 0},
                             before / SEQSET_CHUNK_BITS);
    write_batch_delete_range(batch, (struct key){TABLE_BATCH_ACKS, cursor->id, 0}, before);
}

static void put_words(struct write_batch *batch, struct key key, const uint64_t *words,
                      size_t count)
{
    uint8_t *at = write_batch_put(batch, key, count * WORD_SIZE);
    for (size_t i = 0; i < count; i++)
        bytes_put(&at, words[i], WORD_SIZE);
}

static void write_chunk(struct write_batch *batch, const struct cursor *cursor, int64_t number)
{
    uint64_t words[SEQSET_CHUNK_WORDS];
    seqset_export(&cursor->acked, number, words);
    put_words(batch, (struct key){TABLE_ACKS, cursor->id, number}, words, LENGTH(words));
}

static void write_ack_set(struct write_batch *batch, const struct cursor *cursor, int64_t seq)
{
    const struct ack_set *set = cursor_ack_set(cursor, seq);
    struct key key = {TABLE_BATCH_ACKS, cursor->id, seq};
    if (set)
        put_words(batch, key, (const uint64_t *)set->words, set->word_count);
    else
        write_batch_delete(batch, key);
}

/* Returns false if the disk has no room for all of `dirty`. The rest then stay in it. */
static bool write_dirty(struct cursor *cursor, struct seqset *dirty,
                        void (*write)(struct write_batch *, const struct cursor *, int64_t))
{
    struct store *store = cursor->ml->store;
    seqset_each(member, dirty) {
        if (!cursor->must_save_whole && store_room(store, DISK_FOR_ACKS) < 0) {
            seqset_remove_below(dirty, member);
            return false;
        }
        write(store_batch(store), cursor, member);
    }
    seqset_clear(dirty);
    return true;
}

static void write_cursor(struct write_batch *batch, struct cursor *cursor)
{
    put_words(batch, (struct key){TABLE_CURSORS, cursor->ml->id, cursor->id},
              &(uint64_t){cursor->floor}, 1);
    cursor_erase_details(cursor, cursor->floor);
    forget_settled(cursor);
    /* A batch's own record goes only once a chunk says that all of it is acknowledged. */
    if (write_dirty(cursor, &cursor->dirty_chunks, write_chunk) &&
        write_dirty(cursor, &cursor->dirty_batches, write_ack_set))
        list_remove(&cursor->postponed);
    else
        list_push(&cursor->ml->store->postponed, &cursor->postponed);
    cursor->must_save_whole = false;
}

void cursors_fill_commit(struct store *store)
{
    for (struct cursor *cursor; (cursor = list_pop(&store->saving, struct cursor, unsaved));)
        write_cursor(store_batch(store), cursor);
}

static enum err load_chunk(void *context, int64_t number, struct slice value, struct error *error)
{
    struct cursor *cursor = context;
    uint64_t words[SEQSET_CHUNK_WORDS];
    if (value.size < sizeof(words))
        return record_too_short(error);
    for (size_t i = 0; i < LENGTH(words); i++)
        words[i] = bytes_take(&value.data, WORD_SIZE);
    seqset_import(&cursor->acked, number, words);
    return OK;
}

static enum err load_ack_set(void *context, int64_t seq, struct slice value,
                             UNUSED struct error *error)
{
    if (cursor_is_acked(context, seq))
        return OK;
    struct ack_set *set = allocate(sizeof(*set) + value.size);
    *set = (struct ack_set){.word_count = value.size / WORD_SIZE};
    for (size_t i = 0; i < set->word_count; i++) {
        set->words[i] = (int64_t)bytes_take(&value.data, WORD_SIZE);
        set->unacked += __builtin_popcountll(set->words[i]);
    }
    cursor_put_ack_set(context, seq, set);
    return OK;
}

static enum err load_cursor(void *context, int64_t id, struct slice value, struct error *error)
{
    struct managed_ledger *ml = context;
    if (value.size < WORD_SIZE)
        return record_too_short(error);
    struct cursor *cursor = cursor_new(ml, id, bytes_peek(value.data, WORD_SIZE));
    if (has_lost_records(ml->store, ml->id) || has_lost_records(ml->store, id))
        return OK;
    if (cursor->floor > ml->committed)
        return error_set(error, ERR_STORAGE, "Cursor %" PRId64 " is beyond its ledger's end", id);
    TRY(replay_each_record(ml->store, TABLE_ACKS, id, load_chunk, cursor, error));
    TRY(replay_each_record(ml->store, TABLE_BATCH_ACKS, id, load_ack_set, cursor, error));
    /* The floor's own chunk is not rewritten as the floor moves through it. */
    seqset_remove_below(&cursor->acked, cursor->floor);
    /* A trim may have been committed ahead of the acknowledgements that allowed it. */
    cursor_ack_before(cursor, ml->first.seq);
    return OK;
}

enum err cursors_load(struct managed_ledger *ml, struct error *error)
{
    return replay_each_record(ml->store, TABLE_CURSORS, ml->id, load_cursor, ml, error);
}
