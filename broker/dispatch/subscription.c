/* A subscription's life, and everything that moves its cursor. */
#include "broker/dispatch/selector.h"

#include "base/text.h"
#include "broker/config/records.h"

#define LINGER_MS MINUTES(1)

static struct env *env_of(const struct subscription *subscription)
{
    return subscription->feed->dispatcher->env;
}

void subscription_wake(struct subscription *subscription)
{
    if (subscription->consumers.count > 0)
        list_push(&subscription->feed->dispatcher->awake, &subscription->awake);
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
    const struct feed *feed = subscription->feed;
    struct dispatch_rate rate = feed->policies.subscription_rate;
    policy_overlay(&policy_dispatch_rate,
                   json_object_get(feed->subscription_rates, subscription->name), &rate);
    throttle_set_rate(&subscription->throttle, &rate);
    subscription_wake(subscription);
}

static struct subscription *subscription_new(struct feed *feed, const char *name,
                                             struct cursor *cursor, json_t *properties)
{
    struct subscription *subscription = allocate(sizeof(*subscription));
    *subscription = (struct subscription){
        .feed = feed,
        .name = text_copy(name),
        .cursor = cursor,
        .properties = json_is_object(properties) ? json_incref(properties) : json_object(),
        .read = cursor->floor,
        .resume.fire = on_resume,
        .due.fire = on_due,
        .linger.fire = on_linger_over,
    };
    cursor->on_readable = on_readable;
    cursor->owner = subscription;
    map_put(&feed->subscriptions, name, subscription);
    subscription_apply_policies(subscription);
    feed->on_backlog_change(feed);
    return subscription;
}

void subscription_save(const struct subscription *subscription)
{
    const struct ledger *ledger = subscription->feed->ledger;
    if (subscription_is_durable(subscription))
        record_save(ledger->store, RECORD_SUBSCRIPTION, subscription->cursor->id,
                    json_pack("{ss sI sO}", "name", subscription->name, "topic", (json_int_t)ledger->id,
                              "properties", subscription->properties));
}

struct subscription *subscription_create(struct feed *feed, const char *name, int64_t start,
                                         bool durable, json_t *properties)
{
    struct subscription *subscription =
        subscription_new(feed, name, cursor_create(feed->ledger, start, durable), properties);
    subscription_save(subscription);
    return subscription;
}

void subscription_set_properties(struct subscription *subscription, json_t *properties)
{
    json_t *old = subscription->properties;
    subscription->properties = json_is_object(properties) ? json_incref(properties) : json_object();
    json_decref(old);
    subscription_save(subscription);
}

bool subscription_load(struct feed *feed, int64_t id, const char *name, json_t *record)
{
    struct cursor *cursor = cursor_find(feed->ledger, id);
    return cursor && subscription_new(feed, name, cursor, json_object_get(record, "properties"));
}

void subscription_free(struct subscription *subscription)
{
    INVARIANT(subscription->consumers.count == 0);
    map_remove(&subscription->feed->subscriptions, subscription->name);
    list_remove(&subscription->awake);
    timer_stop(env_of(subscription), &subscription->resume);
    timer_stop(env_of(subscription), &subscription->linger);
    map_clear(&subscription->redeliveries, free);
    timer_stop(env_of(subscription), &subscription->due);
    map_clear(&subscription->awaited, NULL);
    seqset_clear(&subscription->replay);
    vec_free(&subscription->consumers);
    json_decref(subscription->properties);
    free(subscription->name);
    free(subscription);
}

/* A client keeps both across a reconnect. */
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
        consumer_remove(consumer);
    }
    /* After a seek, a reader comes back with a stale start id, and the cursor must win over it. */
    if (!subscription_is_durable(subscription))
        timer_start(env_of(subscription), &subscription->linger, LINGER_MS);
}

