#include "broker/dispatch/chunks.h"
#include "broker/dispatch/compacted.h"
#include "broker/dispatch/filter.h"
#include "broker/dispatch/pending_acks.h"
#include "broker/dispatch/rates.h"
#include "broker/dispatch/renumber.h"
#include "broker/dispatch/selector.h"

/* Work is counted in bytes sent, plus this much for each entry looked at. One visit is short, so
 * that subscriptions take turns, and so is one turn, so that sockets and commits are not kept. */
#define ENTRY_COST 512
#define VISIT_BUDGET MIB
#define TURN_BUDGET (8 * MIB)

#define LEAST_READ_AHEAD 64
#define MOST_READ_AHEAD 4096
#define WIDEST_GAP_READ 16

void dispatcher_init(struct dispatcher *dispatcher, struct env *env,
                     const struct settings *settings)
{
    *dispatcher = (struct dispatcher){.env = env, .settings = settings};
    list_init(&dispatcher->awake);
    dispatcher_apply_settings(dispatcher);
}

void dispatcher_apply_settings(struct dispatcher *dispatcher)
{
    const struct settings *settings = dispatcher->settings;
    throttle_set_rate(&dispatcher->throttle,
                      &(struct dispatch_rate){settings->broker_rate_messages,
                                              settings->broker_rate_bytes, 1, false});
}

/* The next entry to consider: one to replay, or else one never dispatched, or else SEQ_NONE. */
static int64_t next_entry(struct subscription *subscription)
{
    const struct selector *selector = subscription->selector;
    int64_t from = selector->replay_from ? selector->replay_from(subscription) : 0;
    if (from == SEQ_NONE)
        return SEQ_NONE;
    int64_t seq = seqset_next(&subscription->replay, from);
    if (seq != SEQ_NONE)
        return seq;
    const struct cursor *cursor = subscription->cursor;
    subscription->read = seqset_next_absent(&cursor->acked, max(subscription->read, cursor->floor));
    return subscription->read < feed_read_end(subscription->feed) ? subscription->read : SEQ_NONE;
}

/* Steps past what next_entry() returned. */
static void take(struct subscription *subscription, int64_t seq)
{
    if (seq == subscription->read)
        subscription->read++;
    else
        seqset_remove(&subscription->replay, seq);
}

/* Makes the entry the consumer's, and returns the delivery that it is to be sent. */
static struct delivery hand_over(struct consumer *consumer, const struct entry *entry,
                                 const struct ack_set *members)
{
    struct subscription *subscription = consumer->subscription;
    const struct redelivery *redelivery = map_get_id(&subscription->redeliveries, entry->seq);
    take(subscription, entry->seq);
    if (subscription->selector->shared) {
        seqset_add(&consumer->pending, entry->seq);
        consumer_count_unacked(
            consumer, &entry->info,
            cursor_unacked_in(subscription->cursor, entry->seq, entry->info.messages));
        chunks_delivered(consumer, entry);
    }
    return (struct delivery){entry, members, redelivery ? redelivery->count : 0};
}

/* The members that neither compaction nor a filter takes out, or NULL if a filter wants to wait. */
static struct ack_set *screen(struct subscription *subscription, const struct entry *entry)
{
    struct ack_set *passed = ack_set_new(entry->info.messages);
    renumber_recall(subscription, entry->seq, passed);
    if (compacted_covers(subscription, entry->seq))
        compacted_screen(entry, passed);
    if (filters_run(subscription, entry, passed))
        return passed;
    free(passed);
    return NULL;
}

/* Members that are screened out are acknowledged. Those that a transaction has claimed are only
 * hidden. */
static void screen_and_deliver(struct consumer *consumer, const struct entry *entry)
{
    struct subscription *subscription = consumer->subscription;
    struct ack_set *passed = screen(subscription, entry);
    if (!passed) {
        filters_reschedule(subscription, entry->seq);
        take(subscription, entry->seq);
        return;
    }
    if (passed->unacked < entry->info.messages)
        subscription_ack(subscription, NULL, entry->seq, passed->words, passed->word_count);
    struct ack_set *members =
        cursor_unacked_members(subscription->cursor, entry->seq, entry->info.messages);
    pending_acks_hide(subscription, entry->seq, members);
    if (members->unacked > 0) {
        struct delivery delivery = hand_over(consumer, entry, members);
        renumber_and_send(consumer, &delivery, passed);
    } else {
        take(subscription, entry->seq);
    }
    free(members);
    free(passed);
}

