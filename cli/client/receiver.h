/* What `client consume` and `client read` share. A reader is a consumer whose subscription is not
 * durable, starts at a given id, and acknowledges nothing that anyone will see. */
#pragma once

#include "cli/client/codec.h"
#include "cli/client/session.h"
#include "proto/chunks.h"
#include "proto/client/consumer.h"
#include "proto/unpack.h"

enum on_encrypted {
    ENCRYPTED_FAIL,
    ENCRYPTED_DISCARD,
    ENCRYPTED_CONSUME,
};

struct receive_options {
    struct session_options session;
    int64_t wanted, queue_size, most_chunked;
    double rate;
    bool hex, hide_content, content_only, print_metadata, drop_chunks;
    int use_schema, on_encrypted;

    char *subscription;
    int type, transient, position;
    bool is_pattern, replicated;
    int64_t start_ms, end_ms;

    char *start;
    bool inclusive;
};

/* There is a consumer for each topic or partition. */
struct consumer {
    struct receiver *receiver;
    struct client_consumer client;
    char *topic;
    int32_t partition;
    enum {
        CONSUMER_OPENING,
        CONSUMER_SEEKING,
        CONSUMER_OPEN,
        CONSUMER_GONE,
    } state;
    bool sought;
    bool is_late; /* its segment was made during the run, so all its messages are new */

    /* A reader passes over what comes before this: an entry, and a place in its batch. */
    struct message_id start;

    struct map codecs; /* by schema version */
    struct assemblies assemblies;
};

/* A delivery is an entry that has arrived, and waits its turn to be shown. */
struct delivery {
    struct list link;
    struct consumer *consumer;
    struct slice sealed; /* the entry, or the message that its chunks make */
    struct position position;
    uint32_t redeliveries;
    BrokerEntryMetadata entry_metadata;
    struct unpacking unpacking;
    int32_t next;             /* the place of the first member that has not had its turn */
    uint64_t *unacknowledged; /* a bit for each member */
    VEC(struct position) earlier_chunks;
};

struct receiver {
    struct run run;
    struct receive_options options;
    bool is_reader;
    struct message_id start;

    VEC(struct consumer *) consumers;
    struct map by_topic;
    struct topic_pattern *pattern;
    char *namespace;
    int64_t next_search_us;

    struct list deliveries;
    struct codec *awaited_codec; /* nothing is shown until its schema has come */
    bool closing;
    int64_t shown;
    struct error failure;
};

/* consumers.c: keeps a consumer open on each topic. */
void consumer_add(struct run *run, const char *topic);
void consumers_turn(struct receiver *receiver);
void consumers_close(struct receiver *receiver);
void consumers_free(struct receiver *receiver);

/* deliveries.c: from frames to acknowledgements. */
enum err deliveries_add(struct client_consumer *client, const CommandMessage *command,
                        struct slice entry, struct error *error);
enum err deliveries_show(struct receiver *receiver, struct error *error);

/* Forgets the consumer's waiting entries and chunks, having acknowledged what was shown. */
void deliveries_drop(struct consumer *consumer);

/* show.c: prints a message, and decodes it if there is a `codec`. */
void show_message(const struct delivery *delivery, const struct plain_message *message,
                  const struct codec *codec);
