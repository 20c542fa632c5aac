#include "proto/message.h"

#include "base/base64.h"
#include "base/bytes.h"

#define CHECKSUM_MAGIC 0x0e01
#define BROKER_METADATA_MAGIC 0x0e02
#define SEAL_SIZE 6

static void seal(uint8_t *out, uint32_t checksum)
{
    bytes_put(&out, CHECKSUM_MAGIC, 2);
    bytes_put(&out, checksum, 4);
}

static bool starts_with(struct slice bytes, uint16_t magic)
{
    return bytes.size >= SEAL_SIZE && bytes_peek(bytes.data, 2) == magic;
}

static size_t prefix_size(struct slice bytes)
{
    return starts_with(bytes, BROKER_METADATA_MAGIC)
               ? min(SEAL_SIZE + bytes_peek(bytes.data + 2, 4), bytes.size)
               : 0;
}

struct message_prefix message_prefix_encode(const BrokerEntryMetadata *metadata)
{
    struct message_prefix prefix = {0};
    size_t size = broker_entry_metadata__pack(metadata, prefix.bytes + SEAL_SIZE);
    uint8_t *at = prefix.bytes;
    bytes_put(&at, BROKER_METADATA_MAGIC, 2);
    bytes_put(&at, size, 4);
    prefix.size = size > 0 ? SEAL_SIZE + size : 0;
    return prefix;
}

BrokerEntryMetadata message_prefix_parse(struct slice bytes)
{
    SCRATCH_ARENA(arena);
    BrokerEntryMetadata metadata = BROKER_ENTRY_METADATA__INIT;
    size_t size = prefix_size(bytes);
    const BrokerEntryMetadata *found =
        size > 0 ? proto_unpack(&broker_entry_metadata__descriptor,
                                slice_part(bytes, SEAL_SIZE, size - SEAL_SIZE), &arena)
                 : NULL;
    if (found && found->has_broker_timestamp)
        SET(metadata, broker_timestamp, found->broker_timestamp);
    if (found && found->has_index)
        SET(metadata, index, found->index);
    return metadata;
}

enum err message_parse(struct slice bytes, struct arena *arena, struct message *message,
                       struct error *error)
{
    bytes = slice_from(bytes, prefix_size(bytes));
    bool sealed = starts_with(bytes, CHECKSUM_MAGIC);
    struct slice content = slice_from(bytes, sealed ? SEAL_SIZE : 0);
    uint32_t checksum = crc32c(0, content.data, content.size);
    if (sealed && checksum != bytes_peek(bytes.data + 2, 4))
        return error_set(error, ERR_CHECKSUM, "The message does not match its checksum");

    if (content.size < 4 || bytes_peek(content.data, 4) > content.size - 4)
        return error_set(error, ERR_BAD_REQUEST, "The metadata is longer than its message");
    size_t metadata_size = bytes_peek(content.data, 4);
    const MessageMetadata *metadata =
        proto_unpack(&message_metadata__descriptor, slice_part(content, 4, metadata_size), arena);
    if (!metadata)
        return error_set(error, ERR_BAD_REQUEST, "The message's metadata is malformed");
    if (metadata->num_messages_in_batch < 1 ||
        metadata->num_messages_in_batch > MOST_MESSAGES_IN_BATCH)
        return error_set(error, ERR_BAD_REQUEST, "A batch holds 1 to %d messages, not %d",
                         MOST_MESSAGES_IN_BATCH, metadata->num_messages_in_batch);

    if (!sealed) { /* The Go client discards a message that has no checksum. */
        uint8_t *copy = arena_allocate(arena, SEAL_SIZE + content.size);
        seal(copy, checksum);
        memcpy(copy + SEAL_SIZE, content.data, content.size);
        bytes = slice_of(copy, SEAL_SIZE + content.size);
    }
    *message = (struct message){metadata, slice_from(content, 4 + metadata_size), bytes};
    return OK;
}

static size_t head_size(const struct packing *metadata)
{
    return SEAL_SIZE + 4 + metadata->size;
}

static void head_encode(const struct packing *metadata, struct slice payload, uint8_t *out)
{
    uint8_t *at = out + SEAL_SIZE;
    bytes_put(&at, metadata->size, 4);
    packing_write(metadata, at);
    uint32_t checksum = crc32c(0, out + SEAL_SIZE, 4 + metadata->size);
    seal(out, crc32c(checksum, payload.data, payload.size));
}

