/* The whole broker's figures, in the forms that Pulsar Manager and its kin read. */
#include "admin/pulsar/routes.h"

#include "admin/metrics/usage.h"
#include "admin/pulsar/topic_stats.h"
#include "admin/router/long_reply.h"
#include "base/version.h"

#include <unistd.h>

/* A long reply's group: by namespace, then by bundle, then by domain. */
#define DOMAIN_BITS 1
#define BUNDLE_BITS 16

static void long_reply_all(struct request *request, const struct long_reply_kind *kind)
{
    struct long_reply *reply = long_reply_start(request, kind);
    int64_t place = 0;
    map_each(struct namespace, namespace, &request->registry->namespaces) {
        place++;
        map_each(struct family, family, &namespace->families)
            vec_each(topic, &family->topics) {
                if (!*topic)
                    continue;
                int64_t bundle = bundles_locate(&namespace->bundles, bundle_hash((*topic)->name));
                long_reply_add_topic(reply, *topic,
                                     (place << BUNDLE_BITS | bundle) << DOMAIN_BITS |
                                         !family_is_persistent(family));
            }
    }
}

/* Every topic's stats, nested by namespace, bundle and domain */

struct nesting {
    struct long_reply reply;
    int64_t group; /* of the objects that are open; 0 before the first */
};

static void nest_topic(struct long_reply *reply, struct family *family, struct topic *topic,
                       FILE *out)
{
    struct nesting *nesting = container_of(reply, struct nesting, reply);
    int64_t change = nesting->group ^ reply->group;
    int levels =
        (change >> (BUNDLE_BITS + DOMAIN_BITS) != 0) + (change >> DOMAIN_BITS != 0) + (change != 0);
    fprintf(out, "%.*s", nesting->group ? levels : 0, "}}}");
    nesting->group = reply->group;
    if (levels > 2)
        long_reply_open_object(reply, family->namespace->name, out);
    if (levels > 1)
        long_reply_open_object(
            reply, bundle_name(bundle_of_topic(&family->namespace->bundles, topic->name)).text,
            out);
    if (levels > 0)
        long_reply_open_object(reply,
                               family_is_persistent(family) ? "persistent" : "non-persistent", out);

    json_t *stats = topic_stats(topic);
    json_put_int(stats, "producerCount", (int64_t)map_count(&topic->producers));
    json_put_int(stats, "pendingAddEntriesCount",
                 topic->core.ml->end.seq - topic->core.ml->committed);
    long_reply_write_key(reply, topic->name, out);
    long_reply_write_topic_stats(reply, topic, stats, true, out);
}

static void nest_subscription(struct long_reply *reply, UNUSED const struct topic *topic,
                              const struct subscription *subscription, FILE *out)
{
    json_t *stats = subscription_stats(subscription);
    if (!stats)
        return;
    long_reply_list_consumers(reply, long_reply_place(reply), subscription->name);
    long_reply_write_subscription_stats(reply, subscription->name, stats, out);
}

static bool frame_nesting(struct long_reply *reply, FILE *out)
{
    const struct nesting *nesting = container_of(reply, struct nesting, reply);
    fputs(reply->passes == 0 ? "{" : nesting->group ? "}}}}" : "}", out);
    return reply->passes == 0;
}

static enum err get_topics(struct request *request)
{
    static const struct long_reply_kind kind = {sizeof(struct nesting), "application/json",
                                                frame_nesting, nest_topic,
                                                .visit_subscription = nest_subscription};
    long_reply_all(request, &kind);
    return OK;
}

/* Sums, by namespace or by bundle */

struct tally {
    struct long_reply reply;
    struct map sums; /* struct usage, by name */
    struct usage total;
};

static void count(struct long_reply *reply, const char *name, struct topic *topic)
{
    struct tally *tally = container_of(reply, struct tally, reply);
    struct usage usage = usage_of_topic(topic);
    if (!map_get(&tally->sums, name))
        map_put(&tally->sums, name, NEW(struct usage));
    usage_add(map_get(&tally->sums, name), &usage);
    usage_add(&tally->total, &usage);
}

static void count_by_namespace(struct long_reply *reply, struct family *family, struct topic *topic,
                               UNUSED FILE *out)
{
    count(reply, family->namespace->name, topic);
}

static void count_by_bundle(struct long_reply *reply, struct family *family, struct topic *topic,
                            UNUSED FILE *out)
{
    const struct namespace *namespace = family->namespace;
    char *name = text_format("%s/%s", namespace->name,
                             bundle_name(bundle_of_topic(&namespace->bundles, topic->name)).text);
    count(reply, name, topic);
    free(name);
}

static void release_tally(struct long_reply *reply)
{
    map_clear(&container_of(reply, struct tally, reply)->sums, free);
}

static json_t *namespace_metrics(const struct broker *broker, const char *name,
                                 const struct usage *usage)
{
    return json_pack(
        "{s{sf sf sf sf sI sI sI sI sI} s{ss so ss}}", "metrics", "brk_in_rate", usage->rate_in,
        "brk_out_rate", usage->rate_out, "brk_in_tp_rate", usage->throughput_in, "brk_out_tp_rate",
        usage->throughput_out, "brk_no_of_producers", (json_int_t)usage->producers,
        "brk_no_of_subscriptions", (json_int_t)usage->subscriptions, "brk_no_of_consumers",
        (json_int_t)usage->consumers, "brk_storage_size", (json_int_t)usage->storage_bytes,
        "brk_msg_backlog", (json_int_t)usage->backlog_entries, "dimensions", "cluster",
        broker->settings->cluster_name, "broker", json_of_text(broker->listeners.broker_id),
        "namespace", name);
}

