/* A subscriber's consumer on each partition. */
#include "admin/gateway/internal.h"

#include "base/log.h"
#include "broker/scalable/scalable.h"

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
    seqset_each(seq, &subscription_cursor(subscription)->acked)
        seqset_add(&part->acked, seq);
}

/* Gives a `fresh` cursor the noted acknowledgements. Any other has outlasted the disconnection. */
static void restore_acks(struct partition_consumer *part, struct subscription *subscription,
                         bool fresh)
{
    if (fresh)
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
    /* A topic that has been made anew is read from its start. */
    if (part->ml_id != 0 && part->ml_id != managed_ledger_id(topic_ml(topic))) {
        part->from_earliest = true;
        seqset_clear(&part->acked);
    }
    part->ml_id = managed_ledger_id(topic_ml(topic));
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
    wanted.from_start = wanted.start == 0;
    TRY(topic_subscribe(topic, &wanted, &subscription, error));
    restore_acks(part, subscription, fresh);
    note_start(part, subscription);
    return consumer_open(subscription, &options, &part->consumer, error);
}

/* A source and its shadows have the same ids, so an acknowledgement could not tell them apart. */
static enum err check_distinct(const struct partition_consumer *part, const struct topic *topic,
                               struct error *error)
{
    if (topic_is_shadow(topic) || topic_family(topic)->shadows.count > 0)
        vec_each(other, &part->subscriber->parts)
            if (*other != part && (*other)->ml_id == managed_ledger_id(topic_ml(topic)))
                return error_set(
                    error, ERR_BAD_REQUEST,
                    "%s has the same messages as %s, so each needs a socket of its own",
                    part->topic, (*other)->topic);
    return OK;
}

static enum err connect_part(struct partition_consumer *part, struct error *error)
{
    SCRATCH_ARENA(arena);
    const struct subscriber *subscriber = part->subscriber;
    struct topic_name name;
    struct topic *topic;
    TRY(topic_name_parse(part->topic, &arena, &name, error));
    TRY(topic_obtain(&subscriber->broker->registry, &name, !subscriber->opened, &topic, error));
    TRY(check_distinct(part, topic, error));
    return join(part, topic, error);
}

/* Keeping up with the topics */

/* A topic or a partition that comes later is read from its start, so that nothing slips past. */
static struct partition_consumer *obtain_part(struct subscriber *subscriber, const char *topic,
                                              int partition)
{
    const struct subscriber_options *options = &subscriber->options;
    struct partition_consumer *part = map_get(&subscriber->parts_by_topic, topic);
    if (part)
        return part;
    part = allocate(sizeof(*part));
    *part = (struct partition_consumer){
        .subscriber = subscriber,
        .topic = text_copy(topic),
        .partition = partition,
        .matches = true,
        .place = subscriber->parts.count,
        .from_earliest = subscriber->opened || options->from_earliest,
        .start = {-1, -1},
        .last = !subscriber->opened && options->after ? *options->after
                                                      : (struct message_id){.position = {-1, -1}},
    };
    list_init(&part->held);
    vec_push(&subscriber->parts, part);
    map_put(&subscriber->parts_by_topic, topic, part);
    return part;
}

/* Leaves the caller to take it out of the subscriber's `parts`. */
static void part_free(struct partition_consumer *part)
{
    if (part->consumer)
        consumer_close(part->consumer);
    partition_consumer_forget(part);
    assemblies_forget(part);
    seqset_clear(&part->acked);
    map_remove(&part->subscriber->parts_by_topic, part->topic);
    free(part->topic);
    free(part);
}

/* Dispatch keeps each key in order, so a consumer may join all segments at once. */
static void follow_segments(struct subscriber *subscriber, const struct scalable *scalable)
{
    subscriber->polls = true;
    vec_each(segment, &scalable->layout.list) {
        struct partition_consumer *part =
            obtain_part(subscriber, (*segment)->name, (int)(*segment)->id);
        part->matches = part->is_segment = true;
    }
}

