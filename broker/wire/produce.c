/* Producers and their sends. */
#include "broker/wire/connection.h"

#include "broker/topic/producer.h"

/* Of a frame's padding, this much stays free for the MESSAGE command that will deliver it, and for
 * the fields that a replicator adds. */
#define DELIVERY_ROOM KIB

static void throttle(const struct producer *producer)
{
    struct connection *connection = producer->client;
    connection->throttled = producer;
    stream_pause(connection->stream, PAUSE_RATE);
}

static void end_throttling(struct producer *producer)
{
    struct connection *connection = producer->client;
    if (connection->throttled != producer)
        return;
    connection->throttled = NULL;
    stream_resume(connection->stream, PAUSE_RATE);
}

static void on_appended(struct producer *producer, struct send_id id, struct position position)
{
    MessageIdData message_id = message_id_of(position, -1);
    CommandSendReceipt receipt = COMMAND_SEND_RECEIPT__INIT;
    receipt.producer_id = producer->id;
    receipt.sequence_id = id.sequence_id;
    receipt.message_id = &message_id;
    SET(receipt, highest_sequence_id, id.highest_sequence_id);
    struct connection *connection = producer->client;
    connection_reply(connection, COMMAND_TYPE__SEND_RECEIPT, &receipt);
}

/* Only a fault gives any other code. Clients then give the producer up, or send all again. */
static bool concerns_one_send(const struct error *error)
{
    return error->code == ERR_CHECKSUM ||
           server_error_of(error->code) == SERVER_ERROR__NotAllowedError;
}

static ServerError refusal_code(const struct producer *producer, const struct error *error)
{
    const struct quirks *quirks = ((const struct connection *)producer->client)->quirks;
    if (concerns_one_send(error) && quirks->refusal_is_checksum_error)
        return SERVER_ERROR__ChecksumError;
    if (concerns_one_send(error) && quirks->replicates_past_refusal && producer->source)
        return SERVER_ERROR__PersistenceError;
    return server_error_of(error->code);
}

/* Clients differ on a refused send, and none may end up storing those behind it over and over. */
static bool on_send_refused(struct producer *producer, struct send_id id, const struct error *error)
{
    struct connection *connection = producer->client;
    bool corrupt = error->code == ERR_CHECKSUM;
    CommandSendError reply = COMMAND_SEND_ERROR__INIT;
    reply.producer_id = producer->id;
    bool by_highest = !corrupt && !connection->quirks->refusal_has_send_id &&
                      id.highest_sequence_id > id.sequence_id;
    reply.sequence_id = by_highest ? id.highest_sequence_id : id.sequence_id;
    reply.error = refusal_code(producer, error);
    reply.message = (char *)error->message;
    connection_reply(connection, COMMAND_TYPE__SEND_ERROR, &reply);

    /* A replicator's send comes again, as does a corrupt one, and would pass for a duplicate if
     * others had overtaken it. */
    return concerns_one_send(error) && !connection->quirks->refusal_ends_producer &&
           !producer->source && !(corrupt && topic_policies(producer->topic)->deduplication);
}

/* A queued producer is answered twice under the same request id: not ready, and later ready. */
static void on_answer(struct producer *producer)
{
    CommandProducerSuccess reply = COMMAND_PRODUCER_SUCCESS__INIT;
    reply.request_id = producer->request_id;
    reply.producer_name = producer->name;
    SET(reply, last_sequence_id, producer_last_sequence_id(producer));
    SET(reply, producer_ready, producer_is_ready(producer));
    if (producer_exclusive_epoch(producer) != NO_EPOCH)
        SET(reply, topic_epoch, producer_exclusive_epoch(producer));
    uint8_t version[SCHEMA_VERSION_WIDTH];
    /* Java reads the version unguarded, so no version is sent as an empty one. */
    SET(reply, schema_version, schema_version_encode(producer->schema_version, version));
    connection_reply(producer->client, COMMAND_TYPE__PRODUCER_SUCCESS, &reply);
}

static struct connection *evict(struct producer *producer)
{
    struct connection *connection = producer->client;
    map_remove_id(&connection->producers, producer->id);
    if (producer->state != PRODUCER_LEAVING)
        map_put_id(&connection->evicted, producer->id, connection);
    end_throttling(producer);
    return connection;
}

static void on_refused(struct producer *producer, const struct error *error)
{
    connection_reply_error(evict(producer), producer->request_id, error);
}

static void on_disconnect(struct producer *producer)
{
    if (producer->state == PRODUCER_LEAVING) {
        connection_reply_success(evict(producer), producer->request_id);
        return;
    }
    CommandCloseProducer close = COMMAND_CLOSE_PRODUCER__INIT;
    close.producer_id = producer->id;
    close.request_id = UNSOLICITED;
    connection_reply(evict(producer), COMMAND_TYPE__CLOSE_PRODUCER, &close);
}

static const struct producer_sink sink = {on_answer,       on_refused,    on_appended,
                                          on_send_refused, on_disconnect, end_throttling};

