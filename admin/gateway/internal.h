/* The parts of a subscriber share this: partition_consumer.c holds its places in the subscriptions,
 * subscriber.c passes messages on, held.c follows them until they are acknowledged, and assembly.c
 * joins chunks. */
#pragma once

#include "admin/gateway/subscriber.h"
#include "proto/chunks.h"

/* A partition consumer is a subscriber's place on one partition. */
struct partition_consumer {
    struct subscriber *subscriber;
    char *topic;
    int partition;
    size_t place;              /* among the subscriber's `parts` */
    struct consumer *consumer; /* NULL while it is disconnected */
    int64_t ml_id;             /* of the topic when it last joined, or 0 */
    bool matches;              /* the latest list of topics, or of segments */
    bool is_segment;
    bool refused; /* its last try to join failed, and the log has said so */
    struct list held;
    struct assemblies assemblies;

    bool from_earliest;
    struct position start;  /* for a cursor that an unload has ended; -1:-1 before it has had one */
    struct seqset acked;    /* what the ended cursor had acknowledged beyond `start` */
    bool resuming;          /* the consumer has yet to pass `last` */
    struct message_id last; /* the last that a reader has had; -1:-1 for none */
};

/* An arrival is an entry that the dispatcher has handed over, and that is not wholly passed on. */
struct arrival {
    struct list link;
    struct partition_consumer *part;
    struct position position;
    struct slice sealed;
    struct ack_set *members; /* those to pass on */
    int64_t messages, redelivery_count;
    VEC(struct position) earlier_chunks;

    bool begun;
    struct unpacking unpacking;
};

struct subscriber {
    struct broker *broker;
    struct subscriber_options options;
    const struct topic_set *topics;
    char *subscription, *name;
    VEC(struct partition_consumer *) parts;
    struct map parts_by_topic;
    int64_t *partitions_seen;       /* of each topic that it names */
    struct topic_list_hash matched; /* of the topics that its pattern last matched */
    bool opened;
    bool polls;    /* it may come to have more partitions */
    size_t served; /* the partition consumer that last had a delivery */

    struct list arrivals;
    int64_t arrived_messages, arrived_bytes;
    int64_t permits; /* messages that the client will take */
    bool awake, refused;
    struct map held; /* by position, which no two topics share; the oldest first */
    int64_t assembled_bytes;
    struct timer pump, check;
};

/* Returns the managed ledger of a partition consumer that is connected. */
static inline struct managed_ledger *partition_consumer_ml(const struct partition_consumer *part)
{
    return topic_ml(topic_of(part->consumer->subscription));
}

/* partition_consumer.c */

/* Joins each partition that the subscriber is not on. If `patient`, one that refuses is only
 * logged. */
enum err partition_consumers_connect(struct subscriber *subscriber, bool patient,
                                     struct error *error);
void partition_consumers_close(struct subscriber *subscriber);

/* Returns the connected partition consumer whose topic has this message, or NULL. */
struct partition_consumer *partition_consumer_find(const struct subscriber *subscriber,
                                                   struct message_id id);

/* Drops all that `part` has been handed, which the dispatcher will hand out again. A reader keeps
 * its unfinished messages: it goes on from the last whole one, and their chunks may lie before. */
void partition_consumer_forget(struct partition_consumer *part);

/* Acknowledges an entry but for `members`, which may be NULL. */
void partition_consumer_ack(struct partition_consumer *part, struct position position,
                            const struct ack_set *members);

/* subscriber.c */

/* Changes one of the subscriber's counts of bytes, which all go against base/output_budget.h. */
void subscriber_count(struct subscriber *subscriber, int64_t *bytes, int64_t change);
void subscriber_receive(struct partition_consumer *part, const struct delivery *delivery);
bool subscriber_has_room(struct subscriber *subscriber);
void subscriber_pump_soon(struct subscriber *subscriber);
void arrival_free(struct arrival *arrival);

/* held.c */

/* Notes that the arrival's members are about to go out, in place of any earlier delivery. */
void held_begin(struct arrival *arrival);
void held_passed_on(struct partition_consumer *part, struct message_id id);
void held_forget_all(struct partition_consumer *part);

/* assembly.c */

/* Takes a chunk. Returns true for the last, whose arrival then becomes the whole message. */
bool assembly_add(struct arrival *arrival);
void assemblies_forget(struct partition_consumer *part);
