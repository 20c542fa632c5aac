#include "proto/client/producer.h"

#include "proto/compression.h"
#include "proto/message_id.h"

/* The broker may have announced some of its padding, and needs some to deliver. */
#define USABLE_PADDING (FRAME_PADDING - 3 * KIB / 2)

/* Metadata without a key or properties is smaller than this. */
#define PLAIN_HEAD_SIZE KIB

/* Opening and receipts */

static enum err take_receipt(struct client_producer *producer, const CommandSendReceipt *receipt,
                             struct error *error)
{
    /* A replicator's receipts may carry positions in place of sequence ids. */
    if (producer->options.replicator) {
        producer->handler->on_confirmed(producer, 1);
        return OK;
    }
    int64_t first = producer->awaited_sequence_id;
    int64_t last = max((int64_t)receipt->sequence_id, (int64_t)receipt->highest_sequence_id);
    if (receipt->sequence_id != (uint64_t)first ||
        last >= producer->next_sequence_id - producer->batch.count)
        return error_set(error, ERR_INVALID, "a receipt came out of order");
    if (producer->chunked.count > 0 && producer->chunked.items[0].sequence_id <= last) {
        if (--producer->chunked.items[0].chunks_left > 0)
            return OK;
        vec_remove(&producer->chunked, 0, 1);
    }
    producer->awaited_sequence_id = last + 1;
    producer->confirmed =
        receipt->message_id ? position_of(receipt->message_id) : (struct position){-1, -1};
    producer->handler->on_confirmed(producer, last + 1 - first);
    return OK;
}

static enum err on_frame(struct client_endpoint *endpoint, const struct frame *frame,
                         struct error *error)
{
    struct client_producer *producer = container_of(endpoint, struct client_producer, endpoint);
    if (frame->type == COMMAND_TYPE__SEND_RECEIPT)
        return take_receipt(producer, frame->command, error);
    bool refused = frame->type == COMMAND_TYPE__SEND_ERROR;
    return producer->handler->on_failed(producer, refused ? frame->command : NULL, error);
}

static void on_opened(void *context, const struct frame *reply, const char *refusal)
{
    struct client_producer *producer = context;
    if (!refusal && !producer->options.replicator) {
        const CommandProducerSuccess *success = reply->command;
        producer->name = text_copy(success->producer_name);
        if (producer->options.schema && success->schema_version.len > 0)
            producer->schema_version = slice_keep(slice_of_binary(success->schema_version));
        /* Under deduplication, a name that has been used before carries on where it stopped. */
        if (success->last_sequence_id >= 0 && success->last_sequence_id < INT64_MAX / 2)
            producer->next_sequence_id = success->last_sequence_id + 1;
        producer->awaited_sequence_id = producer->next_sequence_id;
    }
    producer->handler->on_opened(producer, reply, refusal);
}

void client_producer_open(struct client_producer *producer, struct client *client,
                          const struct client_producer_options *options,
                          const struct client_producer_handler *handler)
{
    *producer = (struct client_producer){
        .endpoint.on_frame = on_frame, .handler = handler, .options = *options};
    client_join(client, &producer->endpoint);
    CommandProducer command = COMMAND_PRODUCER__INIT;
    command.topic = (char *)options->topic;
    command.producer_id = producer->endpoint.id;
    command.producer_name = (char *)options->name;
    command.schema = options->schema;
    SET(command, producer_access_mode, options->access_mode);
    SET(command, encrypted, options->encrypted);
    /* A broker lets a later epoch take over a name only if no user has chosen that name. */
    SET(command, user_provided_producer_name, options->name && !options->replicator);
    if (options->replicator)
        SET(command, epoch, client->stream->env->wall_ms);
    producer->open_request = client_ask(client, COMMAND_TYPE__PRODUCER, &command,
                                        COMMAND_TYPE__PRODUCER_SUCCESS, on_opened, producer);
}

void client_producer_close(struct client_producer *producer)
{
    struct client *client = producer->endpoint.client;
    if (client) {
        CommandCloseProducer close = COMMAND_CLOSE_PRODUCER__INIT;
        close.producer_id = producer->endpoint.id;
        client_cancel(client, producer->open_request);
        client_ask(client, COMMAND_TYPE__CLOSE_PRODUCER, &close, COMMAND_TYPE__SUCCESS, NULL, NULL);
    }
    client_leave(&producer->endpoint);
    slice_release(batch_finish(&producer->batch));
    vec_free(&producer->batch_key);
    slice_release(producer->schema_version);
    vec_free(&producer->chunked);
    free(producer->name);
    *producer = (struct client_producer){0};
}

