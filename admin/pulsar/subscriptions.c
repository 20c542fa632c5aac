/* Listing, creating and deleting subscriptions, and their settings. On a partitioned topic, each
 * route acts on every partition that has the subscription. */
#include "admin/pulsar/routes.h"

enum err select_subscriptions(struct request *request, struct subscriptions *found)
{
    const char *name = request_path(request, "subscription");
    struct resource resource = {.namespace = request->namespace->name,
                                .topic = request->name.full ? &request->name : NULL};
    size_t most = 0;
    vec_each(topic, &request->topics.list)
        most += name ? 1 : map_count(topic_subscriptions(*topic));
    *found = (struct subscriptions){.items = arena_allocate(request->arena, most * sizeof(void *))};
    vec_each(topic, &request->topics.list) {
        if (name) {
            struct subscription *named = topic_find_subscription(*topic, name);
            if (named)
                found->items[found->count++] = named;
            continue;
        }
        topic_each_subscription(subscription, *topic) {
            resource.subscription = subscription_name(subscription);
            if (subscription_is_system(subscription))
                continue;
            if (!request_may(request, FOR_CONSUMER, resource))
                return request->error->code;
            found->items[found->count++] = subscription;
        }
    }
    return OK;
}

enum err find_subscriptions(struct request *request, struct subscriptions *found)
{
    TRY(select_subscriptions(request, found));
    if (found->count == 0 && request_path(request, "subscription"))
        return request_misfit(
            request, request->topic ? NO_SUBSCRIPTION : NO_SUBSCRIPTION_ON_PARTITIONS,
            request_fail(request, ERR_SUBSCRIPTION_NOT_FOUND,
                         "Subscription %s not found for topic %s",
                         request_path(request, "subscription"), request->name.full));
    return OK;
}

static enum err list_subscriptions(struct request *request)
{
    struct map names = {0};
    vec_each(topic, &request->topics.list)
        topic_each_subscription(subscription, *topic)
            if (!subscription_replicates_to(subscription) &&
                !map_get(&names, subscription_name(subscription)))
                map_put(&names, subscription_name(subscription), subscription);
    json_t *list = json_of_names(&names);
    map_clear(&names, NULL);
    return reply_json(request, list);
}

static enum err create_subscription(struct request *request)
{
    const char *name = request_path(request, "subscription");
    json_t *properties = json_object_get(request->body, "properties");
    struct target target;
    if (!request->name.persistent)
        return request_fail(request, ERR_BAD_REQUEST,
                            "Create subscription on non-persistent topic can only be done through "
                            "client, since it lasts only while it has consumers");
    if (subscription_name_is_reserved(name))
        return request_fail(request, ERR_INVALID, "The subscription %s is the broker's own", name);
    TRY(name_check_text("Subscription", name, request->error));
    bool replicated = TRY_FLAG(request, "replicated", false);
    TRY(read_target(request, &target));
    TRY(json_check_string_map(properties, "properties", request->error));
    TRY(record_admit(request->broker->store, DISK_FOR_NEW, "A subscription's properties",
                     properties, request->error));
    if (family_obtain(request->registry, &request->name, true, &request->family, request->error) !=
        OK)
        return request_fail(request, ERR_INVALID,
                            "Topic does not exist and cannot be auto-created: %s",
                            request->name.full);
    TRY(request_find_topics(request));
    bool needed = false;
    vec_each(topic, &request->topics.list)
        if (!topic_find_subscription(*topic, name)) {
            TRY(topic_admit_subscription(*topic, request->error));
            needed = true;
        }
    if (!needed)
        return request_fail(request, ERR_CONFLICT, "Subscription already exists for topic");
    TRY(store_admit(request->broker->store, DISK_FOR_NEW, (int64_t)request->topics.list.count,
                    record_size(name, properties), request->error));

    vec_each(topic, &request->topics.list) {
        if (topic_find_subscription(*topic, name))
            continue;
        struct subscription *subscription = topic_create_subscription(
            *topic, name, managed_ledger_locate(topic_ml(*topic), target.position), true,
            properties);
        if (replicated)
            subscription_set_replicated(subscription, true);
    }
    return OK;
}

