/* Prometheus's text format, with Pulsar's names. A metric's samples must stand together, so each
 * metric is one pass over the topics. */
#include "admin/metrics/routes.h"

#include "admin/router/long_reply.h"
#include "base/version.h"
#include "broker/topic/stats.h"

#include <time.h>

enum grain {
    PER_NAMESPACE,
    PER_TOPIC,
    PER_TOPIC_ALONE, /* it has no sum */
    PER_SUBSCRIPTION,
    PER_REMOTE_CLUSTER,
    PER_COORDINATOR,
};

/* Where a metric of topics or of coordinators finds its value. */
enum source {
    FROM_FIGURE,
    FROM_TALLY,     /* the sum of `count` counters at `offset` */
    FROM_TALLY_SUM, /* one of its wide sums */
    FROM_TXN_BUFFER,
    FROM_TXN_LATENCIES, /* the bucket `offset` */
};

struct metric {
    const char *name;
    enum grain grain;
    struct figure figure;
    enum source source;
    size_t offset, count;
    bool per_second; /* of the period */
    bool has_total;  /* its sum over the broker is shown too, as pulsar_broker_... */
};

struct txn_buffer_counts {
    int64_t open, committed, aborted;
};

/* clang-format off */
#define TOPIC(member)        .figure = {FIGURE_OF(struct topic_load, member)}
#define SUBSCRIPTION(member) .figure = {FIGURE_OF(struct subscription_load, member)}
#define REPLICATION(member)  .figure = {FIGURE_OF(struct replication_stats, member)}
#define COORDINATOR(member)  .figure = {FIGURE_OF(struct txn_counts, member)}
#define TXN_BUFFER(member)   .figure = {FIGURE_OF(struct txn_buffer_counts, member)}, .source = FROM_TXN_BUFFER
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

static const struct metric metrics[] = {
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

struct scrape {
    struct long_reply reply;
    const struct metric *metric; /* of this pass */
    bool whole;                  /* the caller may see every topic */
    double totals[LENGTH(metrics)];

    /* A pass that sums by namespace keeps the current one here. */
    char *namespace;
    double sum;
    struct replication_list replication;
};

static struct scrape *scrape_of(struct long_reply *reply)
{
    return container_of(reply, struct scrape, reply);
}

/* Samples */

static void write_type(const char *name, FILE *out)
{
    bool counts = text_equal(strrchr(name, '_'), "_total") && !strstr(name, "_active_");
    fprintf(out, "# TYPE %s %s\n", name, counts ? "counter" : "gauge");
}

static void write_label(const char *name, const char *value, FILE *out)
{
    fprintf(out, "%s=\"", name);
    for (size_t plain; *value; value += plain) {
        plain = strcspn(value, "\"\\\n");
        fwrite(value, 1, plain, out);
        if (value[plain])
            fprintf(out, "\\%c", value[plain] == '\n' ? 'n' : value[plain]);
        plain += value[plain] != '\0';
    }
    fputc('"', out);
}

static void begin_sample(const struct long_reply *reply, const char *name)
{
    fputs(name, reply->out);
    write_label("{cluster", reply->broker->settings->cluster_name, reply->out);
}

static void write_topic_labels(const struct long_reply *reply, const struct visit *visit)
{
    const struct family *family = visit->family;
    FILE *out = reply->out;
    write_label(",namespace", family->namespace->name, out);
    bool split = reply->broker->settings->partition_label;
    write_label(",topic", split ? family->name : topic_name(visit->topic), out);
    if (split)
        fprintf(out, ",partition=\"%d\"", family->partitioned ? visit->item->partition : -1);
    const json_t *keys = namespace_policy(family->namespace, "allowedTopicPropertyKeysForMetrics");
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const char *value = json_text_at(family->properties, json_text_in(keys, i));
        if (value && !(split && text_equal(json_text_in(keys, i), "partition"))) {
            fputc(',', out);
            write_label(json_text_in(keys, i), value, out);
        }
    }
}

/* Writes a sample of this pass's metric. It is about the visited topic or, if `visit` is
 * NULL, the namespace that has been summed. `label` names one more label, or is NULL. */
