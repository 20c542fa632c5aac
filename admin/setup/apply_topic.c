/* Applies one topic, with its schemas and subscriptions. */
#include "admin/setup/internal.h"

#include "broker/scalable/scalable.h"

/* A few lines can ask for very many topics, and all are made in one turn. */
#define MOST_CREATED 200000

enum err apply_count_created(struct applying *applying, const struct node *node, int64_t count)
{
    applying->created += count;
    if (applying->created > MOST_CREATED)
        return node_fail(node, applying->error,
                         "A document may create at most %d topics and subscriptions, counting "
                         "each partition",
                         MOST_CREATED);
    return OK;
}

enum err apply_read_properties(struct applying *applying, const struct node *body,
                               json_t **properties)
{
    const struct node *node = node_get(body, "properties");
    struct error *error = applying->error;
    *properties = node_is_given(node) ? apply_keep(applying, node_to_json(node)) : NULL;
    TRY_AT(node, error, json_check_string_map(*properties, "They", error));
    return OK;
}

static enum err obtain_family(struct applying *applying, const struct node *node,
                              const struct topic_name *name, struct family **family)
{
    struct error *error = applying->error;
    const struct node *given = node_get(node_body(node), "partitions");
    *family = map_get(&applying->registry->families, name->full);
    int64_t had = *family ? family_partitions(*family) : 0, partitions = had;
    TRY(node_read_int(given, 0, INT32_MAX, &partitions, error));
    bool outgrown = applying->standing && partitions > 0 && partitions < had;
    if (*family && (partitions == had || outgrown))
        return OK;

    const struct node *culprit = given ? given : node;
    TRY_AT(culprit, error,
           *family ? family_grow(*family, partitions, error)
                   : family_create(applying->registry, name, partitions, NULL, error));
    apply_note(applying, node, "%s topic %s%s", *family ? "Grow" : "Create", name->full,
               partitions ? text_short(", with %" PRId64 " partitions", partitions).text : "");
    TRY(family_find(applying->registry, name, family, error));
    return apply_count_created(applying, culprit, max(partitions - had, 1));
}

static enum err apply_properties(struct applying *applying, const struct node *body,
                                 struct family *family)
{
    const struct node *node = node_get(body, "properties");
    json_t *properties;
    TRY(apply_read_properties(applying, body, &properties));
    if (!properties || json_equal(properties, family->properties))
        return OK;
    TRY_AT(node, applying->error, family_set_properties(family, properties, applying->error));
    apply_note(applying, node, "Set the properties of %s", family->name);
    return OK;
}

/* Schemas */

static enum err read_definition(struct applying *applying, const struct node *node,
                                struct definition *definition)
{
    struct error *error = applying->error;
    const struct node *text = node_get(node, "definition");
    const char *type = NULL;
    TRY(node_read_text(node_get(node, "type"), &type, error));
    if (!type)
        return node_fail(node, error, "A schema needs a type, such as AVRO");
    TRY_AT(node_get(node, "type"), error, schema_type_parse(type, &definition->type, error));
    TRY(apply_read_properties(applying, node, &definition->properties));
    if (!definition->properties)
        definition->properties = apply_keep(applying, json_object());
    const char *data = node_is_given(text) ? apply_text_of(applying, text) : "";
    TRY_AT(text ? text : node, error,
           definition_read_text(definition, data, &applying->arena, error));
    return OK;
}

static enum err apply_schema(struct applying *applying, const struct node *node,
                             const struct namespace *namespace, const char *topic)
{
    static const char *const keys[] = {"type", "definition", "properties", "force", NULL};
    struct schemas *schemas = applying->broker->schemas;
    struct error *error = applying->error;
    struct definition definition = {.may_be_jackson = applying->broker->settings->jackson_schemas};
    bool force = false;
    TRY(node_check_keys(node, keys, error));
    TRY(node_read_bool(node_get(node, "force"), &force, error));
    TRY(read_definition(applying, node, &definition));

    int64_t next = schemas_history(schemas, topic)->next_number, number;
    enum schema_strategy strategy =
        force ? SCHEMA_ALWAYS_COMPATIBLE : schemas_strategy(namespace, topic);
    TRY_AT(node, error,
           schemas_register(schemas, topic, &definition, strategy, true, &number, error));
    if (number == next)
        apply_note(applying, node, "Add schema version %" PRId64 " to %s", number, topic);
    return OK;
}

