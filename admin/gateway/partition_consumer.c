/* A subscriber's consumer on each partition. */
#include "admin/gateway/internal.h"

#define RECONNECT_MS 100

/* The consumer's sink */

static void deliver(struct consumer *consumer, const struct delivery *delivery)
{
    subscriber_receive(consumer->client, delivery);
}

static bool has_room(struct consumer *consumer)
{
    const struct inlet *inlet = consumer->client;
    return subscriber_has_room(inlet->subscriber);
}

static void on_active_change(struct consumer *consumer, UNUSED bool active)
{
    inlet_forget(consumer->client);
}

/* The client asks for that when it wants to know. */
static void on_end_of_topic(UNUSED struct consumer *consumer)
{
}

static void note_start(struct inlet *inlet, const struct subscription *subscription)
{
    if (!subscription_is_durable(subscription))
        inlet->start = ledger_position(subscription->feed->ledger, subscription->cursor->floor);
}

/* Without these, the chunks of an acknowledged message could come again, and not its first. */
static void note_acks(struct inlet *inlet, const struct subscription *subscription)
{
    if (subscription_is_durable(subscription))
        return;
    inlet->acked_ledger = subscription->feed->ledger->id;
    seqset_each(seq, &subscription->cursor->acked)
        seqset_add(&inlet->acked, seq);
}

/* A cursor that is not `fresh` has outlasted the disconnection, and knows better. */
static void restore_acks(struct inlet *inlet, struct subscription *subscription, bool fresh)
{
    if (fresh && inlet->acked_ledger == subscription->feed->ledger->id)
        seqset_each(seq, &inlet->acked)
            if (!cursor_is_acked(subscription->cursor, seq))
                subscription_ack(subscription, NULL, seq, NULL, 0);
    seqset_clear(&inlet->acked);
}

/* A reader's cursor may have passed the first chunks of a message that it has yet to pass on. */
static void on_disconnect(struct consumer *consumer)
{
    struct inlet *inlet = consumer->client;
    if (!inlet->subscriber->options.reader) {
        note_start(inlet, consumer->subscription);
        note_acks(inlet, consumer->subscription);
    }
    inlet->consumer = NULL;
    inlet_forget(inlet);
    timer_start_within(inlet->subscriber->broker->env, &inlet->subscriber->check, RECONNECT_MS);
}

/* Joining */

static int64_t start_of(const struct inlet *inlet, struct ledger *ledger)
{
    if (inlet->resuming)
        return ledger_locate(ledger, inlet->last.position);
    if (inlet->start.ledger_id >= 0)
        return ledger_locate(ledger, inlet->start);
    return inlet->from_earliest ? 0 : ledger->committed;
}

/* A cursor that is still there has been reset, and knows better. A non-persistent topic gives every
 * message the same id. */
static bool needs_last(const struct inlet *inlet, const struct topic *topic)
{
    return inlet->last.position.ledger_id >= 0 && topic_is_persistent(topic) &&
           !map_get(&topic->feed.subscriptions, inlet->subscriber->subscription);
}

static enum err join(struct inlet *inlet, struct topic *topic, struct error *error)
{
    static const struct consumer_sink sink = {deliver, has_room, on_active_change, on_end_of_topic,
                                              on_disconnect};
    const struct subscriber *subscriber = inlet->subscriber;
    const struct subscriber_options *given = &subscriber->options;
    const char *address = json_text_at(given->description, "address");
    inlet->resuming = needs_last(inlet, topic);
    if (!inlet->resuming)
        inlet->last.position = (struct position){-1, -1};
    struct subscription_options wanted = {
        .name = subscriber->subscription,
        .durable = given->durable,
        .start = start_of(inlet, topic->feed.ledger),
        .consumer_name = subscriber->name,
        .consumer_address = address ? address : "",
        .type = given->type,
    };
    struct consumer_options options = {
        .type = given->type,
        .name = subscriber->name,
        .priority = given->priority,
        .epoch = NO_EPOCH,
        .sink = &sink,
        .client = inlet,
        .description = given->description,
        .stream = given->stream,
    };
    struct subscription *subscription;
    bool fresh = !map_get(&topic->feed.subscriptions, wanted.name);
    TRY(topic_subscribe(topic, &wanted, &subscription, error));
    restore_acks(inlet, subscription, fresh);
    note_start(inlet, subscription);
    return consumer_open(subscription, &options, &inlet->consumer, error);
}

