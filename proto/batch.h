/* The uncompressed payload of a batch. Each member is
 *
 *     metadata size (4) | SingleMessageMetadata | payload
 *
 * The broker expands a batch only to deduplicate, filter or compact it. */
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

/* Returns the batch's metadata, with the fields that the member at `index` has of its own. */
MessageMetadata batch_member_metadata(const MessageMetadata *batch,
                                      const SingleMessageMetadata *member, int32_t index);

/* The lowest and the highest of some sequence ids. */
struct sequence_ids {
    int64_t first, last;
};

typedef void sequence_id_fn(void *context, int64_t id);

/* These give the sequence ids of a batch's members. They return false if the members have none, or
 * cannot be read. */
bool batch_each_sequence_id(const struct message *message, sequence_id_fn *visit, void *context);
bool batch_sequence_ids(const struct message *message, struct sequence_ids *ids);

/* Refuses a batch that claims more members than its bytes could hold. An acknowledgement costs a
 * bit for each. */
enum err batch_check_count(const struct message *message, struct error *error);

typedef bool batch_choice_fn(const void *context, int32_t index,
                             const SingleMessageMetadata *member);

/* Returns a whole message with only the members that `keeps` chooses, of which there are `*count`,
 * and a reference for the caller to release. It is empty if that is none or all of them, if the
 * batch cannot be read, or if it would outgrow its frame. */
struct slice batch_thin_out(const struct message *message, batch_choice_fn *keeps,
                            const void *context, int32_t *count);
