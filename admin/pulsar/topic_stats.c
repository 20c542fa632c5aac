#include "admin/pulsar/topic_stats.h"

#include "broker/dispatch/key_shared.h"

json_t *average_size(struct amount amount)
{
    return json_real(amount.messages > 0 ? (double)amount.bytes / (double)amount.messages : 0);
}

const char *process_state_name(enum process_state state)
{
    static const char *const names[] = {[PROCESS_NOT_RUN] = "NOT_RUN",
                                        [PROCESS_RUNNING] = "RUNNING",
                                        [PROCESS_SUCCESS] = "SUCCESS",
                                        [PROCESS_ERROR] = "ERROR"};
    return names[state];
}

static void put_in(json_t *stats, const struct meter *meter, int64_t now_ms)
{
    struct rate rate = meter_rate(meter, now_ms);
    json_put(stats, "msgRateIn", json_real(rate.messages));
    json_put(stats, "msgThroughputIn", json_real(rate.bytes));
    json_put(stats, "averageMsgSize", average_size(meter->total));
}

static void put_out(json_t *stats, const struct meter *meter, int64_t now_ms)
{
    struct rate rate = meter_rate(meter, now_ms);
    json_put(stats, "msgRateOut", json_real(rate.messages));
    json_put(stats, "msgThroughputOut", json_real(rate.bytes));
    json_put_int(stats, "msgOutCounter", meter->total.messages);
    json_put_int(stats, "bytesOutCounter", meter->total.bytes);
}

static void put_rate(json_t *stats, const char *key, const struct meter *meter, int64_t now_ms)
{
    json_put(stats, key, json_real(meter_rate(meter, now_ms).messages));
}

json_t *publisher_stats(const struct producer *producer)
{
    if (!producer_is_ready(producer) || producer->source)
        return NULL;
    int64_t now_ms = producer->topic->host->env->now_ms;
    json_t *stats = json_copy(producer->description);
    json_put(stats, "producerName", json_of_text(producer->name));
    json_put_int(stats, "producerId", (int64_t)producer->id);
    json_put(stats, "accessMode", json_string(access_mode_name(producer->mode)));
    put_in(stats, &producer->published, now_ms);
    put_rate(stats, "chunkedMessageRate", &producer->chunked, now_ms);
    json_put(stats, "supportsPartialProducer", json_false());
    /* Pulsar drops a producer's sends when too many are in flight. Here none ever is. */
    if (!topic_is_persistent(producer->topic))
        json_put(stats, "msgDropRate", json_real(0));
    return stats;
}

static void put_draining_counts(json_t *stats, size_t keys, int64_t entries, int64_t drained)
{
    json_put_int(stats, "drainingHashesCount", (int64_t)keys);
    json_put_int(stats, "drainingHashesUnackedMessages", entries);
    json_put_int(stats, "drainingHashesClearedTotal", drained);
}

static void put_key_share(json_t *stats, const struct consumer *consumer)
{
    json_t *ranges = json_array();
    vec_each(range, &key_shared_slots_of(consumer)->ranges)
        json_array_append_new(ranges, json_pack("[ii]", range->first, range->last));
    json_put(stats, "keyHashRangeArrays", ranges);

    json_t *hashes = json_array();
    int64_t entries = 0;
    list_each(struct draining_key, key, &consumer->share->draining, link) {
        entries += key->entries;
        json_array_append_new(hashes, json_pack("{si sI sI}", "hash", key->slot, "unackMsgs",
                                                (json_int_t)key->entries, "blockedAttempts",
                                                (json_int_t)key->passes));
    }
    put_draining_counts(stats, json_array_size(hashes), entries, consumer->keys_drained);
    json_put(stats, "drainingHashes", hashes);
}

