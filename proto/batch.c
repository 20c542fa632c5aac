#include "proto/batch.h"

#include "base/bytes.h"

uint8_t *batch_add(struct batch *batch, const SingleMessageMetadata *metadata)
{
    struct packing packing;
    packing_begin(&packing, metadata);
    size_t size = 4 + packing.size + metadata->payload_size;
    if (!batch->buffer || batch->buffer->capacity < batch->size + size) {
        /* Batches tend to be alike, so the last one's size spares most of the growing. */
        size_t capacity = max(2 * (batch->size + size), batch->last_size + batch->last_size / 4);
        struct buffer *larger = buffer_new(capacity);
        if (batch->buffer)
            memcpy(larger->bytes, batch->buffer->bytes, batch->size);
        buffer_release(batch->buffer);
        batch->buffer = larger;
    }
    uint8_t *at = batch->buffer->bytes + batch->size;
    batch->size += size;
    batch->count++;
    bytes_put(&at, packing.size, 4);
    return packing_write(&packing, at);
}

struct slice batch_finish(struct batch *batch)
{
    struct slice payload =
        batch->buffer ? slice_of_buffer(batch->buffer, batch->size) : (struct slice){0};
    *batch = (struct batch){.last_size = batch->size};
    return payload;
}

enum err batch_take(struct slice *payload, struct arena *arena, struct batch_member *member,
                    struct error *error)
{
    if (payload->size < 4 || bytes_peek(payload->data, 4) > payload->size - 4)
        return error_set(error, ERR_BAD_REQUEST, "The batch ends inside a member's metadata");
    size_t metadata_size = bytes_peek(payload->data, 4);
    struct slice rest = slice_from(*payload, 4 + metadata_size);
    const SingleMessageMetadata *metadata = proto_unpack(
        &single_message_metadata__descriptor, slice_part(*payload, 4, metadata_size), arena);
    if (!metadata || metadata->payload_size < 0 || (size_t)metadata->payload_size > rest.size)
        return error_set(error, ERR_BAD_REQUEST, "A member of the batch is malformed");
    *member = (struct batch_member){metadata, slice_part(rest, 0, metadata->payload_size)};
    *payload = slice_from(rest, metadata->payload_size);
    return OK;
}

MessageMetadata batch_member_metadata(const MessageMetadata *batch,
                                      const SingleMessageMetadata *member, int32_t index)
{
    MessageMetadata metadata = *batch;
    metadata.properties = member->properties;
    metadata.n_properties = member->n_properties;
    metadata.has_partition_key = member->has_partition_key;
    metadata.partition_key = member->partition_key;
    metadata.partition_key_b64_encoded = member->partition_key_b64_encoded;
    metadata.has_ordering_key = member->has_ordering_key;
    metadata.ordering_key = member->ordering_key;
    metadata.event_time = member->event_time;
    metadata.null_value = member->null_value;
    metadata.null_partition_key = member->null_partition_key;
    metadata.sequence_id =
        member->has_sequence_id ? member->sequence_id : batch->sequence_id + index;
    return metadata;
}

int64_t batch_last_sequence_id(const struct message *message)
{
    const MessageMetadata *metadata = message->metadata;
    int64_t last = (int64_t)metadata->highest_sequence_id;
    if (last > 0 || metadata->num_messages_in_batch == 1 ||
        metadata->compression != COMPRESSION_TYPE__NONE || metadata->n_encryption_keys > 0)
        return last;
    struct arena arena = {0};
    struct error error;
    struct batch_member member;
    for (struct slice rest = message->payload;
         rest.size > 0 && batch_take(&rest, &arena, &member, &error) == OK; arena_reset(&arena))
        last = max(last, (int64_t)member.metadata->sequence_id);
    arena_free(&arena);
    return last;
}
