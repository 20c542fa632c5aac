/* An object's record, and its removal. */
#include "broker/offload/internal.h"

#include "base/log.h"

#include <sys/random.h>

#define REMOVAL_REST_MS SECONDS(2)

static struct copy *copy_of(struct offload *offload, int64_t id, struct object object)
{
    struct copy *copy = allocate(sizeof(*copy));
    *copy = (struct copy){.offload = offload, .id = id, .object = object};
    return copy;
}

/* An object's key is random, so that brokers can share a bucket. */
struct copy *copy_new(struct offload *offload, struct bucket *bucket)
{
    uint64_t random[2];
    INVARIANT(getentropy(random, sizeof(random)) == 0);
    struct short_text key =
        text_short("%016" PRIx64 "%016" PRIx64 ".geminga", random[0], random[1]);
    return copy_of(offload, store_new_id(offload->store),
                   (struct object){bucket_share(bucket), .key = key});
}

void copy_save(const struct copy *copy)
{
    const struct object *object = &copy->object;
    json_t *record = json_pack("{ss so}", "name", object->key.text, "bucket",
                               json_deep_copy(object->bucket->config));
    if (copy->owner && copy->verified_ms > 0) {
        json_put_int(record, "topic", object->ml_id);
        json_put_int(record, "segment", object->ledger_id);
        json_put_int(record, "first", object->first);
        json_put_int(record, "end", object->end);
        json_put_int(record, "offset", object->offset);
        json_put_int(record, "size", object->size);
        json_put_int(record, "verified", copy->verified_ms);
    }
    record_save(copy->offload->store, RECORD_OFFLOAD, copy->id, record);
}

struct copy *copy_load(struct offload *offload, int64_t id, const char *key, const json_t *record)
{
    struct error error;
    struct bucket *bucket;
    if (bucket_new(offload->env, json_object_get(record, "bucket"), &bucket, &error) != OK)
        return NULL;
    struct object object = {bucket,
                            text_short("%s", key),
                            json_int_at(record, "topic"),
                            json_int_at(record, "segment"),
                            json_int_at(record, "first"),
                            json_int_at(record, "end"),
                            json_int_at(record, "offset"),
                            json_int_at(record, "size")};
    struct copy *copy = copy_of(offload, id, object);
    copy->verified_ms = json_int_at(record, "verified");
    return copy;
}

void copy_free(struct copy *copy)
{
    list_remove(&copy->waiter.link);
    list_remove(&copy->link);
    bucket_release(copy->object.bucket);
    free(copy);
}

void copy_use(struct copy *copy, struct bucket *bucket)
{
    struct bucket *old = copy->object.bucket;
    if (!bucket || !bucket_is_same_place(old, bucket))
        return;
    copy->object.bucket = bucket_share(bucket);
    if (!json_equal(old->config, bucket->config))
        copy_save(copy);
    bucket_release(old);
}

static void on_durable(struct store_waiter *waiter)
{
    struct copy *copy = container_of(waiter, struct copy, waiter);
    struct env *env = copy->offload->env;
    if (!env->closing)
        env->submit(env, LANE_REMOTE, &copy->job);
}

void copy_start(struct copy *copy, void (*run)(struct job *), void (*done)(struct job *))
{
    struct store *store = copy->offload->store;
    copy->busy = true;
    copy->failure.code = OK;
    copy->job = (struct job){.run = run, .done = done};
    copy->waiter.done = on_durable;
    if (store_has_passed(store, store_barrier(store)))
        on_durable(&copy->waiter);
    else
        store_wait(store, &copy->waiter);
}

/* Objects are removed one at a time. One that fails goes to the back, and the next waits a
 * little. */

static void remove_object(struct job *job)
{
    struct copy *copy = container_of(job, struct copy, job);
    const struct bucket *bucket = copy->object.bucket;
    copy->failure.code = bucket->driver->remove(bucket, copy->object.key.text, &copy->failure);
}

static void on_removed(struct job *job)
{
    struct copy *copy = container_of(job, struct copy, job);
    struct offload *offload = copy->offload;
    struct offloader *former = map_get_id(&offload->offloaders, copy->object.ml_id);
    if (former)
        ++*(copy->failure.code ? &former->counts.failed_removals : &former->counts.removals);
    offload->removing = NULL;
    copy->busy = false;
    timer_start(offload->env, &offload->removal_rest, copy->failure.code ? REMOVAL_REST_MS : 0);
    if (!copy->failure.code) {
        store_delete_record(offload->store, RECORD_OFFLOAD, copy->id);
        copy_free(copy);
        return;
    }
    if (!copy->attempted && !offload->env->closing)
        log_warn("Cannot remove an offloaded object yet: %s", copy->failure.message);
    copy->attempted = true;
    list_move_to_end(&offload->doomed, &copy->link);
}

static void remove_next(struct timer *timer)
{
    struct offload *offload = container_of(timer, struct offload, removal_rest);
    offload->removing = list_first(&offload->doomed, struct copy, link);
    if (!offload->removing)
        return;
    /* The removal may have failed for credentials that have since been replaced. */
    if (offload->removing->attempted)
        map_each(struct offloader, offloader, &offload->offloaders)
            copy_use(offload->removing, offloader->policy.bucket);
    copy_start(offload->removing, remove_object, on_removed);
}

void copy_doom(struct copy *copy)
{
    struct offload *offload = copy->offload;
    bool was_usable = copy->owner && copy->verified_ms > 0;
    copy->owner = NULL;
    copy->attempted = false;
    if (was_usable)
        copy_save(copy);
    list_move_to_end(&offload->doomed, &copy->link);
    offload->removal_rest.fire = remove_next;
    if (!offload->removing && !timer_is_running(&offload->removal_rest))
        timer_start(offload->env, &offload->removal_rest, 0);
}
