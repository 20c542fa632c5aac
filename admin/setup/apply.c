/* Applies a document, from clusters down to namespaces. What it does not name stays as it is. */
#include "admin/setup/internal.h"

#include "broker/auth/grants.h"
#include "broker/dry_run.h"

json_t *apply_keep(struct applying *applying, json_t *value)
{
    json_array_append_new(applying->kept, value);
    return value;
}

const char *apply_text_of(struct applying *applying, const struct node *node)
{
    if (node->kind == NODE_SCALAR)
        return node->text;
    SCRATCH_TEXT(text) = node_to_json_text(node);
    return arena_copy(&applying->arena, text);
}

void apply_note(struct applying *applying, const struct node *node, const char *format, ...)
{
    if (!applying->changes)
        return;
    SCRATCH_TEXT(text) = FORMATTED(format);
    json_array_append_new(applying->changes,
                          json_pack("{si so}", "line", node->line, "change", json_of_text(text)));
}

/* Notes a change, and refuses the fields that were not stored. A route would drop them silently. */
static enum err note_stored(struct applying *applying, const struct node *node, const char *noun,
                            const json_t *before, const json_t *stored)
{
    if (!json_equal(before, stored))
        apply_note(applying, node, "%s %s %s", before ? "Update" : "Create", noun, node_name(node));
    node_each(field, node_body(node))
        if (node_is_given(field) && !json_object_get(stored, field->key))
            return node_fail(field, applying->error, "Unknown key");
    return OK;
}

static json_t *fields_of(struct applying *applying, const struct node *body)
{
    return apply_keep(applying, node_is_given(body) ? node_to_json(body) : json_object());
}

static enum err apply_cluster(struct applying *applying, const struct node *node)
{
    struct registry *registry = applying->registry;
    struct error *error = applying->error;
    const char *name = node_name(node);
    TRY(node_expect(node_body(node), NODE_MAP, error));
    json_t *data = fields_of(applying, node_body(node));
    struct cluster *cluster = map_get(&registry->clusters, name);
    json_auto_t *before = cluster ? json_incref(cluster->data) : NULL;
    json_object_update_missing(data, before);
    TRY_AT(node, error,
           cluster ? cluster_update(registry, cluster, data, error)
                   : cluster_create(registry, name, data, error));
    TRY(cluster_find(registry, name, &cluster, error));
    return note_stored(applying, node, "cluster", before, cluster->data);
}

static enum err apply_resource_group(struct applying *applying, const struct node *node)
{
    const struct catalog *groups = &applying->registry->resource_groups;
    struct error *error = applying->error;
    const char *name = node_name(node);
    TRY(node_expect(node_body(node), NODE_MAP, error));
    json_t *before = apply_keep(applying, json_incref(catalog_get(groups, name)));
    struct route_call call = {"PUT",
                              "/admin/v2/resourcegroups/{name}",
                              {{"name", name}},
                              fields_of(applying, node_body(node))};
    TRY_AT(node, error, router_call(applying->router, applying->broker, &call, error));
    return note_stored(applying, node, "resource group", before, catalog_get(groups, name));
}

/* Creates or updates a tenant. `info` has only the fields that are to change. */
static enum err put_tenant(struct applying *applying, const struct node *node, const char *name,
                           json_t *info)
{
    struct registry *registry = applying->registry;
    struct error *error = applying->error;
    struct tenant *tenant = map_get(&registry->tenants, name);
    json_t *before =
        apply_keep(applying, tenant ? json_incref(tenant->info)
                                    : json_pack("{s[s]}", "allowedClusters",
                                                applying->broker->settings->cluster_name));
    json_object_update_missing(info, before);
    if (tenant && json_equal(info, before))
        return OK;
    TRY_AT(node, error,
           tenant ? tenant_update(registry, tenant, info, error)
                  : tenant_create(registry, name, info, error));
    if (!tenant || !json_equal(tenant->info, before))
        apply_note(applying, node, "%s tenant %s", tenant ? "Update" : "Create", name);
    return OK;
}

