/* The bound on input that all streams together hold unfinished: parts of frames, bodies and texts.
 *
 * A large unit claims room for its whole size, and its stream is not read until that is granted. So
 * whoever has room never waits for more, and whoever has room and dawdles while others wait is
 * closed. Small remnants never wait, and when they are too many the oldest are closed. */
#pragma once

#include "base/timer.h"

/* What a stream may hold without a claim. */
#define INTAKE_SMALL (64 * KIB)

struct stream;

/* A stream's part in its env's `intake`. */
struct claim {
    enum claim_state {
        CLAIM_NONE,
        CLAIM_WAITING,
        CLAIM_GRANTED,
    } state;
    size_t size;
    uint64_t turn;   /* among those waiting, the lowest goes first */
    size_t progress; /* bytes received since the last check */
    struct timer check;
    struct list waiting;

    size_t remnant; /* bytes held without a grant */
    struct list holding;
};

void intake_init(struct intake *intake);

/* The stream needs room for a unit of `size` bytes, or with 0 no longer does. Returns false if it
 * has been paused to wait for it. */
bool intake_claim(struct stream *stream, size_t size);

/* The stream has just been read, and now holds `size` bytes. It may close other streams. */
void intake_hold(struct stream *stream, size_t size);
