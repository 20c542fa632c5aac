/* Which topics have an offloader: those with a driver, an object or a request. */
#include "broker/offload/internal.h"

static struct offload *offload_of(struct registry_observer *observer)
{
    return container_of(observer, struct offload, observer);
}

static struct offloader *offloader_of(struct offload *offload, const struct topic *topic)
{
    return topic_is_shadow(topic)
               ? NULL
               : map_get_id(&offload->offloaders, managed_ledger_id(topic_ml(topic)));
}

static struct offloader *obtain(struct offload *offload, struct topic *topic)
{
    struct offloader *offloader = offloader_of(offload, topic);
    return offloader ? offloader : offloader_new(offload, topic);
}

static void on_policies(struct registry_observer *observer, struct family *family)
{
    struct offload *offload = offload_of(observer);
    bool has_driver = !family->is_shadow && offload_policy_names_driver(family);
    family_each(topic, family)
        if (has_driver || offloader_of(offload, topic))
            offloader_apply_policy(obtain(offload, topic));
}

static void on_upkeep(struct registry_observer *observer, struct topic *topic)
{
    struct offloader *offloader = offloader_of(offload_of(observer), topic);
    if (offloader)
        offloader_run(offloader);
}

static void on_topic_deleted(struct registry_observer *observer, UNUSED struct family *family,
                             struct topic *topic)
{
    struct offloader *offloader = offloader_of(offload_of(observer), topic);
    if (!offloader)
        return;
    map_remove_id(&offload_of(observer)->offloaders, managed_ledger_id(topic_ml(topic)));
    offloader_doom_all(offloader);
    offloader_free(offloader);
}

enum err offload_request(struct offload *offload, struct topic *topic, struct position position,
                         struct error *error)
{
    if (topic_offload_status(topic)->state == PROCESS_RUNNING)
        return error_set(error, ERR_CONFLICT, "Offload already in progress");
    struct offloader *offloader = obtain(offload, topic);
    offloader_apply_policy(offloader);
    free(topic_offload_status(topic)->error);
    topic_offload_status(topic)->error = text_copy(offloader->policy.problem);
    topic_offload_status(topic)->state = offloader->policy.bucket ? PROCESS_RUNNING : PROCESS_ERROR;
    if (offloader->policy.bucket)
        offloader->wanted_before = max(position.ledger_id, 1);
    return OK;
}

bool offload_get_figures(struct offload *offload, const struct topic *topic,
                         struct offload_figures *figures)
{
    const struct offloader *offloader = offloader_of(offload, topic);
    *figures = (struct offload_figures){0};
    if (!offloader)
        return false;
    figures->counts = offloader->counts;
    figures->upload_rate = meter_rate(&offloader->counts.uploaded, offload->env->now_ms).bytes;
    figures->read_rate = meter_rate(&offloader->counts.read, offload->env->now_ms).bytes;
    return true;
}

/* An object that was never verified, or whose topic is gone, was interrupted on its way in or
 * out. */
static bool load(void *context, int64_t id, const char *key, json_t *record)
{
    struct offload *offload = context;
    struct copy *copy = copy_load(offload, id, key, record);
    struct topic *topic = copy && copy->verified_ms > 0
                              ? topic_by_id(offload->registry->host, copy->object.ml_id)
                              : NULL;
    if (topic) {
        copy->owner = obtain(offload, topic);
        vec_push(&copy->owner->copies, copy);
    } else if (copy) {
        copy_doom(copy);
    }
    return copy != NULL;
}

enum err offload_open(struct registry *registry, struct offload **opened, struct error *error)
{
    struct offload *offload = *opened = allocate(sizeof(*offload));
    *offload = (struct offload){
        .registry = registry,
        .env = registry->host->env,
        .store = registry->host->store,
        .observer = {.on_policies = on_policies,
                     .on_upkeep = on_upkeep,
                     .on_topic_deleted = on_topic_deleted},
    };
    list_init(&offload->waiting);
    list_init(&offload->orphans);
    list_init(&offload->doomed);
    list_push(&registry->observers, &offload->observer.link);
    offload_policy_check_settings(registry->host);
    TRY(records_load(offload->store, RECORD_OFFLOAD, load, offload, error));
    map_each(struct family, family, &registry->families)
        on_policies(&offload->observer, family);
    return OK;
}

void offload_close(struct offload *offload)
{
    if (!offload)
        return;
    list_remove(&offload->observer.link);
    map_clear(&offload->offloaders, offloader_free);
    list_each(struct copy, copy, &offload->orphans, link)
        copy_free(copy);
    list_each(struct copy, copy, &offload->doomed, link)
        copy_free(copy);
    timer_stop(offload->env, &offload->removal_rest);
    free(offload);
}
