/* A producer on one topic or partition. It numbers, batches, compresses and chunks messages, and
 * matches receipts to them. It keeps no time and resends nothing. */
#pragma once

#include "base/position.h"
#include "base/vec.h"
#include "proto/batch.h"
#include "proto/client/client.h"

/* A batch and its member add at most this much to a payload with a short key. */
#define MEMBER_OVERHEAD 64

struct client_producer;

/* A callback may close the producer. An error from one closes the connection. */
struct client_producer_handler {
    /* The producer may now send, unless there is a refusal. */
    void (*on_opened)(struct client_producer *, const struct frame *reply, const char *refusal);
    /* The oldest `count` messages are stored. A replicator's count is one entry. */
    void (*on_confirmed)(struct client_producer *, int64_t count);
    /* The broker has refused a send or, if `refusal` is NULL, has closed the producer. */
    enum err (*on_failed)(struct client_producer *, const CommandSendError *refusal,
                          struct error *);
};

struct client_producer_options {
    const char *topic;
    const char *name; /* NULL lets the broker choose */
    Schema *schema;   /* NULL for plain bytes */
    ProducerAccessMode access_mode;
    bool encrypted;
    bool replicator; /* it uses client_producer_relay(), and replaces an older one of its name */

    CompressionType compression;
    int64_t batch_messages, batch_bytes; /* 0 messages turns batching off */
    bool chunking;
};

/* A chunked message is confirmed by the receipt of its last chunk. */
struct chunked_send {
    int64_t sequence_id, chunks_left;
};

struct client_producer {
    struct client_endpoint endpoint;
    const struct client_producer_handler *handler;
    struct client_producer_options options; /* its pointers last only for the opening call */
    uint64_t open_request;
    char *name;
    struct slice schema_version;

    int64_t next_sequence_id, awaited_sequence_id;
    struct position confirmed; /* as the latest receipt has it, or -1:-1 if that has none */
    VEC(struct chunked_send) chunked;

    struct batch batch;
    MessageMetadata batch_fields; /* the key and the event time of its first member */
    VEC(uint8_t) batch_key;
    struct {
        size_t size, payload_size; /* a size of 0 if the next member cannot repeat its metadata */
        uint64_t event_time;
    } last_member;
};

void client_producer_open(struct client_producer *producer, struct client *client,
                          const struct client_producer_options *options,
                          const struct client_producer_handler *handler);

/* Drops what is unsent, tells the broker if the connection is open, and zeroes the producer. A
 * zeroed producer may be closed again. */
void client_producer_close(struct client_producer *producer);

/* Sends a message, or adds it to the batch. `fields` has what the application gives a message, such
 * as its key. A batch keeps only keys and event times. A message that is too large for the broker,
 * and is not chunked, is ERR_TOO_LARGE. */
enum err client_producer_send(struct client_producer *producer, const MessageMetadata *fields,
                              struct slice payload, struct error *error);

/* A producer that batches can have a payload written in place: the first call adds a message of
 * `size` bytes to the batch, and returns where they go. The second follows once they are there. */
uint8_t *client_producer_add(struct client_producer *producer, const MessageMetadata *fields,
                             size_t size);
void client_producer_flush_if_full(struct client_producer *producer, size_t size);

/* Sends the batch, if one is open. A batch that is full goes by itself. */
void client_producer_flush(struct client_producer *producer);

/* Sends another producer's entry as it is, in a SEND that has `next_sequence_id`. Returns false if
 * the entry is too large for the broker. */
bool client_producer_relay(struct client_producer *producer, const MessageMetadata *metadata,
                           struct slice payload);

static inline int64_t client_producer_unconfirmed(const struct client_producer *producer)
{
    return producer->next_sequence_id - producer->awaited_sequence_id;
}
