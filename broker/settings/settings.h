/* The broker's settings, under Pulsar's conf keys. */
#pragma once

#include "base/option.h"

#define MOST_PARTITIONS 100000
#define MOST_BUNDLES 2048
#define MOST_ACTIVE_SEGMENTS 256
#define MOST_BUCKETS 1024

enum topic_type {
    TOPIC_NON_PARTITIONED,
    TOPIC_PARTITIONED,
};

enum quota_action {
    QUOTA_HOLD,
    QUOTA_EXCEPTION,
    QUOTA_EVICT,
};

enum inactive_mode {
    INACTIVE_NO_SUBSCRIPTIONS,
    INACTIVE_CAUGHT_UP,
};

enum schema_strategy {
    SCHEMA_UNDEFINED,
    SCHEMA_ALWAYS_INCOMPATIBLE,
    SCHEMA_ALWAYS_COMPATIBLE,
    SCHEMA_BACKWARD,
    SCHEMA_FORWARD,
    SCHEMA_FULL,
    SCHEMA_BACKWARD_TRANSITIVE,
    SCHEMA_FORWARD_TRANSITIVE,
    SCHEMA_FULL_TRANSITIVE,
};

enum split_algorithm {
    SPLIT_RANGE,
    SPLIT_TOPIC_COUNT,
    SPLIT_AT_POSITIONS,
    SPLIT_FLOW,
};

extern const char *const split_algorithm_names[];
extern const char *const topic_type_names[];
extern const char *const quota_action_names[];
extern const char *const inactive_mode_names[];
extern const char *const schema_strategy_names[];
extern const char *const subscription_type_names[]; /* in the order of the wire's SubType */

#define INDEX_INTERCEPTOR "org.apache.pulsar.common.intercept.AppendIndexMetadataInterceptor"
#define TIMESTAMP_INTERCEPTOR \
    "org.apache.pulsar.common.intercept.AppendBrokerTimestampMetadataInterceptor"

enum metrics_login {
    METRICS_LOGIN_FOR_TOPICS,
    METRICS_LOGIN_NONE,
    METRICS_LOGIN_REQUIRED,
};

enum authorization_provider {
    AUTHORIZE_ONE_ROLE,
    AUTHORIZE_LISTED_ROLES,
};

/* Java's stores for one end of TLS. Their paths are empty unless they are enabled. */
struct store_settings {
    bool enabled;
    char *key_store, *key_password, *trust_store, *trust_password;
};

/* These are the settings of TLS, authentication and authorization. Lists keep their commas. */
struct access_settings {
    int64_t broker_port_tls, web_port_tls; /* -1 for none */
    char *certificate_file, *key_file, *trust_file;
    bool allow_untrusted, require_certificate;
    char *protocols, *ciphers, *web_protocols, *web_ciphers;
    int64_t certificate_refresh_s;
    struct store_settings stores;

    bool authentication;
    char *providers;
    char *anonymous_role;
    int metrics_login;
    int64_t refresh_s;
    char *secret_key, *public_key, *public_algorithm, *private_key;
    char *role_claim, *audience_claim, *audience;
    int64_t clock_skew_s;
    char *passwords;
    char *proxy_roles;
    bool authenticate_original;

    bool authorization;
    int authorization_provider; /* an enum authorization_provider */
    char *super_user_roles;
    bool wildcards;
    bool grants_before_topics;

    int64_t max_connections, max_connections_per_host, max_http_connections, max_lookups;
    bool limit_http_rate;
    double http_rate;
    int64_t max_http_body;
};

/* These are the settings of geo-replication and offload. */
struct remote_settings {
    /* The broker logs in to other clusters with these, where a cluster's own data does not say. */
    char *auth_plugin, *auth_parameters;
    bool tls, verify_host;
    char *trust_file, *certificate_file, *key_file, *protocols;
    struct store_settings stores;

    int start_at;
    bool replicated_subscriptions;
    int64_t snapshot_every_ms, snapshot_timeout_s;

    char *offload_driver;
    char *offload_bucket, *offload_region, *offload_endpoint, *offload_folder;
    char *offload_key_id, *offload_secret;
    int64_t offload_part_bytes;
    int64_t offload_bytes, offload_s, offload_lag_ms;
};

enum {
    REPLICATE_FROM_LATEST,
    REPLICATE_FROM_EARLIEST
};

struct scalable_settings {
    bool enabled, transactions;
    int64_t session_grace_s, bucket_budget, most_buckets, interval_s;

