/* The simulator's Pulsar clients. */
#include "tests/support/sim.h"

#include "broker/wire/connection.h"
#include "proto/batch.h"
#include "proto/compression.h"
#include "proto/properties.h"

#define ONLY_ID 7

/* A real batch reads as those of its members that a client would pass on, joined by "+". */
static struct short_text text_of(const CommandMessage *command, const struct message *message,
                                 struct arena *arena)
{
    if (!text_equal(message->metadata->producer_name, "batcher"))
        return text_short("%.*s", (int)min(message->payload.size, 60), message->payload.data);
    struct error error;
    struct slice rest = message->payload;
    struct short_text text = {0};
    cr_assert(message->metadata->n_encryption_keys > 0 ||
                  message_plain_payload(message, arena, &rest, &error) == OK,
              "%s", error.message);
    for (int i = 0; i < message->metadata->num_messages_in_batch; i++) {
        struct batch_member member;
        cr_assert(batch_take(&rest, arena, &member, &error) == OK, "%s", error.message);
        if (command->n_ack_set == 0 || command->ack_set[0] >> i & 1)
            text = text_short("%s%s%.*s", text.text, *text.text ? "+" : "",
                              (int)member.payload.size, member.payload.data);
    }
    return text;
}

static enum err receive(struct peer *peer, const struct frame *frame, struct error *error)
{
    const CommandMessage *command = frame->command;
    struct message message;
    TRY(message_parse(frame->message, &peer->client->arena, &message, error));
    const ProtobufCBinaryData *key = &message.metadata->partition_key;
    vec_push(&peer->inbox,
             (struct received){
                 .position = position_of(command->message_id),
                 .text = text_of(command, &message, &peer->client->arena),
                 .key = text_short("%.*s", (int)key->len, key->len ? (char *)key->data : ""),
                 .size = frame->message.size,
                 .messages = message.metadata->num_messages_in_batch,
                 .chunk = message.metadata->chunk_id + message.metadata->has_chunk_id,
                 .chunks = message.metadata->num_chunks_from_msg,
                 .uuid = text_short("%s", message.metadata->uuid ?: ""),
                 .redelivery_count = command->redelivery_count,
                 .ack_set = command->n_ack_set > 0 ? command->ack_set[0] : -1,
                 .epoch = command->has_consumer_epoch ? (int64_t)command->consumer_epoch : -1,
                 .entry_metadata = message_prefix_parse(frame->message),
             });
    return OK;
}

static void note_producer_success(struct peer *peer, const struct frame *frame)
{
    if (frame->type != COMMAND_TYPE__PRODUCER_SUCCESS)
        return;
    const CommandProducerSuccess *success = frame->command;
    peer->ready = success->producer_ready;
    peer->last_sequence_id = success->last_sequence_id;
    if (success->has_topic_epoch)
        peer->topic_epoch = success->topic_epoch;
}

/* The small client does not know the coordinator's replies. Those two have the same layout. */
static void note_txn_reply(struct peer *peer, const struct frame *frame)
{
    if (frame->type != COMMAND_TYPE__NEW_TXN_RESPONSE &&
        frame->type != COMMAND_TYPE__END_TXN_RESPONSE)
        return;
    const CommandNewTxnResponse *reply = frame->command;
    peer->answered = true;
    peer->begun = reply->txnid_least_bits;
    if (reply->has_error)
        error_format(&peer->refusal, ERR_INVALID, "%s: %s", server_error_name(reply->error),
                     reply->message);
}

static void append_id(struct short_text *list, const char *before, uint64_t id, const char *after)
{
    *list =
        text_short("%s%s%s%" PRIu64 "%s", list->text, *list->text ? " " : "", before, id, after);
}

static void note_layout(struct peer *peer, const CommandScalableTopicUpdate *update)
{
    peer->layout = (struct short_text){0};
    if (!update->dag)
        error_format(&peer->refusal, ERR_INVALID, "%s: %s", server_error_name(update->error),
                     update->message);
    for (size_t i = 0; update->dag && i < update->dag->n_segments; i++) {
        bool sealed = update->dag->segments[i]->state == SEGMENT_INFO__STATE__SEALED;
        append_id(&peer->layout, sealed ? "(" : "", update->dag->segments[i]->segment_id,
                  sealed ? ")" : "");
    }
}

