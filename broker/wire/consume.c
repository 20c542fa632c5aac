/* Consumers: subscribing, flow control, delivery and acknowledgement. */
#include "broker/wire/connection.h"

#include "proto/message.h"

/* A non-persistent message that cannot go is lost, so a burst may queue deeper than usual. */
#define MOST_QUEUED_RATHER_THAN_DROPPED (32 * MIB)

static bool is_held(const struct consumer *consumer)
{
    const struct connection *connection = consumer->client;
    return consumer->barrier > 0 && !store_has_passed(connection->broker->store, consumer->barrier);
}

/* Only committed entries are dispatched, so there is seldom anything to wait for. But later
 * deliveries must follow a held one through the outbox, for as long as it is there. */
static void write_delivery(struct consumer *consumer, const CommandMessage *command,
                           const struct message_prefix *prefix, struct slice message)
{
    struct connection *connection = consumer->client;
    struct frame_head head = frame_head(COMMAND_TYPE__MESSAGE, command);
    size_t before = head.size + prefix->size;
    bool held = is_held(consumer);
    uint8_t *out = held ? outbox_reserve(&connection->outbox, before + message.size)
                        : stream_reserve(connection->stream, before);
    frame_head_encode(&head, prefix->size + message.size, out);
    if (prefix->size > 0)
        memcpy(out + head.size, prefix->bytes, prefix->size);
    if (held) {
        memcpy(out + before, message.data, message.size);
        consumer->barrier = store_barrier(connection->broker->store);
    } else {
        stream_write(connection->stream, message);
    }
}

static void deliver(struct consumer *consumer, const struct delivery *delivery)
{
    struct connection *connection = consumer->client;
    connection->last_served = consumer->id;
    const struct topic *topic = topic_of(consumer->subscription);
    MessageIdData id = message_id_of(managed_ledger_position(topic_ml(topic), delivery->entry->seq),
                                     partition_index(topic));
    CommandMessage message = COMMAND_MESSAGE__INIT;
    message.consumer_id = consumer->id;
    message.message_id = &id;
    if (delivery->redelivery_count > 0)
        SET(message, redelivery_count, delivery->redelivery_count);
    if (delivery->ack_set && delivery->ack_set->unacked < delivery->entry->info.messages) {
        message.ack_set = (int64_t *)delivery->ack_set->words;
        message.n_ack_set = delivery->ack_set->word_count;
    }
    if (consumer->epoch != NO_EPOCH)
        SET(message, consumer_epoch, consumer->epoch);
    struct message_prefix prefix = {0};
    if (connection->gets_entry_metadata) {
        BrokerEntryMetadata metadata = topic_entry_metadata(topic, &delivery->entry->info);
        prefix = message_prefix_encode(&metadata);
    }
    /* A frame over the limit costs the connection. Acknowledged members may safely go again. */
    if (delivery->ack_set && (int64_t)(frame_head(COMMAND_TYPE__MESSAGE, &message).size +
                                       prefix.size + delivery->entry->data.size) >
                                 connection->broker->settings->max_message_size + FRAME_PADDING)
        message.n_ack_set = 0;
    write_delivery(consumer, &message, &prefix, delivery->entry->data);
}

static bool has_room(struct consumer *consumer)
{
    struct connection *connection = consumer->client;
    struct stream *stream = connection->stream;
    bool deeper = managed_ledger_is_blank(topic_ml(topic_of(consumer->subscription))) &&
                  stream->state == STREAM_OPEN &&
                  stream->queued_bytes < MOST_QUEUED_RATHER_THAN_DROPPED &&
                  !streams_are_overloaded(stream->env);
    if (is_held(consumer) ? outbox_is_writable(&connection->outbox)
                          : stream_is_writable(stream) || deeper)
        return true;
    list_push(&connection->stalled, &consumer->stalled);
    return false;
}

static void on_active_change(struct consumer *consumer, bool active)
{
    const struct connection *connection = consumer->client;
    if (connection->protocol_version < 12)
        return;
    CommandActiveConsumerChange change = COMMAND_ACTIVE_CONSUMER_CHANGE__INIT;
    change.consumer_id = consumer->id;
    SET(change, is_active, active);
    /* This skips the outbox, where the messages that follow would overtake it. */
    frame_write(connection->stream, COMMAND_TYPE__ACTIVE_CONSUMER_CHANGE, &change);
}

static void on_end_of_topic(struct consumer *consumer)
{
    struct connection *connection = consumer->client;
    CommandReachedEndOfTopic end = COMMAND_REACHED_END_OF_TOPIC__INIT;
    end.consumer_id = consumer->id;
    if (connection->quirks->hears_end_of_topic)
        connection_reply(connection, COMMAND_TYPE__REACHED_END_OF_TOPIC, &end);
}

static void on_disconnect(struct consumer *consumer)
{
    struct connection *connection = consumer->client;
    map_remove_id(&connection->consumers, consumer->id);
    CommandCloseConsumer close = COMMAND_CLOSE_CONSUMER__INIT;
    close.consumer_id = consumer->id;
    close.request_id = UNSOLICITED;
    connection_reply(connection, COMMAND_TYPE__CLOSE_CONSUMER, &close);
}

