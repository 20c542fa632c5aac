/* Publish and subscribe rates, encryption, and what is deleted for want of use. */
#include "tests/support/sim.h"

#include "broker/topic/internal.h"

#define CONFIGURATION "/admin/v2/brokers/configuration/"

Test(publish_rate, holds_sends_in_order_and_refuses_none)
{
    struct sim *sim = sim_start();
    struct peer *consumer = sim_consumer(sim, "t", "s");
    struct peer *producer = sim_producer(sim, "t");
    sim_set(sim, TOPIC("t/publishRate"),
            "{\"publishThrottlingRateInMsg\":2,\"publishThrottlingRateInByte\":-1}");
    for (int i = 0; i < 7; i++)
        peer_send(producer, text_short("%d", i).text);
    expect_messages(consumer, "0 1");
    sim_advance(sim, 1100);
    expect_messages(consumer, "2 3");
    cr_assert(sim_number(sim, TOPIC("t/stats"), "publishRateLimitedTimes") > 0);
    expect_int(sim_admin(sim, "DELETE", TOPIC("t/publishRate"), NULL), 204);
    expect_messages(consumer, "4 5 6");
    cr_assert(!producer->evicted && producer->receipts.count == 7);
    sim_stop(sim);
}

Test(publish_rate, a_producer_far_ahead_is_read_no_further)
{
    const char *names[] = {"t", "non-persistent://public/default/t"};
    for (size_t i = 0; i < LENGTH(names); i++) {
        struct sim *sim = sim_start("maxPublishRatePerTopicInMessages=1");
        struct peer *producer = sim_producer(sim, names[i]);
        for (int sent = 0; sent < 20; sent++)
            peer_send(producer, "", .size = MIB);
        for (size_t second = 1; second <= 20; second++) {
            sim_advance(sim, second == 1 ? 500 : 1000);
            expect_int(producer->receipts.count, second);
            cr_assert(sim->broker->topics.held_bytes < 6 * MIB);
        }
        sim_stop(sim);
    }
}

Test(publish_rate, topics_take_turns_at_the_brokers)
{
    struct sim *sim = sim_start("brokerPublisherThrottlingMaxMessageRate=10");
    struct peer *producers[] = {sim_producer(sim, "a"), sim_producer(sim, "b")};
    for (int i = 0; i < 200; i++)
        peer_send(producers[i / 100], "");
    sim_advance(sim, 9500);
    expect_int(producers[0]->receipts.count + producers[1]->receipts.count, 100);
    cr_assert(producers[0]->receipts.count >= 40 && producers[1]->receipts.count >= 40);
    sim_stop(sim);
}

Test(subscribe_rate, counts_each_consumer_by_itself)
{
    struct sim *sim = sim_start("subscribeThrottlingRatePerConsumer=2");
    for (int i = 0; i < 2; i++)
        peer_drop(sim_consumer(sim, "t", "s", "restless"));
    struct peer *peer = sim_connect(sim);
    cr_assert(!peer_subscribe(peer, "t", "s", "restless"));
    cr_assert(text_after(peer->refusal.message, "NotAllowedError"));
    peer_drop(sim_consumer(sim, "t", "s", "calm"));
    sim_advance(sim, SECONDS(30));
    cr_assert(peer_subscribe(peer, "t", "s", "restless"));
    sim_stop(sim);
}

Test(encryption, when_required_plain_producers_are_sent_away)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    sim_set(sim, NAMESPACE "/encryptionRequired", "true");
    cr_assert(producer->evicted && !peer_produce(producer, "t"));
    cr_assert(text_after(producer->refusal.message, "MetadataError: Encryption is required"));

    CommandProducer claim = COMMAND_PRODUCER__INIT;
    claim.topic = "t";
    claim.producer_id = 7;
    SET(claim, encrypted, true);
    cr_assert(peer_ask(producer, PRODUCER, &claim));
    peer_send(producer, "plain");
    expect_messages(sim_consumer(sim, "t", "s"), "");
    expect_int(producer->send_error, SERVER_ERROR__NotAllowedError);
    sim_stop(sim);
}

Test(subscription_types, only_those_enabled_may_subscribe)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/subscriptionTypesEnabled", "[\"Shared\"]");
    struct peer *peer = sim_connect(sim);
    cr_assert(!peer_subscribe(peer, "t", "s"));
    expect_json(sim, TOPIC("t/subscriptions"), "[]");
    cr_assert(peer_subscribe(peer, "t", "s", .type = SUBSCRIPTION_SHARED));
    sim_stop(sim);
}

Test(subscription_expiry, runs_from_the_last_consumer)
{
    struct sim *sim = sim_start("subscriptionExpirationTimeMinutes=10");
    sim_consumer(sim, "t", "busy");
    struct peer *leaver = sim_consumer(sim, "t", "idle");
    sim_advance(sim, MINUTES(30));
    peer_drop(leaver);
    sim_advance(sim, MINUTES(9));
    expect_json(sim, TOPIC("t/subscriptions"), "[\"busy\",\"idle\"]");
    sim_advance(sim, MINUTES(2));
    expect_json(sim, TOPIC("t/subscriptions"), "[\"busy\"]");
    sim_stop(sim);
}

