/* A running broker as a document. Names are sorted, and what a new broker has anyway is left out,
 * so that two brokers that are set up alike give the same text. */
#include "admin/setup/setup.h"
#include "admin/setup/short_form.h"
#include "broker/auth/grants.h"
#include "broker/scalable/scalable.h"

/* Only so many versions of a schema are held to the strategy again, since each pair takes a
 * parse. */
#define MOST_VERSIONS_CHECKED 100

/* Takes the reference to `value`, and drops an object or array that is empty. */
static void put_unless_empty(json_t *object, const char *key, json_t *value)
{
    if (json_object_size(value) > 0 || json_array_size(value) > 0)
        json_put(object, key, value);
    else
        json_decref(value);
}

/* Takes the reference to `object`, and returns its fields by name. */
static json_t *sorted(json_t *object)
{
    json_auto_t *names = json_array();
    json_t *result = json_object(), *value;
    const char *name;
    json_object_foreach(object, name, value)
        json_array_append_new(names, json_string(name));
    json_sorted(names);
    for (size_t i = 0; i < json_array_size(names); i++)
        json_object_set(result, json_text_in(names, i),
                        json_object_get(object, json_text_in(names, i)));
    json_decref(object);
    return result;
}

static void put_sorted(json_t *object, const char *key, json_t *value)
{
    put_unless_empty(object, key, sorted(value));
}

static json_t *export_policies(const json_t *level)
{
    json_t *policies = json_object();
    policy_each(policy) {
        json_t *stored = json_object_get(level, policy->name);
        if (stored && !text_equal(policy->name, "properties"))
            json_put(policies, policy->name, policy_to_form(policy, stored));
    }
    return policies;
}

/* Topics */

static json_t *export_rates(json_t *stored)
{
    json_t *rates = json_object(), *rate;
    const char *name;
    json_object_foreach(stored, name, rate)
        json_put(rates, name, policy_to_form(policy_named("subscriptionDispatchRate"), rate));
    return rates;
}

/* Whether today's strategy would let this version in after those before it. */
static bool is_admissible(const struct schema_history *history, size_t place,
                          enum schema_strategy strategy)
{
    struct schema_history earlier = *history;
    earlier.versions.count = place;
    earlier.next_number = history->versions.items[place]->number;
    return place < MOST_VERSIONS_CHECKED &&
           history_check(&earlier, &history->versions.items[place]->definition, strategy,
                         &(struct error){0}) == OK;
}

static json_t *export_schemas(const struct broker *broker, const struct namespace *namespace,
                              const char *topic)
{
    const struct schema_history *history = schemas_history(broker->schemas, topic);
    json_t *schemas = json_array();
    for (size_t i = 0; i < history->versions.count; i++) {
        const struct definition *definition = &history->versions.items[i]->definition;
        json_t *schema = json_pack("{ss}", "type", schema_type_name(definition->type));
        if (definition->data.size > 0)
            json_put(schema, "definition", definition_text(definition));
        put_sorted(schema, "properties", json_incref(definition->properties));
        if (i > 0 && !is_admissible(history, i, schemas_strategy(namespace, topic)))
            json_put(schema, "force", json_true());
        json_array_append_new(schemas, schema);
    }
    return schemas;
}

/* Exports the schemas that have come before their topics. */
static json_t *export_early_schemas(const struct broker *broker)
{
    const struct registry *registry = &broker->registry;
    json_auto_t *names = schemas_names(broker->schemas);
    json_t *schemas = json_object();
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_text_in(names, i);
        SCRATCH_TEXT(other) = text_format("non-persistent://%s", name);
        const char *topic = text_after(other, "non-");
        const struct namespace *namespace =
            map_get_bytes(&registry->namespaces, name, strrchr(name, '/') - name);
        if (namespace && !map_get(&registry->families, topic) &&
            !map_get(&registry->families, other) &&
            !family_namesake(registry, SCALABLE_SCHEME, topic))
            put_unless_empty(schemas, name, export_schemas(broker, namespace, topic));
    }
    return schemas;
}

static json_t *export_subscriptions(const struct family *family)
{
    json_t *subscriptions = json_object();
    family_each(topic, family) {
        topic_each_subscription(subscription, topic) {
            if (!subscription_is_durable(subscription) ||
                subscription_name_is_reserved(subscription_name(subscription)) ||
                json_object_get(subscriptions, subscription_name(subscription)))
                continue;
            json_t *fields = json_object();
            put_sorted(fields, "properties", json_incref(subscription_properties(subscription)));
            json_put(fields, "replicated",
                     subscription_is_replicated(subscription) ? json_true() : NULL);
            json_put(subscriptions, subscription_name(subscription), fields);
        }
    }
    return subscriptions;
}

static json_t *export_topic(const struct broker *broker, const struct family *family,
                            json_t *grants)
{
    json_t *topic = json_object();
    if (family->partitioned)
        json_put_int(topic, "partitions", family_partitions(family));
    const struct scalable *scalable = scalable_of(broker->scalables, family);
    if (scalable)
        json_put_int(topic, "segments", layout_count_active(&scalable->layout));
    put_sorted(topic, "properties", json_incref(family->properties));
    put_unless_empty(topic, "policies", export_policies(family->policies[SCOPE_LOCAL]));
    put_unless_empty(topic, "globalPolicies", export_policies(family->policies[SCOPE_GLOBAL]));
    put_sorted(topic, "grants", json_incref(grants));
    put_unless_empty(topic, "schemas", export_schemas(broker, family->namespace, family->name));
    put_sorted(topic, "subscriptions", export_subscriptions(family));
    put_sorted(topic, "subscriptionRates", export_rates(family->subscription_rates[SCOPE_LOCAL]));
    put_sorted(topic, "globalSubscriptionRates",
               export_rates(family->subscription_rates[SCOPE_GLOBAL]));
    return topic;
}

