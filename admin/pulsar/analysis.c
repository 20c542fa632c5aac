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
    char *subscription; /* it may be deleted meanwhile */
    int64_t seq, end;
    int steps;
    bool may_have_markers;
    struct position first, last;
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

/* Counts the entry or the run at `seq`, and moves past it. It stays while an entry is fetched. */
static enum err advance(struct analysis *analysis, struct subscription *subscription,
                        int64_t *bytes_read, struct error *error)
{
    struct topic *topic = analysis->base.topic;
    struct managed_ledger *ml = topic_ml(topic);
    bool filtered = topic_filters(topic)->list.count > 0;
    bool singly =
        filtered || map_count(&topic_txn_buffer(topic)->aborted) > 0 || analysis->may_have_markers;
    int64_t seq = analysis->seq;
    int64_t end =
        singly ? seq + 1
               : min(seqset_next(&subscription_cursor(subscription)->acked, seq), analysis->end);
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
        TRY(entry_task_read(&analysis->base, seq, analysis->end, &entry, error));
        if (!entry)
            return OK;
        count_filtered(analysis, subscription, entry);
        *bytes_read += info.size;
    } else {
        count(&analysis->accepted, end - seq, messages);
    }
    count(&analysis->all, end - seq, messages);
    if (analysis->steps++ == 0)
        analysis->first = managed_ledger_position(ml, seq);
    analysis->last = managed_ledger_position(ml, end - 1);
    analysis->seq = end;
    return OK;
}

static void put_tally(json_t *result, const char *verdict, struct tally tally)
{
    json_put_int(result, text_short("filter%sEntries", verdict).text, tally.entries);
    json_put_int(result, text_short("filter%sMessages", verdict).text, tally.messages);
}

static json_t *id_text(struct position position)
{
    return json_string(text_of_position(position).text);
}

static json_t *result_of(const struct analysis *analysis)
{
    json_t *result = json_object();
    json_put_int(result, "entries", analysis->all.entries);
    json_put_int(result, "messages", analysis->all.messages);
    json_put_int(result, "markerMessages", analysis->markers);
    put_tally(result, "Accepted", analysis->accepted);
    put_tally(result, "Rejected", analysis->rejected);
    put_tally(result, "Rescheduled", analysis->rescheduled);
    json_put(result, "aborted", json_boolean(analysis->seq < analysis->end));
    if (analysis->steps > 0) {
        json_put(result, "firstMessageId", id_text(analysis->first));
        json_put(result, "lastMessageId", id_text(analysis->last));
    }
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
        int64_t from = max(analysis->seq, max(cursor->floor, managed_ledger_first(cursor->ml)));
        int64_t seq = analysis->seq = seqset_next_absent(&cursor->acked, from);
        if (seq >= analysis->end || analysis->steps == MOST_STEPS) {
            *response = http_json(200, result_of(analysis));
            return OK;
        }
        TRY(advance(analysis, subscription, &bytes_read, error));
        if (analysis->seq == seq)
            return OK;
    }
    http_task_wake(&task->http);
    return OK;
}

static void release(struct entry_task *task)
{
    struct analysis *analysis = container_of(task, struct analysis, base);
    free(analysis->subscription);
    free(analysis);
}

enum err analyze_backlog(struct request *request)
{
    struct subscriptions found;
    struct target target = {.position = {-1, -1}};
    if (json_is_given(request->body))
        TRY(require_target(request, &target));
    TRY(find_subscriptions(request, &found));

    struct managed_ledger *ml = topic_ml(request->topic);
    struct analysis *analysis = NEW(struct analysis);
    analysis->seq = managed_ledger_seek(ml, target.position);
    analysis->end = managed_ledger_committed(ml);
    analysis->subscription = text_copy(subscription_name(found.items[0]));
    topic_each_subscription(subscription, request->topic)
        analysis->may_have_markers |= subscription_is_replicated(subscription);
    analysis->base = (struct entry_task){.proceed = proceed, .release = release};
    return reply_from_entries(request, &analysis->base);
}
