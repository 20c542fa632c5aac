/* The metrics of topics, subscriptions and coordinators, under Pulsar's names. */
#include "admin/metrics/internal.h"

/* clang-format off */
#define TOPIC(member)        .figure = {FIGURE_OF(struct topic_load, member)}
#define SUBSCRIPTION(member) .figure = {FIGURE_OF(struct subscription_load, member)}
#define REPLICATION(member)  .figure = {FIGURE_OF(struct replication_stats, member)}
#define COORDINATOR(member)  .figure = {FIGURE_OF(struct txn_counts, member)}
#define TXN_BUFFER(member)   .figure = {FIGURE_OF(struct txn_buffer_counts, member)}, .source = FROM_TXN_BUFFER
#define OFFLOAD(member)      .figure = {FIGURE_OF(struct offload_figures, member)}, .source = FROM_OFFLOAD
#define TALLY(member, many)  .source = FROM_TALLY, .offset = offsetof(struct topic_tally, member), .count = (many)
#define TALLY_SUM(member)    .source = FROM_TALLY_SUM, .offset = offsetof(struct topic_tally, member)

#define LATENCIES(name, member, sum)                            \
    {name "_le_0_5", PER_TOPIC, TALLY(member[0], 1)},           \
    {name "_le_1", PER_TOPIC, TALLY(member[1], 1)},             \
    {name "_le_5", PER_TOPIC, TALLY(member[2], 1)},             \
    {name "_le_10", PER_TOPIC, TALLY(member[3], 1)},            \
    {name "_le_20", PER_TOPIC, TALLY(member[4], 1)},            \
    {name "_le_50", PER_TOPIC, TALLY(member[5], 1)},            \
    {name "_le_100", PER_TOPIC, TALLY(member[6], 1)},           \
    {name "_le_200", PER_TOPIC, TALLY(member[7], 1)},           \
    {name "_le_1000", PER_TOPIC, TALLY(member[8], 1)},          \
    {name "_overflow", PER_TOPIC, TALLY(member[9], 1)},         \
    {name "_count", PER_TOPIC, TALLY(member, LATENCY_BUCKETS)}, \
    {name "_sum", PER_TOPIC, TALLY_SUM(sum)}

#define TXN_LATENCY(bound, bucket) \
    {"pulsar_txn_execution_latency_le_" bound, PER_COORDINATOR, .source = FROM_TXN_LATENCIES, .offset = (bucket)}

/* Dashboards still ask for the name that the counter had in older versions of Pulsar. */
#define TXN_COUNTER(name, member)                                        \
    {"pulsar_txn_" name "_total", PER_COORDINATOR, COORDINATOR(member)}, \
    {"pulsar_txn_" name "_count", PER_COORDINATOR, COORDINATOR(member)}

