/* A subscription's life. */
#include "broker/dispatch/selector.h"

#include "broker/dispatch/layout.h"
#include "broker/metadata/records.h"

#define LINGER_MS MINUTES(1)

static struct env *env_of(const struct subscription *subscription)
{
    return subscription->topic->dispatcher->env;
}

const char *subscription_name(const struct subscription *subscription)
{
    return subscription->name;
}

struct cursor *subscription_cursor(const struct subscription *subscription)
{
    return subscription->cursor;
}

struct topic_core *subscription_core(const struct subscription *subscription)
{
    return subscription->topic;
}

const struct pending_acks *subscription_pending_acks(const struct subscription *subscription)
{
    return &subscription->pending_acks;
}

json_t *subscription_properties(const struct subscription *subscription)
{
    return subscription->properties;
}

bool subscription_was_offered(const struct subscription *subscription, const json_t *properties)
{
    return json_equal(subscription->offered, properties);
}

int64_t subscription_unused_since_ms(const struct subscription *subscription)
{
    return subscription->unused_since_ms;
}

const char *subscription_replicates_to(const struct subscription *subscription)
{
    return subscription->replicates_to;
}

json_t *subscription_generations(const struct subscription *subscription)
{
    return subscription->generations;
}

bool subscription_is_replicated(const struct subscription *subscription)
{
    return subscription->replicated;
}

size_t subscription_consumer_count(const struct subscription *subscription)
{
    return subscription->consumers.count;
}

size_t subscription_place_of(const struct subscription *subscription, int64_t number)
{
    return bisect(at, 0, subscription->consumers.count,
                  subscription->consumers.items[at]->number < number);
}

struct consumer *subscription_find_consumer(const struct subscription *subscription, int64_t number)
{
    size_t place = subscription_place_of(subscription, number);
    return place < subscription->consumers.count ? subscription->consumers.items[place] : NULL;
}

void subscription_wake(struct subscription *subscription)
{
    if (subscription->consumers.count > 0)
        list_push(&subscription->topic->dispatcher->awake, &subscription->awake);
}

void subscription_await_segment(struct subscription *subscription, int64_t id)
{
    if (subscription->awaited_segment != id)
        subscription_wake(subscription);
    subscription->awaited_segment = id;
}

void topic_core_wake(struct topic_core *core)
{
    topic_core_and_shadows(each, core)
        map_each(struct subscription, subscription, &each->subscriptions)
            subscription_wake(subscription);
}

static struct short_text stored_prefix(const struct topic_core *shadow)
{
    return text_short(SHADOW_PREFIX "%" PRId64 ".", shadow->shadow_id);
}

struct topic_core *topic_core_of_stored(struct topic_core *origin, const char **name)
{
    for (struct topic_core *shadow = origin->next_shadow; shadow; shadow = shadow->next_shadow) {
        const char *rest = text_after(*name, stored_prefix(shadow).text);
        if (rest) {
            *name = rest;
            return shadow;
        }
    }
    return origin;
}

static void on_readable(void *owner)
{
    subscription_wake(owner);
}

static void on_resume(struct timer *timer)
{
    subscription_wake(container_of(timer, struct subscription, resume));
}

static void on_due(struct timer *timer)
{
    subscription_wake(container_of(timer, struct subscription, due));
}

static void on_linger_over(struct timer *timer)
{
    subscription_end_if_unused(container_of(timer, struct subscription, linger));
}

void subscription_apply_policies(struct subscription *subscription)
{
    const struct topic_core *core = subscription->topic;
    struct dispatch_rate rate = subscription->replicates_to ? core->policies->replicator_rate
                                                            : core->policies->subscription_rate;
    json_t *own = json_object_get(core->subscription_rates, subscription->name);
    if (own)
        rate = dispatch_rate_of(own);
    throttle_set_rate(&subscription->throttle, &rate);
    vec_each(consumer, &subscription->consumers)
        consumer_wake(*consumer);
}

