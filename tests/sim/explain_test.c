/* Explanations. Most tests also do what one says, and see that messages then flow. */
#include "tests/support/sim.h"

#include "broker/dispatch/explain.h"
#include "broker/dispatch/internal.h"
#include "storage/internal.h"

#define EXPLAIN(names) "/geminga/v1/explain/persistent/public/default/" names
#define SHARED .type = SUBSCRIPTION_SHARED
#define KEY_SHARED .type = SUBSCRIPTION_KEY_SHARED
#define ONE_A_MINUTE "{\"dispatchThrottlingRateInMsg\":1,\"ratePeriodInSecond\":60}"

static const json_t *reason_at(const struct sim *sim, size_t index)
{
    return json_array_get(json_object_get(sim->reply, "reasons"), index);
}

/* `codes` are separated by spaces. The first message must have `phrase`. */
static void expect_reasons(struct sim *sim, const char *path, const char *codes, const char *phrase)
{
    expect_int(sim_admin(sim, "GET", path, NULL), 200);
    struct short_text found = {0};
    for (size_t i = 0; reason_at(sim, i); i++)
        found =
            text_short("%s%s%s", found.text, i ? " " : "", json_text_at(reason_at(sim, i), "code"));
    cr_assert(text_equal(found.text, codes) &&
                  strstr(json_text_at(reason_at(sim, 0), "message") ?: "", phrase),
              "Not '%s' with '%s': %s", codes, phrase, sim->http_input.items);
}

Test(explain, needs_its_topic_and_its_subscription)
{
    struct sim *sim = sim_start();
    expect_int(sim_admin(sim, "GET", EXPLAIN("t"), NULL), 404);
    sim_put(sim, TOPIC("t"), NULL);
    expect_reasons(sim, EXPLAIN("t"), "", "");
    expect_int(sim_admin(sim, "GET", EXPLAIN("t/s"), NULL), 404);
    sim_stop(sim);
}

Test(explain, follows_every_type_of_subscription_from_no_consumers_to_caught_up)
{
    for (int type = 0; type < SUBSCRIPTION_TYPE_COUNT; type++) {
        struct sim *sim = sim_start();
        sim_put(sim, TOPIC("t/subscription/s"), NULL);
        expect_reasons(sim, EXPLAIN("t/s"), "no_consumers", "0 entries");
        struct peer *consumer = sim_consumer(sim, "t", "s", "idle", .type = type, .permits = -1);
        expect_reasons(sim, EXPLAIN("t/s"), "no_permits", "'idle'");
        sim_publish(sim, "t", "a");
        expect_reasons(sim, EXPLAIN("t/s"), "no_permits", "'idle'");
        peer_flow(consumer, 2);
        expect_messages(consumer, "a");
        expect_reasons(sim, EXPLAIN("t/s"), "caught_up", "1 entry, delivered and not acknowledged");
        sim_stop(sim);
    }
}

Test(explain, looks_only_at_consumers_that_could_be_chosen)
{
    struct sim *sim = sim_start();
    sim_consumer(sim, "t", "shared", SHARED, .permits = -1);
    sim_consumer(sim, "t", "shared", SHARED);
    sim_consumer(sim, "t", "failover", "first", .type = SUBSCRIPTION_FAILOVER, .permits = -1);
    sim_consumer(sim, "t", "failover", "standby", .type = SUBSCRIPTION_FAILOVER, .priority = 1);
    sim_publish(sim, "t", "a");
    expect_reasons(sim, EXPLAIN("t/shared"), "caught_up", "");
    expect_reasons(sim, EXPLAIN("t/failover"), "no_permits", "'first', the active one");
    sim_stop(sim);
}

Test(explain, names_each_limit_on_unacknowledged_messages)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/maxUnackedMessagesPerConsumer", "2");
    struct peer *consumer = sim_consumer(sim, "t", "s", SHARED);
    sim_consumer(sim, "t", "s", SHARED, .permits = -1);
    sim_publish(sim, "t", "a b c d");
    expect_reasons(sim, EXPLAIN("t/s"), "consumer_unacked_limit no_permits", "holds 2");
    sim_set(sim, NAMESPACE "/maxUnackedMessagesPerSubscription", "3");
    sim_set(sim, NAMESPACE "/maxUnackedMessagesPerConsumer", "10");
    expect_reasons(sim, EXPLAIN("t/s"), "subscription_unacked_limit", "hold 3");
    expect_messages(consumer, "a b c");
    peer_ack_all(consumer);
    expect_reasons(sim, EXPLAIN("t/s"), "caught_up", "");
    sim_stop(sim);
}