static void note_assignment(struct peer *peer, const ConsumerAssignment *assignment)
{
    peer->assignment = (struct short_text){0};
    for (size_t i = 0; assignment && i < assignment->n_segments; i++)
        append_id(&peer->assignment, "", assignment->segments[i]->segment_id,
                  assignment->segments[i]->n_bucket_ranges > 0 ? "*" : "");
}

static void note_scalable_topics(struct peer *peer, const CommandWatchScalableTopicsUpdate *update)
{
    for (size_t i = 0; update->snapshot && i < update->snapshot->n_topics; i++)
        json_put(peer->scalable_topics, update->snapshot->topics[i], json_true());
    for (size_t i = 0; update->diff && i < update->diff->n_added; i++)
        json_put(peer->scalable_topics, update->diff->added[i], json_true());
    for (size_t i = 0; update->diff && i < update->diff->n_removed; i++)
        json_object_del(peer->scalable_topics, update->diff->removed[i]);
}

static void note_scalable(struct peer *peer, const struct frame *frame)
{
    if (frame->type == COMMAND_TYPE__SCALABLE_TOPIC_UPDATE)
        note_layout(peer, frame->command);
    if (frame->type == COMMAND_TYPE__SCALABLE_TOPIC_ASSIGNMENT_UPDATE)
        note_assignment(peer,
                        ((const CommandScalableTopicAssignmentUpdate *)frame->command)->assignment);
    if (frame->type == COMMAND_TYPE__WATCH_SCALABLE_TOPICS_UPDATE)
        note_scalable_topics(peer, frame->command);
    if (frame->type != COMMAND_TYPE__SCALABLE_TOPIC_SUBSCRIBE_RESPONSE)
        return;
    const CommandScalableTopicSubscribeResponse *reply = frame->command;
    peer->answered = true;
    note_assignment(peer, reply->assignment);
    if (reply->has_error)
        error_format(&peer->refusal, ERR_INVALID, "%s: %s", server_error_name(reply->error),
                     reply->message);
}

static enum err on_frame(void *owner, const struct frame *frame, struct error *error)
{
    struct peer *peer = owner;
    if (frame->type == COMMAND_TYPE__MESSAGE)
        cr_assert(receive(peer, frame, error) == OK, "%s", error->message);
    if (frame->type == COMMAND_TYPE__SEND_RECEIPT) {
        const CommandSendReceipt *receipt = frame->command;
        cr_assert(peer->receipts.count == 0 || receipt->sequence_id >= peer->receipted_id);
        peer->receipted_id = receipt->sequence_id;
        vec_push(&peer->receipts, position_of(receipt->message_id));
    }
    note_producer_success(peer, frame);
    note_txn_reply(peer, frame);
    note_scalable(peer, frame);
    if (frame->type == COMMAND_TYPE__ERROR)
        error_format(&peer->refusal, ERR_INVALID, "%s",
                     server_error_name(((const CommandError *)frame->command)->error));
    if (frame->type == COMMAND_TYPE__SEND_ERROR)
        peer->send_error = ((const CommandSendError *)frame->command)->error;
    if (frame->type == COMMAND_TYPE__ACTIVE_CONSUMER_CHANGE)
        peer->active = ((const CommandActiveConsumerChange *)frame->command)->is_active;
    if (frame->type == COMMAND_TYPE__CLOSE_PRODUCER || frame->type == COMMAND_TYPE__CLOSE_CONSUMER)
        peer->evicted = true;
    return OK;
}

static void on_closed(void *owner, UNUSED const char *reason)
{
    struct peer *peer = owner;
    peer->client = NULL;
}

struct peer *sim_connect(struct sim *sim)
{
    static const struct client_handler handler = {.on_frame = on_frame, .on_closed = on_closed};
    struct peer *peer = NEW(struct peer);
    peer->sim = sim;
    peer->topic_epoch = -1;
    peer->client = client_open(world_dial(&sim->world, sim_accept, sim->broker),
                               (struct client_login){0}, &handler, peer);
    vec_push(&sim->peers, peer);
    sim_settle(sim);
    return peer;
}

