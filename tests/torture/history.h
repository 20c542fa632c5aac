/* All that clients have asked of one broker, and all that they have heard back. The workload writes
 * it, and the one checker holds any store that claims to follow from it to every promise in it. */
#pragma once

#include "tests/support/sim.h"
#include "tests/torture/disk.h"

#define KEYS 5
#define SECOND_MEMBER_LEFT 2 /* as an ack set */
#define COLD_NAMESPACE "/admin/v2/namespaces/public/cold"
#define TENANT_INFO "{\"allowedClusters\":[\"standalone\"]}"

enum {
    TOPIC_QUEUE,   /* is trimmed, and deduplicates */
    TOPIC_COLD,    /* is offloaded */
    TOPIC_TABLE,   /* is compacted */
    TOPIC_SCRATCH, /* is deleted and created again */
    TOPICS,
};

enum {
    SUBSCRIPTION_HOLES,  /* acknowledges single messages */
    SUBSCRIPTION_BEHIND, /* cumulatively, and seldom */
    SUBSCRIPTIONS,
};

/* What was asked for may have happened, and what was confirmed has. */
struct promise {
    bool asked, confirmed;
};

struct txn_history {
    uint64_t id;
    struct promise commit;
};

/* Its payload starts with its place in the history. */
struct sent {
    int topic, key;
    int64_t life; /* of the topic */
    size_t size;
    bool confirmed; /* by a receipt or a delivery, with this id */
    struct position position;
    struct promise acks[SUBSCRIPTIONS];
    bool pair;                /* a batch of two... */
    struct promise first_ack; /* ...whose first member SUBSCRIPTION_HOLES may acknowledge alone */
    struct txn_history *sent_in, *acked_in;
    bool spoiled; /* a copy of it is damaged, so that it may be lost */
};

struct topic_history {
    int64_t life; /* how often it has been deleted */
    struct promise created, deleted;
    struct peer *producer, *consumers[SUBSCRIPTIONS];
    VEC(int64_t) sending; /* by this producer */
    size_t receipts_seen;
};

/* Admin changes that count upwards. */
enum {
    COUNTER_POLICY,
    COUNTER_TENANTS,
    COUNTER_SCHEMAS,
    COUNTERS,
};

struct workload_plan {
    uint64_t seed;
    int steps;
    bool keeps_power; /* the broker is only ever killed */
    bool bulky;       /* a few messages have more than a MiB */
    struct disk_plan disk;
};

struct history {
    struct sim *sim;
    struct workload_plan plan;
    struct promise prepared;
    VEC(struct sent) messages;
    struct topic_history topics[TOPICS];
    VEC(struct txn_history *) txns;
    struct txn_history *open_txn;
    struct counter {
        int64_t asked, confirmed;
        struct promise latest;
    } counters[COUNTERS];

    struct promise *awaited; /* of the request under way... */
    struct peer *asker;      /* ...which is the admin client's if this is NULL */
};

/* workload.c */

extern const char *const topic_names[TOPICS];

/* The topic's admin path, and what follows it. */
struct long_text {
    char text[256];
};

struct long_text topic_path(int topic, const char *rest);

/* A simulator with the workload's settings, and no broker yet. Its bucket is in the working folder.
 */
struct sim *workload_sim(uint64_t seed);

/* Runs the plan's random steps, from an empty folder that the disk watches. */
void workload_run(struct history *history, struct workload_plan plan);

/* Goes on until the journal has several records that LMDB lacks, and leaves the broker for dead.
 * The last record has only messages, from the number that this returns on. */
int64_t workload_end_busy(struct history *history);

/* Takes in what has reached the clients. It may be called from inside the broker's I/O. */
void workload_observe(struct history *history);

/* Also ends the disk's watch. */
void workload_free(struct history *history);

/* checker.c */

enum rigour {
    RIGOUR_FULL,
    RIGOUR_DAMAGED,  /* a topic may be set aside or stop short, but must skip nothing */
    RIGOUR_SALVAGED, /* anything may be missing, but what is there is right, and the broker works */
};

struct verdict {
    int64_t owed, missing; /* deliveries */
    bool stuck;
    int set_aside; /* topics, with the one that has only a schema */
};

/* Starts a broker on the files of `folder`, which it takes. A broken promise fails an assertion.
 * Consumers that come `early` read from the journal, and others find all of it folded. */
struct verdict check_store(const struct history *history, const char *folder, enum rigour rigour,
                           bool early);

/* Has a broker start on the folder, fold its journal and stop cleanly. */
void fold_store(const struct history *history, const char *folder);
