/* Why a topic's producers are held and its messages kept, by the checks that publishing and
 * trimming make. */
#include "broker/topic/internal.h"

#include "broker/dispatch/explain.h"

/* Of the subscriptions that keep messages, those furthest behind are named. */
#define MOST_NAMED 20

/* Producers */

static void explain_quota(const struct topic *topic, enum err admission, const char *measure,
                          struct short_text limit, struct reasons *reasons)
{
    const struct subscription *slowest = quota_slowest(topic);
    bool elsewhere = slowest && topic_of(slowest) != topic;
    reasons_add(
        reasons, "backlog_quota",
        "The backlog has reached its %s quota of %s, so producers are %s. Subscription '%s'%s%s "
        "is furthest behind: consume from it, clear it or delete it, or raise the "
        "backlogQuota policy.",
        measure, limit.text, admission == ERR_QUOTA_HOLD ? "held" : "refused",
        slowest ? subscription_name(slowest) : "", elsewhere ? " of the shadow " : "",
        elsewhere ? topic_name(topic_of(slowest)) : "");
}

static void explain_blocker(struct topic *topic, enum publish_blocker blocker,
                            struct reasons *reasons)
{
    const struct policies *policies = topic->core.policies;
    switch (blocker) {
    case NO_PUBLISH_BLOCKER:
        break;
    case PUBLISH_BLOCKER_SIZE_QUOTA:
        explain_quota(topic, quota_admission(topic), "size",
                      text_short("%" PRId64 " bytes", policies->size_quota.bytes), reasons);
        break;
    case PUBLISH_BLOCKER_AGE_QUOTA:
        explain_quota(topic, quota_admission(topic), "age",
                      text_of_duration(SECONDS(policies->age_quota.seconds)), reasons);
        break;
    case PUBLISH_BLOCKER_DISK:
        reasons_add(reasons, "disk_full",
                    "The broker's disk is nearly full, so all producers are held. Free some space, "
                    "clear backlogs or shorten retention.");
        break;
    case PUBLISH_BLOCKER_EXCLUSIVE:
        reasons_add(reasons, "exclusive_producer",
                    "The topic is %s%s%s, so other producers are refused or wait their turn (%zu "
                    "now). Close those that are connected, or use ExclusiveWithFencing.",
                    topic->exclusive ? "exclusive to producer '"
                                     : "awaited by an exclusive producer",
                    topic->exclusive ? topic->exclusive->name : "", topic->exclusive ? "'" : "",
                    list_length(&topic->queued));
        break;
    case PUBLISH_BLOCKER_PRODUCER_LIMIT:
        reasons_add(reasons, "producer_limit",
                    "The topic has reached its limit of %" PRId64 " producers, so new ones are "
                    "refused. Close some, or raise the maxProducers policy.",
                    policies->max_producers);
        break;
    }
}

static void explain_publish_rate(const struct topic *topic, struct reasons *reasons)
{
    int64_t now_ms = topic->host->env->now_ms;
    if (throttle_holds(&topic->publish_throttle, now_ms))
        reasons_add(reasons, "publish_throttled",
                    "Sends are waiting for the topic's publish rate. Send less, or raise the "
                    "publishRate policy.");
    else if (throttle_holds(&topic->host->publish_throttle, now_ms))
        reasons_add(
            reasons, "publish_throttled",
            "Sends are waiting for the broker's publish rate. Send less, or raise the settings "
            "brokerPublisherThrottlingMaxMessageRate and brokerPublisherThrottlingMaxByteRate.");
    else
        reasons_add(reasons, "publish_throttled",
                    "Sends are waiting for the publish rate of resource group '%s'. Send less, or "
                    "raise its publishRateInMsgs and publishRateInBytes.",
                    topic->core.policies->group->name);
}

static void explain_producers(struct topic *topic, struct reasons *reasons)
{
    reasons->about = "producers";
    if (topic_is_shadow(topic)) {
        reasons_add(reasons, "shadow",
                    "The topic is a shadow, and takes no messages. Send them to %s.",
                    topic->core.origin->name);
        return;
    }
    if (topic->core.terminated) {
        reasons_add(reasons, "terminated",
                    "The topic is terminated, and takes no more messages. Use another, or delete "
                    "it and create it again.");
        return;
    }
    explain_blocker(topic, quota_verdict(topic).blocker, reasons);
    explain_blocker(topic, sharing_blocker(topic, &(struct producer_options){0}, NULL), reasons);
    if (!list_is_empty(&topic->holding) && !publish_rate_allows(topic))
        explain_publish_rate(topic, reasons);
    if (topic->core.policies->encryption_required)
        reasons_add(reasons, "encryption_required",
                    "Producers and messages without encryption are refused. Give the producer a "
                    "key, or turn the encryptionRequired policy off.");
    struct fault_hooks *faults = topic->host->dispatcher.faults;
    if (faults)
        faults->explain(faults, topic->name, held_sends_delay(topic), reasons);
}

/* Storage */

