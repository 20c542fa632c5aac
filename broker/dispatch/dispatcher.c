#include "base/output_budget.h"
#include "base/turn.h"
#include "broker/dispatch/compacted_dispatch.h"
#include "broker/dispatch/expiry.h"
#include "broker/dispatch/handover.h"

/* Work is counted in bytes sent, plus this much for each entry looked at. One visit is short, so
 * that subscriptions take turns, and so is one turn, so that sockets and commits are not kept. */
#define ENTRY_COST 512
#define VISIT_BUDGET MIB
#define TURN_BUDGET (8 * MIB)
#define BETWEEN_CLOCK_READINGS (16 * KIB)

#define LEAST_READ_AHEAD 64
#define WIDEST_GAP_READ 16

/* Reads beyond this would only queue for the workers, and by their turn the consumers might have no
 * room. Their entries would then be evicted unused. */
#define MOST_BEING_READ (8 * MIB)
#define LEAST_READ (64 * KIB)

#define RECLAIM_MS SECONDS(1)

static void on_reclaim(struct timer *timer)
{
    struct dispatcher *dispatcher = container_of(timer, struct dispatcher, reclaim);
    output_budget_reclaim(dispatcher->env);
    if (!list_is_empty(&dispatcher->awaiting_output))
        timer_start(dispatcher->env, timer, RECLAIM_MS);
}

void dispatcher_init(struct dispatcher *dispatcher, struct env *env,
                     const struct settings *settings)
{
    *dispatcher = (struct dispatcher){
        .env = env,
        .settings = settings,
        .reclaim.fire = on_reclaim,
        .no_properties = json_object(),
    };
    list_init(&dispatcher->reading);
    list_init(&dispatcher->awaiting_read);
    list_init(&dispatcher->awaiting_output);
    list_init(&dispatcher->fetching);
    list_init(&dispatcher->awake);
    dispatcher_apply_settings(dispatcher);
}

void dispatcher_close(struct dispatcher *dispatcher)
{
    timer_stop(dispatcher->env, &dispatcher->reclaim);
    json_decref(dispatcher->no_properties);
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

/* A read that has failed is only waiting to be tried again. */
static bool is_being_read(const struct cursor *cursor)
{
    return cursor && cursor->reading && !cursor->failure;
}

static bool may_read(struct dispatcher *dispatcher)
{
    int64_t bytes = 0;
    list_each(struct subscription, subscription, &dispatcher->reading, reading)
        if (is_being_read(subscription->cursor) || is_being_read(subscription->view.cursor))
            bytes += subscription->read_bytes;
        else
            list_remove(&subscription->reading);
    return bytes < MOST_BEING_READ;
}

void dispatcher_fetch(struct subscription *subscription, struct cursor *cursor, int64_t from,
                      int64_t to)
{
    struct dispatcher *dispatcher = subscription->topic->dispatcher;
    struct managed_ledger *ml = cursor->ml;
    if (!cursor->reading &&
        (from >= managed_ledger_local_first(ml) || !managed_ledger_config(ml)->remote)) {
        if (subscription != dispatcher->next_reader &&
            (!list_is_empty(&dispatcher->awaiting_read) || !may_read(dispatcher))) {
            list_push(&dispatcher->awaiting_read, &subscription->queued);
            return;
        }
        struct entry_info first = managed_ledger_info(ml, from);
        int64_t span =
            managed_ledger_offset(ml, min(to, managed_ledger_committed(ml))) - first.offset;
        subscription->read_bytes = clamp(span, LEAST_READ, max(first.size, MIB));
        list_push(&dispatcher->reading, &subscription->reading);
    }
    cursor_fetch(cursor, from, to);
    list_push(&dispatcher->fetching, &subscription->fetching);
}

bool dispatcher_may_send(struct dispatcher *dispatcher, int64_t size)
{
    if (size < PACK_BELOW || !output_budget_is_full(dispatcher->env))
        return true;
    timer_start_within(dispatcher->env, &dispatcher->reclaim, RECLAIM_MS);
    return false;
}

bool dispatcher_queue_for_output(struct subscription *subscription, int64_t size)
{
    if (dispatcher_may_send(subscription->topic->dispatcher, size))
        return false;
    list_push(&subscription->topic->dispatcher->awaiting_output, &subscription->queued);
    return true;
}

static int64_t send(struct subscription *subscription, const struct plan *plan)
{
    struct consumer *consumer = plan->verdict.consumer;
    if (dispatcher_queue_for_output(subscription, plan->info.size))
        return -1;
    const struct entry *entry = cursor_read(subscription->cursor, plan->seq);
    if (!entry) {
        int64_t room = consumer->permits * subscription->consumers.count / plan->info.messages;
        dispatcher_fetch(subscription, subscription->cursor, plan->seq,
                         read_ahead_end(subscription, plan->seq, room));
        return -1;
    }
    tally_read(subscription->topic->dispatcher->tallies, &subscription->topic->tallies);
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
        plan.info = managed_ledger_info(subscription->topic->ml, plan.seq);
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
        subscription->selector->passed(subscription, plan.seq, &plan.info, plan.verdict);
        return 0;
    default:
        return compacted_move(subscription, move, &plan);
    }
}

