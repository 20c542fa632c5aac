/* What is accepted takes effect, and the rest is refused with the reason. */
#include "tests/support/sim.h"

#define CONFIGURATION "/admin/v2/brokers/configuration/"
#define SCRAPE "GET /metrics HTTP/1.1\r\n\r\n"

static void expect_refusal(struct sim *sim, const char *method, const char *path, const char *body,
                           const char *reason)
{
    int status = sim_admin(sim, method, path, body);
    cr_assert(status == 412, "%s %s: %d", path, body ?: "", status);
    expect_contains(sim_reason(sim), reason);
}

Test(effect, dynamic_configuration_refuses_what_it_would_ignore)
{
    static const char *const cases[][2] = {
        {CONFIGURATION "allowAutoTopicCreation/banana", "must be true or false"},
        {CONFIGURATION "allowAutoTopicCreation/%22false%22", "quotes"},
        {CONFIGURATION "maxTenants/banana", "whole number"},
        {CONFIGURATION "superUserRoles/'admin'", "quotes"},
        {CONFIGURATION "superUserRoles/%FF", "not UTF-8"},
        {CONFIGURATION "dispatcherMaxReadBatchSize/5", "no effect"},
        {CONFIGURATION "authenticationEnabled/true", "non-dynamic"},
    };
    struct sim *sim = sim_start();
    for (size_t i = 0; i < LENGTH(cases); i++)
        expect_refusal(sim, "POST", cases[i][0], NULL, cases[i][1]);
    expect_json(sim, CONFIGURATION "values", "{}");
    sim_stop(sim);
}

Test(effect, an_override_of_an_earlier_version_can_be_deleted)
{
    struct sim *sim = sim_start();
    expect_int(catalog_put(&sim->broker->live_settings.overrides, "preferLaterVersions",
                           json_string("true"), &(struct error){0}),
               OK);
    sim_restart(sim);
    expect_int(sim_admin(sim, "DELETE", CONFIGURATION "preferLaterVersions", NULL), 200);
    expect_json(sim, CONFIGURATION "values", "{}");
    sim_stop(sim);
}

Test(effect, a_policy_that_could_not_work_is_refused)
{
    static const char *const cases[][3] = {
        {"backlogQuota", "{\"limitSize\":-3221225472,\"policy\":\"producer_exception\"}", "-1 (no"},
        {"backlogQuota?backlogQuotaType=message_age",
         "{\"limitTime\":-60,\"policy\":\"producer_exception\"}", "limitTime must be -1"},
        {"dispatchRate", "{\"dispatchThrottlingRateInMsg\":-100}", "not -100"},
        {"publishRate", "{\"publishThrottlingRateInByte\":-2}", "not -2"},
        {"subscribeRate", "{\"subscribeThrottlingRatePerConsumer\":-2}", "not -2"},
        {"offloadPolicies", "{\"managedLedgerOffloadMaxThreads\":-5}", "not -5"},
        {"offloadPolicies",
         "{\"managedLedgerOffloadDriver\":\"azureblob\",\"managedLedgerOffloadBucket\":\"b\"}",
         "aws-s3 or filesystem, not 'azureblob'"},
        {"offloadPolicies", "{\"s3ManagedLedgerOffloadRole\":\"arn\"}", "no role is assumed"},
        {"offloadPolicies", "{\"s3ManagedLedgerOffloadCredentialSecret\":\"s\"}", "go together"},
        {"offloadPolicies", "{\"managedLedgerOffloadServiceEndpoint\":\"ftp://s3\"}", "http://"},
        {"offloadPolicies", "{\"fileSystemURI\":\"hdfs://name:9000\"}", "absolute path"},
    };
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t"), NULL);
    for (size_t i = 0; i < LENGTH(cases); i++)
        for (int on_topic = 0; on_topic < 2; on_topic++) {
            char *path = text_format("%s/%s", on_topic ? TOPIC("t") : NAMESPACE, cases[i][0]);
            expect_refusal(sim, "POST", path, cases[i][1], cases[i][2]);
            free(path);
        }
    sim_put(sim, NAMESPACE "/offloadThreshold", "-2");
    expect_int(sim_number(sim, NAMESPACE, "offload_threshold"), -2);
    sim_set(sim, NAMESPACE "/offloadPolicies",
            "{\"managedLedgerOffloadDriver\":\"filesystem\",\"fileSystemURI\":\"/nowhere\"}");
    static const char *const parts[] = {NAMESPACE "/offloadThreshold",
                                        NAMESPACE "/offloadThresholdInSeconds",
                                        NAMESPACE "/offloadDeletionLagMs"};
    for (size_t i = 0; i < LENGTH(parts); i++)
        sim_put(sim, parts[i], "-2");
    expect_int(sim_admin(sim, "GET", NAMESPACE "/offloadPolicies", NULL), 200);
    SCRATCH_TEXT(read) = json_to_text(sim->reply);
    sim_set(sim, NAMESPACE "/offloadPolicies", read);
    sim_set(sim, TOPIC("t/offloadPolicies"), read);
    expect_json(sim, NAMESPACE "/offloadThreshold", "-2");
    sim_put(sim, NAMESPACE "/offloadThreshold", "-1");
    sim_set(sim, NAMESPACE "/backlogQuota", "{\"limitSize\":-1,\"policy\":\"producer_exception\"}");
    sim_stop(sim);
}