json_t *consumer_stats(const struct consumer *consumer)
{
    int64_t now_ms = consumer->subscription->topic->dispatcher->env->now_ms;
    json_t *stats = json_copy(consumer->description);
    json_put(stats, "consumerName", json_of_text(consumer->name));
    put_out(stats, &consumer->dispatched, now_ms);
    put_rate(stats, "msgRateRedeliver", &consumer->redelivered, now_ms);
    put_rate(stats, "messageAckRate", &consumer->acked, now_ms);
    json_put_int(stats, "availablePermits", consumer->permits);
    json_put_int(stats, "unackedMessages", consumer->unacked);
    json_put(stats, "blockedConsumerOnUnackedMsgs", json_boolean(consumer_is_blocked(consumer)));
    json_put_int(stats, "lastAckedTimestamp", consumer->last_acked_ms);
    json_put_int(stats, "lastConsumedTimestamp", consumer->last_dispatched_ms);
    json_put_int(stats, "lastConsumedFlowTimestamp", consumer->last_flow_ms);
    json_put(stats, "lastAckedTime", json_string(text_of_time(consumer->last_acked_ms).text));
    json_put(stats, "lastConsumedTime",
             json_string(text_of_time(consumer->last_dispatched_ms).text));
    json_put_int(stats, "firstMessagesSentTimestamp", consumer->first_dispatched_ms);
    json_put_int(stats, "firstConsumedFlowTimestamp", consumer->first_flow_ms);
    json_put_int(stats, "avgMessagesPerEntry",
                 consumer->dispatched.total.messages / max(consumer->entries_sent, 1));
    put_rate(stats, "chunkedMessageRate", &consumer->chunked, now_ms);

    if (consumer->share)
        put_key_share(stats, consumer);
    else
        put_draining_counts(stats, 0, 0, 0);
    return stats;
}

static void put_consumers(json_t *stats, const struct subscription *subscription, int64_t now_ms)
{
    int64_t last_acked_ms = 0;
    int64_t last_dispatched_ms = 0;
    int64_t last_flow_ms = 0;
    double chunked = 0;
    vec_each(consumer, &subscription->consumers) {
        last_acked_ms = max(last_acked_ms, (*consumer)->last_acked_ms);
        last_dispatched_ms = max(last_dispatched_ms, (*consumer)->last_dispatched_ms);
        last_flow_ms = max(last_flow_ms, (*consumer)->last_flow_ms);
        chunked += meter_rate(&(*consumer)->chunked, now_ms).messages;
    }
    json_put_int(stats, "lastAckedTimestamp", last_acked_ms);
    json_put_int(stats, "lastConsumedTimestamp", last_dispatched_ms);
    json_put_int(stats, "lastConsumedFlowTimestamp", last_flow_ms);
    if (subscription->active)
        json_put(stats, "activeConsumerName", json_of_text(subscription->active->name));
    const struct key_router *keys = subscription->keys;
    if (keys)
        json_put(stats, "keySharedMode", json_string(keys->sticky ? "STICKY" : "AUTO_SPLIT"));
    json_put(stats, "allowOutOfOrderDelivery", json_boolean(keys && keys->out_of_order));
    json_put(stats, "chunkedMessageRate", json_real(chunked));
    const struct map *draining = keys ? &keys->draining : &(const struct map){0};
    int64_t entries = 0;
    map_each(struct draining_key, key, draining)
        entries += key->entries;
    put_draining_counts(stats, map_count(draining), entries, keys ? keys->drained : 0);
}

/* What has kept messages from going: filters, rates and, without persistence, a lack of permits. */
static void put_blockers(json_t *stats, const struct subscription *subscription, int64_t now_ms)
{
    const struct filter_counts *filtered = &subscription->filtered;
    json_put_int(stats, "filterProcessedMsgCount",
                 filtered->accepted + filtered->rejected + filtered->rescheduled);
    json_put_int(stats, "filterAcceptedMsgCount", filtered->accepted);
    json_put_int(stats, "filterRejectedMsgCount", filtered->rejected);
    json_put_int(stats, "filterRescheduledMsgCount", filtered->rescheduled);
    static const char *const levels[RATE_LEVELS] = {"Subscription", "Topic", "Broker"};
    for (int i = 0; i < RATE_LEVELS; i++) {
        json_put_int(stats, text_short("dispatchThrottledMsgEventsBy%sLimit", levels[i]).text,
                     subscription->throttled[i].messages);
        json_put_int(stats, text_short("dispatchThrottledBytesEventsBy%sLimit", levels[i]).text,
                     subscription->throttled[i].bytes);
    }
    if (managed_ledger_is_blank(subscription->topic->ml)) {
        put_rate(stats, "msgDropRate", &subscription->dropped, now_ms);
        json_put_int(stats, "msgDropCount", subscription->dropped.total.messages);
    }
}

