/* Bundles, dynamic configuration, limits on creation, and things that come and go. */
#include "tests/support/sim.h"

#define CONFIGURATION "/admin/v2/brokers/configuration"
#define FIRST NAMESPACE "/0x00000000_0x40000000"

/* my-topic hashes to 0x2bad45f7, in the first of four bundles, and this one to another. */
#define ELSEWHERE "orders"

Test(bundles, an_operation_touches_exactly_the_bundles_topics)
{
    struct sim *sim = sim_start();
    struct peer *inside = sim_consumer(sim, "my-topic", "s");
    struct peer *outside = sim_consumer(sim, ELSEWHERE, "s");
    sim_publish(sim, "my-topic", "a");
    sim_publish(sim, ELSEWHERE, "b");
    expect_int(sim_admin(sim, "POST", FIRST "/unsubscribe/s", NULL), 412);

    sim_put(sim, FIRST "/unload", NULL);
    cr_assert(inside->evicted && !outside->evicted);
    expect_int(sim_number(sim, TOPIC("my-topic/stats"), "subscriptions.s.msgBacklog"), 1);
    sim_set(sim, FIRST "/clearBacklog", NULL);
    expect_int(sim_number(sim, TOPIC("my-topic/stats"), "subscriptions.s.msgBacklog"), 0);
    expect_int(sim_number(sim, TOPIC(ELSEWHERE "/stats"), "subscriptions.s.msgBacklog"), 1);
    sim_set(sim, FIRST "/unsubscribe/s", NULL);
    expect_json(sim, TOPIC("my-topic/subscriptions"), "[]");
    expect_json(sim, TOPIC(ELSEWHERE "/subscriptions"), "[\"s\"]");

    expect_int(sim_admin(sim, "DELETE", FIRST, NULL), 409);
    sim_set(sim, CONFIGURATION "/forceDeleteNamespaceAllowed/true", NULL);
    expect_int(sim_admin(sim, "DELETE", FIRST "?force=true", NULL), 204);
    expect_json(sim, NAMESPACE "/topics", "[\"persistent://public/default/" ELSEWHERE "\"]");
    sim_stop(sim);
}

Test(bundles, each_algorithm_splits_for_good)
{
    struct sim *sim = sim_start("defaultNumberOfNamespaceBundles=1");
    sim_put(sim, NAMESPACE "/LARGEST/split?splitAlgorithmName=topic_count_equally_divide", NULL);
    expect_int(sim_number(sim, NAMESPACE "/bundles", "numBundles"), 1);
    sim_put(sim, NAMESPACE "/0x00000000_0xffffffff/split", NULL);
    expect_int(sim_admin(sim, "PUT", NAMESPACE "/0x00000000_0xffffffff/split", NULL), 412);
    const char *by_position =
        NAMESPACE "/0x00000000_0x7fffffff/split?splitAlgorithmName=specified_positions_divide";
    expect_int(sim_admin(sim, "PUT", by_position, "[16,0]"), 412);
    sim_put(sim, by_position, "[32,16,16]");
    sim_crash_and_restart(sim);
    expect_json(sim, NAMESPACE "/bundles",
                "{\"numBundles\":4,\"boundaries\":[\"0x00000000\",\"0x00000010\",\"0x00000020\","
                "\"0x7fffffff\",\"0xffffffff\"]}");
    sim_stop(sim);
}

static int64_t topics_beside(struct sim *sim, const char *name)
{
    struct topic *topic = sim_topic(sim, name);
    struct bundle bundle =
        bundle_of_topic(&topic_family(topic)->namespace->bundles, topic_name(topic));
    int64_t count = 0;
    family_each(other, topic_family(topic))
        count += bundle_has(bundle, bundle_hash(topic_name(other)));
    return count;
}

Test(bundles, a_split_halves_the_topics_or_their_traffic)
{
    struct sim *sim = sim_start("defaultNumberOfNamespaceBundles=1");
    sim_put(sim, TOPIC("p/partitions"), "20");
    sim_put(sim, NAMESPACE "/LARGEST/split?splitAlgorithmName=topic_count_equally_divide", NULL);
    expect_int(topics_beside(sim, "p-partition-0"), 10);

    struct peer *consumer = sim_consumer(sim, "p-partition-0", "s");
    sim_publish(sim, "p-partition-0", "a b c");
    sim_advance(sim, SECONDS(1));
    sim_put(sim, NAMESPACE "/HOT/split?splitAlgorithmName=flow_or_qps_equally_divide&unload=true",
            NULL);
    cr_assert(topics_beside(sim, "p-partition-0") < 10 && consumer->evicted);
    sim_stop(sim);
}