/* Where a cold read from `seq` should end: after about as many entries as there is `room` for, or
 * at a wide gap of entries that are not wanted. */
static int64_t read_ahead_end(const struct subscription *subscription, int64_t seq, int64_t room)
{
    int64_t limit = seq + clamp(room, LEAST_READ_AHEAD, MOST_READ_AHEAD);
    while (seq < limit) {
        int64_t next =
            min(seqset_next(&subscription->replay, seq + 1),
                seqset_next_absent(&subscription->cursor->acked, max(subscription->read, seq + 1)));
        if (next - seq > WIDEST_GAP_READ)
            break;
        seq = next;
    }
    return seq + 1;
}

/* Whether a time of delivery is still to come, and counts on this subscription. */
static bool is_early(const struct subscription *subscription, int64_t due_ms)
{
    const struct feed *feed = subscription->feed;
    return due_ms > 0 && subscription->selector->shared && feed->policies.delayed_delivery.active &&
           due_ms > store_now_ms(feed->ledger->store);
}

/* Moves one delayed entry to `replay` if its time has come, or else sets the timer for it. */
static bool requeue_due_entry(struct subscription *subscription)
{
    struct feed *feed = subscription->feed;
    int64_t due_ms = delay_queue_next_ms(&subscription->delayed);
    if (due_ms == NEVER)
        return false;
    if (is_early(subscription, due_ms)) {
        timer_start_within(feed->dispatcher->env, &subscription->due,
                           due_ms - store_now_ms(feed->ledger->store));
        return false;
    }
    int64_t seq = delay_queue_take(&subscription->delayed);
    struct entry_info info = ledger_info(feed->ledger, seq);
    subscription_requeue(subscription, seq, &info);
    return true;
}

static struct consumer *pick(struct subscription *subscription, const struct entry_info *info)
{
    struct consumer *assembler = chunks_assembler(subscription, info);
    if (assembler)
        return consumer_is_ready(assembler) ? assembler : NULL;
    return subscription->selector->pick(subscription, info);
}

/* The bytes of a survivor, under its original seq. False if they have to be read first. */
static bool read_survivor(struct survivor survivor, struct entry *entry)
{
    const struct entry *found = cursor_read(survivor.cursor, survivor.place);
    if (found)
        *entry = (struct entry){survivor.seq, found->info, found->data};
    else
        cursor_fetch(survivor.cursor, survivor.place, survivor.place + MOST_READ_AHEAD);
    return found != NULL;
}

static bool may_send(struct subscription *subscription, const struct consumer *consumer)
{
    return consumer && (!rates_apply(subscription) || rates_allow(subscription));
}

/* Like step(), for a compacted entry that lies behind the cursor. */
static int64_t step_owed(struct subscription *subscription)
{
    struct compacted_view *view = &subscription->view;
    struct survivor survivor = compacted_find(subscription, view->next);
    view->next = min(survivor.seq, view->end);
    if (view->next == view->end)
        return ENTRY_COST;
    struct entry entry;
    struct consumer *consumer = subscription->active;
    if (!consumer_is_ready(consumer) || timer_is_running(&subscription->retry) ||
        !may_send(subscription, consumer) || !read_survivor(survivor, &entry))
        return 0;

    const struct selector *selector = subscription->selector;
    bool wanted = !selector->wants || selector->wants(subscription, &entry.info);
    struct ack_set *passed = wanted ? screen(subscription, &entry) : ack_set_new(0);
    if (!passed) {
        filters_retry_soon(subscription);
        return 0;
    }
    if (passed->unacked > 0) {
        renumber_and_send(consumer, &(struct delivery){&entry, passed, 0}, passed);
        compacted_sent(subscription, entry.seq, passed);
    } else {
        free(passed);
    }
    view->next++;
    return ENTRY_COST + entry.info.size;
}

