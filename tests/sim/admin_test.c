#include "tests/support/sim.h"

#include "admin/http/http.h"
#include "base/platform/platform.h"

#define TENANT "{\"allowedClusters\":[\"standalone\"]}"

Test(admin, a_new_broker_has_what_standalone_has)
{
    struct sim *sim = sim_start();
    expect_contains(sim_http(sim, "GET /admin/v2/clusters HTTP/1.1\r\n\r\n"),
                    "\r\n\r\n[\"standalone\"]");
    expect_contains(sim_http(sim, "GET /admin/v2/brokers/health HTTP/1.1\r\n\r\n"), "\r\n\r\nok");
    expect_json(sim, "/admin/v2/tenants", "[\"public\",\"pulsar\"]");
    expect_json(sim, "/admin/v2/namespaces/public", "[\"public/default\"]");
    sim_stop(sim);
}

Test(admin, each_mistake_has_pulsars_status_and_names_its_cause)
{
    static const struct {
        const char *method, *path, *body;
        int status;
        const char *reason;
    } cases[] = {
        {"GET", "/nowhere", NULL, 404, "No such route"},
        {"GET", "/admin/v2/elsewhere/public/default", NULL, 404, "No such route"},
        {"PATCH", "/admin/v2/tenants/public", NULL, 405, "PATCH"},
        {"GET", "/admin/v2/clusters/none", NULL, 404, "Cluster does not exist"},
        {"PUT", "/admin/v2/clusters/standalone", "{}", 409, "Cluster already exists"},
        {"PUT", "/admin/v2/clusters/c", "{\"serviceUrl\":\"ftp://x\"}", 400, "serviceUrl"},
        {"DELETE", "/admin/v2/clusters/standalone", NULL, 412, "Cluster not empty"},
        {"PUT", "/admin/v2/tenants/public", TENANT, 409, "Tenant already exist"},
        {"PUT", "/admin/v2/tenants/a%20b", TENANT, 412, "Tenant name is not valid"},
        {"PUT", "/admin/v2/tenants/x", "{}", 412, "Clusters cannot be null"},
        {"PUT", "/admin/v2/tenants/x", "{\"allowedClusters\":[]}", 412, "Clusters cannot be empty"},
        {"PUT", "/admin/v2/tenants/x",
         "{\"allowedClusters\":[\"standalone\"],\"adminRoles\":[\"a \"]}", 412, "whitespace"},
        {"GET", "/admin/v2/clusters/none/failureDomains/d", NULL, 412,
         "Cluster none does not exist."},
        {"PUT", "/admin/v2/tenants/x", "{\"allowedClusters\":[\"y\"]}", 412,
         "Clusters do not exist"},
        {"PUT", "/admin/v2/tenants/x", "{\"allowedClusters\":[1]}", 400, "allowedClusters"},
        {"PUT", "/admin/v2/tenants/x", "{\"allowed", 400, "not valid JSON"},
        {"DELETE", "/admin/v2/tenants/public", NULL, 409, "still has active namespaces"},
        {"DELETE", "/admin/v2/tenants/public?force=true", NULL, 405, "forceDeleteTenantAllowed"},
        {"PUT", "/admin/v2/namespaces/none/x", NULL, 404, "Tenant does not exist"},
        {"PUT", "/admin/v2/namespaces/public/a*b", NULL, 412, "Namespace name is not valid"},
        {"PUT", NAMESPACE, NULL, 409, "Namespace already exists"},
        {"DELETE", NAMESPACE, NULL, 409, "non empty namespace"},
        {"DELETE", NAMESPACE "?force=perhaps", NULL, 400, "force must be true or false"},
        {"GET", "/admin/v2/namespaces/public/none/retention", NULL, 404,
         "Namespace does not exist"},
        {"POST", NAMESPACE "/messageTTL", "-1", 412, "message TTL must >= 0"},
        {"POST", TOPIC("plain/maxConsumers"), "-2", 412, "maxConsumers must be 0 or more"},
        {"POST", NAMESPACE "/messageTTL", "\"soon\"", 400, "whole number"},
        {"POST", NAMESPACE "/messageTTL", "99999999999", 400, "or less"},
        {"POST", NAMESPACE "/messageTTL", NULL, 400, "needs a value"},
        {"POST", NAMESPACE "/retention", "{\"retentionTimeInMinutes\":5}", 400,
         "Invalid retention"},
        {"POST", NAMESPACE "/retention", "{\"time\":60}", 400, "needs the field retentionTime"},
        {"POST", NAMESPACE "/backlogQuota", "{\"limitTime\":1,\"policy\":\"producer_exception\"}",
         400, "limitSize"},
        {"PUT", "/admin/v2/clusters/c",
         "[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[[]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]]", 400, "nested"},
        {"POST", NAMESPACE "/retention", "[]", 400, "JSON object"},
        {"POST", NAMESPACE "/backlogQuota", "{\"limitSize\":1}", 400, "policy cannot be null"},
        {"POST", NAMESPACE "/backlogQuota", "{\"policy\":\"x\"}", 400, "producer_exception"},
        {"POST", NAMESPACE "/backlogQuota?backlogQuotaType=x", "{}", 400, "message_age"},
        {"POST", NAMESPACE "/dispatchRate", "{\"dispatchThrottlingRateInMsg\":1.5}", 400, "InMsg"},
        {"PUT", "/admin/v2/persistent/public/none/t", NULL, 404, "Namespace not found"},
        {"PUT", TOPIC("a%2Fb"), NULL, 412, "Topic name is not valid"},
        {"PUT", TOPIC("%FF"), NULL, 412, "UTF-8"},
        {"PUT", TOPIC("a%00"), NULL, 400, "percent escape"},
        {"PUT", TOPIC("plain"), NULL, 409, "This topic already exists"},
        {"PUT", TOPIC("parts"), NULL, 409, "This topic already exists"},
        {"PUT", TOPIC("plain/partitions"), "2", 409, "This topic already exists"},
        {"PUT", TOPIC("parts-partition-2"), NULL, 412, "has no such partition"},
        {"PUT", TOPIC("t__transaction_pending_ack"), NULL, 400, "system topic format"},
        {"PUT", TOPIC("x/partitions"), NULL, 400, "cannot be empty"},
        {"POST", TOPIC("none/partitions"), "3", 409, "none is not the partitioned topic."},
        {"GET", TOPIC("parts/lastMessageId"), NULL, 404, "name one partition"},
        {"GET", TOPIC("parts-partition-2/stats"), NULL, 404,
         "Topic partitions were not yet created"},
        {"GET", TOPIC("plain-partition-0/stats"), NULL, 404, "has zero partitions"},
        {"POST", "/admin/v2/non-persistent/public/default/t/terminate", NULL, 406,
         "persistent topic name"},
        {"PUT", TOPIC("x/partitions"), "0", 406, "more than 0"},
        {"PUT", TOPIC("x-partition-y/partitions"), "1", 412, "-partition-"},
        {"POST", TOPIC("parts/partitions"), "1", 422,
         "Desired partitions 1 can't be less than the current partitions 2."},
        {"POST", TOPIC("plain/partitions"), "3", 409, "not the partitioned topic"},
        {"DELETE", TOPIC("parts"), NULL, 409, "partitioned topic"},
        {"DELETE", TOPIC("plain"), NULL, 412,
         "1 client connected Including 1 consumers, 0 producers"},
        {"GET", TOPIC("none/stats"), NULL, 404, "persistent://public/default/none not found"},
        {"GET", TOPIC("none/partitions"), NULL, 404, "not found"},
        {"GET", TOPIC("none/retention"), NULL, 404, "not found"},
        {"GET", TOPIC("parts-partition-0/retention"), NULL, 412, "one partition"},
        {"POST", TOPIC("plain/messageTTL"), "5", 400, "?messageTTL="},
        {"PUT", TOPIC("plain/subscription/s"), NULL, 409, "Subscription already exists"},
        {"DELETE", TOPIC("plain/subscription/s"), NULL, 412, "active connected consumers"},
        {"DELETE", TOPIC("plain/subscription/x"), NULL, 404, "Subscription x not found"},
    };
    struct sim *sim = sim_start();
    sim_consumer(sim, "plain", "s");
    sim_put(sim, TOPIC("parts/partitions"), "2");
    int64_t commits = store_barrier(sim->broker->store);
    for (size_t i = 0; i < LENGTH(cases); i++) {
        int status = sim_admin(sim, cases[i].method, cases[i].path, cases[i].body);
        cr_expect(status == cases[i].status && strstr(sim_reason(sim), cases[i].reason),
                  "%s %s: %s", cases[i].method, cases[i].path, sim->http_input.items);
    }
    expect_int(store_barrier(sim->broker->store), commits);
    sim_stop(sim);
}

