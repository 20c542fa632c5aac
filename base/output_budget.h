/* The bound on memory that the output of all streams together keeps alive. A buffer counts whole
 * until the last of it has left, and once however many streams share it.
 *
 * While the room is full, writers hold back large messages. Streams that keep them waiting, by
 * taking next to nothing of their own output, are closed. */
#pragma once

#include "base/buffer.h"
#include "base/env.h"

struct stream;

/* A share is a stream's part in its env's `output_budget`. */
struct output_share {
    size_t pinned;    /* by its output, whether or not others share it */
    size_t forfeited; /* `pinned` when the stream was closed */
    size_t progress;  /* bytes sent since `since_ms` */
    size_t credited;  /* of its transport's taken_while_full() */
    int64_t since_ms;
    struct list lagging;
};

void output_budget_init(struct output_budget *budget);

static inline bool output_budget_is_full(const struct env *env)
{
    return env->output_budget.pinned >= env->output_budget.most;
}

/* Closes enough of the stalled streams. Whoever waits for room calls it about once a second. */
void output_budget_reclaim(struct env *env);

/* Notes that the stream's handler keeps so many more, or fewer, bytes that are on their way to its
 * output. */
void output_hold(struct stream *stream, int64_t change);

/* Only streams call the rest. */

void output_pin(struct stream *stream, struct buffer *buffer);
void output_unpin(struct stream *stream, struct buffer *buffer);

/* Notes that `size` bytes have left. A flush calls it with 0. */
void output_note_sent(struct stream *stream, size_t size);

/* A stream forfeits its share when it is closed, and forgets it once its output has been
 * dropped. */
void output_forfeit(struct stream *stream);
void output_forget(struct stream *stream);

/* Replies are not held back. If they take the room far past full, this closes streams at once. */
void output_budget_enforce(struct env *env);
