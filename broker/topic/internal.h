/* What the files of broker/topic share: a topic's fields, and the steps between them. */
#pragma once

#include "broker/dispatch/topic_core.h"
#include "broker/topic/producer.h"

/* The entries before `seq` had all been consumed by `at_ms`. */
struct consumed {
    int64_t seq, at_ms, since_ms;
};

struct topic {
    /* Every send or commit uses these, and the start of `core`; see producer_prefetch(). */
    struct topic_host *host;
    struct list holding; /* producers with held sends, the longest waiting first */
    struct throttle publish_throttle;
    /* quota.c: the oldest entry of the backlog, looked up again once it may have changed */
    bool backlog_known, has_backlog;
    int64_t backlog_offset, backlog_stored_ms;
    /* upkeep.c */
    struct list due;
    struct timer upkeep;
    int64_t upkeep_offset; /* the managed ledger's end at the last one */
    struct topic_core core;

    struct list link;
    struct family *family;
    char *name;
    int64_t created_ms;
    int64_t truncated_end; /* the last truncation has cut off the entries before this */

    struct map producers; /* by name */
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
    struct timer throttled;
    int64_t charged_ms, times_throttled;

    /* subscribe.c: how often each consumer has subscribed in this period */
    struct map subscribers;
    int64_t subscribers_until_ms;

    /* deduplication.c */
    struct map sequences; /* by producer name */
    int64_t sequences_expire_ms;
    struct map chunked; /* see chunked.h */

    /* retention.c */
    VEC(struct consumed) consumed;
    struct list graced;
    int64_t graced_bytes;
};

/* Visits the subscriptions that keep the topic's messages: its own, and those of its shadows. */
#define topic_each_keeper(item, topic)                  \
    topic_core_and_shadows(item##_core, &(topic)->core) \
        map_each(struct subscription, item, &item##_core->subscriptions)

/* Why a producer or a send is not let in. Publishing stops at one of these, and explain.c puts the
 * same one into words. */
enum publish_blocker {
    NO_PUBLISH_BLOCKER,
    PUBLISH_BLOCKER_SIZE_QUOTA,
    PUBLISH_BLOCKER_AGE_QUOTA,
    PUBLISH_BLOCKER_DISK,
    PUBLISH_BLOCKER_EXCLUSIVE,
    PUBLISH_BLOCKER_PRODUCER_LIMIT,
};

/* upkeep.c */
void upkeep_now(struct topic *topic);
void upkeep_soon(struct topic *topic);
void upkeep_after_commit(struct topic *topic);

/* quota.c */

struct quota_verdict {
    enum err err; /* OK if a send may be appended now; otherwise what a new producer gets */
    enum publish_blocker blocker;
};

struct quota_verdict quota_verdict(struct topic *topic);

static inline enum err quota_admission(struct topic *topic)
{
    return quota_verdict(topic).err;
}

/* The subscription where the backlog starts, or NULL if none counts. */
const struct subscription *quota_slowest(const struct topic *topic);
bool quota_wants_eviction(struct topic *topic);

/* This and retention_trim() return when they next have work, by store_now_ms(), or NEVER. */
int64_t quota_evict(struct topic *topic);

/* retention.c */
int64_t retention_trim(struct topic *topic);
void grace_enforce_cap(struct topic_host *host);
void grace_forget(struct topic *topic);

/* Messages go only before the end of what is consumed: by each subscription that retention waits
 * for, and short of any open transaction. Of those, the ones from retention_start() on stay. */
bool retention_waits_for(const struct subscription *subscription);
int64_t retention_consumed_end(const struct topic *topic);
int64_t retention_start(const struct topic *topic);

/* topic.c */
void topic_save(const struct topic *topic);

/* These leave out the broker's own consumers and subscriptions. */
int64_t topic_consumer_count(const struct topic *topic);
int64_t topic_subscription_count(const struct topic *topic);

/* producer.c: makes ready those that wait, as far as they can be, and returns when to try again. */
int64_t producers_admit(struct topic *topic);

/* What keeps out a producer in Shared mode. `namesake` is an older self of it, or NULL. */
enum publish_blocker sharing_blocker(const struct topic *topic,
                                     const struct producer_options *options,
                                     const struct producer *namesake);

/* publish.c */

/* Refuses a chunk of a message that lacks an earlier chunk. */
enum err send_check_chunk(struct producer *producer, const struct send *send, struct error *error);

/* Stores the send, and gives its producer a receipt if it is to be `answered`. */
void send_append(struct producer *producer, const struct send *send, bool answered);

/* held_sends.c */

/* Returns false if the send may be appended at once. Otherwise it is held, or its producer has been
 * disconnected. */
bool send_must_wait(struct producer *producer, const struct send *send);

/* Appends as many of the topic's held sends as may go on. */
void held_sends_resume(struct topic *topic);
void held_sends_drop(struct producer *producer);

/* The delay that one of the topic's sends is waiting out. It is zeroed if there is none. */
struct send_delay held_sends_delay(struct topic *topic);

/* These rebuild a producer name's sequence, and a chunked message's. They suit records_load(). */
bool sequence_load(void *host, int64_t id, const char *name, json_t *record);
bool chunked_load(void *host, int64_t id, const char *name, json_t *record);

/* deduplication.c */
void sequence_note_departure(const struct producer *producer);
int64_t sequences_expire(struct topic *topic);
void sequences_erase(struct topic *topic);
void sequences_free(struct topic *topic);

/* publish_rate.c. After saying no, it has the topic's upkeep run when that may have changed. */
bool publish_rate_allows(struct topic *topic);
void publish_rate_charge(struct topic *topic, struct amount cost);

static inline bool publish_rate_applies(const struct topic *topic)
{
    return dispatch_rate_limits(&topic->publish_throttle.rate) ||
           dispatch_rate_limits(&topic->host->publish_throttle.rate) || topic->core.policies->group;
}

/* idle.c. Both return a time by store_now_ms(), or NEVER. */
int64_t subscriptions_expire(struct topic *topic);
int64_t topic_inactive_at(struct topic *topic);

/* compact.c */
int64_t compaction_upkeep(struct topic *topic);
void topic_erase_compacted(struct topic *topic);
