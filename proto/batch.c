#include "proto/batch.h"

#include "base/bytes.h"
#include "proto/compression.h"

/* The smallest member has only its size and the size of its payload. */
#define SMALLEST_MEMBER 6

/* So few members cost one word to acknowledge, as any batch does. */
#define FEW_MEMBERS 64

/* Compressed, members that are all alike can take less than a bit each. Real ones differ at least
 * in their sequence ids, and only so many are believed not to. */
#define MOST_MEMBERS_IN_BYTE 256
#define MOST_MEMBERS_UNDER_A_BIT 65536

/* Compressing fewer members can take more bytes. A frame's padding has room for this many. */
#define MOST_GROWTH 256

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

bool batch_each_sequence_id(const struct message *message, sequence_id_fn *visit, void *context)
{
    SCRATCH_ARENA(plain);
    SCRATCH_ARENA(arena);
    struct error error;
    struct slice rest;
    struct batch_member member;
    bool known = message_plain_payload(message, &plain, &rest, &error) == OK;
    for (int32_t i = 0; known && i < message->metadata->num_messages_in_batch; i++) {
        known =
            batch_take(&rest, &arena, &member, &error) == OK && member.metadata->has_sequence_id;
        if (known)
            visit(context, (int64_t)member.metadata->sequence_id);
        arena_reset(&arena);
    }
    return known;
}

static void widen(void *context, int64_t id)
{
    struct sequence_ids *ids = context;
    ids->first = min(ids->first, id);
    ids->last = max(ids->last, id);
}

bool batch_sequence_ids(const struct message *message, struct sequence_ids *ids)
{
    struct sequence_ids found = {INT64_MAX, 0};
    bool known = batch_each_sequence_id(message, widen, &found);
    if (known)
        *ids = found;
    return known;
}

enum err batch_check_count(const struct message *message, struct error *error)
{
    const MessageMetadata *metadata = message->metadata;
    int64_t size = message->payload.size;
    int64_t most = metadata->compression == COMPRESSION_TYPE__NONE
                       ? size / SMALLEST_MEMBER
                       : min(metadata->uncompressed_size / SMALLEST_MEMBER,
                             min(size * MOST_MEMBERS_IN_BYTE, size * 8 + MOST_MEMBERS_UNDER_A_BIT));
    if (metadata->num_messages_in_batch > max(most, FEW_MEMBERS))
        return error_set(error, ERR_NOT_ALLOWED,
                         "A batch of %" PRId64 " bytes cannot hold %d messages", size,
                         metadata->num_messages_in_batch);
    return OK;
}

/* Leaves `metadata` as that of the members kept. */
static bool gather(struct slice rest, batch_choice_fn *keeps, const void *context,
                   MessageMetadata *metadata, struct batch *batch)
{
    SCRATCH_ARENA(arena);
    struct error error;
    struct batch_member member;
    int32_t index = 0;
    for (; index < metadata->num_messages_in_batch &&
           batch_take(&rest, &arena, &member, &error) == OK;
         index++, arena_reset(&arena)) {
        if (!keeps(context, index, member.metadata))
            continue;
        if (batch->count == 0 && member.metadata->has_sequence_id)
            metadata->sequence_id = member.metadata->sequence_id;
        memcpy(batch_add(batch, member.metadata), member.payload.data, member.payload.size);
    }
    bool thinner =
        index == metadata->num_messages_in_batch && batch->count > 0 && batch->count < index;
    metadata->num_messages_in_batch = batch->count;
    metadata->n_compacted_batch_indexes = 0;
    SET(*metadata, uncompressed_size, batch->size);
    return thinner;
}

struct slice batch_thin_out(const struct message *message, batch_choice_fn *keeps,
                            const void *context, int32_t *count)
{
    MessageMetadata metadata = *message->metadata;
    SCRATCH_ARENA(arena);
    struct error error;
    struct batch batch = {0};
    struct slice members, sealed = {0};
    bool thinner = message_plain_payload(message, &arena, &members, &error) == OK &&
                   gather(members, keeps, context, &metadata, &batch);
    *count = batch.count;
    struct slice plain = batch_finish(&batch);
    if (thinner)
        sealed = message_encode(&metadata, compression_encode(metadata.compression, plain, &arena));
    slice_release(plain);
    if (sealed.size <= message->sealed.size + MOST_GROWTH)
        return sealed;
    slice_release(sealed);
    return (struct slice){0};
}
