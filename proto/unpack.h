/* An entry, as the messages that an application would see in it. */
#pragma once

#include "base/position.h"
#include "proto/batch.h"

struct message_id {
    struct position position;
    int partition;                   /* -1 if the topic has none */
    int32_t batch_index, batch_size; /* -1 and 0 outside a batch */
};

struct plain_message {
    MessageMetadata metadata;
    struct slice payload;
    struct message_id id;
    bool encrypted; /* then it is still compressed, and a batch is still in one piece */
};

/* The members still to come. It borrows the entry's bytes, and keeps what it expands in `arena`. */
struct unpacking {
    struct arena arena;
    const MessageMetadata *metadata;
    struct slice rest;
    struct message_id next;
    int32_t left;
    int64_t expanded; /* the bytes of work that it has cost, even if it failed */
};

/* `id` need only have its position and partition. Free `arena` afterwards, even on failure. A chunk
 * comes out as it is. */
enum err unpack_begin(struct unpacking *unpacking, struct slice sealed, struct message_id id,
                      struct error *error);

/* Takes the next of the `left`. What is its own lives in `arena`. */
enum err unpack_next(struct unpacking *unpacking, struct arena *arena,
                     struct plain_message *message, struct error *error);

/* As Java prints an id: ledger:entry:partition, and then :index in a batch. */
struct short_text message_id_text(struct message_id id);

/* As MessageId.toByteArray() has it, in base64. */
char *message_id_to_base64(struct message_id id, struct arena *arena);
bool message_id_from_base64(const char *text, struct message_id *id);
