/* The entries that are with the client. */
#include "admin/gateway/internal.h"

/* A client that pulls and never acknowledges could hold any number. It can still acknowledge one
 * that is forgotten, but that is no longer timed. */
#define MOST_HELD 100000

struct member {
    bool awaited;   /* it is with the client, and takes up its room */
    int64_t due_ms; /* when it is to come again, by `now_ms`, or NEVER */
};

struct held {
    struct list link;
    struct inlet *inlet;
    struct position position;
    VEC(struct position) earlier_chunks;
    struct ack_set *unacked;
    struct member *members;
    int64_t member_count, awaited_count;
    struct timer redelivery; /* no later than the first member is due */
};

static struct held *find(const struct inlet *inlet, struct position position)
{
    return map_get_bytes(&inlet->held, &position, sizeof(position));
}

static void free_room(struct held *held, int64_t messages)
{
    struct subscriber *subscriber = held->inlet->subscriber;
    held->awaited_count -= messages;
    if (subscriber->options.window > 0)
        subscriber_permit(subscriber, messages);
}

static void forget(struct held *held)
{
    struct subscriber *subscriber = held->inlet->subscriber;
    free_room(held, held->awaited_count);
    timer_stop(subscriber->broker->env, &held->redelivery);
    map_set_bytes(&held->inlet->held, &held->position, sizeof(held->position), NULL);
    list_remove(&held->link);
    subscriber->held_count--;
    vec_free(&held->earlier_chunks);
    free(held->unacked);
    free(held->members);
    free(held);
}

void held_forget_all(struct inlet *inlet)
{
    map_each(struct held, held, &inlet->held)
        forget(held);
}

static void redeliver(struct held *held)
{
    struct inlet *inlet = held->inlet;
    enum subscription_type type = inlet->subscriber->options.type;
    vec_each(chunk, &held->earlier_chunks)
        consumer_redeliver(inlet->consumer, *chunk);
    consumer_redeliver(inlet->consumer, held->position);
    if (type == SUBSCRIPTION_EXCLUSIVE || type == SUBSCRIPTION_FAILOVER) {
        inlet_forget(inlet);
        return;
    }
    /* The rest of its batch, if that is still waiting here, comes again with it. */
    struct arrival *first = list_first(&inlet->subscriber->arrivals, struct arrival, link);
    if (first && first->begun && first->inlet == inlet && find(inlet, first->position) == held)
        arrival_free(first);
    forget(held);
}

static void on_redelivery(struct timer *timer)
{
    struct held *held = container_of(timer, struct held, redelivery);
    struct env *env = held->inlet->subscriber->broker->env;
    int64_t due_ms = NEVER;
    for (int64_t i = 0; i < held->member_count; i++)
        due_ms = min(due_ms, held->members[i].due_ms);
    if (due_ms <= env->now_ms)
        redeliver(held);
    else if (due_ms != NEVER)
        timer_start(env, timer, due_ms - env->now_ms);
}

static void redeliver_after(struct held *held, struct member *member, int64_t delay_ms)
{
    struct env *env = held->inlet->subscriber->broker->env;
    member->due_ms = env->now_ms + delay_ms;
    timer_start_within(env, &held->redelivery, delay_ms);
}

/* NULL if the entry has no such member. */
static struct member *member_of(const struct held *held, struct message_id id)
{
    int64_t index = max(id.batch_index, 0);
    return held && index < held->member_count ? &held->members[index] : NULL;
}