Test(admin, a_tenant_keeps_the_clusters_that_its_namespaces_use)
{
    struct sim *sim = sim_start();
    sim_put(sim, "/admin/v2/clusters/west", "{}");
    expect_int(
        sim_admin(sim, "POST", "/admin/v2/tenants/public", "{\"allowedClusters\":[\"west\"]}"),
        412);
    expect_contains(sim_reason(sim), "Cannot remove cluster standalone from tenant public");
    sim_set(sim, "/admin/v2/tenants/public", "{\"allowedClusters\":[\"west\",\"standalone\"]}");
    sim_set(sim, "/admin/v2/tenants/public", TENANT);
    sim_stop(sim);
}

Test(admin, an_anti_affinity_group_is_the_body_as_it_was_sent)
{
    struct sim *sim = sim_start();
    sim_set(sim, NAMESPACE "/antiAffinity", "\"g\"");
    expect_contains(sim_http(sim, "GET " NAMESPACE "/antiAffinity HTTP/1.1\r\n\r\n"),
                    "\r\n\r\n\"g\"");
    expect_int(sim_admin(sim, "POST", NAMESPACE "/antiAffinity", NULL), 412);
    sim_stop(sim);
}

Test(admin, a_policy_is_read_at_its_own_level_or_as_applied)
{
    struct sim *sim = sim_start("ttlDurationDefaultInSeconds=1000");
    sim_put(sim, TOPIC("t/partitions"), "2");
    expect_json(sim, NAMESPACE "/messageTTL", "");
    expect_json(sim, TOPIC("t/messageTTL?applied=true"), "1000");
    sim_set(sim, NAMESPACE "/messageTTL", "100");
    expect_json(sim, TOPIC("t/messageTTL"), "");
    expect_json(sim, TOPIC("t/messageTTL?applied=true"), "100");
    sim_set(sim, TOPIC("t/messageTTL?messageTTL=10&isGlobal=true"), NULL);
    expect_json(sim, TOPIC("t/messageTTL?applied=true"), "10");
    sim_set(sim, TOPIC("t/messageTTL?messageTTL=1"), NULL);

    sim_crash_and_restart(sim);
    sim_set(sim, TOPIC("t/partitions"), "3");
    expect_int(topic_policies(sim_topic(sim, "t-partition-2"))->message_ttl_s, 1);
    expect_json(sim, TOPIC("t/messageTTL?isGlobal=true"), "10");
    expect_int(sim_number(sim, NAMESPACE, "message_ttl_in_seconds"), 100);
    sim_stop(sim);
}

