/* The metrics that dashboards for Pulsar query, and their values. */
#include "tests/support/sim.h"

#define SCRAPE "GET /metrics HTTP/1.0\r\n\r\n"
#define BROKER "{cluster=\"standalone\"}"
#define IN_DEFAULT "{cluster=\"standalone\",namespace=\"public/default\""
#define ON(topic) IN_DEFAULT ",topic=\"persistent://public/default/" topic "\"}"
#define COORDINATOR "{cluster=\"standalone\",coordinator_id=\"0\"}"

/* Returns the value of a sample, or -1 if there is none. */
static double sample(struct sim *sim, const char *name_and_labels)
{
    SCRATCH_TEXT(start) = text_format("\n%s ", name_and_labels);
    const char *line = strstr(sim_http(sim, SCRAPE), start);
    return line ? strtod(line + strlen(start), NULL) : -1;
}

#define expect_sample(sim, name, expected) \
    cr_expect(sample(sim, name) == (expected), "%s is %g", name, sample(sim, name))

static void expect_names(const char *text, const char *prefix, const char *endings)
{
    for (size_t size; *(endings += strspn(endings, " ")); endings += size) {
        size = strcspn(endings, " ");
        SCRATCH_TEXT(start) = text_format("\npulsar_%s%.*s{", prefix, (int)size, endings);
        cr_expect(strstr(text, start), "No sample starts with %s", start + 1);
    }
}

Test(metrics, have_the_names_that_dashboards_query)
{
    struct sim *sim = sim_start();
    sim_consumer(sim, "t", "s");
    struct peer *producer = sim_producer(sim, "t");
    peer_begin(producer, 0);
    peer_publish(producer, "a");
    const char *text = sim_http(sim, SCRAPE);
    const char *latencies =
        "le_0_5 le_1 le_5 le_10 le_20 le_50 le_100 le_200 le_1000 overflow count sum";
    expect_names(text, "",
                 "topics_count producers_count consumers_count subscriptions_count rate_in "
                 "rate_out throughput_in throughput_out msg_backlog broker_publish_latency");
    expect_names(text, "subscription_", "back_log delayed msg_rate_out msg_throughput_out");
    expect_names(text, "storage_",
                 "size backlog_size backlog_quota_limit offloaded_size write_rate read_rate");
    expect_names(text, "storage_write_latency_", latencies);
    expect_names(text, "storage_ledger_write_latency_", latencies);
    expect_names(text, "entry_size_",
                 "le_128 le_512 le_1_kb le_2_kb le_4_kb le_16_kb le_100_kb le_1_mb le_overflow "
                 "overflow count sum");
    expect_names(text, "txn_",
                 "active_count created_count committed_count aborted_count timeout_count "
                 "append_log_count created_total committed_total aborted_total timeout_total "
                 "append_log_total tb_active_total tb_committed_total tb_aborted_total");
    expect_names(text, "txn_execution_latency_le_",
                 "10 20 50 100 500 1000 5000 15000 30000 60000 300000 1500000 3000000 overflow");
    sim_stop(sim);
}

Test(metrics, count_the_entries_of_the_last_whole_period)
{
    struct sim *sim = sim_start("managedLedgerStatsPeriodSeconds=10");
    sim_consumer(sim, "t", "first");
    sim_consumer(sim, "t", "second");
    sim_put(sim, TOPIC("idle"), NULL);
    struct peer *producer = sim_producer(sim, "t");
    peer_publish(producer, "a b c");
    peer_send(producer, "a batch is one entry", .size = 3000, .messages = 5);
    peer_send(producer, "large", .size = 2 * MIB);
    sim_settle(sim);
    expect_sample(sim, "pulsar_entry_size_count" ON("t"), 0);

    sim_advance(sim, SECONDS(10));
    sim_publish(sim, "t", "next");
    expect_sample(sim, "pulsar_entry_size_le_128" ON("t"), 3);
    expect_sample(sim, "pulsar_entry_size_le_2_kb" ON("t"), 0);
    expect_sample(sim, "pulsar_entry_size_le_4_kb" ON("t"), 1);
    expect_sample(sim, "pulsar_entry_size_le_overflow" ON("t"), 1);
    expect_sample(sim, "pulsar_entry_size_count" ON("t"), 5);
    double bytes = sample(sim, "pulsar_entry_size_sum" ON("t"));
    cr_expect(bytes > 2 * MIB + 3000 && bytes < 2 * MIB + 3500);
    expect_sample(sim, "pulsar_storage_write_rate" ON("t"), 0.5);
    expect_sample(sim, "pulsar_storage_read_rate" ON("t"), 1);
    expect_sample(sim, "pulsar_broker_storage_write_rate" BROKER, 0.5);
    expect_sample(sim, "pulsar_entry_size_count" ON("idle"), -1);

    sim_advance(sim, SECONDS(10));
    expect_sample(sim, "pulsar_entry_size_count" ON("t"), 1);
    sim_advance(sim, SECONDS(10));
    expect_sample(sim, "pulsar_entry_size_count" ON("t"), 0);
    sim_publish(sim, "t", "forgotten");
    sim_advance(sim, SECONDS(30));
    expect_sample(sim, "pulsar_entry_size_count" ON("t"), 0);
    sim_stop(sim);
}