static const struct consumer_sink sink = {deliver, has_room, on_active_change, on_end_of_topic,
                                          on_disconnect};

enum err connection_find_consumer(struct connection *connection, uint64_t id,
                                  struct consumer **consumer, struct error *error)
{
    *consumer = map_get_id(&connection->consumers, id);
    return *consumer ? OK : error_set(error, ERR_CONSUMER_NOT_FOUND, "Consumer not found");
}

/* Where a new subscription starts. A reader's start id is inclusive: its client drops the rest. */
static int64_t start_of(struct topic *topic, const CommandSubscribe *command)
{
    struct managed_ledger *ml = topic_ml(topic);
    int64_t rollback_s = (int64_t)(command->start_message_rollback_duration_sec & INT32_MAX);
    if (rollback_s > 0)
        return topic_find_time(topic, topic_host_of(topic)->env->wall_ms - SECONDS(rollback_s));
    /* A consumer that is not durable says "latest" here, and what it means in initial_position. */
    if (!command->durable && command->start_message_id &&
        command->start_message_id->ledger_id != INT64_MAX)
        return managed_ledger_locate(ml, position_of(command->start_message_id));
    return command->initial_position == COMMAND_SUBSCRIBE__INITIAL_POSITION__Earliest
               ? 0
               : managed_ledger_committed(ml);
}

static void read_key_policy(struct connection *connection, const KeySharedMeta *meta,
                            struct consumer_options *options)
{
    struct key_range *ranges =
        arena_allocate(connection->arena, meta->n_hash_ranges * sizeof(*ranges));
    for (size_t i = 0; i < meta->n_hash_ranges; i++)
        ranges[i] =
            (struct key_range){meta->hash_ranges[i]->start, meta->hash_ranges[i]->end, NULL};
    options->by_bucket = meta->entry_bucket_dispatch;
    options->sticky = meta->key_shared_mode == KEY_SHARED_MODE__STICKY && !options->by_bucket;
    options->out_of_order = meta->allow_out_of_order_delivery;
    options->ranges = ranges;
    options->range_count = meta->n_hash_ranges;
}

static const char *name_of(const CommandSubscribe *command)
{
    return command->consumer_name ? command->consumer_name : "";
}

static enum err open_consumer(struct connection *connection, const CommandSubscribe *command,
                              struct subscription *subscription, struct error *error)
{
    struct consumer_options options = {
        .type = (enum subscription_type)command->sub_type,
        .name = name_of(command),
        .priority = (int)max(command->priority_level, 0),
        .epoch = command->has_consumer_epoch ? (int64_t)command->consumer_epoch : NO_EPOCH,
        .typed = command->schema && (int)command->schema->type > SCHEMA__TYPE__None &&
                 command->schema->type != SCHEMA__TYPE__AutoConsume,
        .read_compacted = command->read_compacted,
        .needs_whole_batches = connection->quirks->needs_whole_batches,
        .sink = &sink,
        .client = connection,
        .stream = connection->stream,
        .id = command->consumer_id,
        .description = connection_describe(connection, command->metadata, command->n_metadata),
    };
    if (command->key_shared_meta)
        read_key_policy(connection, command->key_shared_meta, &options);
    struct consumer *consumer;
    enum err err = consumer_open(subscription, &options, &consumer, error);
    description_release(options.description);
    TRY(err);
    map_put_id(&connection->consumers, command->consumer_id, consumer);
    return OK;
}

/* A closed connection lets go over several turns, and its client may be back before that. */
static bool has_departing_consumer(const struct topic *topic, const char *name)
{
    const struct subscription *subscription = topic_find_subscription(topic, name);
    if (subscription)
        subscription_each_consumer(consumer, subscription)
            if (stream_is_closed(consumer->stream))
                return true;
    return false;
}

enum err handle_subscribe(struct connection *connection, const struct frame *frame,
                          struct error *error)
{
    const CommandSubscribe *command = frame->command;
    struct topic_name name;
    connection_answer_seeks(connection);
    TRY(topic_name_parse(command->topic, connection->arena, &name, error));
    TRY(name_check_text("Subscription", command->subscription, error));
    if (strlen(command->consumer_name ?: "") > LONGEST_NAME)
        return name_check_text("Consumer", command->consumer_name, error);
    if ((unsigned)command->sub_type >= SUBSCRIPTION_TYPE_COUNT)
        return error_set(error, ERR_BAD_REQUEST, "There is no subscription type %d",
                         command->sub_type);

    /* A client that timed out asks again, and keeps the same consumer. */
    const struct consumer *known = map_get_id(&connection->consumers, command->consumer_id);
    if (known && text_equal(topic_name(topic_of(known->subscription)), name.full) &&
        text_equal(subscription_name(known->subscription), command->subscription))
        return connection_reply_success(connection, command->request_id);
    if (known)
        return error_set(error, ERR_CONSUMER_BUSY, "This consumer id is in use for %s",
                         topic_name(topic_of(known->subscription)));