Test(admin, the_two_quotas_share_a_route_and_must_fit_the_retention)
{
    struct sim *sim = sim_start();
    expect_json(sim, NAMESPACE "/backlogQuotaMap", "{}");
    sim_set(sim, NAMESPACE "/backlogQuota",
            "{\"limit\":\"2097152\",\"policy\":\"producer_exception\"}");
    sim_set(sim, NAMESPACE "/backlogQuota?backlogQuotaType=message_age",
            "{\"limitTime\":5,\"policy\":\"producer_request_hold\"}");
    expect_int(sim_number(sim, NAMESPACE "/backlogQuotaMap", "destination_storage.limitSize"),
               2 * MIB);
    expect_int(sim_number(sim, NAMESPACE, "backlog_quota_map.message_age.limitTime"), 5);

    expect_int(sim_admin(sim, "POST", NAMESPACE "/retention",
                         "{\"retentionTimeInMinutes\":-1,\"retentionSizeInMB\":2}"),
               412);
    expect_json(sim, NAMESPACE "/retention", "");
    sim_set(sim, NAMESPACE "/retention", "{\"retentionTimeInMinutes\":-1,\"retentionSizeInMB\":3}");
    sim_put(sim, TOPIC("t"), NULL);
    expect_int(sim_admin(sim, "POST", TOPIC("t/backlogQuota"),
                         "{\"limitSize\":3145728,\"policy\":\"producer_exception\"}"),
               412);
    expect_json(sim, TOPIC("t/backlogQuotaMap"), "{}");
    sim_stop(sim);
}

