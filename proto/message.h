/* A message as it travels in a frame, and as it is stored:
 *
 *     0x0e01 (2) | CRC32C of the rest (4) | metadata size (4) | metadata | payload
 *
 * Old clients leave out the first two fields. A broker may put a *prefix* in front of a delivery:
 *
 *     0x0e02 (2) | size (4) | broker entry metadata */
#pragma once

#include "proto/frame.h"

/* A batch needs a few bytes for each member, so no client comes near this. It bounds what an
 * acknowledgement bitmap can cost. */
#define MOST_MESSAGES_IN_BATCH (1 << 20)

struct message {
    const MessageMetadata *metadata;
    struct slice payload;
    struct slice sealed; /* the whole message with its checksum; borrowed unless it has an owner */
};

/* Verifies the checksum, adds one if there is none, and unpacks the metadata into `arena`. */
enum err message_parse(struct slice bytes, struct arena *arena, struct message *message,
                       struct error *error);

struct message_prefix {
    uint8_t bytes[28];
    size_t size; /* 0 for metadata without any field */
};

struct message_prefix message_prefix_encode(const BrokerEntryMetadata *metadata);

/* Returns metadata without any field if the message has no sound prefix. */
BrokerEntryMetadata message_prefix_parse(struct slice bytes);

/* Returns how many bytes come in front of a payload. */
size_t message_head_size(const MessageMetadata *metadata);

/* Returns a whole message, with a reference for the caller to release. */
struct slice message_encode(const MessageMetadata *metadata, struct slice payload);

/* Writes a frame with a message, whose payload is shared and not copied where it can be. */
void frame_write_parts(struct stream *stream, CommandType type, const void *command,
                       const MessageMetadata *metadata, struct slice payload);

#define SCHEMA_VERSION_WIDTH 8

/* Writes a schema version to `bytes` as it travels. None, which is -1, is no bytes. */
ProtobufCBinaryData schema_version_encode(int64_t number, uint8_t bytes[SCHEMA_VERSION_WIDTH]);

/* Returns the slot, from 0 to 65535, by which Key_Shared subscriptions route the message. */
uint16_t message_key_slot(const MessageMetadata *metadata);

/* Returns Murmur3, as Pulsar's clients compute it. */
uint32_t key_hash(const void *key, size_t size);

/* Returns the hash by which a key has its segment of a scalable topic. */
uint16_t key_segment_hash(const void *key, size_t size);

/* Returns Java's String.hashCode(), by which its client chooses a key's partition unless told
 * otherwise. */
uint32_t key_java_hash(ProtobufCBinaryData key);
