#include "broker/compaction/compaction.h"

#include "broker/compaction/compacted_view.h"
#include "broker/compaction/compactor.h"

#define LOT_BYTES MIB
#define LOT_ENTRIES 4096
#define MOST_UNCOMMITTED (8 * MIB)
#define ENTRY_OVERHEAD 128

/* A run by threshold waits this many times as long as the last one took, and at least a second. */
#define REST_FACTOR 4
#define RETRY_MS MINUTES(1)

struct compaction_run {
    struct job job;
    struct compaction *compaction; /* NULL once abandoned */
    bool working;                  /* the worker has everything from `copying` on */
    int64_t started_ms;
    int64_t from, horizon; /* the part of the topic's own managed ledger */

    struct cursor *cursor; /* on the managed ledger that is being read */
    int64_t next;
    struct managed_ledger *target;
    int32_t last_member;

    bool copying, ending; /* in the second pass; with its last lot */
    struct compactor compactor;
    VEC(struct entry) lot; /* each under its original seq, with a reference */
    VEC(struct compactor_choice) results;
};

void compaction_init(struct compaction *compaction, struct env *env,
                     const struct txn_buffer *source, void (*on_progress)(void *owner), void *owner)
{
    *compaction = (struct compaction){
        .env = env, .source = source, .on_progress = on_progress, .owner = owner};
    list_init(&compaction->views);
}

static struct store *store_of(const struct compaction *compaction)
{
    return managed_ledger_store(compaction->source->ml);
}

/* The first of the topic's own entries that has not been compacted. */
static int64_t backlog_start(const struct compaction *compaction)
{
    return max(compaction->kept.horizon, managed_ledger_first(compaction->source->ml));
}

int64_t compaction_backlog_bytes(const struct compaction *compaction)
{
    struct managed_ledger *ml = compaction->source->ml;
    int64_t from = backlog_start(compaction), end = txn_buffer_read_end(compaction->source);
    return end > from ? managed_ledger_offset(ml, end) - managed_ledger_offset(ml, from) : 0;
}

static void drop_lot(struct compaction_run *run)
{
    vec_each(entry, &run->lot)
        slice_release(entry->data);
    vec_each(result, &run->results)
        slice_release(result->rewritten);
    run->lot.count = run->results.count = 0;
}

static void run_free(struct compaction_run *run)
{
    drop_lot(run);
    vec_free(&run->lot);
    vec_free(&run->results);
    compactor_clear(&run->compactor);
    free(run);
}

static void work(struct job *job)
{
    struct compaction_run *run = container_of(job, struct compaction_run, job);
    vec_each(entry, &run->lot) {
        if (run->copying)
            vec_push(&run->results, compactor_select(&run->compactor, entry));
        else
            compactor_note(&run->compactor, entry);
    }
    if (run->ending)
        compactor_clear(&run->compactor);
}

static void on_worked(struct job *job)
{
    struct compaction_run *run = container_of(job, struct compaction_run, job);
    run->working = false;
    if (run->compaction)
        run->compaction->on_progress(run->compaction->owner);
    else
        run_free(run);
}

/* Reading */

static void read_from(struct compaction_run *run, struct managed_ledger *ml, int64_t seq)
{
    if (run->cursor)
        cursor_delete(run->cursor);
    run->cursor = cursor_create(ml, managed_ledger_first(ml), false);
    run->cursor->on_readable = run->compaction->on_progress;
    run->cursor->owner = run->compaction->owner;
    run->next = seq;
}

static void begin_pass(struct compaction_run *run)
{
    if (run->compaction->kept.ml)
        read_from(run, run->compaction->kept.ml, 0);
    else
        read_from(run, run->compaction->source->ml, run->from);
}

static struct entry copy_of(const struct entry *original)
{
    struct entry copy = {original->seq, original->info, slice_keep(original->data)};
    copy.info.flags |= ENTRY_COPY;
    copy.info.origin_index = original->info.messages_before;
    return copy;
}

