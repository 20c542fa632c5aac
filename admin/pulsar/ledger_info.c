#include "admin/pulsar/ledger_info.h"

#include "admin/pulsar/topic_stats.h"

#include "base/text.h"

/* A cursor may have millions of holes. */
#define MOST_RANGES 1000

static json_t *position_info(const struct managed_ledger *ml, int64_t seq)
{
    struct position position = managed_ledger_position(ml, seq);
    return json_pack("{sI sI}", "ledgerId", (json_int_t)position.ledger_id, "entryId",
                     (json_int_t)position.entry_id);
}

/* A ledger's timestamp is when it was closed, and 0 while it is open. */
static json_t *ledgers_info(struct topic *topic)
{
    struct managed_ledger *ml = topic->core.ml;
    json_t *ledgers = json_array();
    vec_each(ledger, &ml->ledgers) {
        bool open = ledger == vec_last(&ml->ledgers);
        struct amount extent = ledger_extent(ml, ledger);
        json_t *info = json_object();
        json_put_int(info, "ledgerId", ledger->id);
        json_put_int(info, "entries", extent.messages);
        json_put_int(info, "size", extent.bytes);
        json_put_int(info, "timestamp", open ? 0 : ledger[1].created_ms);
        json_put(info, "isOffloaded", json_boolean(ledger->first < topic->offload.end));
        json_array_append_new(ledgers, info);
    }
    return ledgers;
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
                              json_pack("{so so}", "from", position_info(cursor->ml, first - 1),
                                        "to", position_info(cursor->ml, end - 1)));
        first = seqset_next(&cursor->acked, end);
    }
    return json_pack("{si so so}", "cursorsLedgerId", -1, "markDelete",
                     position_info(cursor->ml, cursor->floor - 1), "individualDeletedMessages",
                     ranges);
}

json_t *topic_ledger_info(struct topic *topic)
{
    struct managed_ledger *ml = topic->core.ml;
    return json_pack("{ss so so*}", "creationDate", text_of_time(topic->created_ms).text, "ledgers",
                     ledgers_info(topic), "terminatedPosition",
                     topic->core.terminated ? position_info(ml, ml->end.seq - 1) : NULL);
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
    struct managed_ledger *ml = topic->core.ml;
    int64_t backlog = 0;
    map_each(struct subscription, subscription, &topic->core.subscriptions)
        if (subscription_is_durable(subscription))
            backlog += cursor_backlog(subscription->cursor);
    json_t *stats = json_object();
    json_put(stats, "topicName", json_string(topic->name));
    json_put_int(stats, "storageSize", ml->end.offset - ml->first_offset);
    json_put_int(stats, "totalMessages", ml->end.seq - ml->first);
    json_put_int(stats, "messageBacklog", backlog);
    json_put(stats, "dataLedgerDetails", ledgers_info(topic));
    json_put_int(stats, "statGeneratedAt", topic->host->env->wall_ms);
    return stats;
}
