/* The uncompressed payload of a batch. Each member is
 *
 *     metadata size (4) | SingleMessageMetadata | payload
 *
 * The broker never expands a batch to publish or dispatch it. */
#pragma once

#include "proto/message.h"

/* Zeroed memory is an empty batch. */
struct batch {
    struct buffer *buffer;
    size_t size, last_size;
    int32_t count;
};

/* Appends a member, and returns where its `metadata->payload_size` bytes go. */
uint8_t *batch_add(struct batch *batch, const SingleMessageMetadata *metadata);

/* Empties the batch, and returns its payload with a reference for the caller to release. */
struct slice batch_finish(struct batch *batch);

struct batch_member {
    const SingleMessageMetadata *metadata;
    struct slice payload;
};

/* Takes the first member off `payload`. */
enum err batch_take(struct slice *payload, struct arena *arena, struct batch_member *member,
                    struct error *error);

/* The batch's metadata, with the fields that the member at `index` has of its own. */
MessageMetadata batch_member_metadata(const MessageMetadata *batch,
                                      const SingleMessageMetadata *member, int32_t index);

/* The highest sequence id in a message, as far as its metadata or its unexpanded members tell, or
 * 0. The Go client says it nowhere but in the members. */
int64_t batch_last_sequence_id(const struct message *message);
