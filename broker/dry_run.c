#include "broker/dry_run.h"

struct dry_run {
    struct broker broker;
    struct env env; /* it never has a turn, so no timer fires and no job is submitted */
};

bool dry_run_is_current(const struct broker *broker)
{
    static const enum record_kind kinds[] = {
        RECORD_CLUSTER,        RECORD_TENANT,       RECORD_NAMESPACE, RECORD_FAMILY,
        RECORD_TOPIC,          RECORD_SUBSCRIPTION, RECORD_SCHEMA,    RECORD_GRANTS,
        RECORD_RESOURCE_GROUP, RECORD_SEGMENT,      RECORD_GROUP,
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
    family_each(from, original) {
        struct topic *to = family_topic(family, topic_partition(from));
        if (to)
            topic_each_subscription(subscription, from)
                if (!subscription_is_durable(subscription))
                    topic_create_subscription(to, subscription_name(subscription),
                                              managed_ledger_committed(topic_ml(to)), false, NULL);
    }
}

static enum err open_parts(struct broker *broker, const struct broker *origin, struct error *error)
{
    topic_host_init(&broker->topics, broker->env, broker->store, broker->settings);
    TRY(registry_open(&broker->registry, &broker->topics, error));
    TRY(scalables_open(&broker->registry, &broker->scalables, error));
    TRY(schemas_open(&broker->registry, &broker->schemas, error));
    TRY(access_open(&broker->registry, &broker->access, error));
    map_each(struct family, family, &origin->registry.families)
        copy_unrecorded(&broker->registry, family);
    return OK;
}

enum err dry_run_open(struct broker *origin, struct broker **opened, struct error *error)
{
    struct dry_run *dry_run = allocate(sizeof(*dry_run));
    dry_run->broker = (struct broker){.env = &dry_run->env, .settings = origin->settings};
    env_init(&dry_run->env, NULL);
    dry_run->env.now_ms = origin->env->now_ms;
    dry_run->env.wall_ms = origin->env->wall_ms;
    if (store_open_dry_run(origin->store, &dry_run->env, &dry_run->broker.store, error) != OK ||
        open_parts(&dry_run->broker, origin, error) != OK) {
        dry_run_close(&dry_run->broker);
        return error->code;
    }
    *opened = &dry_run->broker;
    return OK;
}

void dry_run_close(struct broker *dry_run)
{
    access_close(dry_run->access);
    schemas_close(dry_run->schemas);
    scalables_close(dry_run->scalables);
    registry_close(&dry_run->registry);
    if (dry_run->store) {
        topic_host_close(&dry_run->topics);
        store_close(dry_run->store);
    }
    env_destroy(dry_run->env);
    free(container_of(dry_run, struct dry_run, broker));
}
