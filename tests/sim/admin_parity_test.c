/* Rules of the admin API that Pulsar's own broker tests rely on. */
#include "tests/support/sites.h"

#define OWN_CLUSTER "/admin/v2/clusters/standalone"
#define SCHEMA "/admin/v2/schemas/public/default/t/schema"
#define JACKSON(id) \
    "{\"type\":\"JSON\",\"schema\":\"{\\\"type\\\":\\\"object\\\",\\\"id\\\":\\\"" id "\\\"}\"}"

static void expect_error(struct sim *sim, const char *method, const char *path, const char *body,
                         int status, const char *reason)
{
    expect_int(sim_admin(sim, method, path, body), status);
    expect_contains(sim_reason(sim), reason);
}

/* Reads the partitioned stats of t, and returns its publishers or the consumers of s. */
static const json_t *clients(struct sim *sim, const char *kind)
{
    expect_int(sim_admin(sim, "GET", TOPIC("t/partitioned-stats?perPartition=false"), NULL), 200);
    const json_t *subscription = json_object_get(json_object_get(sim->reply, "subscriptions"), "s");
    return json_object_get(text_equal(kind, "consumers") ? subscription : sim->reply, kind);
}

Test(parity, the_own_cluster_can_be_deleted_once_it_holds_no_namespace)
{
    struct sim *sim = sim_start("forceDeleteTenantAllowed=true");
    expect_error(sim, "DELETE", OWN_CLUSTER, NULL, 412, "Cluster not empty");
    expect_int(sim_admin(sim, "DELETE", "/admin/v2/tenants/public?force=true", NULL), 204);
    expect_int(sim_admin(sim, "DELETE", "/admin/v2/tenants/pulsar?force=true", NULL), 204);
    expect_int(sim_admin(sim, "DELETE", OWN_CLUSTER, NULL), 204);
    expect_json(sim, "/admin/v2/clusters", "[]");

    /* The broker serves without the record. */
    sim_put(sim, "/admin/v2/clusters/west", "{}");
    sim_put(sim, "/admin/v2/tenants/public", "{\"allowedClusters\":[\"west\"]}");
    sim_put(sim, NAMESPACE, NULL);
    sim_publish(sim, "t", "m");
    expect_messages(sim_consumer(sim, "t", "s"), "m");
    expect_int(sim_admin(sim, "GET", "/admin/v2/brokers/standalone", NULL), 200);
    expect_int(sim_admin(sim, "GET", OWN_CLUSTER, NULL), 404);

    sim_restart(sim);
    expect_int(sim_admin(sim, "GET", OWN_CLUSTER, NULL), 200);
    sim_set(sim, OWN_CLUSTER, "{\"serviceUrl\":\"http://east:8080\"}");
    expect_int(sim_admin(sim, "GET", OWN_CLUSTER, NULL), 200);
    cr_assert(!json_object_get(sim->reply, "brokerServiceUrl"));
    sim_stop(sim);
}

Test(parity, a_replicator_does_not_go_around_a_proxy)
{
    struct sites sites = sites_start("brokerDeduplicationEnabled=false");
    expect_int(sim_admin(sites.east, "GET", "/admin/v2/clusters/west", NULL), 200);
    json_put(sites.east->reply, "proxyServiceUrl", json_string("pulsar+ssl://proxy:4443"));
    SCRATCH_TEXT(data) = json_to_text(sites.east->reply);
    sim_set(sites.east, "/admin/v2/clusters/west", data);
    sim_publish(sites.east, "t", "m");
    sites_catch_up(sites);
    expect_int(site_backlog(sites.east), 1);
    const json_t *stats =
        json_object_get(json_object_get(sites.east->reply, "replication"), "west");
    expect_contains(json_text_at(stats, "lastError"), "proxyServiceUrl");
    sites_stop(sites);
}

Test(parity, topic_policies_can_be_switched_off)
{
    struct sim *sim = sim_start("topicLevelPoliciesEnabled=false");
    sim_put(sim, TOPIC("t"), NULL);
    expect_error(sim, "GET", TOPIC("t/retention"), NULL, 405, "Topic level policies is disabled");
    expect_int(sim_admin(sim, "POST", TOPIC("t/maxProducers"), "1"), 405);
    expect_int(sim_admin(sim, "DELETE", TOPIC("t/s/dispatchRate"), NULL), 405);
    sim_set(sim, NAMESPACE "/maxProducersPerTopic", "1");
    sim_stop(sim);
}

