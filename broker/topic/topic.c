#include "broker/topic/internal.h"

#include "broker/metadata/records.h"
#include "broker/topic/chunked.h"

const char *topic_name(const struct topic *topic)
{
    return topic->name;
}

struct family *topic_family(const struct topic *topic)
{
    return topic->family;
}

struct topic_host *topic_host_of(const struct topic *topic)
{
    return topic->host;
}

struct managed_ledger *topic_ml(const struct topic *topic)
{
    return topic->core.ml;
}

const struct policies *topic_policies(const struct topic *topic)
{
    return topic->core.policies;
}

const struct txn_buffer *topic_txn_buffer(const struct topic *topic)
{
    return &topic->core.origin->txns;
}

const struct compaction *topic_compaction(const struct topic *topic)
{
    return &topic->core.origin->compaction;
}

bool topic_is_terminated(const struct topic *topic)
{
    return topic->core.origin->terminated;
}

bool topic_is_shadow(const struct topic *topic)
{
    return topic->core.origin != &topic->core;
}

struct filter_chain *topic_filters(struct topic *topic)
{
    return &topic->core.filters;
}

struct offload_status *topic_offload_status(struct topic *topic)
{
    return &topic->offload;
}

const struct map *topic_producers(const struct topic *topic)
{
    return &topic->producers;
}

const struct map *topic_subscriptions(const struct topic *topic)
{
    return &topic->core.subscriptions;
}

int topic_partition(const struct topic *topic)
{
    return topic->core.partition;
}

int64_t topic_created_ms(const struct topic *topic)
{
    return topic->created_ms;
}

int64_t topic_published_count(const struct topic *topic)
{
    return topic->core.published.total.messages;
}

struct topic *topic_of(const struct subscription *subscription)
{
    return container_of(subscription_core(subscription), struct topic, core);
}

struct last_message topic_last_message(struct topic *topic)
{
    return topic_core_last_message(topic->core.origin);
}

static void on_commit(void *owner)
{
    struct topic *topic = owner;
    topic_core_wake(&topic->core);
    topic_core_and_shadows(core, &topic->core)
        upkeep_after_commit(container_of(core, struct topic, core));
}

static void on_backlog_change(struct topic_core *core)
{
    struct topic *topic = container_of(core, struct topic, core);
    topic->backlog_known = false;
    /* Other segments may be waiting for one that has ended. */
    if (list_is_empty(&topic->holding) && list_is_empty(&topic->waiting) && !core->terminated)
        upkeep_soon(topic);
    else
        upkeep_now(topic);
}