Test(explain, names_the_rate_that_holds_and_changes_nothing_by_asking)
{
    static const char *const rates[][2] = {
        {NAMESPACE "/dispatchRate", "The topic's dispatch rate of 1 messages per 1m"},
        {NAMESPACE "/subscriptionDispatchRate", "The subscription's"},
    };
    for (size_t i = 0; i < LENGTH(rates); i++) {
        struct sim *sim = sim_start();
        sim_set(sim, rates[i][0], ONE_A_MINUTE);
        struct peer *consumer = sim_consumer(sim, "t", "s");
        sim_publish(sim, "t", "a b");
        const struct subscription *subscription =
            map_get(topic_subscriptions(sim_topic(sim, "t")), "s");
        for (int times = 0; times < 3; times++)
            expect_reasons(sim, EXPLAIN("t/s"), "throttled", rates[i][1]);
        expect_int(subscription->throttled[0].messages + subscription->throttled[1].messages, 1);
        expect_messages(consumer, "a");
        sim_advance(sim, MINUTES(1));
        expect_reasons(sim, EXPLAIN("t/s"), "caught_up", "");
        sim_stop(sim);
    }
}

Test(explain, says_when_a_delayed_message_is_due)
{
    struct sim *sim = sim_start();
    sim_consumer(sim, "t", "s", SHARED);
    peer_send(sim_producer(sim, "t"), "a", .delay_ms = MINUTES(90));
    sim_settle(sim);
    expect_reasons(sim, EXPLAIN("t/s"), "delayed", "due in 1h 30m");
    sim_advance(sim, MINUTES(90));
    expect_reasons(sim, EXPLAIN("t/s"), "caught_up", "");
    sim_stop(sim);
}

Test(explain, finds_a_key_that_is_held_or_that_nobody_owns)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    struct peer *old = sim_consumer(sim, "t", "s", "old", KEY_SHARED);
    sim_consumer(sim, "t", "sticky", KEY_SHARED, .range = &(struct key_range){0, 0, NULL});
    for (int round = 0; round < 2; round++) {
        for (int key = 0; key < 20; key++)
            peer_send(producer, "m", .key = text_short("%d", key).text);
        sim_settle(sim);
        if (round == 0)
            sim_consumer(sim, "t", "s", "new", KEY_SHARED);
    }
    expect_reasons(sim, EXPLAIN("t/sticky"), "key_unassigned", "");
    expect_reasons(sim, EXPLAIN("t/s"), "key_held", "'old'");
    peer_ack_all(old);
    expect_reasons(sim, EXPLAIN("t/s"), "caught_up", "");
    sim_stop(sim);
}

Test(explain, finds_an_open_transaction)
{
    struct sim *sim = sim_start("transactionCoordinatorEnabled=true");
    struct peer *consumer = sim_consumer(sim, "t", "s");
    struct peer *producer = sim_producer(sim, "t");
    uint64_t txn = producer->txn = peer_begin(producer, HOURS(1));
    peer_publish(producer, "a");
    expect_reasons(sim, EXPLAIN("t/s"), "open_transaction", text_short("%" PRIu64 ")", txn).text);
    expect_reasons(sim, EXPLAIN("t"), "backlog open_transaction", "");
    cr_assert(peer_end(producer, txn, TXN_ACTION__COMMIT));
    expect_messages(consumer, "a");
    expect_reasons(sim, EXPLAIN("t/s"), "caught_up", "");
    sim_stop(sim);
}

static enum geminga_verdict put_off(UNUSED const struct geminga_subscription *subscription,
                                    UNUSED const struct geminga_message *message)
{
    return GEMINGA_RESCHEDULE;
}

