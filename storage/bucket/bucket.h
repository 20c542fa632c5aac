/* A bucket keeps offloaded objects, in S3 or in a folder. It never changes, so jobs may use it; its
 * count changes on the loop only. Its operations block, and are for LANE_REMOTE. */
#pragma once

#include "base/buffer.h"
#include "base/env.h"
#include "base/json.h"

struct bucket {
    size_t references;
    const struct bucket_driver *driver;
    const struct env *env;
    json_t *config; /* the texts below point into it */

    const char *name, *region, *endpoint; /* S3 */
    const char *key_id, *secret;          /* S3; without them, the environment's are used */
    bool own_keys_only;                   /* S3; the environment's are never used */
    int64_t part_bytes;                   /* S3 */
    const char *folder;
};

/* A source gives the bytes of an object. `read` may be asked for any part, in any order. */
struct object_source {
    int64_t size;
    enum err (*read)(const struct object_source *source, int64_t offset, size_t size, uint8_t *out,
                     struct error *error);
};

struct bucket_driver {
    /* Replaces the object, whole or not at all. A failure may leave litter, until remove() or the
     * next put() that is a `retry`. */
    enum err (*put)(const struct bucket *, const char *key, const struct object_source *source,
                    bool retry, struct error *);
    /* Yields exactly `size` bytes, which the caller releases. */
    enum err (*get)(const struct bucket *, const char *key, int64_t offset, size_t size,
                    struct buffer **bytes, struct error *);
    /* Removes the object, and succeeds too if there is none. */
    enum err (*remove)(const struct bucket *, const char *key, struct error *);
};

extern const struct bucket_driver s3_driver, folder_driver;

/* Refuses a driver that is neither known nor empty. The error calls it `key`. */
enum err bucket_check_driver(const char *key, const char *driver, struct error *error);

/* `config` has driver, and either folder, or bucket, region, endpoint, keyId, secret, ownKeysOnly
 * and partBytes. */
enum err bucket_new(const struct env *env, const json_t *config, struct bucket **bucket,
                    struct error *error);
struct bucket *bucket_share(struct bucket *bucket);
void bucket_release(struct bucket *bucket); /* takes NULL too */

/* Whether both hold the same objects, whatever their credentials. */
bool bucket_is_same_place(const struct bucket *a, const struct bucket *b);
