/* Entries from their frames to their acknowledgements: chunks are joined, payloads expanded, and
 * batches taken apart. Only what has been written out is acknowledged. */
#include "cli/client/receiver.h"

#include <errno.h>

#define LARGEST_MESSAGE GIB

static int32_t members_of(const struct delivery *delivery)
{
    return delivery->unpacking.metadata->num_messages_in_batch;
}

static size_t words_for(const struct delivery *delivery)
{
    return (members_of(delivery) + 63) / 64;
}

/* Acknowledging */

static void add_acks(struct consumer *consumer, const struct position *positions, size_t count)
{
    for (size_t i = 0; i < count; i++)
        vec_push(&consumer->client.acks, message_id_of(positions[i], -1));
}

static void send_acks(struct consumer *consumer)
{
    struct run *run = &consumer->receiver->run;
    if (fflush(stdout) != 0 || ferror(stdout))
        run_fail(run, "Cannot write the output: %s", strerror(errno));
    if (!run->finished)
        client_consumer_send_acks(&consumer->client, false);
}

static void delivery_free(struct delivery *delivery)
{
    list_remove(&delivery->link);
    vec_free(&delivery->earlier_chunks);
    arena_free(&delivery->unpacking.arena);
    slice_release(delivery->sealed);
    free(delivery);
}

/* Of a batch that was not all shown, the acknowledgement names the members that are left. */
static void settle(struct delivery *delivery)
{
    struct consumer *consumer = delivery->consumer;
    MessageIdData id = message_id_of(delivery->position, -1);
    if (delivery->next < members_of(delivery)) {
        id.ack_set = (int64_t *)delivery->unacknowledged;
        id.n_ack_set = words_for(delivery);
        SET(id, batch_size, members_of(delivery));
    }
    if (delivery->next > 0) {
        add_acks(consumer, delivery->earlier_chunks.items, delivery->earlier_chunks.count);
        vec_push(&consumer->client.acks, id);
        send_acks(consumer);
    }
    delivery_free(delivery);
}

void deliveries_drop(struct consumer *consumer)
{
    list_each(struct delivery, delivery, &consumer->receiver->deliveries, link)
        if (delivery->consumer == consumer)
            settle(delivery);
    assemblies_clear(&consumer->assemblies);
}

/* Arriving */

/* Takes the reference to `sealed`, in place of any message that the delivery had. */
static enum err unpack(struct delivery *delivery, struct slice sealed, struct error *error)
{
    arena_free(&delivery->unpacking.arena);
    slice_release(delivery->sealed);
    delivery->sealed = sealed;
    struct message_id id = {.position = delivery->position,
                            .partition = delivery->consumer->partition};
    return unpack_begin(&delivery->unpacking, sealed, id, LARGEST_MESSAGE, error);
}

/* Returns the whole message once the delivery's chunk completes it, and until then no bytes. */
static struct slice join_chunk(struct delivery *delivery)
{
    struct consumer *consumer = delivery->consumer;
    const struct receive_options *options = &consumer->receiver->options;
    struct assemblies *all = &consumer->assemblies;
    const MessageMetadata *metadata = delivery->unpacking.metadata;
    struct assembly *assembly =
        assemblies_add(all, metadata, delivery->unpacking.rest, delivery->position);
    struct slice whole = {0};
    if (assembly && assembly->is_whole) {
        whole = assembly_seal(assembly, *metadata);
        vec_append(&delivery->earlier_chunks, assembly->chunks.items, assembly->chunks.count - 1);
    }
    if (assembly && (assembly->is_whole || assembly->payload.count > LARGEST_MESSAGE))
        assemblies_drop(all, assembly);
    if ((int64_t)map_count(&all->by_uuid) > max(options->most_chunked, 1)) {
        struct assembly *oldest = map_first(&all->by_uuid);
        if (options->drop_chunks) {
            add_acks(consumer, oldest->chunks.items, oldest->chunks.count);
            send_acks(consumer);
        }
        assemblies_drop(all, oldest);
    }
    return whole;
}

static void note_unacknowledged(struct delivery *delivery, const CommandMessage *command)
{
    size_t words = words_for(delivery);
    int32_t count = members_of(delivery);
    delivery->unacknowledged = arena_allocate(&delivery->unpacking.arena, words * sizeof(uint64_t));
    for (size_t i = 0; i < words; i++) {
        uint64_t members = count - 64 * i >= 64 ? UINT64_MAX : (UINT64_C(1) << count % 64) - 1;
        delivery->unacknowledged[i] = command->n_ack_set == 0  ? members
                                      : i < command->n_ack_set ? members & command->ack_set[i]
                                                               : 0;
    }
}

