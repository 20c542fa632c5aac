/* Compaction. A run goes twice through the last compacted ledger and the entries since: first to
 * note each key's latest message, and then to copy those into a new managed ledger, which replaces
 * the old one in a single commit. The loop hands entries to a worker a lot at a time, and reads
 * none.
 *
 * A subscription of the broker's own keeps the entries that have not been compacted yet. */
#include "broker/topic/internal.h"

#include "broker/compaction/compacted.h"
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
    struct topic *topic; /* NULL once abandoned */
    bool working;        /* the worker has everything from `copying` on */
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

static void on_progress(void *owner)
{
    upkeep_now(owner);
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
    if (run->topic)
        upkeep_now(run->topic);
    else
        run_free(run);
}

/* Reading */

static void read_from(struct compaction_run *run, struct managed_ledger *ml, int64_t seq)
{
    if (run->cursor)
        cursor_delete(run->cursor);
    run->cursor = cursor_create(ml, ml->first, false);
    run->cursor->on_readable = on_progress;
    run->cursor->owner = run->topic;
    run->next = seq;
}

static void begin_pass(struct compaction_run *run)
{
    struct topic_core *core = &run->topic->core;
    if (core->compacted.ml)
        read_from(run, core->compacted.ml, 0);
    else
        read_from(run, core->ml, run->from);
}

