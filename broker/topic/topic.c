#include "broker/topic/internal.h"

#include "broker/metadata/records.h"
#include "broker/topic/chunked.h"

void topic_host_init(struct topic_host *host, struct env *env, struct store *store,
                     const struct settings *settings)
{
    *host = (struct topic_host){
        .env = env,
        .store = store,
        .settings = settings,
        .coordinator = {.env = env, .store = store, .settings = settings},
        .started_ms = env->wall_ms,
    };
    dispatcher_init(&host->dispatcher, env, settings);
    list_init(&host->topics);
    list_init(&host->due);
    list_init(&host->graced);
    list_init(&host->unsaved_sequences);
    topic_host_apply_settings(host);
}

void topic_host_close(struct topic_host *host)
{
    coordinator_close(&host->coordinator);
    dispatcher_close(&host->dispatcher);
}

struct topic *topic_host_next(const struct topic_host *host, const struct topic *previous)
{
    return list_owner(&host->topics, previous ? previous->link.next : host->topics.next,
                      offsetof(struct topic, link));
}

void topic_host_wake(struct topic_host *host, bool upkeep)
{
    topic_host_each(topic, host) {
        topic_core_wake(&topic->core);
        if (upkeep || !list_is_empty(&topic->holding))
            upkeep_now(topic);
    }
}

void topic_host_apply_settings(struct topic_host *host)
{
    const struct settings *settings = host->settings;
    dispatcher_apply_settings(&host->dispatcher);
    store_set_cache_size(host->store, settings->cache_mb * MIB);
    throttle_set_rate(&host->publish_throttle,
                      &(struct dispatch_rate){settings->broker_publish_messages,
                                              settings->broker_publish_bytes, 1, false});
}

static void on_commit(void *owner)
{
    struct topic *topic = owner;
    topic_core_wake(&topic->core);
    upkeep_after_commit(topic);
}

static void on_backlog_change(struct topic_core *core)
{
    struct topic *topic = container_of(core, struct topic, core);
    topic->backlog_known = false;
    if (list_is_empty(&topic->holding) && list_is_empty(&topic->waiting))
        upkeep_soon(topic);
    else
        upkeep_now(topic);
}

static void on_txn_release(struct txn_buffer *buffer)
{
    struct topic_core *core = container_of(buffer, struct topic_core, txns);
    topic_core_wake(core);
    on_backlog_change(core);
}

static void on_compaction_progress(void *topic)
{
    upkeep_now(topic);
}

static void on_upkeep_due(struct timer *timer)
{
    upkeep_now(container_of(timer, struct topic, upkeep));
}

static void on_lag_over(struct timer *timer)
{
    upkeep_now(container_of(timer, struct topic, lag));
}

static struct topic *topic_new(struct topic_host *host, struct managed_ledger *ml, const char *name,
                               int partition, int64_t created_ms)
{
    struct topic *topic = allocate(sizeof(*topic));
    *topic = (struct topic){
        .host = host,
        .name = text_copy(name),
        .created_ms = created_ms,
        .epoch = NO_EPOCH,
        .upkeep = {.fire = on_upkeep_due, .ageing = true},
        .lag.fire = on_lag_over,
    };
    topic->core = (struct topic_core){
        .dispatcher = &host->dispatcher,
        .ml = ml,
        .name = topic->name,
        .partition = partition,
        .txns = {.ml = ml, .on_release = on_txn_release},
        .on_backlog_change = on_backlog_change,
    };
    compaction_init(&topic->core.compaction, host->env, &topic->core.txns, on_compaction_progress,
                    topic);
    list_push(&host->topics, &topic->link);
    list_init(&topic->holding);
    list_init(&topic->waiting);
    list_init(&topic->queued);

    ml->on_commit = on_commit;
    ml->owner = topic;
    ml->name = topic->name;
    return topic;
}

void topic_save(const struct topic *topic)
{
    if (!topic_is_persistent(topic))
        return;
    json_t *record =
        json_pack("{ss sI so* so*}", "name", topic->name, "created", (json_int_t)topic->created_ms,
                  "epoch", topic->epoch == NO_EPOCH ? NULL : json_integer(topic->epoch),
                  "terminated", topic->core.terminated ? json_true() : NULL);
    compaction_to_record(&topic->core.compaction, record);
    record_save(topic->host->store, RECORD_TOPIC, topic->core.ml->id, record);
}

struct topic *topic_create(struct topic_host *host, const char *name, int partition)
{
    struct managed_ledger *ml = text_after(name, "persistent://")
                                    ? managed_ledger_create(host->store)
                                    : managed_ledger_create_blank(host->store);
    struct topic *topic = topic_new(host, ml, name, partition, host->env->wall_ms);
    topic_save(topic);
    return topic;
}