size_t message_head_size(const MessageMetadata *metadata)
{
    struct packing packing;
    packing_begin(&packing, metadata);
    return head_size(&packing);
}

struct slice message_encode(const MessageMetadata *metadata, struct slice payload)
{
    struct packing packing;
    packing_begin(&packing, metadata);
    struct buffer *buffer = buffer_new(head_size(&packing) + payload.size);
    head_encode(&packing, payload, buffer->bytes);
    if (payload.size > 0)
        memcpy(buffer->bytes + head_size(&packing), payload.data, payload.size);
    return slice_of_buffer(buffer, buffer->capacity);
}

void frame_write_parts(struct stream *stream, CommandType type, const void *command,
                       const MessageMetadata *metadata, struct slice payload)
{
    struct packing packing;
    packing_begin(&packing, metadata);
    struct frame_head head = frame_head(type, command);
    uint8_t *out = stream_reserve(stream, head.size + head_size(&packing));
    frame_head_encode(&head, head_size(&packing) + payload.size, out);
    head_encode(&packing, payload, out + head.size);
    stream_write(stream, payload);
}

ProtobufCBinaryData schema_version_encode(int64_t number, uint8_t bytes[SCHEMA_VERSION_WIDTH])
{
    bytes_put(&(uint8_t *){bytes}, number, SCHEMA_VERSION_WIDTH);
    return (ProtobufCBinaryData){number < 0 ? 0 : SCHEMA_VERSION_WIDTH, bytes};
}

static uint32_t rotate(uint32_t word, int bits)
{
    return word << bits | word >> (32 - bits);
}

/* This is MurmurHash3 of 32 bits with the seed 0. */
static uint32_t murmur(const void *key, size_t size)
{
    uint32_t hash = 0;
    for (size_t at = 0; at < size; at += 4) {
        uint32_t word = 0;
        for (size_t i = 0; i < 4 && at + i < size; i++)
            word |= (uint32_t)((const uint8_t *)key)[at + i] << 8 * i;
        hash ^= rotate(word * 0xcc9e2d51, 15) * 0x1b873593;
        if (at + 4 <= size)
            hash = rotate(hash, 13) * 5 + 0xe6546b64;
    }
    hash ^= (uint32_t)size;
    hash = (hash ^ hash >> 16) * 0x85ebca6b;
    hash = (hash ^ hash >> 13) * 0xc2b2ae35;
    return hash ^ hash >> 16;
}

uint32_t key_hash(const void *key, size_t size)
{
    return murmur(key, size) & INT32_MAX;
}

uint16_t key_segment_hash(const void *key, size_t size)
{
    return murmur(key, size) >> 16;
}

uint16_t message_key_slot(const MessageMetadata *metadata)
{
    const ProtobufCBinaryData *key = &metadata->partition_key;
    if (metadata->has_entry_hash_min)
        return metadata->entry_hash_min;
    if (metadata->has_ordering_key)
        return key_hash(metadata->ordering_key.data, metadata->ordering_key.len);
    if (metadata->has_partition_key && metadata->partition_key_b64_encoded) {
        uint8_t *decoded = allocate(key->len);
        uint32_t hash =
            key_hash(decoded, base64_decode((const char *)key->data, key->len, decoded));
        free(decoded);
        return hash;
    }
    if (metadata->has_partition_key)
        return key_hash(key->data, key->len);
    /* No key, no order to keep: spread them. The chunks of one message must share a slot, and
     * should not share it with another producer's message of the same sequence id. */
    uint32_t hash = key_hash(&metadata->sequence_id, sizeof(metadata->sequence_id));
    return metadata->has_chunk_id
               ? hash ^ key_hash(metadata->producer_name, strlen(metadata->producer_name))
               : hash;
}

uint32_t key_java_hash(ProtobufCBinaryData key)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < key.len;) {
        uint32_t point = key.data[i++];
        int more = (point >= 0xc0) + (point >= 0xe0) + (point >= 0xf0);
        for (point &= more ? 0x3fU >> more : 0xff; more > 0 && i < key.len; more--)
            point = point << 6 | (key.data[i++] & 0x3f);
        if (point > 0xffff) {
            hash = hash * 31 + 0xd7c0 + (point >> 10);
            point = 0xdc00 + (point & 0x3ff);
        }
        hash = hash * 31 + point;
    }
    return hash & INT32_MAX;
}