void peer_drop(struct peer *peer)
{
    stream_close(peer->client->stream);
    sim_settle(peer->sim);
}

static void on_reply(void *context, const struct frame *reply, const char *refusal)
{
    struct peer *peer = context;
    peer->answered = true;
    note_producer_success(peer, reply);
    note_scalable(peer, reply);
    if (refusal)
        error_format(&peer->refusal, ERR_INVALID, "%s", refusal);

    if (reply->type == COMMAND_TYPE__GET_LAST_MESSAGE_ID_RESPONSE) {
        const CommandGetLastMessageIdResponse *last = reply->command;
        peer->last_id = position_of(last->last_message_id);
        peer->last_batch_index = last->last_message_id->batch_index;
        peer->mark_delete = position_of(last->consumer_mark_delete_position);
    }
}

static void tell(struct peer *peer, CommandType type, const void *command)
{
    frame_write(peer->client->stream, type, command);
    sim_settle(peer->sim);
}

bool peer_ask_with_id(struct peer *peer, CommandType type, const void *command,
                      uint64_t *request_id)
{
    peer->answered = false;
    peer->refusal = (struct error){0};
    *request_id = client_request(peer->client, on_reply, peer);
    tell(peer, type, command);
    return peer->answered && !peer->refusal.code;
}

void client_send(struct client *client, uint64_t producer_id, const MessageMetadata *metadata,
                 struct slice payload)
{
    CommandSend send = COMMAND_SEND__INIT;
    send.producer_id = producer_id;
    send.sequence_id = metadata->sequence_id;
    if (metadata->has_num_messages_in_batch)
        SET(send, num_messages, metadata->num_messages_in_batch);
    if (metadata->has_highest_sequence_id)
        SET(send, highest_sequence_id, metadata->highest_sequence_id);

    frame_write_parts(client->stream, COMMAND_TYPE__SEND, &send, metadata, payload);
}

void client_flow(struct client *client, uint64_t consumer_id, uint32_t permits)
{
    CommandFlow flow = COMMAND_FLOW__INIT;
    flow.consumer_id = consumer_id;
    flow.message_permits = permits;
    frame_write(client->stream, COMMAND_TYPE__FLOW, &flow);
}

/* Producing */

bool peer_produce(struct peer *peer, const char *topic)
{
    CommandProducer command = COMMAND_PRODUCER__INIT;
    command.topic = (char *)topic;
    command.producer_id = ONLY_ID;
    peer->evicted = false;
    peer->sent = peer->receipts.count;
    command.producer_name = (char *)peer->name;
    SET(command, producer_access_mode, peer->mode);
    if (peer->topic_epoch >= 0)
        SET(command, topic_epoch, peer->topic_epoch);
    return peer_ask(peer, PRODUCER, &command);
}

struct peer *sim_producer(struct sim *sim, const char *topic)
{
    struct peer *peer = sim_connect(sim);
    cr_assert(peer_produce(peer, topic), "%s", peer->refusal.message);
    return peer;
}

static void send_payload(struct peer *peer, const MessageMetadata *metadata, struct slice payload)
{
    CommandSend send = COMMAND_SEND__INIT;
    send.producer_id = ONLY_ID;
    send.sequence_id = metadata->sequence_id;
    SET(send, num_messages, metadata->num_messages_in_batch);
    if (peer->txn)
        SET(send, txnid_least_bits, peer->txn);
    struct slice message = message_encode(metadata, payload);
    frame_write_message(peer->client->stream, COMMAND_TYPE__SEND, &send, message);
    slice_release(message);
}