struct topic *topic_load(struct topic_host *host, int64_t id, const char *name, int partition,
                         json_t *record)
{
    struct managed_ledger *ml = managed_ledger_find(host->store, id);
    if (!ml)
        return NULL;
    struct topic *topic = topic_new(host, ml, name, partition, json_int_at(record, "created"));
    if (json_object_get(record, "epoch"))
        topic->epoch = json_int_at(record, "epoch");
    topic->core.terminated = json_is_true(json_object_get(record, "terminated"));
    if (compaction_from_record(&topic->core.compaction, record))
        return topic;
    topic_free(topic);
    return NULL;
}

struct topic *topic_by_id(struct topic_host *host, int64_t id)
{
    const struct managed_ledger *ml = managed_ledger_find(host->store, id);
    return ml ? ml->owner : NULL;
}

void topic_apply_policies(struct topic *topic, const struct policies *policies,
                          json_t *subscription_rates)
{
    struct topic_core *core = &topic->core;
    const struct settings *settings = topic->host->settings;
    core->ml->rollover =
        (struct rollover){settings->ledger_max_entries, MINUTES(settings->ledger_min_minutes),
                          MINUTES(settings->ledger_max_minutes)};
    core->policies = *policies;
    core->policies.deduplication &= topic_is_persistent(topic);
    json_incref(subscription_rates);
    json_decref(core->subscription_rates);
    core->subscription_rates = subscription_rates;
    throttle_set_rate(&core->throttle, &policies->topic_rate);
    core->shared_out_ms = 0;
    throttle_set_rate(&topic->publish_throttle,
                      &(struct dispatch_rate){policies->publish_rate.messages,
                                              policies->publish_rate.bytes, 1, false});
    if (policies->encryption_required)
        map_each(struct producer, producer, &topic->producers)
            if (!producer->encrypted && !producer->source)
                producer_disconnect(producer);
    map_each(struct subscription, subscription, &core->subscriptions)
        subscription_apply_policies(subscription);
    if (!policies->deduplication)
        sequences_erase(topic);
    upkeep_now(topic);
}

void topic_unload(struct topic *topic)
{
    /* Clients take any answer but "ready" as the end of their wait, so the queue stays. */
    map_each(struct producer, producer, &topic->producers)
        if (producer->state != PRODUCER_QUEUED)
            producer_disconnect(producer);
    map_each(struct subscription, subscription, &topic->core.subscriptions) {
        cursor_save(subscription->cursor);
        /* A reader comes back with the id that it has reached, which beats its acknowledgements. */
        if (!subscription_is_durable(subscription) && subscription->consumers.count > 0)
            subscription_delete(subscription);
        else
            subscription_disconnect(subscription);
    }
    managed_ledger_roll(topic->core.ml);
}

void topic_terminate(struct topic *topic)
{
    topic->core.terminated = true;
    topic_save(topic);
    map_each(struct producer, producer, &topic->producers)
        producer_disconnect(producer);
    topic_core_wake(&topic->core);
}

static void topic_release(struct topic *topic)
{
    sequences_free(topic);
    chunked_free(topic);
    grace_forget(topic);
    txn_buffer_free(&topic->core.txns);
    free(topic->offload.error);
    vec_free(&topic->core.filters.list);
    map_clear(&topic->subscribers, free);
    timer_stop(topic->host->env, &topic->throttled);
    timer_stop(topic->host->env, &topic->lag);
    list_remove(&topic->link);
    list_remove(&topic->due);
    timer_stop(topic->host->env, &topic->upkeep);
    json_decref(topic->core.subscription_rates);
    free(topic->name);
    free(topic);
}

void topic_free(struct topic *topic)
{
    INVARIANT(map_count(&topic->producers) == 0);
    compaction_free(&topic->core.compaction);
    map_each(struct subscription, subscription, &topic->core.subscriptions)
        if (topic_is_persistent(topic))
            subscription_free(subscription);
        else
            subscription_delete(subscription);
    if (!topic_is_persistent(topic))
        managed_ledger_delete(topic->core.ml);
    topic_release(topic);
}

void topic_delete(struct topic *topic)
{
    map_each(struct producer, producer, &topic->producers)
        producer_disconnect(producer);
    map_each(struct subscription, subscription, &topic->core.subscriptions)
        subscription_delete(subscription);
    compaction_erase(&topic->core.compaction);
    sequences_erase(topic);
    chunked_erase(topic);
    txn_buffer_erase(&topic->core.txns);
    if (topic_is_persistent(topic))
        store_delete_record(topic->host->store, RECORD_TOPIC, topic->core.ml->id);
    managed_ledger_delete(topic->core.ml);
    topic_release(topic);
}

int64_t topic_consumer_count(const struct topic *topic)
{
    int64_t count = 0;
    map_each(struct subscription, subscription, &topic->core.subscriptions)
        count += subscription->replicates_to ? 0 : subscription->consumers.count;
    return count;
}

int64_t topic_subscription_count(const struct topic *topic)
{
    int64_t count = 0;
    map_each(struct subscription, subscription, &topic->core.subscriptions)
        count += !subscription_name_is_reserved(subscription->name);
    return count;
}

int64_t topic_client_count(const struct topic *topic)
{
    return map_count(&topic->producers) + topic_consumer_count(topic);
}