static void explain_keeper(const struct subscription *subscription, struct reasons *reasons)
{
    const struct cursor *cursor = subscription_cursor(subscription);
    struct short_text kept = text_of_entries(managed_ledger_committed(cursor->ml) - cursor->floor);
    struct position oldest = managed_ledger_position(cursor->ml, cursor->floor);
    int64_t ttl_s = subscription_core(subscription)->policies->message_ttl_s;
    reasons->subscription = subscription_name(subscription);
    if (subscription_is_system(subscription))
        reasons_add(reasons, "compaction_backlog",
                    "Compaction has yet to go through %s. Run `topics compact`, or lower the "
                    "compactionThreshold policy.",
                    kept.text);
    else if (subscription_replicates_to(subscription))
        reasons_add(reasons, "replication_backlog",
                    "Cluster '%s' has yet to receive %s. Check that it can be reached, or take it "
                    "out of the replication policy.",
                    subscription_replicates_to(subscription), kept.text);
    else if (topic_is_shadow(topic_of(subscription)))
        reasons_add(reasons, "shadow_backlog",
                    "Subscription '%s' of the shadow %s keeps %s. Consume them there, or delete "
                    "that subscription.",
                    subscription_name(subscription), topic_name(topic_of(subscription)), kept.text);
    else if (!subscription_is_durable(subscription))
        reasons_add(reasons, "reader",
                    "Reader '%s' has yet to pass %s. Let it read on, or close it.",
                    subscription_name(subscription), kept.text);
    else
        reasons_add(
            reasons, "backlog",
            "Subscription '%s' has not acknowledged message %" PRId64 ":%" PRId64
            ", which keeps %s from there on. Acknowledge it, clear the backlog or delete "
            "the subscription, or %s.",
            subscription_name(subscription), oldest.ledger_id, oldest.entry_id, kept.text,
            ttl_s > 0
                ? text_short("wait for the TTL of %s", text_of_duration(SECONDS(ttl_s)).text).text
                : "set the messageTTL policy");
    reasons->subscription = NULL;
}

static int by_floor(const void *a, const void *b)
{
    const struct subscription *left = *(const struct subscription *const *)a;
    const struct subscription *right = *(const struct subscription *const *)b;
    int64_t ahead = subscription_cursor(left)->floor - subscription_cursor(right)->floor;
    return ahead != 0 ? (int)clamp(ahead, -1, 1)
                      : strcmp(subscription_name(left), subscription_name(right));
}

static void explain_keepers(const struct topic *topic, struct reasons *reasons)
{
    VEC(const struct subscription *) keepers = {0};
    topic_each_keeper(subscription, topic)
        if (retention_waits_for(subscription) &&
            subscription_cursor(subscription)->floor < managed_ledger_committed(topic->core.ml))
            vec_push(&keepers, subscription);
    if (keepers.count > 0)
        qsort(keepers.items, keepers.count, vec_item_size(&keepers), by_floor);
    for (size_t i = 0; i < keepers.count && i < MOST_NAMED; i++)
        explain_keeper(keepers.items[i], reasons);
    vec_free(&keepers);
}

static void explain_consumed(const struct topic *topic, struct reasons *reasons)
{
    const struct retention *retention = &topic->core.policies->retention;
    int64_t kept = retention_consumed_end(topic) - retention_start(topic);
    if (kept <= 0)
        return;
    if (retention->chosen)
        reasons_add(
            reasons, "retention",
            "Of what is consumed, the retention policy (%s, %s) keeps %s. Lower it to "
            "delete them sooner.",
            retention->minutes < 0 ? "any age" : text_of_duration(MINUTES(retention->minutes)).text,
            retention->megabytes < 0 ? "any size"
                                     : text_short("%" PRId64 " MB", retention->megabytes).text,
            text_of_entries(kept).text);
    else
        reasons_add(reasons, "grace",
                    "No retention is set, so what is consumed (%s) stays for %s, in case of a "
                    "seek. A retention policy of 0 and 0 deletes it at once.",
                    text_of_entries(kept).text,
                    text_of_duration(SECONDS(topic->host->settings->grace_s)).text);
}

static void explain_storage(const struct topic *topic, struct reasons *reasons)
{
    const struct topic_core *core = &topic->core;
    reasons->about = "storage";
    explain_keepers(topic, reasons);
    if (txn_buffer_read_end(&core->txns) < managed_ledger_committed(core->ml))
        explain_open_transaction(core, "nothing from its first message on is deleted", reasons);
    explain_consumed(topic, reasons);
    if (core->compaction.kept.ml && managed_ledger_committed(core->compaction.kept.ml) > 0)
        reasons_add(reasons, "compacted",
                    "Compaction keeps the latest message of each key (%s), whatever the retention. "
                    "Send an empty message to delete a key, or delete the subscription %s.",
                    text_of_entries(managed_ledger_committed(core->compaction.kept.ml)).text,
                    COMPACTION_SUBSCRIPTION);
}

json_t *topic_explain(struct topic *topic)
{
    struct reasons reasons = {.list = json_array()};
    explain_producers(topic, &reasons);
    if (!topic_is_shadow(topic))
        explain_storage(topic, &reasons);
    return reasons.list;
}
