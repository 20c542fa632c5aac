#include "broker/dispatch/stats.h"

#include "broker/dispatch/key_shared.h"

static struct rate rate_of(const struct topic_core *core, const struct meter *meter)
{
    return meter_rate(meter, core->dispatcher->env->now_ms);
}

static struct outflow outflow_of(const struct topic_core *core, const struct meter *meter)
{
    struct rate rate = rate_of(core, meter);
    return (struct outflow){.rate = rate.messages,
                            .throughput = rate.bytes,
                            .messages = meter->total.messages,
                            .bytes = meter->total.bytes};
}

static int64_t publish_time_at(struct managed_ledger *ml, int64_t seq)
{
    return seq < managed_ledger_committed(ml) ? managed_ledger_info(ml, seq).publish_ms : 0;
}

/* Consumers */

static struct last_activity last_activity_of(const struct consumer *consumer)
{
    return (struct last_activity){.acked_ms = consumer->last_acked_ms,
                                  .dispatched_ms = consumer->last_dispatched_ms,
                                  .flow_ms = consumer->last_flow_ms};
}

static void count_draining(struct draining *draining, const struct draining_key *key)
{
    draining->keys++;
    draining->entries += key->entries;
}

struct consumer_stats consumer_get_stats(const struct consumer *consumer)
{
    const struct topic_core *core = consumer->subscription->topic;
    struct consumer_stats stats = {
        .client = description_stats(consumer->description),
        .name = consumer->name,
        .role = description_role(consumer->description),
        .out = outflow_of(core, &consumer->dispatched),
        .redelivery_rate = rate_of(core, &consumer->redelivered).messages,
        .ack_rate = rate_of(core, &consumer->acked).messages,
        .chunked_rate = rate_of(core, &consumer->chunked).messages,
        .permits = consumer->permits,
        .unacked = consumer->unacked,
        .blocked = consumer_is_blocked(consumer),
        .last = last_activity_of(consumer),
        .last_acked = text_of_time(consumer->last_acked_ms),
        .last_dispatched = text_of_time(consumer->last_dispatched_ms),
        .first_dispatched_ms = consumer->first_dispatched_ms,
        .first_flow_ms = consumer->first_flow_ms,
        .messages_per_entry = consumer->dispatched.total.messages / max(consumer->entries_sent, 1),
        .draining.drained = consumer->keys_drained,
    };
    if (consumer->share)
        list_each(struct draining_key, key, &consumer->share->draining, link)
            count_draining(&stats.draining, key);
    return stats;
}

static void put_classic_hashes(const struct consumer *consumer, json_t *object)
{
    json_t *ranges = json_array();
    vec_each(range, &key_shared_slots_of(consumer)->ranges)
        json_array_append_new(ranges, json_sprintf("[%d, %d]", range->first, range->last));
    json_put(object, "keyHashRanges", ranges);
    json_put(object, "readPositionWhenJoining",
             json_sprintf("%" PRId64 ":%" PRId64, consumer->joined_at.ledger_id,
                          consumer->joined_at.entry_id));
}

void consumer_put_hashes(const struct consumer *consumer, json_t *object)
{
    if (!consumer->share)
        return;
    if (consumer->subscription->topic->dispatcher->settings->classic_key_stats) {
        put_classic_hashes(consumer, object);
        return;
    }
    json_t *ranges = json_array();
    vec_each(range, &key_shared_slots_of(consumer)->ranges)
        json_array_append_new(ranges, json_pack("[ii]", range->first, range->last));
    json_put(object, "keyHashRangeArrays", ranges);

    json_t *hashes = json_array();
    list_each(struct draining_key, key, &consumer->share->draining, link)
        json_array_append_new(hashes, json_pack("{si sI sI}", "hash", key->slot, "unackMsgs",
                                                (json_int_t)key->entries, "blockedAttempts",
                                                (json_int_t)key->passes));
    json_put(object, "drainingHashes", hashes);
}

/* Subscriptions */

static struct drops drops_of(const struct subscription *subscription)
{
    return (struct drops){.possible = managed_ledger_is_blank(subscription->topic->ml),
                          .rate = rate_of(subscription->topic, &subscription->dropped).messages,
                          .messages = subscription->dropped.total.messages};
}