/* Each member has its text as the property "color" too, up to any "#". */
static void send_batch(struct peer *peer, MessageMetadata *metadata, struct sending sending)
{
    struct batch batch = {0};
    for (const char *word = sending.members; *word; word += *word == ' ') {
        size_t size = strcspn(word, " ");
        size_t key_size = strcspn(word, "= ");
        size_t from = key_size < size ? key_size + 1 : 0;
        struct short_text text = text_short("%.*s", (int)(size - from), word + from);
        Property color = PROPERTY__INIT;
        color.key = bytes_of_text("color");
        color.value = (ProtobufCBinaryData){strcspn(text.text, "#"), (uint8_t *)text.text};
        SingleMessageMetadata member = SINGLE_MESSAGE_METADATA__INIT;
        member.payload_size = (int32_t)(size - from);
        member.properties = &(Property *){&color};
        member.n_properties = 1;
        if (sending.ids)
            SET(member, sequence_id, sending.ids[batch.count]);
        if (from > 0)
            SET(member, partition_key, ((ProtobufCBinaryData){key_size, (uint8_t *)word}));
        memcpy(batch_add(&batch, &member), word + from, size - from);
        word += size;
    }
    metadata->producer_name = "batcher";
    SET(*metadata, num_messages_in_batch, batch.count);
    SET(*metadata, uncompressed_size, batch.size);
    SET(*metadata, compression, sending.compression);
    EncryptionKeys key = ENCRYPTION_KEYS__INIT;
    key.key = "key";
    metadata->encryption_keys = &(EncryptionKeys *){&key};
    metadata->n_encryption_keys = sending.encrypted;
    if (sending.ids)
        metadata->sequence_id = sending.ids[0];
    struct arena arena = {0};
    struct slice plain = batch_finish(&batch);
    send_payload(peer, metadata, compression_encode(sending.compression, plain, &arena));
    slice_release(plain);
    arena_free(&arena);
}

void peer_send_message(struct peer *peer, struct sending sending)
{
    MessageMetadata metadata = MESSAGE_METADATA__INIT;
    metadata.producer_name = "p";
    metadata.sequence_id = peer->sequence_id;
    peer->sequence_id += sending.chunk == sending.chunks;
    peer->sent++;
    metadata.replicated_from = (char *)sending.replicated_from;
    if (sending.delay_ms)
        SET(metadata, deliver_at_time, peer->sim->world.env.wall_ms + sending.delay_ms);
    struct short_text uuid;
    if (sending.chunks) {
        uuid = text_short("%s-%" PRIu64, peer->name ?: "p", metadata.sequence_id);
        metadata.uuid = uuid.text;
        SET(metadata, chunk_id, sending.chunk - 1);
        SET(metadata, num_chunks_from_msg, sending.chunks);
    }
    metadata.publish_time = sending.publish_ms ? sending.publish_ms : peer->sim->world.env.wall_ms;
    if (sending.messages > 0)
        SET(metadata, num_messages_in_batch, sending.messages);
    if (sending.key)
        SET(metadata, partition_key,
            ((ProtobufCBinaryData){strlen(sending.key), (uint8_t *)sending.key}));

    Property color = PROPERTY__INIT;
    color.key = bytes_of_text("color");
    color.value = bytes_of_text(sending.color ?: "");
    metadata.properties = &(Property *){&color};
    metadata.n_properties = sending.color != NULL;
    if (sending.members) {
        send_batch(peer, &metadata, sending);
        return;
    }

    size_t length = strlen(sending.text);
    size_t size = max(length, sending.size);
    uint8_t *payload = allocate(size + 1);
    for (size_t i = length; i < size; i++)
        payload[i] = i * 31 + metadata.sequence_id;
    memcpy(payload, sending.text, length + 1);
    send_payload(peer, &metadata, slice_of(payload, size));
    free(payload);
}

static void await_receipts(struct peer *peer)
{
    sim_settle(peer->sim);
    expect_int(peer->receipts.count, peer->sent);
}

void peer_publish(struct peer *peer, const char *words)
{
    for (; *words; words += *words == ' ') {
        struct short_text word = text_short("%.*s", (int)strcspn(words, " "), words);
        peer_send(peer, word.text);
        words += strlen(word.text);
    }
    await_receipts(peer);
}

void sim_publish(struct sim *sim, const char *topic, const char *words)
{
    struct peer *peer = sim_producer(sim, topic);
    peer_publish(peer, words);
    peer_drop(peer);
}

void sim_fill(struct sim *sim, const char *topic, int64_t count, size_t size)
{
    struct peer *peer = sim_producer(sim, topic);
    for (int64_t i = 0; i < count; i++) {
        peer_send(peer, text_short("%" PRId64, i).text, .size = size);
        if (peer->client->stream->queued_bytes > MIB)
            sim_settle(sim);
    }
    await_receipts(peer);
    peer_drop(peer);
}

