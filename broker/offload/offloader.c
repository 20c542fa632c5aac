/* One topic's offloading: which ledger goes next, when local bytes go, and when objects do. */
#include "broker/offload/internal.h"

#include "base/log.h"

#define MOST_UPLOADS 2
#define SETTLE_MS 100
#define SHORTEST_REST_MS SECONDS(1)
#define LONGEST_REST_MS SECONDS(5)

static struct managed_ledger *managed_ledger_of(const struct offloader *offloader)
{
    return topic_ml(offloader->topic);
}

static void note_failure(struct offloader *offloader, const char *reason)
{
    struct offload_status *status = topic_offload_status(offloader->topic);
    if (!status->error || !text_equal(status->error, reason))
        log_warn("Offload of %s: %s", topic_name(offloader->topic), reason);
    free(status->error);
    status->error = text_copy(reason);
    status->state = PROCESS_ERROR;
    status->errors++;
    status->failed_ms = offloader->offload->env->wall_ms;
}

static void note_success(struct offloader *offloader)
{
    struct offload_status *status = topic_offload_status(offloader->topic);
    free(status->error);
    status->error = NULL;
    status->state = offloader->wanted_before > 0 ? PROCESS_RUNNING : PROCESS_SUCCESS;
}

/* Reading */

static const struct object *find(struct remote_entries *remote, int64_t seq)
{
    struct offloader *offloader = container_of(remote, struct offloader, remote);
    size_t place =
        bisect(at, 0, offloader->copies.count, offloader->copies.items[at]->object.end <= seq);
    const struct object *object =
        place < offloader->copies.count ? &offloader->copies.items[place]->object : NULL;
    return object && object->first <= seq ? object : NULL;
}

static void on_read(struct remote_entries *remote, const char *failure, int64_t bytes,
                    int64_t took_us)
{
    struct offloader *offloader = container_of(remote, struct offloader, remote);
    offloader->counts.failed_reads += failure != NULL;
    if (bytes > 0) {
        meter_add(&offloader->counts.read, offloader->offload->env->now_ms, 1, bytes);
        offloader->counts.read_us += took_us;
    }
    if (failure)
        note_failure(offloader, failure);
    else if (topic_offload_status(offloader->topic)->state == PROCESS_ERROR &&
             offloader->rest_ms == 0)
        note_success(offloader);
}

/* Uploading */

static void upload(struct job *job)
{
    struct copy *copy = container_of(job, struct copy, job);
    copy->failure.code =
        object_upload(copy->offload->store, &copy->object, copy->attempted, &copy->failure);
}

static void rest(struct offloader *offloader, const char *reason)
{
    offloader->counts.failed_offloads++;
    offloader->wanted_before = 0;
    offloader->rest_ms = clamp(2 * offloader->rest_ms, SHORTEST_REST_MS, LONGEST_REST_MS);
    offloader->rest_until_ms = store_now_ms(offloader->offload->store) + offloader->rest_ms;
    note_failure(offloader, reason);
}

static void adopt(struct offloader *offloader, struct copy *copy)
{
    struct offload_status *status = topic_offload_status(offloader->topic);
    copy->verified_ms = store_now_ms(offloader->offload->store);
    copy_save(copy);
    vec_push(&offloader->copies, copy);
    offloader->next = NULL;
    offloader->rest_ms = 0;
    meter_add(&offloader->counts.uploaded, offloader->offload->env->now_ms, 1, copy->object.size);
    status->last_ledger_id = copy->object.ledger_id;
    status->succeeded_ms = offloader->offload->env->wall_ms;
    note_success(offloader);
}

static void on_uploaded(struct job *job)
{
    struct copy *copy = container_of(job, struct copy, job);
    struct offload *offload = copy->offload;
    struct offloader *offloader = copy->owner;
    offload->uploads--;
    copy->busy = false;
    copy->attempted = true;
    if (!offloader) {
        copy_doom(copy);
    } else if (!copy->failure.code) {
        adopt(offloader, copy);
    } else if (copy->object.first >= managed_ledger_first(managed_ledger_of(offloader)) &&
               !offload->env->closing) { /* and was not trimmed meanwhile */
        offloader->counts.failed_uploads++;
        rest(offloader, copy->failure.message);
    }

    if (offloader)
        list_push(&offload->waiting, &offloader->waiting);
    list_each(struct offloader, waiting, &offload->waiting, waiting)
        timer_start(offload->env, &waiting->timer, 0);
}