enum err deliveries_add(struct client_consumer *client, const CommandMessage *command,
                        struct slice entry, struct error *error)
{
    struct consumer *consumer = container_of(client, struct consumer, client);
    if (consumer->receiver->closing)
        return OK;
    struct delivery *delivery = NEW(struct delivery);
    delivery->consumer = consumer;
    delivery->position = position_of(command->message_id);
    delivery->redeliveries = command->redelivery_count;
    delivery->entry_metadata = message_prefix_parse(entry);
    struct slice whole = slice_keep(entry);
    enum err err = unpack(delivery, whole, error);
    if (!err && delivery->unpacking.metadata->num_chunks_from_msg > 1) {
        whole = join_chunk(delivery);
        err = whole.data ? unpack(delivery, whole, error) : OK;
    }
    if (whole.data && !err) {
        note_unacknowledged(delivery, command);
        list_push(&consumer->receiver->deliveries, &delivery->link);
    } else {
        client->owed++;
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
    /* A schema that has been deleted, or that cannot be parsed, leaves plain bytes. */
    if (!refusal && response->schema &&
        codec_from_schema(receiver->awaited_codec, response->schema, &error) != OK)
        fprintf(stderr, "%s: %s: %s. Its messages are shown as bytes\n", receiver->run.name,
                consumer->topic, error.message);
    receiver->awaited_codec = NULL;
}

/* Returns the entry's codec. It is NULL for plain bytes, and while the broker is being asked. */
static const struct codec *codec_for(const struct delivery *delivery)
{
    struct consumer *consumer = delivery->consumer;
    struct receiver *receiver = consumer->receiver;
    ProtobufCBinaryData version = delivery->unpacking.metadata->schema_version;
    if (!receiver->options.use_schema || version.len == 0)
        return NULL;
    struct codec *codec = map_get_bytes(&consumer->codecs, version.data, version.len);
    if (codec)
        return codec;
    receiver->awaited_codec = NEW(struct codec);
    map_set_bytes(&consumer->codecs, version.data, version.len, receiver->awaited_codec);
    CommandGetSchema query = COMMAND_GET_SCHEMA__INIT;
    query.topic = consumer->topic;
    SET(query, schema_version, version);
    client_ask(session_client(&receiver->run), COMMAND_TYPE__GET_SCHEMA, &query,
               COMMAND_TYPE__GET_SCHEMA_RESPONSE, on_schema, consumer);
    return NULL;
}

/* A reader's subscription starts with the whole entry of its id. It then moves its start along, to
 * go on from there if the broker closes it. */
static bool reader_takes(struct consumer *consumer, struct position position, int32_t place)
{
    struct message_id *start = &consumer->start;
    if (position_equal(position, start->position) && place < start->batch_index)
        return false;
    start->position = position;
    start->batch_index = place + 1;
    return true;
}

static enum err show_next(struct delivery *delivery, const struct codec *codec, struct error *error)
{
    struct consumer *consumer = delivery->consumer;
    struct receiver *receiver = consumer->receiver;
    const MessageMetadata *metadata = delivery->unpacking.metadata;
    bool encrypted = metadata->n_encryption_keys > 0;
    if (encrypted && receiver->options.on_encrypted == ENCRYPTED_FAIL)
        return error_set(error, ERR_INVALID,
                         "A message of %s is encrypted. Try --crypto-failure-action",
                         consumer->topic);
    struct plain_message message;
    TRY(unpack_next(&delivery->unpacking, &delivery->unpacking.arena, &message, error));

    int32_t place = delivery->next;
    uint64_t bit = UINT64_C(1) << place % 64, *word = &delivery->unacknowledged[place / 64];
    if ((encrypted ? receiver->options.on_encrypted == ENCRYPTED_CONSUME : *word & bit) &&
        !message.compacted_out && !metadata->has_marker_type &&
        (!receiver->is_reader || reader_takes(consumer, delivery->position, place))) {
        receiver->shown++;
        show_message(delivery, &message, encrypted ? NULL : codec);
    }
    *word &= ~bit;
    delivery->next = encrypted ? metadata->num_messages_in_batch : place + 1;
    consumer->client.owed += delivery->next - place;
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
        run->ending = options->end_ms > 0 &&
                      delivery->unpacking.metadata->publish_time > (uint64_t)options->end_ms;
        if (run->ending || receiver->awaited_codec)
            break;
        TRY(show_next(delivery, codec, error));
        run->ending = options->wanted > 0 && receiver->shown == options->wanted;
        if (delivery->next >= members_of(delivery))
            settle(delivery);
    }
    return OK;
}
