/* Policies. Each level (namespace, topic) keeps those set on it as a JSON object, keyed by policy
 * name. A topic holds the outcome as one plain struct, rebuilt whenever a level changes. */
#pragma once

#include "base/quantity.h"
#include "broker/policy/shape.h"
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
    int64_t tick_ms;    /* only stored: delivery is to the millisecond */
    int64_t longest_ms; /* 0 is no limit */
};

struct policies {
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
    int64_t deduplication_snapshot_s; /* only stored: the state is saved with every commit */
    bool encryption_required;
    int64_t compaction_threshold;        /* bytes; 0 is off */
    int64_t subscription_expiry_minutes; /* 0 is off */
    struct inactive_topics inactive_topics;
    int64_t subscription_types; /* a bit for each SubType of the wire that is allowed */
    int subscription_auth_mode;
    struct resource_group *group; /* the registry's; NULL for none */

    int schema_strategy; /* never SCHEMA_UNDEFINED */
    bool schema_auto_update, schema_validation;

    /* 0 is no limit. */
    int64_t max_producers, max_consumers, max_consumers_per_subscription, max_subscriptions;
    int64_t max_message_size, max_topics;
};

/* One shape of value. `parse` is given JSON that is not null, and names it `name` in errors. */
struct policy_type {
    enum err (*parse)(const json_t *json, const char *name, void *value, struct error *error);
    json_t *(*format)(const void *value);
    /* Optional: whether this value, though stored, leaves the broader level in force. */
    bool (*defers)(const void *value);
    size_t size;
};

/* Where one level's routes put a policy. Without a `path`, that level does not have it. */
struct policy_binding {
    const char *path;
    const char *query;  /* the value travels in this query parameter, not in the body */
    const char *method; /* that sets it, if not POST */
    const char *unset;  /* the JSON that a GET gives while it is not set, in place of no body */
    bool applied;       /* a GET gives the value in force, unasked */

    /* The oddities of single routes. */
    const char *root;        /* in place of the level's usual path */
    const char *remove_path; /* for DELETE, if it differs */
    const char *implied;     /* the JSON that setting it stores: there is no body */
    bool in_path;            /* the value is a last segment of the path */
    bool set_answers_200;    /* and not 204 */
    bool unset_answers_204;  /* and not an empty 200 */
    bool null_removes;       /* setting it to null, or without a body, removes it */
    bool super_user_sets, super_user_reads;
};

/* What a value may have to agree with. */
struct policy_context {
    const struct settings *settings;
    const json_t *clusters; /* their data, by name */
    const struct catalog *resource_groups;
    const struct entry_filters *entry_filters;
    const json_t *tenant;    /* its info */
    const json_t *namespace; /* its level */
    bool on_topic;
};

struct policy {
    const char *name; /* stored, so it never changes */
    const char *summary;
    const char *example; /* a valid value, in JSON */
    enum unit unit;      /* of a value that is one number */

    /* Either it has a type, and a member of struct policies... */
    const struct policy_type *type;
    size_t offset;
    /* ...or it is only kept, as JSON. The broker's level then has `fallback`, or nothing. */
    const struct shape *shape;
    json_t *(*fallback)(const struct settings *settings);

    struct policy_binding on_namespace, on_topic;

    /* Its field in a namespace's JSON, which may be an object keyed by cluster or by variant. */
    const char *field;
    bool per_cluster;
    bool primitive; /* the field is never left out, and holds `on_namespace.unset` for none */

    /* Policies that share a path are told apart by a query parameter; the first is the default.
     * They are read together, as an object keyed by variant, at their path followed by "Map". */
    const char *variant_query, *variant;

    /* A namespace's policy that is also the field `part_key` of another, `part_of`. Changing the
     * whole replaces its parts. */
    const char *part_of, *part_key;
    bool by_field; /* a topic inherits the fields that it does not set */

    /* Optional: refuses a value, given in its stored form, that is well formed but out of place. */
    enum err (*admit)(const struct policy_context *context, const json_t *value,
                      struct error *error);
    /* Optional: refuses or narrows a value, in its stored form, that no super-user has sent. */
    enum err (*confine)(const struct settings *settings, json_t *value, struct error *error);
    /* Optional: Pulsar's words for a value out of range, where clients compare them. */
    const char *complaint;

    /* Optional: refuses a change that would leave this policy at odds with another. */
    enum err (*check)(const struct policies *outcome, struct error *error);
};

/* Ends with a row that has no name. */
extern const struct policy policy_table[];

/* NULL if there is no such row. */
const struct policy *policy_find(const char *name);

/* The row must exist. */
const struct policy *policy_named(const char *name);

/* Of one field of the policy's value or, for a NULL `field`, of the value itself. */
enum unit policy_unit(const struct policy *policy, const char *field);

/* Sets a policy in `level`, taking the reference to `stored`, or removes it for NULL. */
void policy_store(const struct policy *policy, json_t *level, json_t *stored);

/* A new reference to its value in `level`, seen through its parts or its whole. NULL for none. */
json_t *policy_stored(const struct policy *policy, const json_t *level);

extern const struct policy_type policy_count, policy_switch, policy_delayed_delivery,
    policy_retention, policy_size_quota, policy_age_quota, policy_dispatch_rate,
    policy_auto_topic_creation, policy_auto_subscription_creation, policy_size, policy_publish_rate,
    policy_subscribe_rate, policy_inactive_topics, policy_subscription_types,
    policy_schema_strategy, policy_update_strategy, policy_auth_mode;

extern const char *const auth_mode_names[];

/* The broker's level. */
enum err policies_from_settings(const struct settings *settings, struct policies *policies,
                                struct error *error);

/* Applies one level over the broader ones that `policies` holds. `level` may be NULL. */
void policies_overlay(struct policies *policies, const json_t *level);

/* -1 is how clients say "no limit". A lower number would mean that too, though it is surely a slip.
 * It is refused only on its way in, so that one which is stored keeps its meaning. Releases and
 * clears `*stored` on failure. */
enum err policy_refuse_negatives(const char *name, json_t **stored, struct error *error);

/* Validates `json` and returns it in its stored form, with every field. */
enum err policy_normalise(const struct policy_type *type, const char *name, const json_t *json,
                          json_t **stored, struct error *error);

/* The same for a row of the table, of either kind. */
enum err policy_read(const struct policy *policy, const char *name, const json_t *json,
                     json_t **stored, struct error *error);

/* Applies one stored value, which may be NULL, over the broader one in `value`. */
void policy_overlay(const struct policy_type *type, const json_t *stored, void *value);

json_t *policy_format(const struct policy *policy, const struct policies *policies);

static inline bool dispatch_rate_limits(const struct dispatch_rate *rate)
{
    return rate->messages > 0 || rate->bytes > 0;
}
