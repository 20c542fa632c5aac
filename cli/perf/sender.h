/* The producers of `perf produce`. Each knows when its batch is due, and when each message that
 * awaits a receipt was meant to be sent. */
#pragma once

#include "cli/perf/payloads.h"
#include "proto/client/producer.h"

/* Consecutive messages that were meant to be sent at the same time share one record. */
struct awaited {
    int64_t meant_us;
    int64_t count, bytes;
};

/* The producers of a run share these. */
struct senders {
    struct load *load;
    const struct produce_options *options;
    struct payloads payloads;
    struct buffer *alone; /* for the payload of a message that is not batched */
    VEC(struct sender *) list;
    struct list batching; /* those with an open batch, the oldest first */
    int64_t made, awaited_bytes;
    MessageMetadata fields; /* of the message that is being sent */
    struct short_text key;
};

struct sender {
    struct senders *all;
    struct client_producer producer;
    const char *topic;
    uint64_t origin; /* of its proofs */
    bool checks_receipts;
    struct position confirmed;
    VEC(struct awaited) awaited;
    int64_t last_meant_us; /* that of the last in `awaited`, which may have left the cache */
    size_t answered;       /* how many at the front of `awaited` no longer are */
    int64_t batch_due_us;
    struct list batching;
};

/* Holds up the run's set-up until the producer may send. `number` is its place on the topic, whose
 * name must outlast it. */
void sender_open(struct senders *all, const char *topic, int64_t number);
void senders_free(struct senders *all);

bool sender_has_room(const struct sender *sender);
enum err sender_send(struct sender *sender, int64_t meant_us, int64_t now_us, struct error *error);
void senders_flush_due(struct senders *all, int64_t now_us);

/* Returns when the oldest message without a receipt was meant to be sent, or INT64_MAX. */
int64_t senders_oldest_us(const struct senders *all);