Test(configuration, applies_at_once_outlasts_a_crash_and_can_be_undone)
{
    struct sim *sim = sim_start("subscriptionTypesEnabled=Exclusive,Shared");
    struct peer *consumer = sim_consumer(sim, "t", "s");
    sim_set(sim, CONFIGURATION "/dispatchThrottlingRatePerTopicInMsg/2", NULL);
    sim_set(sim, CONFIGURATION "/allowAutoTopicCreation/false", NULL);
    sim_set(sim, CONFIGURATION "/subscriptionTypesEnabled/Exclusive", NULL);
    sim_publish(sim, "t", "a b c");
    expect_messages(consumer, "a b");
    cr_assert(!peer_produce(sim_connect(sim), "new"));

    sim_crash_and_restart(sim);
    cr_assert(!peer_produce(sim_connect(sim), "new"));
    expect_json(sim, TOPIC("t/subscriptionTypesEnabled?applied=true"), "[\"Exclusive\"]");
    expect_int(sim_admin(sim, "DELETE", CONFIGURATION "/allowAutoTopicCreation", NULL), 200);
    expect_int(sim_admin(sim, "DELETE", CONFIGURATION "/subscriptionTypesEnabled", NULL), 200);
    cr_assert(peer_produce(sim_connect(sim), "new"));
    expect_json(sim, CONFIGURATION "/values", "{\"dispatchThrottlingRatePerTopicInMsg\":\"2\"}");
    sim_admin(sim, "GET", CONFIGURATION "/runtime", NULL);
    expect_text(json_text_at(sim->reply, "subscriptionTypesEnabled"), "Exclusive,Shared");
    for (const struct option *setting = setting_table; setting->name; setting++)
        cr_assert(setting->secret == !json_object_get(sim->reply, setting->name));
    sim_stop(sim);
}

Test(configuration, refuses_what_is_wrong_and_warns_of_what_has_no_effect)
{
    struct sim *sim = sim_start();
    expect_int(sim_admin(sim, "POST", CONFIGURATION "/clusterName/x", NULL), 412);
    expect_int(sim_admin(sim, "DELETE", CONFIGURATION "/nothing", NULL), 412);
    expect_int(sim_admin(sim, "POST", CONFIGURATION "/defaultNumPartitions/0", NULL), 412);
    expect_int(sim_admin(sim, "POST", CONFIGURATION "/subscriptionTypesEnabled/Lone", NULL), 412);
    expect_json(sim, CONFIGURATION "/values", "{}");

    sim_set(sim, CONFIGURATION "/allowAutoTopicCreation/%7B%22a%2Fb%22:1%7D", NULL);
    expect_contains(json_text_at(sim->reply, "warning"), "no effect");
    sim_restart(sim);
    sim_admin(sim, "GET", CONFIGURATION "/values", NULL);
    expect_text(json_text_at(sim->reply, "allowAutoTopicCreation"), "{\"a/b\":1}");
    cr_assert(peer_produce(sim_connect(sim), "new"));

    sim_set(sim, CONFIGURATION "/allowAutoTopicCreation/false", NULL);
    expect_int(sim_admin(sim, "POST", CONFIGURATION "/allowAutoTopicCreation/%7B%7D", NULL), 412);
    cr_assert(!peer_produce(sim_connect(sim), "newer"));
    sim_stop(sim);
}

Test(brokers, the_coordinators_topic_has_partitions_without_existing)
{
    struct sim *sim = sim_start();
    cr_assert(
        sim_number(sim,
                   "/admin/v2/persistent/pulsar/system/transaction_coordinator_assign/partitions",
                   "partitions") > 0);
    sim_stop(sim);
}

Test(namespaces, one_can_be_created_with_grants)
{
    struct sim *sim = sim_start();
    sim_put(sim, NAMESPACE "2", "{\"auth_policies\":{\"namespace_auth\":{\"ann\":[\"produce\"]}}}");
    expect_json(sim, NAMESPACE "2/permissions", "{\"ann\":[\"produce\"]}");
    sim_admin(sim, "GET", NAMESPACE "2", NULL);
    expect_contains(sim->http_input.items, "\"namespace_auth\":{\"ann\":[\"produce\"]}");
    sim_stop(sim);
}

