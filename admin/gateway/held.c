/* A subscriber follows each entry that is with its client, until that is acknowledged. */
#include "admin/gateway/internal.h"

/* A client that pulls and never acknowledges could hold any number of entries. It can still
 * acknowledge an entry that is forgotten, but that is no longer timed. */
#define MOST_HELD 100000

struct member {
    bool awaited;   /* it is with the client, and takes up its room */
    int64_t due_ms; /* when it is to come again, by `now_ms`, or NEVER */
};

struct held {
    struct list link; /* among those of its `part` */
    struct partition_consumer *part;
    struct position position;
    VEC(struct position) earlier_chunks;
    struct ack_set *unacked;
    struct member *members;
    int64_t member_count, awaited_count;
    struct timer redelivery; /* no later than the first member is due */
};

static struct held *find(const struct subscriber *subscriber, struct position position)
{
    return map_get_bytes(&subscriber->held, &position, sizeof(position));
}

static void return_permits(struct held *held, int64_t messages)
{
    struct subscriber *subscriber = held->part->subscriber;
    held->awaited_count -= messages;
    if (subscriber->options.window > 0)
        subscriber_permit(subscriber, messages);
}

static void forget(struct held *held)
{
    struct subscriber *subscriber = held->part->subscriber;
    return_permits(held, held->awaited_count);
    timer_stop(subscriber->broker->env, &held->redelivery);
    map_set_bytes(&subscriber->held, &held->position, sizeof(held->position), NULL);
    list_remove(&held->link);
    vec_free(&held->earlier_chunks);
    free(held->unacked);
    free(held->members);
    free(held);
}

void held_forget_all(struct partition_consumer *part)
{
    list_each(struct held, held, &part->held, link)
        forget(held);
}

static void redeliver(struct held *held)
{
    struct partition_consumer *part = held->part;
    enum subscription_type type = part->subscriber->options.type;
    vec_each(chunk, &held->earlier_chunks)
        consumer_redeliver(part->consumer, *chunk);
    consumer_redeliver(part->consumer, held->position);
    if (type == SUBSCRIPTION_EXCLUSIVE || type == SUBSCRIPTION_FAILOVER) {
        partition_consumer_forget(part);
        return;
    }
    /* The rest of the batch, if that is still waiting here, comes again with the entry. */
    struct arrival *first = list_first(&part->subscriber->arrivals, struct arrival, link);
    if (first && first->begun && find(part->subscriber, first->position) == held)
        arrival_free(first);
    forget(held);
}

static void on_redelivery(struct timer *timer)
{
    struct held *held = container_of(timer, struct held, redelivery);
    struct env *env = held->part->subscriber->broker->env;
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
    struct env *env = held->part->subscriber->broker->env;
    member->due_ms = env->now_ms + delay_ms;
    timer_start_within(env, &held->redelivery, delay_ms);
}

/* Returns NULL if `held` is NULL, or has no such member. */
static struct member *member_of(const struct held *held, struct message_id id)
{
    int64_t index = max(id.batch_index, 0);
    return held && index < held->member_count ? &held->members[index] : NULL;
}

void held_begin(struct arrival *arrival)
{
    struct partition_consumer *part = arrival->part;
    struct subscriber *subscriber = part->subscriber;
    if (managed_ledger_is_blank(partition_consumer_ml(part)))
        return;
    if (find(subscriber, arrival->position))
        forget(find(subscriber, arrival->position));
    if (map_count(&subscriber->held) == MOST_HELD)
        forget(map_first(&subscriber->held));

    int64_t members = arrival->unpacking.left;
    struct held *held = allocate(sizeof(*held));
    *held = (struct held){.part = part,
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
    map_set_bytes(&subscriber->held, &held->position, sizeof(held->position), held);
    list_push(&part->held, &held->link);
}

void held_passed_on(struct partition_consumer *part, struct message_id id)
{
    const struct subscriber *subscriber = part->subscriber;
    struct held *held = find(subscriber, id.position);
    struct member *member = member_of(held, id);
    if (!member)
        return;
    member->awaited = true;
    held->awaited_count++;
    if (subscriber->options.ack_timeout_ms > 0)
        redeliver_after(held, member, subscriber->options.ack_timeout_ms);
}

/* Returns the message's permit and stops its timeout. Gives its entry, or NULL if none is held. */
static struct held *answer(struct subscriber *subscriber, struct message_id id)
{
    struct held *held = find(subscriber, id.position);
    struct member *member = member_of(held, id);
    const struct partition_consumer *part = held ? NULL : partition_consumer_find(subscriber, id);
    /* A non-persistent topic gives every message the same id, so any answer makes room. */
    if (part && managed_ledger_is_blank(partition_consumer_ml(part)) &&
        subscriber->options.window > 0)
        subscriber_permit(subscriber, 1);
    if (member && member->awaited)
        return_permits(held, 1);
    if (member)
        *member = (struct member){.due_ms = NEVER};
    return held;
}

/* Acknowledges a message that is not held, and takes its batch's size from the managed ledger. A
 * chunked message must come again instead, since its id names only the last chunk. */
static void ack_unheld(struct partition_consumer *part, struct message_id id)
{
    struct managed_ledger *ml = partition_consumer_ml(part);
    int64_t seq = managed_ledger_lookup(ml, id.position);
    if (seq < 0 || managed_ledger_info(ml, seq).flags & ENTRY_CHUNK)
        return;
    struct ack_set *rest = ack_set_new(managed_ledger_info(ml, seq).messages);
    if (id.batch_index >= 0 && ack_set_has(rest, id.batch_index))
        ack_set_remove(rest, id.batch_index);
    partition_consumer_ack(part, id.position,
                           id.batch_index >= 0 && rest->unacked > 0 ? rest : NULL);
    free(rest);
}

void subscriber_ack(struct subscriber *subscriber, struct message_id id)
{
    struct held *held = answer(subscriber, id);
    struct partition_consumer *part = held ? held->part : partition_consumer_find(subscriber, id);
    if (!held) {
        if (part)
            ack_unheld(part, id);
        return;
    }
    if (ack_set_has(held->unacked, max(id.batch_index, 0)))
        ack_set_remove(held->unacked, max(id.batch_index, 0));
    if (held->unacked->unacked > 0) {
        partition_consumer_ack(part, id.position, held->unacked);
        return;
    }
    vec_each(chunk, &held->earlier_chunks)
        partition_consumer_ack(part, *chunk, NULL);
    partition_consumer_ack(part, id.position, NULL);
    forget(held);
}

void subscriber_nack(struct subscriber *subscriber, struct message_id id)
{
    struct held *held = answer(subscriber, id);
    struct member *member = member_of(held, id);
    if (member)
        redeliver_after(held, member, subscriber->options.nack_delay_ms);
}