/* Gathers what is in memory, or else starts a read. Returns true at the end of the pass. */
static bool gather(struct compaction_run *run)
{
    const struct txn_buffer *source = run->compaction->source;
    if (run->cursor->ml != source->ml && run->next == managed_ledger_committed(run->cursor->ml))
        read_from(run, source->ml, run->from);
    bool own = run->cursor->ml == source->ml;
    int64_t end = own ? run->horizon : managed_ledger_committed(run->cursor->ml);
    run->next = max(run->next, managed_ledger_first(run->cursor->ml));

    const struct entry *found;
    for (int64_t bytes = 0, last = min(end, run->next + LOT_ENTRIES);
         run->next < last && bytes < LOT_BYTES && (found = cursor_read(run->cursor, run->next));
         run->next++) {
        bytes += found->info.size;
        if (!own)
            vec_push(&run->lot,
                     (struct entry){found->info.origin, found->info, slice_keep(found->data)});
        else if (!txn_buffer_hides(source, found->info))
            vec_push(&run->lot, copy_of(found));
    }
    if (run->next < end && !cursor_read(run->cursor, run->next))
        cursor_fetch(run->cursor, run->next, min(end, run->next + LOT_ENTRIES));
    return own && run->next >= end;
}

/* Writing */

/* A run may use the disk's reserve, since it is how a compacted topic makes room. */
static bool has_room_for_results(const struct compaction_run *run)
{
    int64_t size = 0;
    for (size_t i = 0; i < run->results.count; i++)
        size += run->results.items[i].kept ? run->lot.items[i].info.size + ENTRY_OVERHEAD : 0;
    return size == 0 || size <= store_room(store_of(run->compaction), DISK_FOR_CLEARING);
}

static void store_results(struct compaction_run *run)
{
    for (size_t i = 0; i < run->results.count; i++) {
        const struct compactor_choice *result = &run->results.items[i];
        struct entry entry = run->lot.items[i];
        if (!result->kept)
            continue;
        entry.info.origin = entry.seq;
        managed_ledger_append(run->target, &entry.info,
                              result->rewritten.size > 0 ? result->rewritten : entry.data);
        run->last_member = result->last_member;
    }
    drop_lot(run);
}

/* Every entry that the compacted ledger refers to must keep its id. */
static void replace_kept(struct compaction *compaction, struct compacted kept)
{
    struct managed_ledger *own = compaction->source->ml;
    list_each(struct compacted_view, view, &compaction->views, link)
        compacted_view_detach(view);
    if (compaction->kept.ml)
        managed_ledger_delete(compaction->kept.ml);
    compaction->kept = kept;
    if (kept.ml) {
        managed_ledger_config(kept.ml)->name = managed_ledger_config(own)->name;
        managed_ledger_config(kept.ml)->compacted = true;
    }
    managed_ledger_config(own)->named_from = kept.ml && managed_ledger_committed(kept.ml) > 0
                                                 ? managed_ledger_info(kept.ml, 0).origin
                                                 : SEQ_NONE;
}

/* Lets go of the run, and leaves what it has written in the store. */
void compaction_free(struct compaction *compaction)
{
    struct compaction_run *run = compaction->run;
    if (!run)
        return;
    compaction->run = NULL;
    cursor_delete(run->cursor);
    run->compaction = NULL;
    if (!run->working)
        run_free(run);
}

static void abandon(struct compaction *compaction)
{
    struct managed_ledger *target = compaction->run ? compaction->run->target : NULL;
    compaction_free(compaction);
    if (target)
        managed_ledger_delete(target);
}

void compaction_erase(struct compaction *compaction)
{
    abandon(compaction);
    replace_kept(compaction, (struct compacted){0});
    compaction->status = PROCESS_NOT_RUN;
}

/* A run's course */

void compaction_start(struct compaction *compaction, bool keeps_keyless)
{
    struct managed_ledger *own = compaction->source->ml;
    struct compaction_run *run = compaction->run = allocate(sizeof(*run));
    *run = (struct compaction_run){
        .job = {.run = work, .done = on_worked},
        .compaction = compaction,
        .started_ms = store_now_ms(store_of(compaction)),
        .from = backlog_start(compaction),
        .horizon = max(txn_buffer_read_end(compaction->source), compaction->kept.horizon),
        .compactor.keeps_keyless = keeps_keyless,
    };
    managed_ledger_config(own)->named_from = min(managed_ledger_config(own)->named_from, run->from);
    compaction->status = PROCESS_RUNNING;
    begin_pass(run);
    compaction->on_progress(compaction->owner);
}