static int64_t publish_time_at(struct managed_ledger *ml, int64_t seq)
{
    return seq < ml->committed ? managed_ledger_info(ml, seq).publish_ms : 0;
}

static int64_t acked_bytes(const struct subscription *subscription)
{
    return (int64_t)subscription->cursor->acked.chunks.count * (SEQSET_CHUNK_BITS / 8);
}

static int64_t delayed_bytes(const struct subscription *subscription)
{
    return (int64_t)(subscription->delayed.heap.capacity * sizeof(struct delay));
}

json_t *subscription_stats(const struct subscription *subscription)
{
    if (subscription->replicates_to)
        return NULL;
    int64_t now_ms = subscription->topic->dispatcher->env->now_ms;
    const struct cursor *cursor = subscription->cursor;
    json_t *stats = json_object();
    json_put(stats, "type", json_string(subscription_type_name(subscription)));
    put_out(stats, &subscription->dispatched, now_ms);
    put_rate(stats, "msgRateRedeliver", &subscription->redelivered, now_ms);
    put_rate(stats, "messageAckRate", &subscription->acked, now_ms);
    put_rate(stats, "msgRateExpired", &subscription->expired, now_ms);
    json_put_int(stats, "msgExpired", subscription->expired.total.messages);
    json_put_int(stats, "totalMsgExpired", subscription->expired.total.messages);
    json_put_int(stats, "lastExpireTimestamp", subscription->last_expired_ms);
    json_put_int(stats, "lastMarkDeleteAdvancedTimestamp", subscription->last_advanced_ms);

    json_put_int(stats, "msgBacklog", cursor_backlog(cursor));
    json_put_int(stats, "msgBacklogNoDelayed",
                 cursor_backlog(cursor) - subscription->delayed.waiting.count);
    json_put_int(stats, "msgDelayed", subscription->delayed.waiting.count);
    json_put_int(stats, "backlogSize", managed_ledger_bytes_from(cursor->ml, cursor->floor));
    json_put_int(stats, "earliestMsgPublishTimeInBacklog",
                 publish_time_at(cursor->ml, cursor->floor));
    json_put_int(stats, "msgInReplay", subscription->replay.count);
    json_put_int(stats, "unackedMessages", subscription->unacked);
    json_put_int(stats, "nonContiguousDeletedMessagesRanges", seqset_count_runs(&cursor->acked));
    json_put(stats, "blockedSubscriptionOnUnackedMsgs",
             json_boolean(subscription_is_blocked(subscription)));
    json_put(stats, "isDurable", json_boolean(subscription_is_durable(subscription)));
    json_put(stats, "durable", json_boolean(subscription_is_durable(subscription)));
    json_put(stats, "subscriptionProperties", json_incref(subscription->properties));
    json_put(stats, "consumersAfterMarkDeletePosition", json_object());
    json_put_int(stats, "nonContiguousDeletedMessagesRangesSerializedSize",
                 acked_bytes(subscription));
    json_put_int(stats, "delayedMessageIndexSizeInBytes", delayed_bytes(subscription));
    json_put(stats, "isReplicated", json_boolean(subscription->replicated));
    json_put(stats, "replicated", json_boolean(subscription->replicated));
    put_blockers(stats, subscription, now_ms);
    put_consumers(stats, subscription, now_ms);
    return stats;
}

static void put_sums(json_t *stats, const struct topic *topic, int64_t now_ms)
{
    int64_t ranges = 0, acked = 0, delayed = 0, dropped = 0;
    double drop_rate = 0;
    map_each(struct subscription, subscription, &topic->core.subscriptions) {
        if (subscription->replicates_to)
            continue;
        ranges += seqset_count_runs(&subscription->cursor->acked);
        acked += acked_bytes(subscription);
        delayed += delayed_bytes(subscription);
        dropped += subscription->dropped.total.messages;
        drop_rate += meter_rate(&subscription->dropped, now_ms).messages;
    }
    json_put_int(stats, "nonContiguousDeletedMessagesRanges", ranges);
    json_put_int(stats, "nonContiguousDeletedMessagesRangesSerializedSize", acked);
    json_put_int(stats, "delayedMessageIndexSizeInBytes", delayed);
    if (!topic_is_persistent(topic)) {
        json_put(stats, "msgDropRate", json_real(drop_rate));
        json_put_int(stats, "msgDropCount", dropped);
    }
}

