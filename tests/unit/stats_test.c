/* Merging and rendering stats by their tables. */
#include "tests/support/world.h"

#include "broker/stats/stats.h"

/* Takes the reference to `json`. */
static void expect_members(json_t *json, const char *literal)
{
    json_t *expected = json_of_literal(literal);
    const char *key;
    json_t *value;
    json_object_foreach(expected, key, value)
        cr_assert(json_equal(json_object_get(json, key) ?: json_null(), value), "%s in %s", key,
                  json_to_text(json));
    json_decref(expected);
    json_decref(json);
}

Test(stats, of_partitions_add_up_only_where_that_has_a_meaning)
{
    const struct topic_stats parts[] = {
        {.load = {.messages_in = 1, .quota_bytes = -1, .rate_in = 0.5},
         .average_size = {1, 10},
         .oldest_age_s = -1,
         .created_ms = 7,
         .offloaded_ledger_id = 9,
         .deduplication = "Enabled",
         .epoch = -1},
        {.load = {.messages_in = 3, .quota_bytes = -1, .rate_in = 1},
         .average_size = {3, 90},
         .oldest_age_s = 3,
         .oldest_subscription = "b",
         .backlog_since_ms = 8,
         .created_ms = 5,
         .offloaded_ledger_id = 4,
         .has_had_chunks = true,
         .has_epoch = true,
         .epoch = 2},
        {.load.quota_bytes = -1,
         .oldest_age_s = 1,
         .oldest_subscription = "c",
         .created_ms = 6,
         .has_epoch = true,
         .epoch = 2},
    };
    struct topic_stats sum = {0};
    for (size_t i = 0; i < LENGTH(parts); i++)
        stats_merge(topic_stats_figures(), &sum, &parts[i]);
    expect_members(stats_to_json(topic_stats_figures(), &sum),
                   "{\"msgInCounter\":4,\"msgRateIn\":1.5,\"averageMsgSize\":25.0,"
                   "\"backlogQuotaLimitSize\":-1,\"oldestBacklogMessageAgeSeconds\":3,"
                   "\"oldestBacklogMessageSubscriptionName\":\"b\",\"topicEpoch\":2,"
                   "\"earliestMsgPublishTimeInBacklogs\":8,\"topicCreationTimeStamp\":5,"
                   "\"lastOffloadLedgerId\":9,\"msgChunkPublished\":true,"
                   "\"deduplicationStatus\":null,\"msgDropRate\":null}");
    expect_members(stats_to_json(topic_stats_figures(), &parts[0]), "{\"topicEpoch\":null}");
    stats_free(topic_stats_figures(), &sum);
}

Test(stats, a_sum_of_subscriptions_outlives_its_parts)
{
    struct subscription_stats sum = {0};
    expect_members(stats_to_json(subscription_stats_figures(), &sum), "{\"type\":\"None\"}");
    for (int i = 0; i < 2; i++) {
        char *type = i > 0 ? text_copy("Shared") : NULL;
        struct subscription_stats part = {
            .type = type, .durable = true, .properties = json_pack("{ss}", i ? "b" : "a", "x")};
        stats_merge(subscription_stats_figures(), &sum, &part);
        json_decref(part.properties);
        free(type);
    }
    expect_members(stats_to_json(subscription_stats_figures(), &sum),
                   "{\"type\":\"Shared\",\"isDurable\":true,\"durable\":true,"
                   "\"subscriptionProperties\":{\"a\":\"x\",\"b\":\"x\"}}");
    stats_free(subscription_stats_figures(), &sum);
}

Test(stats, of_replication_merge_by_cluster_and_are_connected_only_if_all_are)
{
    struct replication_stats each[] = {
        {.cluster = "west", .connected = true, .backlog = 1, .delay_s = 2},
        {.cluster = "north", .connected = true},
        {.cluster = "west", .backlog = 4, .delay_s = 2},
    };
    struct replication_list parts = {0}, sums = {0};
    vec_append(&parts.clusters, each, LENGTH(each));
    replication_list_merge(&sums, parts);
    expect_int(sums.clusters.count, 2);
    cr_assert(replication_list_find(&sums, "north")->connected);
    expect_members(
        stats_to_json(replication_stats_figures(), replication_list_find(&sums, "west")),
        "{\"connected\":false,\"replicationBacklog\":5,\"replicationDelayInSeconds\":2}");
    replication_list_free(&sums);
}