Test(admin, oversized_properties_are_refused)
{
    struct sim *sim = sim_start();
    char *properties = text_format("{\"a\":\"%40000s\"}", "");
    expect_int(sim_admin(sim, "PUT", TOPIC("t"), properties), 413);
    expect_contains(sim_reason(sim), "properties may take at most");
    free(properties);
    sim_stop(sim);
}

Test(admin, a_namespace_can_be_created_with_policies)
{
    struct sim *sim = sim_start();
    sim_put(sim, "/admin/v2/namespaces/public/n",
            "{\"message_ttl_in_seconds\":7,\"topicDispatchRate\":{\"standalone\":{"
            "\"dispatchThrottlingRateInMsg\":9}}}");
    expect_json(sim, "/admin/v2/namespaces/public/n/messageTTL", "7");
    expect_int(sim_number(sim, "/admin/v2/namespaces/public/n/dispatchRate",
                          "dispatchThrottlingRateInMsg"),
               9);
    sim_stop(sim);
}

Test(admin, forced_deletion_takes_everything_below_for_good)
{
    struct sim *sim = sim_start("forceDeleteTenantAllowed=true");
    struct peer *consumer = sim_consumer(sim, "t", "s");
    sim_publish(sim, "t", "a");
    expect_int(sim_admin(sim, "DELETE", "/admin/v2/tenants/public?force=true", NULL), 204);
    cr_assert(consumer->evicted);
    sim_crash_and_restart(sim);
    expect_json(sim, "/admin/v2/tenants", "[\"pulsar\"]");
    sim_stop(sim);
}

Test(admin, new_partitions_inherit_the_subscriptions)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t/partitions"), "{\"partitions\":1,\"properties\":null}");
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_set(sim, TOPIC("t/partitions"), "2");
    sim_publish(sim, "t-partition-0", "a");
    sim_publish(sim, "t-partition-1", "b c");
    expect_int(sim_number(sim, TOPIC("t/partitioned-stats"), "subscriptions.s.msgBacklog"), 3);
    expect_int(sim_number(sim, TOPIC("t/partitioned-stats"), "backlogQuotaLimitSize"), 10 * GIB);

    expect_int(sim_admin(sim, "DELETE", TOPIC("t-partition-0"), NULL), 204);
    sim_crash_and_restart(sim);
    expect_json(sim, NAMESPACE "/topics", "[\"persistent://public/default/t-partition-1\"]");
    expect_int(sim_number(sim, TOPIC("t/partitions"), "partitions"), 2);
    sim_publish(sim, "t-partition-0", "d");
    expect_int(sim_number(sim, TOPIC("t-partition-0/stats"), "subscriptions.s.msgBacklog"), 1);
    expect_int(sim_admin(sim, "DELETE", TOPIC("t/partitions"), NULL), 204);
    expect_json(sim, TOPIC("partitioned"), "[]");
    sim_stop(sim);
}

Test(admin, cursors_can_be_skipped_and_reset)
{
    struct sim *sim = sim_start();
    struct peer *consumer = sim_consumer(sim, "t", "a b");
    sim_publish(sim, "t", "a b c d e");
    peer_ack(consumer, peer_id(consumer, 1));
    peer_drop(consumer);
    sim_set(sim, TOPIC("t/subscription/a+b/skip/2"), NULL);
    consumer = sim_consumer(sim, "t", "a b");
    expect_messages(consumer, "d e");

    char *target = text_format("{\"ledgerId\":%" PRId64 ",\"entryId\":1,\"excluded\":true}",
                               peer_id(consumer, 0).ledger_id);
    sim_set(sim, TOPIC("t/subscription/a%20b/resetcursor"), target);
    free(target);
    expect_messages(sim_consumer(sim, "t", "a b"), "c d e");
    sim_set(sim, TOPIC("t/subscription/a%20b/resetcursor/0"), NULL);
    expect_messages(sim_consumer(sim, "t", "a b"), "a b c d e");
    sim_stop(sim);
}