static void write_sample(struct long_reply *reply, const struct visit *visit, const char *label,
                         const char *value, double number)
{
    const struct scrape *scrape = scrape_of(reply);
    begin_sample(reply, scrape->metric->name);
    if (visit)
        write_topic_labels(reply, visit);
    else
        write_label(",namespace", scrape->namespace, reply->out);
    if (label)
        write_label(label, value, reply->out);
    fprintf(reply->out, "} %.15g\n", number);
}

static void write_clusters(struct long_reply *reply, const struct visit *visit,
                           const struct replication_list *list)
{
    vec_each(stats, &list->clusters)
        write_sample(reply, visit, ",remote_cluster", stats->cluster,
                     figure_value(&scrape_of(reply)->metric->figure, stats));
}

/* The values of a topic */

static double tally_value(const struct metric *metric, const struct topic_tally *tally)
{
    const void *first = (const char *)tally + metric->offset;
    if (metric->source == FROM_TALLY_SUM)
        return (double)*(const int64_t *)first;
    double sum = 0;
    for (size_t i = 0; i < metric->count; i++)
        sum += ((const uint32_t *)first)[i];
    return sum;
}

/* Adds the topic's value of this pass's metric to the broker's total. Returns false if the topic is
 * to have no sample: 10,000 idle topics would otherwise add 400,000 zeros to each reply. */
static bool measure(struct long_reply *reply, struct topic *topic, double *value)
{
    struct scrape *scrape = scrape_of(reply);
    const struct metric *metric = scrape->metric;
    bool shown = true;
    if (metric->source == FROM_FIGURE) {
        struct topic_load load = topic_get_load(topic);
        *value = figure_value(&metric->figure, &load);
    } else if (metric->source == FROM_TXN_BUFFER) {
        const struct txn_buffer *buffer = topic_txn_buffer(topic);
        struct txn_buffer_counts counts = {(int64_t)map_count(&buffer->open), buffer->commits,
                                           buffer->aborts};
        *value = figure_value(&metric->figure, &counts);
        shown = counts.open + counts.committed + counts.aborted > 0;
    } else {
        const struct topic_tally *tally = topic_get_tally(topic);
        *value = tally ? tally_value(metric, tally) : 0;
        if (metric->per_second)
            *value /= (double)reply->broker->settings->stats_period_s;
        shown = tally || (topic_is_persistent(topic) && topic_has_producers(topic));
    }
    scrape->totals[metric - metrics] += *value;
    return shown;
}

/* A pass with samples for each topic */

static void write_subscription(struct long_reply *reply, const struct visit *visit)
{
    struct subscription_load load;
    if (subscription_get_load(visit->subscription, &load))
        write_sample(reply, visit, ",subscription", subscription_name(visit->subscription),
                     figure_value(&scrape_of(reply)->metric->figure, &load));
}

static void write_topic(struct long_reply *reply, const struct visit *visit)
{
    enum grain grain = scrape_of(reply)->metric->grain;
    if (grain == PER_SUBSCRIPTION) {
        long_reply_each_subscription(reply, visit, write_subscription);
    } else if (grain == PER_REMOTE_CLUSTER) {
        struct replication_list list = topic_get_replication(visit->topic);
        write_clusters(reply, visit, &list);
        replication_list_free(&list);
    } else {
        double value;
        if (measure(reply, visit->topic, &value))
            write_sample(reply, visit, NULL, NULL, value);
    }
}

/* A pass with samples for each namespace */

static void forget_namespace(struct long_reply *reply)
{
    struct scrape *scrape = scrape_of(reply);
    free(scrape->namespace);
    scrape->namespace = NULL;
    scrape->sum = 0;
    replication_list_free(&scrape->replication);
}

static void write_namespace(struct long_reply *reply, UNUSED const struct visit *visit)
{
    struct scrape *scrape = scrape_of(reply);
    if (scrape->namespace && scrape->metric->grain != PER_REMOTE_CLUSTER)
        write_sample(reply, NULL, NULL, NULL, scrape->sum);
    write_clusters(reply, NULL, &scrape->replication);
    forget_namespace(reply);
}