Test(explain, tells_of_what_filters_reject_or_put_off)
{
    static const struct geminga_entry_filter hesitant = {.filter = put_off};
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/entryFilters", "{\"entryFilterNames\":\"property-match\"}");
    sim_consumer(sim, "t", "s", .property = "filter.color", .value = "red");
    sim_publish(sim, "t", "a b");
    expect_reasons(sim, EXPLAIN("t/s"), "caught_up", "Rejected by entry filters: 2");
    topic_filters(sim_topic(sim, "t"))->list.items[0] = &hesitant;
    sim_publish(sim, "t", "c");
    expect_reasons(sim, EXPLAIN("t/s"), "filter_rescheduled", "");
    sim_stop(sim);
}

Test(explain, tells_of_a_read_under_way_and_of_a_full_connection)
{
    struct sim *sim = sim_start();
    sim_fill(sim, "t", 100, 100 * KIB);
    sim_advance(sim, SECONDS(5));
    sim_hold(sim, LANE_WORKERS);
    struct peer *consumer = sim_consumer(sim, "t", "s");
    expect_reasons(sim, EXPLAIN("t/s"), "reading", "");
    stream_pause(consumer->client->stream, PAUSE_HANDLER);
    sim_release(sim, LANE_WORKERS);
    expect_reasons(sim, EXPLAIN("t/s"), "connection_full", "");
    stream_resume(consumer->client->stream, PAUSE_HANDLER);
    sim_settle(sim);
    expect_reasons(sim, EXPLAIN("t/s"), "caught_up", "");
    sim_stop(sim);
}

Test(explain, covers_a_compacted_topic_whose_own_entries_are_gone)
{
    struct sim *sim = sim_start("consumedMessageGraceSeconds=0");
    sim_put(sim, TOPIC("t/subscription/keep"), NULL);
    peer_send(sim_producer(sim, "t"), "a", .key = "k");
    sim_settle(sim);
    sim_put(sim, TOPIC("t/compaction"), NULL);
    sim_admin(sim, "DELETE", TOPIC("t/subscription/keep"), NULL);
    sim_advance(sim, SECONDS(5));
    expect_reasons(sim, EXPLAIN("t"), "compacted", "1 entry");
    struct peer *reader = sim_consumer(sim, "t", "s", .compacted = true, .permits = -1);
    expect_reasons(sim, EXPLAIN("t/s"), "no_permits", "");
    peer_flow(reader, 10);
    expect_messages(reader, "a");
    expect_reasons(sim, EXPLAIN("t/s"), "caught_up", "");
    sim_publish(sim, "t", "b");
    expect_reasons(sim, EXPLAIN("t"), "compaction_backlog backlog compacted", "");
    sim_stop(sim);
}

Test(explain, names_faults)
{
    struct sim *sim = sim_start();
    sim_enable_test_controls(sim);
    sim_consumer(sim, "t", "s");
    sim_set(sim, "/geminga/v1/faults", "{\"kind\":\"pause_dispatch\"}");
    sim_set(sim, "/geminga/v1/faults", "{\"kind\":\"fail_send\"}");
    expect_reasons(sim, EXPLAIN("t/s"), "paused", "Fault 1");
    expect_reasons(sim, EXPLAIN("t"), "fault", "Fault 2 (fail_send)");
    sim_stop(sim);
}

Test(explain, names_a_spent_fault_that_still_holds_a_send_and_one_that_fails_lookups)
{
    struct sim *sim = sim_start("consumedMessageGraceSeconds=0");
    sim_enable_test_controls(sim);
    sim_set(sim, "/geminga/v1/faults", "{\"kind\":\"delay_send\",\"millis\":5000,\"count\":1}");
    peer_send(sim_producer(sim, "t"), "a");
    sim_settle(sim);
    expect_reasons(sim, EXPLAIN("t"), "fault", "Fault 1 (delay_send) is holding");
    sim_advance(sim, SECONDS(10));
    expect_reasons(sim, EXPLAIN("t"), "", "");
    sim_set(sim, "/geminga/v1/faults", "{\"kind\":\"fail_lookup\"}");
    expect_reasons(sim, EXPLAIN("t"), "fault", "Fault 2 (fail_lookup)");
    sim_stop(sim);
}

Test(explain, is_not_caught_up_while_a_partition_lacks_the_subscription)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("p/partitions"), "2");
    sim_consumer(sim, "p-partition-0", "s");
    expect_reasons(sim, EXPLAIN("p/s"), "no_subscription", "Partition 1: ");
    sim_consumer(sim, "p-partition-1", "s");
    expect_reasons(sim, EXPLAIN("p/s"), "caught_up", "");
    sim_stop(sim);
}

