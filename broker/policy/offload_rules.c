#include "broker/policy/offload_rules.h"

#include "storage/bucket/bucket.h"

#define DRIVER "managedLedgerOffloadDriver"
#define FOLDER "fileSystemURI"
#define BUCKET "s3ManagedLedgerOffloadBucket"
#define REGION "s3ManagedLedgerOffloadRegion"
#define ENDPOINT "s3ManagedLedgerOffloadServiceEndpoint"
#define PART_BYTES "s3ManagedLedgerOffloadMaxBlockSizeInBytes"

/* Pulsar has a general key beside each of these, which counts in the absence of S3's own. */
static const char *const twins[][2] = {
    {BUCKET, "managedLedgerOffloadBucket"},
    {REGION, "managedLedgerOffloadRegion"},
    {ENDPOINT, "managedLedgerOffloadServiceEndpoint"},
    {PART_BYTES, "managedLedgerOffloadMaxBlockSizeInBytes"},
};

/* An empty text and false say nothing. */
static bool is_said(const json_t *field)
{
    return field && !json_is_false(field) && !(json_is_string(field) && !*json_string_value(field));
}

/* The field under `key` or under its twin, or NULL if neither says anything. */
static json_t *field_in(const json_t *value, const char *key)
{
    json_t *field = json_object_get(value, key);
    for (size_t i = 0; i < LENGTH(twins) && !is_said(field); i++)
        if (text_equal(key, twins[i][0]))
            field = json_object_get(value, twins[i][1]);
    return is_said(field) ? field : NULL;
}

static const char *text_in(const json_t *value, const char *key)
{
    return json_string_value(field_in(value, key));
}

json_t *merge_offload(json_t *broader, json_t *narrower)
{
    json_t *merged = json_copy(broader), *field;
    const char *key;
    for (size_t i = 0; i < LENGTH(twins); i++)
        if (field_in(narrower, twins[i][0])) {
            json_object_del(merged, twins[i][0]);
            json_object_del(merged, twins[i][1]);
        }
    json_object_foreach(narrower, key, field)
        if (is_said(field))
            json_object_set(merged, key, field);
    return merged;
}

bool offload_has_driver(const struct remote_settings *settings, const json_t *value)
{
    return text_in(value, DRIVER) || *settings->offload_driver;
}

static void put_text(json_t *config, const char *name, const char *given, const char *setting)
{
    json_put(config, name, json_of_text(given ?: setting));
}

/* Amazon's library, and so Pulsar, reads an endpoint without a scheme as one of https. */
static json_t *url_of_endpoint(const char *endpoint)
{
    return endpoint && *endpoint && !strstr(endpoint, "://") ? json_sprintf("https://%s", endpoint)
                                                             : json_of_text(endpoint);
}

json_t *offload_bucket_config(const struct remote_settings *settings, const json_t *value)
{
    json_t *config = json_object();
    put_text(config, "driver", text_in(value, DRIVER), settings->offload_driver);
    put_text(config, "folder", text_in(value, FOLDER), settings->offload_folder);
    put_text(config, "bucket", text_in(value, BUCKET), settings->offload_bucket);
    put_text(config, "region", text_in(value, REGION), settings->offload_region);
    json_put(config, "endpoint",
             url_of_endpoint(text_in(value, ENDPOINT) ?: settings->offload_endpoint));
    if (text_in(value, OFFLOAD_KEY_ID)) {
        json_put(config, "keyId", json_of_text(text_in(value, OFFLOAD_KEY_ID)));
        json_put(config, "secret", json_of_text(text_in(value, OFFLOAD_SECRET)));
    } else if (field_in(value, OWN_CREDENTIALS_ONLY)) {
        json_put(config, "ownKeysOnly", json_true());
    } else if (*settings->offload_key_id) {
        json_put(config, "keyId", json_of_text(settings->offload_key_id));
        json_put(config, "secret", json_of_text(settings->offload_secret));
    }
    const json_t *part_bytes = field_in(value, PART_BYTES);
    json_put_int(config, "partBytes",
                 part_bytes ? json_integer_value(part_bytes) : settings->offload_part_bytes);
    return config;
}

/* Checks the bucket that `value` names. Another level may supply what it lacks, so that is made
 * up. */
static enum err check_place(const json_t *value, struct error *error)
{
    const char *folder = text_in(value, FOLDER);
    const char *likely_driver = folder ? "filesystem" : "aws-s3";
    json_auto_t *config =
        json_pack("{ss ss ss ss* so*}", "driver", text_in(value, DRIVER) ?: likely_driver, "folder",
                  folder ?: "/", "bucket", text_in(value, BUCKET) ?: "inherited", "region",
                  text_in(value, REGION), "endpoint", url_of_endpoint(text_in(value, ENDPOINT)));
    struct bucket *bucket;
    enum err err = bucket_new(NULL, config, &bucket, error);
    bucket_release(bucket);
    return err;
}

enum err admit_offload(const struct policy_context *context, const json_t *value,
                       struct error *error)
{
    const char *driver = text_in(value, DRIVER);
    static const char *const drivers[] = {"S3", "aws-s3", "filesystem", NULL};
    if (check_place(value, error) != OK)
        return driver && text_choice(driver, drivers) < 0
                   ? error_prefix(error, "The driver is not supported")
                   : error->code;
    if (text_in(value, "s3ManagedLedgerOffloadRole"))
        return error_set(error, ERR_INVALID,
                         "s3ManagedLedgerOffloadRole cannot be honoured, since no role is assumed. "
                         "Give " OFFLOAD_KEY_ID " and its secret");
    if (!text_in(value, OFFLOAD_KEY_ID) != !text_in(value, OFFLOAD_SECRET))
        return error_set(error, ERR_INVALID, OFFLOAD_KEY_ID " and " OFFLOAD_SECRET " go together");
    if (context->on_topic)
        return OK; /* the rest may come from the namespace */
    if (!driver)
        return error_set(error, ERR_INVALID,
                         "The driver is not supported: " DRIVER " must be aws-s3 or filesystem");
    bool in_folder = strcasecmp(driver, "filesystem") == 0;
    if (in_folder && !text_in(value, FOLDER) && !*context->levels->settings->remote.offload_folder)
        return error_set(error, ERR_INVALID, "The driver %s needs " FOLDER, driver);
    if (!in_folder && !text_in(value, BUCKET))
        return error_set(
            error, ERR_INVALID,
            "The bucket must be specified for namespace offload. Give managedLedgerOffloadBucket");
    return OK;
}

/* Only https://s3.amazonaws.com counts, with or without a region after s3. Every other name under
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
    const char *endpoint = text_in(value, ENDPOINT);
    bool other_server = differs(endpoint, own->offload_endpoint);
    if (differs(text_in(value, FOLDER), own->offload_folder))
        return refuse("another folder", error);
    if (other_server && !is_amazon(endpoint))
        return refuse("another endpoint", error);
    if ((!other_server && !differs(text_in(value, BUCKET), own->offload_bucket)) ||
        text_in(value, OFFLOAD_KEY_ID))
        return OK;
    if (*own->offload_key_id || *own->offload_endpoint || variable_given("AWS_ACCESS_KEY_ID"))
        return refuse("another bucket, without " OFFLOAD_KEY_ID ",", error);
    /* The broker has no credentials today, and those that it may be given are not for this. */
    json_put(value, OWN_CREDENTIALS_ONLY, json_true());
    return OK;
}
