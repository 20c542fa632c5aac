/* The broker: a store, and everything in it. It owns no socket, clock or thread; those come from
 * the env, so a test can run several in one process and step each by hand. */
#pragma once

#include "broker/auth/access.h"
#include "broker/controls/controls.h"
#include "broker/functions_worker.h"
#include "broker/offload/offload.h"
#include "broker/packages/packages.h"
#include "broker/registry/listing.h"
#include "broker/replication/replication.h"
#include "broker/scalable/scalable.h"
#include "broker/settings/listeners.h"
#include "broker/settings/live_settings.h"

/* Whoever has asked for a reset. */
struct broker_reset {
    /* Whether this stream may stay open: it holds nothing of the broker's but an outbox. */
    bool (*spares)(struct broker_reset *reset, const struct stream *stream);
    /* Runs once: in the turn in which the broker has started over, or when it is closed before
     * that. The code of `outcome` is OK if it has been reset. */
    void (*done)(struct broker_reset *reset, const struct error *outcome);
};

struct broker {
    struct env *env;
    const struct settings *given_settings;
    const struct settings *settings; /* those in force */
    struct live_settings live_settings;
    struct store *store;
    struct topic_host topics;
    struct registry registry;
    struct listings *listings;
    struct scalables *scalables;
    struct schemas *schemas;
    struct access *access;
    struct replication *replication;
    struct offload *offload;
    struct packages packages;

    struct listeners listeners;
    struct arena frame_arena; /* for the frame that is being handled, on whichever connection */
    int64_t gateway_bytes;    /* of sends from WebSockets and REST that have no outcome yet */
    struct map sending_back;  /* the subscriptions whose dead letters are on their way, by topic */
    int64_t message_tasks;    /* searches, tails and imports that are under way */
    int64_t lookups, lookups_ms; /* how many came in that millisecond */
    bool has_java_replicator;    /* one has come since the start; see wire/quirks.h */
    bool stopping;
    int64_t failed_commits; /* for want of room. After each, it has started over as after a crash */
    struct timer rest;      /* until it may do so again */

    const struct functions_worker *worker; /* NULL unless one runs beside the broker */

    struct controls *controls;  /* NULL without --test-controls */
    struct error no_way_back;   /* why it cannot be reset, unless the code is OK */
    struct broker_reset *reset; /* the one under way, or NULL */
    int64_t resets;             /* how many there have been */
};

/* The URL of the internal listener. It may be NULL with TLS or without, but not both. */
static inline const char *broker_url(const struct broker *broker, enum scheme scheme)
{
    return broker->listeners.internal->urls[scheme];
}

/* Takes over `store`, even on failure. `settings` must outlive the broker, and hold the ports that
 * were really taken. */
enum err broker_open(struct env *env, const struct settings *settings, struct store *store,
                     struct broker **opened, struct error *error);

/* Remembers what the store holds, for broker_reset(). Call it before the first turn. */
void broker_enable_test_controls(struct broker *broker);

/* Over the next turns: closes the streams, lets the jobs end, and opens everything again on the
 * store as it was at the start. The broker and its store keep their addresses, and nothing in them
 * does. None may be under way. */
enum err broker_reset(struct broker *broker, struct broker_reset *reset, struct error *error);

/* One turn of the loop: timers, dispatch, upkeep, the commit, and one flush of each socket.
 * Returns true if another turn is needed at once. */
bool broker_turn(struct broker *broker);

/* Overrides a dynamic setting, at once and for good. A NULL `value` ends the override. */
enum err broker_configure(struct broker *broker, const char *name, const char *value,
                          struct error *error);

/* Finds where to send a client for the topic. `listener` may be NULL. */
enum err broker_lookup(struct broker *broker, const struct topic_name *name, const char *listener,
                       const struct advertised **found, struct error *error);

/* Takes no further requests. Turns must go on until broker_has_stopped(), by when all that was
 * accepted is durable and confirmed. */
void broker_stop(struct broker *broker);
bool broker_has_stopped(const struct broker *broker);

/* Every stream must be closed and every job complete. Without broker_stop() it is a crash. */
void broker_close(struct broker *broker);
