/* Reading entries that have left memory. A read can block, so a worker does it. Entries
 * never change, so a seek or a rewind in the meantime cannot make the result wrong.
 *
 * Subscriptions of one topic tend to move together, so a cursor first looks at what its neighbours
 * have read or are reading. Offloaded entries come in larger pieces, and the next piece is asked
 * for along with each. */
#include "storage/internal.h"

#include "base/log.h"
#include "storage/object.h"

#define MOST_BYTES MIB
#define MOST_NEIGHBOURS 64
#define RETRY_DAMAGE_MS SECONDS(30)

#define MOST_REMOTE_BYTES (8 * MIB)
#define MOST_REMOTE_ENTRIES 32768
#define MOST_READS_AHEAD 8
#define RETRY_REMOTE_MS SECONDS(1)

struct cold_read {
    struct job job;
    struct cursor *cursor; /* NULL once nobody wants the result */
    bool working;
    int64_t wanted; /* beyond `from` if it was started ahead, and the cursor has come to it since */
    int64_t started_us, took_us;
    struct timer finish;
    struct list followers, following; /* reads that only wait for this one's entries */

    /* These fields are the worker's. It reads from `from` up to `to`, and stops at damage. */
    struct store *store;
    int64_t ml_id, from, to;
    struct object object;           /* if it has a bucket */
    struct shared_journal *journal; /* if they are unfolded */
    VEC(struct unfolded) rows;      /* of those, with their offsets for positions */
    struct entry_queue entries;
    char *failure;
};

static bool read_row(const struct cold_read *read, struct db_view *view, struct entry *entry)
{
    if (!read->journal)
        return index_read(view, read->ml_id, entry->seq, &entry->info);
    entry->info = read->rows.items[entry->seq - read->from].info;
    return entry->info.size > 0;
}

static bool read_bytes(const struct cold_read *read, struct db_view *view,
                       const struct entry *entry)
{
    uint8_t *out = (uint8_t *)entry->data.data;
    if (!read->journal)
        return db_read(view, TABLE_DATA, read->ml_id, entry->info.offset, entry->info.size, out);
    return journal_read(read->journal->file, read->rows.items[entry->seq - read->from].position,
                        entry->info.size, out);
}

static void read_entries(struct cold_read *read, struct db_view *view)
{
    struct slice page = {0};
    struct entry entry = {.seq = read->from};
    for (;
         entry.seq < read->to && read->entries.memory < MOST_BYTES && read_row(read, view, &entry);
         entry.seq++) {
        entry.data =
            slice_allocate(&page, entry.info.size, entry.info.size * (read->to - entry.seq));
        if (!read_bytes(read, view, &entry) || !entry_is_sound(&entry)) {
            slice_release(entry.data);
            break;
        }
        entry_queue_push(&read->entries, &entry);
    }
    slice_release(page);
}

static void run(struct job *job)
{
    struct cold_read *read = container_of(job, struct cold_read, job);
    struct error error;
    if (!read->object.bucket) {
        struct db_view *view = db_view_new(read->store->db);
        read_entries(read, view);
        db_view_free(view);
        if (read->journal)
            journal_spare_the_cache(read->journal->file, read->entries.memory);
    } else if (object_read(read->store, &read->object, read->from, read->to, &read->entries,
                           &error) != OK) {
        read->failure = text_copy(error.message);
    }
}

static void read_free(struct cold_read *read)
{
    timer_stop(read->store->env, &read->finish);
    list_remove(&read->following);
    entry_queue_clear(&read->entries);
    bucket_release(read->object.bucket);
    journaling_release(read->store, read->journal);
    vec_free(&read->rows);
    free(read->failure);
    free(read);
}

static void finish(struct timer *timer)
{
    struct cold_read *read = container_of(timer, struct cold_read, finish);
    struct cursor *cursor = read->cursor;
    cache_set_window(cursor, read->entries);
    read->entries = (struct entry_queue){0};
    read_free(read);
    cursor->reading = NULL;
    store_note_activity(cursor->ml->store);
    cursor->on_readable(cursor->owner);
}

static int64_t bytes_of(const struct entry_queue *entries)
{
    int64_t bytes = 0;
    vec_each(entry, &entries->slots)
        bytes += entry->info.size;
    return bytes;
}

/* Notes how the read went, and returns how long its cursor should wait before it hears. */
static int64_t report(struct cold_read *read)
{
    struct cursor *cursor = read->cursor;
    struct managed_ledger *ml = cursor->ml;
    bool remote = read->object.bucket;
    free(cursor->failure);
    cursor->failure = NULL;
    /* Entries that were trimmed, folded or offloaded meanwhile are missing for a good reason. */
    int64_t moved_end = read->journal                  ? ml->durably_folded
                        : remote || !ml->config.remote ? 0
                                                       : ml->local_first;
    if (read->entries.memory == 0 && read->wanted == read->from &&
        read->from >= max(ml->first.seq, moved_end)) {
        struct position position = managed_ledger_position(ml, read->from);
        cursor->failure = text_format(
            "Cannot read message %s of %s. %s", text_of_position(position).text, ml->config.name,
            remote ? read->failure : "It is missing or does not match its checksum");
    }
    if (remote && ml->config.remote)
        ml->config.remote->on_read(ml->config.remote, cursor->failure, bytes_of(&read->entries),
                                   read->took_us);
    else if (cursor->failure)
        log_error("%s is damaged. %s. Delivery stops there until the subscription is moved past "
                  "it. " RECOVERY_ADVICE,
                  read->journal ? journal_path(read->journal->file) : db_path(read->store->db),
                  cursor->failure);
    return !cursor->failure || cursor->impatient ? 0 : remote ? RETRY_REMOTE_MS : RETRY_DAMAGE_MS;
}

