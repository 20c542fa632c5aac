/* What goes to each other cluster, and what comes from it, in Pulsar's JSON. */
#include "admin/pulsar/topic_stats.h"

#include "broker/topic/producer.h"

static void put_traffic(json_t *stats, const char *direction, const struct meter *meter,
                        int64_t now_ms)
{
    struct rate rate = meter_rate(meter, now_ms);
    json_put(stats, text_short("msgRate%s", direction).text, json_real(rate.messages));
    json_put(stats, text_short("msgThroughput%s", direction).text, json_real(rate.bytes));
    json_put_int(stats, text_short("msg%sCount", direction).text, meter->total.messages);
    json_put_int(stats, text_short("bytes%sCount", direction).text, meter->total.bytes);
}

/* With every field, for a cluster that is heard from or sent to. */
static json_t *stats_of(json_t *all, const char *cluster, const struct subscription *outbound,
                        int64_t now_ms)
{
    static const struct subscription none;
    const struct subscription *subscription = outbound ? outbound : &none;
    json_t *stats = subscription->active ? json_copy(subscription->active->description)
                                         : json_pack("{sb}", "connected", false);
    put_traffic(stats, "In", &(struct meter){0}, now_ms);
    put_traffic(stats, "Out", &subscription->dispatched, now_ms);
    json_put(stats, "msgRateExpired",
             json_real(meter_rate(&subscription->expired, now_ms).messages));
    json_put_int(stats, "msgExpiredCount", subscription->expired.total.messages);

    const struct cursor *cursor = subscription->cursor;
    int64_t backlog = cursor ? cursor_backlog(cursor) : 0;
    json_put_int(stats, "replicationBacklog", backlog);
    json_put_int(stats, "replicationDelayInSeconds",
                 backlog > 0 ? (store_now_ms(cursor->ml->store) -
                                managed_ledger_info(cursor->ml, cursor->floor).stored_ms) /
                                   1000
                             : 0);
    if (cursor && managed_ledger_is_blank(cursor->ml)) {
        json_put(stats, "msgDropRate",
                 json_real(meter_rate(&subscription->dropped, now_ms).messages));
        json_put_int(stats, "msgDropCount", subscription->dropped.total.messages);
    }
    json_put(all, cluster, stats);
    return stats;
}

json_t *topic_replication_stats(struct topic *topic)
{
    int64_t now_ms = topic->host->env->now_ms;
    json_t *all = json_object();
    map_each(struct subscription, subscription, &topic->core.subscriptions)
        if (subscription->replicates_to)
            stats_of(all, subscription->replicates_to, subscription, now_ms);
    map_each(struct producer, producer, &topic->producers) {
        if (!producer->source)
            continue;
        json_t *stats = json_object_get(all, producer->source);
        stats = stats ? stats : stats_of(all, producer->source, NULL, now_ms);
        put_traffic(stats, "In", &producer->published, now_ms);
        json_object_set(stats, "inboundConnection",
                        json_object_get(producer->description, "address"));
        json_object_set(stats, "inboundConnectedSince",
                        json_object_get(producer->description, "connectedSince"));
    }
    return all;
}