enum err subscriptions_delete(struct request *request, struct subscriptions found, bool force)
{
    vec_each(subscription, &found)
        if (subscription_consumer_count(*subscription) > 0 && !force)
            return request_fail(request, ERR_INVALID,
                                "Subscription has active connected consumers");
    vec_each(subscription, &found)
        subscription_delete(*subscription);
    return OK;
}

static enum err delete_subscription(struct request *request)
{
    bool force = TRY_FLAG(request, "force", false);
    return subscriptions_delete(request, TRY_SUBSCRIPTIONS(request), force);
}

static enum err get_properties(struct request *request)
{
    struct subscriptions found = TRY_SUBSCRIPTIONS(request);
    return reply_json(request, json_incref(subscription_properties(found.items[0])));
}

static enum err set_properties(struct request *request)
{
    TRY(json_check_string_map(request->body, "The properties", request->error));
    TRY(record_fits("A subscription's properties", request->body, request->error));
    struct subscriptions found = TRY_SUBSCRIPTIONS(request);
    TRY(store_admit(request->broker->store, DISK_FOR_CLEARING, (int64_t)found.count,
                    record_size(subscription_name(found.items[0]), request->body), request->error));
    json_auto_t *properties =
        json_is_given(request->body) ? json_incref(request->body) : json_object();
    vec_each(subscription, &found)
        subscription_set_properties(*subscription, properties);
    return OK;
}

static enum err get_replication_status(struct request *request)
{
    struct subscriptions found = TRY_SUBSCRIPTIONS(request);
    json_t *status = json_object();
    vec_each(subscription, &found)
        json_put(status, topic_name(topic_of(*subscription)),
                 json_boolean(subscription_is_replicated(*subscription)));
    return reply_json(request, status);
}

static enum err set_replication_status(struct request *request)
{
    bool replicated = false;
    if (!json_is_given(request->body))
        return request_fail(request, ERR_BAD_REQUEST, "The body must be true or false");
    TRY(json_read_bool(request->body, "The body", &replicated, request->error));
    struct subscriptions found = TRY_SUBSCRIPTIONS(request);
    vec_each(subscription, &found)
        if (!subscription_is_durable(*subscription) ||
            subscription_name_is_reserved(subscription_name(*subscription)))
            return request_fail(request, ERR_NOT_ALLOWED,
                                "Only a durable subscription of consumers can be replicated");
    vec_each(subscription, &found)
        subscription_set_replicated(*subscription, replicated);
    return OK;
}

/* clang-format off */
const struct route subscription_routes[] = {
    {"GET", TOPIC_PATH "/subscriptions", OF_TOPICS, FOR_CONSUMER, list_subscriptions,
     .summary = "List a topic's subscriptions"},
    {"PUT", SUBSCRIPTION_PATH, OF_TOPIC_NAME, FOR_CONSUMER, create_subscription,
     .summary = "Create a subscription, at a position or else at the end", .query = "replicated:boolean",
     .body = "{\"ledgerId\":-1,\"entryId\":-1,\"properties\":{}}"},
    {"DELETE", SUBSCRIPTION_PATH, OF_TOPICS, FOR_CONSUMER, delete_subscription,
     .summary = "Delete a subscription", .query = "force:boolean"},
    {"GET", SUBSCRIPTION_PATH "/properties", OF_TOPICS, FOR_CONSUMER, get_properties,
     .summary = "A subscription's properties"},
    {"PUT", SUBSCRIPTION_PATH "/properties", OF_TOPICS, FOR_CONSUMER, set_properties,
     .summary = "Replace a subscription's properties", .body = "{\"team\":\"billing\"}"},
    {"POST", SUBSCRIPTION_PATH "/replicatedSubscriptionStatus",
     OF_PERSISTENT_TOPICS, FOR_CONSUMER, set_replication_status,
     .summary = "Choose whether a subscription is kept in step across clusters", .body = "true"},
    {"GET", SUBSCRIPTION_PATH "/replicatedSubscriptionStatus",
     OF_PERSISTENT_TOPICS, FOR_CONSUMER, get_replication_status,
     .summary = "Whether it is kept in step with other clusters"},
    {0},
};
/* clang-format on */