static void add_to_namespace(struct long_reply *reply, const struct visit *visit)
{
    struct scrape *scrape = scrape_of(reply);
    const char *namespace = visit->family->namespace->name;
    if (!scrape->namespace || !text_equal(scrape->namespace, namespace)) {
        write_namespace(reply, NULL);
        scrape->namespace = text_copy(namespace);
    }
    if (scrape->metric->grain == PER_REMOTE_CLUSTER) {
        replication_list_merge(&scrape->replication, topic_get_replication(visit->topic));
        return;
    }
    double value;
    measure(reply, visit->topic, &value);
    scrape->sum += value;
}

/* A pass with samples for each coordinator */

static void write_coordinators(struct long_reply *reply, const struct metric *metric)
{
    struct coordinator *coordinator = &reply->broker->topics.coordinator;
    for (int64_t number = 0; scrape_of(reply)->whole && number < coordinator->count; number++) {
        double value = metric->source == FROM_FIGURE
                           ? figure_value(&metric->figure, coordinator_counts(coordinator, number))
                           : (double)coordinator_latencies(coordinator, number, metric->offset);
        begin_sample(reply, metric->name);
        fprintf(reply->out, ",coordinator_id=\"%" PRId64 "\"} %.15g\n", number, value);
    }
}

static void write_metric(struct long_reply *reply, const struct visit *visit)
{
    const struct metric *metric = scrape_of(reply)->metric = &metrics[visit->number];
    write_type(metric->name, reply->out);
    if (metric->grain == PER_COORDINATOR) {
        write_coordinators(reply, metric);
    } else if (metric->grain != PER_NAMESPACE && reply->broker->settings->topic_metrics) {
        long_reply_each_item(reply, write_topic);
    } else if (metric->grain != PER_SUBSCRIPTION && metric->grain != PER_TOPIC_ALONE) {
        long_reply_each_item(reply, add_to_namespace);
        long_reply_then(reply, write_namespace, 0);
    }
}

/* Resource groups */

static void write_group_sample(const struct long_reply *reply, const char *name,
                               const struct resource_group *group, const char *direction,
                               size_t offset)
{
    begin_sample(reply, name);
    write_label(",ResourceGroup", group->name, reply->out);
    if (direction)
        write_label(",MonitoringClass", direction, reply->out);
    fprintf(reply->out, "} %" PRId64 "\n", *(const int64_t *)((const char *)group + offset));
}

static void write_groups(struct long_reply *reply, UNUSED const struct visit *visit)
{
#define AT(member) offsetof(struct resource_group, member)
    static const struct {
        const char *name;
        size_t offset, dispatch_offset; /* the latter is 0 if the counter has no classes */
    } counters[] = {
        {"pulsar_resource_group_messages_used_total", AT(published.messages),
         AT(dispatched.messages)},
        {"pulsar_resource_group_bytes_used_total", AT(published.bytes), AT(dispatched.bytes)},
        {"pulsar_resource_group_updates_total", AT(updates), 0},
        {"pulsar_resource_group_namespace_registers_total", AT(arrivals), 0},
        {"pulsar_resource_group_namespace_unregisters_total", AT(departures), 0},
    };
#undef AT
    const struct map *groups = &reply->broker->registry.groups_in_use;
    for (size_t i = 0; map_count(groups) > 0 && i < LENGTH(counters); i++) {
        const char *name = counters[i].name;
        size_t dispatch_offset = counters[i].dispatch_offset;
        write_type(name, reply->out);
        map_each(struct resource_group, group, groups) {
            write_group_sample(reply, name, group, dispatch_offset ? "Publish" : NULL,
                               counters[i].offset);
            if (dispatch_offset)
                write_group_sample(reply, name, group, "Dispatch", dispatch_offset);
        }
    }
}

/* The broker's own figures */

static void write_figure(const struct long_reply *reply, const char *name, double value)
{
    write_type(name, reply->out);
    begin_sample(reply, name);
    fprintf(reply->out, "} %.15g\n", value);
}