/* Gathers what is in memory, or else starts a read. Returns true at the end of the pass. */
static bool gather(struct compaction_run *run)
{
    struct topic_core *core = &run->topic->core;
    if (run->cursor->ml != core->ml && run->next == run->cursor->ml->committed)
        read_from(run, core->ml, run->from);
    bool own = run->cursor->ml == core->ml;
    int64_t end = own ? run->horizon : run->cursor->ml->committed;
    run->next = max(run->next, run->cursor->ml->first);

    const struct entry *found;
    for (int64_t bytes = 0, last = min(end, run->next + LOT_ENTRIES);
         run->next < last && bytes < LOT_BYTES && (found = cursor_read(run->cursor, run->next));
         run->next++) {
        bytes += found->info.size;
        if (!own || !(found->info.flags & ENTRY_MARKER ||
                      txn_buffer_has_aborted(&core->txns, found->info.txn)))
            vec_push(&run->lot, (struct entry){own ? found->seq : found->info.origin, found->info,
                                               slice_keep(found->data)});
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
    return size == 0 || size <= store_room(run->topic->host->store, DISK_FOR_CLEARING);
}

static void store_results(struct compaction_run *run)
{
    for (size_t i = 0; i < run->results.count; i++) {
        const struct compactor_choice *result = &run->results.items[i];
        struct entry entry = run->lot.items[i];
        if (!result->kept)
            continue;
        entry.info.origin = entry.seq;
        entry.info.deliver_at_ms = 0;
        managed_ledger_append(run->target, &entry.info,
                              result->rewritten.size > 0 ? result->rewritten : entry.data);
        run->last_member = result->last_member;
    }
    drop_lot(run);
}

/* Whatever the compacted ledger refers to must keep its id. */
static void keep_ids(struct topic_core *core)
{
    struct managed_ledger *compacted = core->compacted.ml;
    core->ml->named_from =
        compacted && compacted->committed > 0 ? managed_ledger_info(compacted, 0).origin : SEQ_NONE;
}

static void replace_compacted(struct topic *topic, struct compacted compacted)
{
    struct topic_core *core = &topic->core;
    map_each(struct subscription, subscription, &core->subscriptions) {
        compacted_detach(subscription);
        subscription_wake(subscription);
    }
    if (core->compacted.ml)
        managed_ledger_delete(core->compacted.ml);
    core->compacted = compacted;
    if (compacted.ml) {
        compacted.ml->name = topic->name;
        compacted.ml->compacted = true;
    }
    keep_ids(core);
}

/* Lets go of the run, and returns its managed ledger if it has one. */
static struct managed_ledger *abandon(struct topic *topic)
{
    struct compaction_run *run = topic->compaction.run;
    if (!run)
        return NULL;
    struct managed_ledger *target = run->target;
    topic->compaction.run = NULL;
    cursor_delete(run->cursor);
    run->topic = NULL;
    if (!run->working)
        run_free(run);
    return target;
}

static void finish(struct topic *topic)
{
    struct compaction *compaction = &topic->compaction;
    const struct compaction_run *run = compaction->run;
    struct compacted compacted = {
        run->target, run->horizon, run->last_member,
        max(run->compactor.removals_end, topic->core.compacted.removals_end)};
    int64_t now_ms = store_now_ms(topic->host->store);
    compaction->status = PROCESS_SUCCESS;
    compaction->removed = run->compactor.removed;
    compaction->succeeded_ms = topic->host->env->wall_ms;
    compaction->took_ms = now_ms - run->started_ms;
    compaction->rest_until_ms = now_ms + max(REST_FACTOR * compaction->took_ms, SECONDS(1));

    abandon(topic);
    replace_compacted(topic, compacted);
    topic_save(topic);
    struct subscription *keeper = map_get(&topic->core.subscriptions, COMPACTION_SUBSCRIPTION);
    subscription_skip_to(keeper, compacted.horizon);
    cursor_save(keeper->cursor);
}

static void fail(struct topic *topic, const char *reason)
{
    struct compaction *compaction = &topic->compaction;
    struct managed_ledger *target = abandon(topic);
    if (target)
        managed_ledger_delete(target);
    topic_save(topic);
    compaction->status = PROCESS_ERROR;
    compaction->error = reason;
    compaction->failed_ms = topic->host->env->wall_ms;
    compaction->rest_until_ms = store_now_ms(topic->host->store) + RETRY_MS;
}

/* Takes one step, after which the worker, a read or a commit asks for the next. */
static void advance(struct compaction_run *run)
{
    struct topic *topic = run->topic;
    if (!has_room_for_results(run)) {
        fail(topic, "The broker's disk has no room for a copy of the messages that stay");
        return;
    }
    store_results(run);
    if (run->target && !run->copying) {
        run->copying = true;
        begin_pass(run);
    }
    int64_t uncommitted =
        run->target ? managed_ledger_bytes_from(run->target, run->target->committed) : 0;
    if (run->ending && uncommitted == 0) {
        finish(topic);
        return;
    }
    if (run->ending || uncommitted > MOST_UNCOMMITTED || run->cursor->reading)
        return;

    bool last = gather(run);
    /* What a read brings may be evicted after one turn, so the worker must be free by then. */
    if (run->lot.count == 0 && run->cursor->reading)
        return;
    run->ending = last && run->copying;
    if (last && !run->copying) {
        /* The topic's record names it, so that a start after a crash can delete it. */
        run->target = managed_ledger_create(topic->host->store);
        run->target->on_commit = on_progress;
        run->target->owner = topic;
        topic_save(topic);
    }
    run->working = true;
    topic->host->env->submit(topic->host->env, LANE_WORKERS, &run->job);
}

/* The topic's side */

static void keep_uncompacted(struct topic_core *core)
{
    if (!map_get(&core->subscriptions, COMPACTION_SUBSCRIPTION))
        subscription_create(core, COMPACTION_SUBSCRIPTION, core->ml->first, true, NULL);
}

enum err topic_compact(struct topic *topic, struct error *error)
{
    struct topic_core *core = &topic->core;
    if (!topic_is_persistent(topic))
        return error_set(error, ERR_NOT_ALLOWED, "A non-persistent topic has nothing to compact");
    if (topic->compaction.run)
        return error_set(error, ERR_CONFLICT, "Compaction already in progress");
    keep_uncompacted(core);
    struct compaction_run *run = topic->compaction.run = allocate(sizeof(*run));
    *run = (struct compaction_run){
        .job = {.run = work, .done = on_worked},
        .topic = topic,
        .started_ms = store_now_ms(topic->host->store),
        .from = max(core->compacted.horizon, core->ml->first),
        .horizon = max(topic_core_read_end(core), core->compacted.horizon),
        .compactor.keeps_keyless = topic->host->settings->compaction_keeps_keyless,
    };
    core->ml->named_from = min(core->ml->named_from, run->from);
    topic->compaction.status = PROCESS_RUNNING;
    begin_pass(run);
    upkeep_now(topic);
    return OK;
}

/* A full disk does not wait for the threshold, which might then never be reached. */
static bool is_over_threshold(struct topic_core *core)
{
    int64_t threshold = core->policies.compaction_threshold;
    int64_t from = max(core->compacted.horizon, core->ml->first);
    int64_t end = topic_core_read_end(core);
    return threshold > 0 && end > from &&
           (managed_ledger_offset(core->ml, end) - managed_ledger_offset(core->ml, from) >
                threshold ||
            store_is_full(core->ml->store));
}

int64_t compaction_upkeep(struct topic *topic)
{
    struct compaction *compaction = &topic->compaction;
    struct topic_core *core = &topic->core;
    /* As in Pulsar, deleting the subscription gives up what was compacted. */
    if ((core->compacted.ml || compaction->run) &&
        !map_get(&core->subscriptions, COMPACTION_SUBSCRIPTION)) {
        compaction_erase(topic);
        topic_save(topic);
    }
    if (core->policies.compaction_threshold > 0 && topic_is_persistent(topic))
        keep_uncompacted(core);

    struct error error;
    if (!compaction->run && is_over_threshold(core) &&
        store_now_ms(topic->host->store) >= compaction->rest_until_ms)
        topic_compact(topic, &error);
    if (compaction->run && !compaction->run->working)
        advance(compaction->run);
    return !compaction->run && is_over_threshold(core) ? compaction->rest_until_ms : NEVER;
}

void compaction_erase(struct topic *topic)
{
    struct managed_ledger *target = abandon(topic);
    if (target)
        managed_ledger_delete(target);
    replace_compacted(topic, (struct compacted){0});
    topic->compaction.status = PROCESS_NOT_RUN;
}

void compaction_free(struct topic *topic)
{
    abandon(topic);
}

void compaction_to_record(const struct topic *topic, json_t *record)
{
    const struct compacted *compacted = &topic->core.compacted;
    const struct compaction_run *run = topic->compaction.run;
    if (compacted->ml)
        json_put(record, "compacted",
                 json_pack("{sI sI si sI}", "ledger", (json_int_t)compacted->ml->id, "horizon",
                           (json_int_t)compacted->horizon, "lastMember", compacted->last_member,
                           "removalsEnd", (json_int_t)compacted->removals_end));
    if (run && run->target)
        json_put_int(record, "compacting", run->target->id);
}

bool compaction_from_record(struct topic *topic, const json_t *record)
{
    struct store *store = topic->host->store;
    struct managed_ledger *unfinished =
        managed_ledger_find(store, json_int_at(record, "compacting"));
    if (unfinished)
        managed_ledger_delete(unfinished);
    const json_t *compacted = json_object_get(record, "compacted");
    struct managed_ledger *ml = managed_ledger_find(store, json_int_at(compacted, "ledger"));
    if (ml)
        replace_compacted(topic, (struct compacted){ml, json_int_at(compacted, "horizon"),
                                                    (int32_t)json_int_at(compacted, "lastMember"),
                                                    json_int_at(compacted, "removalsEnd")});
    return ml || !compacted;
}