    /* These are the broker's level of the policy of auto-scaling. */
    bool auto_scale;
    int64_t most_segments, least_segments, deepest;
    int64_t split_cooldown_s, rebucket_cooldown_s, merge_cooldown_s, merge_window_s;
    double split_over_rebucket, split_in, split_out, merge_in, merge_out;
    int64_t split_bytes_in, split_bytes_out, merge_bytes_in, merge_bytes_out;
};

struct settings {
    char *cluster_name;
    char *bind_address;
    char *advertised_address;
    char *advertised_listeners, *internal_listener, *bind_addresses;
    int64_t broker_port, web_port; /* -1 for none */
    int64_t keep_alive_s;
    int64_t max_message_size;
    int64_t shutdown_timeout_ms;
    struct access_settings access;
    struct remote_settings remote;
    struct scalable_settings scalable;

    bool topic_metrics, partition_label;
    int64_t stats_period_s;
    double card_gbps;
    char *allowed_hosts;
    bool web_sockets;
    int64_t web_socket_idle_ms, web_socket_ping_s, web_socket_frame_bytes;
    bool functions_worker;
    char *worker_url;

    bool auto_topic_creation, system_topics;
    int auto_topic_type;
    int64_t auto_partitions;
    bool auto_subscription_creation;
    bool force_delete_tenant, force_delete_namespace;

    bool batch_index_acks;
    int64_t longest_run;
    bool classic_key_stats;
    int64_t max_unacked_per_consumer, max_unacked_per_subscription;
    int64_t max_producers, max_consumers, max_consumers_per_subscription, max_subscriptions;

    bool failover_ring, check_client_version;
    bool delayed_delivery, strict_delays;
    int64_t longest_delay_ms, delay_tick_ms;
    bool deduplication;
    int64_t deduplication_idle_minutes, deduplication_snapshot_s;
    bool encryption_required;
    int64_t compaction_threshold;
    char *subscription_types;
    int64_t subscription_expiry_minutes;
    int64_t max_tenants, max_namespaces, max_topics, max_partitions;
    int64_t bundles;
    int split_algorithm;

    bool delete_inactive, delete_inactive_partitioned;
    int inactive_mode;
    int64_t inactive_after_s, inactive_frequency_s;

    int schema_strategy;
    bool schema_auto_update, schema_validation, jackson_schemas;

    bool topic_policies, publishers_by_name;
    int64_t most_entries_analyzed;
    int64_t ensemble, write_quorum, ack_quorum;
    double mark_delete_rate;

    bool persistent_topics, non_persistent_topics;
    char *entry_filters, *entry_filters_folder;
    bool entry_filter_policies;
    char *interceptors;
    bool expose_entry_metadata;
    bool transactions;
    int64_t max_active_transactions;
    bool compaction_keeps_keyless;
    int64_t deduplication_max_producers;
    bool topic_watchers;
    int64_t longest_pattern;
    int64_t broker_publish_messages, broker_publish_bytes;

    int64_t ttl_s;
    int64_t retention_minutes, retention_mb;
    int64_t grace_s, grace_mb;
    double quota_gb;
    int64_t quota_bytes, quota_s;
    int quota_action;

    int64_t broker_rate_messages, broker_rate_bytes;
    int64_t topic_rate_messages, topic_rate_bytes;
    int64_t subscription_rate_messages, subscription_rate_bytes;
    int64_t replicator_rate_messages, replicator_rate_bytes;
    int64_t topic_publish_messages, topic_publish_bytes;
    int64_t subscribe_count, subscribe_period_s;
    bool rate_relative, rate_counts_batches;

    int64_t cache_mb;
    int64_t ledger_max_entries, ledger_min_minutes, ledger_max_minutes;

    struct texts ignored; /* keys that mean nothing here, and are not at Pulsar's default */
};

extern const struct option setting_table[];

void settings_init(struct settings *settings);
void settings_free(struct settings *settings);

/* As in Pulsar, an empty value means the default. An unknown key joins `ignored`, unless it is so
 * like a known one that it must be a slip. A failure changes nothing. */
enum err settings_set(struct settings *settings, const char *key, const char *value,
                      struct error *error);

bool settings_ignore(const struct settings *settings, const char *key);
bool setting_is_at_default(const struct option *setting, const struct settings *settings);

/* Writes a conf file with every setting, its description and its default. */
void settings_print_defaults(FILE *out);

/* A limit of 0 or less is none. */
static inline bool limit_is_reached(int64_t limit, int64_t count)
{
    return limit > 0 && count >= limit;
}
