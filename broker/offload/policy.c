/* A topic's offload policy: its bucket, and when its ledgers move there. */
#include "broker/offload/internal.h"

#include "base/log.h"
#include "broker/policy/offload_rules.h"

static int64_t number_in_force(const struct family *family, const char *name)
{
    json_t *value = family_policy(family, name);
    int64_t number = json_integer_value(value);
    json_decref(value);
    return number;
}

static enum err open_bucket(const struct topic_host *host, const json_t *value,
                            struct bucket **bucket, struct error *error)
{
    json_t *config = offload_bucket_config(&host->settings->remote, value);
    enum err err = bucket_new(host->env, config, bucket, error);
    json_decref(config);
    return err;
}

bool offload_policy_names_driver(const struct family *family)
{
    json_t *value = family_policy(family, "offloadPolicies");
    bool named = offload_has_driver(&family->namespace->registry->host->settings->remote, value);
    json_decref(value);
    return named && family_is_persistent(family);
}

void offload_policy_check_settings(const struct topic_host *host)
{
    struct error error;
    struct bucket *bucket = NULL;
    if (*host->settings->remote.offload_driver && open_bucket(host, NULL, &bucket, &error) != OK)
        log_warn("The settings alone offload nothing: %s", error.message);
    bucket_release(bucket);
}

struct offload_policy offload_policy_read(const struct family *family)
{
    struct offload_policy policy = {
        .bytes = -1,
        .age_ms = -1,
        .lag_ms = min(number_in_force(family, "offloadDeletionLagMs"), LATEST_TIME_MS),
    };
    if (!offload_policy_names_driver(family)) {
        policy.problem = text_copy("No managedLedgerOffloadDriver is set");
        return policy;
    }
    policy.bytes = number_in_force(family, "offloadThreshold");
    policy.age_ms =
        SECONDS(clamp(number_in_force(family, "offloadThresholdInSeconds"), -1, INT32_MAX));
    struct error error;
    json_t *value = family_policy(family, "offloadPolicies");
    if (open_bucket(family->namespace->registry->host, value, &policy.bucket, &error) != OK)
        policy.problem = text_copy(error.message);
    json_decref(value);
    return policy;
}

void offload_policy_free(struct offload_policy *policy)
{
    bucket_release(policy->bucket);
    free(policy->problem);
}