/* Consuming */

bool peer_subscribe_with(struct peer *peer, struct subscribing subscribing)
{
    CommandSubscribe command = COMMAND_SUBSCRIBE__INIT;
    command.topic = (char *)subscribing.topic;
    command.subscription = (char *)subscribing.subscription;
    command.consumer_name = (char *)subscribing.name;
    command.consumer_id = ONLY_ID;
    command.sub_type = (CommandSubscribe__SubType)subscribing.type;
    SET(command, priority_level, subscribing.priority);
    SET(command, durable, !subscribing.reader);
    if (!subscribing.latest)
        SET(command, initial_position, COMMAND_SUBSCRIBE__INITIAL_POSITION__Earliest);

    SET(command, read_compacted, subscribing.compacted);
    KeyValue property = KEY_VALUE__INIT;
    property.key = (char *)subscribing.property;
    property.value = (char *)subscribing.value;
    command.subscription_properties = &(KeyValue *){&property};
    command.n_subscription_properties = subscribing.property != NULL;

    MessageIdData start;
    if (subscribing.start) {
        start = message_id_of(*subscribing.start, -1);
        command.start_message_id = &start;
    }
    IntRange range = INT_RANGE__INIT;
    IntRange *ranges = &range;
    KeySharedMeta meta = KEY_SHARED_META__INIT;
    if (subscribing.range) {
        range.start = subscribing.range->first;
        range.end = subscribing.range->last;
        meta.key_shared_mode = KEY_SHARED_MODE__STICKY;
        meta.hash_ranges = &ranges;
        meta.n_hash_ranges = 1;
        command.key_shared_meta = &meta;
    }

    peer->evicted = false;
    bool subscribed = peer_ask(peer, SUBSCRIBE, &command);
    if (!peer->refusal.code && subscribing.permits >= 0)
        peer_flow(peer, subscribing.permits ? subscribing.permits : 1000);
    return subscribed;
}

struct peer *sim_consumer_with(struct sim *sim, struct subscribing subscribing)
{
    struct peer *peer = sim_connect(sim);
    cr_assert(peer_subscribe_with(peer, subscribing), "%s", peer->refusal.message);
    return peer;
}

void peer_flow(struct peer *peer, uint32_t permits)
{
    client_flow(peer->client, ONLY_ID, permits);
    sim_settle(peer->sim);
}

void peer_ack_with(struct peer *peer, struct acking acking)
{
    MessageIdData id = message_id_of(acking.position, -1);
    id.ack_set = &acking.ack_set;
    id.n_ack_set = acking.ack_set != 0;
    MessageIdData *ids = &id;
    CommandAck ack = COMMAND_ACK__INIT;
    ack.consumer_id = ONLY_ID;
    ack.ack_type = acking.cumulative;
    ack.message_id = &ids;
    ack.n_message_id = 1;
    ack.has_request_id = acking.receipt || peer->txn;
    if (peer->txn)
        SET(ack, txnid_least_bits, peer->txn);
    if (ack.has_request_id)
        peer_ask(peer, ACK, &ack);
    else
        tell(peer, COMMAND_TYPE__ACK, &ack);
}

void peer_ack_all(struct peer *peer)
{
    for (size_t i = 0, count = peer->inbox.count; i < count; i++)
        peer_ack(peer, peer_id(peer, i));
}

void peer_nack(struct peer *peer, const struct position *position)
{
    MessageIdData id = message_id_of(position ? *position : (struct position){0}, -1);
    MessageIdData *ids = &id;
    CommandRedeliverUnacknowledgedMessages command =
        COMMAND_REDELIVER_UNACKNOWLEDGED_MESSAGES__INIT;
    command.consumer_id = ONLY_ID;
    command.message_ids = &ids;
    command.n_message_ids = position != NULL;
    tell(peer, COMMAND_TYPE__REDELIVER_UNACKNOWLEDGED_MESSAGES, &command);
}

static void seek(struct peer *peer, CommandSeek *command)
{
    command->consumer_id = ONLY_ID;
    cr_assert(peer_ask(peer, SEEK, command), "%s", peer->refusal.message);
    cr_assert(peer->evicted);
}

