#include "cli/perf/sender.h"

#include "proto/compression.h"

#include <unistd.h>

/* Left in a chunk for its metadata. */
#define CHUNK_OVERHEAD 256

static void on_opened(void *context, const struct frame *reply, const char *refusal)
{
    struct sender *sender = context;
    if (!refusal && reply->type == COMMAND_TYPE__PRODUCER_SUCCESS) {
        const CommandProducerSuccess *success = reply->command;
        /* Under deduplication, a name that has been used before carries on where it stopped. */
        if (success->last_sequence_id >= 0 && success->last_sequence_id < INT64_MAX / 2)
            sender->next_sequence = sender->awaited_sequence = success->last_sequence_id + 1;
        if (!success->producer_ready)
            return; /* a second answer follows when its turn comes */
    }
    run_answered(sender->all->run, refusal);
}

void sender_open(struct senders *all, const char *topic, int64_t number)
{
    const struct produce_options *options = all->options;
    struct sender *sender = NEW(struct sender);
    sender->all = all;
    sender->client = run_next_client(all->run);
    sender->id = all->by_id.count;
    sender->name =
        options->producer_name
            ? text_format("%s%s%" PRId64, options->producer_name, options->run.separator, number)
            : text_format("perf-%d-%" PRIx64 "-%" PRId64, (int)getpid(),
                          all->run->env->wall_ms & 0xffff, number);
    vec_push(&all->by_id, sender);

    CommandProducer command = COMMAND_PRODUCER__INIT;
    command.topic = (char *)topic;
    command.producer_id = sender->id;
    command.producer_name = sender->name;
    command.request_id = client_request(sender->client, on_opened, sender);
    SET(command, producer_access_mode, options->access_mode);
    all->run->opening++;
    frame_write(sender->client->stream, COMMAND_TYPE__PRODUCER, &command);
}

void senders_free(struct senders *all)
{
    vec_each(sender, &all->by_id) {
        slice_release(batch_finish(&(*sender)->batch));
        vec_free(&(*sender)->awaited);
        free((*sender)->name);
        free(*sender);
    }
    vec_free(&all->by_id);
    arena_free(&all->arena);
}

/* Sending */

static ProtobufCBinaryData key_bytes(struct short_text *key)
{
    return (ProtobufCBinaryData){strlen(key->text), (uint8_t *)key->text};
}

static void send_chunks(struct sender *sender, MessageMetadata metadata, struct slice payload,
                        size_t chunk_size)
{
    int32_t count = (int32_t)((payload.size + chunk_size - 1) / chunk_size);
    vec_last(&sender->awaited)->receipts = count;
    metadata.uuid = text_format("%s-%" PRIu64, sender->name, metadata.sequence_id);
    SET(metadata, num_chunks_from_msg, count);
    SET(metadata, total_chunk_msg_size, (int32_t)payload.size);

    CommandSend send = COMMAND_SEND__INIT;
    send.producer_id = sender->id;
    send.sequence_id = metadata.sequence_id;
    SET(send, is_chunk, true);
    for (int32_t i = 0; i < count; i++) {
        size_t from = i * chunk_size;
        SET(metadata, chunk_id, i);
        frame_write_parts(sender->client->stream, COMMAND_TYPE__SEND, &send, &metadata,
                          slice_part(payload, from, min(chunk_size, payload.size - from)));
    }
    free(metadata.uuid);
}

/* Sends the producer's latest `batched` messages as a batch or, for 0, its latest one alone. */
static void send_entry(struct sender *sender, struct slice payload, int32_t batched)
{
    struct senders *all = sender->all;
    const struct produce_options *options = all->options;
    MessageMetadata metadata = MESSAGE_METADATA__INIT;
    metadata.producer_name = sender->name;
    metadata.sequence_id = sender->next_sequence - max(batched, 1);
    metadata.publish_time = all->run->env->wall_ms;
    SET(metadata, uncompressed_size, payload.size);
    if (options->delay_s > 0 || options->delay_spread_s > 0)
        SET(metadata, deliver_at_time,
            all->run->env->wall_ms +
                SECONDS(options->delay_s + random() % max(options->delay_spread_s, 1)));
    if (batched > 0) {
        SET(metadata, num_messages_in_batch, batched);
        SET(metadata, highest_sequence_id, sender->next_sequence - 1);
    }
    if (options->set_event_time)
        SET(metadata, event_time, metadata.publish_time);
    if (options->key_mode != KEYS_NONE)
        SET(metadata, partition_key, key_bytes(&sender->key));
    if (options->compression != COMPRESSION_TYPE__NONE)
        SET(metadata, compression, options->compression);

    payload = compression_encode(metadata.compression, payload, &all->arena);
    int64_t largest = sender->client->max_message_size;
    size_t chunk_size = max(largest - CHUNK_OVERHEAD, largest / 2 + 1);
    if (options->chunking && payload.size > chunk_size)
        send_chunks(sender, metadata, payload, chunk_size);
    else
        client_send(sender->client, sender->id, &metadata, payload);
    arena_reset(&all->arena);
}

static void flush(struct sender *sender)
{
    int32_t count = sender->batch.count;
    struct slice payload = batch_finish(&sender->batch);
    send_entry(sender, payload, count);
    slice_release(payload);
    list_remove(&sender->batching);
}