static void put_features(json_t *stats, const struct topic *topic)
{
    const struct compaction *compaction = &topic->core.compaction;
    json_put(stats, "compaction",
             json_pack("{sI sI sI sI}", "lastCompactionRemovedEventCount",
                       (json_int_t)compaction->removed, "lastCompactionSucceedTimestamp",
                       (json_int_t)compaction->succeeded_ms, "lastCompactionFailedTimestamp",
                       (json_int_t)compaction->failed_ms, "lastCompactionDurationTimeInMills",
                       (json_int_t)compaction->took_ms));
    json_put_int(stats, "ongoingTxnCount", map_count(&topic->core.txns.open));
    json_put_int(stats, "abortedTxnCount", topic->core.txns.aborts);
    json_put_int(stats, "committedTxnCount", topic->core.txns.commits);
    json_put_int(stats, "publishRateLimitedTimes", topic->times_throttled);
    json_put_int(stats, "storageLimitEvictedMessages", topic->evicted.messages);
    json_put_int(stats, "storageLimitEvictedBytes", topic->evicted.bytes);
    json_put(stats, "msgChunkPublished", json_boolean(topic->has_had_chunks));

    json_put_int(stats, "offloadedStorageSize", topic->offload.bytes);
    json_put_int(stats, "lastOffloadLedgerId", topic->offload.last_ledger_id);
    json_put_int(stats, "lastOffloadSuccessTimeStamp", topic->offload.succeeded_ms);
    json_put_int(stats, "lastOffloadFailureTimeStamp", topic->offload.failed_ms);

    /* There are no system topics, and compaction does not read as a consumer. */
    json_put_int(stats, "systemTopicBytesInCounter", 0);
    json_put_int(stats, "bytesOutInternalCounter", 0);
}

json_t *topic_stats(struct topic *topic)
{
    const struct topic_core *core = &topic->core;
    struct managed_ledger *ml = core->ml;
    int64_t now_ms = topic->host->env->now_ms;
    int64_t backlog_start = managed_ledger_backlog_start(ml);

    json_t *stats = json_object();
    put_in(stats, &core->published, now_ms);
    json_put_int(stats, "msgInCounter", core->published.total.messages);
    json_put_int(stats, "bytesInCounter", core->published.total.bytes);
    put_out(stats, &core->dispatched, now_ms);
    json_put_int(stats, "storageSize", ml->end.offset - ml->first_offset);
    json_put_int(stats, "backlogSize", topic_backlog_bytes(topic));
    json_put_int(stats, "backlogQuotaLimitSize", core->policies.size_quota.bytes);
    json_put_int(stats, "backlogQuotaLimitTime", core->policies.age_quota.seconds);
    json_put_int(stats, "oldestBacklogMessageAgeSeconds",
                 topic_backlog_bytes(topic) > 0 ? topic_backlog_age_ms(topic) / 1000 : -1);
    json_put_int(stats, "earliestMsgPublishTimeInBacklogs", publish_time_at(ml, backlog_start));
    json_put_int(stats, "topicCreationTimeStamp", topic->created_ms);
    json_put_int(stats, "lastPublishTimeStamp", ml->last_publish_ms);

    const char *oldest = NULL;
    map_each(struct subscription, subscription, &core->subscriptions)
        if (subscription_is_durable(subscription) && subscription->cursor->floor == backlog_start &&
            backlog_start < ml->committed)
            oldest = subscription->name;
    json_put(stats, "oldestBacklogMessageSubscriptionName", json_of_text(oldest));
    put_sums(stats, topic, now_ms);
    put_features(stats, topic);
    json_put(stats, "replication", topic_replication_stats(topic));
    json_put(stats, "deduplicationStatus",
             json_string(core->policies.deduplication ? "Enabled" : "Disabled"));
    json_put_int(stats, "waitingPublishers", list_length(&topic->queued));
    if (topic->epoch != NO_EPOCH)
        json_put_int(stats, "topicEpoch", topic->epoch);
    return stats;
}
