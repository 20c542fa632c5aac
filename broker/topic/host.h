/* What all topics share, and the work that a turn does for them. */
#pragma once

#include "broker/dispatch/dispatcher.h"
#include "broker/txn/coordinator.h"

struct family;
struct subscription;
struct topic;

struct topic_host {
    struct env *env;
    struct store *store;
    const struct settings *settings;
    struct dispatcher dispatcher;
    struct coordinator coordinator;
    struct tally_book tallies;

    struct list topics;
    int64_t topic_count;
    struct list due;                   /* topics whose upkeep runs in this turn */
    struct list graced;                /* topics that keep consumed messages by grace */
    int64_t graced_bytes;              /* how much those keep, all told */
    int64_t held_bytes;                /* of sends that wait for room in a backlog */
    bool awaits_disk;                  /* a producer has been held for it */
    bool disk_was_full;                /* the disk has not had ample room since it filled */
    bool gives_index, gives_timestamp; /* by brokerEntryMetadataInterceptors */
    struct throttle publish_throttle;
    struct list unsaved_sequences;
    int64_t started_ms, producers_named;

    /* The registry sets these. The last deletes a topic that has been inactive for too long. */
    void (*on_upkeep)(struct topic *topic);
    void (*on_marker)(struct topic *topic, const struct entry *entry);
    void (*on_broadcast)(struct topic *topic, const struct entry *entry);
    void (*on_subscribed)(struct subscription *subscription, bool from_start);
    struct topic *(*next_in_family)(const struct family *family, size_t *place);
    void (*on_inactive)(struct topic *topic);
};

void topic_host_init(struct topic_host *host, struct env *env, struct store *store,
                     const struct settings *settings);

/* Gives the loaded topics their subscriptions and their producers' sequences. */
enum err topic_host_load(struct topic_host *host, struct error *error);

/* Gives them the transactions that were open. Their policies must be applied by now. */
enum err topic_host_load_transactions(struct topic_host *host, struct error *error);

/* The topics must be gone before their host closes. */
void topic_host_close(struct topic_host *host);

/* The topic after `previous` in no particular order, the first after NULL, and NULL after the
 * last. */
struct topic *topic_host_next(const struct topic_host *host, const struct topic *previous);

#define topic_host_each(item, host) \
    for (struct topic *item = NULL; (item = topic_host_next(host, item));)

/* Has every topic dispatch again and retry the sends that it holds or, with `upkeep`, see to all of
 * its policies. */
void topic_host_wake(struct topic_host *host, bool upkeep);

/* Puts changed settings into effect, but for those that reach topics by topic_apply_policies(). */
void topic_host_apply_settings(struct topic_host *host);

/* Dispatches, then expires, evicts and trims where due. Returns true if there is more to do. */
bool topic_host_run(struct topic_host *host);

/* Puts what the turn's appends have changed besides their managed ledgers into the same commit. */
void topic_host_save(struct topic_host *host);