static enum err apply_schemas(struct applying *applying, const struct node *node,
                              const struct namespace *namespace, const char *topic)
{
    TRY(node_expect(node, NODE_LIST, applying->error));
    node_each(schema, node)
        TRY(apply_schema(applying, schema, namespace, topic));
    return OK;
}

/* A start goes on without a topic that is set aside, and has logged why. */
static enum err pass_over_fenced(struct applying *applying, const struct node *node)
{
    if (!applying->standing)
        TRY_AT(node, applying->error, applying->error->code);
    return OK;
}

enum err apply_early_schemas(struct applying *applying, const struct node *node)
{
    struct topic_name name;
    struct namespace *namespace;
    TRY_AT(node, applying->error,
           topic_name_parse(node_name(node), &applying->arena, &name, applying->error));
    if (topic_check_fence(applying->registry, &name, applying->error) != OK)
        return pass_over_fenced(applying, node);
    TRY(apply_obtain_namespace(applying, node, name.namespace, &namespace));
    return apply_schemas(applying, node, namespace, name.base);
}

/* Subscriptions */

static enum err call_subscription(struct applying *applying, const struct node *node,
                                  const struct family *family, const char *method, const char *path,
                                  json_t *body)
{
    const struct namespace *namespace = family->namespace;
    struct route_call call = {
        method,
        path,
        {{"domain", arena_text(&applying->arena, family->name, strcspn(family->name, ":"))},
         {"tenant", namespace->tenant->name},
         {"namespace", strchr(namespace->name, '/') + 1},
         {"topic", strrchr(family->name, '/') + 1},
         {"subscription", node_name(node)}},
        body,
    };
    TRY_AT(node, applying->error,
           router_call(applying->router, applying->broker, &call, applying->error));
    return OK;
}

/* A shortfall is what a subscription lacks, over all the partitions. */
struct shortfall {
    int64_t missing;
    bool properties, replicated;
};

static enum err find_shortfall(const struct family *family, const char *name, json_t *properties,
                               const bool *replicated, struct shortfall *shortfall,
                               struct error *error)
{
    family_each(topic, family) {
        const struct subscription *found = topic_find_subscription(topic, name);
        if (found && (!subscription_is_durable(found) || subscription_name_is_reserved(name)))
            return error_set(error, ERR_CONFLICT, "A reader, or the broker itself, has this name");
        shortfall->missing += !found;
        shortfall->properties |=
            found && properties && !json_equal(properties, subscription_properties(found));
        shortfall->replicated |=
            replicated && *replicated != (found && subscription_is_replicated(found));
    }
    return OK;
}

