#include "broker/dry_run.h"

struct shadow {
    struct broker broker;
    struct env env; /* it never has a turn, so no timer fires and no job is submitted */
};

bool shadow_is_current(const struct broker *broker)
{
    static const enum record_kind kinds[] = {
        RECORD_CLUSTER,      RECORD_TENANT, RECORD_NAMESPACE, RECORD_FAMILY,         RECORD_TOPIC,
        RECORD_SUBSCRIPTION, RECORD_SCHEMA, RECORD_GRANTS,    RECORD_RESOURCE_GROUP,
    };
    for (size_t i = 0; i < LENGTH(kinds); i++)
        if (!store_has_settled(broker->store, kinds[i]))
            return false;
    return true;
}

/* A plain non-persistent topic may have no record, and a reader's subscription never has. Both take
 * up a name and count towards limits. */
static void copy_unrecorded(struct registry *registry, const struct family *original)
{
    struct family *family = map_get(&registry->families, original->name);
    if (!family)
        family = family_add_unrecorded(map_get(&registry->namespaces, original->namespace->name),
                                       original->name);
    for (size_t i = 0; i < original->topics.count; i++) {
        const struct topic *from = original->topics.items[i];
        struct topic *to = family->topics.items[i];
        if (from && to)
            map_each(struct subscription, subscription, &from->feed.subscriptions)
                if (!subscription_is_durable(subscription))
                    subscription_create(&to->feed, subscription->name, to->feed.ledger->committed,
                                        false, NULL);
    }
}

static enum err open_parts(struct broker *broker, const struct broker *origin, struct error *error)
{
    topic_host_init(&broker->topics, broker->env, broker->store, broker->settings);
    TRY(registry_open(&broker->registry, &broker->topics, error));
    TRY(schemas_open(&broker->registry, &broker->schemas, error));
    TRY(access_open(&broker->registry, &broker->access, error));
    map_each(struct family, family, &origin->registry.families)
        copy_unrecorded(&broker->registry, family);
    return OK;
}

enum err shadow_open(struct broker *origin, struct broker **opened, struct error *error)
{
    struct shadow *shadow = allocate(sizeof(*shadow));
    shadow->broker = (struct broker){.env = &shadow->env, .settings = origin->settings};
    env_init(&shadow->env, NULL);
    shadow->env.now_ms = origin->env->now_ms;
    shadow->env.wall_ms = origin->env->wall_ms;
    if (store_open_shadow(origin->store, &shadow->env, &shadow->broker.store, error) != OK ||
        open_parts(&shadow->broker, origin, error) != OK) {
        shadow_close(&shadow->broker);
        return error->code;
    }
    *opened = &shadow->broker;
    return OK;
}

void shadow_close(struct broker *shadow)
{
    access_close(shadow->access);
    schemas_close(shadow->schemas);
    registry_close(&shadow->registry);
    if (shadow->store) {
        topic_host_close(&shadow->topics);
        store_close(shadow->store);
    }
    env_destroy(shadow->env);
    free(container_of(shadow, struct shadow, broker));
}
