/* Entries of a Shared or Key_Shared subscription that are not due yet. Each costs 16 bytes and a
 * bit. Nothing is stored: after a restart, dispatch meets their index rows again. */
#pragma once

#include "base/seqset.h"

struct delay {
    int64_t due_ms, seq;
};

/* Zeroed memory is an empty queue. */
struct delay_queue {
    struct seqset waiting;  /* an entry is cancelled by removing it here */
    VEC(struct delay) heap; /* the soonest first; may still hold cancelled ones */
};

void delay_queue_add(struct delay_queue *queue, int64_t seq, int64_t due_ms);

/* When the soonest entry is due, or NEVER. */
int64_t delay_queue_next_ms(struct delay_queue *queue);

/* Removes and returns the soonest entry. */
int64_t delay_queue_take(struct delay_queue *queue);

void delay_queue_clear(struct delay_queue *queue);