Test(brokers, shutdown_is_answered_and_stops_the_broker)
{
    struct sim *sim = sim_start();
    expect_int(sim_admin(sim, "POST", "/admin/v2/brokers/shutdown", NULL), 204);
    sim_advance(sim, SECONDS(1));
    cr_assert(broker_has_stopped(sim->broker));
    sim_stop(sim);
}

Test(namespaces, limits_count_each_partition)
{
    struct sim *sim =
        sim_start("maxNamespacesPerTenant=1", "maxNumPartitionsPerPartitionedTopic=5");
    sim_set(sim, NAMESPACE "/maxTopicsPerNamespace", "3");
    expect_int(sim_admin(sim, "PUT", TOPIC("p/partitions"), "6"), 406);
    expect_int(sim_admin(sim, "PUT", TOPIC("p/partitions"), "4"), 412);
    sim_put(sim, TOPIC("p/partitions"), "2");
    expect_int(sim_admin(sim, "POST", TOPIC("p/partitions"), "4"), 412);
    cr_assert(peer_produce(sim_connect(sim), "third"));
    struct peer *refused = sim_connect(sim);
    cr_assert(!peer_produce(refused, "fourth"));
    expect_contains(refused->refusal.message, "Exceed maximum number of topics");
    expect_int(sim_admin(sim, "PUT", "/admin/v2/namespaces/public/second", NULL), 412);
    sim_stop(sim);
}

Test(namespaces, a_description_has_at_most_128_characters)
{
    struct sim *sim = sim_start();
    char *longest = text_format("{\"description\":\"é%127s\"}", "x");
    char *too_long = text_format(NAMESPACE "/property/description/%0129d", 0);
    sim_put(sim, NAMESPACE "/properties", longest);
    expect_int(sim_admin(sim, "PUT", too_long, NULL), 412);
    expect_json(sim, NAMESPACE "/properties", longest);
    free(longest);
    free(too_long);
    sim_stop(sim);
}

Test(partitions, one_goes_alone_and_comes_back_with_the_policies)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("p/partitions"), "2");
    sim_set(sim, TOPIC("p/maxProducers"), "1");
    expect_int(sim_admin(sim, "DELETE", TOPIC("p-partition-0"), NULL), 204);
    sim_set(sim, TOPIC("p/createMissedPartitions"), NULL);
    expect_int(sim_number(sim, TOPIC("p-partition-0/stats"), "msgInCounter"), 0);
    expect_int(topic_policies(sim_topic(sim, "p-partition-0"))->max_producers, 1);

    expect_int(sim_admin(sim, "DELETE", TOPIC("p-partition-0"), NULL), 204);
    expect_int(sim_admin(sim, "DELETE", TOPIC("p-partition-1"), NULL), 204);
    expect_json(sim, NAMESPACE "/topics", "[]");
    expect_int(sim_admin(sim, "DELETE", NAMESPACE, NULL), 409);
    expect_int(sim_admin(sim, "DELETE", TOPIC("p/partitions"), NULL), 204);
    expect_int(sim_admin(sim, "DELETE", NAMESPACE, NULL), 204);
    sim_stop(sim);
}

Test(partitions, a_returning_producer_makes_no_plain_topic_beside_them)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "x");
    sim_set(sim, NAMESPACE "/autoTopicCreation", "{\"allowAutoTopicCreation\":false}");
    expect_int(sim_admin(sim, "DELETE", TOPIC("x?force=true"), NULL), 204);
    cr_assert(producer->evicted && !peer_produce(producer, "x"));
    sim_put(sim, TOPIC("x/partitions"), "3");
    sim_set(sim, NAMESPACE "/autoTopicCreation",
            "{\"allowAutoTopicCreation\":true,\"topicType\":\"partitioned\","
            "\"defaultNumPartitions\":3}");
    cr_assert(!peer_produce(producer, "x"));

    sim_admin(sim, "GET", NAMESPACE "/topics", NULL);
    expect_int(json_array_size(sim->reply), 3);
    expect_int(sim_admin(sim, "PUT", TOPIC("x"), NULL), 409);
    sim_put(sim, TOPIC("plain"), NULL);
    expect_int(sim_admin(sim, "PUT", TOPIC("plain/partitions"), "2"), 409);
    sim_stop(sim);
}