Test(metrics, time_a_write_from_its_append_and_from_its_commit)
{
    struct sim *sim = sim_start();
    struct peer *producer = sim_producer(sim, "t");
    sim_hold(sim, LANE_WRITER);
    peer_send(producer, "takes the slow commit");
    sim_settle(sim);
    sim_advance(sim, 70);
    peer_send(producer, "waits for it");
    peer_send(producer, "so does this");
    sim_settle(sim);
    sim_advance(sim, 8);
    sim_release(sim, LANE_WRITER);
    sim_advance(sim, MINUTES(1));

    expect_sample(sim, "pulsar_storage_write_latency_le_100" ON("t"), 1);
    expect_sample(sim, "pulsar_storage_write_latency_le_10" ON("t"), 2);
    expect_sample(sim, "pulsar_storage_write_latency_count" ON("t"), 3);
    expect_sample(sim, "pulsar_storage_write_latency_sum" ON("t"), 78000 + 2 * 8000);
    expect_sample(sim, "pulsar_storage_ledger_write_latency_le_100" ON("t"), 1);
    expect_sample(sim, "pulsar_storage_ledger_write_latency_le_0_5" ON("t"), 2);
    expect_sample(sim, "pulsar_broker_publish_latency{cluster=\"standalone\",quantile=\"1.0\"}",
                  78);
    expect_sample(sim, "pulsar_broker_publish_latency_count" BROKER, 3);
    expect_sample(sim, "pulsar_broker_publish_latency_sum" BROKER, 94);
    sim_stop(sim);
}

Test(metrics, of_writes_add_up_by_namespace_and_outlive_a_deleted_topic)
{
    struct sim *sim = sim_start("exposeTopicLevelMetricsInPrometheus=false");
    sim_publish(sim, "a", "1 2");
    sim_publish(sim, "gone", "3");
    sim_publish(sim, "b", "4");
    expect_int(sim_admin(sim, "DELETE", TOPIC("gone?force=true"), NULL), 204);
    sim_put(sim, TOPIC("gone"), NULL);
    sim_advance(sim, MINUTES(1));
    expect_sample(sim, "pulsar_storage_write_latency_count" IN_DEFAULT "}", 3);
    expect_sample(sim, "pulsar_broker_publish_latency_count" BROKER, 4);
    sim_stop(sim);
}

Test(metrics, count_transactions_by_outcome_and_by_length)
{
    struct sim *sim = sim_start();
    struct peer *peer = sim_producer(sim, "t");
    uint64_t committed = peer_begin(peer, 0);
    peer_publish(peer, "kept");
    uint64_t aborted = peer_begin(peer, 0);
    peer_publish(peer, "dropped");
    peer_begin(peer, 700);
    peer_begin(peer, HOURS(1));
    peer_publish(peer, "open");
    cr_assert(peer_end(peer, aborted, TXN_ACTION__ABORT));
    sim_advance(sim, 30);
    cr_assert(peer_end(peer, committed, TXN_ACTION__COMMIT));
    sim_advance(sim, 670);
    sim_advance(sim, MINUTES(1));

    expect_sample(sim, "pulsar_txn_created_total" COORDINATOR, 4);
    expect_sample(sim, "pulsar_txn_active_count" COORDINATOR, 1);
    expect_sample(sim, "pulsar_txn_committed_count" COORDINATOR, 1);
    expect_sample(sim, "pulsar_txn_aborted_total" COORDINATOR, 2);
    expect_sample(sim, "pulsar_txn_timeout_total" COORDINATOR, 1);
    expect_sample(sim, "pulsar_txn_append_log_total" COORDINATOR, 7);
    expect_sample(sim, "pulsar_txn_execution_latency_le_10" COORDINATOR, 1);
    expect_sample(sim, "pulsar_txn_execution_latency_le_50" COORDINATOR, 1);
    expect_sample(sim, "pulsar_txn_execution_latency_le_1000" COORDINATOR, 1);
    expect_sample(sim, "pulsar_txn_tb_active_total" ON("t"), 1);
    expect_sample(sim, "pulsar_txn_tb_committed_total" ON("t"), 1);
    expect_sample(sim, "pulsar_txn_tb_aborted_total" ON("t"), 1);

    sim_restart(sim);
    expect_sample(sim, "pulsar_txn_active_count" COORDINATOR, 1);
    expect_sample(sim, "pulsar_txn_created_total" COORDINATOR, 0);
    sim_stop(sim);
}