/* The quantiles are in milliseconds, and those of the last period. */
static void write_publish_latency(const struct long_reply *reply)
{
    static const char *const quantiles[] = {"0.0", "0.5", "0.95", "0.99", "0.999", "0.9999", "1.0"};
    struct tally_book *book = &reply->broker->topics.tallies;
    const struct histogram *latencies = tally_last_latencies(book);
    fputs("# TYPE pulsar_broker_publish_latency summary\n", reply->out);
    for (size_t i = 0; i < LENGTH(quantiles); i++) {
        begin_sample(reply, "pulsar_broker_publish_latency");
        write_label(",quantile", quantiles[i], reply->out);
        if (latencies)
            fprintf(reply->out, "} %.15g\n",
                    (double)histogram_percentile(latencies, 100 * strtod(quantiles[i], NULL)) /
                        1000);
        else
            fputs("} NaN\n", reply->out);
    }
    begin_sample(reply, "pulsar_broker_publish_latency_count");
    fprintf(reply->out, "} %" PRId64 "\n", book->writes);
    begin_sample(reply, "pulsar_broker_publish_latency_sum");
    fprintf(reply->out, "} %.15g\n", (double)book->write_us / 1000);
}

static void write_broker(struct long_reply *reply, UNUSED const struct visit *visit)
{
    const struct scrape *scrape = scrape_of(reply);
    for (size_t i = 0; scrape->whole && i < LENGTH(metrics); i++)
        if (metrics[i].has_total)
            write_figure(
                reply, text_short("pulsar_broker_%s", text_after(metrics[i].name, "pulsar_")).text,
                scrape->totals[i]);
    if (scrape->whole)
        write_publish_latency(reply);
    struct timespec cpu;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
    write_figure(reply, "process_cpu_seconds_total",
                 (double)cpu.tv_sec + (double)cpu.tv_nsec / 1e9);
    write_figure(reply, "process_resident_memory_bytes", (double)platform_resident_bytes());
    write_figure(reply, "process_start_time_seconds",
                 (double)reply->broker->topics.started_ms / 1000);
    const struct turn_times *turns = &reply->broker->env->turn_times;
    write_figure(reply, "geminga_longest_turn_seconds", (double)turns->longest_us / 1e6);
    write_figure(reply, "geminga_slow_turns_total", (double)turns->slow);
    write_figure(reply, "geminga_topics_set_aside",
                 (double)map_count(&reply->broker->registry.fences.by_name));
    write_type("pulsar_version_info", reply->out);
    begin_sample(reply, "pulsar_version_info");
    fputs(",version=\"" PULSAR_VERSION "\"} 1\n", reply->out);
}

static bool may_see(const struct request *request, const struct topic *topic)
{
    const struct family *family = topic_family(topic);
    struct topic_name name = {
        .full = topic_name(topic), .base = family->name, .namespace = family->namespace->name};
    return request_may(request, FOR_CLIENT, (struct resource){.topic = &name});
}

static enum err get_metrics(struct request *request)
{
    /* Scripts wait for a 200 from here before they have credentials. */
    int login = request->broker->settings->access.metrics_login;
    enum err refusal = login == METRICS_LOGIN_NONE ? OK : request_log_in(request);
    if (refusal && (login == METRICS_LOGIN_REQUIRED || http_header(request->http, "Authorization")))
        return refusal;

    struct scrape *scrape = long_reply_start(request, sizeof(*scrape));
    struct long_reply *reply = &scrape->reply;
    reply->content_type = "text/plain; version=0.0.4; charset=utf-8";
    reply->release = forget_namespace;
    scrape->whole =
        login == METRICS_LOGIN_NONE || request_may(request, FOR_SUPER_USER, (struct resource){0});
    for (size_t i = 0; i < LENGTH(metrics); i++)
        long_reply_then(reply, write_metric, (int64_t)i);
    if (scrape->whole)
        long_reply_then(reply, write_groups, 0);
    long_reply_then(reply, write_broker, 0);
    if (refusal)
        return OK;
    families_each(topic, &request->registry->families)
        if (scrape->whole || may_see(request, topic))
            long_reply_add_topic(reply, topic, topic_family(topic)->namespace->id);
    return OK;
}

/* clang-format off */
const struct route metrics_routes[] = {
    {"GET", "/metrics", OF_BROKER, FOR_ANYONE, get_metrics,
     .summary = "Metrics of the broker, its topics and their subscriptions, for Prometheus"},
    {0},
};
/* clang-format on */
