/* A topic's ledgers and cursors, in Pulsar's JSON. */
#include "admin/pulsar/topic_stats.h"

/* A cursor may have millions of holes, and they are all one string. */
#define MOST_RANGES_SHOWN 1000

struct short_text position_text(const struct managed_ledger *ml, int64_t seq)
{
    struct position position = managed_ledger_position(ml, seq);
    return text_of_position(position);
}

static json_t *acked_ranges(const struct cursor *cursor)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    INVARIANT(out);
    int64_t first = seqset_next(&cursor->acked, 0);
    for (int shown = 0; first != SEQ_NONE && shown < MOST_RANGES_SHOWN; shown++) {
        int64_t end = seqset_next_absent(&cursor->acked, first);
        fprintf(out, "%s(%s..%s]", shown ? "," : "", position_text(cursor->ml, first - 1).text,
                position_text(cursor->ml, end - 1).text);
        first = seqset_next(&cursor->acked, end);
    }
    fclose(out);
    json_t *ranges = json_sprintf("[%s%s]", text, first == SEQ_NONE ? "" : ",...");
    free(text);
    return ranges;
}

static bool is_waiting(const struct subscription *subscription)
{
    const struct cursor *cursor = subscription->cursor;
    return subscription->consumers.count > 0 &&
           max(subscription->read, cursor->floor) == cursor->ml->committed;
}

json_t *subscription_internal_stats(const struct subscription *subscription)
{
    const struct cursor *cursor = subscription->cursor;
    const struct managed_ledger *ml = cursor->ml;
    int64_t read = max(subscription->read, cursor->floor);

    json_t *stats = json_object();
    json_put(stats, "markDeletePosition", json_string(position_text(ml, cursor->floor - 1).text));
    json_put(stats, "readPosition", json_string(position_text(ml, read).text));
    json_put(stats, "individuallyDeletedMessages", acked_ranges(cursor));
    json_put_int(stats, "totalNonContiguousDeletedMessagesRange",
                 seqset_count_runs(&cursor->acked));
    json_put_int(stats, "messagesConsumedCounter", cursor->floor + cursor->acked.count);
    json_put_int(stats, "numberOfEntriesSinceFirstNotAckedMessage", read - cursor->floor + 1);
    json_put_int(stats, "pendingReadOps", cursor->reading != NULL);
    json_put(stats, "waitingReadOp", json_boolean(is_waiting(subscription)));
    json_put(stats, "active", json_boolean(subscription->consumers.count > 0));
    json_put(stats, "subscriptionHavePendingRead", json_boolean(is_waiting(subscription)));
    json_put(stats, "subscriptionHavePendingReplayRead",
             json_boolean(cursor->reading && subscription->replay.count > 0));
    /* Cursors have no ledgers of their own here. */
    json_put_int(stats, "cursorLedger", -1);
    json_put_int(stats, "cursorLedgerLastEntry", -1);
    json_put(stats, "state", json_string("Open"));
    json_put(stats, "properties", json_object());
    return stats;
}

struct amount ledger_extent(struct managed_ledger *ml, const struct ledger *ledger)
{
    int64_t first = max(ledger->first, ml->first);
    int64_t end = max(ledger == vec_last(&ml->ledgers) ? ml->end.seq : ledger[1].first, first);
    return (struct amount){end - first,
                           managed_ledger_offset(ml, end) - managed_ledger_offset(ml, first)};
}

static json_t *ledger_json(int64_t id, struct amount extent, bool offloaded)
{
    return json_pack("{sI sI sI sb sb}", "ledgerId", (json_int_t)id, "entries",
                     (json_int_t)extent.messages, "size", (json_int_t)extent.bytes, "offloaded",
                     offloaded, "underReplicated", false);
}

static json_t *compacted_json(const struct managed_ledger *compacted)
{
    return compacted
               ? ledger_json(compacted->id,
                             (struct amount){compacted->end.seq, compacted->end.offset}, false)
               : ledger_json(-1, (struct amount){-1, -1}, false);
}

json_t *topic_internal_stats(struct topic *topic)
{
    struct managed_ledger *ml = topic->core.ml;
    const struct ledger *open = vec_last(&ml->ledgers);
    struct amount current = ledger_extent(ml, open);

    json_t *ledgers = json_array();
    vec_each(ledger, &ml->ledgers)
        if (ledger == open || ledger[1].first > ml->first) /* or else only its id is left */
            json_array_append_new(ledgers, ledger_json(ledger->id, ledger_extent(ml, ledger),
                                                       ledger->first < topic->offload.end));
    int64_t waiting = 0;
    map_each(struct subscription, subscription, &topic->core.subscriptions)
        waiting += is_waiting(subscription);

    /* The reply waits for the entries that are not committed yet, so it can count them. */
    json_t *stats = json_object();
    json_put_int(stats, "entriesAddedCounter",
                 topic_is_persistent(topic) ? ml->end.seq : topic->broadcasts);
    json_put_int(stats, "waitingCursorsCount", waiting);
    json_put_int(stats, "numberOfEntries", ml->end.seq - ml->first);
    json_put_int(stats, "totalSize", ml->end.offset - ml->first_offset);
    json_put_int(stats, "currentLedgerEntries", current.messages);
    json_put_int(stats, "currentLedgerSize", current.bytes);
    json_put_int(stats, "pendingAddEntriesCount", ml->end.seq - ml->committed);
    json_put(stats, "lastLedgerCreatedTimestamp", json_string(text_of_time(open->created_ms).text));
    json_put(stats, "lastConfirmedEntry", json_string(position_text(ml, ml->end.seq - 1).text));
    json_put(stats, "state", json_string(topic->core.terminated ? "Terminated" : "LedgerOpened"));
    json_put(stats, "ledgers", ledgers);
    json_put(stats, "schemaLedgers", json_array());
    json_put(stats, "compactedLedger", compacted_json(topic->core.compaction.kept.ml));
    return stats;
}