void held_begin(struct arrival *arrival)
{
    struct inlet *inlet = arrival->inlet;
    struct subscriber *subscriber = inlet->subscriber;
    if (ledger_is_blank(inlet->consumer->subscription->feed->ledger))
        return;
    if (find(inlet, arrival->position))
        forget(find(inlet, arrival->position));
    if (subscriber->held_count == MOST_HELD)
        forget(list_first(&subscriber->held, struct held, link));

    int64_t members = arrival->unpacking.left;
    struct held *held = allocate(sizeof(*held));
    *held = (struct held){.inlet = inlet,
                          .position = arrival->position,
                          .unacked = ack_set_new(members),
                          .members = allocate(members * sizeof(struct member)),
                          .member_count = members,
                          .redelivery.fire = on_redelivery};
    for (int64_t i = 0; i < members; i++)
        held->members[i] = (struct member){.due_ms = NEVER};
    if (members > 1)
        ack_set_intersect(held->unacked, arrival->members->words, arrival->members->word_count);
    vec_each(chunk, &arrival->earlier_chunks)
        vec_push(&held->earlier_chunks, *chunk);
    map_set_bytes(&inlet->held, &held->position, sizeof(held->position), held);
    list_push(&subscriber->held, &held->link);
    subscriber->held_count++;
}

void held_passed_on(struct inlet *inlet, struct message_id id)
{
    const struct subscriber *subscriber = inlet->subscriber;
    struct held *held = find(inlet, id.position);
    struct member *member = member_of(held, id);
    if (!member)
        return;
    member->awaited = true;
    held->awaited_count++;
    if (subscriber->options.ack_timeout_ms > 0)
        redeliver_after(held, member, subscriber->options.ack_timeout_ms);
}

/* Makes the room that the message took, and stops its time. NULL if it is not held. */
static struct held *answer(struct inlet *inlet, struct message_id id)
{
    struct subscriber *subscriber = inlet->subscriber;
    struct held *held = find(inlet, id.position);
    struct member *member = member_of(held, id);
    /* A non-persistent topic gives every message the same id, so any answer makes room. */
    if (inlet->consumer && ledger_is_blank(inlet->consumer->subscription->feed->ledger) &&
        subscriber->options.window > 0)
        subscriber_permit(subscriber, 1);
    if (member && member->awaited)
        free_room(held, 1);
    if (member)
        *member = (struct member){.due_ms = NEVER};
    return held;
}

/* The batch's size is the ledger's word, and not the client's. An id names only the last chunk
 * of a message, without which the others could never leave, so such a message comes again. */
static void ack_unheld(struct inlet *inlet, struct message_id id)
{
    struct ledger *ledger = inlet->consumer->subscription->feed->ledger;
    int64_t seq = ledger_lookup(ledger, id.position);
    if (seq < 0 || ledger_info(ledger, seq).flags & ENTRY_CHUNK)
        return;
    struct ack_set *rest = ack_set_new(ledger_info(ledger, seq).messages);
    if (id.batch_index >= 0 && ack_set_has(rest, id.batch_index))
        ack_set_remove(rest, id.batch_index);
    inlet_ack(inlet, id.position, id.batch_index >= 0 && rest->unacked > 0 ? rest : NULL);
    free(rest);
}

void subscriber_ack(struct subscriber *subscriber, struct message_id id)
{
    struct inlet *inlet = inlet_find(subscriber, id.partition);
    struct held *held = inlet ? answer(inlet, id) : NULL;
    if (!held) {
        if (inlet && inlet->consumer)
            ack_unheld(inlet, id);
        return;
    }
    if (ack_set_has(held->unacked, max(id.batch_index, 0)))
        ack_set_remove(held->unacked, max(id.batch_index, 0));
    if (held->unacked->unacked > 0) {
        inlet_ack(inlet, id.position, held->unacked);
        return;
    }
    vec_each(chunk, &held->earlier_chunks)
        inlet_ack(inlet, *chunk, NULL);
    inlet_ack(inlet, id.position, NULL);
    forget(held);
}

void subscriber_nack(struct subscriber *subscriber, struct message_id id)
{
    struct inlet *inlet = inlet_find(subscriber, id.partition);
    struct held *held = inlet ? answer(inlet, id) : NULL;
    struct member *member = member_of(held, id);
    if (member)
        redeliver_after(held, member, subscriber->options.nack_delay_ms);
}
