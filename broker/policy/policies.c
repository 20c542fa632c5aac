#include "broker/policy/policies.h"

#include "base/text.h"

#define EVERY_SUBSCRIPTION_TYPE 0xf

static enum err read_subscription_types(const char *list, int64_t *types, struct error *error)
{
    json_t *names = json_array();
    for (; *(list += strspn(list, ", ")); list += strcspn(list, ", "))
        json_array_append_new(
            names, json_of_text(text_short("%.*s", (int)strcspn(list, ", "), list).text));
    enum err err = policy_subscription_types.parse(names, "subscriptionTypesEnabled", types, error);
    json_decref(names);
    return err;
}

enum err policies_from_settings(const struct settings *settings, struct policies *policies,
                                struct error *error)
{
    if ((settings->retention_minutes == 0) != (settings->retention_mb == 0))
        return error_set(
            error, ERR_INVALID,
            "defaultRetentionTimeInMinutes and defaultRetentionSizeInMB must both be 0 "
            "or neither. Use -1 for no limit");
    int64_t subscription_types;
    TRY(read_subscription_types(settings->subscription_types, &subscription_types, error));
    struct backlog_quota quota = {
        .bytes = settings->quota_bytes > 0 || settings->quota_gb <= 0
                     ? settings->quota_bytes
                     : (int64_t)(settings->quota_gb * GIB),
        .seconds = settings->quota_s,
        .action = settings->quota_action,
    };
    *policies = (struct policies){
        .message_ttl_s = max(settings->ttl_s, 0),
        .retention = {settings->retention_minutes, settings->retention_mb,
                      .chosen = settings->retention_minutes != 0},
        .size_quota = quota,
        .age_quota = quota,
        .topic_rate = {settings->topic_rate_messages, settings->topic_rate_bytes, 1,
                       settings->rate_relative},
        .subscription_rate = {settings->subscription_rate_messages,
                              settings->subscription_rate_bytes, 1, settings->rate_relative},
        .replicator_rate = {settings->replicator_rate_messages, settings->replicator_rate_bytes, 1,
                            false},
        .publish_rate = {settings->topic_publish_messages, settings->topic_publish_bytes},
        .subscribe_rate = {settings->subscribe_count, settings->subscribe_period_s},
        .max_unacked_per_consumer = settings->max_unacked_per_consumer,
        .max_unacked_per_subscription = settings->max_unacked_per_subscription,
        .auto_topic_creation = {settings->auto_topic_creation, settings->auto_topic_type,
                                settings->auto_partitions},
        .auto_subscription_creation = settings->auto_subscription_creation,
        .delayed_delivery = {settings->delayed_delivery, SECONDS(1), settings->longest_delay_ms},
        .deduplication = settings->deduplication,
        .deduplication_snapshot_s = settings->deduplication_snapshot_s,
        .encryption_required = settings->encryption_required,
        .compaction_threshold = max(settings->compaction_threshold, 0),
        .subscription_expiry_minutes = max(settings->subscription_expiry_minutes, 0),
        .inactive_topics = {settings->delete_inactive, settings->inactive_mode,
                            settings->inactive_after_s},
        .subscription_types = subscription_types ? subscription_types : EVERY_SUBSCRIPTION_TYPE,
        .schema_strategy = settings->schema_strategy ? settings->schema_strategy : SCHEMA_FULL,
        .schema_auto_update = settings->schema_auto_update,
        .schema_validation = settings->schema_validation,
        .max_topics = settings->max_topics,
        .max_producers = settings->max_producers,
        .max_consumers = settings->max_consumers,
        .max_consumers_per_subscription = settings->max_consumers_per_subscription,
        .max_subscriptions = settings->max_subscriptions,
    };
    return OK;
}

enum err policy_refuse_negatives(const char *name, json_t **stored, struct error *error)
{
    const char *key = NULL;
    const json_t *number = *stored;
    if (json_is_object(*stored))
        json_object_foreach(*stored, key, number) {
            if (json_integer_value(number) < -1)
                break;
        }
    if (json_integer_value(number) >= -1)
        return OK;
    error_format(error, ERR_INVALID, "%s must be -1 (no limit) or more, not %" PRId64, key ?: name,
                 (int64_t)json_integer_value(number));
    json_decref(*stored);
    *stored = NULL;
    return ERR_INVALID;
}

enum err policy_normalise(const struct policy_type *type, const char *name, const json_t *json,
                          json_t **stored, struct error *error)
{
    if (!json_is_given(json))
        return error_set(error, ERR_BAD_REQUEST, "%s needs a value", name);
    struct policies room; /* for a value of any type */
    TRY(type->parse(json, name, &room, error));
    *stored = type->format(&room);
    return policy_refuse_negatives(name, stored, error);
}

enum err policy_read(const struct policy *policy, const char *name, const json_t *json,
                     json_t **stored, struct error *error)
{
    enum err err = policy->shape ? shape_read(policy->shape, json, name, stored, error)
                                 : policy_normalise(policy->type, name, json, stored, error);
    if (!err && policy->shape)
        err = policy_refuse_negatives(name, stored, error);
    if (err == ERR_INVALID && policy->complaint)
        return error_set(error, ERR_INVALID, "%s", policy->complaint);
    return err;
}

const struct policy *policy_find(const char *name)
{
    for (const struct policy *policy = policy_table; policy->name; policy++)
        if (text_equal(policy->name, name))
            return policy;
    return NULL;
}

const struct policy *policy_named(const char *name)
{
    const struct policy *policy = policy_find(name);
    INVARIANT(policy);
    return policy;
}

void policy_overlay(const struct policy_type *type, const json_t *stored, void *value)
{
    struct policies room;
    struct error error;
    if (stored && type->parse(stored, "", &room, &error) == OK &&
        !(type->defers && type->defers(&room)))
        memcpy(value, &room, type->size);
}

void policies_overlay(struct policies *policies, const json_t *level)
{
    if (json_object_size(level) == 0)
        return;
    for (const struct policy *policy = policy_table; policy->name; policy++)
        if (policy->type)
            policy_overlay(policy->type, json_object_get(level, policy->name),
                           (char *)policies + policy->offset);
}

json_t *policy_format(const struct policy *policy, const struct policies *policies)
{
    return policy->type->format((const char *)policies + policy->offset);
}

static bool is_part_of(const struct policy *part, const struct policy *whole)
{
    return part->part_of && text_equal(part->part_of, whole->name);
}

void policy_store(const struct policy *policy, json_t *level, json_t *stored)
{
    for (const struct policy *part = policy_table; part->name; part++)
        if (is_part_of(part, policy))
            json_object_del(level, part->name);
    json_t *whole = policy->part_of ? json_copy(json_object_get(level, policy->part_of)) : NULL;
    if (whole) {
        json_object_del(whole, policy->part_key);
        json_put(level, policy->part_of, whole);
    }
    json_object_del(level, policy->name);
    json_put(level, policy->name, stored);
}

json_t *policy_stored(const struct policy *policy, const json_t *level)
{
    json_t *value = json_object_get(level, policy->name);
    if (!value && policy->part_of)
        value = json_object_get(json_object_get(level, policy->part_of), policy->part_key);
    value = json_deep_copy(value);
    for (const struct policy *part = policy_table; part->name; part++) {
        if (!is_part_of(part, policy) || !json_object_get(level, part->name))
            continue;
        value = value ? value : json_object();
        json_object_set(value, part->part_key, json_object_get(level, part->name));
    }
    return value;
}