Test(namespaces, an_emptied_one_can_be_deleted_and_leaves_no_policy_behind)
{
    struct sim *sim = sim_start();
    for (int round = 0; round < 10; round++) {
        sim_put(sim, "/admin/v2/tenants/a", "{\"allowedClusters\":[\"standalone\"]}");
        sim_put(sim, "/admin/v2/namespaces/a/b", NULL);
        sim_put(sim, "/admin/v2/persistent/a/b/t", NULL);
        expect_json(sim, "/admin/v2/persistent/a/b/t/maxProducers", "");
        sim_set(sim, "/admin/v2/persistent/a/b/t/maxProducers", "5");
        struct peer *producer = sim_producer(sim, "a/b/t");
        peer_publish(producer, "m");
        peer_drop(producer);
        expect_int(sim_admin(sim, "DELETE", "/admin/v2/persistent/a/b/t", NULL), 204);
        expect_int(sim_admin(sim, "DELETE", "/admin/v2/namespaces/a/b", NULL), 204);
        expect_int(sim_admin(sim, "DELETE", "/admin/v2/tenants/a", NULL), 204);
    }
    sim_stop(sim);
}

Test(admin, what_is_out_of_place_or_not_served_is_refused_with_its_reason)
{
    static const struct {
        const char *method, *path, *body;
        int status;
        const char *reason;
    } cases[] = {
        {"GET", "/admin/v3/functions/public/default", NULL, 409, "--functions"},
        {"GET", "/admin/v3/functions/public/default/f/state/k", NULL, 501, "no state"},
        {"PUT", TOPIC("t/shadowTopics"), "[\"u\"]", 412, "not exists"},
        {"POST", NAMESPACE "/replication", "[]", 412, "empty"},
        {"POST", NAMESPACE "/replication", "[\"none\"]", 403, "Invalid cluster id"},
        {"POST", NAMESPACE "/replication", "[\"west\"]", 403, "allowed clusters list"},
        {"POST", NAMESPACE "/persistence", "{\"bookkeeperEnsemble\":1}", 400,
         "(1) >= WriteQuorum (2)"},
        {"POST", NAMESPACE "/offloadPolicies", "{}", 412, "managedLedgerOffloadDriver"},
        {"POST", NAMESPACE "/resourcegroup/none", NULL, 412, "does not exist"},
        {"POST", NAMESPACE "/subscriptionTypesEnabled", "[\"Lone\"]", 400, "Key_Shared"},
        {"POST", NAMESPACE "/allowedTopicPropertyKeysForMetrics", "[\"a b\"]", 400, "label"},
        {"POST", TOPIC("t/maxMessageSize"), "99999999", 412, "the broker-level"},
        {"PUT", NAMESPACE "/nonsense/unload", NULL, 412, "Invalid bundle range"},
        {"PUT", FIRST "/split?splitAlgorithmName=x", NULL, 412, "supported algorithms are"},
        {"PUT", NAMESPACE "2", "{\"bundles\":{\"boundaries\":[\"0x0\",\"0x1\"]}}", 400,
         "whole hash range"},
        {"PUT", TOPIC("t/subscription/__compaction"), NULL, 412, "the broker's own"},
        {"GET", TOPIC("t/examinemessage"), NULL, 412, "zero"},
        {"GET", TOPIC("p/examinemessage"), NULL, 405, "partitioned"},
        {"GET", TOPIC("t/ledger/1/entry/1"), NULL, 404, "Message id not found"},
        {"GET", "/admin/v2/non-persistent/public/default/t/examinemessage", NULL, 405,
         "non-persistent"},
        {"PUT", "/admin/v2/non-persistent/public/default/t/subscription/s", NULL, 400,
         "non-persistent"},
    };
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t"), NULL);
    sim_put(sim, TOPIC("p/partitions"), "2");
    sim_put(sim, "/admin/v2/clusters/west", "{}");
    for (size_t i = 0; i < LENGTH(cases); i++) {
        cr_assert(sim_admin(sim, cases[i].method, cases[i].path, cases[i].body) == cases[i].status,
                  "%s: %s", cases[i].path, sim->http_input.items);
        expect_contains(sim_reason(sim), cases[i].reason);
    }
    sim_stop(sim);
}

Test(topics, an_unload_opens_the_next_ledger_at_once)
{
    struct sim *sim = sim_start();
    sim_publish(sim, "t", "a");
    for (int i = 0; i < 2; i++) {
        sim_put(sim, TOPIC("t/unload"), NULL);
        expect_int(sim_admin(sim, "GET", TOPIC("t/internalStats"), NULL), 200);
        expect_int(json_array_size(json_object_get(sim->reply, "ledgers")), 2);
    }
    sim_stop(sim);
}