static enum err apply_tenant(struct applying *applying, const struct node *node)
{
    static const char *const keys[] = {"adminRoles", "allowedClusters", NULL};
    TRY(node_check_keys(node_body(node), keys, applying->error));
    node_each(field, node_body(node))
        TRY(node_expect(field, NODE_LIST, applying->error));
    return put_tenant(applying, node, node_name(node), fields_of(applying, node_body(node)));
}

enum err apply_obtain_namespace(struct applying *applying, const struct node *node,
                                const char *name, struct namespace **namespace)
{
    struct registry *registry = applying->registry;
    struct error *error = applying->error;
    *namespace = map_get(&registry->namespaces, name);
    if (*namespace)
        return OK;
    const char *slash = strchr(name, '/');
    if (!slash)
        return node_fail(node, error, "A namespace is named TENANT/NAMESPACE");
    const char *tenant = arena_text(&applying->arena, name, slash - name);
    TRY(put_tenant(applying, node, tenant, fields_of(applying, NULL)));
    TRY_AT(node, error,
           namespace_create(registry, map_get(&registry->tenants, tenant), slash + 1, NULL, NULL,
                            error));
    apply_note(applying, node, "Create namespace %s", name);
    return namespace_find(registry, name, namespace, error);
}

/* Grants */

static const json_t *earlier_grants(struct applying *applying, const struct namespace *namespace,
                                    const char *kind)
{
    if (!json_object_get(applying->grants, namespace->name))
        json_put(applying->grants, namespace->name,
                 json_deep_copy(
                     apply_keep(applying, grants_export(applying->broker->access, namespace))));
    return json_object_get(json_object_get(applying->grants, namespace->name), kind);
}

enum err apply_grants(struct applying *applying, const struct node *node,
                      const struct namespace *namespace, const char *topic)
{
    struct error *error = applying->error;
    TRY(node_expect(node, NODE_MAP, error));
    node_each(role, node) {
        const json_t *held =
            topic ? json_object_get(earlier_grants(applying, namespace, "destination_auth"), topic)
                  : earlier_grants(applying, namespace, "namespace_auth");
        json_t *actions = apply_keep(applying, node_to_json(role));
        if (json_equal(actions, json_object_get(held, role->key)))
            continue;
        struct grant grant = {namespace, topic, role->key, actions};
        TRY_AT(role, error, grants_change(applying->broker->access, &grant, 1, error));
        apply_note(applying, role, "Set the actions of role %s on %s", role->key,
                   topic ? topic : namespace->name);
    }
    return OK;
}

static enum err apply_subscription_roles(struct applying *applying, const struct node *node,
                                         const struct namespace *namespace)
{
    struct error *error = applying->error;
    TRY(node_expect(node, NODE_MAP, error));
    node_each(subscription, node) {
        const json_t *held = json_object_get(
            earlier_grants(applying, namespace, "subscription_auth_roles"), subscription->key);
        json_t *roles = apply_keep(applying, node_to_json(subscription));
        if (json_equal(roles, held ? held : apply_keep(applying, json_array())))
            continue;
        TRY_AT(subscription, error,
               grants_limit_subscription(applying->broker->access, namespace, subscription->key,
                                         roles, error));
        apply_note(applying, subscription, "Set the roles of subscription %s in %s",
                   subscription->key, namespace->name);
    }
    return OK;
}

/* The grants on single topics come last, since those topics may have to exist. */
static enum err apply_topic_grants(struct applying *applying, const struct node *node)
{
    struct error *error = applying->error;
    const struct node *topics = node_get(node_body(node), "topicGrants");
    TRY(node_expect(topics, NODE_MAP, error));
    node_each(topic, topics) {
        struct topic_name name;
        struct namespace *namespace;
        TRY_AT(topic, error, topic_name_parse(topic->key, &applying->arena, &name, error));
        if (!text_equal(name.namespace, node_name(node)))
            return node_fail(topic, error, "%s is not in this namespace", name.full);
        TRY_AT(topic, error, grants_find_topic(applying->broker->access, &name, &namespace, error));
        TRY(apply_grants(applying, topic, namespace, name.full));
    }
    return OK;
}