static void finish(struct compaction *compaction)
{
    const struct compaction_run *run = compaction->run;
    struct compacted kept = {run->target, run->horizon, run->last_member,
                             max(run->compactor.removals_end, compaction->kept.removals_end)};
    int64_t now_ms = store_now_ms(store_of(compaction));
    compaction->status = PROCESS_SUCCESS;
    compaction->removed = run->compactor.removed;
    compaction->succeeded_ms = compaction->env->wall_ms;
    compaction->took_ms = now_ms - run->started_ms;
    compaction->rest_until_ms = now_ms + max(REST_FACTOR * compaction->took_ms, SECONDS(1));
    compaction_free(compaction);
    replace_kept(compaction, kept);
}

static void fail(struct compaction *compaction, const char *reason)
{
    abandon(compaction);
    compaction->status = PROCESS_ERROR;
    compaction->error = reason;
    compaction->failed_ms = compaction->env->wall_ms;
    compaction->rest_until_ms = store_now_ms(store_of(compaction)) + RETRY_MS;
}

/* After each step, the worker, a read or a commit asks for the next. */
bool compaction_advance(struct compaction *compaction)
{
    struct compaction_run *run = compaction->run;
    if (!run || run->working)
        return false;
    if (!has_room_for_results(run)) {
        fail(compaction, "The broker's disk has no room for a copy of the messages that stay");
        return true;
    }
    store_results(run);
    if (run->target && !run->copying) {
        run->copying = true;
        begin_pass(run);
    }
    int64_t uncommitted =
        run->target ? managed_ledger_bytes_from(run->target, managed_ledger_committed(run->target))
                    : 0;
    if (run->ending && uncommitted == 0) {
        finish(compaction);
        return true;
    }
    if (run->ending || uncommitted > MOST_UNCOMMITTED || run->cursor->reading)
        return false;

    bool last = gather(run);
    /* What a read brings may be evicted after one turn, so the worker must be free by then. */
    if (run->lot.count == 0 && run->cursor->reading)
        return false;
    run->ending = last && run->copying;
    bool noted_all = last && !run->copying;
    if (noted_all) {
        /* The topic's record names the target, so that a start after a crash can delete it. */
        run->target = managed_ledger_create(store_of(compaction));
        managed_ledger_config(run->target)->on_commit = compaction->on_progress;
        managed_ledger_config(run->target)->owner = compaction->owner;
    }
    run->working = true;
    compaction->env->submit(compaction->env, LANE_WORKERS, &run->job);
    return noted_all;
}

/* The record */

void compaction_to_record(const struct compaction *compaction, json_t *record)
{
    const struct compacted *kept = &compaction->kept;
    if (kept->ml)
        json_put(record, "compacted",
                 json_pack("{sI sI si sI}", "ledger", (json_int_t)managed_ledger_id(kept->ml),
                           "horizon", (json_int_t)kept->horizon, "lastMember", kept->last_member,
                           "removalsEnd", (json_int_t)kept->removals_end));
    if (compaction->run && compaction->run->target)
        json_put_int(record, "compacting", managed_ledger_id(compaction->run->target));
}

bool compaction_from_record(struct compaction *compaction, const json_t *record)
{
    struct store *store = store_of(compaction);
    struct managed_ledger *unfinished =
        managed_ledger_find(store, json_int_at(record, "compacting"));
    if (unfinished)
        managed_ledger_delete(unfinished);
    const json_t *kept = json_object_get(record, "compacted");
    struct managed_ledger *ml = managed_ledger_find(store, json_int_at(kept, "ledger"));
    if (ml)
        replace_kept(compaction, (struct compacted){ml, json_int_at(kept, "horizon"),
                                                    (int32_t)json_int_at(kept, "lastMember"),
                                                    json_int_at(kept, "removalsEnd")});
    return ml || !kept;
}