Test(explain, tells_of_messages_that_expired_before_the_consumer_came)
{
    struct sim *sim = sim_start("ttlDurationDefaultInSeconds=60");
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_publish(sim, "t", "a b");
    sim_advance(sim, MINUTES(2));
    sim_consumer(sim, "t", "s");
    expect_reasons(sim, EXPLAIN("t/s"), "caught_up", "Expired: 2.");
    sim_stop(sim);
}

Test(explain, names_a_full_disk_and_required_encryption)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t"), NULL);
    sim_advance(sim, SECONDS(5));
    struct store *store = sim->broker->store;
    int64_t available = store->space.available;
    store->space.available = 0;
    expect_reasons(sim, EXPLAIN("t"), "disk_full", "all producers are held");
    store->space.available = available;
    sim_set(sim, NAMESPACE "/encryptionRequired", "true");
    expect_reasons(sim, EXPLAIN("t"), "encryption_required", "encryptionRequired");
    sim_stop(sim);
}

Test(explain, tells_why_a_read_failed_until_it_succeeds)
{
    struct sim *sim = sim_start("managedLedgerMaxEntriesPerLedger=4",
                                "managedLedgerMinLedgerRolloverTimeMinutes=0");
    char *bucket = text_format("%s/bucket", sim->world.folder);
    char *elsewhere = text_format("%s/elsewhere", sim->world.folder);
    char *policy = text_format(
        "{\"managedLedgerOffloadDriver\":\"filesystem\",\"fileSystemURI\":\"file://%s\","
        "\"managedLedgerOffloadThresholdInBytes\":0,"
        "\"managedLedgerOffloadDeletionLagInMillis\":0}",
        bucket);
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_fill(sim, "t", 10, 20 * KIB);
    sim_set(sim, NAMESPACE "/offloadPolicies", policy);
    sim_advance(sim, SECONDS(5));
    sim_restart(sim);

    cr_assert(rename(bucket, elsewhere) == 0);
    struct peer *consumer = sim_consumer(sim, "t", "s");
    expect_reasons(sim, EXPLAIN("t/s"), "read_failed", "No such file");
    cr_assert(rename(elsewhere, bucket) == 0);
    sim_advance(sim, SECONDS(10));
    expect_int(consumer->inbox.count, 10);
    expect_reasons(sim, EXPLAIN("t/s"), "caught_up", "");
    free(policy);
    free(elsewhere);
    free(bucket);
    sim_stop(sim);
}

Test(explain, gives_each_reason_once_for_the_partitions_that_have_it)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("p/partitions"), "3");
    sim_put(sim, TOPIC("p/subscription/s"), NULL);
    sim_consumer(sim, "p-partition-0", "s");
    expect_reasons(sim, EXPLAIN("p/s"), "no_consumers", "Partition 1, like 1 more: No consumer");
    expect_int(sim_number(sim, EXPLAIN("p/s"), "reasons.0.partitions.1"), 2);
    expect_reasons(sim, EXPLAIN("p-partition-0/s"), "caught_up", "");
    sim_consumer(sim, "p-partition-1", "s");
    sim_consumer(sim, "p-partition-2", "s");
    expect_reasons(sim, EXPLAIN("p/s"), "caught_up", "");
    sim_publish(sim, "p-partition-2", "a");
    expect_reasons(sim, EXPLAIN("p"), "backlog", "Partition 2: Subscription 's'");
    sim_stop(sim);
}

Test(explain, covers_non_persistent_topics)
{
    struct sim *sim = sim_start();
    struct peer *consumer =
        sim_consumer(sim, "non-persistent://public/default/t", "s", .permits = -1);
    expect_reasons(sim, "/geminga/v1/explain/non-persistent/public/default/t", "", "");
    expect_reasons(sim, "/geminga/v1/explain/non-persistent/public/default/t/s", "no_permits", "");
    peer_flow(consumer, 1);
    expect_reasons(sim, "/geminga/v1/explain/non-persistent/public/default/t/s", "caught_up", "");
    sim_stop(sim);
}