Test(effect, a_huge_number_in_a_field_that_nobody_reads_spoils_no_request)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/retention",
            "{\"x\":[9223372036854775808,-99999999999999999999999999999999999999,1e3,\"\\\"\"],"
            "\"retentionTimeInMinutes\":5,\"retentionSizeInMB\":-1}");
    expect_int(sim_number(sim, NAMESPACE "/retention", "retentionTimeInMinutes"), 5);
    expect_int(sim_admin(sim, "PUT", NAMESPACE "/compactionThreshold", "9223372036854775808"), 400);
    sim_stop(sim);
}

Test(effect, metrics_can_be_sums_for_each_namespace)
{
    struct sim *sim = sim_start("exposeTopicLevelMetricsInPrometheus=false");
    sim_put(sim, TOPIC("a/subscription/s"), NULL);
    sim_put(sim, TOPIC("b/subscription/s"), NULL);
    sim_publish(sim, "a", "1 2");
    sim_publish(sim, "b", "3");
    const char *text = sim_http(sim, SCRAPE);
    expect_contains(text,
                    "pulsar_msg_backlog{cluster=\"standalone\",namespace=\"public/default\"} 3");
    cr_assert(!strstr(text, "topic=") && !strstr(text, "subscription="));
    sim_stop(sim);
}

Test(effect, a_partition_can_be_a_label_of_its_own)
{
    struct sim *sim = sim_start("splitTopicAndPartitionLabelInPrometheus=true");
    sim_put(sim, TOPIC("p/partitions"), "2");
    sim_put(sim, TOPIC("t"), NULL);
    const char *text = sim_http(sim, SCRAPE);
    expect_contains(text, "topic=\"persistent://public/default/p\",partition=\"1\"}");
    expect_contains(text, "topic=\"persistent://public/default/t\",partition=\"-1\"}");
    sim_stop(sim);
}

Test(effect, requests_beyond_the_http_limits_are_refused)
{
    struct sim *sim = sim_start("httpRequestsLimitEnabled=true", "httpRequestsMaxPerSecond=4",
                                "httpMaxRequestSize=3");
    for (int second = 0; second < 2; second++) {
        sim_advance(sim, SECONDS(5));
        for (int i = 0; i < 8; i++)
            expect_int(sim_admin(sim, "GET", "/admin/v2/clusters", NULL), i < 4 ? 200 : 429);
    }
    sim_advance(sim, SECONDS(1));
    expect_int(sim_admin(sim, "POST", NAMESPACE "/messageTTL", "1000"), 413);
    expect_int(sim_admin(sim, "POST", NAMESPACE "/messageTTL", "100"), 204);
    sim_stop(sim);
}

Test(effect, what_one_node_cannot_do_for_a_cluster_or_a_broker_is_refused)
{
    struct sim *sim = sim_start();
    const char *west = "/admin/v2/clusters/west";
    expect_refusal(sim, "PUT", west, "{\"brokerClientTlsTrustStore\":\"a.jks\"}", "key stores");
    expect_refusal(sim, "PUT", west, "{\"brokerClientSslFactoryPlugin\":\"a.B\"}", "no Java");
    sim_put(sim, west, "{}");
    sim_set(sim, "/admin/v2/tenants/public", "{\"allowedClusters\":[\"standalone\",\"west\"]}");
    sim_set(sim, NAMESPACE "/replication", "[\"standalone\",\"west\"]");
    sim_put(sim, TOPIC("t"), NULL);
    expect_refusal(sim, "POST", TOPIC("t/maxProducers?isGlobal=true"), "1", "not copied");
    expect_int(sim_admin(sim, "GET", "/admin/v2/brokers/health?brokerId=other:1", NULL), 404);
    expect_int(sim_admin(sim, "PUT",
                         NAMESPACE "/0x00000000_0x40000000/unload?destinationBroker=other:1", NULL),
               404);
    sim_stop(sim);
}

Test(effect, a_subscription_can_be_created_as_a_replicated_one)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t/subscription/s?replicated=true"), NULL);
    sim_restart(sim);
    expect_json(sim, TOPIC("t/subscription/s/replicatedSubscriptionStatus"),
                "{\"persistent://public/default/t\":true}");
    sim_stop(sim);
}
