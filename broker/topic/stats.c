#include "broker/topic/stats.h"

#include "broker/topic/internal.h"

bool producer_get_stats(const struct producer *producer, struct publisher_stats *stats)
{
    int64_t now_ms = producer->topic->host->env->now_ms;
    struct rate in = meter_rate(&producer->published, now_ms);
    *stats = (struct publisher_stats){
        .client = description_stats(producer->description),
        .name = producer->name,
        .id = (int64_t)producer->id,
        .access_mode = access_mode_name(producer->mode),
        .rate_in = in.messages,
        .throughput_in = in.bytes,
        .average_size = producer->published.total,
        .chunked_rate = meter_rate(&producer->chunked, now_ms).messages,
        .non_persistent = !topic_is_persistent(producer->topic),
    };
    return producer_is_ready(producer) && !producer->source;
}

struct topic_load topic_get_load(struct topic *topic)
{
    struct topic_load load = topic_core_get_load(&topic->core);
    load.producers = (int64_t)map_count(&topic->producers);
    load.backlog_bytes = topic_backlog_bytes(topic);
    load.backlog_age_s = (double)topic_backlog_age_ms(topic) / 1000;
    load.offloaded_bytes = topic->offload.bytes;
    load.offload_errors = topic->offload.errors;
    return load;
}

const struct topic_tally *topic_get_tally(const struct topic *topic)
{
    return tally_last(&topic->host->tallies, &topic->core.tallies);
}

struct topic_stats topic_get_stats(struct topic *topic)
{
    struct topic_stats stats = topic_core_get_stats(&topic->core);
    stats.load = topic_get_load(topic);
    stats.oldest_age_s = stats.load.backlog_bytes > 0 ? (int64_t)stats.load.backlog_age_s : -1;
    stats.created_ms = topic->created_ms;
    if (topic->truncated_end > 0 && topic->truncated_end == managed_ledger_end(topic->core.ml))
        stats.last_publish_ms = 0;
    stats.times_throttled = topic->times_throttled;
    stats.evicted_messages = topic->evicted.messages;
    stats.evicted_bytes = topic->evicted.bytes;
    stats.has_had_chunks = topic->has_had_chunks;
    stats.offloaded_ledger_id = topic->offload.last_ledger_id;
    stats.offload_succeeded_ms = topic->offload.succeeded_ms;
    stats.offload_failed_ms = topic->offload.failed_ms;
    stats.waiting_publishers = (int64_t)list_length(&topic->queued);
    stats.has_epoch = topic->epoch != NO_EPOCH;
    stats.epoch = topic->epoch;
    return stats;
}

static void add_inbound(struct replication_list *list, const struct producer *replicator)
{
    if (!replication_list_find(list, replicator->source))
        vec_push(&list->clusters, (struct replication_stats){.cluster = replicator->source,
                                                             .disconnected_count = 1});
    struct replication_stats *stats = replication_list_find(list, replicator->source);
    struct publisher_stats in;
    producer_get_stats(replicator, &in);
    stats->inbound_address = in.client.address;
    stats->inbound_since = in.client.since;
    stats->rate_in = in.rate_in;
    stats->throughput_in = in.throughput_in;
    stats->messages_in = replicator->published.total.messages;
    stats->bytes_in = replicator->published.total.bytes;
}

struct replication_list topic_get_replication(const struct topic *topic)
{
    struct replication_list list = topic_core_get_replication(&topic->core);
    map_each(struct producer, producer, &topic->producers)
        if (producer->source)
            add_inbound(&list, producer);
    return list;
}

bool topic_get_ledger_stats(const struct topic *topic, size_t index, struct ledger_stats *stats)
{
    struct managed_ledger *ml = topic->core.ml;
    const struct ledger *ledger = managed_ledger_ledger(ml, index);
    const struct ledger *next = managed_ledger_ledger(ml, index + 1);
    if (!ledger)
        return false;
    int64_t first = max(ledger->first, managed_ledger_first(ml));
    int64_t end = max(next ? next->first : managed_ledger_end(ml), first);
    *stats = (struct ledger_stats){
        .id = ledger->id,
        .entries = end - first,
        .bytes = managed_ledger_offset(ml, end) - managed_ledger_offset(ml, first),
        .offloaded = ledger->first < topic->offload.end,
        .closed_ms = next ? next->created_ms : 0,
        .trimmed = next && next->first <= managed_ledger_first(ml),
    };
    return true;
}

struct managed_ledger_stats topic_get_internal_stats(const struct topic *topic)
{
    const struct managed_ledger *ml = topic->core.ml;
    const struct ledger *open = managed_ledger_ledger_at(ml, SEQ_NONE);
    struct ledger_stats current = {0};
    topic_get_ledger_stats(topic, open - managed_ledger_ledger(ml, 0), &current);

    struct managed_ledger_stats stats = topic_core_get_internal_stats(&topic->core);
    stats.entries_added += topic->broadcasts;
    stats.current_entries = current.entries;
    stats.current_bytes = current.bytes;
    stats.current_created = text_of_time(open->created_ms);
    stats.created_ms = topic->created_ms;
    return stats;
}
