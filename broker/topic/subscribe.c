/* Who may subscribe, and to which subscription. */
#include "broker/topic/internal.h"

#include "broker/metadata/records.h"
#include "proto/topic_name.h"

enum err topic_admit_subscription(const struct topic *topic, struct error *error)
{
    if (topic->core.policies->max_subscriptions > 0 &&
        topic_subscription_count(topic) >= topic->core.policies->max_subscriptions)
        return error_set(error, ERR_NOT_ALLOWED,
                         "Exceed the maximum number of subscriptions of the topic: %s",
                         topic->name);
    return OK;
}

/* A consumer is known by its host, name and id, which outlast a reconnect. */
static enum err charge_subscribe_rate(struct topic *topic,
                                      const struct subscription_options *options,
                                      struct error *error)
{
    const struct subscribe_rate *rate = &topic->core.policies->subscribe_rate;
    int64_t now_ms = topic->host->env->now_ms;
    if (rate->count <= 0)
        return OK;
    if (now_ms >= topic->subscribers_until_ms) {
        map_clear(&topic->subscribers, free);
        topic->subscribers_until_ms = now_ms + SECONDS(rate->period_s);
    }
    const char *address = options->consumer_address;
    const char *port = strrchr(address, ':');
    SCRATCH_TEXT(key) = text_format("%.*s %" PRIu64 " %.200s", (int)(port ? port - address : 0),
                                    address, options->consumer_id, options->consumer_name);
    int64_t *count = map_get(&topic->subscribers, key);
    if (!count)
        map_put(&topic->subscribers, key, count = NEW(int64_t));
    if (++*count > rate->count)
        return error_set(error, ERR_NOT_ALLOWED,
                         "Subscribe limited by subscribe rate limit per consumer");
    return OK;
}

static enum err admit_consumer(struct topic *topic, const struct subscription_options *options,
                               struct error *error)
{
    const struct policies *policies = topic->core.policies;
    bool in_order =
        options->type == SUBSCRIPTION_EXCLUSIVE || options->type == SUBSCRIPTION_FAILOVER;
    if (options->read_compacted && !(in_order && topic_is_persistent(topic)))
        return error_set(error, ERR_NOT_ALLOWED,
                         "readCompacted only allowed on failover or exclusive subscriptions of "
                         "persistent topics");
    if (!(policies->subscription_types >> options->type & 1))
        return error_set(
            error, ERR_NOT_ALLOWED,
            "Topic %s does not allow this subscription type: see its subscriptionTypesEnabled",
            topic->name);
    if (policies->max_consumers > 0 && topic_consumer_count(topic) >= policies->max_consumers)
        return error_set(error, ERR_CONSUMER_BUSY, "Topic reached max consumers limit");
    return charge_subscribe_rate(topic, options, error);
}

/* A consumer that only comes back must get in even when the disk is full. */
static bool is_repeat(const struct topic *topic, const struct subscription_options *options)
{
    const struct subscription *subscription = topic_find_subscription(topic, options->name);
    return subscription && subscription_was_offered(subscription, options->properties);
}

struct subscription *topic_create_subscription(struct topic *topic, const char *name, int64_t start,
                                               bool durable, json_t *properties)
{
    return subscription_create(&topic->core, name, start, durable, properties);
}

enum err topic_subscribe(struct topic *topic, const struct subscription_options *options,
                         struct subscription **subscription, struct error *error)
{
    TRY(name_check_text("Subscription", options->name, error));
    if (subscription_name_is_reserved(options->name))
        return error_set(error, ERR_NOT_ALLOWED, "The subscription %s is the broker's own",
                         options->name);
    if (options->consumer_name)
        TRY(admit_consumer(topic, options, error));
    if (json_object_size(options->properties) > 0 && !is_repeat(topic, options))
        TRY(record_admit(topic->host->store, DISK_FOR_NEW, "A subscription's properties",
                         options->properties, error));
    topic->inactive_since_ms = 0;
    *subscription = topic_find_subscription(topic, options->name);
    if (*subscription && options->consumer_name &&
        subscription_awaits_others(*subscription, options->consumer_id, options->consumer_name)) {
        subscription_delete(*subscription);
        *subscription = NULL;
    }
    bool durable = options->durable && topic_is_persistent(topic);
    if (*subscription && subscription_is_durable(*subscription) != durable)
        return error_set(error, ERR_NOT_ALLOWED,
                         "%s subscription with the same name already exists",
                         durable ? "NonDurable" : "Durable");
    if (*subscription)
        return OK;
    if (durable && !topic->core.policies->auto_subscription_creation)
        return error_set(error, ERR_SUBSCRIPTION_NOT_FOUND,
                         "Subscription %s does not exist on %s, and is not created automatically",
                         options->name, topic->name);
    TRY(topic_admit_subscription(topic, error));
    if (durable)
        TRY(record_admit(topic->host->store, DISK_FOR_NEW, "A subscription", NULL, error));
    *subscription = subscription_create(&topic->core, options->name, options->start, durable,
                                        options->properties);
    /* A reader that comes back names only where it was. */
    if (options->read_compacted && !durable && options->start > 0)
        subscription_note_compacted_start(*subscription, options->start);
    if (durable)
        topic->host->on_subscribed(*subscription, options->from_start);
    return OK;
}
