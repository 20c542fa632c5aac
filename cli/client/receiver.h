/* What `client consume` and `client read` share. A reader is a consumer whose subscription is not
 * durable, starts at a given id, and acknowledges nothing that anyone will see. */
#pragma once

#include "cli/client/codec.h"
#include "cli/client/session.h"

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

/* One for each topic or partition. */
struct consumer {
    struct receiver *receiver;
    uint64_t id;
    char *topic;
    int32_t partition;
    enum {
        CONSUMER_OPENING,
        CONSUMER_SEEKING,
        CONSUMER_OPEN,
        CONSUMER_GONE,
    } state;
    bool sought;
    int64_t owed; /* permits that it has used and not been given back */

    /* A reader passes over what comes before this: an entry, and a place in its batch. */
    MessageIdData start;

    struct map codecs; /* by schema version */
    struct map chunks; /* messages that are not whole yet, by uuid */
};

/* An entry that has arrived, and waits its turn to be shown. */
struct delivery {
    struct list link;
    struct consumer *consumer;
    struct arena arena;
    MessageIdData id;
    uint32_t redeliveries;
    const MessageMetadata *metadata;
    struct slice payload;     /* expanded; of a batch, the members not shown yet */
    int32_t next;             /* the place of the first of those */
    uint64_t *unacknowledged; /* a bit for each member */
    VEC(MessageIdData) chunk_ids;
};

struct receiver {
    struct run run;
    struct receive_options options;
    bool is_reader;
    MessageIdData start;

    VEC(struct consumer *) consumers; /* by id */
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
void consumer_closed_by_broker(struct consumer *consumer);
void consumers_turn(struct receiver *receiver);
void consumers_close(struct receiver *receiver);
void consumers_free(struct receiver *receiver);

/* deliveries.c: from frames to acknowledgements. */
enum err deliveries_add(struct consumer *consumer, const struct frame *frame, struct error *error);
enum err deliveries_show(struct receiver *receiver, struct error *error);

/* Forgets the consumer's waiting entries and chunks, having acknowledged what was shown. */
void deliveries_drop(struct consumer *consumer);

/* show.c. `member` is NULL outside a batch. */
void show_message(const struct delivery *delivery, const SingleMessageMetadata *member,
                  struct slice payload, const struct codec *codec);
