/* An entry: opaque bytes, and the few facts about them that policies and dispatch need. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

enum entry_flag {
    ENTRY_BATCH = 1 << 0, /* a batch, even if of one message */
    ENTRY_CHUNK = 1 << 1, /* a part of a larger message */
    ENTRY_FIRST_CHUNK = 1 << 2,
    ENTRY_LAST_CHUNK = 1 << 3,
    ENTRY_MARKER = 1 << 4,     /* between brokers, and not for consumers */
    ENTRY_REPLICATED = 1 << 5, /* from another cluster */
    ENTRY_STAMPED = 1 << 6,    /* its `publish_ms` is by the broker's clock */
    ENTRY_COPY = 1 << 7,       /* in a compacted ledger, with an `origin_index` */
};

#define LATEST_TIME_MS ((INT64_C(1) << 48) - 1)

struct entry_info {
    /* Given by the publisher. */
    int64_t publish_ms; /* stored as the highest so far, so that a search by time is exact */
    union {
        int64_t deliver_at_ms; /* 0 for none; stored on the clock of store_now_ms() */
        int64_t origin_index;  /* the `messages_before` of the entry that it stands for */
    };
    union {
        int64_t txn;    /* the transaction that sent it, or 0 */
        int64_t origin; /* in a compacted ledger: the seq of the entry that it stands for */
    };
    uint32_t messages;
    uint16_t flags;
    uint16_t key_slot;

    /* Given by the managed ledger. */
    uint32_t size;
    uint32_t checksum;
    int64_t stored_ms; /* by store_now_ms() */
    int64_t offset;    /* bytes in the managed ledger before this entry, trimmed ones included */
    int64_t messages_before; /* likewise */
};

struct entry {
    int64_t seq; /* dense within a managed ledger, from 0 */
    struct entry_info info;
    struct slice data;
};

/* An index row, of ROW_SIZE bytes. Its checksum covers the managed ledger and the seq as well. */
void row_encode(int64_t ml_id, int64_t seq, const struct entry_info *info, uint8_t *row);
bool row_decode(int64_t ml_id, int64_t seq, const uint8_t *row, struct entry_info *info);

bool entry_is_sound(const struct entry *entry);

/* Consecutive entries in memory, each holding a reference to its data. Zeroed memory is empty. */
struct entry_queue {
    VEC(struct entry) slots;
    size_t head;
    int64_t memory; /* about how much it holds */
};

void entry_queue_push(struct entry_queue *queue, const struct entry *entry);

/* NULL if the queue lacks it. The pointer lasts until the queue changes. */
static inline const struct entry *entry_queue_find(const struct entry_queue *queue, int64_t seq)
{
    if (queue->slots.count == 0)
        return NULL;
    uint64_t place = seq - queue->slots.items[0].seq;
    return place >= queue->head && place < queue->slots.count ? &queue->slots.items[place] : NULL;
}

void entry_queue_drop_before(struct entry_queue *queue, int64_t seq);
void entry_queue_clear(struct entry_queue *queue);