Test(parity, policies_are_refused_in_pulsars_words)
{
    struct sim *sim = sim_start("managedLedgerDefaultEnsembleSize=3");
    sim_put(sim, TOPIC("t"), NULL);
    expect_int(sim_number(sim, TOPIC("t/persistence?applied=true"), "bookkeeperEnsemble"), 3);
    expect_error(sim, "POST", TOPIC("t/replication"), NULL, 412, "should not be null");
    expect_error(sim, "POST", TOPIC("t/replication?isGlobal=true"), "[\"standalone\"]", 412,
                 "namespace-level replication");
    sim_set(sim, NAMESPACE "/retention",
            "{\"retentionTimeInMinutes\":10,\"retentionSizeInMB\":-1}");
    expect_error(sim, "POST", NAMESPACE "/backlogQuota",
                 "{\"limitSize\":1,\"limitTime\":600,\"policy\":\"producer_exception\"}", 412,
                 "exceeds configured retention");
    sim_set(sim, TOPIC("t/offloadPolicies"),
            "{\"managedLedgerOffloadServiceEndpoint\":\"s3.example.com\"}");
    sim_stop(sim);
}

Test(parity, grants_in_bulk_keep_to_one_namespace)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t"), NULL);
    sim_put(sim, "/admin/v2/persistent/pulsar/system/u", NULL);
    expect_error(
        sim, "POST", "/admin/v2/namespaces/revokePermissionsOnTopics",
        "[{\"topic\":\"t\",\"role\":\"a\"},{\"topic\":\"pulsar/system/u\",\"role\":\"a\"}]", 400,
        "The namespace should be the same");
    sim_stop(sim);
}

Test(parity, partitioned_stats_add_up_the_clients)
{
    for (int by_name = 0; by_name < 2; by_name++) {
        struct sim *sim = sim_start(by_name ? "aggregatePublisherStatsByProducerName=true"
                                            : "aggregatePublisherStatsByProducerName=false");
        sim_put(sim, TOPIC("t/partitions"), "2");
        const char *partitions[] = {"t-partition-0", "t-partition-1"};
        for (size_t i = 0; i < LENGTH(partitions); i++) {
            sim_producer(sim, partitions[i]);
            for (int twin = 0; twin < 2; twin++)
                sim_consumer(sim, partitions[i], "s", "c", SUBSCRIPTION_SHARED, .permits = 5);
        }
        const json_t *publishers = clients(sim, "publishers");
        expect_int(json_array_size(publishers), 1 + by_name);
        expect_int(json_text_at(json_array_get(publishers, 0), "producerName") != NULL, by_name);
        const json_t *consumers = clients(sim, "consumers");
        expect_int(json_array_size(consumers), 2);
        expect_text(json_text_at(json_array_get(consumers, 1), "consumerName"), "c");
        expect_int(json_int_at(json_array_get(consumers, 1), "availablePermits"), 10);
        sim_stop(sim);
    }
}

Test(parity, stats_say_when_a_figure_has_no_value)
{
    struct sim *sim = sim_start();
    sim_publish(sim, "t", "m");
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    expect_int(sim_number(sim, TOPIC("t/stats?subscriptionBacklogSize=false"),
                          "subscriptions.s.backlogSize"),
               -1);
    expect_int(sim_number(sim, TOPIC("t/stats?getEarliestTimeInBacklog=true"),
                          "subscriptions.s.earliestMsgPublishTimeInBacklog"),
               -1);
    expect_error(sim, "POST", TOPIC("t/subscription/s/expireMessages/1"), NULL, 409, "no backlog");

    expect_int(sim_admin(sim, "DELETE", TOPIC("t/truncate"), NULL), 204);
    expect_int(sim_number(sim, TOPIC("t/stats"), "lastPublishTimeStamp"), 0);
    sim_publish(sim, "t", "m");
    cr_assert(sim_number(sim, TOPIC("t/stats"), "lastPublishTimeStamp") > 0);

    sim_put(sim, TOPIC("t/subscription/a%20b%2F"), NULL);
    expect_int(sim_admin(sim, "GET", TOPIC("t/internalStats"), NULL), 200);
    cr_assert(json_object_get(json_object_get(sim->reply, "cursors"), "a+b%2F"));
    sim_stop(sim);
}