static const char *property_of(struct sim *sim)
{
    const struct subscription *subscription =
        map_get(topic_subscriptions(sim_topic(sim, "t")), "s");
    return json_text_at(subscription_properties(subscription), "k");
}

Test(subscription_properties, a_reconnect_undoes_no_change)
{
    struct sim *sim = sim_start();

    peer_drop(sim_consumer(sim, "t", "s", .property = "k", .value = "1"));
    peer_drop(sim_consumer(sim, "t", "s"));
    expect_text(property_of(sim), "1");
    json_t *changed = json_pack("{ss}", "k", "operator");
    subscription_set_properties(map_get(topic_subscriptions(sim_topic(sim, "t")), "s"), changed);
    json_decref(changed);
    sim_settle(sim);
    sim_crash_and_restart(sim);
    peer_drop(sim_consumer(sim, "t", "s", .property = "k", .value = "1"));
    expect_text(property_of(sim), "operator");
    peer_drop(sim_consumer(sim, "t", "s", .property = "k", .value = "2"));
    expect_text(property_of(sim), "2");
    sim_stop(sim);
}

static void delete_inactive(struct sim *sim, const char *mode)
{
    char *body = text_format("{\"inactiveTopicDeleteMode\":\"delete_when_%s\","
                             "\"maxInactiveDurationSeconds\":5,\"deleteWhileInactive\":true}",
                             mode);
    sim_set(sim, NAMESPACE "/inactiveTopicPolicies", body);
    free(body);
}

static bool exists(struct sim *sim, const char *topic)
{
    return sim_admin(sim, "GET", text_short(TOPIC("%s/stats"), topic).text, NULL) == 200;
}

Test(inactive_topics, go_unless_used_subscribed_or_retained)
{
    struct sim *sim = sim_start();
    delete_inactive(sim, "no_subscriptions");
    sim_producer(sim, "used");
    peer_drop(sim_consumer(sim, "subscribed", "s"));
    sim_publish(sim, "retained", "a");
    sim_set(sim, TOPIC("retained/retention"),
            "{\"retentionTimeInMinutes\":60,\"retentionSizeInMB\":-1}");
    sim_publish(sim, "idle", "a");
    sim_advance(sim, SECONDS(4));
    cr_assert(exists(sim, "idle"));
    sim_advance(sim, SECONDS(3));
    cr_assert(!exists(sim, "idle") && exists(sim, "retained"));
    sim_advance(sim, MINUTES(61));
    cr_assert(exists(sim, "used") && exists(sim, "subscribed") && !exists(sim, "retained"));
    sim_stop(sim);
}

Test(inactive_topics, may_go_once_caught_up_and_partitions_leave_their_metadata)
{
    struct sim *sim = sim_start();
    delete_inactive(sim, "subscriptions_caught_up");
    sim_put(sim, TOPIC("p/partitions"), "2");
    sim_put(sim, TOPIC("p/subscription/s"), NULL);
    sim_publish(sim, "p-partition-0", "a");
    sim_advance(sim, SECONDS(10));
    cr_assert(exists(sim, "p-partition-0") && !exists(sim, "p-partition-1"));
    sim_set(sim, TOPIC("p/subscription/s/skip_all"), NULL);
    sim_advance(sim, SECONDS(10));
    cr_assert(!exists(sim, "p-partition-0"));
    expect_int(sim_number(sim, TOPIC("p/partitions"), "partitions"), 2);
    sim_stop(sim);
}

Test(deduplication_names, those_gone_longest_are_forgotten_first)
{
    struct sim *sim =
        sim_start("brokerDeduplicationEnabled=true", "brokerDeduplicationMaxNumberOfProducers=2");
    const char *names[] = {"a", "b", "a", "c"};
    for (size_t i = 0; i < LENGTH(names); i++) {
        struct peer *peer = sim_connect(sim);
        peer->name = names[i];
        cr_assert(peer_produce(peer, "t"));
        peer_publish(peer, "x");
        peer_drop(peer);
    }
    sim_advance(sim, HOURS(5));
    sim_restart(sim);
    for (size_t i = 0; i < 2; i++) {
        struct peer *peer = sim_connect(sim);
        peer->name = names[i];
        cr_assert(peer_produce(peer, "t"));
        expect_int(peer->last_sequence_id, i == 0 ? 0 : -1);
    }
    sim_advance(sim, HOURS(2));
    expect_int(map_count(&sim_topic(sim, "t")->sequences), 1);
    sim_stop(sim);
}

Test(publish_rate, closing_waits_for_the_sends_that_are_held)
{
    struct sim *sim = sim_start("maxPublishRatePerTopicInMessages=2");
    struct peer *consumer = sim_consumer(sim, "t", "s");
    struct peer *producer = sim_connect(sim);
    struct peer *next = sim_connect(sim);
    producer->mode = next->mode = PRODUCER_ACCESS_MODE__WaitForExclusive;
    cr_assert(peer_produce(producer, "t") && peer_produce(next, "t"));
    for (int i = 0; i < 5; i++)
        peer_send(producer, text_short("%d", i).text);
    CommandCloseProducer close = COMMAND_CLOSE_PRODUCER__INIT;
    close.producer_id = 7;
    cr_assert(!peer_ask(producer, CLOSE_PRODUCER, &close) && !next->ready);
    sim_advance(sim, 2100);
    expect_messages(consumer, "0 1 2 3 4");
    cr_assert(producer->answered && !producer->evicted && producer->receipts.count == 5);
    cr_assert(next->ready);
    sim_stop(sim);
}