/* Entries */

static void write_send(const struct client_producer *producer, int64_t sequence_id,
                       const MessageMetadata *metadata, struct slice payload)
{
    CommandSend send = COMMAND_SEND__INIT;
    send.producer_id = producer->endpoint.id;
    send.sequence_id = sequence_id;
    if (metadata->has_num_messages_in_batch)
        SET(send, num_messages, metadata->num_messages_in_batch);
    if (metadata->has_highest_sequence_id && !producer->options.replicator)
        SET(send, highest_sequence_id, metadata->highest_sequence_id);
    send.has_is_chunk = send.is_chunk = metadata->num_chunks_from_msg > 1;
    send.has_marker = send.marker = metadata->has_marker_type;
    frame_write_parts(producer->endpoint.client->stream, COMMAND_TYPE__SEND, &send, metadata,
                      payload);
}

/* Pulsar would take a whole message that is a little too large, and its consumers discard it. */
static bool fits(const MessageMetadata *metadata, struct slice payload, int64_t largest)
{
    return (int64_t)(message_head_size(metadata) + payload.size) <= largest + USABLE_PADDING &&
           ((int64_t)payload.size <= largest || metadata->num_chunks_from_msg > 1);
}

bool client_producer_relay(struct client_producer *producer, const MessageMetadata *metadata,
                           struct slice payload)
{
    if (!fits(metadata, payload, producer->endpoint.client->max_message_size))
        return false;
    write_send(producer, producer->next_sequence_id++, metadata, payload);
    return true;
}

/* Completes an entry's metadata, and returns its payload compressed into the client's scratch. */
static struct slice stamp(const struct client_producer *producer, int64_t sequence_id,
                          MessageMetadata *metadata, struct slice payload)
{
    struct client *client = producer->endpoint.client;
    metadata->producer_name = producer->name;
    metadata->sequence_id = sequence_id;
    metadata->publish_time = client->stream->env->wall_ms;
    SET(*metadata, uncompressed_size, payload.size);
    if (producer->schema_version.size > 0)
        SET(*metadata, schema_version, binary_of(producer->schema_version));
    if (producer->options.compression == COMPRESSION_TYPE__NONE)
        return payload;
    SET(*metadata, compression, producer->options.compression);
    arena_reset(&client->scratch);
    return compression_encode(metadata->compression, payload, &client->scratch);
}

/* Returns false if the metadata leaves no room for a chunk. */
static bool send_chunks(struct client_producer *producer, MessageMetadata metadata,
                        struct slice payload)
{
    int64_t size = (int64_t)payload.size, sequence_id = producer->next_sequence_id;
    metadata.uuid = text_format("%s-%" PRId64, producer->name, sequence_id);
    SET(metadata, total_chunk_msg_size, size);
    /* The two counts are measured at their widest. */
    SET(metadata, num_chunks_from_msg, size);
    SET(metadata, chunk_id, size);
    int64_t room =
        producer->endpoint.client->max_message_size - (int64_t)message_head_size(&metadata);
    bool possible = room > 0 && size > 0;
    if (possible) {
        metadata.num_chunks_from_msg = (int32_t)((size + room - 1) / room);
        vec_push(&producer->chunked,
                 (struct chunked_send){sequence_id, metadata.num_chunks_from_msg});
    }
    for (int64_t at = 0; possible && at < size; at += room) {
        metadata.chunk_id = (int32_t)(at / room);
        write_send(producer, sequence_id, &metadata, slice_part(payload, at, min(room, size - at)));
    }
    free(metadata.uuid);
    return possible;
}

