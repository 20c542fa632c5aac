/* Who may subscribe, and to which subscription. */
#include "broker/topic/internal.h"

#include "broker/config/records.h"
#include "proto/topic_name.h"

enum err topic_admit_subscription(const struct topic *topic, struct error *error)
{
    if (limit_is_reached(topic->feed.policies.max_subscriptions,
                         map_count(&topic->feed.subscriptions)))
        return error_set(error, ERR_NOT_ALLOWED,
                         "Exceed the maximum number of subscriptions of the topic: %s",
                         topic->name);
    return OK;
}

static enum err rejoin(struct subscription *subscription, bool durable, json_t *properties, struct error *error)
{
    if (subscription_is_durable(subscription) != durable)
        return error_set(error, ERR_NOT_ALLOWED, "%s subscription with the same name already exists",
                         durable ? "NonDurable" : "Durable");
    if (json_object_size(properties) == 0 || json_equal(properties, subscription->properties))
        return OK;
    TRY(record_admit(subscription->feed->ledger->store, "A subscription's properties", properties, error));
    subscription_set_properties(subscription, properties);
    return OK;
}

enum err topic_subscribe(struct topic *topic, const struct subscription_options *options,
                         struct subscription **subscription, struct error *error)
{
    TRY(name_check_text("Subscription", options->name, error));
    int64_t limit = topic->feed.policies.max_consumers;
    if (options->consumer_name && limit > 0 && topic_consumer_count(topic) >= limit)
        return error_set(error, ERR_CONSUMER_BUSY, "Topic reached max consumers limit");
    *subscription = map_get(&topic->feed.subscriptions, options->name);
    if (*subscription && options->consumer_name &&
        subscription_awaits_others(*subscription, options->consumer_id, options->consumer_name)) {
        subscription_delete(*subscription);
        *subscription = NULL;
    }
    bool durable = options->durable && topic_is_persistent(topic);
    if (*subscription)
        return rejoin(*subscription, durable, options->properties, error);
    if (durable && !topic->feed.policies.auto_subscription_creation)
        return error_set(error, ERR_SUBSCRIPTION_NOT_FOUND,
                         "Subscription %s does not exist on %s, and is not created automatically",
                         options->name, topic->name);
    TRY(topic_admit_subscription(topic, error));
    if (durable)
        TRY(record_admit(topic->host->store, "A subscription's properties", options->properties, error));
    *subscription = subscription_create(&topic->feed, options->name, options->start, durable, options->properties);
    return OK;
}
