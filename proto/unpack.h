/* An entry, as the messages that an application would see in it. */
#pragma once

#include "proto/batch.h"
#include "proto/compression.h"
#include "proto/message_id.h"

struct plain_message {
    MessageMetadata metadata;
    struct slice payload;
    struct message_id id;
    bool encrypted;     /* then it is still compressed, and a batch is still in one piece */
    bool compacted_out; /* it only keeps its place in the batch */
};

/* An unpacking holds the members that are still to come. It borrows the entry's bytes, and keeps
 * what it expands in `arena`. */
struct unpacking {
    struct arena arena;
    const MessageMetadata *metadata;
    struct slice rest;
    struct message_id next;
    int32_t left;
    int64_t expanded; /* the bytes of work that it has cost, even if it failed */
};

/* `id` need only have its position and partition, and the payload may expand to `largest` bytes.
 * A chunk comes out as it is. Free `arena` afterwards, even on failure. */
enum err unpack_begin(struct unpacking *unpacking, struct slice sealed, struct message_id id,
                      int64_t largest, struct error *error);

/* Takes the next of the `left` messages. What only it has lives in `arena`. */
enum err unpack_next(struct unpacking *unpacking, struct arena *arena,
                     struct plain_message *message, struct error *error);
