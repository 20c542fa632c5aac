/* Entries from their frames to their acknowledgements: chunks are joined, payloads expanded, and
 * batches taken apart. Only what has been written out is acknowledged. */
#include "cli/client/receiver.h"
#include "proto/batch.h"
#include "proto/compression.h"

#include <errno.h>

#define LARGEST_CHUNKED GIB

struct chunks {
    char *uuid;
    VEC(uint8_t) bytes;
    VEC(MessageIdData) ids;
};

static size_t words_for(const struct delivery *delivery)
{
    return (delivery->metadata->num_messages_in_batch + 63) / 64;
}

/* Acknowledging */

static void send_ack(struct consumer *consumer, MessageIdData *id)
{
    struct run *run = &consumer->receiver->run;
    if (run->finished)
        return;
    if (fflush(stdout) != 0 || ferror(stdout)) {
        run_fail(run, "Cannot write the output: %s", strerror(errno));
        return;
    }
    CommandAck ack = COMMAND_ACK__INIT;
    ack.consumer_id = consumer->id;
    ack.message_id = &id;
    ack.n_message_id = 1;
    frame_write(session_client(run)->stream, COMMAND_TYPE__ACK, &ack);
}

static void delivery_free(struct delivery *delivery)
{
    list_remove(&delivery->link);
    vec_free(&delivery->chunk_ids);
    arena_free(&delivery->arena);
    free(delivery);
}

/* Of a batch that was not all shown, the acknowledgement names the members that are left. */
static void settle(struct delivery *delivery)
{
    MessageIdData id = delivery->id;
    if (delivery->next < delivery->metadata->num_messages_in_batch) {
        id.ack_set = (int64_t *)delivery->unacknowledged;
        id.n_ack_set = words_for(delivery);
        SET(id, batch_size, delivery->metadata->num_messages_in_batch);
    }
    if (delivery->next > 0) {
        vec_each(chunk_id, &delivery->chunk_ids)
            send_ack(delivery->consumer, chunk_id);
        send_ack(delivery->consumer, &id);
    }
    delivery_free(delivery);
}

static void chunks_free(void *value)
{
    struct chunks *chunks = value;
    free(chunks->uuid);
    vec_free(&chunks->bytes);
    vec_free(&chunks->ids);
    free(chunks);
}

void deliveries_drop(struct consumer *consumer)
{
    list_each(struct delivery, delivery, &consumer->receiver->deliveries, link)
        if (delivery->consumer == consumer)
            settle(delivery);
    map_clear(&consumer->chunks, chunks_free);
}

/* Arriving */

static void forget_chunks(struct consumer *consumer, struct chunks *chunks, bool acknowledge)
{
    for (size_t i = 0; acknowledge && i < chunks->ids.count; i++)
        send_ack(consumer, &chunks->ids.items[i]);
    chunks_free(map_remove(&consumer->chunks, chunks->uuid));
}

/* Returns true once the delivery holds the whole message. */
static bool join_chunk(struct delivery *delivery)
{
    struct consumer *consumer = delivery->consumer;
    const struct receive_options *options = &consumer->receiver->options;
    const MessageMetadata *metadata = delivery->metadata;
    struct chunks *chunks = map_get(&consumer->chunks, metadata->uuid);
    if (metadata->chunk_id == 0) {
        if (chunks)
            forget_chunks(consumer, chunks, true);
        if ((int64_t)map_count(&consumer->chunks) >= max(options->most_chunked, 1))
            forget_chunks(consumer, map_first(&consumer->chunks), options->drop_chunks);
        chunks = NEW(struct chunks);
        chunks->uuid = text_copy(metadata->uuid);
        map_put(&consumer->chunks, chunks->uuid, chunks);
    }
    if (!chunks || chunks->ids.count != (size_t)metadata->chunk_id ||
        chunks->bytes.count + delivery->payload.size > LARGEST_CHUNKED)
        return false;
    vec_append(&chunks->bytes, delivery->payload.data, delivery->payload.size);
    if (metadata->chunk_id + 1 < metadata->num_chunks_from_msg) {
        vec_push(&chunks->ids, delivery->id);
        return false;
    }
    delivery->payload =
        slice_of(arena_text(&delivery->arena, (char *)chunks->bytes.items, chunks->bytes.count),
                 chunks->bytes.count);
    vec_append(&delivery->chunk_ids, chunks->ids.items, chunks->ids.count);
    forget_chunks(consumer, chunks, false);
    return true;
}

static enum err unpack(struct delivery *delivery, const struct frame *frame, struct error *error)
{
    const CommandMessage *command = frame->command;
    struct slice bytes = frame->message;
    struct message message;
    bytes =
        slice_of(arena_text(&delivery->arena, (const char *)bytes.data, bytes.size), bytes.size);
    TRY(message_parse(bytes, &delivery->arena, &message, error));
    delivery->metadata = message.metadata;
    delivery->payload = message.payload;
    delivery->redeliveries = command->redelivery_count;
    delivery->id = (MessageIdData)MESSAGE_ID_DATA__INIT;
    delivery->id.ledger_id = command->message_id->ledger_id;
    delivery->id.entry_id = command->message_id->entry_id;

    size_t words = words_for(delivery);
    int32_t count = message.metadata->num_messages_in_batch;
    delivery->unacknowledged = arena_allocate(&delivery->arena, words * sizeof(uint64_t));
    for (size_t i = 0; i < words; i++) {
        uint64_t members = count - 64 * i >= 64 ? UINT64_MAX : (UINT64_C(1) << count % 64) - 1;
        delivery->unacknowledged[i] = command->n_ack_set == 0  ? members
                                      : i < command->n_ack_set ? members & command->ack_set[i]
                                                               : 0;
    }
    return OK;
}

