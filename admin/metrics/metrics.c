/* The scrape. A metric's samples must stand together, so each
 * metric is one pass over the topics. */
#include "admin/metrics/routes.h"

#include "admin/metrics/internal.h"

struct scrape {
    struct long_reply reply;
    const struct metric *metric; /* of this pass */
    bool whole;                  /* the caller may see every topic */
    double *totals;              /* over the broker, for each metric */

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

static void write_topic_labels(struct long_reply *reply, const struct visit *visit)
{
    const struct family *family = visit->family;
    FILE *out = reply->out;
    write_label(",namespace", family->namespace->name, out);
    bool split = reply->broker->settings->partition_label;
    write_label(",topic", split ? family->name : topic_name(visit->topic), out);
    if (split)
        fprintf(out, ",partition=\"%d\"", topic_partition(visit->topic));
    const json_t *keys = namespace_policy(family->namespace, "allowedTopicPropertyKeysForMetrics");
    for (size_t i = 0; i < json_array_size(keys); i++) {
        const char *value = json_text_at(family->properties, json_text_in(keys, i));
        bool taken =
            (split && text_equal(json_text_in(keys, i), "partition")) ||
            (scrape_of(reply)->metric->status && text_equal(json_text_in(keys, i), "status"));
        if (value && !taken) {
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
    if (scrape->metric->status)
        write_label(",status", scrape->metric->status, reply->out);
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
        *value = topic_is_shadow(topic) ? 0 : *value;
    } else if (metric->source == FROM_OFFLOAD) {
        struct offload_figures figures;
        shown = offload_get_figures(reply->broker->offload, topic, &figures);
        *value = figure_value(&metric->figure, &figures);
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
    if (metric == metrics || !text_equal(metric->name, metric[-1].name))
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

/* What follows the passes */

static void write_rest(struct long_reply *reply, UNUSED const struct visit *visit)
{
    const struct scrape *scrape = scrape_of(reply);
    if (scrape->whole) {
        write_groups(reply);
        write_broker(reply, scrape->totals);
    }
    write_process(reply);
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
    scrape->totals = memset(arena_allocate(&reply->arena, metric_count * sizeof(double)), 0,
                            metric_count * sizeof(double));
    scrape->whole =
        login == METRICS_LOGIN_NONE || request_may(request, FOR_SUPER_USER, (struct resource){0});
    for (size_t i = 0; i < metric_count; i++)
        long_reply_then(reply, write_metric, (int64_t)i);
    long_reply_then(reply, write_rest, 0);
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