static void start_upload(struct offloader *offloader, const struct ledger *ledger, int64_t first)
{
    struct managed_ledger *ml = managed_ledger_of(offloader);
    if (!offloader->next)
        offloader->next = copy_new(offloader->offload, offloader->policy.bucket);
    struct copy *copy = offloader->next;
    struct object *object = &copy->object;
    copy->owner = offloader;
    object->ml_id = managed_ledger_id(ml);
    object->ledger_id = ledger->id;
    object->first = first;
    object->end = ledger[1].first;
    object->offset = managed_ledger_offset(ml, first);
    object->size = managed_ledger_offset(ml, object->end) - object->offset;
    copy_save(copy);
    offloader->offload->uploads++;
    copy_start(copy, upload, on_uploaded);
}

/* Returns when a closed ledger should be uploaded, by store_now_ms(). */
static int64_t due_at(const struct offloader *offloader, const struct ledger *ledger, int64_t first)
{
    const struct offload_policy *policy = &offloader->policy;
    if (ledger->id < offloader->wanted_before)
        return 0;
    if (policy->bytes >= 0 &&
        managed_ledger_bytes_from(managed_ledger_of(offloader), first) > policy->bytes)
        return offloader->rest_until_ms;
    int64_t lead_ms = store_now_ms(offloader->offload->store) - offloader->offload->env->wall_ms;
    return policy->age_ms >= 0
               ? max(ledger[1].created_ms + lead_ms + policy->age_ms, offloader->rest_until_ms)
               : NEVER;
}

static void drop_next(struct offloader *offloader)
{
    if (offloader->next)
        copy_doom(offloader->next);
    offloader->next = NULL;
}

/* On a full disk nothing more is appended, so the open ledger would wait for hours. */
static void close_to_make_room(struct offloader *offloader)
{
    struct managed_ledger *ml = managed_ledger_of(offloader);
    const struct offload_policy *policy = &offloader->policy;
    int64_t bytes = managed_ledger_bytes_from(
        ml, max(managed_ledger_first(ml), managed_ledger_ledger_at(ml, SEQ_NONE)->first));
    if (policy->bucket && bytes > 0 &&
        (policy->age_ms >= 0 || (policy->bytes >= 0 && bytes > policy->bytes)))
        managed_ledger_roll(ml);
}

/* Starts the next upload if it is due, and returns when to look again. */
static int64_t upload_if_due(struct offloader *offloader)
{
    struct managed_ledger *ml = managed_ledger_of(offloader);
    const struct offload_policy *policy = &offloader->policy;
    int64_t now_ms = store_now_ms(offloader->offload->store);
    if (store_is_full(offloader->offload->store))
        close_to_make_room(offloader);
    int64_t closes_ms = policy->bytes >= 0 || policy->age_ms >= 0 || offloader->wanted_before > 0
                            ? managed_ledger_close_if_due(ml)
                            : NEVER;
    int64_t first = max(managed_ledger_first(ml), topic_offload_status(offloader->topic)->end);
    const struct ledger *ledger = managed_ledger_ledger_at(ml, first);
    int64_t due_ms =
        ledger == managed_ledger_ledger_at(ml, SEQ_NONE) ? NEVER : due_at(offloader, ledger, first);
    if (offloader->wanted_before > 0 && due_ms != 0) {
        offloader->wanted_before = 0;
        note_success(offloader);
    }
    if (offloader->next)
        copy_use(offloader->next, policy->bucket);
    if (offloader->next && (due_ms == NEVER || offloader->next->object.bucket != policy->bucket))
        drop_next(offloader);
    if (due_ms > now_ms)
        return min(due_ms, closes_ms);

    if (!policy->bucket) {
        rest(offloader, policy->problem);
        return NEVER;
    }
    if (!managed_ledger_settle(ml, ledger[1].first))
        return now_ms + SETTLE_MS;
    if (offloader->offload->uploads < MOST_UPLOADS)
        start_upload(offloader, ledger, first);
    else
        list_push(&offloader->offload->waiting, &offloader->waiting);
    return NEVER;
}

/* Letting go */

