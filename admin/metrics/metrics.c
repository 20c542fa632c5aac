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
};

struct metric {
    const char *name;
    enum grain grain;
    struct figure figure;
    bool has_total; /* its sum over the broker is shown too, as pulsar_broker_... */
};

/* clang-format off */
#define TOPIC(member)        .figure = {FIGURE_OF(struct topic_load, member)}
#define SUBSCRIPTION(member) .figure = {FIGURE_OF(struct subscription_load, member)}
#define REPLICATION(member)  .figure = {FIGURE_OF(struct replication_stats, member)}

/* The first pass also finds the totals. */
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
    struct topic_load total;

    /* A pass that sums by namespace keeps the current one here. */
    char *namespace;
    struct topic_load sum;
    struct replication_list replication;
};

static struct scrape *scrape_of(struct long_reply *reply)
{
    return container_of(reply, struct scrape, reply);
}

/* Samples */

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

/* Writes this pass's figure of `stats`. The sample is about the visited topic or, if `visit` is
 * NULL, the namespace that has been summed. `label` names one more label, or is NULL. */
static void write_sample(struct long_reply *reply, const struct visit *visit, const char *label,
                         const char *value, const void *stats)
{
    const struct scrape *scrape = scrape_of(reply);
    begin_sample(reply, scrape->metric->name);
    if (visit)
        write_topic_labels(reply, visit);
    else
        write_label(",namespace", scrape->namespace, reply->out);
    if (label)
        write_label(label, value, reply->out);
    fprintf(reply->out, "} %.15g\n", figure_value(&scrape->metric->figure, stats));
}

static void write_clusters(struct long_reply *reply, const struct visit *visit,
                           const struct replication_list *list)
{
    vec_each(stats, &list->clusters)
        write_sample(reply, visit, ",remote_cluster", stats->cluster, stats);
}

/* A pass with samples for each topic */

static void write_subscription(struct long_reply *reply, const struct visit *visit)
{
    struct subscription_load load;
    if (subscription_get_load(visit->subscription, &load))
        write_sample(reply, visit, ",subscription", subscription_name(visit->subscription), &load);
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
        struct topic_load load = topic_get_load(visit->topic);
        write_sample(reply, visit, NULL, NULL, &load);
    }
}

/* A pass with samples for each namespace */

static void forget_namespace(struct long_reply *reply)
{
    struct scrape *scrape = scrape_of(reply);
    free(scrape->namespace);
    scrape->namespace = NULL;
    scrape->sum = (struct topic_load){0};
    replication_list_free(&scrape->replication);
}

static void write_namespace(struct long_reply *reply, UNUSED const struct visit *visit)
{
    struct scrape *scrape = scrape_of(reply);
    if (scrape->sum.topics > 0)
        write_sample(reply, NULL, NULL, NULL, &scrape->sum);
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
    struct topic_load load = topic_get_load(visit->topic);
    stats_merge(topic_load_figures(), &scrape->sum, &load);
    if (scrape->metric == metrics)
        stats_merge(topic_load_figures(), &scrape->total, &load);
}

static void write_metric(struct long_reply *reply, const struct visit *visit)
{
    const struct metric *metric = scrape_of(reply)->metric = &metrics[visit->number];
    write_type(metric->name, reply->out);
    if (metric->grain != PER_NAMESPACE && reply->broker->settings->topic_metrics) {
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

static void write_broker(struct long_reply *reply, UNUSED const struct visit *visit)
{
    const struct scrape *scrape = scrape_of(reply);
    for (size_t i = 0; scrape->whole && i < LENGTH(metrics); i++)
        if (metrics[i].has_total)
            write_figure(
                reply, text_short("pulsar_broker_%s", text_after(metrics[i].name, "pulsar_")).text,
                figure_value(&metrics[i].figure, &scrape->total));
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