    struct topic *topic;
    TRY(topic_obtain(&connection->broker->registry, &name, command->force_topic_creation, &topic,
                     error));
    TRY(schema_admit_consumer(connection, topic, command->schema, error));
    struct subscription_options options = {
        .name = command->subscription,
        .durable = command->durable,
        .start = start_of(topic, command),
        .from_start = command->initial_position == COMMAND_SUBSCRIBE__INITIAL_POSITION__Earliest,
        .consumer_id = command->consumer_id,
        .consumer_name = name_of(command),
        .consumer_address = connection->stream->peer.text,
        .type = (enum subscription_type)command->sub_type,
        .read_compacted = command->read_compacted,
        .properties =
            json_of_pairs(command->subscription_properties, command->n_subscription_properties),
    };
    struct subscription *subscription;
    enum err err = topic_subscribe(topic, &options, &subscription, error);
    if (!err)
        err = open_consumer(connection, command, subscription, error);
    if (!err)
        subscription_offer_properties(subscription, options.properties);
    if (!err && command->replicate_subscription_state &&
        connection->broker->settings->remote.replicated_subscriptions)
        subscription_set_replicated(subscription, true);
    json_decref(options.properties);
    if ((err == ERR_CONSUMER_BUSY || err == ERR_CONSUMER_ASSIGN) &&
        has_departing_consumer(topic, command->subscription))
        return connection_repeat_later(connection, error);
    return err ? err : connection_reply_success(connection, command->request_id);
}

enum err handle_flow(struct connection *connection, const struct frame *frame, struct error *error)
{
    const CommandFlow *flow = frame->command;
    struct consumer *consumer;
    TRY(connection_find_consumer(connection, flow->consumer_id, &consumer, error));
    consumer_flow(consumer, flow->message_permits);
    return OK;
}

enum err handle_ack(struct connection *connection, const struct frame *frame, struct error *error)
{
    const CommandAck *command = frame->command;
    struct consumer *consumer;
    TRY(connection_find_consumer(connection, command->consumer_id, &consumer, error));

    struct transaction *txn = NULL;
    if (command->txnid_least_bits != 0)
        TRY(connection_find_transaction(connection, TXN_ID_OF(command), &txn, error));

    /* One bad id must not cost the others their acknowledgement. */
    enum err err = OK;
    for (size_t i = 0; i < command->n_message_id; i++) {
        const MessageIdData *id = command->message_id[i];
        struct ack ack = {position_of(id), command->ack_type == COMMAND_ACK__ACK_TYPE__Cumulative,
                          id->ack_set, id->n_ack_set};
        if (consumer_renumber_ack(consumer, &ack, connection->arena, error) != OK ||
            (txn ? consumer_ack_in_txn(consumer, txn, &ack, error)
                 : consumer_ack(consumer, &ack, error)) != OK)
            err = error->code;
    }
    if (err || !command->has_request_id)
        return err;

    TRY(cursor_check_room(subscription_cursor(consumer->subscription), error));
    cursor_save_whole(subscription_cursor(consumer->subscription));
    CommandAckResponse reply = COMMAND_ACK_RESPONSE__INIT;
    reply.consumer_id = command->consumer_id;
    SET(reply, request_id, command->request_id);
    connection_reply(connection, COMMAND_TYPE__ACK_RESPONSE, &reply);
    return OK;
}

enum err handle_redeliver(struct connection *connection, const struct frame *frame,
                          struct error *error)
{
    const CommandRedeliverUnacknowledgedMessages *command = frame->command;
    struct consumer *consumer;
    TRY(connection_find_consumer(connection, command->consumer_id, &consumer, error));
    if (command->n_message_ids == 0 && !consumer_return_pending(consumer, true))
        return connection_repeat_later(connection, error);
    if (command->has_consumer_epoch)
        consumer->epoch = max(consumer->epoch, (int64_t)command->consumer_epoch);
    if (command->n_message_ids == 0)
        consumer_redeliver_all(consumer);
    for (size_t i = 0; i < command->n_message_ids; i++)
        consumer_redeliver(consumer, position_of(command->message_ids[i]));
    return OK;
}

enum err handle_close_consumer(struct connection *connection, const struct frame *frame,
                               struct error *error)
{
    const CommandCloseConsumer *close = frame->command;
    struct consumer *consumer = map_get_id(&connection->consumers, close->consumer_id);
    if (consumer && !consumer_return_pending(consumer, false))
        return connection_repeat_later(connection, error);
    if (consumer)
        consumer_close(map_remove_id(&connection->consumers, close->consumer_id));
    return connection_reply_success(connection, close->request_id);
}

enum err handle_unsubscribe(struct connection *connection, const struct frame *frame,
                            struct error *error)
{
    const CommandUnsubscribe *command = frame->command;
    struct consumer *consumer;
    TRY(connection_find_consumer(connection, command->consumer_id, &consumer, error));
    TRY(consumer_unsubscribe(consumer, command->force, error));
    map_remove_id(&connection->consumers, command->consumer_id);
    return connection_reply_success(connection, command->request_id);
}