static void follow_name(struct subscriber *subscriber, const struct topic_name *name, int64_t *seen)
{
    const struct family *family = map_get(&subscriber->broker->registry.families, name->base);
    int64_t partitions = family && name->partition < 0 ? family_partitions(family) : 0;
    subscriber->polls |= partitions > 0;
    const struct scalable *scalable =
        name->partition < 0 ? scalable_of(subscriber->broker->scalables, family) : NULL;
    if (scalable)
        follow_segments(subscriber, scalable);
    else if (partitions == 0 && !subscriber->opened)
        obtain_part(subscriber, name->full, name->partition);
    for (; *seen < partitions; ++*seen) {
        SCRATCH_TEXT(topic) = topic_name_of_partition(name->base, *seen);
        obtain_part(subscriber, topic, (int)*seen);
    }
}

static void drop_unmatched(struct subscriber *subscriber)
{
    size_t kept = 0;
    for (size_t i = 0; i < subscriber->parts.count; i++) {
        struct partition_consumer *part = subscriber->parts.items[i];
        if (part->matches)
            subscriber->parts.items[part->place = kept++] = part;
        else
            part_free(part);
    }
    subscriber->parts.count = kept;
}

/* A segment that has been pruned is dropped. */
static enum err follow_names(struct subscriber *subscriber, struct error *error)
{
    vec_each(part, &subscriber->parts)
        (*part)->matches = !(*part)->is_segment;
    for (size_t i = 0; i < subscriber->topics->names.count; i++) {
        const struct topic_name *name = &subscriber->topics->names.items[i];
        struct family *family;
        if (name->scalable)
            TRY(family_find(&subscriber->broker->registry, name, &family, error));
        follow_name(subscriber, name, &subscriber->partitions_seen[i]);
    }
    drop_unmatched(subscriber);
    return OK;
}

static enum err follow_pattern(struct subscriber *subscriber, struct error *error)
{
    const struct topic_set *topics = subscriber->topics;
    struct topic_list_hash known = subscriber->matched;
    struct names names = {0};
    TRY(topic_set_match(topics, subscriber->broker, known.text, &subscriber->matched, &names,
                        error));
    if (text_equal(known.text, subscriber->matched.text))
        return OK;
    vec_each(part, &subscriber->parts)
        (*part)->matches = false;
    vec_each(topic, &names.list) {
        SCRATCH_ARENA(arena);
        struct topic_name name;
        if (topic_name_parse(*topic, &arena, &name, error) == OK &&
            !text_equal(name.base, topics->except ?: ""))
            obtain_part(subscriber, name.full, name.partition)->matches = true;
    }
    vec_free(&names.list);
    drop_unmatched(subscriber);
    return OK;
}

enum err partition_consumers_connect(struct subscriber *subscriber, bool patient,
                                     struct error *error)
{
    const struct topic_set *topics = subscriber->topics;
    if (topics->is_pattern)
        TRY(follow_pattern(subscriber, error));
    else
        TRY(follow_names(subscriber, error));
    vec_each(slot, &subscriber->parts) {
        struct partition_consumer *part = *slot;
        if (part->consumer)
            continue;
        enum err err = connect_part(part, error);
        subscriber_pump_soon(subscriber);
        if (err && !patient)
            return err;
        if (err && !part->refused)
            log_warn("A WebSocket cannot subscribe to %s as '%s', and keeps trying: %s",
                     part->topic, subscriber->subscription, error->message);
        part->refused = err != OK;
    }
    return OK;
}

void partition_consumers_close(struct subscriber *subscriber)
{
    vec_each(part, &subscriber->parts)
        part_free(*part);
    vec_free(&subscriber->parts);
}

/* Messages */

static bool has_message(const struct partition_consumer *part, struct position position)
{
    const struct managed_ledger *ml = partition_consumer_ml(part);
    return managed_ledger_is_blank(ml) ? position.ledger_id == 0
                                       : managed_ledger_lookup(ml, position) >= 0;
}

struct partition_consumer *partition_consumer_find(const struct subscriber *subscriber,
                                                   struct message_id id)
{
    vec_each(part, &subscriber->parts)
        if (((*part)->partition == id.partition || subscriber->parts.count == 1) &&
            (*part)->consumer && has_message(*part, id.position))
            return *part;
    return NULL;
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
