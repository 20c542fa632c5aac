/* Shared by the files of broker/topic. */
#pragma once

#include "broker/topic/producer.h"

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

/* Without the broker's own. */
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
           dispatch_rate_limits(&topic->host->publish_throttle.rate) || topic->core.policies.group;
}

/* idle.c. Both return a time by store_now_ms(), or NEVER. */
int64_t subscriptions_expire(struct topic *topic);
int64_t topic_inactive_at(struct topic *topic);

/* compact.c */
int64_t compaction_upkeep(struct topic *topic);
void topic_erase_compacted(struct topic *topic);