/* Like step(), for an entry before the horizon of a subscription that reads compacted. */
static int64_t step_compacted(struct subscription *subscription, int64_t seq)
{
    struct survivor survivor = compacted_find(subscription, seq);
    if (survivor.seq > seq && seq == subscription->cursor->floor) {
        subscription->read = max(subscription->read, survivor.seq);
        subscription_skip_to(subscription, survivor.seq);
        return ENTRY_COST;
    }
    if (survivor.seq > seq) {
        subscription_ack(subscription, NULL, seq, NULL, 0);
        return ENTRY_COST;
    }
    struct entry entry;
    struct consumer *consumer = subscription->active;
    if (!consumer_is_ready(consumer) || !may_send(subscription, consumer) ||
        !read_survivor(survivor, &entry))
        return 0;
    screen_and_deliver(consumer, &entry);
    return ENTRY_COST + entry.info.size;
}

/* Sends or passes over one entry, and returns what that cost. Returns 0 if the subscription must
 * wait, in which case whatever it waits for will wake it. */
static int64_t step(struct subscription *subscription)
{
    const struct selector *selector = subscription->selector;
    /* All that are due are requeued before any is sent, so that they go in the order published. */
    if (subscription->delayed.heap.count > 0 && requeue_due_entry(subscription))
        return ENTRY_COST;
    if (compacted_is_owed(subscription))
        return step_owed(subscription);
    int64_t seq = next_entry(subscription);
    if (seq == SEQ_NONE)
        return 0;

    struct entry_info info = ledger_info(subscription->feed->ledger, seq);
    if (info.flags & subscription->ignored ||
        txn_buffer_has_aborted(&subscription->feed->txns, info.txn)) {
        subscription_ack(subscription, NULL, seq, NULL, 0);
        return ENTRY_COST;
    }
    if (selector->wants && !selector->wants(subscription, &info)) {
        take(subscription, seq);
        return ENTRY_COST;
    }
    if (compacted_covers(subscription, seq))
        return step_compacted(subscription, seq);
    if (is_early(subscription, info.deliver_at_ms)) {
        delay_queue_add(&subscription->delayed, seq, info.deliver_at_ms);
        take(subscription, seq);
        return ENTRY_COST;
    }
    if (subscription_is_blocked(subscription))
        return 0;
    struct consumer *consumer = pick(subscription, &info);
    if (!consumer && selector->passed) {
        seqset_add(&subscription->replay, seq);
        subscription->read = max(subscription->read, seq + 1);
        selector->passed(subscription, seq, &info);
        return ENTRY_COST;
    }
    if (!may_send(subscription, consumer))
        return 0;

    const struct entry *entry = cursor_read(subscription->cursor, seq);
    if (!entry) {
        int64_t room = consumer->permits * subscription->consumers.count / info.messages;
        cursor_fetch(subscription->cursor, seq, read_ahead_end(subscription, seq, room));
        return 0;
    }
    if (subscription->feed->filters.list.count > 0 || pending_acks_cover(subscription, seq) ||
        renumber_covers(subscription, seq)) {
        screen_and_deliver(consumer, entry);
    } else {
        struct delivery delivery =
            hand_over(consumer, entry, cursor_ack_set(subscription->cursor, seq));
        consumer_send(consumer, &delivery);
    }
    return ENTRY_COST + info.size;
}

static void announce_end(struct subscription *subscription)
{
    vec_each(consumer, &subscription->consumers) {
        if (!(*consumer)->told_of_end)
            (*consumer)->sink->on_end_of_topic(*consumer);
        (*consumer)->told_of_end = true;
    }
}

static int64_t visit(struct subscription *subscription)
{
    if (subscription->consumers.count == 0)
        return ENTRY_COST;
    /* Expired entries are a prefix of the ledger, and the clock stands still during a turn. */
    int64_t ttl_s = subscription->feed->policies.message_ttl_s;
    if (ttl_s > 0)
        subscription_expire(subscription, SECONDS(ttl_s));

    int64_t spent = ENTRY_COST;
    for (int64_t cost; spent < VISIT_BUDGET && (cost = step(subscription)) > 0;)
        spent += cost;
    if (spent >= VISIT_BUDGET)
        subscription_wake(subscription);
    if (subscription->feed->terminated &&
        subscription->cursor->floor == subscription->feed->ledger->end.seq)
        announce_end(subscription);
    subscription->cursor->wanted = min(seqset_next(&subscription->replay, 0), subscription->read);
    return spent;
}

void dispatcher_run(struct dispatcher *dispatcher)
{
    struct subscription *subscription;
    for (int64_t spent = 0;
         spent < TURN_BUDGET &&
         (subscription = list_pop(&dispatcher->awake, struct subscription, awake));)
        spent += visit(subscription);
}
