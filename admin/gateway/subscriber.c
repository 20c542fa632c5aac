/* Deliveries wait in a short queue for the next turn, since a sink may not use the subscription. */
#include "admin/gateway/internal.h"

#include "base/log.h"

#define MOST_ARRIVED_BYTES MIB
#define TURN_BUDGET (4 * MIB) /* of expanded payloads */
#define OVERLOAD_RETRY_MS 100
#define PARTITION_CHECK_MS SECONDS(1)

/* Arrivals */

void subscriber_pump_soon(struct subscriber *subscriber)
{
    timer_start_within(subscriber->broker->env, &subscriber->pump, 0);
}

bool subscriber_has_room(struct subscriber *subscriber)
{
    bool room = subscriber->arrived_messages < subscriber->permits &&
                subscriber->arrived_bytes < MOST_ARRIVED_BYTES;
    subscriber->refused |= !room;
    return room;
}

void subscriber_count(struct subscriber *subscriber, int64_t *bytes, int64_t change)
{
    *bytes += change;
    if (subscriber->options.stream)
        output_hold(subscriber->options.stream, change);
}

void subscriber_receive(struct partition_consumer *part, const struct delivery *delivery)
{
    struct subscriber *subscriber = part->subscriber;
    const struct entry *entry = delivery->entry;
    struct arrival *arrival = allocate(sizeof(*arrival));
    *arrival = (struct arrival){
        .part = part,
        .position = managed_ledger_position(partition_consumer_ml(part), entry->seq),
        .sealed = slice_keep(entry->data),
        .members = ack_set_new(entry->info.messages),
        .redelivery_count = delivery->redelivery_count,
    };
    if (delivery->ack_set)
        ack_set_intersect(arrival->members, delivery->ack_set->words,
                          delivery->ack_set->word_count);
    arrival->messages = arrival->members->unacked;
    subscriber->arrived_messages += arrival->messages;
    subscriber_count(subscriber, &subscriber->arrived_bytes, (int64_t)arrival->sealed.size);
    subscriber->served = part->place;
    list_push(&subscriber->arrivals, &arrival->link);
    subscriber_pump_soon(subscriber);
}

void arrival_free(struct arrival *arrival)
{
    struct subscriber *subscriber = arrival->part->subscriber;
    subscriber->arrived_messages -= arrival->messages;
    subscriber_count(subscriber, &subscriber->arrived_bytes, -(int64_t)arrival->sealed.size);
    subscriber->broker->env->queued_bytes -= arrival->unpacking.expanded;
    list_remove(&arrival->link);
    arena_free(&arrival->unpacking.arena);
    vec_free(&arrival->earlier_chunks);
    slice_release(arrival->sealed);
    free(arrival->members);
    free(arrival);
}

/* Passing on */

static struct message_id id_of(const struct arrival *arrival)
{
    return (struct message_id){arrival->position, arrival->part->partition, -1, 0};
}

/* A reader starts behind the message that it names. */
static bool is_read_already(struct partition_consumer *part, struct message_id id)
{
    const struct message_id *last = &part->last;
    part->resuming &= position_equal(id.position, last->position) &&
                      (last->batch_index < 0 || id.batch_index <= last->batch_index);
    return part->resuming;
}

static void pass_on(struct arrival *arrival, const struct plain_message *message)
{
    struct partition_consumer *part = arrival->part;
    struct subscriber *subscriber = part->subscriber;
    const struct subscriber_options *options = &subscriber->options;
    if (message->encrypted && options->encrypted == ENCRYPTED_DISCARD) {
        subscriber_ack(subscriber, message->id);
    } else if (message->encrypted && options->encrypted == ENCRYPTED_FAIL) {
        log_warn("Message %s of %s is encrypted. A WebSocket gets it only with "
                 "cryptoFailureAction=CONSUME",
                 message_id_text(message->id).text, part->topic);
    } else if (!is_read_already(part, message->id) &&
               options->handler->on_message(options->owner, part->topic, message,
                                            arrival->redelivery_count)) {
        subscriber->permits--;
        if (options->reader)
            part->last = message->id;
        else
            held_passed_on(part, message->id);
    }
}

