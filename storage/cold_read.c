/* Reading entries that have left memory. A mapped read can block, so a worker does it. Entries
 * never change, so a seek or a rewind in the meantime cannot make the result wrong. */
#include "storage/internal.h"

#include "base/log.h"

#define MOST_BYTES MIB
#define RETRY_DAMAGE_MS SECONDS(30)

struct cold_read {
    struct job job;
    struct cursor *cursor; /* NULL once nobody wants the result */
    struct timer retry;

    /* The worker's: it reads from `from`, at most up to `to`, and stops in front of damage. */
    struct db *db;
    int64_t ledger_id, from, to;
    struct entry_queue entries;
};

static void read_entries(struct cold_read *read, struct db_view *view)
{
    struct slice page = {0};
    struct entry entry = {.seq = read->from};
    for (; entry.seq < read->to && read->entries.memory < MOST_BYTES &&
           index_read(view, read->ledger_id, entry.seq, &entry.info);
         entry.seq++) {
        entry.data =
            slice_allocate(&page, entry.info.size, entry.info.size * (read->to - entry.seq));
        if (!db_read(view, TABLE_DATA, read->ledger_id, entry.info.offset, entry.info.size,
                     (uint8_t *)entry.data.data) ||
            !entry_is_sound(&entry)) {
            slice_release(entry.data);
            break;
        }
        entry_queue_push(&read->entries, &entry);
    }
    slice_release(page);
}

static void cold_read_run(struct job *job)
{
    struct cold_read *read = container_of(job, struct cold_read, job);
    struct db_view *view = db_view_new(read->db);
    read_entries(read, view);
    db_view_free(view);
}

static void finish(struct cold_read *read)
{
    struct cursor *cursor = read->cursor;
    if (cursor)
        cache_set_window(cursor, read->entries);
    else
        entry_queue_clear(&read->entries);
    free(read);
    if (cursor) {
        cursor->reading = NULL;
        store_note_activity(cursor->ledger->store);
        cursor->on_readable(cursor->owner);
    }
}

static void on_retry(struct timer *timer)
{
    finish(container_of(timer, struct cold_read, retry));
}

static void cold_read_done(struct job *job)
{
    struct cold_read *read = container_of(job, struct cold_read, job);
    /* Entries that were trimmed meanwhile are missing for a good reason. */
    if (!read->cursor || read->entries.memory > 0 || read->from < read->cursor->ledger->first) {
        finish(read);
        return;
    }
    const struct ledger *ledger = read->cursor->ledger;
    struct position position = ledger_position(ledger, read->from);
    log_error("%s is damaged: message %" PRId64 ":%" PRId64 " of %s is missing or does not match "
              "its checksum. Delivery stops there until the subscription is moved past it",
              db_path(read->db), position.ledger_id, position.entry_id, ledger->name);
    timer_start(ledger->store->env, &read->retry, RETRY_DAMAGE_MS);
}

void cursor_fetch(struct cursor *cursor, int64_t from, int64_t to)
{
    if (cursor->reading)
        return;
    struct ledger *ledger = cursor->ledger;
    cursor->reading = allocate(sizeof(*cursor->reading));
    *cursor->reading = (struct cold_read){
        .job = {.run = cold_read_run, .done = cold_read_done},
        .cursor = cursor,
        .retry.fire = on_retry,
        .db = ledger->store->db,
        .ledger_id = ledger->id,
        .from = from,
        .to = min(to, ledger->durably_folded),
    };
    ledger->store->env->submit(ledger->store->env, LANE_WORKERS, &cursor->reading->job);
}

void cold_read_abandon(struct cursor *cursor)
{
    struct cold_read *read = cursor->reading;
    if (!read)
        return;
    cursor->reading = NULL;
    read->cursor = NULL;
    if (timer_is_running(&read->retry)) {
        timer_stop(cursor->ledger->store->env, &read->retry);
        finish(read);
    }
}
