/* Where grants are kept, in memory and in the store. */
#include "broker/auth/internal.h"

static struct grants *obtain_in(struct map *map, const char *name)
{
    struct grants *grants = map_get(map, name);
    if (grants)
        return grants;
    grants = allocate(sizeof(*grants));
    *grants = (struct grants){
        .name = text_copy(name),
        .roles = json_object(),
        .subscriptions = json_object(),
    };
    map_put(map, name, grants);
    return grants;
}

static struct grants *obtain(struct access *access, const char *namespace, const char *topic)
{
    struct grants *grants = obtain_in(&access->grants, namespace);
    return topic ? obtain_in(&grants->topics, topic) : grants;
}

struct grants *grants_find(const struct access *access, const char *namespace, const char *topic)
{
    struct grants *grants = map_get(&access->grants, namespace);
    return grants && topic ? map_get(&grants->topics, topic) : grants;
}

static void grants_free(void *memory)
{
    struct grants *grants = memory;
    map_clear(&grants->topics, grants_free);
    json_decref(grants->roles);
    json_decref(grants->subscriptions);
    free(grants->name);
    free(grants);
}

/* Deletes `grants`, which may be NULL, with those of its topics. */
static void erase(struct access *access, struct map *home, struct grants *grants)
{
    if (!grants)
        return;
    map_each(struct grants, topic, &grants->topics)
        erase(access, &grants->topics, topic);
    if (grants->id)
        store_delete_record(access->registry->host->store, RECORD_GRANTS, grants->id);
    grants_free(map_remove(home, grants->name));
}

static void erase_topic(struct access *access, const char *namespace, const char *topic)
{
    struct grants *grants = map_get(&access->grants, namespace);
    if (grants)
        erase(access, &grants->topics, map_get(&grants->topics, topic));
}

static void update(struct grants *grants, json_t *roles, json_t *subscriptions)
{
    json_replace(&grants->roles, json_incref(roles ?: grants->roles));
    json_replace(&grants->subscriptions, json_incref(subscriptions ?: grants->subscriptions));
}

void grants_save(struct access *access, const char *namespace, const char *topic, json_t *roles,
                 json_t *subscriptions)
{
    access_changed(access);
    if (topic && json_object_size(roles) == 0) {
        erase_topic(access, namespace, topic);
        return;
    }
    struct store *store = access->registry->host->store;
    struct grants *grants = obtain(access, namespace, topic);
    update(grants, roles, subscriptions);
    if (!grants->id)
        grants->id = store_new_id(store);
    record_save(store, RECORD_GRANTS, grants->id,
                json_pack("{ss ss* sO sO*}", "name", namespace, "topic", topic, "roles",
                          grants->roles, "subscriptions", topic ? NULL : grants->subscriptions));
}

static bool load(void *context, int64_t id, const char *namespace, json_t *record)
{
    struct access *access = context;
    if (!map_get(&access->registry->namespaces, namespace))
        return false;
    struct grants *grants = obtain(access, namespace, json_text_at(record, "topic"));
    grants->id = id;
    update(grants, json_object_get(record, "roles"), json_object_get(record, "subscriptions"));
    return true;
}

static void on_topic_deleted(struct registry_observer *observer, struct family *family,
                             struct topic *topic)
{
    erase_topic(container_of(observer, struct access, observer), family->namespace->name,
                topic_name(topic));
}

static void on_family_deleted(struct registry_observer *observer, struct family *family)
{
    struct access *access = container_of(observer, struct access, observer);
    erase_topic(access, family->namespace->name, family->name);
    for (int64_t i = 0; family->fence && i < family_partitions(family); i++) {
        SCRATCH_TEXT(partition) = topic_name_of_partition(family->name, i);
        erase_topic(access, family->namespace->name, partition);
    }
}

static void on_namespace_deleted(struct registry_observer *observer, struct namespace *namespace)
{
    struct access *access = container_of(observer, struct access, observer);
    erase(access, &access->grants, map_get(&access->grants, namespace->name));
    access_changed(access);
}

enum err grants_open(struct access *access, struct error *error)
{
    access->observer = (struct registry_observer){
        .on_topic_deleted = on_topic_deleted,
        .on_family_deleted = on_family_deleted,
        .on_namespace_deleted = on_namespace_deleted,
    };
    list_push(&access->registry->observers, &access->observer.link);
    return records_load(access->registry->host->store, RECORD_GRANTS, load, access, error);
}

void grants_close(struct access *access)
{
    list_remove(&access->observer.link);
    map_clear(&access->grants, grants_free);
}