/* Namespaces and what is above them */

/* A functions worker keeps its records in three topics of a namespace that it makes itself. It is
 * known by its election, since it may have been given another name, or may not be running. */
static bool is_workers(const struct broker *broker, const struct namespace *namespace)
{
    SCRATCH_TEXT(name) = text_format(PERSISTENT_SCHEME "%s/coordinate", namespace->name);
    const struct family *election = map_get(&namespace->families, name);
    if (election)
        family_each(topic, election)
            if (topic_find_subscription(topic, "participants"))
                return true;
    return broker->worker && text_equal(namespace->name, "public/functions");
}

/* Exports a namespace, and adds its topics to `topics`. */
static json_t *export_namespace(const struct broker *broker, const struct namespace *namespace,
                                json_t *topics)
{
    json_t *grants = grants_export(broker->access, namespace), *fields = json_object();
    json_t *by_topic = json_object_get(grants, "destination_auth"), *others = json_object(), *roles;
    map_each(struct family, family, &namespace->families) {
        const char *short_name = text_after(family->name, "persistent://");
        bool migrated =
            short_name && family_namesake(&broker->registry, SCALABLE_SCHEME, family->name);
        if (!family->is_shadow && !migrated)
            json_put(topics, short_name ? short_name : family->name,
                     export_topic(broker, family, json_object_get(by_topic, family->name)));
    }
    const char *name;
    json_object_foreach(by_topic, name, roles)
        if (!map_get(&namespace->families, name))
            put_sorted(others, name, json_incref(roles));

    put_sorted(fields, "properties", json_incref(namespace_policy(namespace, "properties")));
    put_unless_empty(fields, "policies", export_policies(namespace->policies));
    put_sorted(fields, "grants", json_incref(json_object_get(grants, "namespace_auth")));
    put_sorted(fields, "subscriptionRoles",
               json_incref(json_object_get(grants, "subscription_auth_roles")));
    put_sorted(fields, "topicGrants", others);
    json_decref(grants);
    return fields;
}

/* A tenant of this cluster alone does not name it, and so suits a cluster of any name. */
static json_t *export_tenant(const struct broker *broker, const struct tenant *tenant)
{
    json_t *fields = json_object(), *clusters = json_object_get(tenant->info, "allowedClusters");
    put_unless_empty(fields, "adminRoles",
                     json_incref(json_object_get(tenant->info, "adminRoles")));
    if (json_array_size(clusters) != 1 || !json_has_text(clusters, broker->settings->cluster_name))
        json_object_set(fields, "allowedClusters", clusters);
    return fields;
}

static void drop_if_untouched(json_t *section, const char *name)
{
    if (json_object_size(json_object_get(section, name)) == 0)
        json_object_del(section, name);
}

/* Exports a worker's namespace only if it also has topics of the user's. */
static json_t *export_beside_worker(const struct broker *broker, const struct namespace *namespace,
                                    json_t *topics)
{
    static const char *const records[] = {"assignments", "coordinate", "metadata"};
    size_t others = json_object_size(topics);
    json_auto_t *fields = export_namespace(broker, namespace, topics);
    for (size_t i = 0; i < LENGTH(records); i++) {
        SCRATCH_TEXT(name) = text_format("%s/%s", namespace->name, records[i]);
        json_object_del(topics, name);
    }
    return json_object_size(topics) > others ? json_incref(fields) : NULL;
}

json_t *setup_export(const struct broker *broker)
{
    const struct registry *registry = &broker->registry;
    json_t *clusters = json_object(), *tenants = json_object(), *namespaces = json_object();
    json_t *topics = json_object(), *setup = json_object();
    map_each(struct cluster, cluster, &registry->clusters)
        json_object_set(clusters, cluster->name, cluster->data);
    map_each(struct tenant, tenant, &registry->tenants)
        json_put(tenants, tenant->name, export_tenant(broker, tenant));
    bool has_worker = broker->worker || *broker->settings->worker_url;
    map_each(struct namespace, namespace, &registry->namespaces) {
        bool has_records = is_workers(broker, namespace);
        has_worker |= has_records;
        json_put(
            namespaces, namespace->name,
            (has_records ? export_beside_worker : export_namespace)(broker, namespace, topics));
    }
    drop_if_untouched(clusters, broker->settings->cluster_name);
    drop_if_untouched(tenants, "public");
    drop_if_untouched(tenants, "pulsar");
    drop_if_untouched(namespaces, "public/default");
    drop_if_untouched(namespaces, "pulsar/system");

    json_t *groups = catalog_list(&registry->resource_groups, NULL), *limits;
    const char *name;
    json_object_foreach(groups, name, limits)
        json_put(groups, name, sorted(json_incref(limits)));

    put_sorted(setup, "clusters", clusters);
    put_sorted(setup, "resourceGroups", groups);
    put_sorted(setup, "tenants", tenants);
    put_sorted(setup, "namespaces", namespaces);
    put_unless_empty(setup, "schemas", export_early_schemas(broker));
    put_sorted(setup, "topics", topics);
    if (has_worker || map_count(&broker->packages.by_name) > 0)
        json_put(setup, "x-omitted",
                 json_string("An export has no packages, functions, sources or sinks"));
    return setup;
}