Test(parity, a_position_may_be_a_text_and_an_analysis_may_be_bounded)
{
    struct sim *sim = sim_start("subscriptionBacklogScanMaxEntries=2");
    sim_publish(sim, "t", "a b c");
    sim_put(sim, TOPIC("t/subscription/first"), "\"earliest\"");
    sim_put(sim, TOPIC("t/subscription/last"), "\"latest\"");
    expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.first.msgBacklog"), 3);
    expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.last.msgBacklog"), 0);
    expect_error(sim, "PUT", TOPIC("t/subscription/x"), "\"1:x\"", 400, "Invalid value");

    expect_int(sim_admin(sim, "POST", TOPIC("t/subscription/first/analyzeBacklog"), NULL), 200);
    expect_int(json_int_at(sim->reply, "entries"), 2);
    cr_assert(json_is_true(json_object_get(sim->reply, "aborted")));
    SCRATCH_TEXT(second) = text_format("\"%s\"", json_text_at(sim->reply, "lastMessageId"));
    sim_set(sim, TOPIC("t/subscription/last/resetcursor"), second);
    expect_messages(sim_consumer(sim, "t", "last"), "b c");
    sim_stop(sim);
}

Test(parity, a_schema_in_jacksons_form_needs_its_setting)
{
    struct sim *sim = sim_start();
    expect_int(sim_admin(sim, "POST", SCHEMA, JACKSON("a")), 422);
    sim_stop(sim);

    sim = sim_start("schemaJsonAllowLegacyJacksonFormat=true");
    sim_set(sim, SCHEMA, JACKSON("a"));
    sim_restart(sim);
    expect_error(sim, "POST", SCHEMA, JACKSON("b"), 409, "cannot be read as 'b' (HTTP 409)");
    sim_set(sim, SCHEMA, "{\"type\":\"JSON\",\"schema\":\"\\\"string\\\"\"}");
    expect_int(sim_number(sim, SCHEMA, "version"), 1);
    sim_stop(sim);
}

Test(parity, a_setting_without_effect_has_no_override_to_delete)
{
    struct sim *sim = sim_start();
    expect_int(sim_admin(sim, "DELETE",
                         "/admin/v2/brokers/configuration/dispatcherMinReadBatchSize", NULL),
               200);
    expect_int(sim_admin(sim, "DELETE", "/admin/v2/brokers/configuration/noSuchKey", NULL), 412);
    sim_stop(sim);
}

Test(parity, javas_admin_library_encodes_a_subscription_twice)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t/subscription/c%2Bd"), NULL);
    expect_contains(
        sim_http(
            sim,
            "PUT " TOPIC(
                "t/subscription/a%2Bb%252F") " HTTP/1.1\r\nUser-Agent: Pulsar-Java-v4.2.4\r\n\r\n"),
        " 204 ");
    expect_json(sim, TOPIC("t/subscriptions"), "[\"a b/\",\"c+d\"]");
    sim_stop(sim);
}

Test(parity, system_topics_are_outside_the_limit_of_a_namespace)
{
    struct sim *sim = sim_start("maxTopicsPerNamespace=1");
    sim_put(sim, TOPIC("__change_events/partitions"), "2");
    sim_put(sim, TOPIC("t"), NULL);
    expect_int(sim_admin(sim, "PUT", TOPIC("u"), NULL), 412);
    sim_stop(sim);
}

Test(parity, it_is_the_producer_of_a_stray_partition_that_is_refused)
{
    struct sim *sim = sim_start();
    expect_int(sim_number(sim, TOPIC("t-partition-0/partitions?checkAllowAutoCreation=true"),
                          "partitions"),
               0);
    cr_assert(!peer_produce(sim_connect(sim), "t-partition-0"));
    sim_stop(sim);
}

Test(parity, partitions_that_are_not_there_and_properties_that_never_were)
{
    struct sim *sim = sim_start();
    expect_error(sim, "POST", "/admin/v2/persistent/public/none/t/partitions", "2", 409,
                 "is not the partitioned topic");
    sim_put(sim, TOPIC("t/partitions"), "2");
    expect_int(sim_admin(sim, "DELETE", TOPIC("t/properties?key=a"), NULL), 204);
    expect_int(sim_admin(sim, "GET", TOPIC("t/properties"), NULL), 200);
    cr_assert(!json_is_object(sim->reply));
    sim_stop(sim);
}
