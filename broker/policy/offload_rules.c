#include "broker/policy/offload_rules.h"

#include "base/text.h"
#include "storage/bucket/bucket.h"

#define KEY_ID "s3ManagedLedgerOffloadCredentialId"
#define SECRET "s3ManagedLedgerOffloadCredentialSecret"

/* NULL if it is absent or empty. */
static const char *text_in(const json_t *value, const char *key)
{
    const char *text = json_text_at(value, key);
    return text && *text ? text : NULL;
}

static const char *bucket_in(const json_t *value)
{
    return text_in(value, "s3ManagedLedgerOffloadBucket")
               ?: text_in(value, "managedLedgerOffloadBucket");
}

static const char *endpoint_in(const json_t *value)
{
    return text_in(value, "s3ManagedLedgerOffloadServiceEndpoint")
               ?: text_in(value, "managedLedgerOffloadServiceEndpoint");
}

/* What the value leaves out may come from another level, so a stand-in takes its place. */
static enum err check_place(const char *driver, const json_t *value, struct error *error)
{
    const char *region = text_in(value, "s3ManagedLedgerOffloadRegion")
                             ?: text_in(value, "managedLedgerOffloadRegion");
    const char *folder = text_in(value, "fileSystemURI");
    json_t *config = json_pack("{ss ss ss ss* ss*}", "driver",
                               driver
                                   ?: folder ? "filesystem"
                                             : "aws-s3",
                               "folder", folder ?: "/", "bucket", bucket_in(value) ?: "inherited",
                               "region", region, "endpoint", endpoint_in(value));
    struct bucket *bucket;
    enum err err = bucket_new(NULL, config, &bucket, error);
    bucket_release(bucket);
    json_decref(config);
    return err;
}

enum err admit_offload(const struct policy_context *context, const json_t *value,
                       struct error *error)
{
    const char *driver = text_in(value, "managedLedgerOffloadDriver");
    TRY(check_place(driver, value, error));
    if (text_in(value, "s3ManagedLedgerOffloadRole"))
        return error_set(error, ERR_INVALID,
                         "s3ManagedLedgerOffloadRole cannot be honoured, since no role is assumed. "
                         "Give " KEY_ID " and its secret");
    if (!text_in(value, KEY_ID) != !text_in(value, SECRET))
        return error_set(error, ERR_INVALID, KEY_ID " and " SECRET " go together");
    if (context->on_topic)
        return OK; /* the rest may come from the namespace */
    if (!driver)
        return error_set(error, ERR_INVALID,
                         "managedLedgerOffloadDriver must be aws-s3 or filesystem");
    bool in_folder = strcasecmp(driver, "filesystem") == 0;
    if (in_folder && !text_in(value, "fileSystemURI") && !*context->settings->remote.offload_folder)
        return error_set(error, ERR_INVALID, "The driver %s needs fileSystemURI", driver);
    if (!in_folder && !bucket_in(value))
        return error_set(error, ERR_INVALID, "The driver %s needs managedLedgerOffloadBucket",
                         driver);
    return OK;
}

/* https://s3.amazonaws.com, or the same with a region after s3. Every other name under
 * amazonaws.com may be anybody's machine. */
static bool is_amazon(const char *endpoint)
{
    const char *rest = text_after(endpoint, "https://s3.");
    if (rest && !text_after(rest, "amazonaws.com"))
        rest = text_after(rest + strspn(rest, "abcdefghijklmnopqrstuvwxyz0123456789-"), ".");
    return rest && (text_equal(rest, "amazonaws.com") || text_equal(rest, "amazonaws.com/"));
}

static bool differs(const char *given, const char *setting)
{
    return given && !text_equal(given, setting);
}

static enum err refuse(const char *what, struct error *error)
{
    return error_set(error, ERR_FORBIDDEN,
                     "Only a super-user may offload to %s than the broker's settings name", what);
}

enum err confine_offload(const struct settings *settings, json_t *value, struct error *error)
{
    const struct remote_settings *own = &settings->remote;
    const char *endpoint = endpoint_in(value);
    bool other_server = differs(endpoint, own->offload_endpoint);
    if (differs(text_in(value, "fileSystemURI"), own->offload_folder))
        return refuse("another folder", error);
    if (other_server && !is_amazon(endpoint))
        return refuse("another endpoint", error);
    if ((!other_server && !differs(bucket_in(value), own->offload_bucket)) ||
        text_in(value, KEY_ID))
        return OK;
    if (*own->offload_key_id || *own->offload_endpoint || bucket_variable("AWS_ACCESS_KEY_ID"))
        return refuse("another bucket, without " KEY_ID ",", error);
    /* The broker has no credentials today, and those that it may be given are not for this. */
    json_put(value, OWN_CREDENTIALS_ONLY, json_true());
    return OK;
}
