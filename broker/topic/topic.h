/* A topic, or one partition: a managed ledger, its producers and its subscriptions. */
#pragma once

#include "broker/dispatch/consumer.h"
#include "broker/txn/coordinator.h"

struct topic;

/* What all topics share. */
struct topic_host {
    struct env *env;
    struct store *store;
    const struct settings *settings;
    struct dispatcher dispatcher;
    struct coordinator coordinator;

    struct list topics;
    struct list due;      /* topics whose upkeep runs in this turn */
    struct list graced;   /* topics that keep consumed messages by grace... */
    int64_t graced_bytes; /* ...and how much, all told */
    int64_t held_bytes;   /* of sends that wait for room in a backlog */
    bool awaits_disk;     /* a producer has been held for it */
    bool disk_was_full;   /* and has not had ample room since */
    struct throttle publish_throttle;
    struct list unsaved_sequences;
    int64_t started_ms, producers_named;

    /* Set by the registry. The last deletes a topic that has been inactive for too long. */
    void (*on_upkeep)(struct topic *topic);
    void (*on_marker)(struct topic *topic, const struct entry *entry);
    void (*on_inactive)(struct topic *topic);
};

/* The entries before `seq` had all been consumed by `at_ms`. */
struct consumed {
    int64_t seq, at_ms, since_ms;
};

/* Kept up by broker/offload. */
struct offload_status {
    enum process_state state;
    char *error;
    int64_t end, bytes; /* the entries before `end` are offloaded */
    int64_t errors, last_ledger_id, succeeded_ms, failed_ms;
};

struct topic {
    struct topic_host *host;
    struct list link;
    struct family *family; /* set by the registry */
    struct topic_core core;
    char *name;
    int64_t created_ms;

    struct map producers; /* by name */
    struct list holding;  /* producers with held sends, the longest waiting first */
    struct list waiting;  /* producers that are back, and wait for room before they are ready */
    struct list queued;   /* producers that wait to have the topic to themselves */
    struct producer *exclusive;
    int64_t reserved_until_ms; /* for an exclusive producer that the broker has disconnected */
    int64_t epoch;             /* how often a producer has become the exclusive one, less 1 */

    struct offload_status offload;
    int64_t inactive_since_ms; /* 0 while it is in use */
    bool has_had_chunks;
    struct amount evicted; /* by its namespace's storage limit */
    int64_t broadcasts;    /* entries, if it is non-persistent */

    struct timer lag; /* until a send that a fault delays is due */

    /* publish_rate.c */
    struct throttle publish_throttle;
    struct timer throttled;
    int64_t charged_ms, times_throttled;

    /* subscribe.c: how often each consumer has subscribed in this period */
    struct map subscribers;
    int64_t subscribers_until_ms;

    /* deduplication.c */
    struct map sequences; /* by producer name */
    int64_t sequences_expire_ms;
    struct map chunked; /* see chunked.h */

    /* quota.c: the oldest entry of the backlog, looked up again once it may have changed */
    bool backlog_known, has_backlog;
    int64_t backlog_offset, backlog_stored_ms;

    /* upkeep.c */
    struct list due;
    struct timer upkeep;
    int64_t upkeep_offset; /* the managed ledger's end at the last one */

    /* retention.c */
    VEC(struct consumed) consumed;
    struct list graced;
    int64_t graced_bytes;
};

void topic_host_init(struct topic_host *host, struct env *env, struct store *store,
                     const struct settings *settings);

/* Call this once the topics and subscriptions are loaded. */
enum err topic_host_load_transactions(struct topic_host *host, struct error *error);

/* Its topics must be gone. */
void topic_host_close(struct topic_host *host);

/* The topic after `previous` in no particular order, the first after NULL, and NULL after the
 * last. */
struct topic *topic_host_next(const struct topic_host *host, const struct topic *previous);

#define topic_host_each(item, host) \
    for (struct topic *item = NULL; (item = topic_host_next(host, item));)

/* Has every topic dispatch again and retry the sends that it holds or, with `upkeep`, see to all of
 * its policies. */
void topic_host_wake(struct topic_host *host, bool upkeep);

/* After a change of settings. Those that topics have through their policies need more: see
 * topic_apply_policies(). */
void topic_host_apply_settings(struct topic_host *host);

/* Dispatches, then expires, evicts and trims where due. Returns true if there is more to do. */
bool topic_host_run(struct topic_host *host);

/* Puts what the turn's appends have changed besides their managed ledgers into the same commit. */
void topic_host_save(struct topic_host *host);

/* These rebuild a producer name's sequence, and a chunked message's. They suit records_load(). */
bool sequence_load(void *context, int64_t id, const char *name, json_t *record);
bool chunked_load(void *context, int64_t id, const char *name, json_t *record);

/* Either must be followed by topic_apply_policies(). Loading returns NULL without its managed
 * ledger. */
struct topic *topic_create(struct topic_host *host, const char *name, int partition);
struct topic *topic_load(struct topic_host *host, int64_t id, const char *name, int partition,
                         json_t *record);

static inline bool topic_is_persistent(const struct topic *topic)
{
    return !managed_ledger_is_blank(topic->core.ml);
}

/* The topic whose record has this id, or NULL. */
struct topic *topic_by_id(struct topic_host *host, int64_t id);

/* They take effect at once, on connected producers and consumers too. */
void topic_apply_policies(struct topic *topic, const struct policies *policies,
                          json_t *subscription_rates);

/* Disconnects every client, and makes the next message start a new ledger. */
void topic_unload(struct topic *topic);

/* Takes no more messages, for good. Consumers are told when they have reached the end. */
void topic_terminate(struct topic *topic);

/* Starts a compaction, whose outcome shows in `compaction`. */
enum err topic_compact(struct topic *topic, struct error *error);

/* Deletes at once the consumed messages that no retention policy keeps, without their grace. */
void topic_trim(struct topic *topic);

/* Deletes the messages before `seq`, consumed or not, and counts them as evicted. */
void topic_evict(struct topic *topic, int64_t seq);

/* Clears every backlog and deletes every message, but for those of open transactions. */
void topic_truncate(struct topic *topic);

/* Disconnects every client, and removes the topic from the store too. */
void topic_delete(struct topic *topic);

/* Releases its memory alone, when the broker stops. It must have no clients. */
void topic_free(struct topic *topic);

int64_t topic_client_count(const struct topic *topic);

struct subscription_options {
    const char *name;
    bool durable;
    int64_t start; /* the first entry of a new subscription */
    json_t *properties;

    const char *consumer_name; /* NULL if no consumer is coming, and the rest do not matter */
    const char *consumer_address;
    uint64_t consumer_id;
    enum subscription_type type;
    bool read_compacted;
};

/* Whether the topic's limit allows one more subscription. */
enum err topic_admit_subscription(const struct topic *topic, struct error *error);

/* Finds a subscription for a consumer, or creates it if the policies allow that. */
enum err topic_subscribe(struct topic *topic, const struct subscription_options *options,
                         struct subscription **subscription, struct error *error);

/* What holds its producers and keeps its messages, as a list of reasons that may be empty. */
json_t *topic_explain(struct topic *topic);

/* Bytes from the oldest unacknowledged entry on, and that entry's age. Both are 0 without one. */
int64_t topic_backlog_bytes(struct topic *topic);
int64_t topic_backlog_age_ms(struct topic *topic);