static enum err apply_namespace(struct applying *applying, const struct node *node)
{
    static const char *const keys[] = {"policies",    "properties",  "grants", "subscriptionRoles",
                                       "topicGrants", DEPLOYED_KEYS, NULL};
    const struct node *body = node_body(node), *properties = node_get(body, "properties");
    struct level level = {0};
    TRY(node_check_keys(body, keys, applying->error));
    TRY(apply_obtain_namespace(applying, node, node_name(node), &level.namespace));
    TRY(apply_policies(applying, node_get(body, "policies"), level));
    if (node_is_given(properties))
        TRY(apply_policy(applying, properties, level, policy_named("properties")));
    TRY(apply_grants(applying, node_get(body, "grants"), level.namespace, NULL));
    return apply_subscription_roles(applying, node_get(body, "subscriptionRoles"), level.namespace);
}

/* The whole */

/* A standing document goes on past what finds no room, and past what is then missing, so that its
 * policies and grants take effect all the same. `lack` keeps the first such error. */
static bool can_wait(const struct applying *applying, enum err err, struct error *lack)
{
    if (applying->standing && err == ERR_DISK_FULL && !lack->code)
        *lack = *applying->error;
    return lack->code && (err == ERR_DISK_FULL || err == ERR_NOT_FOUND);
}

static enum err apply_sections(struct applying *applying, const struct node *root)
{
    static const char *const keys[] = {"clusters", "resourceGroups", "tenants", "namespaces",
                                       "schemas",  "topics",         NULL};
    static const struct {
        const char *key;
        enum err (*apply)(struct applying *applying, const struct node *node);
    } passes[] = {
        {"clusters", apply_cluster},        {"resourceGroups", apply_resource_group},
        {"tenants", apply_tenant},          {"namespaces", apply_namespace},
        {"schemas", apply_early_schemas},   {"topics", apply_topic},
        {"namespaces", apply_topic_grants},
    };
    TRY(node_expect(root, NODE_MAP, applying->error));
    /* As in a compose file, a key that starts with x- is a place for anchors. */
    node_each(section, root)
        if (!text_after(section->key, "x-"))
            TRY(node_check_key(section, keys, applying->error));
    struct error lack = {0};
    for (size_t i = 0; i < LENGTH(passes); i++) {
        const struct node *section = node_get(root, passes[i].key);
        TRY(node_check_named(section, applying->error));
        node_each(item, section) {
            enum err err = passes[i].apply(applying, item);
            if (err && !can_wait(applying, err, &lack))
                return err;
        }
    }
    TRY(apply_limits(applying));
    return lack.code ? error_set(applying->error, ERR_DISK_FULL, "%s", lack.message) : OK;
}

static enum err apply(const struct setup *setup, const struct router *router, struct broker *broker,
                      bool holding, json_t *changes, struct error *error)
{
    struct applying applying = {
        .router = router,
        .broker = broker,
        .registry = &broker->registry,
        .standing = setup->standing,
        .held = setup->held,
        .holding = holding,
        .kept = json_array(),
        .changes = changes,
        .error = error,
    };
    applying.grants = apply_keep(&applying, json_object());
    applying.lines = apply_keep(&applying, json_object());
    enum err err = apply_sections(&applying, setup->root);
    access_changed(broker->access);
    vec_free(&applying.limits);
    json_decref(applying.kept);
    arena_free(&applying.arena);
    return err;
}

enum err setup_apply(const struct setup *setup, const struct router *router, struct broker *broker,
                     json_t *changes, struct error *error)
{
    json_object_clear(setup->held);
    return apply(setup, router, broker, setup->held != NULL, changes, error);
}

enum err setup_rehearse(const struct setup *setup, const struct router *router,
                        struct broker *broker, json_t *changes, struct error *error)
{
    struct broker *dry_run;
    TRY(dry_run_open(broker, &dry_run, error));
    enum err err = apply(setup, router, dry_run, false, changes, error);
    dry_run_close(dry_run);
    return err;
}

enum err setup_release_messages(const struct setup *setup, const struct router *router,
                                struct broker *broker, json_t *changes, struct error *error)
{
    if (json_object_size(setup->held) == 0)
        return OK;
    TRY(setup_rehearse(setup, router, broker, NULL, error));
    enum err err = apply(setup, router, broker, false, changes, error);
    json_object_clear(setup->held);
    return err;
}