static bool write_metrics(struct long_reply *reply, FILE *out)
{
    const struct tally *tally = container_of(reply, struct tally, reply);
    if (reply->passes == 0)
        return true;
    json_t *names = json_of_names(&tally->sums);
    json_t *list = json_array();
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_text_in(names, i);
        json_array_append_new(list,
                              namespace_metrics(reply->broker, name, map_get(&tally->sums, name)));
    }
    json_decref(names);
    json_write(list, out);
    return false;
}

static json_t *rates_of(const struct usage *usage)
{
    return json_pack("{sf sf sf sf}", "msgRateIn", usage->rate_in, "msgRateOut", usage->rate_out,
                     "msgThroughputIn", usage->throughput_in, "msgThroughputOut",
                     usage->throughput_out);
}

static void put_broker(json_t *report, const struct broker *broker)
{
    double memory_mb = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE) / MIB;
    json_put(report, "loadReportType", json_string("LocalBrokerData"));
    json_put(report, "brokerVersionString", json_string(PULSAR_VERSION));
    json_put(report, "webServiceUrl", json_of_text(broker_url(broker, SCHEME_HTTP)));
    json_put(report, "webServiceUrlTls", json_of_text(broker_url(broker, SCHEME_HTTPS)));
    json_put(report, "pulsarServiceUrl", json_of_text(broker_url(broker, SCHEME_PULSAR)));
    json_put(report, "pulsarServiceUrlTls", json_of_text(broker_url(broker, SCHEME_PULSAR_TLS)));
    json_put(report, "persistentTopicsEnabled", json_boolean(broker->settings->persistent_topics));
    json_put(report, "nonPersistentTopicsEnabled",
             json_boolean(broker->settings->non_persistent_topics));
    json_put(
        report, "memory",
        json_pack("{sf sf}", "usage", usage_of_process().resident_bytes / MIB, "limit", memory_mb));
    json_put_int(report, "startTimestamp", broker->topics.started_ms);
    json_put_int(report, "lastUpdate", broker->env->wall_ms);
}

static bool write_load_report(struct long_reply *reply, FILE *out)
{
    const struct tally *tally = container_of(reply, struct tally, reply);
    if (reply->passes == 0)
        return true;
    json_t *names = json_of_names(&tally->sums);
    json_t *bundles = json_object();
    for (size_t i = 0; i < json_array_size(names); i++) {
        const struct usage *usage = map_get(&tally->sums, json_text_in(names, i));
        json_t *stats = rates_of(usage);
        json_put_int(stats, "topics", (int64_t)usage->topics);
        json_put_int(stats, "producerCount", (int64_t)usage->producers);
        json_put_int(stats, "consumerCount", (int64_t)usage->consumers);
        json_put(bundles, json_text_in(names, i), stats);
    }
    json_t *report = rates_of(&tally->total);
    put_broker(report, reply->broker);
    json_put_int(report, "numTopics", (int64_t)tally->total.topics);
    json_put_int(report, "numProducers", (int64_t)tally->total.producers);
    json_put_int(report, "numConsumers", (int64_t)tally->total.consumers);
    json_put_int(report, "numBundles", (int64_t)json_array_size(names));
    json_put(report, "bundles", names);
    json_put(report, "lastStats", bundles);
    json_write(report, out);
    return false;
}

static enum err get_metrics(struct request *request)
{
    static const struct long_reply_kind kind = {sizeof(struct tally), "application/json",
                                                write_metrics, count_by_namespace,
                                                .release = release_tally};
    long_reply_all(request, &kind);
    return OK;
}

static enum err get_load_report(struct request *request)
{
    static const struct long_reply_kind kind = {sizeof(struct tally), "application/json",
                                                write_load_report, count_by_bundle,
                                                .release = release_tally};
    long_reply_all(request, &kind);
    return OK;
}

/* Pulsar answers only under a load manager that is neither its default nor standalone's. */
static enum err get_availability(struct request *request)
{
    return error_set(request->error, ERR_CONFLICT,
                     "There is no load manager that ranks brokers by their resources");
}

#define STATS_PATH "/admin/v2/broker-stats"

/* clang-format off */
const struct route broker_stats_routes[] = {
    {"GET", STATS_PATH "/topics", OF_BROKER, FOR_SUPER_USER, get_topics,
     .summary = "Every topic's stats, by namespace, bundle and domain"},
    {"GET", STATS_PATH "/destinations", OF_BROKER, FOR_SUPER_USER, get_topics,
     .summary = "The older name of broker-stats/topics"},
    {"GET", STATS_PATH "/metrics", OF_BROKER, FOR_SUPER_USER, get_metrics,
     .summary = "Rates, clients and sizes by namespace"},
    {"GET", STATS_PATH "/load-report", OF_BROKER, FOR_SUPER_USER, get_load_report,
     .summary = "Rates and clients by bundle, and the broker's memory"},
    {"GET", STATS_PATH "/broker-resource-availability/{tenant}/{namespace}",
     OF_NAMESPACE, FOR_SUPER_USER, get_availability,
     .summary = "Answers 409, as Pulsar does under its usual load managers"},
    {0},
};
/* clang-format on */
