#include "storage/bucket/bucket.h"

static const char *text_or(const json_t *config, const char *key, const char *fallback)
{
    return text_given(json_text_at(config, key)) ?: fallback;
}

static bool is_plain(const char *text)
{
    return text[strspn(text, ALPHANUMERIC "._-")] == '\0';
}

enum err bucket_check_driver(const char *key, const char *driver, struct error *error)
{
    if (text_choice(driver, (const char *const[]){"", "aws-s3", "S3", "filesystem", NULL}) < 0)
        return error_set(error, ERR_INVALID, "%s must be aws-s3 or filesystem, not '%.200s'", key,
                         driver);
    return OK;
}

static enum err configure(struct bucket *bucket, struct error *error)
{
    const json_t *config = bucket->config;
    const char *driver = text_or(config, "driver", "");
    const char *folder = text_or(config, "folder", "");
    bucket->name = bucket->region = bucket->endpoint = bucket->folder = "";
    if (strcasecmp(driver, "filesystem") == 0) {
        bucket->driver = &folder_driver;
        bucket->folder = text_after(folder, "file://") ? folder + strlen("file://")
                         : text_after(folder, "file:") ? folder + strlen("file:")
                                                       : folder;
        if (*bucket->folder != '/')
            return error_set(error, ERR_INVALID,
                             "fileSystemURI must be file:// and an absolute path, not '%.200s'",
                             folder);
        return OK;
    }
    if (!*driver)
        return error_set(error, ERR_INVALID, "No managedLedgerOffloadDriver is set");
    TRY(bucket_check_driver("managedLedgerOffloadDriver", driver, error));
    const char *region = variable_given("AWS_REGION") ?: variable_given("AWS_DEFAULT_REGION");
    bucket->driver = &s3_driver;
    bucket->name = text_or(config, "bucket", "");
    bucket->region = text_or(config, "region", region ?: "us-east-1");
    bucket->endpoint = text_or(config, "endpoint", "");
    bucket->key_id = text_or(config, "keyId", NULL);
    bucket->secret = text_or(config, "secret", NULL);
    bucket->own_keys_only = json_is_true(json_object_get(config, "ownKeysOnly"));
    bucket->part_bytes = json_int_at(config, "partBytes");
    if (!*bucket->name)
        return error_set(error, ERR_INVALID, "s3ManagedLedgerOffloadBucket is not set");
    if (!is_plain(bucket->name) || !is_plain(bucket->region))
        return error_set(error, ERR_INVALID,
                         "The offload bucket and region must be names, not '%.200s' and '%.200s'",
                         bucket->name, bucket->region);
    if (*bucket->endpoint && !text_after(bucket->endpoint, "http://") &&
        !text_after(bucket->endpoint, "https://"))
        return error_set(error, ERR_INVALID,
                         "The offload endpoint must start with http:// or https://");
    return OK;
}

enum err bucket_new(const struct env *env, const json_t *config, struct bucket **bucket,
                    struct error *error)
{
    *bucket = allocate(sizeof(**bucket));
    **bucket = (struct bucket){.references = 1, .env = env, .config = json_deep_copy(config)};
    if (configure(*bucket, error) == OK)
        return OK;
    bucket_release(*bucket);
    *bucket = NULL;
    return error->code;
}

struct bucket *bucket_share(struct bucket *bucket)
{
    bucket->references++;
    return bucket;
}

void bucket_release(struct bucket *bucket)
{
    if (!bucket || --bucket->references > 0)
        return;
    json_decref(bucket->config);
    free(bucket);
}

bool bucket_is_same_place(const struct bucket *a, const struct bucket *b)
{
    return a->driver == b->driver && text_equal(a->name, b->name) &&
           text_equal(a->endpoint, b->endpoint) && text_equal(a->folder, b->folder);
}
