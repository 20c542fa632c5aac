/* Prometheus's text format, with Pulsar's names. A metric's samples must stand together, so each
 * metric is one pass over the topics. */
#include "admin/metrics/routes.h"

#include "admin/metrics/usage.h"
#include "admin/pulsar/topic_stats.h"
#include "admin/router/long_reply.h"
#include "base/version.h"

enum grain {
    PER_NAMESPACE,
    PER_TOPIC,
    PER_TOPIC_ALONE, /* it has no sum */
    PER_SUBSCRIPTION,
    PER_REMOTE_CLUSTER,
};

struct metric {
    const char *name;
    enum grain grain;
    size_t offset; /* in struct usage */
};

#define FIGURE(member) offsetof(struct usage, member)

/* clang-format off */
static const struct metric metrics[] = {
    {"pulsar_topics_count", PER_NAMESPACE, FIGURE(topics)},
    {"pulsar_subscriptions_count", PER_TOPIC, FIGURE(subscriptions)},
    {"pulsar_producers_count", PER_TOPIC, FIGURE(producers)},
    {"pulsar_consumers_count", PER_TOPIC, FIGURE(consumers)},
    {"pulsar_rate_in", PER_TOPIC, FIGURE(rate_in)},
    {"pulsar_rate_out", PER_TOPIC, FIGURE(rate_out)},
    {"pulsar_throughput_in", PER_TOPIC, FIGURE(throughput_in)},
    {"pulsar_throughput_out", PER_TOPIC, FIGURE(throughput_out)},
    {"pulsar_in_messages_total", PER_TOPIC, FIGURE(messages_in)},
    {"pulsar_in_bytes_total", PER_TOPIC, FIGURE(bytes_in)},
    {"pulsar_storage_size", PER_TOPIC, FIGURE(storage_bytes)},
    {"pulsar_storage_logical_size", PER_TOPIC, FIGURE(storage_bytes)},
    {"pulsar_storage_backlog_size", PER_TOPIC, FIGURE(backlog_bytes)},
    {"pulsar_storage_backlog_age_seconds", PER_TOPIC_ALONE, FIGURE(backlog_age_s)},
    {"pulsar_storage_backlog_quota_limit", PER_TOPIC_ALONE, FIGURE(quota_bytes)},
    {"pulsar_storage_backlog_quota_limit_time", PER_TOPIC_ALONE, FIGURE(quota_s)},
    {"pulsar_storage_offloaded_size", PER_TOPIC, FIGURE(offloaded_bytes)},
    {"geminga_offload_errors_total", PER_TOPIC, FIGURE(offload_errors)},
    {"pulsar_msg_backlog", PER_TOPIC, FIGURE(backlog_entries)},

    {"pulsar_subscription_back_log", PER_SUBSCRIPTION, FIGURE(backlog_entries)},
    {"pulsar_subscription_back_log_no_delayed", PER_SUBSCRIPTION, FIGURE(undelayed)},
    {"pulsar_subscription_delayed", PER_SUBSCRIPTION, FIGURE(delayed)},
    {"pulsar_subscription_unacked_messages", PER_SUBSCRIPTION, FIGURE(unacked)},
    {"pulsar_subscription_blocked_on_unacked_messages", PER_SUBSCRIPTION, FIGURE(blocked)},
    {"pulsar_subscription_consumers_count", PER_SUBSCRIPTION, FIGURE(consumers)},
    {"pulsar_subscription_msg_rate_out", PER_SUBSCRIPTION, FIGURE(rate_out)},
    {"pulsar_subscription_msg_throughput_out", PER_SUBSCRIPTION, FIGURE(throughput_out)},
    {"pulsar_subscription_msg_ack_rate", PER_SUBSCRIPTION, FIGURE(rate_acked)},
    {"pulsar_subscription_msg_rate_redeliver", PER_SUBSCRIPTION, FIGURE(rate_redelivered)},
    {"pulsar_subscription_msg_rate_expired", PER_SUBSCRIPTION, FIGURE(rate_expired)},
    {"pulsar_subscription_msg_drop_rate", PER_SUBSCRIPTION, FIGURE(rate_dropped)},
    {"pulsar_subscription_total_msg_expired", PER_SUBSCRIPTION, FIGURE(expired)},
    {"pulsar_out_messages_total", PER_SUBSCRIPTION, FIGURE(messages_out)},
    {"pulsar_out_bytes_total", PER_SUBSCRIPTION, FIGURE(bytes_out)},

    {"pulsar_replication_rate_in", PER_REMOTE_CLUSTER, FIGURE(rate_in)},
    {"pulsar_replication_rate_out", PER_REMOTE_CLUSTER, FIGURE(rate_out)},
    {"pulsar_replication_throughput_in", PER_REMOTE_CLUSTER, FIGURE(throughput_in)},
    {"pulsar_replication_throughput_out", PER_REMOTE_CLUSTER, FIGURE(throughput_out)},
    {"pulsar_replication_backlog", PER_REMOTE_CLUSTER, FIGURE(backlog_entries)},
    {"pulsar_replication_delay_in_seconds", PER_REMOTE_CLUSTER, FIGURE(backlog_age_s)},
    {"pulsar_replication_rate_expired", PER_REMOTE_CLUSTER, FIGURE(rate_expired)},
    {"pulsar_replication_connected_count", PER_REMOTE_CLUSTER, FIGURE(connected)},
    {"pulsar_replication_disconnected_count", PER_REMOTE_CLUSTER, FIGURE(disconnected)},
};