static void await_delayed(struct subscription *subscription)
{
    const struct topic_core *core = subscription->topic;
    int64_t due_ms = delay_queue_next_ms(&subscription->delayed);
    if (due_ms != NEVER)
        timer_start_within(core->dispatcher->env, &subscription->due,
                           due_ms - store_now_ms(managed_ledger_store(core->ml)));
}

static void announce_end(struct subscription *subscription)
{
    vec_each(consumer, &subscription->consumers) {
        if (!(*consumer)->told_of_end && (*consumer)->sink->on_end_of_topic)
            (*consumer)->sink->on_end_of_topic(*consumer);
        (*consumer)->told_of_end = true;
    }
}

static int64_t visit(struct subscription *subscription)
{
    enum dispatch_blocker blocker = subscription_blocker(subscription);
    if (blocker == DISPATCH_BLOCKER_PAUSED && cursor_backlog(subscription->cursor) > 0)
        subscription_find_pause(subscription, true);
    if (blocker)
        return ENTRY_COST;
    /* The clock stands still during a turn, so nothing expires later in the visit. */
    if (subscription->topic->policies->message_ttl_s > 0)
        subscription_apply_ttl(subscription);

    int64_t spent = ENTRY_COST;
    int64_t *expanded = &subscription->topic->dispatcher->expanded;
    for (int64_t bytes; spent < VISIT_BUDGET && (bytes = step(subscription)) >= 0; *expanded = 0)
        spent += ENTRY_COST + bytes + *expanded;
    subscription->runner = NULL;
    if (subscription->delayed.heap.count > 0)
        await_delayed(subscription);
    if (spent >= VISIT_BUDGET)
        subscription_wake(subscription);
    if (subscription->topic->origin->terminated &&
        subscription->cursor->floor == managed_ledger_end(subscription->topic->ml))
        announce_end(subscription);
    subscription->cursor->wanted = min(seqset_next(&subscription->replay, 0), subscription->read);
    return spent;
}

static bool can_resume_output(const struct dispatcher *dispatcher)
{
    return !list_is_empty(&dispatcher->awaiting_output) && !output_budget_is_full(dispatcher->env);
}

static bool can_resume_reading(struct dispatcher *dispatcher)
{
    return !list_is_empty(&dispatcher->awaiting_read) && may_read(dispatcher);
}

bool dispatcher_has_work(struct dispatcher *dispatcher)
{
    return !list_is_empty(&dispatcher->awake) || can_resume_output(dispatcher) ||
           can_resume_reading(dispatcher);
}

/* Those queued for output go first, and from both ends in turn, so that a newcomer does not wait
 * behind a whole crowd that reads nothing. */
static struct subscription *next_to_visit(struct dispatcher *dispatcher)
{
    if (!can_resume_output(dispatcher))
        return list_pop(&dispatcher->awake, struct subscription, awake);
    struct list *queue = &dispatcher->awaiting_output;
    struct list *link = dispatcher->newest_first ? queue->previous : queue->next;
    dispatcher->newest_first = !dispatcher->newest_first;
    list_remove(link);
    return container_of(link, struct subscription, queued);
}

static struct subscription *next_to_read(struct dispatcher *dispatcher)
{
    return dispatcher->next_reader =
               can_resume_reading(dispatcher)
                   ? list_pop(&dispatcher->awaiting_read, struct subscription, queued)
                   : NULL;
}

static void visit_each(struct dispatcher *dispatcher,
                       struct subscription *(*next)(struct dispatcher *))
{
    struct subscription *subscription;
    for (int64_t spent = 0, timed = 0; spent < TURN_BUDGET && (subscription = next(dispatcher));) {
        spent += visit(subscription);
        if (spent - timed < BETWEEN_CLOCK_READINGS)
            continue;
        if (!turn_has_time(dispatcher->env))
            return;
        timed = spent;
    }
}

/* What has been read goes out before more is read, since it may take the room. */
void dispatcher_run(struct dispatcher *dispatcher)
{
    visit_each(dispatcher, next_to_visit);
    if (!list_is_empty(&dispatcher->awaiting_read))
        visit_each(dispatcher, next_to_read);
    dispatcher->next_reader = NULL;
}

bool dispatcher_is_at_rest(struct dispatcher *dispatcher)
{
    list_each(struct subscription, subscription, &dispatcher->fetching, fetching) {
        const struct cursor *compacted = subscription->view.cursor;
        if (subscription->cursor->reading || (compacted && compacted->reading))
            return false;
        list_remove(&subscription->fetching);
    }
    return !dispatcher_has_work(dispatcher) && list_is_empty(&dispatcher->awaiting_read);
}
