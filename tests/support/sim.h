/* A whole broker in a simulated world, and clients that speak the real protocols to it.
 * Unless it says otherwise, each call lets the broker run until it has nothing left to do. */
#pragma once

#include "admin/admin.h"
#include "proto/client/client.h"
#include "tests/support/world.h"

#define NAMESPACE "/admin/v2/namespaces/public/default"
#define TOPIC(name) "/admin/v2/persistent/public/default/" name
#define SCALABLE(name) "/admin/v2/scalable/public/default/" name

struct sim {
    struct world world;
    struct settings settings;
    struct broker *broker;
    struct admin *admin;
    bool test_controls; /* for the next start too */
    VEC(struct peer *) peers;
    struct sim *neighbour; /* the other cluster; see sites.h */

    VEC(char) http_input;
    bool http_closed;
    json_t *reply; /* of the last admin call */
};

/* settings_set(), for one "key=value". */
enum err settings_assign(struct settings *settings, const char *assignment, struct error *error);

/* Takes settings as "key=value". */
#define sim_start(...) \
    sim_start_seeded(1, (const char *[]){"keepAliveIntervalSeconds=0", ##__VA_ARGS__, NULL})
struct sim *sim_start_seeded(uint64_t seed, const char *const *settings);
void sim_stop(struct sim *sim);

/* These are the parts of a start and of a crash. Files may be changed while no broker runs. */
struct sim *sim_new(uint64_t seed, const char *const *settings);
void sim_boot(struct sim *sim);
void sim_halt(struct sim *sim);

/* Serves the binary protocol, as the `accept` of world_dial(). */
void sim_accept(void *broker, struct stream *stream);

void sim_enable_test_controls(struct sim *sim);

/* Runs `count` seeds, or as many as GEMINGA_SEEDS says, or GEMINGA_SEED alone. */
void sim_each_seed(int64_t count, void (*run_seed)(int64_t seed));

/* One turn, with its input, output and jobs. Returns whether there may be more to do. */
bool sim_step(struct sim *sim);
void sim_settle(struct sim *sim);
void sim_advance(struct sim *sim, int64_t ms);

/* While held, commits or cold reads wait. */
void sim_hold(struct sim *sim, enum lane lane);
void sim_release(struct sim *sim, enum lane lane);

/* Both drop every connection. */
void sim_crash_and_restart(struct sim *sim);
void sim_restart(struct sim *sim);

/* The store's file as it is now, as a snapshot of the disk would have it. The caller releases it.
 */
struct buffer *sim_snapshot(struct sim *sim);

/* Crashes, and starts again from such a file or, given NULL, from nothing. */
void sim_restore(struct sim *sim, const struct buffer *snapshot);

struct topic *sim_topic(struct sim *sim, const char *name);

/* Admin */

/* Sends raw bytes, and returns all that comes back. */
const char *sim_http(struct sim *sim, const char *request);

/* Returns the status, or 0 if no reply comes, and keeps the body in `reply`. */
int sim_admin(struct sim *sim, const char *method, const char *path, const char *body);

/* Each insists on success. sim_number() follows keys, separated by dots, into the reply to a GET.
 */
void sim_set(struct sim *sim, const char *path, const char *body);
void sim_put(struct sim *sim, const char *path, const char *body);
int64_t sim_number(struct sim *sim, const char *path, const char *keys);
const char *sim_reason(const struct sim *sim);

void expect_json(struct sim *sim, const char *path, const char *expected);

/* Clients. Each peer is one connection with at most one producer and one consumer. */

struct received {
    struct position position;
    struct short_text text, key; /* the start of its payload or of a real batch's, and its key */
    size_t size;
    int32_t messages;
    int32_t chunk, chunks; /* counted from 1, or 0 */
    struct short_text uuid;
    uint32_t redelivery_count;
    int64_t ack_set; /* its first word, or -1 */
    int64_t epoch;
    BrokerEntryMetadata entry_metadata;
};

struct peer {
    struct sim *sim;
    struct client *client; /* NULL once the connection is closed */
    bool answered;         /* the last request... */
    struct error refusal;  /* ...and how */
    bool evicted;          /* the broker closed its producer or consumer */

    const char *name; /* of its producer, if a test chooses one */
    ProducerAccessMode mode;
    bool ready;
    int64_t topic_epoch, last_sequence_id;
    uint64_t sent, sequence_id, receipted_id;
    VEC(struct position) receipts;
    ServerError send_error;

    uint64_t txn; /* if not 0, its sends and acknowledgements are in this transaction */

    VEC(struct received) inbox;
    size_t taken;
    bool active;
    uint64_t begun;
    struct position last_id, mark_delete;
    int32_t last_batch_index;

    /* Segments by their ids, as in "(0) 1 2" with 0 sealed, and "1* 2" with 1 shared by bucket. */
    struct short_text layout, assignment;
    json_t *scalable_topics; /* that a watch of the namespace has told of, as keys */
};

struct peer *sim_connect(struct sim *sim);
void peer_drop(struct peer *peer);

/* The tests write these commands themselves, as a check on proto/client's producer and consumer. */
void client_send(struct client *client, uint64_t producer_id, const MessageMetadata *metadata,
                 struct slice payload);
void client_flow(struct client *client, uint64_t consumer_id, uint32_t permits);

/* Sends a command under a new request id, and returns whether it succeeded. */
#define peer_ask(peer, type, command) \
    peer_ask_with_id(peer, COMMAND_TYPE__##type, command, &(command)->request_id)
bool peer_ask_with_id(struct peer *peer, CommandType type, const void *command,
                      uint64_t *request_id);

bool peer_produce(struct peer *peer, const char *topic);
struct peer *sim_producer(struct sim *sim, const char *topic);

struct sending {
    const char *text;
    const char *key;
    size_t size;      /* pads the text */
    int32_t messages; /* claims to be a batch of so many */
    int64_t publish_ms;
    int64_t delay_ms;
    const char *color;   /* a property */
    const char *members; /* a real batch, as words of the form key=text or text */
    const int64_t *ids;  /* the sequence ids of its members */
    bool encrypted;      /* claims to be, so that the broker cannot read it */
    const char *replicated_from;
    CompressionType compression;
    int32_t chunk, chunks; /* counted from 1; the chunks of a message share a sequence id */
};

/* Only queues the send. */
#define peer_send(peer, ...) peer_send_message(peer, (struct sending){.text = __VA_ARGS__})
void peer_send_message(struct peer *peer, struct sending sending);

/* Publishes each word as a message, and insists on the receipts. */
void peer_publish(struct peer *peer, const char *words);
void sim_publish(struct sim *sim, const char *topic, const char *words);
void sim_fill(struct sim *sim, const char *topic, int64_t count, size_t size);

/* A new subscription starts at the earliest message. */
struct subscribing {
    const char *topic, *subscription, *name;
    enum subscription_type type;
    int priority;
    int64_t permits; /* 0 is 1,000; -1 is none */
    bool latest, reader, compacted;
    const char *property, *value;
    const struct position *start;
    const struct key_range *range;
};

#define peer_subscribe(peer, ...) \
    peer_subscribe_with(peer, (struct subscribing){.topic = __VA_ARGS__})
#define sim_consumer(sim, ...) sim_consumer_with(sim, (struct subscribing){.topic = __VA_ARGS__})
bool peer_subscribe_with(struct peer *peer, struct subscribing subscribing);
struct peer *sim_consumer_with(struct sim *sim, struct subscribing subscribing);

struct acking {
    struct position position;
    bool cumulative, receipt;
    int64_t ack_set; /* 0 for the whole entry */
};

#define peer_ack(peer, ...) peer_ack_with(peer, (struct acking){.position = __VA_ARGS__})
void peer_ack_with(struct peer *peer, struct acking acking);
void peer_ack_all(struct peer *peer);

void peer_flow(struct peer *peer, uint32_t permits);
void peer_nack(struct peer *peer, const struct position *position); /* NULL for everything */
void peer_seek(struct peer *peer, struct position position);
void peer_seek_time(struct peer *peer, int64_t wall_ms);
void peer_ask_last_id(struct peer *peer);

/* A V5 client's commands. Each leaves what it hears in the peer, now and later. */
bool peer_watch_layout(struct peer *peer, const char *topic);
bool peer_join(struct peer *peer, const char *topic, const char *name, bool checkpoint);
void peer_leave(struct peer *peer);
void peer_watch_scalable_topics(struct peer *peer, const char *property, const char *value);

/* Begins a transaction, and ends one. */
uint64_t peer_begin(struct peer *peer, int64_t timeout_ms);
bool peer_end(struct peer *peer, uint64_t txn, TxnAction action);

/* The id of the `index`th message that it ever received. */
struct position peer_id(const struct peer *peer, size_t index);

/* Checks the texts that have arrived since the last check, separated by spaces. */
#define expect_messages(peer, words) expect_text(peer_take(peer), words)
const char *peer_take(struct peer *peer);