static enum err connect_inlet(struct inlet *inlet, bool may_create, struct arena *arena,
                              struct error *error)
{
    const struct subscriber *subscriber = inlet->subscriber;
    char *text = inlet->partition < 0
                     ? text_copy(subscriber->topic)
                     : topic_name_of_partition(subscriber->topic, inlet->partition);
    struct topic_name name;
    struct topic *topic;
    enum err err = topic_name_parse(text, arena, &name, error);
    free(text);
    TRY(err);
    TRY(topic_obtain(&subscriber->broker->registry, &name, may_create, &topic, error));
    return join(inlet, topic, error);
}

/* A partition that is added later is read from its start, so that nothing slips past. */
static void add_inlets(struct subscriber *subscriber)
{
    const struct subscriber_options *options = &subscriber->options;
    const struct family *family =
        map_get(&subscriber->broker->registry.families, subscriber->topic);
    int64_t partitions = family && subscriber->partition < 0 ? family_partitions(family) : 0;
    bool later = subscriber->inlets.count > 0;
    while ((int64_t)subscriber->inlets.count < max(partitions, 1)) {
        struct inlet *inlet = NEW(struct inlet);
        inlet->subscriber = subscriber;
        inlet->partition = partitions > 0 ? (int)subscriber->inlets.count : subscriber->partition;
        inlet->from_earliest = later || options->from_earliest;
        inlet->start = (struct position){-1, -1};
        inlet->last =
            !later && options->after ? *options->after : (struct message_id){.position = {-1, -1}};
        vec_push(&subscriber->inlets, inlet);
    }
}

enum err inlets_connect(struct subscriber *subscriber, bool may_create, struct error *error)
{
    add_inlets(subscriber);
    struct arena arena = {0};
    enum err err = OK;
    vec_each(inlet, &subscriber->inlets)
        if (!err && !(*inlet)->consumer) {
            err = connect_inlet(*inlet, may_create, &arena, error);
            subscriber_pump_soon(subscriber);
        }
    arena_free(&arena);
    return err;
}

void inlets_close(struct subscriber *subscriber)
{
    vec_each(inlet, &subscriber->inlets) {
        if ((*inlet)->consumer)
            consumer_close((*inlet)->consumer);
        inlet_forget(*inlet);
        assemblies_forget(*inlet);
        seqset_clear(&(*inlet)->acked);
        free(*inlet);
    }
    vec_free(&subscriber->inlets);
}

struct inlet *inlet_find(const struct subscriber *subscriber, int partition)
{
    size_t place = subscriber->inlets.count == 1 ? 0 : (size_t)partition;
    return place < subscriber->inlets.count ? subscriber->inlets.items[place] : NULL;
}

void inlet_forget(struct inlet *inlet)
{
    list_each(struct arrival, arrival, &inlet->subscriber->arrivals, link)
        if (arrival->inlet == inlet)
            arrival_free(arrival);
    held_forget_all(inlet);
    if (!inlet->subscriber->options.reader)
        assemblies_forget(inlet);
    subscriber_pump_soon(inlet->subscriber);
}

void inlet_ack(struct inlet *inlet, struct position position, const struct ack_set *members)
{
    struct ack ack = {position, inlet->subscriber->options.reader, members ? members->words : NULL,
                      members ? members->word_count : 0};
    struct error ignored;
    if (inlet->consumer && !ledger_is_blank(inlet->consumer->subscription->feed->ledger))
        consumer_ack(inlet->consumer, &ack, &ignored);
}
