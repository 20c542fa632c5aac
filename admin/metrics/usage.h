/* The figures that metrics and load reports are made of, which add up over topics. */
#pragma once

#include "broker/topic/topic.h"

/* Doubles all, so that a table can name any of them by its offset. */
struct usage {
    double topics, subscriptions, producers, consumers;
    double rate_in, rate_out, throughput_in, throughput_out;
    double messages_in, messages_out, bytes_in, bytes_out;
    double storage_bytes, backlog_bytes, backlog_entries, backlog_age_s;
    double quota_bytes, quota_s;
    double offloaded_bytes, offload_errors;

    /* Of subscriptions. */
    double delayed, undelayed, unacked, blocked;
    double rate_acked, rate_redelivered, rate_expired, rate_dropped, expired;

    /* Of replicators. */
    double connected, disconnected;
};

struct usage usage_of_topic(struct topic *topic);
struct usage usage_of_subscription(const struct subscription *subscription, int64_t now_ms);
struct usage usage_of_replication(const json_t *stats); /* with one other cluster */
void usage_add(struct usage *sum, const struct usage *part);

struct process_usage {
    double cpu_s, resident_bytes;
};

struct process_usage usage_of_process(void);
