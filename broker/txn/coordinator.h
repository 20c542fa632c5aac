/* The transaction coordinator. All topics share one commit, so a transaction ends in a single step:
 * its outcome, its acknowledgements and the fate of its entries are on disk together, or none is.
 *
 * Clients spread their transactions over as many coordinators as they are told of. Those are only
 * numbers here, since ids are unique across them. */
#pragma once

#include "broker/registry/registry.h"
#include "broker/txn/outcomes.h"

struct txn_id {
    uint64_t most_bits; /* its coordinator */
    uint64_t least_bits;
};

/* Where a transaction has sent or acknowledged. By id and name, since either may be deleted. */
struct txn_part {
    int64_t topic_id;
    char *subscription; /* NULL for sends */
};

struct transaction {
    struct coordinator *coordinator;
    int64_t id, number;            /* its least and most significant bits */
    char *owner;                   /* the role that began it, or NULL */
    int64_t opened_ms, timeout_ms; /* by store_now_ms() */
    int64_t opened_wall_ms;        /* what clients are shown */
    VEC(struct txn_part) parts;
    json_t *announced; /* names that its client gave: subscriptions by topic, and "" for sends */
    int64_t announced_count, announced_bytes;

    struct timer timeout;
    struct store_waiter ending;
};

struct coordinator {
    struct registry *registry;
    struct txn_registrar registrar;
    struct map open;          /* by id, the oldest first */
    struct map ending;        /* decided, and waiting for the disk */
    struct outcomes outcomes; /* of those that a client has ended */
    int64_t announced_bytes;  /* of all transactions */
    int64_t last_id;          /* since the start */
    int64_t started_ms;
};

enum err coordinator_open(struct registry *registry, struct coordinator **opened,
                          struct error *error);

/* Takes NULL too. */
void coordinator_close(struct coordinator *coordinator);

/* Whether there is a coordinator of this number. */
enum err coordinator_check(const struct coordinator *coordinator, uint64_t number,
                           struct error *error);
enum err coordinator_scale(struct coordinator *coordinator, int64_t count, struct error *error);

enum err transaction_begin(struct coordinator *coordinator, uint64_t number, int64_t timeout_ms,
                           const char *owner, struct transaction **txn, struct error *error);

/* As in Pulsar, one that has ended is not found. */
enum err transaction_find(struct coordinator *coordinator, struct txn_id id,
                          struct transaction **txn, struct error *error);

/* Notes a name for stats. What counts is where the transaction really sends and acknowledges. */
enum err transaction_announce(struct transaction *txn, const char *topic, const char *subscription,
                              struct error *error);

enum err transaction_ack(struct transaction *txn, struct consumer *consumer, const struct ack *ack,
                         struct error *error);

/* Durable at store_barrier(). `txn` may not be used afterwards. */
void transaction_end(struct transaction *txn, enum txn_state outcome);

/* NULL if it is gone. */
struct topic *txn_part_topic(const struct transaction *txn, const struct txn_part *part);