Test(explain, names_the_quota_that_holds_producers_and_who_is_behind)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t/subscription/slow"), NULL);
    sim_fill(sim, "t", 2, KIB);
    sim_set(sim, NAMESPACE "/backlogQuota",
            "{\"limitSize\":1024,\"policy\":\"producer_request_hold\"}");
    expect_reasons(sim, EXPLAIN("t"), "backlog_quota backlog",
                   "size quota of 1024 bytes, so producers are held. Subscription 'slow'");
    sim_set(sim, NAMESPACE "/backlogQuota?backlogQuotaType=message_age",
            "{\"limitTime\":60,\"policy\":\"producer_exception\"}");
    sim_advance(sim, MINUTES(1));
    expect_reasons(sim, EXPLAIN("t"), "backlog_quota backlog",
                   "age quota of 1m, so producers are refused");
    sim_set(sim, TOPIC("t/subscription/slow/skip_all"), NULL);
    expect_reasons(sim, EXPLAIN("t"), "grace", "");
    sim_publish(sim, "t", "a");
    sim_stop(sim);
}

Test(explain, names_what_else_keeps_producers_out)
{
    struct sim *sim = sim_start("consumedMessageGraceSeconds=0");
    struct peer *producer = sim_connect(sim);
    producer->name = "boss";
    producer->mode = PRODUCER_ACCESS_MODE__Exclusive;
    cr_assert(peer_produce(producer, "t"));
    expect_reasons(sim, EXPLAIN("t"), "exclusive_producer", "'boss'");
    peer_drop(producer);

    sim_set(sim, NAMESPACE "/maxProducersPerTopic", "1");
    sim_set(sim, NAMESPACE "/publishRate", "{\"publishThrottlingRateInMsg\":1}");
    producer = sim_producer(sim, "t");
    peer_send(producer, "a");
    peer_send(producer, "b");
    sim_advance(sim, 900);
    expect_reasons(sim, EXPLAIN("t"), "producer_limit publish_throttled", "");
    sim_set(sim, TOPIC("t/terminate"), NULL);
    expect_reasons(sim, EXPLAIN("t"), "terminated", "");
    sim_stop(sim);
}

Test(explain, follows_a_message_until_it_is_deleted)
{
    struct sim *sim = sim_start();
    struct peer *consumer = sim_consumer(sim, "t", "s");
    struct peer *reader = sim_consumer(sim, "t", "tail", .reader = true);
    sim_publish(sim, "t", "a");
    expect_reasons(sim, EXPLAIN("t"), "backlog reader", "Subscription 's' has not acknowledged");
    peer_ack_all(consumer);
    peer_drop(reader);
    expect_reasons(sim, EXPLAIN("t"), "grace", "10m");
    sim_set(sim, NAMESPACE "/retention",
            "{\"retentionTimeInMinutes\":60,\"retentionSizeInMB\":-1}");
    expect_reasons(sim, EXPLAIN("t"), "retention", "(1h, any size) keeps 1 entry");
    sim_advance(sim, HOURS(1));
    expect_reasons(sim, EXPLAIN("t"), "", "");
    expect_int(managed_ledger_first(topic_ml(sim_topic(sim, "t"))), 1);
    sim_stop(sim);
}

Test(explain, tells_what_to_do_about_the_brokers_own_subscriptions)
{
    struct sim *sim = sim_start();
    sim_publish(sim, "t", "a");
    topic_create_subscription(sim_topic(sim, "t"), REPLICATOR_PREFIX "west", 0, true, NULL);
    expect_reasons(sim, EXPLAIN("t"), "replication_backlog", "Cluster 'west'");
    expect_reasons(sim, EXPLAIN("t/" REPLICATOR_PREFIX "west"), "no_consumers", "its cluster");
    sim_stop(sim);
}

/* A request may be handled between a permit's arrival and the dispatch of that turn. */
Test(explain, sends_nothing_itself_when_nothing_is_in_the_way)
{
    struct sim *sim = sim_start();
    struct peer *consumer = sim_consumer(sim, "t", "s", .permits = -1);
    sim_publish(sim, "t", "a");
    struct subscription *subscription = map_get(topic_subscriptions(sim_topic(sim, "t")), "s");
    consumer_flow(subscription->active, 1);
    json_t *reasons = subscription_explain(subscription);
    expect_text(json_text_at(json_array_get(reasons, 0), "code"), "delivering");
    json_decref(reasons);
    expect_int(subscription->active->permits, 1);
    expect_messages(consumer, "a");
    sim_stop(sim);
}
