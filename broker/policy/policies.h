/* The policies in force, as the code that enforces them reads them. This one plain struct is
 * rebuilt whenever a level changes. Topics without policies of their own share their namespace's.
 */
#pragma once

#include "base/json.h"
#include "broker/settings/settings.h"

struct retention {
    int64_t minutes, megabytes; /* -1 is no limit; both 0 keeps nothing */
    bool chosen;                /* false where nobody has set one, and the grace applies */
};

struct backlog_quota {
    int64_t bytes, seconds; /* each kind of quota looks at one of these */
    int action;
    bool chosen; /* false for the broker's default */
};

struct dispatch_rate {
    int64_t messages, bytes; /* per period; 0 or less is no limit */
    int64_t period_s;
    bool relative; /* on top of the publish rate */
};

struct publish_rate {
    int64_t messages, bytes; /* per second; 0 or less is no limit */
};

struct subscribe_rate {
    int64_t count, period_s; /* a count of 0 or less is no limit */
};

struct inactive_topics {
    bool enabled;
    int mode;
    int64_t after_s;
};

enum subscription_auth_mode {
    SUBSCRIPTION_AUTH_NONE,
    SUBSCRIPTION_AUTH_PREFIX,
};

struct auto_topic_creation {
    bool allowed;
    int type;
    int64_t partitions;
};

struct delayed_delivery {
    bool active;
    int64_t longest_ms; /* 0 is no limit */
    int64_t tick_ms;
};

struct policies {
    struct resource_group *group; /* the registry's; NULL for none */

    int64_t message_ttl_s;
    struct retention retention;
    struct backlog_quota size_quota, age_quota;
    struct dispatch_rate topic_rate, subscription_rate, replicator_rate;
    struct publish_rate publish_rate;
    struct subscribe_rate subscribe_rate;
    int64_t max_unacked_per_consumer, max_unacked_per_subscription;
    struct auto_topic_creation auto_topic_creation;
    bool auto_subscription_creation;
    struct delayed_delivery delayed_delivery;
    bool deduplication;
    bool encryption_required;
    int64_t compaction_threshold;        /* bytes; 0 is off */
    int64_t subscription_expiry_minutes; /* 0 is off */
    struct inactive_topics inactive_topics;
    int64_t subscription_types; /* a bit for each SubType of the wire that is allowed */
    int subscription_auth_mode;
    int64_t offload_bytes, offload_s, offload_lag_ms; /* -1 is never */

    int schema_strategy; /* never SCHEMA_UNDEFINED */
    bool schema_auto_update, schema_auto_update_by_replicators, schema_validation;

    /* A maximum of 0 is no limit. */
    int64_t max_producers, max_consumers, max_consumers_per_subscription, max_subscriptions;
    int64_t max_message_size, max_topics;
};

/* Reads a rate that policy_resolve() or policy_effect() has given. */
struct dispatch_rate dispatch_rate_of(json_t *value);

static inline bool dispatch_rate_limits(const struct dispatch_rate *rate)
{
    return rate->messages > 0 || rate->bytes > 0;
}