Test(publish_rate, a_producer_that_closes_and_opens_at_once_starts_afresh)
{
    struct sim *sim = sim_start("maxPublishRatePerTopicInMessages=1");
    struct peer *consumer = sim_consumer(sim, "t", "s");
    struct peer *producer = sim_producer(sim, "t");
    peer_send(producer, "a");
    peer_send(producer, "dropped");
    CommandCloseProducer close = COMMAND_CLOSE_PRODUCER__INIT;
    close.producer_id = 7;
    cr_assert(!peer_ask(producer, CLOSE_PRODUCER, &close));
    cr_assert(peer_produce(producer, "t"));
    sim_advance(sim, 1100);
    peer_publish(producer, "b");
    expect_messages(consumer, "a b");
    sim_stop(sim);
}

Test(publish_rate, a_refusal_does_not_overtake_the_sends_that_are_held)
{
    struct sim *sim = sim_start("maxPublishRatePerTopicInMessages=1");
    struct peer *consumer = sim_consumer(sim, "t", "s");
    struct peer *producer = sim_producer(sim, "t");
    sim_set(sim, TOPIC("t/maxMessageSize"), "1000");
    peer_send(producer, "a");
    peer_send(producer, "b");
    peer_send(producer, "large", .size = 2000);
    peer_send(producer, "c");
    expect_messages(consumer, "a");
    expect_int(producer->send_error, 0);
    sim_advance(sim, 1100);
    expect_messages(consumer, "b");
    expect_int(producer->send_error, SERVER_ERROR__NotAllowedError);
    sim_advance(sim, 1100);
    expect_messages(consumer, "c");
    expect_int(sim->broker->topics.held_bytes, 0);
    sim_stop(sim);
}

Test(inactive_topics, are_not_caught_up_while_a_reader_or_compaction_is_behind)
{
    struct sim *sim = sim_start();
    delete_inactive(sim, "subscriptions_caught_up");
    struct peer *live = sim_consumer(sim, "non-persistent://public/default/live", "s");
    struct peer *reader = sim_consumer(sim, "read", "r", .reader = true);
    sim_publish(sim, "read", "a");
    sim_put(sim, TOPIC("table"), NULL);
    sim_set(sim, TOPIC("table/compactionThreshold"), "1000000");
    sim_publish(sim, "table", "a");
    sim_advance(sim, SECONDS(10));
    cr_assert(exists(sim, "read") && exists(sim, "table") && !live->evicted);
    peer_ack_all(reader);
    sim_advance(sim, SECONDS(10));
    cr_assert(!exists(sim, "read"));
    sim_stop(sim);
}

Test(inactive_topics, wait_as_long_as_the_frequency_unless_a_duration_is_set)
{
    struct sim *sim = sim_start("brokerDeleteInactiveTopicsEnabled=true",
                                "brokerDeleteInactiveTopicsFrequencySeconds=3");
    sim_publish(sim, "brief", "a");
    sim_advance(sim, SECONDS(2));
    cr_assert(exists(sim, "brief"));
    sim_advance(sim, SECONDS(2));
    cr_assert(!exists(sim, "brief"));
    sim_set(sim, CONFIGURATION "brokerDeleteInactiveTopicsMaxInactiveDurationSeconds/60", NULL);
    sim_publish(sim, "lasting", "a");
    sim_advance(sim, SECONDS(59));
    cr_assert(exists(sim, "lasting"));
    sim_advance(sim, SECONDS(2));
    cr_assert(!exists(sim, "lasting"));
    sim_stop(sim);
}

Test(lookups, beyond_the_limit_are_refused_until_a_moment_later)
{
    struct sim *sim = sim_start("maxConcurrentLookupRequest=2");
    struct peer *peer = sim_connect(sim);
    CommandLookupTopic lookup = COMMAND_LOOKUP_TOPIC__INIT;
    CommandPartitionedTopicMetadata query = COMMAND_PARTITIONED_TOPIC_METADATA__INIT;
    lookup.topic = query.topic = "t";
    cr_assert(peer_ask(peer, LOOKUP, &lookup) && peer_ask(peer, PARTITIONED_METADATA, &query));
    cr_assert(!peer_ask(peer, LOOKUP, &lookup));
    expect_contains(peer->refusal.message, "TooManyRequests");
    sim_advance(sim, 1);
    cr_assert(peer_ask(peer, LOOKUP, &lookup));
    sim_set(sim, CONFIGURATION "maxConcurrentLookupRequest/0", NULL);
    sim_advance(sim, 1);
    cr_assert(!peer_ask(peer, PARTITIONED_METADATA, &query));
    sim_stop(sim);
}
