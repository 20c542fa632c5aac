/* A topic's offload policy. Pulsar resolves it field by field: the topic's offloadPolicies, the
 * namespace's single numbers and offloadPolicies, and then the settings. */
#include "broker/offload/internal.h"

#include "base/log.h"
#include "broker/policy/offload_rules.h"

/* `other` is another spelling of `key`, or NULL. */
static json_t *field_in(const json_t *policies, const char *key, const char *other)
{
    const char *const keys[] = {key, other};
    for (size_t i = 0; i < LENGTH(keys) && keys[i]; i++) {
        json_t *value = json_object_get(policies, keys[i]);
        if (json_is_integer(value) || json_is_true(value) || json_string_length(value) > 0)
            return value;
    }
    return NULL;
}

static json_t *on_topic(const struct family *family, const char *key, const char *other)
{
    json_t *value = NULL;
    for (int scope = SCOPE_COUNT - 1; scope >= 0 && !value; scope--)
        value = field_in(json_object_get(family->policies[scope], "offloadPolicies"), key, other);
    return value;
}

static json_t *field(const struct family *family, const char *key, const char *other)
{
    if (!family)
        return NULL;
    json_t *value = on_topic(family, key, other);
    return value ? value
                 : field_in(namespace_policy(family->namespace, "offloadPolicies"), key, other);
}

static json_t *text(const struct family *family, const char *key, const char *other,
                    const char *setting)
{
    json_t *value = field(family, key, other);
    return value ? json_incref(value) : json_of_text(setting);
}

static int64_t number(const struct family *family, const char *key, const char *single,
                      int64_t setting)
{
    const json_t *value = on_topic(family, key, NULL);
    const json_t *alone = namespace_policy(family->namespace, single);
    /* -1 there is how Pulsar's JSON says that the namespace has none. */
    value = value ? value : json_integer_value(alone) != -1 ? alone : NULL;
    value = value ? value : field(family, key, NULL);
    return value ? json_integer_value(value) : alone ? -1 : setting;
}

static const struct remote_settings *settings_of(const struct family *family)
{
    return &family->namespace->registry->host->settings->remote;
}

bool offload_policy_names_driver(const struct family *family)
{
    return family_is_persistent(family) && (*settings_of(family)->offload_driver ||
                                            field(family, "managedLedgerOffloadDriver", NULL));
}

static void put_credentials(json_t *config, const struct remote_settings *settings,
                            const struct family *family)
{
    json_t *key_id = field(family, "s3ManagedLedgerOffloadCredentialId", NULL);
    if (key_id) {
        json_object_set(config, "keyId", key_id);
        json_put(config, "secret",
                 text(family, "s3ManagedLedgerOffloadCredentialSecret", NULL, NULL));
    } else if (field(family, OWN_CREDENTIALS_ONLY, NULL)) {
        json_put(config, "ownKeysOnly", json_true());
    } else if (*settings->offload_key_id) {
        json_put(config, "keyId", json_of_text(settings->offload_key_id));
        json_put(config, "secret", json_of_text(settings->offload_secret));
    }
}

/* Without a family, that of the settings alone. */
static json_t *bucket_config(const struct remote_settings *settings, const struct family *family)
{
    const json_t *part_bytes = field(family, "s3ManagedLedgerOffloadMaxBlockSizeInBytes",
                                     "managedLedgerOffloadMaxBlockSizeInBytes");
    json_t *config = json_object();
    json_put(config, "driver",
             text(family, "managedLedgerOffloadDriver", NULL, settings->offload_driver));
    json_put(config, "folder", text(family, "fileSystemURI", NULL, settings->offload_folder));
    json_put(config, "bucket",
             text(family, "s3ManagedLedgerOffloadBucket", "managedLedgerOffloadBucket",
                  settings->offload_bucket));
    json_put(config, "region",
             text(family, "s3ManagedLedgerOffloadRegion", "managedLedgerOffloadRegion",
                  settings->offload_region));
    json_put(config, "endpoint",
             text(family, "s3ManagedLedgerOffloadServiceEndpoint",
                  "managedLedgerOffloadServiceEndpoint", settings->offload_endpoint));
    put_credentials(config, settings, family);
    json_put_int(config, "partBytes",
                 part_bytes ? json_integer_value(part_bytes) : settings->offload_part_bytes);
    return config;
}

void offload_policy_check_settings(const struct topic_host *host)
{
    const struct remote_settings *settings = &host->settings->remote;
    if (!*settings->offload_driver)
        return;
    struct error error;
    struct bucket *bucket;
    json_t *config = bucket_config(settings, NULL);
    if (bucket_new(host->env, config, &bucket, &error) != OK)
        log_warn("The settings alone offload nothing: %s", error.message);
    bucket_release(bucket);
    json_decref(config);
}

struct offload_policy offload_policy_read(const struct family *family)
{
    const struct remote_settings *settings = settings_of(family);
    struct offload_policy policy = {
        .bytes = number(family, "managedLedgerOffloadThresholdInBytes", "offloadThreshold",
                        settings->offload_bytes),
        .age_ms = SECONDS(clamp(number(family, "managedLedgerOffloadThresholdInSeconds",
                                       "offloadThresholdInSeconds", settings->offload_s),
                                -1, INT32_MAX)),
        .lag_ms = min(number(family, "managedLedgerOffloadDeletionLagInMillis",
                             "offloadDeletionLagMs", settings->offload_lag_ms),
                      LATEST_TIME_MS),
    };
    struct error error;
    json_t *config = bucket_config(settings, family);
    if (!offload_policy_names_driver(family))
        policy =
            (struct offload_policy){.problem = text_copy("No managedLedgerOffloadDriver is set"),
                                    .bytes = -1,
                                    .age_ms = -1,
                                    .lag_ms = policy.lag_ms};
    else if (bucket_new(family->namespace->registry->host->env, config, &policy.bucket, &error) !=
             OK)
        policy.problem = text_copy(error.message);
    json_decref(config);
    return policy;
}

void offload_policy_free(struct offload_policy *policy)
{
    bucket_release(policy->bucket);
    free(policy->problem);
}