/* Gives the read its share of entries that another has brought. If that is none, its cursor asks
 * again. */
static void borrow(struct cold_read *read, const struct entry_queue *entries)
{
    const struct entry *entry;
    for (int64_t seq = read->from; seq < read->to && (entry = entry_queue_find(entries, seq));
         seq++) {
        slice_share(entry->data);
        entry_queue_push(&read->entries, entry);
    }
    free(read->cursor->failure);
    read->cursor->failure = NULL;
    timer_start(read->store->env, &read->finish, 0);
}

static void done(struct job *job)
{
    struct cold_read *read = container_of(job, struct cold_read, job);
    read->working = false;
    read->took_us = env_now_us(read->store->env) - read->started_us;
    for (struct cold_read *follower;
         (follower = list_pop(&read->followers, struct cold_read, following));)
        borrow(follower, &read->entries);
    if (!read->cursor) {
        read_free(read);
        return;
    }
    if (read == read->cursor->ahead)
        return;
    int64_t pause_ms = report(read);
    if (pause_ms > 0)
        timer_start(read->store->env, &read->finish, pause_ms);
    else
        finish(&read->finish);
}

static struct cold_read *read_new(struct cursor *cursor, int64_t from, int64_t to)
{
    struct cold_read *read = allocate(sizeof(*read));
    *read = (struct cold_read){
        .job = {.run = run, .done = done},
        .cursor = cursor,
        .wanted = from,
        .finish.fire = finish,
        .store = cursor->ml->store,
        .ml_id = cursor->ml->id,
        .from = from,
        .to = to,
    };
    list_init(&read->followers);
    return read;
}

/* Returns a read that needs no job, or NULL if no neighbour can help. */
static struct cold_read *join_neighbour(struct cursor *cursor, int64_t from, int64_t to)
{
    int asked = 0;
    list_each(struct cursor, other, &cursor->ml->cursors, link) {
        struct cold_read *leader = other->reading;
        bool has = entry_queue_find(&other->window, from);
        if (has || (leader && leader->working && leader->from == from)) {
            struct cold_read *read = read_new(cursor, from, to);
            if (has)
                borrow(read, &other->window);
            else
                list_push(&leader->followers, &read->following);
            return read;
        }
        if (++asked == MOST_NEIGHBOURS)
            break;
    }
    return NULL;
}

static void aim_at_journal(struct cold_read *read, const struct managed_ledger *ml, int64_t to)
{
    read->journal = ml->store->journal;
    read->journal->references++;
    read->to = read->from;
    for (int64_t size = 0; read->to < to && size < MOST_BYTES; read->to++) {
        struct unfolded row = *unfolded_find(ml, read->to);
        row.position = ring_offset(&ml->store->ring, row.position);
        vec_push(&read->rows, row);
        size += row.info.size + ROW_SIZE;
    }
}

static struct cold_read *start(struct cursor *cursor, int64_t from, int64_t to)
{
    struct managed_ledger *ml = cursor->ml;
    const struct object *object = from < ml->local_first && ml->config.remote
                                      ? ml->config.remote->find(ml->config.remote, from)
                                      : NULL;
    struct cold_read *read = read_new(cursor, from, min(to, ml->durably_folded));
    read->working = true;
    read->started_us = env_now_us(ml->store->env);
    if (object) {
        int64_t far = managed_ledger_search(ml, from, BY_OFFSET,
                                            managed_ledger_offset(ml, from) + MOST_REMOTE_BYTES);
        read->object = *object;
        read->to = to == from + 1 ? to : min(min(far, from + MOST_REMOTE_ENTRIES), object->end);
        bucket_share(object->bucket);
    } else if (unfolded_find(ml, from)) {
        aim_at_journal(read, ml, min(to, ml->committed));
    }
    ml->store->env->submit(ml->store->env, object ? LANE_REMOTE : LANE_WORKERS, &read->job);
    return read;
}

void cursor_fetch(struct cursor *cursor, int64_t from, int64_t to)
{
    struct store *store = cursor->ml->store;
    struct cold_read *read = cursor->ahead;
    if (cursor->reading)
        return;
    if (read && from >= read->from && from < read->to &&
        (read->working || entry_queue_find(&read->entries, from))) {
        cursor->ahead = NULL;
        store->reads_ahead--;
        read->wanted = from;
        if (!read->working)
            timer_start(store->env, &read->finish, report(read));
    } else {
        cold_read_abandon_ahead(cursor);
        read = (from >= cursor->ml->local_first ? join_neighbour(cursor, from, to) : NULL)
                   ?: start(cursor, from, to);
    }
    cursor->reading = read;
    if (read->object.bucket && to > from + 1 && read->to < cursor->ml->local_first &&
        store->reads_ahead < MOST_READS_AHEAD && !cursor->failure) {
        cursor->ahead = start(cursor, read->to, SEQ_NONE);
        store->reads_ahead++;
    }
}

static void abandon(struct cold_read **slot)
{
    struct cold_read *read = *slot;
    *slot = NULL;
    if (read && read->working)
        read->cursor = NULL;
    else if (read)
        read_free(read);
}

void cold_read_abandon_ahead(struct cursor *cursor)
{
    cursor->ml->store->reads_ahead -= cursor->ahead != NULL;
    abandon(&cursor->ahead);
}

void cold_read_abandon(struct cursor *cursor)
{
    cold_read_abandon_ahead(cursor);
    abandon(&cursor->reading);
}