const struct metric metrics[] = {
    {"pulsar_topics_count", PER_NAMESPACE, TOPIC(topics), .has_total = true},
    {"pulsar_subscriptions_count", PER_TOPIC, TOPIC(subscriptions), .has_total = true},
    {"pulsar_producers_count", PER_TOPIC, TOPIC(producers), .has_total = true},
    {"pulsar_consumers_count", PER_TOPIC, TOPIC(consumers), .has_total = true},
    {"pulsar_rate_in", PER_TOPIC, TOPIC(rate_in), .has_total = true},
    {"pulsar_rate_out", PER_TOPIC, TOPIC(out.rate), .has_total = true},
    {"pulsar_throughput_in", PER_TOPIC, TOPIC(throughput_in), .has_total = true},
    {"pulsar_throughput_out", PER_TOPIC, TOPIC(out.throughput), .has_total = true},
    {"pulsar_in_messages_total", PER_TOPIC, TOPIC(messages_in)},
    {"pulsar_in_bytes_total", PER_TOPIC, TOPIC(bytes_in)},
    {"pulsar_storage_size", PER_TOPIC, TOPIC(storage_bytes), .has_total = true},
    {"pulsar_storage_logical_size", PER_TOPIC, TOPIC(storage_bytes)},
    {"pulsar_storage_backlog_size", PER_TOPIC, TOPIC(backlog_bytes)},
    {"pulsar_storage_backlog_age_seconds", PER_TOPIC_ALONE, TOPIC(backlog_age_s)},
    {"pulsar_storage_backlog_quota_limit", PER_TOPIC_ALONE, TOPIC(quota_bytes)},
    {"pulsar_storage_backlog_quota_limit_time", PER_TOPIC_ALONE, TOPIC(quota_s)},
    {"pulsar_storage_offloaded_size", PER_TOPIC, TOPIC(offloaded_bytes)},
    {"geminga_offload_errors_total", PER_TOPIC, TOPIC(offload_errors)},
    {"pulsar_msg_backlog", PER_TOPIC, TOPIC(backlog), .has_total = true},

    {"pulsar_storage_write_rate", PER_TOPIC, TALLY(size, SIZE_BUCKETS), .per_second = true, .has_total = true},
    {"pulsar_storage_read_rate", PER_TOPIC, TALLY(reads, 1), .per_second = true, .has_total = true},
    LATENCIES("pulsar_storage_write_latency", write_latency, write_us),
    LATENCIES("pulsar_storage_ledger_write_latency", ledger_latency, ledger_us),
    {"pulsar_entry_size_le_128", PER_TOPIC, TALLY(size[0], 1)},
    {"pulsar_entry_size_le_512", PER_TOPIC, TALLY(size[1], 1)},
    {"pulsar_entry_size_le_1_kb", PER_TOPIC, TALLY(size[2], 1)},
    {"pulsar_entry_size_le_2_kb", PER_TOPIC, TALLY(size[3], 1)},
    {"pulsar_entry_size_le_4_kb", PER_TOPIC, TALLY(size[4], 1)},
    {"pulsar_entry_size_le_16_kb", PER_TOPIC, TALLY(size[5], 1)},
    {"pulsar_entry_size_le_100_kb", PER_TOPIC, TALLY(size[6], 1)},
    {"pulsar_entry_size_le_1_mb", PER_TOPIC, TALLY(size[7], 1)},
    {"pulsar_entry_size_le_overflow", PER_TOPIC, TALLY(size[8], 1)},
    {"pulsar_entry_size_overflow", PER_TOPIC, TALLY(size[8], 1)}, /* as dashboards spell it */
    {"pulsar_entry_size_count", PER_TOPIC, TALLY(size, SIZE_BUCKETS)},
    {"pulsar_entry_size_sum", PER_TOPIC, TALLY_SUM(bytes)},

    {"brk_ledgeroffloader_offload_rate", PER_TOPIC, OFFLOAD(upload_rate)},
    {"brk_ledgeroffloader_offload_error_total", PER_TOPIC, OFFLOAD(counts.failed_offloads)},
    {"brk_ledgeroffloader_write_storage_error_total", PER_TOPIC, OFFLOAD(counts.failed_uploads)},
    {"brk_ledgeroffloader_read_offload_rate", PER_TOPIC, OFFLOAD(read_rate)},
    {"brk_ledgeroffloader_read_bytes_total", PER_TOPIC, OFFLOAD(counts.read.total.bytes)},
    {"brk_ledgeroffloader_read_offload_error_total", PER_TOPIC, OFFLOAD(counts.failed_reads)},
    {"brk_ledgeroffloader_read_offload_data_latency_count", PER_TOPIC, OFFLOAD(counts.read.total.messages)},
    {"brk_ledgeroffloader_read_offload_data_latency_sum", PER_TOPIC, OFFLOAD(counts.read_us)},
    {"brk_ledgeroffloader_delete_offload_ops_total", PER_TOPIC, OFFLOAD(counts.removals), .status = "succeed"},
    {"brk_ledgeroffloader_delete_offload_ops_total", PER_TOPIC, OFFLOAD(counts.failed_removals), .status = "failed"},
    /* The dashboards ask for these figures under older names. */
    {"pulsar_ledgeroffloader_writeRate", PER_TOPIC, OFFLOAD(upload_rate)},
    {"pulsar_ledgeroffloader_offloadError", PER_TOPIC, OFFLOAD(counts.failed_offloads)},
    {"pulsar_ledgeroffloader_writeError", PER_TOPIC, OFFLOAD(counts.failed_uploads)},
    {"pulsar_ledgeroffloader_readOffloadRate", PER_TOPIC, OFFLOAD(read_rate)},
    {"pulsar_ledgeroffloader_readOffloadError", PER_TOPIC, OFFLOAD(counts.failed_reads)},

    {"pulsar_txn_tb_active_total", PER_TOPIC, TXN_BUFFER(open)},
    {"pulsar_txn_tb_committed_total", PER_TOPIC, TXN_BUFFER(committed)},
    {"pulsar_txn_tb_aborted_total", PER_TOPIC, TXN_BUFFER(aborted)},
    {"pulsar_txn_active_count", PER_COORDINATOR, COORDINATOR(open)},
    TXN_COUNTER("created", begun),
    TXN_COUNTER("committed", committed),
    TXN_COUNTER("aborted", aborted),
    TXN_COUNTER("timeout", timed_out),
    TXN_COUNTER("append_log", records),
    TXN_LATENCY("10", 0), TXN_LATENCY("20", 1), TXN_LATENCY("50", 2), TXN_LATENCY("100", 3),
    TXN_LATENCY("500", 4), TXN_LATENCY("1000", 5), TXN_LATENCY("5000", 6), TXN_LATENCY("15000", 7),
    TXN_LATENCY("30000", 8), TXN_LATENCY("60000", 9), TXN_LATENCY("300000", 10),
    TXN_LATENCY("1500000", 11), TXN_LATENCY("3000000", 12), TXN_LATENCY("overflow", 13),

    {"pulsar_subscription_back_log", PER_SUBSCRIPTION, SUBSCRIPTION(backlog)},
    {"pulsar_subscription_back_log_no_delayed", PER_SUBSCRIPTION, SUBSCRIPTION(undelayed)},
    {"pulsar_subscription_delayed", PER_SUBSCRIPTION, SUBSCRIPTION(delayed)},
    {"pulsar_subscription_unacked_messages", PER_SUBSCRIPTION, SUBSCRIPTION(unacked)},
    {"pulsar_subscription_blocked_on_unacked_messages", PER_SUBSCRIPTION, SUBSCRIPTION(blocked)},
    {"pulsar_subscription_consumers_count", PER_SUBSCRIPTION, SUBSCRIPTION(consumers)},
    {"pulsar_subscription_msg_rate_out", PER_SUBSCRIPTION, SUBSCRIPTION(out.rate)},
    {"pulsar_subscription_msg_throughput_out", PER_SUBSCRIPTION, SUBSCRIPTION(out.throughput)},
    {"pulsar_subscription_msg_ack_rate", PER_SUBSCRIPTION, SUBSCRIPTION(ack_rate)},
    {"pulsar_subscription_msg_rate_redeliver", PER_SUBSCRIPTION, SUBSCRIPTION(redelivery_rate)},
    {"pulsar_subscription_msg_rate_expired", PER_SUBSCRIPTION, SUBSCRIPTION(expiry_rate)},
    {"pulsar_subscription_msg_drop_rate", PER_SUBSCRIPTION, SUBSCRIPTION(drops.rate)},
    {"pulsar_subscription_total_msg_expired", PER_SUBSCRIPTION, SUBSCRIPTION(expired)},
    {"pulsar_out_messages_total", PER_SUBSCRIPTION, SUBSCRIPTION(out.messages)},
    {"pulsar_out_bytes_total", PER_SUBSCRIPTION, SUBSCRIPTION(out.bytes)},

    {"pulsar_replication_rate_in", PER_REMOTE_CLUSTER, REPLICATION(rate_in)},
    {"pulsar_replication_rate_out", PER_REMOTE_CLUSTER, REPLICATION(rate_out)},
    {"pulsar_replication_throughput_in", PER_REMOTE_CLUSTER, REPLICATION(throughput_in)},
    {"pulsar_replication_throughput_out", PER_REMOTE_CLUSTER, REPLICATION(throughput_out)},
    {"pulsar_replication_backlog", PER_REMOTE_CLUSTER, REPLICATION(backlog)},
    {"pulsar_replication_delay_in_seconds", PER_REMOTE_CLUSTER, REPLICATION(delay_s)},
    {"pulsar_replication_rate_expired", PER_REMOTE_CLUSTER, REPLICATION(expiry_rate)},
    {"pulsar_replication_connected_count", PER_REMOTE_CLUSTER, REPLICATION(connected_count)},
    {"pulsar_replication_disconnected_count", PER_REMOTE_CLUSTER, REPLICATION(disconnected_count)},
};
/* clang-format on */

const size_t metric_count = LENGTH(metrics);