/* Unpacks the arrival. Its expanded bytes count as queued output until the arrival is freed. */
static enum err expand(struct arrival *arrival, struct error *error)
{
    struct env *env = arrival->part->subscriber->broker->env;
    env->queued_bytes -= arrival->unpacking.expanded;
    arena_free(&arrival->unpacking.arena);
    enum err err = unpack_begin(&arrival->unpacking, arrival->sealed, id_of(arrival),
                                LARGEST_EXPANSION, error);
    env->queued_bytes += arrival->unpacking.expanded;
    return err;
}

/* True if the arrival would expand to megabytes while all streams together have too much waiting.
 * Each stream may then take only a little. */
static bool must_wait(const struct arrival *arrival, struct arena *arena)
{
    struct message message;
    return streams_are_overloaded(arrival->part->subscriber->broker->env) &&
           message_parse(arrival->sealed, arena, &message, &(struct error){0}) == OK &&
           message.metadata->uncompressed_size > MIB;
}

static enum err begin(struct arrival *arrival, struct error *error)
{
    struct unpacking *unpacking = &arrival->unpacking;
    arrival->begun = true;
    TRY(expand(arrival, error));
    if (unpacking->metadata->num_chunks_from_msg > 1) {
        unpacking->left = 0;
        if (!assembly_add(arrival))
            return OK;
        TRY(expand(arrival, error));
    }
    if (!arrival->part->subscriber->options.reader)
        held_begin(arrival);
    return OK;
}

/* A message that has been put together goes out in the same step, since it cannot come again. */
static enum err step(struct arrival *arrival, struct arena *arena, struct error *error)
{
    if (!arrival->begun)
        TRY(begin(arrival, error));
    if (arrival->unpacking.left == 0)
        return OK;
    struct plain_message message;
    TRY(unpack_next(&arrival->unpacking, arena, &message, error));
    if (message.id.batch_index >= 0 && !ack_set_has(arrival->members, message.id.batch_index))
        return OK;
    arrival->messages--;
    arrival->part->subscriber->arrived_messages--;
    pass_on(arrival, &message);
    return OK;
}

/* Passes on the rest of the arrival. Returns false if the client ran out of room first. */
static bool finish(struct arrival *arrival, struct arena *arena)
{
    struct subscriber *subscriber = arrival->part->subscriber;
    const struct subscriber_options *options = &subscriber->options;
    if (!arrival->begun && must_wait(arrival, arena)) {
        timer_start_within(subscriber->broker->env, &subscriber->pump, OVERLOAD_RETRY_MS);
        return false;
    }
    for (; !arrival->begun || arrival->unpacking.left > 0; arena_reset(arena)) {
        struct error error;
        if (subscriber->permits <= 0 || !options->handler->has_room(options->owner))
            return false;
        if (step(arrival, arena, &error) != OK) {
            log_warn("Message %s of %s cannot go to a WebSocket: %s",
                     message_id_text(id_of(arrival)).text, arrival->part->topic, error.message);
            break;
        }
    }
    if (options->reader)
        partition_consumer_ack(arrival->part, arrival->position, NULL);
    return true;
}

static void drain(struct subscriber *subscriber)
{
    SCRATCH_ARENA(arena);
    int64_t spent = 0;
    list_each(struct arrival, arrival, &subscriber->arrivals, link) {
        if (spent >= TURN_BUDGET)
            subscriber_pump_soon(subscriber);
        if (spent >= TURN_BUDGET || !finish(arrival, &arena))
            break;
        spent += arrival->unpacking.expanded;
        arrival_free(arrival);
    }
}

/* Each partition may use all of the permits, so they take turns at being asked first. */
static void on_pump(struct timer *timer)
{
    struct subscriber *subscriber = container_of(timer, struct subscriber, pump);
    if (!subscriber->awake)
        return;
    drain(subscriber);
    int64_t permits = max(subscriber->permits - subscriber->arrived_messages, 0);
    size_t count = subscriber->parts.count;
    for (size_t i = 1; i <= count; i++) {
        struct consumer *consumer =
            subscriber->parts.items[(subscriber->served + i) % count]->consumer;
        if (consumer && (consumer->permits != permits || subscriber->refused))
            consumer_flow(consumer, permits - consumer->permits);
    }
    subscriber->refused = false;
}

/* The subscriber */

static void watch_partitions(struct subscriber *subscriber)
{
    if (subscriber->polls)
        timer_start_within(subscriber->broker->env, &subscriber->check, PARTITION_CHECK_MS);
}