static struct bookkeeping bookkeeping_of(const struct subscription *subscription)
{
    const struct seqset *acked = &subscription->cursor->acked;
    return (struct bookkeeping){
        .acked_ranges = seqset_count_runs(acked),
        .acked_bytes = (int64_t)acked->chunks.count * (SEQSET_CHUNK_BITS / 8),
        .delayed_bytes = (int64_t)(subscription->delayed.heap.capacity * sizeof(struct delay)),
    };
}

bool subscription_get_load(const struct subscription *subscription, struct subscription_load *load)
{
    const struct topic_core *core = subscription->topic;
    int64_t backlog = cursor_backlog(subscription->cursor);
    *load = (struct subscription_load){
        .consumers = (int64_t)subscription->consumers.count,
        .out = outflow_of(core, &subscription->dispatched),
        .redelivery_rate = rate_of(core, &subscription->redelivered).messages,
        .ack_rate = rate_of(core, &subscription->acked).messages,
        .expiry_rate = rate_of(core, &subscription->expired).messages,
        .expired = subscription->expired.total.messages,
        .backlog = backlog,
        .undelayed = backlog - subscription->delayed.waiting.count,
        .delayed = subscription->delayed.waiting.count,
        .unacked = subscription->unacked,
        .blocked = subscription_is_blocked(subscription),
        .drops = drops_of(subscription),
    };
    return !subscription->replicates_to;
}

static void add_consumers(struct subscription_stats *stats, const struct subscription *subscription)
{
    vec_each(consumer, &subscription->consumers) {
        struct last_activity last = last_activity_of(*consumer);
        stats_merge(last_activity_figures(), &stats->last, &last);
        stats->chunked_rate += rate_of(subscription->topic, &(*consumer)->chunked).messages;
    }
    const struct key_router *keys = subscription->keys;
    if (!keys)
        return;
    stats->key_shared_mode = keys->sticky ? "STICKY" : "AUTO_SPLIT";
    stats->out_of_order = keys->out_of_order;
    stats->draining.drained = keys->drained;
    map_each(struct draining_key, key, &keys->draining)
        count_draining(&stats->draining, key);
}

bool subscription_get_stats(const struct subscription *subscription,
                            struct subscription_stats *stats)
{
    const struct cursor *cursor = subscription->cursor;
    const struct filter_counts *filtered = &subscription->filtered;
    const struct amount *throttled = subscription->throttled;
    *stats = (struct subscription_stats){
        .type = subscription->selector ? subscription_type_name(subscription) : NULL,
        .backlog_bytes = managed_ledger_bytes_from(cursor->ml, cursor->floor),
        .backlog_since_ms = publish_time_at(cursor->ml, cursor->floor),
        .in_replay = subscription->replay.count,
        .durable = subscription_is_durable(subscription),
        .replicated = subscription->replicated,
        .properties = subscription->properties,
        .active_consumer = subscription->active ? subscription->active->name : NULL,
        .last_expired_ms = subscription->last_expired_ms,
        .last_advanced_ms = subscription->last_advanced_ms,
        .bookkeeping = bookkeeping_of(subscription),
        .filter_processed = filtered->accepted + filtered->rejected + filtered->rescheduled,
        .filter_accepted = filtered->accepted,
        .filter_rejected = filtered->rejected,
        .filter_rescheduled = filtered->rescheduled,
        .by_own_messages = throttled[0].messages,
        .by_own_bytes = throttled[0].bytes,
        .by_topic_messages = throttled[1].messages,
        .by_topic_bytes = throttled[1].bytes,
        .by_broker_messages = throttled[2].messages,
        .by_broker_bytes = throttled[2].bytes,
    };
    add_consumers(stats, subscription);
    return subscription_get_load(subscription, &stats->load);
}