/* A dead-letter producer names a subscription, so that what it sends is kept for somebody. */
static enum err open_initial_subscription(struct topic *topic, const char *name,
                                          struct error *error)
{
    struct subscription *subscription;
    struct subscription_options options = {name, .durable = true, .from_start = true,
                                           .start = managed_ledger_first(topic_ml(topic))};
    if (!text_given(name) || !topic_is_persistent(topic))
        return OK;
    enum err err = topic_subscribe(topic, &options, &subscription, error);
    if (err == ERR_SUBSCRIPTION_NOT_FOUND)
        return error_set(error, ERR_NOT_ALLOWED,
                         "Could not create the initial subscription due to the auto subscription "
                         "creation is not allowed. Create %s first",
                         name);
    return err;
}

/* A closed connection lets go over several turns, and its client may be back before that. */
static bool has_departing_producer(const struct topic *topic)
{
    map_each(struct producer, producer, topic_producers(topic))
        if (stream_is_closed(producer->stream))
            return true;
    return false;
}

static bool is_replicator(const CommandProducer *command)
{
    return text_after(command->producer_name ?: "", REPLICATOR_PREFIX) != NULL;
}

/* The size is announced only once, so such a replicator has to connect again. */
static bool lacks_headroom(const struct connection *connection, const CommandProducer *command)
{
    return connection->quirks->headroom == HEADROOM_ON_DEMAND && !connection->has_headroom &&
           is_replicator(command);
}

static enum err open_producer(struct connection *connection, const CommandProducer *command,
                              const struct topic_name *name, struct error *error)
{
    if ((unsigned)command->producer_access_mode > PRODUCER_ACCESS_MODE__ExclusiveWithFencing)
        return error_set(error, ERR_BAD_REQUEST, "There is no producer access mode %d",
                         command->producer_access_mode);
    if (command->initial_subscription_name && *command->initial_subscription_name)
        TRY(session_authorize_topic(connection, FOR_CONSUMER, name->full,
                                    command->initial_subscription_name, error));
    if (lacks_headroom(connection, command)) {
        connection->broker->has_java_replicator = true;
        stream_close(connection->stream);
        return OK;
    }
    struct topic *topic;
    TRY(topic_obtain(&connection->broker->registry, name, true, &topic, error));
    int64_t schema_version;
    TRY(schema_admit_producer(connection, topic, command->schema, is_replicator(command),
                              &schema_version, error));
    TRY(open_initial_subscription(topic, command->initial_subscription_name, error));

    struct producer_options options = {
        .name = command->producer_name,
        .name_is_chosen = command->user_provided_producer_name,
        .epoch = command->epoch,
        .mode = command->producer_access_mode,
        .topic_epoch =
            command->has_topic_epoch ? (int64_t)(command->topic_epoch & INT64_MAX / 2) : NO_EPOCH,
        .schema_version = schema_version,
        .encrypted = command->encrypted,
        .gives_first_id = connection->quirks->gives_first_id,
        .may_move_subscriptions =
            session_authorize_topic(connection, FOR_CONSUMER, name->full, NULL, error) == OK,
        .sink = &sink,
        .client = connection,
        .stream = connection->stream,
        .id = command->producer_id,
        .request_id = command->request_id,
        .description = connection_describe(connection, command->metadata, command->n_metadata),
    };
    struct producer *producer;
    enum err err = producer_open(topic, &options, &producer, error);
    description_release(options.description);
    if ((err == ERR_PRODUCER_BUSY || err == ERR_PRODUCER_FENCED) && has_departing_producer(topic))
        return connection_repeat_later(connection, error);
    TRY(err);
    map_remove_id(&connection->evicted, command->producer_id);
    map_put_id(&connection->producers, command->producer_id, producer);
    return OK;
}

/* A client that opens or closes a producer which is still leaving has stopped waiting for that. */
static struct producer *find_unless_leaving(struct connection *connection, uint64_t id)
{
    struct producer *producer = map_get_id(&connection->producers, id);
    if (!producer || producer->state != PRODUCER_LEAVING)
        return producer;
    producer_disconnect(producer);
    return NULL;
}

enum err handle_producer(struct connection *connection, const struct frame *frame,
                         struct error *error)
{
    const CommandProducer *command = frame->command;
    struct topic_name name;
    TRY(topic_name_parse(command->topic, connection->arena, &name, error));

    /* A client that timed out asks again, and gets the same producer. */
    struct producer *producer = find_unless_leaving(connection, command->producer_id);
    if (!producer)
        return open_producer(connection, command, &name, error);
    if (!text_equal(topic_name(producer->topic), name.full))
        return error_set(error, ERR_PRODUCER_BUSY, "This producer id is in use for %s",
                         topic_name(producer->topic));
    producer->request_id = command->request_id;
    if (producer_is_ready(producer) || producer->mode == PRODUCER_ACCESS_MODE__WaitForExclusive)
        on_answer(producer);
    return OK;
}