Test(admin, internal_stats_show_the_holes)
{
    struct sim *sim = sim_start();
    struct peer *consumer = sim_consumer(sim, "t", "s");
    sim_publish(sim, "t", "a b c d");
    peer_ack(consumer, peer_id(consumer, 1));
    peer_ack(consumer, peer_id(consumer, 2));
    int ledger = (int)sim_number(sim, TOPIC("t/internalStats"), "ledgers.0.ledgerId");
    const json_t *cursor = json_object_get(json_object_get(sim->reply, "cursors"), "s");
    expect_text(json_text_at(cursor, "markDeletePosition"), text_short("%d:-1", ledger).text);
    expect_text(json_text_at(cursor, "individuallyDeletedMessages"),
                text_short("[(%d:0..%d:2]]", ledger, ledger).text);
    expect_text(json_text_at(sim->reply, "lastConfirmedEntry"), text_short("%d:3", ledger).text);
    sim_stop(sim);
}

Test(http, pipelined_chunked_and_continued_requests_are_answered_in_order)
{
    struct sim *sim = sim_start();
    const char *replies =
        sim_http(sim, "POST " NAMESPACE "/messageTTL HTTP/1.1\r\nExpect: 100-continue\r\n"
                      "Connection: Upgrade\r\nUpgrade: h2c\r\n"
                      "Transfer-Encoding: chunked\r\n\r\n1\r\n4\r\n1\r\n2\r\n0\r\n\r\n"
                      "GET " NAMESPACE "/messageTTL HTTP/1.1\r\nConnection: close\r\n\r\n");
    expect_text(replies,
                "HTTP/1.1 100 Continue\r\n\r\n"
                "HTTP/1.1 204 No Content\r\nConnection: keep-alive\r\n\r\n"
                "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nX-Content-Type-Options: "
                "nosniff\r\nContent-Length: 2\r\n"
                "Connection: close\r\n\r\n42");
    cr_assert(sim->http_closed);
    sim_stop(sim);
}

Test(http, what_is_malformed_or_too_large_is_refused_and_closed)
{
    char *long_head = text_format("GET / HTTP/1.1\r\nX: x%*s\r\n\r\n", (int)HTTP_LARGEST_HEAD, "x");
    const char *cases[][2] = {
        {"\1\2\3", "HTTP/1.1 400"},
        {"GET / HTTP/1.1\r\nA: b\r\n c\r\n\r\n", "folded"},
        {"GET / HTTP/1.1\r\nContent-Length: x\r\n\r\n", "Malformed HTTP"},
        {"PUT / HTTP/1.1\r\nContent-Length: 2000000\r\n\r\n", "HTTP/1.1 413"},
        {long_head, "HTTP/1.1 431"},
    };
    struct sim *sim = sim_start();
    for (size_t i = 0; i < LENGTH(cases); i++) {
        expect_contains(sim_http(sim, cases[i][0]), cases[i][1]);
        cr_assert(sim->http_closed);
    }
    free(long_head);
    sim_stop(sim);
}

Test(load_report, gives_the_bandwidth_only_if_the_speed_is_set)
{
    struct sim *sim = sim_start();
    expect_int(sim_admin(sim, "GET", "/admin/v2/broker-stats/load-report", NULL), 200);
    cr_assert(!json_object_get(sim->reply, "bandwidthIn"));
    sim_stop(sim);
    sim = sim_start("loadBalancerOverrideBrokerNicSpeedGbps=2.5");
    expect_int(sim_admin(sim, "GET", "/admin/v2/broker-stats/load-report", NULL), 200);
    const json_t *limit = json_object_get(json_object_get(sim->reply, "bandwidthOut"), "limit");
    cr_assert(json_is_real(limit));
    expect_int((int64_t)json_real_value(limit), 2500000L * platform_network_cards());
    sim_stop(sim);
}
