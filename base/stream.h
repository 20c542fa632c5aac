/* A two-way byte stream between a protocol (its handler) and a socket or a stand-in (its
 * transport). Writes only queue; the end of the turn flushes them. */
#pragma once

#include "base/buffer.h"
#include "base/input_budget.h"
#include "base/output_budget.h"
#include "base/text.h"

struct stream;

struct stream_handler {
    /* Returns how many bytes it used; the rest come again with what follows. It must stop
     * early if the stream no longer stream_is_reading(). */
    size_t (*on_input)(void *owner, struct slice input);
    /* Optional: output has left, after stream_is_writable() said no. */
    void (*on_writable)(void *owner);
    /* Optional: the peer will send no more, but may still read. Without it the stream closes. */
    void (*on_end)(void *owner);
    /* Runs once, never inside a call on the stream. The stream is freed when it returns. */
    void (*on_closed)(void *owner);
    /* Optional, and it may be left out before on_closed: lets go of as much as the turn has time
     * for. It runs again in later turns until it returns true. */
    bool (*on_closing)(void *owner);
};

struct stream_transport {
    void (*flush)(struct stream *stream);
    void (*set_reading)(struct stream *stream, bool reading);
    /* Tells the peer that nothing more will be sent. */
    void (*shut_down)(struct stream *stream);
    /* Must lead to stream_closed(), later. */
    void (*close)(struct stream *stream);
    /* Optional: how many bytes the peer has taken so far while the transport was too full for more.
     * stream_sent() says nothing of those. */
    size_t (*taken_while_full)(struct stream *stream);
};

/*           stream_end()
 *     OPEN --------------> ENDING
 *       |                    |
 *       | stream_close()     | stream_close(), or the output has left and
 *       v                    | the peer has ended or has had its moment
 *     CLOSED <---------------+
 *       |
 *       | later: on_closing until it is done, then on_closed
 *       v
 *     freed
 *
 * A pause is no state: an open stream is read while it has no pause reason. */
enum stream_state {
    STREAM_OPEN,
    STREAM_ENDING, /* its output is leaving, and its input is thrown away */
    STREAM_CLOSED,
};

/* A pause reason says why a stream is not being read. It is read again once every reason has
 * gone. */
enum pause_reason {
    PAUSE_HANDLER = 1 << 0,      /* its handler is not ready for more */
    PAUSE_ENDING = 1 << 1,       /* nothing more will be read */
    PAUSE_OUTPUT = 1 << 2,       /* its replies pile up */
    PAUSE_DISK = 1 << 3,         /* too much waits for a commit */
    PAUSE_RATE = 1 << 4,         /* too much waits for a publish rate */
    PAUSE_INPUT_BUDGET = 1 << 5, /* see base/input_budget.h */
    PAUSE_TURN = 1 << 6,         /* it is in one of the env's queues, and will be parsed soon */
};

struct stream {
    struct env *env;
    const struct stream_transport *transport;
    const struct stream_handler *handler;
    void *owner;
    void (*on_drained)(void *owner); /* optional, for a stream on top: all the output has left */
    struct short_text peer;
    const char *certified_name; /* the common name in the peer's trusted certificate, or NULL */
    const char *failure;        /* why the transport closed it, if not at the peer's wish */
    enum stream_state state;
    unsigned paused; /* a mask of pause reasons */
    bool awaits_writable;
    bool input_ended;
    struct timer linger;

    struct buffer *input; /* bytes that the handler has not used yet */
    size_t input_size;
    size_t expected;
    size_t gathered, most_gathered;
    struct reservation reservation;
    struct {
        uint64_t turn; /* the last one in which it was parsed */
        int64_t end_us;
        unsigned effort; /* since the clock was last read */
    } share;

    VEC(struct slice) output;
    size_t queued_bytes;
    size_t spare; /* free bytes behind the last slice, in a buffer of our own */
    struct output_share output_share;

    struct list link, unflushed, resumed;
};

/* For handlers. */

void stream_attach(struct stream *stream, const struct stream_handler *handler, void *owner);

static inline bool stream_is_reading(const struct stream *stream)
{
    return stream->state == STREAM_OPEN && !stream->paused;
}

/* A NULL stream, as of a client that has none, is not closed. */
static inline bool stream_is_closed(const struct stream *stream)
{
    return stream && stream->state == STREAM_CLOSED;
}

/* A pause or a resume for one reason may be repeated. */
void stream_pause(struct stream *stream, enum pause_reason reason);
void stream_resume(struct stream *stream, enum pause_reason reason);

/* An effort says how much a request may have cost, and so decides how soon the clock is read. */
enum effort {
    EFFORT_SLIGHT = 1,
    EFFORT_ANY = 32,
};

/* Pauses the stream until a later turn, behind those that ask for less. Only on_input may call
 * it. */
void stream_yield(struct stream *stream);

/* Pauses a stream that has had its share of this turn, until a later one. */
void stream_check_share(struct stream *stream);

/* A handler's on_input calls this after each request. */
static inline void stream_note_request(struct stream *stream, enum effort effort)
{
    stream->share.effort += effort;
    if (stream->share.effort >= EFFORT_ANY)
        stream_check_share(stream);
}

/* With this, on_input says that the unused input starts a unit of `size` bytes. It is then read
 * into a buffer of just that size, which the handler can keep without copying. */
void stream_expect(struct stream *stream, size_t size);

/* With this, on_input says that the handler itself now keeps `size` bytes of a unit that may grow
 * to `most`. Both kinds of unit count against the bound in base/input_budget.h, which may pause the
 * stream. */
void stream_note_gathered(struct stream *stream, size_t size, size_t most);

/* Queues `size` bytes, for the caller to fill in before the turn ends. */
uint8_t *stream_reserve(struct stream *stream, size_t size);

/* Queues the bytes: a share of them if they are many and have an owner, or else a copy. */
void stream_write(struct stream *stream, struct slice bytes);

/* True if output is below its bounds, for this stream and overall. After a false, on_writable
 * follows. */
bool stream_is_writable(struct stream *stream);

/* True if all streams together have more output waiting than they should. */
bool streams_are_overloaded(const struct env *env);

/* Closes once the output has left and the peer has stopped sending, or had a moment to. To close
 * with input unread would reset the connection, and could cost the peer our last words. */
void stream_end(struct stream *stream);

/* Closes the stream at once, and drops its output. It may be repeated. */
void stream_close(struct stream *stream);

/* For transports. */

void stream_init(struct stream *stream, struct env *env, const struct stream_transport *transport);

/* Sets up a stream that rides on `carrier`, and stands for it when the env ends or closes them
 * all. */
void stream_init_over(struct stream *stream, struct stream *carrier,
                      const struct stream_transport *transport);

/* Has the transport's `flush` called at the end of the turn, as a write does. */
void stream_flush_soon(struct stream *stream);

/* Gives the place to read to, if the stream has one of its own. Otherwise any scratch memory will
 * do, and `*size` may shrink. */
bool stream_input_space(struct stream *stream, uint8_t **space, size_t *size);
void stream_received(struct stream *stream, const uint8_t *data, size_t size);
void stream_input_ended(struct stream *stream);

/* Notes that the first `size` bytes of the output have left. */
void stream_sent(struct stream *stream, size_t size);

/* A transport calls this after its `close`. It returns false if the handler asks for another turn
 * before stream_closed(). */
bool stream_wind_down(struct stream *stream);
void stream_closed(struct stream *stream);

/* For the env. */

void streams_parse_resumed(struct env *env);
void streams_flush(struct env *env);
void streams_end_all(struct env *env, int64_t within_ms);
void streams_close_all(struct env *env);