static enum err send_alone(struct client_producer *producer, const MessageMetadata *fields,
                           struct slice plain, struct error *error)
{
    MessageMetadata metadata = *fields;
    struct slice payload = stamp(producer, producer->next_sequence_id, &metadata, plain);
    int64_t size = (int64_t)payload.size, largest = producer->endpoint.client->max_message_size;
    /* Measuring metadata costs as much as packing it, so a plainly small message is spared that. */
    bool whole =
        (metadata.n_properties == 0 &&
         size + (int64_t)metadata.partition_key.len + PLAIN_HEAD_SIZE <= largest) ||
        (producer->options.chunking ? size + (int64_t)message_head_size(&metadata) <= largest
                                    : fits(&metadata, payload, largest));
    if (whole)
        write_send(producer, producer->next_sequence_id, &metadata, payload);
    else if (!producer->options.chunking || !send_chunks(producer, metadata, payload))
        return error_set(error, ERR_TOO_LARGE,
                         "A message of %" PRId64 " bytes is over the broker's maxMessageSize",
                         size);
    producer->next_sequence_id++;
    return OK;
}

/* Batches */

void client_producer_flush(struct client_producer *producer)
{
    int32_t count = producer->batch.count;
    if (count == 0)
        return;
    MessageMetadata *metadata = &producer->batch_fields;
    SET(*metadata, num_messages_in_batch, count);
    SET(*metadata, highest_sequence_id, producer->next_sequence_id - 1);
    int64_t first = producer->next_sequence_id - count;
    struct slice plain = batch_finish(&producer->batch);
    write_send(producer, first, metadata, stamp(producer, first, metadata, plain));
    slice_release(plain);
}

/* Key_Shared subscriptions route a whole batch by the key of its first message. */
static void begin_batch(struct client_producer *producer, const MessageMetadata *first)
{
    MessageMetadata *fields = &producer->batch_fields;
    *fields = (MessageMetadata)MESSAGE_METADATA__INIT;
    if (first->has_event_time)
        SET(*fields, event_time, first->event_time);
    if (first->has_partition_key) {
        producer->batch_key.count = 0;
        vec_append(&producer->batch_key, first->partition_key.data, first->partition_key.len);
        SET(*fields, partition_key,
            ((ProtobufCBinaryData){first->partition_key.len, producer->batch_key.items}));
    }
    producer->last_member.size = 0;
}

/* Returns where the payload goes. To pack metadata costs more than all the rest of a small
 * message, so metadata that is the same as the last member's is copied from there. */
static uint8_t *add_member(struct client_producer *producer, const MessageMetadata *fields,
                           size_t size)
{
    struct batch *batch = &producer->batch;
    size_t last_size = producer->last_member.size, size_before = batch->size;
    if (last_size > 0 && !fields->has_partition_key && size == producer->last_member.payload_size &&
        fields->event_time == producer->last_member.event_time &&
        batch->size + last_size <= batch->buffer->capacity) {
        uint8_t *at = batch->buffer->bytes + batch->size;
        batch->size += last_size;
        batch->count++;
        return mempcpy(at, at - last_size, last_size - size);
    }
    SingleMessageMetadata member = SINGLE_MESSAGE_METADATA__INIT;
    member.payload_size = (int32_t)size;
    if (fields->has_partition_key)
        SET(member, partition_key, fields->partition_key);
    if (fields->has_event_time)
        SET(member, event_time, fields->event_time);
    uint8_t *place = batch_add(batch, &member);
    producer->last_member.size = fields->has_partition_key ? 0 : batch->size - size_before;
    producer->last_member.payload_size = size;
    producer->last_member.event_time = fields->event_time;
    return place;
}

static bool batch_has_room(const struct client_producer *producer, size_t size)
{
    return producer->batch.count < producer->options.batch_messages &&
           (int64_t)(producer->batch.size + size + MEMBER_OVERHEAD) <=
               min(producer->options.batch_bytes, producer->endpoint.client->max_message_size);
}

void client_producer_flush_if_full(struct client_producer *producer, size_t size)
{
    if (!batch_has_room(producer, size))
        client_producer_flush(producer);
}

uint8_t *client_producer_add(struct client_producer *producer, const MessageMetadata *fields,
                             size_t size)
{
    client_producer_flush_if_full(producer, size);
    if (producer->batch.count == 0)
        begin_batch(producer, fields);
    producer->next_sequence_id++;
    return add_member(producer, fields, size);
}

enum err client_producer_send(struct client_producer *producer, const MessageMetadata *fields,
                              struct slice payload, struct error *error)
{
    if (producer->options.batch_messages == 0)
        return send_alone(producer, fields, payload, error);
    memcpy(client_producer_add(producer, fields, payload.size), payload.data, payload.size);
    client_producer_flush_if_full(producer, payload.size);
    return OK;
}
