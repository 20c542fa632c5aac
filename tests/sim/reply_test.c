/* Details of admin replies, as a running Pulsar gives them. */
#include "tests/support/sim.h"

#define ANALYZE TOPIC("t/subscription/s/analyzeBacklog")
#define FOLDER \
    "\"managedLedgerOffloadDriver\":\"filesystem\",\"fileSystemURI\":\"file:///dev/null/none\""

static void expect_reply(struct sim *sim, const char *method, const char *path, const char *body,
                         int status)
{
    cr_assert(sim_admin(sim, method, path, body) == status && !sim->reply, "%s: %s", path,
              sim->http_input.items);
}

Test(reply, without_a_body_has_pulsars_status)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t"), NULL);
    expect_reply(sim, "GET", NAMESPACE "/retention", NULL, 200);
    expect_reply(sim, "GET", NAMESPACE "/property/none", NULL, 200);
    expect_reply(sim, "GET", NAMESPACE "/allowedTopicPropertyKeysForMetrics", NULL, 200);
    expect_reply(sim, "GET", TOPIC("t/retention"), NULL, 200);
    expect_reply(sim, "GET", TOPIC("t/maxMessageSize"), NULL, 204);
    expect_reply(sim, "POST", NAMESPACE "/replication", "[\"standalone\"]", 200);
    expect_reply(sim, "POST", TOPIC("t/trim"), NULL, 200);
    expect_reply(sim, "DELETE", "/admin/v2/clusters/standalone/namespaceIsolationPolicies/none",
                 NULL, 204);
    expect_int(sim_admin(sim, "POST", TOPIC("t/createMissedPartitions"), NULL), 404);
    expect_int(sim_admin(sim, "POST", TOPIC("t/replication"), "[\"nowhere\"]"), 412);
    sim_stop(sim);
}

Test(reply, fills_in_pulsars_defaults)
{
    struct sim *sim = sim_start();
    sim_publish(sim, "t", "a");
    sim_set(sim, NAMESPACE "/dispatchRate", "{\"dispatchThrottlingRateInMsg\":5}");
    expect_int(sim_number(sim, NAMESPACE "/dispatchRate", "dispatchThrottlingRateInByte"), 0);
    expect_int(sim_number(sim, TOPIC("t/messageid/1"), "batchIndex"), -1);
    expect_json(sim, TOPIC("t/subscriptionTypesEnabled"), "[]");
    sim_admin(sim, "GET", NAMESPACE, NULL);
    cr_assert(json_is_true(json_object_get(sim->reply, "is_allow_auto_update_schema")));
    sim_stop(sim);
}

Test(reply, offload_thresholds_are_fields_of_the_offload_policies)
{
    struct sim *sim = sim_start();
    sim_put(sim, NAMESPACE "/offloadThreshold", "100");
    expect_json(sim, NAMESPACE "/offloadPolicies",
                "{\"managedLedgerOffloadThresholdInBytes\":100}");

    sim_set(sim, NAMESPACE "/offloadPolicies",
            "{" FOLDER ",\"managedLedgerOffloadDeletionLagInMillis\":7}");
    expect_json(sim, NAMESPACE "/offloadThreshold", "-1");
    expect_json(sim, NAMESPACE "/offloadDeletionLagMs", "7");
    expect_reply(sim, "DELETE", NAMESPACE "/offloadDeletionLagMs", NULL, 204);
    sim_put(sim, NAMESPACE "/offloadThresholdInSeconds", "60");
    sim_crash_and_restart(sim);
    expect_json(sim, NAMESPACE "/offloadPolicies",
                "{" FOLDER ",\"managedLedgerOffloadThresholdInSeconds\":60}");

    sim_put(sim, TOPIC("t"), NULL);
    sim_set(sim, TOPIC("t/offloadPolicies"), "{\"managedLedgerOffloadThresholdInSeconds\":5}");
    expect_json(sim, TOPIC("t/offloadPolicies?applied=true"),
                "{" FOLDER ",\"managedLedgerOffloadThresholdInSeconds\":5}");

    expect_reply(sim, "DELETE", NAMESPACE "/removeOffloadPolicies", NULL, 204);
    expect_json(sim, NAMESPACE "/offloadThresholdInSeconds", "-1");
    sim_stop(sim);
}

Test(reply, metrics_count_what_is_offloaded)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t"), NULL);
    topic_offload_status(sim_topic(sim, "t"))->bytes = 1234;
    topic_offload_status(sim_topic(sim, "t"))->errors = 2;
    const char *text = sim_http(sim, "GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n");
#define LABELS                                                                                  \
    "{cluster=\"standalone\",namespace=\"public/default\",topic=\"persistent://public/default/" \
    "t\"}"
    expect_contains(text, "pulsar_storage_offloaded_size" LABELS " 1234\n");
    expect_contains(text, "geminga_offload_errors_total" LABELS " 2\n");
    sim_stop(sim);
}

static void expect_verdicts(struct sim *sim, const char *verdict, int64_t entries, int64_t messages)
{
    expect_int(json_int_at(sim->reply, text_short("filter%sEntries", verdict).text), entries);
    expect_int(json_int_at(sim->reply, text_short("filter%sMessages", verdict).text), messages);
}

/* Nothing of it is left in memory. */
static struct sim *start_with_filtered_backlog(void)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t/subscription/s"),
            "{\"ledgerId\":-1,\"entryId\":-1,\"properties\":{\"filter.color\":\"red\"}}");
    sim_set(sim, NAMESPACE "/entryFilters", "{\"entryFilterNames\":\"property-match\"}");
    struct peer *producer = sim_producer(sim, "t");
    peer_send(producer, "a", .color = "blue", .size = 2 * MIB);
    peer_send(producer, "b", .color = "red");
    peer_send(producer, "", .members = "blue red green red");
    sim_settle(sim);
    sim_restart(sim);
    return sim;
}

Test(analysis, runs_the_filters_and_changes_nothing)
{
    struct sim *sim = start_with_filtered_backlog();
    sim_set(sim, ANALYZE, NULL);
    expect_int(json_int_at(sim->reply, "messages"), 6);
    expect_verdicts(sim, "Accepted", 2, 3);
    expect_verdicts(sim, "Rejected", 1, 3);
    expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.s.msgBacklog"), 3);
    expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.s.filterRejectedMsgCount"), 0);
    sim_stop(sim);
}

Test(analysis, rejects_what_was_aborted)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    struct peer *producer = sim_producer(sim, "t");
    peer_publish(producer, "kept");
    uint64_t txn = peer_begin(producer, 0);
    peer_publish(producer, "x y");
    cr_assert(peer_end(producer, txn, TXN_ACTION__ABORT));
    sim_set(sim, ANALYZE, NULL);
    expect_verdicts(sim, "Accepted", 1, 1);
    expect_verdicts(sim, "Rejected", 2, 2);
    sim_stop(sim);
}

Test(reply, the_brokers_list_of_topics_has_their_counts_and_cursors)
{
    struct sim *sim = sim_start();
    struct peer *consumer = sim_consumer(sim, "t", "s");
    sim_publish(sim, "t", "a b c");
    peer_ack(consumer, peer_id(consumer, 1));
    expect_int(sim_admin(sim, "GET", "/admin/v2/broker-stats/topics", NULL), 200);
    SCRATCH_TEXT(text) = json_to_text(sim->reply);
    expect_contains(text, "\"msgInCount\":3,");
    expect_contains(text, "\"msgOutCount\":3,");
    expect_contains(text, "\"totalNonContiguousDeletedMessagesRange\":1,");
    sim_stop(sim);
}