void senders_flush_due(struct senders *all, int64_t now_us)
{
    struct sender *sender;
    while ((sender = list_first(&all->batching, struct sender, batching)) &&
           sender->batch_due_us <= now_us)
        flush(sender);
}

/* Returns where the payload goes. To pack metadata costs more than all the rest of a small
 * message, so where every member's is the same it is copied from the one before. */
static uint8_t *add_member(struct sender *sender, size_t size, struct short_text *key)
{
    const struct produce_options *options = sender->all->options;
    struct batch *batch = &sender->batch;
    bool alike = options->key_mode == KEYS_NONE && !options->payload_file;
    if (alike && batch->count > 0 && batch->size + sender->member_size <= batch->buffer->capacity) {
        uint8_t *at = batch->buffer->bytes + batch->size;
        batch->size += sender->member_size;
        batch->count++;
        return mempcpy(at, at - sender->member_size, sender->member_size - size);
    }
    SingleMessageMetadata member = SINGLE_MESSAGE_METADATA__INIT;
    member.payload_size = (int32_t)size;
    if (options->key_mode != KEYS_NONE)
        SET(member, partition_key, key_bytes(key));
    if (options->set_event_time)
        SET(member, event_time, sender->all->run->env->wall_ms);
    size_t size_before = batch->size;
    uint8_t *place = batch_add(batch, &member);
    sender->member_size = batch->size - size_before;
    return place;
}

static bool batch_fits(const struct sender *sender, size_t size)
{
    return (int64_t)(sender->batch.size + size + MEMBER_OVERHEAD) <=
           min(sender->all->options->batch_bytes, sender->client->max_message_size);
}

static void await_receipt(struct sender *sender, int64_t bytes, int64_t meant_us)
{
    if (sender->batch.count == 0 || vec_last(&sender->awaited)->meant_us != meant_us)
        vec_push(&sender->awaited, (struct awaited){.meant_us = meant_us, .receipts = 1});
    vec_last(&sender->awaited)->count++;
    vec_last(&sender->awaited)->bytes += bytes;
    sender->next_sequence++;
    sender->all->made++;
    sender->all->awaited_bytes += bytes;
}

void sender_send(struct sender *sender, struct slice payload, int64_t meant_us, int64_t now_us)
{
    struct senders *all = sender->all;
    const struct produce_options *options = all->options;
    if (sender->batch.count > 0 && !batch_fits(sender, payload.size))
        flush(sender);
    struct short_text key;
    if (options->key_mode != KEYS_NONE) {
        key = text_short("%" PRId64, options->key_mode == KEYS_RANDOM ? random() : all->made);
        if (sender->batch.count == 0)
            sender->key = key;
    }
    await_receipt(sender, (int64_t)payload.size, meant_us);
    if (options->unbatched) {
        send_entry(sender, payload, 0);
        return;
    }
    memcpy(add_member(sender, payload.size, &key), payload.data, payload.size);
    if (sender->batch.count == 1) {
        sender->batch_due_us = now_us + (int64_t)(options->batch_window_ms * 1000);
        list_push(&all->batching, &sender->batching);
    }
    if (sender->batch.count == options->batch_messages || !batch_fits(sender, payload.size))
        flush(sender);
}

static bool is_below(int64_t amount, int64_t limit)
{
    return limit == 0 || amount < limit;
}

bool sender_has_room(const struct sender *sender)
{
    const struct senders *all = sender->all;
    return is_below(sender->next_sequence - sender->awaited_sequence, all->options->outstanding) &&
           is_below(all->made - report_count(&all->run->report),
                    all->options->outstanding_overall) &&
           is_below(all->awaited_bytes, all->options->outstanding_bytes) &&
           stream_is_writable(sender->client->stream);
}

/* Receipts */

enum err senders_take_receipt(struct senders *all, const CommandSendReceipt *receipt,
                              struct error *error)
{
    struct sender *sender =
        receipt->producer_id < all->by_id.count ? all->by_id.items[receipt->producer_id] : NULL;
    int64_t last = max((int64_t)receipt->sequence_id, (int64_t)receipt->highest_sequence_id);
    if (!sender || receipt->sequence_id != (uint64_t)sender->awaited_sequence ||
        last >= sender->next_sequence - sender->batch.count)
        return error_set(error, ERR_INVALID, "a receipt came out of order");
    if (--sender->awaited.items[sender->answered].receipts > 0)
        return OK;

    int64_t now_us = clock_now_us();
    while (sender->awaited_sequence <= last) {
        const struct awaited *awaited = &sender->awaited.items[sender->answered++];
        report_add(&all->run->report, now_us, awaited->count, awaited->bytes,
                   now_us - awaited->meant_us);
        sender->awaited_sequence += awaited->count;
        all->awaited_bytes -= awaited->bytes;
    }
    if (sender->answered * 2 >= sender->awaited.count) {
        vec_remove(&sender->awaited, 0, sender->answered);
        sender->answered = 0;
    }
    return OK;
}

int64_t senders_oldest_us(const struct senders *all)
{
    int64_t oldest_us = INT64_MAX;
    vec_each(sender, &all->by_id)
        if ((*sender)->answered < (*sender)->awaited.count)
            oldest_us = min(oldest_us, (*sender)->awaited.items[(*sender)->answered].meant_us);
    return oldest_us;
}
