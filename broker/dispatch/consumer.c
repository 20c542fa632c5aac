#include "broker/dispatch/selector.h"

#include "base/turn.h"
#include "broker/dispatch/chunks.h"
#include "broker/dispatch/lineup.h"
#include "broker/dispatch/rates.h"

#define RETURNED_BETWEEN_CLOCK_READINGS 256

static const struct selector *const selectors[SUBSCRIPTION_TYPE_COUNT] = {
    [SUBSCRIPTION_EXCLUSIVE] = &exclusive_selector,
    [SUBSCRIPTION_SHARED] = &shared_selector,
    [SUBSCRIPTION_FAILOVER] = &failover_selector,
    [SUBSCRIPTION_KEY_SHARED] = &key_shared_selector,
};

static struct env *env_of(const struct consumer *consumer)
{
    return consumer->subscription->topic->dispatcher->env;
}

static enum err admit(struct subscription *subscription, const struct selector *selector,
                      const struct consumer_options *options, struct error *error)
{
    if (subscription->consumers.count > 0 && subscription->selector != selector)
        return error_set(error, ERR_CONSUMER_BUSY,
                         "Subscription is of different type: it has %s consumers, not %s",
                         subscription->selector->name, selector->name);
    if (subscription->consumers.count > 0 && subscription->view.wanted != options->read_compacted)
        return error_set(error, ERR_CONSUMER_BUSY,
                         "Subscription has consumers with a different readCompacted");
    if (limit_is_reached(subscription->topic->policies->max_consumers_per_subscription,
                         subscription->consumers.count))
        return error_set(error, ERR_CONSUMER_BUSY, "Subscription reached max consumers limit");
    return selector->admit ? selector->admit(subscription, options, error) : OK;
}

enum err consumer_open(struct subscription *subscription, const struct consumer_options *options,
                       struct consumer **consumer, struct error *error)
{
    const struct selector *selector = selectors[options->type];
    enum err err = admit(subscription, selector, options, error);
    if (err) {
        subscription_end_if_unused(subscription);
        return err;
    }
    *consumer = allocate(sizeof(**consumer));
    **consumer = (struct consumer){
        .subscription = subscription,
        .sink = options->sink,
        .client = options->client,
        .stream = options->stream,
        .id = options->id,
        .name = text_copy(options->name),
        .description = description_share(options->description),
        .outbound = json_incref(options->outbound),
        .priority = options->priority,
        .epoch = options->epoch,
        .typed = options->typed,
        .needs_whole_batches = options->needs_whole_batches,
        .number = ++subscription->tickets,
        .parked = selector->shared,
        .joined_at = managed_ledger_position(subscription->topic->ml,
                                             subscription_first_unread(subscription)),
    };
    (*consumer)->ticket = (*consumer)->number;
    subscription->selector = selector;
    subscription->view.wanted = options->read_compacted;
    vec_push(&subscription->consumers, *consumer);
    timer_stop(env_of(*consumer), &subscription->linger);
    if (selector->joined)
        selector->joined(*consumer, options);
    subscription_wake(subscription);
    struct fault_hooks *faults = subscription->topic->dispatcher->faults;
    if (faults)
        faults->on_connect(faults, subscription->topic->name, options->stream);
    return OK;
}

void consumer_wake(struct consumer *consumer)
{
    if (consumer->parked && consumer->permits > 0 && !consumer->withdrawn &&
        !consumer_is_blocked(consumer))
        lineup_enter(consumer);
    subscription_wake(consumer->subscription);
}

void consumer_count_unacked(struct consumer *consumer, const struct entry_info *info,
                            int64_t change)
{
    /* A chunked message counts from its last chunk. Until then nothing of it can be acknowledged,
     * so counting it could block the consumer for good. */
    if ((info->flags & (ENTRY_CHUNK | ENTRY_LAST_CHUNK)) == ENTRY_CHUNK)
        return;
    consumer->unacked += change;
    consumer->subscription->unacked += change;
    if (consumer->parked)
        consumer_wake(consumer);
}

void consumer_release(struct consumer *consumer, int64_t seq, const struct entry_info *info,
                      int64_t unacked)
{
    struct subscription *subscription = consumer->subscription;
    seqset_remove(&consumer->pending, seq);
    consumer_count_unacked(consumer, info, -unacked);
    chunks_released(consumer, seq, info);
    if (subscription->selector->released)
        subscription->selector->released(subscription, info);
    subscription_wake(subscription);
}

void consumer_release_all(struct consumer *consumer)
{
    struct subscription *subscription = consumer->subscription;
    if (consumer->pending.count == 0)
        return;
    seqset_clear(&consumer->pending);
    subscription->unacked -= consumer->unacked;
    consumer->unacked = 0;
    chunks_released_all(consumer);
    if (subscription->selector->released_all)
        subscription->selector->released_all(consumer);
    consumer_wake(consumer);
}

static void set_withdrawn(struct consumer *consumer, bool withdrawn)
{
    consumer->subscription->withdrawn += withdrawn - consumer->withdrawn;
    consumer->withdrawn = withdrawn;
}

