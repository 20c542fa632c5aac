/* The real env: a libuv loop with the system's clocks, threads and TCP. */
#pragma once

#include "base/error.h"
#include "base/io/connection_limit.h"
#include "base/stream.h"

struct loop;

struct loop_handler {
    /* Runs before each wait for I/O. Returns true if there is more to do without waiting. */
    bool (*turn)(void *owner);
    /* SIGINT or SIGTERM has arrived. */
    void (*on_interrupt)(void *owner);
};

struct loop *loop_new(void);
struct env *loop_env(struct loop *loop);

/* Runs until loop_stop(). It then closes every listener and stream, and completes every job. */
void loop_run(struct loop *loop, const struct loop_handler *handler, void *owner);
void loop_stop(struct loop *loop);
void loop_free(struct loop *loop);

/* Listens on `*port`, or on a free port if that is 0, and stores the port taken. `accept` must
 * attach a handler to the stream, or close it. `limit` must outlive the loop. */
enum err loop_listen(struct loop *loop, const char *host, int64_t *port,
                     struct connection_limit *limit,
                     void (*accept)(void *owner, struct stream *stream), void *owner,
                     struct error *error);

/* Returns a stream that can be written to at once. If the connection fails, it closes with a
 * `failure`. Blocks while a host name is resolved. */
enum err loop_dial(struct loop *loop, const char *host, int64_t port, struct stream **stream,
                   struct error *error);

/* These clocks are finer than the env's, and are for measuring. */
int64_t clock_now_us(void);
int64_t clock_wall_us(void);