static void on_check(struct timer *timer)
{
    struct subscriber *subscriber = container_of(timer, struct subscriber, check);
    struct error error;
    if (partition_consumers_connect(subscriber, subscriber->topics->is_pattern, &error) != OK)
        subscriber->options.handler->on_failure(subscriber->options.owner, &error);
    else
        watch_partitions(subscriber);
}

/* Creates the topics that are named, where that is allowed. A pattern needs only its namespace. */
static enum err obtain_topics(struct registry *registry, const struct topic_set *topics,
                              const struct subscriber_options *options, struct error *error)
{
    struct namespace *namespace;
    if (topics->is_pattern)
        return namespace_of_topic(registry, &topics->names.items[0], &namespace, error);
    vec_each(name, &topics->names) {
        struct family *family;
        TRY(family_obtain(registry, name, true, &family, error));
        if (!options->durable && family->scalable && name->partition < 0)
            return error_set(error, ERR_BAD_REQUEST,
                             "A reader could not keep the keys of a scalable topic in order. Use a "
                             "consumer, or name one segment");
        if (options->after && family->partitioned && name->partition < 0)
            return error_set(
                error, ERR_BAD_REQUEST,
                "A messageId is of one partition: name that, or start from earliest or latest");
    }
    return OK;
}

enum err subscriber_open(struct broker *broker, const struct topic_set *topics,
                         const struct subscriber_options *options, struct subscriber **opened,
                         struct error *error)
{
    TRY(name_check_text("Subscription", options->subscription, error));
    TRY(obtain_topics(&broker->registry, topics, options, error));
    struct subscriber *subscriber = allocate(sizeof(*subscriber));
    *subscriber = (struct subscriber){
        .broker = broker,
        .options = *options,
        .topics = topics,
        .subscription = text_copy(options->subscription),
        .name = text_copy(options->name),
        .partitions_seen = allocate_zeroed(topics->names.count * sizeof(int64_t)),
        .polls = topics->is_pattern,
        .permits = options->window,
        .pump.fire = on_pump,
        .check.fire = on_check,
    };
    description_share(options->description);
    list_init(&subscriber->arrivals);
    if (partition_consumers_connect(subscriber, false, error) != OK) {
        subscriber_close(subscriber);
        return error->code;
    }
    subscriber->opened = true;
    watch_partitions(subscriber);
    *opened = subscriber;
    return OK;
}

void subscriber_close(struct subscriber *subscriber)
{
    if (!subscriber)
        return;
    partition_consumers_close(subscriber);
    timer_stop(subscriber->broker->env, &subscriber->pump);
    timer_stop(subscriber->broker->env, &subscriber->check);
    description_release(subscriber->options.description);
    free(subscriber->partitions_seen);
    free(subscriber->subscription);
    free(subscriber->name);
    free(subscriber);
}

void subscriber_wake(struct subscriber *subscriber)
{
    subscriber->awake = true;
    subscriber_pump_soon(subscriber);
}

void subscriber_permit(struct subscriber *subscriber, int64_t messages)
{
    int64_t window = subscriber->options.window;
    subscriber->permits = min(subscriber->permits + messages, window > 0 ? window : INT32_MAX);
    subscriber_pump_soon(subscriber);
}

bool subscriber_is_at_end(const struct subscriber *subscriber)
{
    vec_each(part, &subscriber->parts) {
        const struct consumer *consumer = (*part)->consumer;
        if (!consumer || (*part)->is_segment ||
            !topic_is_terminated(topic_of(consumer->subscription)) ||
            cursor_backlog(subscription_cursor(consumer->subscription)) > 0)
            return false;
    }
    return subscriber->parts.count > 0;
}

enum err subscriber_unsubscribe(struct subscriber *subscriber, struct error *error)
{
    TRY(partition_consumers_connect(subscriber, false, error));
    vec_each(part, &subscriber->parts)
        if (subscription_consumer_count((*part)->consumer->subscription) > 1)
            return error_set(error, ERR_NOT_ALLOWED, "The subscription has other consumers");
    timer_stop(subscriber->broker->env, &subscriber->check);
    vec_each(part, &subscriber->parts) {
        TRY(consumer_unsubscribe((*part)->consumer, false, error));
        (*part)->consumer = NULL;
        partition_consumer_forget(*part);
    }
    return OK;
}