/* Sums over the whole broker. */
static const struct metric totals[] = {
    {"pulsar_broker_topics_count", .offset = FIGURE(topics)},
    {"pulsar_broker_subscriptions_count", .offset = FIGURE(subscriptions)},
    {"pulsar_broker_producers_count", .offset = FIGURE(producers)},
    {"pulsar_broker_consumers_count", .offset = FIGURE(consumers)},
    {"pulsar_broker_rate_in", .offset = FIGURE(rate_in)},
    {"pulsar_broker_rate_out", .offset = FIGURE(rate_out)},
    {"pulsar_broker_throughput_in", .offset = FIGURE(throughput_in)},
    {"pulsar_broker_throughput_out", .offset = FIGURE(throughput_out)},
    {"pulsar_broker_storage_size", .offset = FIGURE(storage_bytes)},
    {"pulsar_broker_msg_backlog", .offset = FIGURE(backlog_entries)},
};
/* clang-format on */

struct remote_sum {
    const char *cluster;
    struct usage usage;
    struct remote_sum *next;
};

struct scrape {
    struct long_reply reply;
    bool whole; /* the caller may see every topic */
    struct usage total;

    /* For a metric per namespace: the one being summed. */
    const char *namespace;
    int64_t group;
    struct usage sum;
    struct remote_sum *remote_sums; /* in the long reply's arena */
};

static void write_type(const char *name, FILE *out)
{
    const char *suffix = strrchr(name, '_');
    fprintf(out, "# TYPE %s %s\n", name, text_equal(suffix, "_total") ? "counter" : "gauge");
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

static void begin_sample(const struct long_reply *reply, const char *name, FILE *out)
{
    fputs(name, out);
    write_label("{cluster", reply->broker->settings->cluster_name, out);
}

static void end_sample(const struct metric *metric, const struct usage *usage, FILE *out)
{
    fprintf(out, "} %.15g\n", *(const double *)((const char *)usage + metric->offset));
}

static void begin_topic_sample(const struct long_reply *reply, const char *name,
                               const struct topic *topic, FILE *out)
{
    const struct family *family = topic->family;
    begin_sample(reply, name, out);
    write_label(",namespace", family->namespace->name, out);
    bool split = reply->broker->settings->partition_label;
    write_label(",topic", split ? family->name : topic->name, out);
    if (split)
        fprintf(out, ",partition=\"%d\"", topic->core.partition);
    const json_t *keys = namespace_policy(family->namespace, "allowedTopicPropertyKeysForMetrics");
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const char *value = json_text_at(family->properties, json_text_in(keys, i));
        if (value && !(split && text_equal(json_text_in(keys, i), "partition"))) {
            fputc(',', out);
            write_label(json_text_in(keys, i), value, out);
        }
    }
}