static struct subscription *subscription_new(struct topic_core *core, const char *name,
                                             struct cursor *cursor, json_t *properties)
{
    struct subscription *subscription = allocate(sizeof(*subscription));
    char *stored_name =
        core->shadow_id ? text_format("%s%s", stored_prefix(core).text, name) : text_copy(name);
    *subscription = (struct subscription){
        .topic = core,
        .stored_name = stored_name,
        .name = stored_name + strlen(stored_name) - strlen(name),
        .cursor = cursor,
        .properties = json_object_or(properties, core->dispatcher->no_properties),
        .read = cursor->floor,
        .awaited_segment = NO_SEGMENT,
        .view = {.compaction = &core->origin->compaction, .own = cursor, .raw_from = SEQ_NONE},
        .unused_since_ms = store_now_ms(managed_ledger_store(core->ml)),
        .resume.fire = on_resume,
        .due = {.fire = on_due, .ageing = true},
        .linger.fire = on_linger_over,
    };
    subscription->replicates_to = text_after(subscription->name, REPLICATOR_PREFIX);
    /* A message makes one hop only, so there are no loops. */
    subscription->ignored = subscription->replicates_to ? ENTRY_REPLICATED : ENTRY_MARKER;
    subscription->pending_acks = (struct pending_acks){
        .subscription = stored_name, .cursor = cursor, .on_end = subscription_end_pending_ack};
    cursor->on_readable = on_readable;
    cursor->owner = subscription;
    map_put(&core->subscriptions, name, subscription);
    subscription_apply_policies(subscription);
    core->on_backlog_change(core);
    return subscription;
}

void subscription_save(const struct subscription *subscription)
{
    const struct managed_ledger *ml = subscription->topic->ml;
    if (!subscription_is_durable(subscription))
        return;
    json_t *record = json_pack("{ss sI sO sO*}", "name", subscription->stored_name, "topic",
                               (json_int_t)managed_ledger_id(ml), "properties",
                               subscription->properties, "offered", subscription->offered);
    json_put(record, "generations", json_incref(subscription->generations));
    if (subscription->unscreened.end > 0)
        json_put_int(record, "unscreenedEnd",
                     subscription->unscreened.ongoing ? -1 : subscription->unscreened.end);
    if (subscription->unrecorded_end > 0)
        json_put_int(record, "unrecordedEnd", subscription->unrecorded_end);
    if (subscription->replicated)
        json_put(record, "replicated", json_true());
    if (subscription->sought.end > subscription->cursor->floor)
        json_put_int(record, "soughtEnd", subscription->sought.end);
    compacted_view_to_record(&subscription->view, record);
    record_save(managed_ledger_store(ml), RECORD_SUBSCRIPTION, subscription->cursor->id, record);
}

struct subscription *subscription_create(struct topic_core *core, const char *name, int64_t start,
                                         bool durable, json_t *properties)
{
    struct cursor *cursor =
        cursor_create(core->ml, max(start, managed_ledger_first(core->ml)), durable);
    struct subscription *subscription = subscription_new(core, name, cursor, properties);
    catch_up_extend(&subscription->view, start, cursor->floor);
    subscription_reset_fates(subscription, FATE_SKIPPED);
    /* To start in what a policy retains is to seek there. */
    if (core->origin->policies->retention.chosen && !subscription_name_is_reserved(name))
        subscription->sought.end = managed_ledger_committed(core->ml);
    subscription_save(subscription);
    return subscription;
}

void subscription_set_properties(struct subscription *subscription, json_t *properties)
{
    json_replace(&subscription->properties,
                 json_object_or(properties, subscription->topic->dispatcher->no_properties));
    subscription_save(subscription);
}

void subscription_set_replicated(struct subscription *subscription, bool replicated)
{
    if (subscription->replicated == replicated || !subscription_is_durable(subscription))
        return;
    subscription->replicated = replicated;
    subscription_save(subscription);
    subscription->topic->on_backlog_change(subscription->topic);
}

void subscription_set_generations(struct subscription *subscription, json_t *generations)
{
    json_decref(subscription->generations);
    subscription->generations = generations;
    subscription_save(subscription);
}

bool subscription_announce(struct subscription *subscription, int64_t seq)
{
    bool is_news = seq > subscription->announced;
    subscription->announced = max(subscription->announced, seq);
    return is_news;
}

void subscription_note_compacted_start(struct subscription *subscription, int64_t seq)
{
    if (subscription->view.raw_from != SEQ_NONE)
        return;
    subscription->view.raw_from = seq;
    subscription_save(subscription);
}

void subscription_offer_properties(struct subscription *subscription, json_t *properties)
{
    if (json_object_size(properties) == 0 || subscription_was_offered(subscription, properties))
        return;
    json_decref(subscription->offered);
    subscription->offered = json_deep_copy(properties);
    subscription_set_properties(subscription, properties);
}