static void doom_trimmed(struct offloader *offloader)
{
    size_t spent = 0;
    while (spent < offloader->copies.count &&
           offloader->copies.items[spent]->object.end <=
               managed_ledger_first(managed_ledger_of(offloader)))
        copy_doom(offloader->copies.items[spent++]);
    vec_remove(&offloader->copies, 0, spent);
}

/* Drops the local bytes whose lag is over, and returns when the next lag ends. A full disk ends
 * every lag but an endless one. */
static int64_t drop_local_bytes(struct offloader *offloader)
{
    struct managed_ledger *ml = managed_ledger_of(offloader);
    if (offloader->policy.lag_ms < 0)
        return NEVER;
    int64_t lag_ms = store_is_full(offloader->offload->store) ? 0 : offloader->policy.lag_ms;
    vec_each(copy, &offloader->copies) {
        if ((*copy)->object.end <= managed_ledger_local_first(ml))
            continue;
        int64_t due_ms = (*copy)->verified_ms + lag_ms;
        if (due_ms > store_now_ms(offloader->offload->store))
            return due_ms;
        managed_ledger_drop_local(ml, (*copy)->object.end);
    }
    return NEVER;
}

static void count_offloaded(struct offloader *offloader)
{
    struct offload_status *status = topic_offload_status(offloader->topic);
    struct managed_ledger *ml = managed_ledger_of(offloader);
    status->end = offloader->copies.count > 0 ? (*vec_last(&offloader->copies))->object.end : 0;
    status->bytes = status->end > managed_ledger_first(ml)
                        ? managed_ledger_offset(ml, status->end) -
                              managed_ledger_offset(ml, managed_ledger_first(ml))
                        : 0;
}

void offloader_run(struct offloader *offloader)
{
    struct offload *offload = offloader->offload;
    list_remove(&offloader->waiting);
    doom_trimmed(offloader);
    count_offloaded(offloader);
    int64_t next_ms = drop_local_bytes(offloader);
    if (!offloader->next || !offloader->next->busy)
        next_ms = min(next_ms, upload_if_due(offloader));
    if (next_ms == NEVER)
        timer_stop(offload->env, &offloader->timer);
    else
        timer_start(offload->env, &offloader->timer,
                    max(next_ms - store_now_ms(offload->store), 1));
}

/* The offloader's life */

static void on_timer(struct timer *timer)
{
    offloader_run(container_of(timer, struct offloader, timer));
}

void offloader_apply_policy(struct offloader *offloader)
{
    offload_policy_free(&offloader->policy);
    offloader->policy = offload_policy_read(topic_family(offloader->topic));
    offloader->rest_until_ms = 0;
    vec_each(copy, &offloader->copies)
        copy_use(*copy, offloader->policy.bucket);
    timer_start(offloader->offload->env, &offloader->timer, 0);
}

struct offloader *offloader_new(struct offload *offload, struct topic *topic)
{
    struct offloader *offloader = allocate(sizeof(*offloader));
    *offloader = (struct offloader){
        .offload = offload, .topic = topic, .remote = {find, on_read}, .timer.fire = on_timer};
    managed_ledger_config(topic_ml(topic))->remote = &offloader->remote;
    map_put_id(&offload->offloaders, managed_ledger_id(topic_ml(topic)), offloader);
    return offloader;
}

void offloader_doom_all(struct offloader *offloader)
{
    vec_each(copy, &offloader->copies)
        copy_doom(*copy);
    offloader->copies.count = 0;
    struct copy *next = offloader->next;
    if (!next || !next->busy) {
        drop_next(offloader);
        return;
    }
    /* The copy is doomed when its job ends. */
    next->owner = NULL;
    offloader->next = NULL;
    list_push(&offloader->offload->orphans, &next->link);
}

void offloader_free(void *memory)
{
    struct offloader *offloader = memory;
    managed_ledger_config(managed_ledger_of(offloader))->remote = NULL;
    vec_each(copy, &offloader->copies)
        copy_free(*copy);
    vec_free(&offloader->copies);
    if (offloader->next)
        copy_free(offloader->next);
    offload_policy_free(&offloader->policy);
    timer_stop(offloader->offload->env, &offloader->timer);
    list_remove(&offloader->waiting);
    free(offloader);
}