static void end_namespace(struct scrape *scrape, FILE *out)
{
    if (!scrape->namespace)
        return;
    const struct metric *metric = &metrics[scrape->reply.passes - 1];
    if (metric->grain != PER_REMOTE_CLUSTER) {
        begin_sample(&scrape->reply, metric->name, out);
        write_label(",namespace", scrape->namespace, out);
        end_sample(metric, &scrape->sum, out);
    }
    for (; scrape->remote_sums; scrape->remote_sums = scrape->remote_sums->next) {
        begin_sample(&scrape->reply, metric->name, out);
        write_label(",namespace", scrape->namespace, out);
        write_label(",remote_cluster", scrape->remote_sums->cluster, out);
        end_sample(metric, &scrape->remote_sums->usage, out);
    }
    scrape->namespace = NULL;
    scrape->sum = (struct usage){0};
}

static void write_subscription(struct long_reply *reply, const struct topic *topic,
                               const struct subscription *subscription, FILE *out)
{
    if (subscription->replicates_to)
        return;
    const struct metric *metric = &metrics[reply->passes - 1];
    struct usage usage = usage_of_subscription(subscription, reply->broker->env->now_ms);
    begin_topic_sample(reply, metric->name, topic, out);
    write_label(",subscription", subscription->name, out);
    end_sample(metric, &usage, out);
}

static void enter_namespace(struct scrape *scrape, const char *namespace, FILE *out)
{
    if (scrape->reply.group != scrape->group)
        end_namespace(scrape, out);
    if (!scrape->namespace)
        scrape->namespace = arena_text(&scrape->reply.arena, namespace, strlen(namespace));
    scrape->group = scrape->reply.group;
}

static void add_remote(struct scrape *scrape, const char *cluster, const struct usage *usage)
{
    struct arena *arena = &scrape->reply.arena;
    struct remote_sum *sum = scrape->remote_sums;
    while (sum && !text_equal(sum->cluster, cluster))
        sum = sum->next;
    if (!sum) {
        sum = arena_allocate(arena, sizeof(*sum));
        *sum = (struct remote_sum){arena_text(arena, cluster, strlen(cluster)),
                                   .next = scrape->remote_sums};
        scrape->remote_sums = sum;
    }
    double longest_s = usage->backlog_age_s > sum->usage.backlog_age_s ? usage->backlog_age_s
                                                                       : sum->usage.backlog_age_s;
    usage_add(&sum->usage, usage);
    sum->usage.backlog_age_s = longest_s;
}

static void visit_remote_clusters(struct scrape *scrape, const struct metric *metric,
                                  struct topic *topic, FILE *out)
{
    json_t *all = topic_replication_stats(topic);
    const char *cluster;
    const json_t *stats;
    json_object_foreach(all, cluster, stats) {
        struct usage usage = usage_of_replication(stats);
        if (scrape->namespace) {
            add_remote(scrape, cluster, &usage);
            continue;
        }
        begin_topic_sample(&scrape->reply, metric->name, topic, out);
        write_label(",remote_cluster", cluster, out);
        end_sample(metric, &usage, out);
    }
    json_decref(all);
}