void subscription_delete(struct subscription *subscription)
{
    struct feed *feed = subscription->feed;
    subscription_disconnect(subscription);
    if (subscription_is_durable(subscription))
        store_delete_record(feed->ledger->store, RECORD_SUBSCRIPTION, subscription->cursor->id);
    cursor_delete(subscription->cursor);
    subscription_free(subscription);
    feed->on_backlog_change(feed);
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

/* Moving the cursor */

void subscription_rewind(struct subscription *subscription)
{
    INVARIANT(subscription->unacked == 0);
    seqset_clear(&subscription->replay);
    delay_queue_clear(&subscription->delayed);
    subscription->read = subscription->cursor->floor;
    subscription_wake(subscription);
}

void subscription_requeue(struct subscription *subscription, int64_t seq,
                          const struct entry_info *info)
{
    seqset_add(&subscription->replay, seq);
    if (subscription->selector->requeued)
        subscription->selector->requeued(subscription, seq, info);
}

static void note_floor_moved(struct subscription *subscription)
{
    subscription->last_advanced_ms = env_of(subscription)->wall_ms;
    if (subscription->feed->terminated)
        subscription_wake(subscription);
    subscription->feed->on_backlog_change(subscription->feed);
}

void subscription_seek(struct subscription *subscription, int64_t seq)
{
    subscription_disconnect(subscription);
    map_clear(&subscription->redeliveries, free);
    cursor_reset(subscription->cursor, seq);
    subscription_rewind(subscription);
    note_floor_moved(subscription);
}

/* Any consumer may acknowledge an entry, and not only the one that holds it. */
static struct consumer *holder_of(const struct subscription *subscription, struct consumer *sender,
                                  int64_t seq)
{
    if (sender && seqset_has(&sender->pending, seq))
        return sender;
    vec_each(consumer, &subscription->consumers)
        if (seqset_has(&(*consumer)->pending, seq))
            return *consumer;
    return NULL;
}

void subscription_ack(struct subscription *subscription, struct consumer *sender, int64_t seq,
                      const int64_t *ack_set, size_t word_count)
{
    struct cursor *cursor = subscription->cursor;
    int64_t floor = cursor->floor;
    struct consumer *holder = holder_of(subscription, sender, seq);
    struct entry_info info = holder ? ledger_info(cursor->ledger, seq) : (struct entry_info){0};
    int64_t before = cursor_unacked_in(cursor, seq, info.messages);

    if (word_count > 0)
        cursor_ack_members(cursor, seq, ack_set, word_count);
    else
        cursor_ack(cursor, seq);

    if (cursor_is_acked(cursor, seq)) {
        seqset_remove(&subscription->replay, seq);
        seqset_remove(&subscription->delayed.waiting, seq);
        free(map_remove_id(&subscription->redeliveries, seq));
        if (holder)
            consumer_release(holder, seq, &info, before);
    } else if (holder) {
        consumer_count_unacked(holder, &info,
                               cursor_unacked_in(cursor, seq, info.messages) - before);
        subscription_wake(subscription);
    }
    if (cursor->floor != floor)
        note_floor_moved(subscription);
}

/* The map is not ordered, so this walks it or the range, whichever is shorter. */
static void forget_redeliveries(struct subscription *subscription, int64_t from, int64_t to)
{
    if (to - from <= (int64_t)map_count(&subscription->redeliveries)) {
        for (int64_t seq = from; seq < to; seq++)
            free(map_remove_id(&subscription->redeliveries, seq));
        return;
    }
    map_each(struct redelivery, redelivery, &subscription->redeliveries)
        if (redelivery->seq < to)
            free(map_remove_id(&subscription->redeliveries, redelivery->seq));
}

void subscription_skip_to(struct subscription *subscription, int64_t seq)
{
    struct cursor *cursor = subscription->cursor;
    if (seq <= cursor->floor)
        return;
    vec_each(consumer, &subscription->consumers)
        for (int64_t held; (held = seqset_next(&(*consumer)->pending, 0)) < seq;) {
            struct entry_info info = ledger_info(cursor->ledger, held);
            consumer_release(*consumer, held, &info,
                             cursor_unacked_in(cursor, held, info.messages));
        }
    seqset_remove_below(&subscription->replay, seq);
    seqset_remove_below(&subscription->delayed.waiting, seq);
    forget_redeliveries(subscription, cursor->floor, seq);
    cursor_ack_before(cursor, seq);
    note_floor_moved(subscription);
    subscription_wake(subscription);
}

int64_t subscription_expire(struct subscription *subscription, int64_t age_ms)
{
    const struct env *env = env_of(subscription);
    struct cursor *cursor = subscription->cursor;
    int64_t backlog = cursor_backlog(cursor);
    subscription_skip_to(subscription, ledger_first_younger(cursor->ledger, cursor->floor, age_ms));
    int64_t expired = backlog - cursor_backlog(cursor);
    if (expired > 0) {
        meter_add(&subscription->expired, env->now_ms, expired, 0);
        subscription->last_expired_ms = env->wall_ms;
    }
    return expired;
}
