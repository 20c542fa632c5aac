/* Keeps the functions worker running beside the broker.
 *
 * The worker is run as `run --supervised [--conf FILE] [--after-crash REASON]`. It reads one line
 * of JSON, with its key and the settings that lead it to the broker. Exit code 78 means that to
 * start it again is of no use. It ends in good order on SIGTERM, and at once when its standard
 * input ends. It prints these lines:
 *
 *   ready PORT       It serves.
 *   alive            It comes every two seconds. After the first, a long silence means a hang.
 *   failed REASON    It gives up.
 *   crashed REASON   It ends through the fault of a function, which the next one looks for. */
#pragma once

#include "base/io/loop.h"
#include "broker/broker.h"

enum worker_wish {
    WORKER_IF_ENABLED, /* functionsWorkerEnabled decides */
    WORKER_UNWANTED,
    WORKER_WANTED,   /* the broker serves without it, if it cannot be had */
    WORKER_REQUIRED, /* the broker stops, if it cannot be had */
};

bool worker_is_wanted(enum worker_wish wish, const struct settings *settings);

struct worker_options {
    enum worker_wish wish;
    const char *conf;      /* may be NULL */
    struct error *failure; /* is set if the broker is stopped for want of the worker */
};

struct worker;

/* Starts the worker and sets broker->worker, or returns NULL if there is to be none. The other
 * functions take that NULL too. */
struct worker *worker_open(struct loop *loop, struct broker *broker,
                           const struct worker_options *options);

/* Call it after each turn of the broker, whose reset must not be outlived by any function. */
void worker_follow_broker(struct worker *worker);

/* Stops the worker. Returns false if it has nothing to wait for, and otherwise stops the broker
 * once the worker has ended. */
bool worker_stop_first(struct worker *worker);

/* Call it once the loop has stopped, and before the loop or the broker is freed. */
void worker_close(struct worker *worker);
