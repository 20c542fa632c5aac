#include "admin/pulsar/ledger_info.h"

#include "admin/pulsar/topic_stats.h"

#include "base/text.h"

/* A cursor may have millions of holes. */
#define MOST_RANGES 1000

static json_t *position_info(const struct ledger *ledger, int64_t seq)
{
    struct position position = ledger_position(ledger, seq);
    return json_pack("{sI sI}", "ledgerId", (json_int_t)position.ledger_id, "entryId",
                     (json_int_t)position.entry_id);
}

/* A segment's timestamp is when it was closed, and 0 while it is open. */
static json_t *segments_info(struct topic *topic)
{
    struct ledger *ledger = topic->feed.ledger;
    json_t *segments = json_array();
    vec_each(segment, &ledger->segments) {
        bool open = segment == vec_last(&ledger->segments);
        struct amount extent = segment_extent(ledger, segment);
        json_t *info = json_object();
        json_put_int(info, "ledgerId", segment->id);
        json_put_int(info, "entries", extent.messages);
        json_put_int(info, "size", extent.bytes);
        json_put_int(info, "timestamp", open ? 0 : segment[1].created_ms);
        json_put(info, "isOffloaded", json_boolean(segment->first < topic->offload.end));
        json_array_append_new(segments, info);
    }
    return segments;
}

json_t *subscription_ledger_info(const struct subscription *subscription)
{
    if (!subscription_is_durable(subscription))
        return NULL;
    const struct cursor *cursor = subscription->cursor;
    json_t *ranges = json_array();
    int64_t first = seqset_next(&cursor->acked, 0);
    while (first != SEQ_NONE && json_array_size(ranges) < MOST_RANGES) {
        int64_t end = seqset_next_absent(&cursor->acked, first);
        json_array_append_new(ranges,
                              json_pack("{so so}", "from", position_info(cursor->ledger, first - 1),
                                        "to", position_info(cursor->ledger, end - 1)));
        first = seqset_next(&cursor->acked, end);
    }
    return json_pack("{si so so}", "cursorsLedgerId", -1, "markDelete",
                     position_info(cursor->ledger, cursor->floor - 1), "individualDeletedMessages",
                     ranges);
}

json_t *topic_ledger_info(struct topic *topic)
{
    struct ledger *ledger = topic->feed.ledger;
    return json_pack("{ss so so*}", "creationDate", text_of_time(topic->created_ms).text, "ledgers",
                     segments_info(topic), "terminatedPosition",
                     topic->feed.terminated ? position_info(ledger, ledger->end.seq - 1) : NULL);
}

json_t *subscription_offline_stats(const struct subscription *subscription)
{
    return subscription_is_durable(subscription)
               ? json_pack("{sI si}", "cursorBacklog",
                           (json_int_t)cursor_backlog(subscription->cursor), "cursorLedgerId", -1)
               : NULL;
}

json_t *topic_offline_stats(struct topic *topic)
{
    struct ledger *ledger = topic->feed.ledger;
    int64_t backlog = 0;
    map_each(struct subscription, subscription, &topic->feed.subscriptions)
        if (subscription_is_durable(subscription))
            backlog += cursor_backlog(subscription->cursor);
    json_t *stats = json_object();
    json_put(stats, "topicName", json_string(topic->name));
    json_put_int(stats, "storageSize", ledger->end.offset - ledger->first_offset);
    json_put_int(stats, "totalMessages", ledger->end.seq - ledger->first);
    json_put_int(stats, "messageBacklog", backlog);
    json_put(stats, "dataLedgerDetails", segments_info(topic));
    json_put_int(stats, "statGeneratedAt", topic->host->env->wall_ms);
    return stats;
}
