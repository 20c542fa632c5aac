/* The bound on input that all streams together hold unfinished: parts of frames, bodies and texts.
 *
 * A large unit reserves room for its whole size, and its stream is not read until that is granted.
 * So whoever has room never waits for more, and whoever has room and dawdles while others wait is
 * closed. Small remnants never wait, and when they are too many the oldest are closed.
 *
 * A pause by its handler is never held against a stream. What it has left of its last read is then
 * outside the bound. */
#pragma once

#include "base/timer.h"

/* A stream may hold this much without a reservation. */
#define INPUT_SMALL (64 * KIB)

struct stream;

/* A reservation is a stream's part in its env's `input_budget`. */
struct reservation {
    enum reservation_state {
        RESERVATION_NONE,
        RESERVATION_WAITING,
        RESERVATION_GRANTED,
    } state;
    size_t size;
    uint64_t turn;   /* among those waiting, the lowest goes first */
    size_t progress; /* bytes received since the last check, or sent while paused */
    bool was_paused; /* by its handler, since the last check */
    struct timer check;
    struct list waiting;

    size_t remnant; /* bytes held without a grant */
    struct list holding;
};

void input_budget_init(struct input_budget *budget);

/* Reserves room for a unit of `size` bytes, or with 0 gives it up. Returns false if the stream has
 * been paused to wait for it. */
bool input_reserve(struct stream *stream, size_t size);

/* Notes that the stream has just been paused. */
void input_note_pause(struct stream *stream);

/* Notes that the stream has just been read, and now holds `size` bytes. It may close other
 * streams. */
void input_hold(struct stream *stream, size_t size);
