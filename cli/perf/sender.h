/* One producer of `perf produce`: its batch, and its messages that await a receipt. */
#pragma once

#include "cli/perf/flags.h"
#include "proto/batch.h"

/* What a batch and its member add to a payload, at most. */
#define MEMBER_OVERHEAD 64

/* Consecutive messages of one entry that have the same time. */
struct awaited {
    int64_t meant_us; /* when they were meant to be sent */
    int64_t count, bytes;
    int64_t receipts; /* that they still need: one, or one for each chunk */
};

/* What the producers of a run share. */
struct senders {
    struct run *run;
    const struct produce_options *options;
    VEC(struct sender *) by_id;
    struct list batching; /* those with an open batch, the oldest first */
    int64_t made, awaited_bytes;
    struct arena arena;
};

struct sender {
    struct senders *all;
    struct client *client;
    uint64_t id;
    char *name;
    int64_t next_sequence, awaited_sequence;
    VEC(struct awaited) awaited;
    size_t answered; /* how many at the front of `awaited` no longer are */

    struct batch batch;
    size_t member_size;    /* of the batch's last member, with its metadata */
    struct short_text key; /* of the entry's first message */
    int64_t batch_due_us;
    struct list batching;
};

/* Holds up the run's set-up until the producer may send. `number` is its place on the topic. */
void sender_open(struct senders *all, const char *topic, int64_t number);
void senders_free(struct senders *all);

bool sender_has_room(const struct sender *sender);
void sender_send(struct sender *sender, struct slice payload, int64_t meant_us, int64_t now_us);
void senders_flush_due(struct senders *all, int64_t now_us);

/* Counts the receipt's messages in the run's report. */
enum err senders_take_receipt(struct senders *all, const CommandSendReceipt *receipt,
                              struct error *error);

/* When the oldest message without a receipt was meant to be sent, or INT64_MAX. */
int64_t senders_oldest_us(const struct senders *all);