static struct replication_stats replication_of(const struct subscription *subscription)
{
    const struct cursor *cursor = subscription->cursor;
    struct subscription_load load;
    subscription_get_load(subscription, &load);
    json_t *outbound = subscription->active ? subscription->active->outbound : NULL;
    bool connected = json_is_true(json_object_get(outbound, "connected"));
    int64_t now_ms = store_now_ms(managed_ledger_store(cursor->ml));
    int64_t oldest_ms =
        load.backlog > 0 ? managed_ledger_info(cursor->ml, cursor->floor).stored_ms : now_ms;
    return (struct replication_stats){
        .cluster = subscription->replicates_to,
        .outbound = outbound,
        .connected = connected,
        .connected_count = connected,
        .disconnected_count = !connected,
        .rate_out = load.out.rate,
        .throughput_out = load.out.throughput,
        .messages_out = load.out.messages,
        .bytes_out = load.out.bytes,
        .expiry_rate = load.expiry_rate,
        .expired = load.expired,
        .backlog = load.backlog,
        .delay_s = (now_ms - oldest_ms) / 1000,
        .drops = load.drops,
    };
}

/* Cursors */

static int64_t read_position(const struct subscription *subscription)
{
    return max(subscription->read, subscription->cursor->floor);
}

static bool is_waiting(const struct subscription *subscription)
{
    return subscription->consumers.count > 0 &&
           read_position(subscription) == managed_ledger_committed(subscription->topic->ml);
}

/* Internal stats name no ledger that is trimmed away, even if compaction has kept its ids. */
static struct position position_before(const struct managed_ledger *ml, int64_t seq)
{
    const struct ledger *ledger =
        managed_ledger_ledger_at(ml, max(seq - 1, managed_ledger_first(ml)));
    return (struct position){ledger->id, seq - 1 - ledger->first};
}

struct cursor_stats subscription_get_cursor_stats(const struct subscription *subscription)
{
    const struct cursor *cursor = subscription->cursor;
    return (struct cursor_stats){
        .mark_delete = position_before(cursor->ml, cursor->floor),
        .read = managed_ledger_position(cursor->ml, read_position(subscription)),
        .acked_ranges = seqset_count_runs(&cursor->acked),
        .consumed = cursor->floor + cursor->acked.count,
        .read_ahead = read_position(subscription) - cursor->floor + 1,
        .pending_reads = cursor->reading != NULL,
        .waiting = is_waiting(subscription),
        .reading_replay = cursor->reading && subscription->replay.count > 0,
        .active = subscription->consumers.count > 0,
        .ledger_id = -1, /* A cursor has no ledger of its own here. */
        .ledger_last_entry = -1,
        .state = "Open",
        .durable = subscription_is_durable(subscription),
        .backlog = cursor_backlog(cursor),
    };
}

bool subscription_next_acked_range(const struct subscription *subscription,
                                   struct acked_range *range)
{
    const struct cursor *cursor = subscription->cursor;
    int64_t first = seqset_next(&cursor->acked, range->end);
    if (first == SEQ_NONE)
        return false;
    range->end = seqset_next_absent(&cursor->acked, first);
    range->after = managed_ledger_position(cursor->ml, first - 1);
    range->last = managed_ledger_position(cursor->ml, range->end - 1);
    return true;
}

/* Transactions */

const char *subscription_pending_state(const struct subscription *subscription,
                                       struct position position, int64_t member)
{
    struct managed_ledger *ml = subscription->topic->ml;
    int64_t seq = managed_ledger_lookup(ml, position);
    if (seq < 0)
        return managed_ledger_seek(ml, position) == managed_ledger_first(ml) &&
                       managed_ledger_first(ml) > 0
                   ? "MarkDelete"
                   : "InvalidPosition";
    if (seq < subscription->cursor->floor)
        return "MarkDelete";
    int64_t messages = managed_ledger_info(ml, seq).messages;
    if (member >= messages)
        return "InvalidPosition";
    struct ack_set *free_members = ack_set_new(messages);
    pending_acks_hide(&subscription->pending_acks, seq, free_members);
    bool pending =
        member < 0 ? free_members->unacked < messages : !ack_set_has(free_members, member);
    free(free_members);
    return pending ? "PendingAck" : "NotInPendingAck";
}

/* Topics */

