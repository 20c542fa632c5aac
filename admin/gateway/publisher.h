/* A publisher does a client library's work for a producer that has none. It chooses partitions,
 * numbers the messages, and sends them again if the topic disconnects it. */
#pragma once

#include "admin/router/request.h"
#include "broker/topic/producer.h"
#include "proto/message_id.h"

struct publisher;

struct outcome {
    struct message_id id;      /* its position is -1:-1 for a duplicate */
    const struct error *error; /* if it was not stored, and never will be */
};

struct publisher_options {
    const char *name;         /* NULL to have one made up */
    bool name_is_stem;        /* if the name is in use, a number is added to it */
    int64_t last_sequence_id; /* -1, unless numbering is to go on from there */
    bool murmur_hash;         /* for keys, in place of Java's */
    bool round_robin;         /* without a key, in place of one partition for all */
    int64_t timeout_ms;       /* 0 for none */
    int64_t schema_version;
    bool encrypted;
    bool chunks; /* a message that is too large for a frame goes in chunks */
    struct description *description;
    struct stream *stream; /* optional: for a fault to close */

    /* on_outcome runs once for each send, in order within a partition, and perhaps inside
     * publisher_send(). The message is NOT durable yet: see producer_sink. The callback may not
     * call the publisher or a topic. If the publisher closes first, `outcome` is NULL. */
    void (*on_outcome)(void *owner, void *tag, const struct outcome *outcome);
    void *owner;
};

/* The options of a route that sends for its caller. Each message brings its own schema version. */
static inline struct publisher_options publisher_options_for_tool(const char *name)
{
    return (struct publisher_options){name,
                                      true,
                                      -1,
                                      .round_robin = true,
                                      .timeout_ms = SECONDS(30),
                                      .schema_version = NO_SCHEMA_VERSION,
                                      .chunks = true};
}

/* Returns what stats are to say about the caller of such a route. The caller releases it. */
struct description *description_of_request(const struct request *request);

/* Returns the metadata with which a message goes on to another topic. It borrows from `given`. */
MessageMetadata metadata_to_forward(const MessageMetadata *given);

/* Creates the topic if its namespace allows. A partition gets its producer at its first send. */
enum err publisher_open(struct broker *broker, const struct topic_name *name,
                        const struct publisher_options *options, struct publisher **opened,
                        struct error *error);

/* Gives every partition its producer now, so that a refusal is known before any send. */
enum err publisher_connect(struct publisher *publisher, struct error *error);

/* Fills in the producer's name, the publish time, the schema version and, if that is 0, the
 * sequence id. `payload` must be compressed already if `metadata` says so. The message goes to
 * `partition` if the publisher has such a one to choose. */
void publisher_send_to(struct publisher *publisher, int partition, MessageMetadata metadata,
                       struct slice payload, void *tag);

static inline void publisher_send(struct publisher *publisher, MessageMetadata metadata,
                                  struct slice payload, void *tag)
{
    publisher_send_to(publisher, -1, metadata, payload, tag);
}

/* True while so much waits that no more should be sent before the next outcome. */
bool publisher_is_behind(const struct publisher *publisher);

/* Closes the publisher, which may be NULL, and drops the sends that have no outcome yet. */
void publisher_close(struct publisher *publisher);
