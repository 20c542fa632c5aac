/* Which topics have which replicators. */
#include "broker/replication/internal.h"

static void replicated_free(void *memory)
{
    struct replicated *replicated = memory;
    if (!replicated)
        return;
    map_each(struct replicator, replicator, &replicated->replicators)
        replicator_free(replicator);
    map_clear(&replicated->replicators, NULL);
    snapshots_free(replicated);
    free(replicated);
}

/* `clusters` is NULL if the topic is not replicated. */
static void drop_unwanted(struct replication *replication, struct topic *topic,
                          const json_t *clusters)
{
    struct replicated *replicated = map_get(&replication->topics, topic_name(topic));
    if (replicated)
        map_each(struct replicator, replicator, &replicated->replicators)
            if (!json_has_text(clusters, replicator->cluster))
                replicator_free(map_remove(&replicated->replicators, replicator->cluster));
    if (replicated && map_count(&replicated->replicators) == 0)
        replicated_free(map_remove(&replication->topics, topic_name(topic)));

    topic_each_subscription(subscription, topic)
        if (subscription_replicates_to(subscription) &&
            !json_has_text(clusters, subscription_replicates_to(subscription)))
            subscription_delete(subscription);
}

static void add_replicator(struct replication *replication, struct topic *topic,
                           const char *cluster)
{
    struct replicated *replicated = map_get(&replication->topics, topic_name(topic));
    if (!replicated) {
        replicated = allocate(sizeof(*replicated));
        *replicated = (struct replicated){.replication = replication, .topic = topic};
        map_put(&replication->topics, topic_name(topic), replicated);
    }
    if (!map_get(&replicated->replicators, cluster))
        map_put(&replicated->replicators, cluster, replicator_new(replicated, cluster));
}

/* A list without this cluster says that the topic should not be here, so nothing leaves it. Nor
 * does anything leave a shadow, whose messages its source replicates, or, as in Pulsar, a segment.
 */
static void on_policies(struct registry_observer *observer, struct family *family)
{
    struct replication *replication = container_of(observer, struct replication, observer);
    const char *own = replication->settings->cluster_name;
    json_auto_t *listed =
        family->is_shadow || family->scalable ? NULL : family_policy(family, "replication");
    const json_t *clusters = json_has_text(listed, own) ? listed : NULL;
    family_each(topic, family) {
        drop_unwanted(replication, topic, clusters);
        for (size_t i = 0; i < json_array_size(clusters); i++) {
            const char *cluster = json_string_value(json_array_get(clusters, i));
            if (!text_equal(cluster, own))
                add_replicator(replication, topic, cluster);
        }
    }
}

static struct map *topics_of(struct registry_observer *observer)
{
    return &container_of(observer, struct replication, observer)->topics;
}

static void on_topic_deleted(struct registry_observer *observer, UNUSED struct family *family,
                             struct topic *topic)
{
    replicated_free(map_remove(topics_of(observer), topic_name(topic)));
}

static void on_upkeep(struct registry_observer *observer, struct topic *topic)
{
    struct replicated *replicated = map_get(topics_of(observer), topic_name(topic));
    if (replicated)
        snapshots_on_upkeep(replicated);
}

static void on_marker(struct registry_observer *observer, struct topic *topic,
                      const struct entry *entry)
{
    struct replicated *replicated = map_get(topics_of(observer), topic_name(topic));
    if (replicated)
        snapshots_on_marker(replicated, entry);
}

struct replication *replication_open(struct registry *registry, struct schemas *schemas)
{
    struct replication *replication = allocate(sizeof(*replication));
    *replication = (struct replication){
        .registry = registry,
        .schemas = schemas,
        .env = registry->host->env,
        .settings = registry->host->settings,
        .observer = {.on_policies = on_policies,
                     .on_topic_deleted = on_topic_deleted,
                     .on_upkeep = on_upkeep,
                     .on_marker = on_marker},
    };
    list_push(&registry->observers, &replication->observer.link);
    map_each(struct family, family, &registry->families)
        on_policies(&replication->observer, family);
    return replication;
}

void replication_close(struct replication *replication)
{
    if (!replication)
        return;
    list_remove(&replication->observer.link);
    map_clear(&replication->topics, replicated_free);
    free(replication);
}
