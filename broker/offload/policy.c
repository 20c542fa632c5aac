/* A topic's offload policy: its bucket, and when its ledgers move there. */
#include "broker/offload/internal.h"

#include "base/log.h"
#include "broker/policy/offload_rules.h"

static enum err open_bucket(const struct topic_host *host, const json_t *value,
                            struct bucket **bucket, struct error *error)
{
    json_auto_t *config = offload_bucket_config(&host->settings->remote, value);
    return bucket_new(host->env, config, bucket, error);
}

bool offload_policy_names_driver(const struct family *family)
{
    json_auto_t *value = family_policy(family, "offloadPolicies");
    bool named = offload_has_driver(&family->namespace->registry->host->settings->remote, value);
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
    struct policies policies = family_resolve(family);
    struct offload_policy policy = {
        .bytes = -1, .age_ms = -1, .lag_ms = min(policies.offload_lag_ms, LATEST_TIME_MS)};
    if (!offload_policy_names_driver(family)) {
        policy.problem = text_copy("No managedLedgerOffloadDriver is set");
        return policy;
    }
    policy.bytes = policies.offload_bytes;
    policy.age_ms = SECONDS(clamp(policies.offload_s, -1, INT32_MAX));
    struct error error;
    json_auto_t *value = family_policy(family, "offloadPolicies");
    if (open_bucket(family->namespace->registry->host, value, &policy.bucket, &error) != OK)
        policy.problem = text_copy(error.message);
    return policy;
}

void offload_policy_free(struct offload_policy *policy)
{
    bucket_release(policy->bucket);
    free(policy->problem);
}