enum err deliveries_add(struct consumer *consumer, const struct frame *frame, struct error *error)
{
    struct delivery *delivery = NEW(struct delivery);
    delivery->consumer = consumer;
    enum err err = unpack(delivery, frame, error);
    const MessageMetadata *metadata = delivery->metadata;
    bool whole =
        !err && (!metadata->uuid || metadata->num_chunks_from_msg < 2 || join_chunk(delivery));
    if (whole && metadata->n_encryption_keys == 0)
        err = compression_decode(metadata->compression, delivery->payload,
                                 metadata->uncompressed_size, &delivery->arena, &delivery->payload,
                                 error);
    if (whole && !err) {
        list_push(&consumer->receiver->deliveries, &delivery->link);
    } else {
        consumer->owed++;
        delivery_free(delivery);
    }
    return err;
}

/* Showing */

static void on_schema(void *context, const struct frame *reply, const char *refusal)
{
    struct consumer *consumer = context;
    struct receiver *receiver = consumer->receiver;
    const CommandGetSchemaResponse *response = reply->command;
    struct error error;
    /* A schema that has been deleted leaves plain bytes. */
    if (!refusal && reply->type == COMMAND_TYPE__GET_SCHEMA_RESPONSE && response->schema &&
        codec_from_schema(receiver->awaited_codec, response->schema, &error) != OK)
        run_fail(&receiver->run, "%s: %s", consumer->topic, error.message);
    receiver->awaited_codec = NULL;
}

/* NULL for plain bytes, and while the broker is being asked. */
static const struct codec *codec_for(const struct delivery *delivery)
{
    struct consumer *consumer = delivery->consumer;
    struct receiver *receiver = consumer->receiver;
    ProtobufCBinaryData version = delivery->metadata->schema_version;
    if (!receiver->options.use_schema || version.len == 0)
        return NULL;
    struct codec *codec = map_get_bytes(&consumer->codecs, version.data, version.len);
    if (codec)
        return codec;
    receiver->awaited_codec = NEW(struct codec);
    map_set_bytes(&consumer->codecs, version.data, version.len, receiver->awaited_codec);
    struct client *client = session_client(&receiver->run);
    CommandGetSchema query = COMMAND_GET_SCHEMA__INIT;
    query.topic = consumer->topic;
    query.request_id = client_request(client, on_schema, consumer);
    SET(query, schema_version, version);
    frame_write(client->stream, COMMAND_TYPE__GET_SCHEMA, &query);
    return NULL;
}

/* A reader's subscription starts with the whole entry of its id. It then moves its start along, to
 * go on from there if the broker closes it. */
static bool reader_takes(struct consumer *consumer, const MessageIdData *id, int32_t place)
{
    MessageIdData *start = &consumer->start;
    if (id->ledger_id == start->ledger_id && id->entry_id == start->entry_id &&
        place < start->batch_index)
        return false;
    *start = *id;
    start->batch_index = place + 1;
    return true;
}

static enum err show_next(struct delivery *delivery, const struct codec *codec, struct error *error)
{
    struct consumer *consumer = delivery->consumer;
    struct receiver *receiver = consumer->receiver;
    const MessageMetadata *metadata = delivery->metadata;
    bool encrypted = metadata->n_encryption_keys > 0;
    if (encrypted && receiver->options.on_encrypted == ENCRYPTED_FAIL)
        return error_set(error, ERR_INVALID,
                         "A message of %s is encrypted. Try --crypto-failure-action",
                         consumer->topic);
    struct batch_member member = {.payload = delivery->payload};
    if (metadata->has_num_messages_in_batch && !encrypted)
        TRY(batch_take(&delivery->payload, &delivery->arena, &member, error));

    int32_t place = delivery->next;
    uint64_t bit = UINT64_C(1) << place % 64, *word = &delivery->unacknowledged[place / 64];
    if ((encrypted ? receiver->options.on_encrypted == ENCRYPTED_CONSUME : *word & bit) &&
        !(member.metadata && member.metadata->compacted_out) && !metadata->has_marker_type &&
        (!receiver->is_reader || reader_takes(consumer, &delivery->id, place))) {
        receiver->shown++;
        show_message(delivery, member.metadata, member.payload, encrypted ? NULL : codec);
    }
    *word &= ~bit;
    delivery->next = encrypted ? metadata->num_messages_in_batch : place + 1;
    consumer->owed += delivery->next - place;
    return OK;
}

enum err deliveries_show(struct receiver *receiver, struct error *error)
{
    struct run *run = &receiver->run;
    const struct receive_options *options = &receiver->options;
    struct delivery *delivery;
    while (!run->ending && !run->finished && !receiver->awaited_codec &&
           (delivery = list_first(&receiver->deliveries, struct delivery, link)) &&
           session_is_due(run, options->rate, receiver->shown)) {
        const struct codec *codec = codec_for(delivery);
        run->ending =
            options->end_ms > 0 && delivery->metadata->publish_time > (uint64_t)options->end_ms;
        if (run->ending || receiver->awaited_codec)
            break;
        TRY(show_next(delivery, codec, error));
        run->ending = options->wanted > 0 && receiver->shown == options->wanted;
        if (delivery->next >= delivery->metadata->num_messages_in_batch)
            settle(delivery);
    }
    return OK;
}
