/* A topic's ledgers and cursors, in Pulsar's JSON. */
#include "admin/pulsar/topic_stats.h"

/* A cursor may have millions of holes, and they are all one string. */
#define MOST_RANGES_SHOWN 1000

struct short_text position_text(const struct ledger *ledger, int64_t seq)
{
    struct position position = ledger_position(ledger, seq);
    return text_short("%" PRId64 ":%" PRId64, position.ledger_id, position.entry_id);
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
        fprintf(out, "%s(%s..%s]", shown ? "," : "", position_text(cursor->ledger, first - 1).text,
                position_text(cursor->ledger, end - 1).text);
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
           max(subscription->read, cursor->floor) == cursor->ledger->committed;
}

json_t *subscription_internal_stats(const struct subscription *subscription)
{
    const struct cursor *cursor = subscription->cursor;
    const struct ledger *ledger = cursor->ledger;
    int64_t read = max(subscription->read, cursor->floor);

    json_t *stats = json_object();
    json_put(stats, "markDeletePosition",
             json_string(position_text(ledger, cursor->floor - 1).text));
    json_put(stats, "readPosition", json_string(position_text(ledger, read).text));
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

struct amount segment_extent(struct ledger *ledger, const struct segment *segment)
{
    int64_t first = max(segment->first, ledger->first);
    int64_t end =
        max(segment == vec_last(&ledger->segments) ? ledger->end.seq : segment[1].first, first);
    return (struct amount){end - first, ledger_offset(ledger, end) - ledger_offset(ledger, first)};
}

static json_t *ledger_json(int64_t id, struct amount extent, bool offloaded)
{
    return json_pack("{sI sI sI sb sb}", "ledgerId", (json_int_t)id, "entries",
                     (json_int_t)extent.messages, "size", (json_int_t)extent.bytes, "offloaded",
                     offloaded, "underReplicated", false);
}

static json_t *compacted_json(const struct ledger *compacted)
{
    return compacted
               ? ledger_json(compacted->id,
                             (struct amount){compacted->end.seq, compacted->end.offset}, false)
               : ledger_json(-1, (struct amount){-1, -1}, false);
}

json_t *topic_internal_stats(struct topic *topic)
{
    struct ledger *ledger = topic->feed.ledger;
    const struct segment *open = vec_last(&ledger->segments);
    struct amount current = segment_extent(ledger, open);

    json_t *ledgers = json_array();
    vec_each(segment, &ledger->segments)
        if (segment == open || segment[1].first > ledger->first) /* or else only its id is left */
            json_array_append_new(ledgers, ledger_json(segment->id, segment_extent(ledger, segment),
                                                       segment->first < topic->offload.end));
    int64_t waiting = 0;
    map_each(struct subscription, subscription, &topic->feed.subscriptions)
        waiting += is_waiting(subscription);

    /* The reply waits for the entries that are not committed yet, so it can count them. */
    json_t *stats = json_object();
    json_put_int(stats, "entriesAddedCounter",
                 topic_is_persistent(topic) ? ledger->end.seq : topic->broadcasts);
    json_put_int(stats, "waitingCursorsCount", waiting);
    json_put_int(stats, "numberOfEntries", ledger->end.seq - ledger->first);
    json_put_int(stats, "totalSize", ledger->end.offset - ledger->first_offset);
    json_put_int(stats, "currentLedgerEntries", current.messages);
    json_put_int(stats, "currentLedgerSize", current.bytes);
    json_put_int(stats, "pendingAddEntriesCount", ledger->end.seq - ledger->committed);
    json_put(stats, "lastLedgerCreatedTimestamp", json_string(text_of_time(open->created_ms).text));
    json_put(stats, "lastConfirmedEntry",
             json_string(position_text(ledger, ledger->end.seq - 1).text));
    json_put(stats, "state", json_string(topic->feed.terminated ? "Terminated" : "LedgerOpened"));
    json_put(stats, "ledgers", ledgers);
    json_put(stats, "schemaLedgers", json_array());
    json_put(stats, "compactedLedger", compacted_json(topic->feed.compacted.ledger));
    return stats;
}