/* Moves a pending entry to `replay`, and returns how many messages that is. */
static int64_t give_back(struct consumer *consumer, int64_t seq)
{
    struct subscription *subscription = consumer->subscription;
    struct entry_info info = managed_ledger_info(subscription->topic->ml, seq);
    int64_t unacked = cursor_unacked_in(subscription->cursor, seq, info.messages);
    subscription_requeue(subscription, seq, &info);
    consumer_release(consumer, seq, &info, unacked);
    return unacked;
}

void consumer_remove(struct consumer *consumer)
{
    struct subscription *subscription = consumer->subscription;
    /* The last consumer has nobody to give anything to, so the subscription rewinds. */
    if (subscription->consumers.count == 1)
        consumer_release_all(consumer);
    seqset_each(seq, &consumer->pending)
        give_back(consumer, seq);
    set_withdrawn(consumer, false);
    vec_remove(&subscription->consumers, subscription_place_of(subscription, consumer->number), 1);
    if (subscription->selector->shared)
        lineup_park(consumer);
    if (subscription->selector->left)
        subscription->selector->left(consumer);

    if (subscription->consumers.count == 0) {
        subscription->active = NULL;
        subscription->cursor->wanted = SEQ_NONE;
        subscription->unused_since_ms = store_now_ms(managed_ledger_store(subscription->topic->ml));
        if (subscription->topic->policies->subscription_expiry_minutes > 0)
            subscription->topic->on_backlog_change(subscription->topic);
        subscription_rewind(subscription);
    }
    subscription_wake(subscription);
    list_remove(&consumer->stalled);
    seqset_clear(&consumer->pending);
    description_release(consumer->description);
    json_decref(consumer->outbound);
    free(consumer->name);
    free(consumer);
}

void consumer_close(struct consumer *consumer)
{
    struct subscription *subscription = consumer->subscription;
    consumer_remove(consumer);
    cursor_save(subscription->cursor);
    subscription_end_if_unused(subscription);
}

enum err consumer_unsubscribe(struct consumer *consumer, bool force, struct error *error)
{
    struct subscription *subscription = consumer->subscription;
    if (subscription->consumers.count > 1 && !force)
        return error_set(error, ERR_NOT_ALLOWED,
                         "Unconnected or shared consumer attempting to unsubscribe: "
                         "the subscription has other consumers");
    consumer_release_all(consumer);
    consumer_remove(consumer);
    subscription_delete(subscription);
    return OK;
}

bool consumer_is_blocked(const struct consumer *consumer)
{
    return limit_is_reached(consumer->subscription->topic->policies->max_unacked_per_consumer,
                            consumer->unacked);
}

bool subscription_is_blocked(const struct subscription *subscription)
{
    return limit_is_reached(subscription->topic->policies->max_unacked_per_subscription,
                            subscription->unacked);
}

/* Clients discard a repeated chunk, and a replicator counts on the order of what it gets. */
__attribute__((cold, noinline)) static void
suffer_faults(struct consumer *consumer, const struct delivery *delivery, int64_t messages)
{
    const struct subscription *subscription = consumer->subscription;
    struct fault_hooks *faults = subscription->topic->dispatcher->faults;
    bool repeatable = !(delivery->entry->info.flags & ENTRY_CHUNK) && !subscription->replicates_to;
    if (!faults->on_delivery(faults, subscription_fault_target(subscription), consumer->stream,
                             repeatable))
        return;
    consumer->permits -= messages;
    consumer->sink->deliver(consumer, delivery);
}

void consumer_send(struct consumer *consumer, const struct delivery *delivery)
{
    struct subscription *subscription = consumer->subscription;
    struct topic_core *core = subscription->topic;
    const struct env *env = core->dispatcher->env;
    const struct entry_info *info = &delivery->entry->info;
    struct amount cost = {delivery->ack_set ? delivery->ack_set->unacked : info->messages,
                          info->size};

    if (subscription->view.wanted)
        subscription_note_compacted_start(subscription, core->origin->compaction.kept.horizon);
    if (subscription->selector->delivered)
        subscription->selector->delivered(consumer, info);
    consumer->permits -= cost.messages;
    consumer->last_dispatched_ms = env->wall_ms;
    if (consumer->entries_sent++ == 0)
        consumer->first_dispatched_ms = env->wall_ms;
    meter_add(&consumer->dispatched, env->now_ms, cost.messages, cost.bytes);
    meter_add(&subscription->dispatched, env->now_ms, cost.messages, cost.bytes);
    if (info->flags & ENTRY_LAST_CHUNK)
        meter_add(&consumer->chunked, env->now_ms, 1, 0);
    if (!subscription->replicates_to)
        meter_add(&core->dispatched, env->now_ms, cost.messages, cost.bytes);
    if (rates_apply(subscription) && !managed_ledger_is_blank(core->ml))
        rates_charge(subscription, cost);
    consumer->sink->deliver(consumer, delivery);
    if (core->dispatcher->faults)
        suffer_faults(consumer, delivery, cost.messages);
}