void peer_seek(struct peer *peer, struct position position)
{
    MessageIdData id = message_id_of(position, -1);
    CommandSeek command = COMMAND_SEEK__INIT;
    command.message_id = &id;
    seek(peer, &command);
}

void peer_seek_time(struct peer *peer, int64_t wall_ms)
{
    CommandSeek command = COMMAND_SEEK__INIT;
    SET(command, message_publish_time, wall_ms);
    seek(peer, &command);
}

void peer_ask_last_id(struct peer *peer)
{
    CommandGetLastMessageId command = COMMAND_GET_LAST_MESSAGE_ID__INIT;
    command.consumer_id = ONLY_ID;
    cr_assert(peer_ask(peer, GET_LAST_MESSAGE_ID, &command), "%s", peer->refusal.message);
}

uint64_t peer_begin(struct peer *peer, int64_t timeout_ms)
{
    CommandNewTxn command = COMMAND_NEW_TXN__INIT;
    SET(command, txn_ttl_millis, timeout_ms);
    cr_assert(peer_ask(peer, NEW_TXN, &command), "%s", peer->refusal.message);
    return peer->txn = peer->begun;
}

bool peer_end(struct peer *peer, uint64_t txn, TxnAction action)
{
    CommandEndTxn command = COMMAND_END_TXN__INIT;
    SET(command, txnid_least_bits, txn);
    SET(command, txn_action, action);
    peer->txn = 0;
    return peer_ask(peer, END_TXN, &command);
}

struct position peer_id(const struct peer *peer, size_t index)
{
    cr_assert(index < peer->inbox.count, "Only %zu messages have come", peer->inbox.count);
    return peer->inbox.items[index].position;
}

const char *peer_take(struct peer *peer)
{
    static char words[4096];
    sim_settle(peer->sim);
    size_t size = 0;
    words[0] = '\0';
    for (; peer->taken < peer->inbox.count; peer->taken++)
        if (size < sizeof(words))
            size += snprintf(words + size, sizeof(words) - size, "%s%s", size ? " " : "",
                             peer->inbox.items[peer->taken].text.text);
    return words;
}

/* Scalable topics */

bool peer_watch_layout(struct peer *peer, const char *topic)
{
    CommandScalableTopicLookup lookup = COMMAND_SCALABLE_TOPIC_LOOKUP__INIT;
    lookup.session_id = ONLY_ID;
    lookup.topic = (char *)topic;
    peer->refusal = (struct error){0};
    tell(peer, COMMAND_TYPE__SCALABLE_TOPIC_LOOKUP, &lookup);
    return *peer->layout.text;
}

bool peer_join(struct peer *peer, const char *topic, const char *name, bool checkpoint)
{
    CommandScalableTopicSubscribe command = COMMAND_SCALABLE_TOPIC_SUBSCRIBE__INIT;
    command.topic = (char *)topic;
    command.subscription = "s";
    command.consumer_name = (char *)name;
    command.consumer_id = ONLY_ID;
    command.consumer_type = checkpoint;
    return peer_ask(peer, SCALABLE_TOPIC_SUBSCRIBE, &command);
}

void peer_leave(struct peer *peer)
{
    CommandScalableTopicUnsubscribe command = COMMAND_SCALABLE_TOPIC_UNSUBSCRIBE__INIT;
    command.consumer_id = ONLY_ID;
    cr_assert(peer_ask(peer, SCALABLE_TOPIC_UNSUBSCRIBE, &command));
}

void peer_watch_scalable_topics(struct peer *peer, const char *property, const char *value)
{
    KeyValue filter = KEY_VALUE__INIT;
    filter.key = (char *)property;
    filter.value = (char *)value;
    CommandWatchScalableTopics watch = COMMAND_WATCH_SCALABLE_TOPICS__INIT;
    watch.watch_id = ONLY_ID;
    watch.namespace_ = "public/default";
    watch.property_filters = &(KeyValue *){&filter};
    watch.n_property_filters = property != NULL;
    peer->scalable_topics = json_object();
    tell(peer, COMMAND_TYPE__WATCH_SCALABLE_TOPICS, &watch);
}