struct topic_load topic_core_get_load(const struct topic_core *core)
{
    struct rate in = rate_of(core, &core->published);
    struct topic_load load = {
        .topics = 1,
        .rate_in = in.messages,
        .throughput_in = in.bytes,
        .messages_in = core->published.total.messages,
        .bytes_in = core->published.total.bytes,
        .out = outflow_of(core, &core->dispatched),
        .storage_bytes = core->shadow_id ? 0 : managed_ledger_size(core->ml),
        .quota_bytes = core->policies->size_quota.bytes,
        .quota_s = core->policies->age_quota.seconds,
    };
    map_each(struct subscription, subscription, &core->subscriptions) {
        load.backlog += cursor_backlog(subscription->cursor);
        if (subscription->replicates_to)
            continue;
        load.subscriptions++;
        load.consumers += (int64_t)subscription->consumers.count;
    }
    return load;
}

/* A managed ledger also has the cursors of the topics that share it. */
static int64_t own_backlog_start(const struct topic_core *core)
{
    int64_t start = SEQ_NONE;
    map_each(struct subscription, subscription, &core->subscriptions)
        if (subscription_is_durable(subscription))
            start = min(start, subscription->cursor->floor);
    return start;
}

struct topic_stats topic_core_get_stats(const struct topic_core *core)
{
    struct managed_ledger *ml = core->ml;
    int64_t backlog_start = own_backlog_start(core);
    struct topic_stats stats = {
        .average_size = core->published.total,
        .backlog_since_ms = publish_time_at(ml, backlog_start),
        .last_publish_ms = managed_ledger_last_publish_ms(ml),
        .pending_entries = managed_ledger_end(ml) - managed_ledger_committed(ml),
        .drops.possible = managed_ledger_is_blank(ml),
        .compaction = {.removed = core->compaction.removed,
                       .succeeded_ms = core->compaction.succeeded_ms,
                       .failed_ms = core->compaction.failed_ms,
                       .took_ms = core->compaction.took_ms},
        .open_txns = (int64_t)map_count(&core->txns.open),
        .aborted_txns = core->txns.aborts,
        .committed_txns = core->txns.commits,
        .deduplication = managed_ledger_is_blank(ml)     ? NULL
                         : core->policies->deduplication ? "Enabled"
                                                         : "Disabled",
    };
    map_each(struct subscription, subscription, &core->subscriptions) {
        if (subscription_is_durable(subscription) && subscription->cursor->floor == backlog_start &&
            backlog_start < managed_ledger_committed(ml))
            stats.oldest_subscription = subscription->name;
        if (subscription->replicates_to)
            continue;
        struct bookkeeping bookkeeping = bookkeeping_of(subscription);
        struct drops drops = drops_of(subscription);
        stats_merge(bookkeeping_figures(), &stats.bookkeeping, &bookkeeping);
        stats_merge(drops_figures(), &stats.drops, &drops);
    }
    return stats;
}

struct replication_list topic_core_get_replication(const struct topic_core *core)
{
    struct replication_list list = {0};
    map_each(struct subscription, subscription, &core->subscriptions)
        if (subscription->replicates_to)
            vec_push(&list.clusters, replication_of(subscription));
    return list;
}

/* A reply waits for the entries that are not committed yet, so these figures count them. */
struct managed_ledger_stats topic_core_get_internal_stats(const struct topic_core *core)
{
    const struct managed_ledger *ml = core->ml, *compacted = core->origin->compaction.kept.ml;
    struct managed_ledger_stats stats = {
        .entries_added = managed_ledger_end(ml),
        .entries = managed_ledger_end(ml) - managed_ledger_first(ml),
        .bytes = managed_ledger_size(ml),
        .pending_entries = managed_ledger_end(ml) - managed_ledger_committed(ml),
        .last_entry = position_before(ml, managed_ledger_end(ml)),
        .state = core->origin->terminated ? "Terminated" : "LedgerOpened",
        .terminated = core->origin->terminated,
        .compacted = {.id = compacted ? managed_ledger_id(compacted) : -1,
                      .entries = compacted ? managed_ledger_end(compacted) : -1,
                      .bytes = compacted ? managed_ledger_size(compacted) : -1},
    };
    map_each(struct subscription, subscription, &core->subscriptions) {
        stats.waiting_cursors += is_waiting(subscription);
        if (subscription_is_durable(subscription))
            stats.backlog += cursor_backlog(subscription->cursor);
    }
    return stats;
}