bool subscription_load(struct topic_core *core, int64_t id, const char *name, json_t *record)
{
    struct cursor *cursor = cursor_find(core->ml, id);
    if (!cursor)
        return false;
    struct subscription *subscription =
        subscription_new(core, name, cursor, json_object_get(record, "properties"));
    subscription->offered = json_incref(json_object_get(record, "offered"));
    subscription->generations = json_incref(json_object_get(record, "generations"));
    int64_t unscreened_end = json_int_at(record, "unscreenedEnd");
    subscription->unscreened.ongoing = unscreened_end < 0;
    subscription->unscreened.end =
        unscreened_end < 0 ? managed_ledger_end(core->ml) : unscreened_end;
    subscription->unrecorded_end = json_int_at(record, "unrecordedEnd");
    subscription->replicated = json_is_true(json_object_get(record, "replicated"));
    subscription->sought.end = json_int_at(record, "soughtEnd");
    compacted_view_from_record(&subscription->view, record);
    subscription_reset_fates(subscription, FATE_DONE);
    return true;
}

void subscription_load_pending_ack(struct subscription *subscription, struct transaction *txn,
                                   int64_t id, json_t *record)
{
    pending_acks_load(&subscription->pending_acks, txn, id, record);
}

void subscription_free(struct subscription *subscription)
{
    INVARIANT(subscription->consumers.count == 0);
    map_remove(&subscription->topic->subscriptions, subscription->name);
    list_remove(&subscription->awake);
    list_remove(&subscription->fetching);
    list_remove(&subscription->queued);
    list_remove(&subscription->reading);
    timer_stop(env_of(subscription), &subscription->resume);
    timer_stop(env_of(subscription), &subscription->linger);
    seqcount_clear(&subscription->redeliveries);
    vec_free(&subscription->fates.runs);
    timer_stop(env_of(subscription), &subscription->due);
    pending_acks_free(&subscription->pending_acks);
    catch_up_cancel(&subscription->view);
    compacted_view_detach(&subscription->view);
    layouts_free(subscription);
    timer_stop(env_of(subscription), &subscription->retry);
    json_decref(subscription->offered);
    json_decref(subscription->generations);
    map_clear(&subscription->awaited, NULL);
    seqset_clear(&subscription->replay);
    vec_free(&subscription->consumers);
    vec_free(&subscription->lineup);
    json_decref(subscription->properties);
    free(subscription->stored_name);
    free(subscription);
}

/* A client keeps a consumer's id and name across a reconnect. */
static struct short_text identity_of(uint64_t consumer_id, const char *consumer_name)
{
    return text_short("%" PRIu64 " %s", consumer_id, consumer_name);
}

bool subscription_awaits_others(const struct subscription *subscription, uint64_t consumer_id,
                                const char *consumer_name)
{
    return timer_is_running(&subscription->linger) &&
           !map_get(&subscription->awaited, identity_of(consumer_id, consumer_name).text);
}

void subscription_disconnect(struct subscription *subscription)
{
    if (subscription->consumers.count > 0)
        map_clear(&subscription->awaited, NULL);
    while (subscription->consumers.count > 0) {
        struct consumer *consumer = *vec_last(&subscription->consumers);
        struct short_text identity = identity_of(consumer->id, consumer->name);
        if (!subscription_is_durable(subscription) &&
            !map_get(&subscription->awaited, identity.text))
            map_put(&subscription->awaited, identity.text, subscription);
        consumer->sink->on_disconnect(consumer);
        /* All consumers go, and the last one rewinds the subscription. */
        consumer_release_all(consumer);
        consumer_remove(consumer);
    }
    /* After a seek, a reader comes back with a stale start id, and the cursor must win over it. */
    if (!subscription_is_durable(subscription))
        timer_start(env_of(subscription), &subscription->linger, LINGER_MS);
}

void subscription_delete(struct subscription *subscription)
{
    struct topic_core *core = subscription->topic;
    subscription_disconnect(subscription);
    if (subscription_is_durable(subscription))
        store_delete_record(managed_ledger_store(core->ml), RECORD_SUBSCRIPTION,
                            subscription->cursor->id);
    pending_acks_erase(&subscription->pending_acks);
    layouts_erase(subscription);
    cursor_delete(subscription->cursor);
    subscription_free(subscription);
    core->on_backlog_change(core);
}

void subscription_end_if_unused(struct subscription *subscription)
{
    if (!subscription_is_durable(subscription) && subscription->consumers.count == 0 &&
        !timer_is_running(&subscription->linger))
        subscription_delete(subscription);
}

const char *subscription_type_name(const struct subscription *subscription)
{
    return subscription->selector ? subscription->selector->name : "None";
}
