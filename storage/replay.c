/* What a start takes from a journal that was not closed. It writes nothing to LMDB, so a full disk
 * does not hold it up: changes are read on top of the records there, and entries stay in the
 * journal.
 */
#include "storage/internal.h"

#include "base/log.h"
#include "storage/lmdb/scan.h"

/* Records */

struct merge {
    const struct overlay_group *group;
    size_t next;
    enum err (*visit)(void *context, int64_t minor, struct slice value, struct error *error);
    void *context;
};

static enum err visit_changed(struct merge *merge, int64_t before, struct error *error)
{
    for (; merge->next < merge->group->items.count; merge->next++) {
        const struct overlay_item *item = &merge->group->items.items[merge->next];
        if (item->minor >= before)
            break;
        if (item->value.data)
            TRY(merge->visit(merge->context, item->minor, item->value, error));
    }
    return OK;
}

static enum err visit_stored(void *context, int64_t minor, struct slice value, struct error *error)
{
    struct merge *merge = context;
    TRY(visit_changed(merge, minor, error));
    return overlay_hides(merge->group, minor) ? OK
                                              : merge->visit(merge->context, minor, value, error);
}

enum err replay_each_record(struct store *store, enum table table, int64_t major,
                            enum err (*visit)(void *context, int64_t minor, struct slice value,
                                              struct error *error),
                            void *context, struct error *error)
{
    struct merge merge = {overlay_find(&store->overlay, table, major), 0, visit, context};
    if (!merge.group)
        return db_each_record(store->view, table, major, visit, context, error);
    TRY(db_each_record(store->view, table, major, visit_stored, &merge, error));
    return visit_changed(&merge, INT64_MAX, error);
}

/* The journal */

static enum err damaged_record(const struct store *store, const struct journal_record *record,
                               struct error *error)
{
    error_format(error, ERR_STORAGE, "The record at byte %" PRId64 " does not match its checksum",
                 journal_disk_size(record->offset));
    return damage_error(journal_path(store->journal->file), error->message, error);
}

/* A store that is loaded again may have its journal open already. */
static enum err open_journal(struct store *store, int64_t salt, struct error *error)
{
    struct journal *file = NULL;
    enum err err = store->journal ? OK : journal_open(store->folder, salt, true, &file, error);
    if (err == ERR_NOT_FOUND)
        return damage_error(db_path(store->db), JOURNAL_IS_MISSING, error);
    if (!err)
        journaling_adopt(store, file, JOURNAL_OPEN);
    return err;
}

enum err replay_changes(struct store *store, struct journal_scan *scan, struct error *error)
{
    if (scan->mark.salt == 0) {
        store->journal_is_left = db_is_pinned(store->db);
        if (store->folder && !store->journal_is_left)
            (store->journal ? journal_remove : journal_set_aside)(store->folder);
        journaling_forget(store);
        return OK;
    }
    TRY(open_journal(store, scan->mark.salt, error));
    const struct journal *file = store->journal->file;
    struct error damage = {0};
    scan->on_damage = scan_keep_first;
    scan->context = &damage;
    journal_scan(file, scan);
    if (damage.code)
        return damage_error(journal_path(file), damage.message, error);

    vec_each(record, &scan->records)
        if (record->position >= scan->mark.end &&
            !commit_record_read_changes(file, record, &store->pending))
            return damaged_record(store, record, error);
    overlay_add(&store->overlay, &store->pending);
    return OK;
}

struct replay {
    struct store *store;
    const struct journal_record *record;
    int64_t lacking; /* a managed ledger whose entries do not follow on, or 0 */
};

static void replay_entry(void *context, const struct run *run, const struct entry *entry,
                         int64_t at)
{
    struct replay *replay = context;
    struct managed_ledger *ml = managed_ledger_find(replay->store, run->ml_id);
    if (!ml || entry->seq < ml->submitted)
        return;
    if (entry->seq > ml->submitted && has_lost_records(ml->store, ml->id)) {
        /* The entries in between were trimmed, as the lost record of its start would have said. */
        if (entry->info.size == 0)
            return;
        ml->first = (struct mark){entry->seq, entry->info.offset, entry->info.messages_before};
        ml->submitted = entry->seq;
        unfolded_drop_before(ml, entry->seq);
    } else if (entry->seq > ml->submitted) {
        replay->lacking = ml->id;
        return;
    }
    unfolded_push(ml, entry, replay->record->position + at);
    ml->committed = ++ml->submitted;
    ml->end = run->end;
    ml->last_stored_ms = max(ml->last_stored_ms, entry->info.stored_ms);
    ml->last_publish_ms = max(ml->last_publish_ms, entry->info.publish_ms);
    fold_update_cost(ml);
}

enum err replay_entries(struct store *store, const struct journal_scan *scan, struct error *error)
{
    if (!store->journal)
        return OK;
    struct journal *file = store->journal->file;
    struct replay replay = {.store = store};
    vec_each(record, &scan->records) {
        replay.record = record;
        if (!commit_record_each_entry(file, record, replay_entry, &replay))
            return damaged_record(store, record, error);
    }
    if (replay.lacking) {
        error_format(error, ERR_STORAGE, "Managed ledger %" PRId64 " lacks entries",
                     replay.lacking);
        return damage_error(db_path(store->db), error->message, error);
    }

    ring_load(&store->ring, scan, store->env->now_ms);
    if (!db_is_pinned(store->db))
        ring_release(&store->ring);
    store->confirmed_end = store->ring.end;
    if (scan->torn.size > 0 && scan->torn.position < scan->before)
        log_warn("The last write to %s was not finished, and is undone. That is right after a loss "
                 "of power or a crash, since it was never confirmed",
                 journal_path(file));
    return journal_settle(file, scan, error);
}
