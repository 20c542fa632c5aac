/* A topic, partition or segment: a managed ledger, its producers and its subscriptions. Its family
 * makes and deletes it, so work that lasts beyond a turn keeps its name or id, and not a pointer.
 *
 * Every change takes effect at once, on connected clients too, and is durable at store_barrier().
 * The topic enforces its policies by itself, shortly after a change and at its next deadline. */
#pragma once

#include "broker/compaction/compaction.h"
#include "broker/dispatch/consumer.h"
#include "broker/dispatch/fate.h"
#include "broker/filter/entry_filters.h"
#include "broker/topic/host.h"
#include "proto/frame.h"
#include "proto/topic_name.h"

struct family;

/* broker/offload keeps this up. */
struct offload_status {
    enum process_state state;
    char *error;
    int64_t end, bytes; /* the entries before `end` are offloaded */
    int64_t errors, last_ledger_id, succeeded_ms, failed_ms;
};

/* topic_apply_policies() must follow either. Loading returns NULL without the managed ledger. */
struct topic *topic_create(struct topic_host *host, struct family *family, const char *name,
                           int partition);
struct topic *topic_load(struct topic_host *host, struct family *family, int64_t id,
                         const char *name, int partition, json_t *record);

/* A shadow serves the managed ledger of `source` to subscriptions of its own, and must go first. It
 * has no record: `id` tells its subscriptions from those of other shadows, at every start. Only its
 * source may be compacted, trimmed, truncated, terminated or offloaded. */
struct topic *topic_create_shadow(struct topic *source, struct family *family, int64_t id,
                                  const char *name);

/* Disconnects every client, and removes the topic from the store too. */
void topic_delete(struct topic *topic);

/* Releases only the memory of a topic without clients, when the broker stops. */
void topic_free(struct topic *topic);

/* The topic whose record has this id, or NULL. */
struct topic *topic_by_id(struct topic_host *host, int64_t id);
struct topic *topic_of(const struct subscription *subscription);

/* What it is */

const char *topic_name(const struct topic *topic);
struct family *topic_family(const struct topic *topic);
struct topic_host *topic_host_of(const struct topic *topic);
struct managed_ledger *topic_ml(const struct topic *topic);
const struct policies *topic_policies(const struct topic *topic);
const struct txn_buffer *topic_txn_buffer(const struct topic *topic);
const struct compaction *topic_compaction(const struct topic *topic);
bool topic_is_terminated(const struct topic *topic);
bool topic_is_shadow(const struct topic *topic);
int topic_partition(const struct topic *topic); /* the id of a segment, and -1 for a plain topic */
int64_t topic_created_ms(const struct topic *topic);

/* The registry chooses the filters, and broker/offload writes the status. */
struct filter_chain *topic_filters(struct topic *topic);
struct offload_status *topic_offload_status(struct topic *topic);

static inline bool topic_is_persistent(const struct topic *topic)
{
    return !managed_ledger_is_blank(topic_ml(topic));
}

static inline bool topic_is_segment(const struct topic *topic)
{
    return text_after(topic_name(topic), SEGMENT_SCHEME) != NULL;
}

/* Its clients */

/* Both maps are by name. */
const struct map *topic_producers(const struct topic *topic);
const struct map *topic_subscriptions(const struct topic *topic);
int64_t topic_client_count(const struct topic *topic);

bool topic_has_producers(const struct topic *topic);

struct topic_clients {
    int64_t consumers, producers, replicators; /* the last are producers of other clusters */
};

struct topic_clients topic_count_clients(const struct topic *topic);

#define topic_each_subscription(item, topic) \
    map_each(struct subscription, item, topic_subscriptions(topic))

static inline struct subscription *topic_find_subscription(const struct topic *topic,
                                                           const char *name)
{
    return map_get(topic_subscriptions(topic), name);
}

/* Whether the topic's limit allows one more subscription. */
enum err topic_admit_subscription(const struct topic *topic, struct error *error);

/* Asks no policy. `start` is its first entry, which may be trimmed: see managed_ledger_locate(). */
struct subscription *topic_create_subscription(struct topic *topic, const char *name, int64_t start,
                                               bool durable, json_t *properties);

struct subscription_options {
    const char *name;
    bool durable;
    int64_t start;   /* the first entry of a new subscription */
    bool from_start; /* that is the earliest, so it is to be on other segments too */
    json_t *properties;

    const char *consumer_name; /* NULL if no consumer is coming, and the rest do not matter */
    const char *consumer_address;
    uint64_t consumer_id;
    enum subscription_type type;
    bool read_compacted;
};

/* Finds a subscription for a consumer, or creates it if the policies allow that. */
enum err topic_subscribe(struct topic *topic, const struct subscription_options *options,
                         struct subscription **subscription, struct error *error);

/* Its messages */

/* How many messages have been published since the broker started. */
int64_t topic_published_count(const struct topic *topic);

/* The last message that a consumer could receive, whether it reads compacted or not. */
struct last_message topic_last_message(struct topic *topic);

/* The first entry published, or stamped, at or after a time. It may be one that only compaction has
 * kept. */
int64_t topic_find_time(const struct topic *topic, int64_t publish_ms);

/* What brokerEntryMetadataInterceptors give an entry. The index is that of its last message. */
BrokerEntryMetadata topic_entry_metadata(const struct topic *topic, const struct entry_info *info);

/* Bytes from the oldest unacknowledged entry on, and that entry's age. Both are 0 without one. */
int64_t topic_backlog_bytes(struct topic *topic);
int64_t topic_backlog_age_ms(struct topic *topic);

/* What holds its producers and keeps its messages, as a list of reasons that may be empty. */
json_t *topic_explain(struct topic *topic);

/* What operators do */

/* The topic borrows `policies` until the next call, which must follow any change to them. */
void topic_apply_policies(struct topic *topic, const struct policies *policies,
                          json_t *subscription_rates);

/* Disconnects every client, and makes the next message start a new ledger. */
void topic_unload(struct topic *topic);

/* Takes no more messages, for good. Consumers are told when they have reached the end. */
void topic_terminate(struct topic *topic);

/* Starts a compaction, whose outcome shows in topic_compaction(). */
enum err topic_compact(struct topic *topic, struct error *error);

/* Deletes at once the consumed messages that no retention policy keeps, without their grace. */
void topic_trim(struct topic *topic);

/* Deletes the messages before `seq`, consumed or not, and counts them as evicted. */
void topic_evict(struct topic *topic, int64_t seq);

/* Clears every backlog and deletes every message, but for those of open transactions. */
void topic_truncate(struct topic *topic);
