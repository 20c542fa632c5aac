/* A client's connection, as the command handlers see it. */
#pragma once

#include "broker/broker.h"
#include "broker/outbox.h"
#include "broker/wire/quirks.h"
#include "proto/message_id.h"
#include "proto/properties.h"

/* See watch.h. Clients number each kind by itself. */
enum watch_kind {
    WATCH_LAYOUT,
    WATCH_GROUP,
    WATCH_LIST,
    WATCH_KINDS,
};

struct connection {
    struct broker *broker;
    struct stream *stream;
    const char *listener; /* that of the port that it came to, or NULL */
    struct outbox outbox;
    struct arena *arena; /* the broker's, which lasts for one frame */

    struct session *session; /* who has logged in; see session.c */
    bool connected;
    int32_t protocol_version;
    bool by_source_position; /* how its replicators match their receipts */
    bool gets_entry_metadata;
    bool has_headroom; /* see quirks.h */
    char *client_version;
    const struct quirks *quirks; /* once it is connected */

    struct map producers, consumers, watchers; /* by the client's ids */
    struct map evicted; /* ids of producers that the broker closed, whose sends may still arrive */

    struct map watches[WATCH_KINDS];
    struct list behind; /* the watches that have news to send */
    struct timer news;

    struct list stalled;  /* consumers that wait for room in the stream, the longest first */
    uint64_t last_served; /* the id of the consumer that was last sent a message */

    struct timer keep_alive;
    int64_t last_heard_ms;
    bool pinged;
    bool repeating;     /* see connection_repeat_later() */
    struct timer delay; /* see connection_delay() */
    bool delayed;
    VEC(uint64_t) seeks; /* the ids of those that are done and not yet answered */
    struct timer seek_reply;
    int64_t last_ended_txn;           /* by this connection */
    const struct producer *throttled; /* the one for whose publish rate it is paused, or NULL */
};

/* A handler replies on success. A failure is answered as its row in the command table says. */
typedef enum err command_fn(struct connection *connection, const struct frame *frame,
                            struct error *error);

struct command {
    enum permission permission; /* on the topic, subscription or namespace that it names */
    command_fn *handle;
    /* Sends the error to the client. Without it, an error closes the connection. */
    void (*refuse)(struct connection *connection, const struct frame *frame,
                   const struct error *error);
};

/* NULL for a command that no client may send. */
const struct command *command_find(CommandType type);
enum err command_authorize(const struct connection *connection, const struct command *command,
                           const struct frame *frame, struct error *error);

/* Replies keep their order, and wait until what came before them is durable. */
void connection_reply(struct connection *connection, CommandType type, const void *command);

/* A frame over the limit would cost the client its connection, so a list that may be long is sent
 * with this. */
enum err connection_reply_if_fits(struct connection *connection, CommandType type,
                                  const void *command, struct error *error);
enum err connection_reply_success(struct connection *connection, uint64_t request_id);
void connection_reply_error(struct connection *connection, uint64_t request_id,
                            const struct error *error);

/* A handler whose work takes several turns returns this error before it has done anything that
 * cannot be repeated. It gets the same command again, and those behind it wait. */
enum err connection_repeat_later(struct connection *connection, struct error *error);

/* Has the handler get its command again after `ms`. On that second call it returns OK. */
enum err connection_delay(struct connection *connection, int64_t ms, struct error *error);

/* What stats say about a producer or consumer of this connection. */
struct description *connection_describe(const struct connection *connection, KeyValue **metadata,
                                        size_t count);

/* Clients count no partition in the id of a segment's message. */
static inline int partition_index(const struct topic *topic)
{
    return topic_partition(topic) < 0 || topic_is_segment(topic) ? -1 : topic_partition(topic);
}

/* Clients take this request id to mean that nobody asked. */
#define UNSOLICITED UINT64_MAX

/* session.c */
command_fn handle_connect, handle_auth_response, handle_ping, handle_pong;
void session_end(struct connection *connection);

/* Authorizes whoever has logged in on the connection, and everybody while authentication is off. */
enum err session_authorize(const struct connection *connection, enum permission permission,
                           struct resource resource, struct error *error);

/* Authorizes the use of a topic, in any of its spellings. `subscription` may be NULL. */
enum err session_authorize_topic(const struct connection *connection, enum permission permission,
                                 const char *topic, const char *subscription, struct error *error);

/* The role that has logged in, or NULL while authentication is off. */
const char *session_role(const struct connection *connection);

/* schema.c */
command_fn handle_get_schema, handle_new_schema;

/* Both run before the client is attached to `topic`. `schema` is NULL if it sent none. The first
 * yields the version that the producer's answer names, or -1 for none. */
enum err schema_admit_producer(struct connection *connection, struct topic *topic,
                               const Schema *schema, bool replicator, int64_t *version,
                               struct error *error);
enum err schema_admit_consumer(struct connection *connection, struct topic *topic,
                               const Schema *schema, struct error *error);

/* lookup.c */
command_fn handle_lookup, handle_partitioned_metadata;
enum err connection_admit_lookup(struct connection *connection, struct error *error);

/* topic_list.c */
command_fn handle_get_topics, handle_watch_topics, handle_close_watcher;
void watchers_reauthorize(struct connection *connection);
void watchers_close(struct connection *connection);

/* scalable_layout.c, scalable_group.c and scalable_list.c */
command_fn handle_watch_layout, handle_close_layout_watch, handle_join_group, handle_leave_group,
    handle_watch_scalables, handle_close_list_watch;

/* watch.c */
void watches_catch_up(struct connection *connection);
void watches_reauthorize(struct connection *connection);
void watches_close(struct connection *connection);

/* produce.c */
command_fn handle_producer, handle_send, handle_close_producer;

/* `start` is the part that has come of a large frame. Pauses unless the rest can be used. */
void pace_large_frame(struct connection *connection, struct slice start);

/* consume.c */
command_fn handle_subscribe, handle_flow, handle_ack, handle_redeliver, handle_close_consumer,
    handle_unsubscribe;
enum err connection_find_consumer(struct connection *connection, uint64_t id,
                                  struct consumer **consumer, struct error *error);

/* position.c */
command_fn handle_seek, handle_get_last_message_id, handle_consumer_stats;

/* This must come before a consumer returns, or the late answer would empty its new queue. */
void connection_answer_seeks(struct connection *connection);

/* transaction.c */
command_fn handle_watch_coordinators, handle_close_tc_watch, handle_coordinator_connect,
    handle_new_txn, handle_add_partition, handle_add_subscription, handle_end_txn;
enum err connection_find_transaction(struct connection *connection, struct txn_id id,
                                     struct transaction **txn, struct error *error);

#define TXN_ID_OF(command) \
    ((struct txn_id){(command)->txnid_most_bits, (command)->txnid_least_bits})