static void visit(struct long_reply *reply, struct family *family, struct topic *topic, FILE *out)
{
    struct scrape *scrape = container_of(reply, struct scrape, reply);
    const struct metric *metric = &metrics[reply->passes - 1];
    bool summed = metric->grain == PER_NAMESPACE || !reply->broker->settings->topic_metrics;
    if (summed && (metric->grain == PER_SUBSCRIPTION || metric->grain == PER_TOPIC_ALONE))
        return;
    if (summed)
        enter_namespace(scrape, family->namespace->name, out);
    if (metric->grain == PER_SUBSCRIPTION) {
        long_reply_enter(reply, topic, NULL);
        return;
    }
    if (metric->grain == PER_REMOTE_CLUSTER) {
        visit_remote_clusters(scrape, metric, topic, out);
        return;
    }
    struct usage usage = usage_of_topic(topic);
    if (reply->passes == 1)
        usage_add(&scrape->total, &usage);
    if (summed) {
        usage_add(&scrape->sum, &usage);
        return;
    }
    begin_topic_sample(reply, metric->name, topic, out);
    end_sample(metric, &usage, out);
}

static void write_figure(const struct long_reply *reply, const char *name, double value, FILE *out)
{
    write_type(name, out);
    begin_sample(reply, name, out);
    fprintf(out, "} %.15g\n", value);
}

static void write_broker(const struct scrape *scrape, FILE *out)
{
    const struct long_reply *reply = &scrape->reply;
    for (const struct metric *metric = totals; scrape->whole && metric < totals + LENGTH(totals);
         metric++) {
        write_type(metric->name, out);
        begin_sample(reply, metric->name, out);
        end_sample(metric, &scrape->total, out);
    }
    struct process_usage process = usage_of_process();
    write_figure(reply, "process_cpu_seconds_total", process.cpu_s, out);
    write_figure(reply, "process_resident_memory_bytes", process.resident_bytes, out);
    write_figure(reply, "process_start_time_seconds",
                 (double)reply->broker->topics.started_ms / 1000, out);
    const struct turn_times *turns = &reply->broker->env->turn_times;
    write_figure(reply, "geminga_longest_turn_seconds", (double)turns->longest_us / 1e6, out);
    write_figure(reply, "geminga_slow_turns_total", (double)turns->slow, out);
    write_type("pulsar_version_info", out);
    begin_sample(reply, "pulsar_version_info", out);
    fputs(",version=\"" PULSAR_VERSION "\"} 1\n", out);
}

static bool between_passes(struct long_reply *reply, FILE *out)
{
    struct scrape *scrape = container_of(reply, struct scrape, reply);
    end_namespace(scrape, out);
    if (reply->passes == LENGTH(metrics)) {
        write_broker(scrape, out);
        return false;
    }
    write_type(metrics[reply->passes].name, out);
    return true;
}

static bool may_see(const struct request *request, const struct topic *topic)
{
    struct topic_name name = {.full = topic->name,
                              .base = topic->family->name,
                              .namespace = topic->family->namespace->name};
    return request_may(request, FOR_CLIENT, (struct resource){.topic = &name});
}

static enum err get_metrics(struct request *request)
{
    static const struct long_reply_kind kind = {
        sizeof(struct scrape), "text/plain; version=0.0.4; charset=utf-8", between_passes, visit,
        .visit_subscription = write_subscription};
    /* Scripts wait for a 200 from here before they have credentials. */
    int login = request->broker->settings->access.metrics_login;
    enum err refusal = login == METRICS_LOGIN_NONE ? OK : request_log_in(request);
    if (refusal && (login == METRICS_LOGIN_REQUIRED || http_header(request->http, "Authorization")))
        return refusal;

    struct long_reply *reply = long_reply_start(request, &kind);
    bool whole =
        login == METRICS_LOGIN_NONE || request_may(request, FOR_SUPER_USER, (struct resource){0});
    container_of(reply, struct scrape, reply)->whole = whole;
    if (refusal)
        return OK;
    map_each(struct family, family, &request->registry->families)
        vec_each(topic, &family->topics)
            if (*topic && (whole || may_see(request, *topic)))
                long_reply_add_topic(reply, *topic, family->namespace->id);
    return OK;
}

/* clang-format off */
const struct route metrics_routes[] = {
    {"GET", "/metrics", OF_BROKER, FOR_ANYONE, get_metrics,
     .summary = "Metrics of the broker, its topics and their subscriptions, for Prometheus"},
    {0},
};
/* clang-format on */