static enum err apply_subscription(struct applying *applying, const struct node *node,
                                   const struct family *family)
{
    static const char *const keys[] = {"position", "properties", "replicated", NULL};
    static const char *const positions[] = {"earliest", "latest", NULL};
    struct error *error = applying->error;
    const struct node *body = node_body(node), *position = node_get(body, "position");
    const struct node *replication = node_get(body, "replicated");
    json_t *properties;
    bool replicated = false;
    int latest = false;
    TRY(node_check_keys(body, keys, error));
    TRY(apply_read_properties(applying, body, &properties));
    TRY(node_read_bool(replication, &replicated, error));
    TRY_AT(position, error,
           json_read_choice(apply_keep(applying, node_to_json(position)), "It", positions, &latest,
                            error));

    struct shortfall shortfall = {0};
    TRY_AT(node, error,
           find_shortfall(family, node_name(node), properties,
                          node_is_given(replication) ? &replicated : NULL, &shortfall, error));
    TRY(apply_count_created(applying, node, shortfall.missing));
    if (shortfall.missing && family->scalable) {
        TRY_AT(node, error,
               scalable_subscribe(scalable_of(applying->broker->scalables, family), node_name(node),
                                  !latest, error));
        shortfall.properties = properties != NULL;
    } else if (shortfall.missing) {
        json_int_t id = latest ? INT64_MAX : -1;
        json_t *start =
            json_pack("{sI sI sO*}", "ledgerId", id, "entryId", id, "properties", properties);
        TRY(call_subscription(applying, node, family, "PUT", SUBSCRIPTION_PATH,
                              apply_keep(applying, start)));
    }
    if (shortfall.properties)
        TRY(call_subscription(applying, node, family, "PUT", SUBSCRIPTION_PATH "/properties",
                              properties));
    if (shortfall.replicated)
        TRY(call_subscription(applying, node, family, "POST",
                              SUBSCRIPTION_PATH "/replicatedSubscriptionStatus",
                              json_boolean(replicated)));
    if (shortfall.missing || shortfall.properties || shortfall.replicated)
        apply_note(applying, node, "%s subscription %s on %s",
                   shortfall.missing ? "Create" : "Update", node_name(node), family->name);
    return OK;
}

/* The topic */

static enum err read_name(struct applying *applying, const struct node *node,
                          struct topic_name *name)
{
    struct error *error = applying->error;
    TRY_AT(node, error, topic_name_parse(node_name(node), &applying->arena, name, error));
    const char *part = name->scalable ? "segment" : "partition";
    if (name->partition >= 0)
        return node_fail(node, error, "This names one %s. Name %s, and give its %ss", part,
                         name->base, part);
    TRY(apply_choose_scheme(applying, node, name));
    int64_t line = json_int_at(applying->lines, name->full);
    if (line > 0)
        return node_fail(node, error, "This topic is also on line %" PRId64, line);
    json_put_int(applying->lines, name->full, node->line);
    return OK;
}

enum err apply_topic(struct applying *applying, const struct node *node)
{
    static const char *const keys[] = {
        "partitions", "policies", "properties",     "subscriptions",     "schemas",
        "grants",     "messages", "globalPolicies", "subscriptionRates", "globalSubscriptionRates",
        "segments",   NULL};
    struct error *error = applying->error;
    const struct node *body = node_body(node);
    struct topic_name name;
    struct level local = {.scope = SCOPE_LOCAL};
    TRY(read_name(applying, node, &name));
    TRY(node_check_keys(body, keys, error));
    if (topic_check_fence(applying->registry, &name, error) != OK)
        return pass_over_fenced(applying, node);
    TRY(apply_obtain_namespace(applying, node, name.namespace, &local.namespace));
    TRY((name.scalable ? apply_obtain_scalable : obtain_family)(applying, node, &name,
                                                                &local.family));
    TRY(apply_properties(applying, body, local.family));

    struct level global = {local.namespace, local.family, SCOPE_GLOBAL};
    TRY(apply_policies(applying, node_get(body, "globalPolicies"), global));
    TRY(apply_policies(applying, node_get(body, "policies"), local));
    TRY(apply_subscription_rates(applying, node_get(body, "globalSubscriptionRates"), global));
    TRY(apply_subscription_rates(applying, node_get(body, "subscriptionRates"), local));
    TRY(apply_grants(applying, node_get(body, "grants"), local.namespace, name.full));
    TRY(apply_schemas(applying, node_get(body, "schemas"), local.namespace, name.full));

    const struct node *subscriptions = node_get(body, "subscriptions");
    TRY(node_check_named(subscriptions, error));
    node_each(subscription, subscriptions)
        TRY(apply_subscription(applying, subscription, local.family));
    return apply_messages(applying, node_get(body, "messages"), local.family);
}