static void on_shadow_backlog_change(struct topic_core *core)
{
    on_backlog_change(core);
    on_backlog_change(core->origin);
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

static struct topic *topic_new(struct topic_host *host, struct family *family,
                               struct managed_ledger *ml, const char *name, int partition,
                               int64_t created_ms)
{
    static const struct policies none_yet;
    struct topic *topic = allocate(sizeof(*topic));
    *topic = (struct topic){
        .host = host,
        .family = family,
        .name = text_copy(name),
        .created_ms = created_ms,
        .epoch = NO_EPOCH,
        .upkeep = {.fire = on_upkeep_due, .ageing = true},
        .lag.fire = on_lag_over,
    };
    topic->core = (struct topic_core){
        .dispatcher = &host->dispatcher,
        .ml = ml,
        .origin = &topic->core,
        .name = topic->name,
        .partition = partition,
        .policies = &none_yet,
        .txns = {.ml = ml, .on_release = on_txn_release},
        .on_backlog_change = on_backlog_change,
    };
    compaction_init(&topic->core.compaction, host->env, &topic->core.txns, on_compaction_progress,
                    topic);
    list_push(&host->topics, &topic->link);
    host->topic_count++;
    list_init(&topic->holding);
    list_init(&topic->waiting);
    list_init(&topic->queued);
    upkeep_now(topic);
    return topic;
}

static struct topic *own_managed_ledger(struct topic *topic)
{
    struct managed_ledger_config *config = managed_ledger_config(topic->core.ml);
    config->on_commit = on_commit;
    config->owner = topic;
    config->name = topic->name;
    return topic;
}

void topic_save(const struct topic *topic)
{
    if (!topic_is_persistent(topic) || topic_is_shadow(topic))
        return;
    json_t *record =
        json_pack("{ss sI so* so*}", "name", topic->name, "created", (json_int_t)topic->created_ms,
                  "epoch", topic->epoch == NO_EPOCH ? NULL : json_integer(topic->epoch),
                  "terminated", topic->core.terminated ? json_true() : NULL);
    compaction_to_record(&topic->core.compaction, record);
    record_save(topic->host->store, RECORD_TOPIC, managed_ledger_id(topic->core.ml), record);
}

struct topic *topic_create(struct topic_host *host, struct family *family, const char *name,
                           int partition)
{
    struct managed_ledger *ml = text_after(name, "non-persistent://")
                                    ? managed_ledger_create_blank(host->store)
                                    : managed_ledger_create(host->store);
    struct topic *topic =
        own_managed_ledger(topic_new(host, family, ml, name, partition, host->env->wall_ms));
    topic_save(topic);
    return topic;
}

struct topic *topic_load(struct topic_host *host, struct family *family, int64_t id,
                         const char *name, int partition, json_t *record)
{
    struct managed_ledger *ml = managed_ledger_find(host->store, id);
    if (!ml)
        return NULL;
    struct topic *topic = own_managed_ledger(
        topic_new(host, family, ml, name, partition, json_int_at(record, "created")));
    if (json_object_get(record, "epoch"))
        topic->epoch = json_int_at(record, "epoch");
    topic->core.terminated = json_is_true(json_object_get(record, "terminated"));
    if (compaction_from_record(&topic->core.compaction, record))
        return topic;
    topic_free(topic);
    return NULL;
}

struct topic *topic_create_shadow(struct topic *source, struct family *family, int64_t id,
                                  const char *name)
{
    struct topic *topic = topic_new(source->host, family, source->core.ml, name,
                                    source->core.partition, source->created_ms);
    topic->core.origin = &source->core;
    topic->core.shadow_id = id;
    topic->core.on_backlog_change = on_shadow_backlog_change;
    topic->core.next_shadow = source->core.next_shadow;
    source->core.next_shadow = &topic->core;
    return topic;
}

static void leave_source(struct topic *shadow)
{
    struct topic_core *before = shadow->core.origin;
    while (before->next_shadow != &shadow->core)
        before = before->next_shadow;
    before->next_shadow = shadow->core.next_shadow;
}

struct topic *topic_by_id(struct topic_host *host, int64_t id)
{
    struct managed_ledger *ml = managed_ledger_find(host->store, id);
    return ml ? managed_ledger_config(ml)->owner : NULL;
}

static void configure_managed_ledger(const struct topic *topic, const struct policies *policies)
{
    const struct settings *settings = topic->host->settings;
    struct managed_ledger_config *config = managed_ledger_config(topic->core.ml);
    config->rollover =
        (struct rollover){settings->ledger_max_entries, MINUTES(settings->ledger_min_minutes),
                          MINUTES(settings->ledger_max_minutes)};
    config->retained = policies->retention.chosen ? policies->retention.minutes != 0
                                                  : settings->grace_mb * MIB >= LARGEST_JOURNAL;
}

void topic_apply_policies(struct topic *topic, const struct policies *policies,
                          json_t *subscription_rates)
{
    struct topic_core *core = &topic->core;
    if (!topic_is_shadow(topic))
        configure_managed_ledger(topic, policies);
    core->policies = policies;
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
    topic_each_subscription(subscription, topic) {
        cursor_save(subscription_cursor(subscription));
        /* A reader comes back with the id that it has reached, which beats its acknowledgements. */
        if (!subscription_is_durable(subscription) && subscription_consumer_count(subscription) > 0)
            subscription_delete(subscription);
        else
            subscription_disconnect(subscription);
    }
    if (topic_is_shadow(topic))
        return;
    managed_ledger_roll(topic->core.ml);
    if (!topic->core.terminated)
        managed_ledger_close_if_due(topic->core.ml);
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
    if (topic_is_shadow(topic))
        leave_source(topic);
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
    topic->host->topic_count--;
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
    topic_each_subscription(subscription, topic)
        if (topic_is_persistent(topic))
            subscription_free(subscription);
        else
            subscription_delete(subscription);
    if (!topic_is_persistent(topic))
        managed_ledger_delete(topic->core.ml);
    topic_release(topic);
}

static void erase_messages(struct topic *topic)
{
    compaction_erase(&topic->core.compaction);
    sequences_erase(topic);
    chunked_erase(topic);
    txn_buffer_erase(&topic->core.txns);
    if (topic_is_persistent(topic))
        store_delete_record(topic->host->store, RECORD_TOPIC, managed_ledger_id(topic->core.ml));
    managed_ledger_delete(topic->core.ml);
}

void topic_delete(struct topic *topic)
{
    map_each(struct producer, producer, &topic->producers)
        producer_disconnect(producer);
    topic_each_subscription(subscription, topic)
        subscription_delete(subscription);
    if (!topic_is_shadow(topic))
        erase_messages(topic);
    topic_release(topic);
}

int64_t topic_consumer_count(const struct topic *topic)
{
    int64_t count = 0;
    topic_each_subscription(subscription, topic)
        count += subscription_replicates_to(subscription)
                     ? 0
                     : subscription_consumer_count(subscription);
    return count;
}

int64_t topic_subscription_count(const struct topic *topic)
{
    int64_t count = 0;
    topic_each_subscription(subscription, topic)
        count += !subscription_name_is_reserved(subscription_name(subscription));
    return count;
}

int64_t topic_client_count(const struct topic *topic)
{
    return map_count(&topic->producers) + topic_consumer_count(topic);
}

bool topic_has_producers(const struct topic *topic)
{
    return map_count(&topic->producers) > 0;
}

struct topic_clients topic_count_clients(const struct topic *topic)
{
    struct topic_clients clients = {.consumers = topic_consumer_count(topic)};
    map_each(struct producer, producer, &topic->producers)
        ++*(producer->source ? &clients.replicators : &clients.producers);
    return clients;
}

int64_t topic_find_time(const struct topic *topic, int64_t publish_ms)
{
    const struct topic_core *core = topic->core.origin;
    struct managed_ledger *compacted = core->compaction.kept.ml;
    int64_t seq = managed_ledger_search(core->ml, managed_ledger_first(core->ml), BY_PUBLISH_TIME,
                                        publish_ms);
    int64_t place =
        compacted ? managed_ledger_search(compacted, 0, BY_PUBLISH_TIME, publish_ms) : 0;
    return compacted && place < managed_ledger_committed(compacted)
               ? min(seq, managed_ledger_info(compacted, place).origin)
               : seq;
}
