#include "broker/dispatch/handover.h"
#include "broker/dispatch/survivors.h"

/* Work is counted in bytes sent, plus this much for each entry looked at. One visit is short, so
 * that subscriptions take turns, and so is one turn, so that sockets and commits are not kept. */
#define ENTRY_COST 512
#define VISIT_BUDGET MIB
#define TURN_BUDGET (8 * MIB)

#define LEAST_READ_AHEAD 64
#define WIDEST_GAP_READ 16

void dispatcher_init(struct dispatcher *dispatcher, struct env *env,
                     const struct settings *settings, struct faults *faults)
{
    *dispatcher = (struct dispatcher){.env = env, .settings = settings, .faults = faults};
    list_init(&dispatcher->fetching);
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

void dispatcher_fetch(struct subscription *subscription, struct cursor *cursor, int64_t from,
                      int64_t to)
{
    cursor_fetch(cursor, from, to);
    list_push(&subscription->feed->dispatcher->fetching, &subscription->fetching);
}

static int64_t send(struct subscription *subscription, const struct plan *plan)
{
    struct consumer *consumer = plan->verdict.consumer;
    const struct entry *entry = cursor_read(subscription->cursor, plan->seq);
    if (!entry) {
        int64_t room = consumer->permits * subscription->consumers.count / plan->info.messages;
        dispatcher_fetch(subscription, subscription->cursor, plan->seq,
                         read_ahead_end(subscription, plan->seq, room));
        return -1;
    }
    handover(consumer, entry);
    return plan->info.size;
}

/* Makes one move, and returns the bytes that it sent. Returns -1 if the subscription must wait, in
 * which case whatever it waits for will wake it. */
static int64_t step(struct subscription *subscription)
{
    struct plan plan;
    enum move move = plan_next(subscription, &plan);
    switch (move) {
    case MOVE_WAIT:
        return -1;
    case MOVE_SEND:
        return send(subscription, &plan);
    case MOVE_REQUEUE_DUE:
        plan.seq = delay_queue_take(&subscription->delayed);
        plan.info = ledger_info(subscription->feed->ledger, plan.seq);
        subscription_requeue(subscription, plan.seq, &plan.info);
        return 0;
    case MOVE_ACK:
        subscription_ack(subscription, NULL, plan.seq, NULL, 0);
        return 0;
    case MOVE_SKIP:
        subscription_take(subscription, plan.seq);
        return 0;
    case MOVE_DELAY:
        delay_queue_add(&subscription->delayed, plan.seq, plan.info.deliver_at_ms);
        subscription_take(subscription, plan.seq);
        return 0;
    case MOVE_PASS:
        seqset_add(&subscription->replay, plan.seq);
        subscription->read = max(subscription->read, plan.seq + 1);
        subscription->selector->passed(subscription, plan.seq, &plan.info);
        return 0;
    default:
        return survivors_move(subscription, move, &plan);
    }
}

static void await_delayed(struct subscription *subscription)
{
    const struct feed *feed = subscription->feed;
    int64_t due_ms = delay_queue_next_ms(&subscription->delayed);
    if (due_ms != NEVER)
        timer_start_within(feed->dispatcher->env, &subscription->due,
                           due_ms - store_now_ms(feed->ledger->store));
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
    enum obstacle obstacle = subscription_obstacle(subscription);
    if (obstacle == OBSTACLE_PAUSED && cursor_backlog(subscription->cursor) > 0)
        fault_strikes(subscription_pause(subscription), subscription_occasion(subscription));
    if (obstacle)
        return ENTRY_COST;
    /* Expired entries are a prefix of the ledger, and the clock stands still during a turn. */
    int64_t ttl_s = subscription->feed->policies.message_ttl_s;
    if (ttl_s > 0)
        subscription_expire(subscription, SECONDS(ttl_s));

    int64_t spent = ENTRY_COST;
    int64_t *expanded = &subscription->feed->dispatcher->expanded;
    for (int64_t bytes; spent < VISIT_BUDGET && (bytes = step(subscription)) >= 0; *expanded = 0)
        spent += ENTRY_COST + bytes + *expanded;
    if (subscription->delayed.heap.count > 0)
        await_delayed(subscription);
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

bool dispatcher_is_at_rest(struct dispatcher *dispatcher)
{
    list_each(struct subscription, subscription, &dispatcher->fetching, fetching) {
        const struct cursor *compacted = subscription->view.cursor;
        if (subscription->cursor->reading || (compacted && compacted->reading))
            return false;
        list_remove(&subscription->fetching);
    }
    return list_is_empty(&dispatcher->awake);
}