/* `*id` is 0 outside a transaction. A send in one that is not open gets -1, and goes nowhere. */
static enum err transaction_of(struct connection *connection, const CommandSend *send, int64_t *id,
                               struct error *error)
{
    struct transaction *txn;
    *id = 0;
    if (send->txnid_least_bits == 0)
        return OK;
    enum err err = connection_find_transaction(connection, TXN_ID_OF(send), &txn, error);
    *id = err ? -1 : txn->id;
    return err == ERR_FORBIDDEN ? (error->code = ERR_NOT_ALLOWED) : OK;
}

/* Pulsar's replicator matches receipts by source position, and those of markers by a mark. */
static struct send_id receipt_id(const struct producer *producer, const CommandSend *send,
                                 const MessageMetadata *metadata)
{
    if (!producer->source || !((const struct connection *)producer->client)->by_source_position ||
        !topic_is_persistent(producer->topic))
        return (struct send_id){send->sequence_id, send->highest_sequence_id};
    if (metadata->has_marker_type)
        return (struct send_id){send->sequence_id, INT64_MIN};
    struct position source = message_source_position(metadata);
    return (struct send_id){source.ledger_id, source.entry_id};
}

/* The C++ client discards a compressed payload that exceeds what it has been announced, and
 * Pulsar's Java consumers discard any. What another cluster has confirmed is taken if it can be
 * delivered. */
static bool is_too_large(const struct producer *producer, const struct message *message,
                         int64_t largest)
{
    const MessageMetadata *metadata = message->metadata;
    if ((!producer->source || metadata->compression != COMPRESSION_TYPE__NONE) &&
        metadata->num_chunks_from_msg <= 1 && (int64_t)message->payload.size > largest)
        return true;
    return (int64_t)message->sealed.size >
           largest + FRAME_PADDING - (producer->source ? DELIVERY_ROOM / 2 : DELIVERY_ROOM);
}

static enum err publish(struct producer *producer, const CommandSend *send,
                        const struct message *message, struct error *error)
{
    struct connection *connection = producer->client;
    int64_t largest = connection->broker->settings->max_message_size;
    if (is_too_large(producer, message, largest))
        return error_set(error, ERR_TOO_LARGE, "Exceed maximum message size of %" PRId64 " bytes",
                         largest);
    /* Such a message passes for another cluster's, and is copied to none. */
    if (message->metadata->replicated_from && !producer->source &&
        session_authorize_topic(connection, FOR_ADMIN, topic_name(producer->topic), NULL, error) !=
            OK)
        return error_set(error, ERR_NOT_ALLOWED, "Only a replicator may set replicated_from");
    int64_t txn;
    TRY(transaction_of(connection, send, &txn, error));
    return producer_send(producer, receipt_id(producer, send, message->metadata), txn, message,
                         error);
}

enum err handle_send(struct connection *connection, const struct frame *frame, struct error *error)
{
    const CommandSend *send = frame->command;
    struct producer *producer = map_get_id(&connection->producers, send->producer_id);
    if (producer ? !producer_is_ready(producer)
                 : map_get_id(&connection->evicted, send->producer_id) != NULL)
        return OK; /* it will be sent again */
    if (!producer)
        return error_set(error, ERR_BAD_REQUEST,
                         "SEND names producer %" PRIu64 ", which is not open", send->producer_id);

    producer_prefetch(producer);
    struct message message;
    enum err err = message_parse(frame->message, connection->arena, &message, error);
    if (err && err != ERR_CHECKSUM)
        return err;
    if (err || publish(producer, send, &message, error) != OK)
        producer_refuse_send(producer,
                             (struct send_id){send->sequence_id, send->highest_sequence_id}, error);
    producer = map_get_id(&connection->producers, send->producer_id); /* unless it was evicted */
    if (producer && producer_is_far_ahead(producer))
        throttle(producer);
    outbox_keep_pace_with_disk(&connection->outbox);
    return OK;
}

static struct producer *sender_of(struct connection *connection, struct slice start)
{
    struct frame frame;
    bool is_send = frame_peek(start, connection->arena, &frame) && frame.type == COMMAND_TYPE__SEND;
    struct producer *producer =
        is_send
            ? map_get_id(&connection->producers, ((const CommandSend *)frame.command)->producer_id)
            : NULL;
    arena_reset(connection->arena);
    return producer && producer_is_ready(producer) ? producer : NULL;
}

void pace_large_frame(struct connection *connection, struct slice start)
{
    struct stream *stream = connection->stream;
    outbox_keep_pace_with_disk(&connection->outbox);
    /* Once a frame has its buffer, nothing is saved by leaving the rest unread. */
    if (start.owner && start.owner->capacity > 2 * INPUT_SMALL)
        return;
    struct producer *producer = sender_of(connection, start);
    if (producer && !producer_expect_send(producer, stream->expected)) {
        stream_expect(stream, 0);
        throttle(producer);
    }
}

enum err handle_close_producer(struct connection *connection, const struct frame *frame,
                               UNUSED struct error *error)
{
    const CommandCloseProducer *close = frame->command;
    map_remove_id(&connection->evicted, close->producer_id);
    struct producer *producer = find_unless_leaving(connection, close->producer_id);
    if (!producer)
        return connection_reply_success(connection, close->request_id);
    producer->request_id = close->request_id;
    producer_leave(producer);
    return OK;
}