void consumer_flow(struct consumer *consumer, int64_t permits)
{
    consumer->permits = min(consumer->permits + permits, INT32_MAX);
    consumer->last_flow_ms = env_of(consumer)->wall_ms;
    if (consumer->first_flow_ms == 0)
        consumer->first_flow_ms = consumer->last_flow_ms;
    consumer_wake(consumer);
}

static void count_acked(struct consumer *consumer, int64_t entries)
{
    const struct env *env = env_of(consumer);
    consumer->last_acked_ms = env->wall_ms;
    meter_add(&consumer->acked, env->now_ms, entries, 0);
    meter_add(&consumer->subscription->acked, env->now_ms, entries, 0);
}

enum err consumer_find_acked(const struct consumer *consumer, const struct ack *ack, int64_t *seq,
                             struct error *error)
{
    const struct subscription *subscription = consumer->subscription;
    const struct managed_ledger *ml = subscription->topic->ml;
    if (ack->cumulative && subscription->selector->shared)
        return error_set(error, ERR_NOT_ALLOWED, "A %s subscription takes no cumulative ack",
                         subscription->selector->name);
    *seq = managed_ledger_lookup(ml, ack->position);
    if (*seq < 0 && managed_ledger_seek(ml, ack->position) > managed_ledger_first(ml))
        return error_set(error, ERR_NOT_ALLOWED, "%s has no message %" PRId64 ":%" PRId64,
                         subscription->topic->name, ack->position.ledger_id,
                         ack->position.entry_id);
    return OK;
}

enum err consumer_ack(struct consumer *consumer, const struct ack *ack, struct error *error)
{
    struct subscription *subscription = consumer->subscription;
    int64_t seq;
    TRY(consumer_find_acked(consumer, ack, &seq, error));
    if (subscription->view.end > 0 && catch_up_ack(&subscription->view, ack))
        subscription_save(subscription);
    if (seq < 0)
        return OK; /* trimmed, and so acknowledged already */

    int64_t backlog = cursor_backlog(subscription->cursor);
    if (ack->cumulative) {
        subscription_skip_to(subscription, seq);
        consumer->acked_through = ack->position;
    }
    if (ack->word_count == 0 || subscription->topic->dispatcher->settings->batch_index_acks)
        subscription_ack(subscription, consumer, seq, ack->ack_set, ack->word_count);
    count_acked(consumer, backlog - cursor_backlog(subscription->cursor));
    return OK;
}

static void redeliver(struct consumer *consumer, int64_t seq)
{
    struct subscription *subscription = consumer->subscription;
    seqcount_increment(&subscription->redeliveries, seq);
    int64_t messages = give_back(consumer, seq);
    meter_add(&consumer->redelivered, env_of(consumer)->now_ms, messages, 0);
    meter_add(&subscription->redelivered, env_of(consumer)->now_ms, messages, 0);
}

void subscription_redeliver(struct subscription *subscription, int64_t seq)
{
    struct consumer *holder = subscription_holder_of(subscription, NULL, seq);
    if (holder) {
        redeliver(holder, seq);
    } else if (seq < subscription->read && !cursor_is_acked(subscription->cursor, seq) &&
               !seqset_has(&subscription->delayed.waiting, seq) &&
               !seqset_has(&subscription->rescheduled, seq) &&
               !seqset_has(&subscription->replay, seq)) {
        struct entry_info info = managed_ledger_info(subscription->topic->ml, seq);
        seqcount_increment(&subscription->redeliveries, seq);
        subscription_requeue(subscription, seq, &info);
        subscription_wake(subscription);
    }
}

bool consumer_return_pending(struct consumer *consumer, bool redelivering)
{
    const struct subscription *subscription = consumer->subscription;
    if (!subscription->selector->shared || (!redelivering && subscription->consumers.count == 1))
        return true;
    lineup_park(consumer);
    set_withdrawn(consumer, true);
    int64_t count = 0;
    seqset_each(seq, &consumer->pending) {
        if (++count % RETURNED_BETWEEN_CLOCK_READINGS == 0 && !turn_has_time(env_of(consumer)))
            return false;
        if (redelivering)
            redeliver(consumer, seq);
        else
            give_back(consumer, seq);
    }
    set_withdrawn(consumer, false);
    consumer_wake(consumer);
    return true;
}

void consumer_redeliver_all(struct consumer *consumer)
{
    if (consumer == consumer->subscription->active)
        subscription_rewind(consumer->subscription);
    seqset_each(seq, &consumer->pending)
        redeliver(consumer, seq);
}

void consumer_redeliver(struct consumer *consumer, struct position position)
{
    int64_t seq = managed_ledger_lookup(consumer->subscription->topic->ml, position);
    if (!consumer->subscription->selector->shared)
        consumer_redeliver_all(consumer);
    else if (seq >= 0 && seqset_has(&consumer->pending, seq))
        redeliver(consumer, seq);
}
