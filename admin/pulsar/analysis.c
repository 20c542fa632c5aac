/* analyzeBacklog: what a subscription would be given of its backlog. The index answers for whole
 * runs of entries, unless some of them may be passed over. Then each is judged, and the reply waits
 * for those that entry filters need and that have left memory. */
#include "admin/pulsar/routes.h"

#include "admin/router/entry_task.h"

/* An analysis stops, and says that it has, after this many runs or single entries. */
#define MOST_STEPS 10000
#define MOST_BYTES_PER_TURN MIB

struct tally {
    int64_t entries, messages;
};

struct analysis {
    struct entry_task base;
    const char *subscription; /* it may be deleted meanwhile */
    int steps;
    int64_t most_entries;
    bool may_have_markers;

    struct tally all, accepted, rejected, rescheduled;
    int64_t markers;
};

static void count(struct tally *tally, int64_t entries, int64_t messages)
{
    tally->entries += entries;
    tally->messages += messages;
}

static void count_filtered(struct analysis *analysis, struct subscription *subscription,
                           const struct entry *entry)
{
    int64_t messages = entry->info.messages;
    struct ack_set *passed = ack_set_new(messages);
    if (subscription_try_filters(subscription, entry, passed)) {
        count(&analysis->accepted, passed->unacked > 0, passed->unacked);
        count(&analysis->rejected, passed->unacked == 0, messages - passed->unacked);
    } else {
        count(&analysis->rescheduled, 1, messages);
    }
    free(passed);
}

/* Counts the entry or the run at `seq`. It moves past that, unless an entry must be fetched. */
static enum err advance(struct analysis *analysis, struct subscription *subscription,
                        int64_t *bytes_read, struct error *error)
{
    struct topic *topic = analysis->base.topic;
    struct managed_ledger *ml = topic_ml(topic);
    bool filtered = topic_filters(topic)->list.count > 0;
    bool singly =
        filtered || map_count(&topic_txn_buffer(topic)->aborted) > 0 || analysis->may_have_markers;
    int64_t seq = analysis->base.seq;
    int64_t end = singly ? seq + 1
                         : min(seqset_next(&subscription_cursor(subscription)->acked, seq),
                               analysis->base.end);
    end = seq + min(end - seq, analysis->most_entries - analysis->all.entries);
    int64_t messages =
        managed_ledger_mark(ml, end).messages - managed_ledger_mark(ml, seq).messages;
    struct entry_info info = managed_ledger_info(ml, seq);

    if (singly && info.flags & ENTRY_MARKER) {
        analysis->markers++;
        count(&analysis->rejected, 1, messages);
    } else if (txn_buffer_has_aborted(topic_txn_buffer(topic), info.txn)) {
        count(&analysis->rejected, 1, messages);
    } else if (filtered) {
        const struct entry *entry;
        TRY(entry_task_read(&analysis->base, &entry, error));
        if (!entry)
            return OK;
        count_filtered(analysis, subscription, entry);
        *bytes_read += info.size;
    } else {
        count(&analysis->accepted, end - seq, messages);
    }
    count(&analysis->all, end - seq, messages);
    if (analysis->steps++ == 0)
        json_put(analysis->base.json, "firstMessageId", position_json(ml, seq));
    json_put(analysis->base.json, "lastMessageId", position_json(ml, end - 1));
    analysis->base.seq = end;
    return OK;
}

static void put_tally(json_t *result, const char *verdict, struct tally tally)
{
    json_put_int(result, text_short("filter%sEntries", verdict).text, tally.entries);
    json_put_int(result, text_short("filter%sMessages", verdict).text, tally.messages);
}

static json_t *result_of(const struct analysis *analysis)
{
    json_t *result = json_incref(analysis->base.json);
    json_put_int(result, "entries", analysis->all.entries);
    json_put_int(result, "messages", analysis->all.messages);
    json_put_int(result, "markerMessages", analysis->markers);
    put_tally(result, "Accepted", analysis->accepted);
    put_tally(result, "Rejected", analysis->rejected);
    put_tally(result, "Rescheduled", analysis->rescheduled);
    json_put(result, "aborted", json_boolean(analysis->base.seq < analysis->base.end));
    return result;
}

static enum err proceed(struct entry_task *task, struct http_response *response,
                        struct error *error)
{
    struct analysis *analysis = container_of(task, struct analysis, base);
    struct subscription *subscription =
        topic_find_subscription(task->topic, analysis->subscription);
    if (!subscription)
        return error_set(error, ERR_NOT_FOUND, "Subscription %s has just been deleted",
                         analysis->subscription);
    const struct cursor *cursor = subscription_cursor(subscription);
    for (int64_t bytes_read = 0; bytes_read < MOST_BYTES_PER_TURN;) {
        int64_t from =
            max(analysis->base.seq, max(cursor->floor, managed_ledger_first(cursor->ml)));
        int64_t seq = analysis->base.seq = seqset_next_absent(&cursor->acked, from);
        if (seq >= analysis->base.end || analysis->steps == MOST_STEPS ||
            analysis->all.entries == analysis->most_entries) {
            *response = http_json(200, result_of(analysis));
            return OK;
        }
        TRY(advance(analysis, subscription, &bytes_read, error));
        if (analysis->base.seq == seq)
            return OK;
    }
    http_task_wake(&task->http);
    return OK;
}

enum err analyze_backlog(struct request *request)
{
    struct target target = {.position = {-1, -1}};
    if (json_is_given(request->body))
        target = TRY_TARGET(request);
    const char *name = subscription_name(TRY_SUBSCRIPTIONS(request).items[0]);

    struct managed_ledger *ml = topic_ml(request->topic);
    struct analysis *analysis = entry_task_start(request, sizeof(*analysis), proceed);
    analysis->base.json = json_object();
    analysis->base.seq = managed_ledger_seek(ml, target.position);
    analysis->base.end = managed_ledger_committed(ml);
    analysis->most_entries = request->broker->settings->most_entries_analyzed ?: INT64_MAX;
    analysis->subscription = arena_copy(&analysis->base.arena, name);
    topic_each_subscription(subscription, request->topic)
        analysis->may_have_markers |= subscription_is_replicated(subscription);
    return OK;
}
