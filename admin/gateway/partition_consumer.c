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
    const struct partition_consumer *part = consumer->client;
    return subscriber_has_room(part->subscriber);
}

static void on_active_change(struct consumer *consumer, UNUSED bool active)
{
    partition_consumer_forget(consumer->client);
}

static void note_start(struct partition_consumer *part, const struct subscription *subscription)
{
    if (!subscription_is_durable(subscription))
        part->start = managed_ledger_position(topic_ml(topic_of(subscription)),
                                              subscription_cursor(subscription)->floor);
}

/* Notes the acknowledgements of a cursor that is about to end. Without them, the chunks of an
 * acknowledged message could come again, and not its first. */
static void note_acks(struct partition_consumer *part, const struct subscription *subscription)
{
    if (subscription_is_durable(subscription))
        return;
    part->acked_ml_id = managed_ledger_id(partition_consumer_ml(part));
    seqset_each(seq, &subscription_cursor(subscription)->acked)
        seqset_add(&part->acked, seq);
}

/* Gives a `fresh` cursor the noted acknowledgements. Any other has outlasted the disconnection. */
static void restore_acks(struct partition_consumer *part, struct subscription *subscription,
                         bool fresh)
{
    if (fresh && part->acked_ml_id == managed_ledger_id(topic_ml(topic_of(subscription))))
        seqset_each(seq, &part->acked)
            if (!cursor_is_acked(subscription_cursor(subscription), seq))
                subscription_ack(subscription, NULL, seq, NULL, 0);
    seqset_clear(&part->acked);
}

/* A reader's cursor may have passed the first chunks of a message that it has yet to pass on. */
static void on_disconnect(struct consumer *consumer)
{
    struct partition_consumer *part = consumer->client;
    if (!part->subscriber->options.reader) {
        note_start(part, consumer->subscription);
        note_acks(part, consumer->subscription);
    }
    part->consumer = NULL;
    partition_consumer_forget(part);
    timer_start_within(part->subscriber->broker->env, &part->subscriber->check, RECONNECT_MS);
}

/* Joining */

static int64_t start_of(const struct partition_consumer *part, struct managed_ledger *ml)
{
    if (part->resuming)
        return managed_ledger_locate(ml, part->last.position);
    if (part->start.ledger_id >= 0)
        return managed_ledger_locate(ml, part->start);
    return part->from_earliest ? 0 : managed_ledger_committed(ml);
}

/* True if a reader must resume after its last message. It need not if its cursor is still there,
 * which means a reset, and cannot on a non-persistent topic, where all ids are the same. */
static bool needs_last(const struct partition_consumer *part, const struct topic *topic)
{
    return part->last.position.ledger_id >= 0 && topic_is_persistent(topic) &&
           !topic_find_subscription(topic, part->subscriber->subscription);
}

static enum err join(struct partition_consumer *part, struct topic *topic, struct error *error)
{
    /* A WebSocket client asks about the end of the topic when it wants to know. */
    static const struct consumer_sink sink = {deliver, has_room, on_active_change, NULL,
                                              on_disconnect};
    const struct subscriber *subscriber = part->subscriber;
    const struct subscriber_options *given = &subscriber->options;
    const char *address = description_stats(given->description).address;
    part->resuming = needs_last(part, topic);
    if (!part->resuming)
        part->last.position = (struct position){-1, -1};
    struct subscription_options wanted = {
        .name = subscriber->subscription,
        .durable = given->durable,
        .start = start_of(part, topic_ml(topic)),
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
        .client = part,
        .description = given->description,
        .stream = given->stream,
    };
    struct subscription *subscription;
    bool fresh = !topic_find_subscription(topic, wanted.name);
    TRY(topic_subscribe(topic, &wanted, &subscription, error));
    restore_acks(part, subscription, fresh);
    note_start(part, subscription);
    return consumer_open(subscription, &options, &part->consumer, error);
}

static enum err connect_part(struct partition_consumer *part, bool may_create, struct error *error)
{
    SCRATCH_ARENA(arena);
    const struct subscriber *subscriber = part->subscriber;
    SCRATCH_TEXT(text) = part->partition < 0
                             ? text_copy(subscriber->topic)
                             : topic_name_of_partition(subscriber->topic, part->partition);
    struct topic_name name;
    struct topic *topic;
    TRY(topic_name_parse(text, &arena, &name, error));
    TRY(topic_obtain(&subscriber->broker->registry, &name, may_create, &topic, error));
    return join(part, topic, error);
}

/* A partition that is added later is read from its start, so that nothing slips past. */
static void add_parts(struct subscriber *subscriber)
{
    const struct subscriber_options *options = &subscriber->options;
    const struct family *family =
        map_get(&subscriber->broker->registry.families, subscriber->topic);
    int64_t partitions = family && subscriber->partition < 0 ? family_partitions(family) : 0;
    bool later = subscriber->parts.count > 0;
    while ((int64_t)subscriber->parts.count < max(partitions, 1)) {
        struct partition_consumer *part = NEW(struct partition_consumer);
        part->subscriber = subscriber;
        part->partition = partitions > 0 ? (int)subscriber->parts.count : subscriber->partition;
        part->from_earliest = later || options->from_earliest;
        part->start = (struct position){-1, -1};
        part->last =
            !later && options->after ? *options->after : (struct message_id){.position = {-1, -1}};
        vec_push(&subscriber->parts, part);
    }
}

enum err partition_consumers_connect(struct subscriber *subscriber, bool may_create,
                                     struct error *error)
{
    add_parts(subscriber);
    vec_each(part, &subscriber->parts)
        if (!(*part)->consumer) {
            enum err err = connect_part(*part, may_create, error);
            subscriber_pump_soon(subscriber);
            TRY(err);
        }
    return OK;
}

void partition_consumers_close(struct subscriber *subscriber)
{
    vec_each(part, &subscriber->parts) {
        if ((*part)->consumer)
            consumer_close((*part)->consumer);
        partition_consumer_forget(*part);
        assemblies_forget(*part);
        seqset_clear(&(*part)->acked);
        free(*part);
    }
    vec_free(&subscriber->parts);
}

struct partition_consumer *partition_consumer_find(const struct subscriber *subscriber,
                                                   int partition)
{
    size_t place = subscriber->parts.count == 1 ? 0 : (size_t)partition;
    return place < subscriber->parts.count ? subscriber->parts.items[place] : NULL;
}

void partition_consumer_forget(struct partition_consumer *part)
{
    list_each(struct arrival, arrival, &part->subscriber->arrivals, link)
        if (arrival->part == part)
            arrival_free(arrival);
    held_forget_all(part);
    if (!part->subscriber->options.reader)
        assemblies_forget(part);
    subscriber_pump_soon(part->subscriber);
}

void partition_consumer_ack(struct partition_consumer *part, struct position position,
                            const struct ack_set *members)
{
    struct ack ack = {position, part->subscriber->options.reader, members ? members->words : NULL,
                      members ? members->word_count : 0};
    struct error ignored;
    if (part->consumer && !managed_ledger_is_blank(partition_consumer_ml(part)))
        consumer_ack(part->consumer, &ack, &ignored);
}
