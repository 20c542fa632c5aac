/* The whole broker's figures, in the forms that Pulsar Manager and its kin read. */
#include "admin/pulsar/routes.h"

#include "admin/pulsar/census.h"
#include "admin/pulsar/report.h"
#include "base/version.h"

#include <unistd.h>

/* Every topic's stats, nested by namespace, bundle and domain */

/* An item's group has its namespace, its bundle and its domain in its bits. */
#define DOMAIN_BITS 1
#define BUNDLE_BITS 16

static const struct figure topic_figures[] = {
    {LOAD(producers), "producerCount"}, {LOAD(messages_in), "msgInCount"},
    {LOAD(bytes_in), "bytesInCount"},   {LOAD(out.messages), "msgOutCount"},
    {LOAD(out.bytes), "bytesOutCount"}, {0},
};

static void nest_topic(struct long_reply *reply, const struct visit *visit)
{
    struct report *report = report_of(reply);
    const struct namespace *namespace = visit->family->namespace;
    struct short_text bundle =
        bundle_name(bundle_of_topic(&namespace->bundles, topic_name(visit->topic)));
    const char *keys[] = {namespace->name, bundle.text,
                          family_is_persistent(visit->family) ? "persistent" : "non-persistent"};
    int64_t change = report->group ^ visit->item->group;
    int levels =
        (change >> (BUNDLE_BITS + DOMAIN_BITS) != 0) + (change >> DOMAIN_BITS != 0) + (change != 0);
    for (int i = 0; i < levels && report->group; i++)
        long_reply_write(reply, "}");
    for (size_t i = LENGTH(keys) - levels; i < LENGTH(keys); i++)
        long_reply_open(reply, keys[i], json_object());
    report->group = visit->item->group;

    struct topic_stats stats = topic_get_stats(visit->topic);
    json_t *extra = stats_to_json(topic_figures, &stats.load);
    json_put_int(extra, "pendingAddEntriesCount", stats.pending_entries);
    report_topic_stats(reply, visit, &stats, extra);
}

static void close_nesting(struct long_reply *reply, UNUSED const struct visit *visit)
{
    long_reply_write(reply, report_of(reply)->group ? "}}}}" : "}");
}

static enum err get_topics(struct request *request)
{
    struct report *report = long_reply_start(request, sizeof(*report));
    struct long_reply *reply = &report->reply;
    report->by_name = report->with_cursors = true;
    int64_t place = 0;
    map_each(struct namespace, namespace, &request->registry->namespaces) {
        place++;
        families_each(topic, &namespace->families) {
            int64_t bundle = place << BUNDLE_BITS | bundle_index(namespace, topic);
            long_reply_add_topic(reply, topic, bundle << DOMAIN_BITS | !topic_is_persistent(topic));
        }
    }
    long_reply_then_write(reply, "{");
    long_reply_each_item(reply, nest_topic);
    long_reply_then(reply, close_nesting, 0);
    return OK;
}

/* Sums by namespace */

static const struct figure namespace_figures[] = {
    {LOAD(rate_in), "brk_in_rate"},           {LOAD(out.rate), "brk_out_rate"},
    {LOAD(throughput_in), "brk_in_tp_rate"},  {LOAD(out.throughput), "brk_out_tp_rate"},
    {LOAD(producers), "brk_no_of_producers"}, {LOAD(subscriptions), "brk_no_of_subscriptions"},
    {LOAD(consumers), "brk_no_of_consumers"}, {LOAD(storage_bytes), "brk_storage_size"},
    {LOAD(backlog), "brk_msg_backlog"},       {0},
};

static enum err get_metrics(struct request *request)
{
    const struct broker *broker = request->broker;
    struct census *census = census_start(request, json_array(), NULL);
    json_auto_t *names = json_of_names(&request->registry->namespaces);
    for (size_t i = 0; i < json_array_size(names); i++) {
        const struct namespace *namespace =
            map_get(&request->registry->namespaces, json_text_in(names, i));
        if (map_count(&namespace->families) == 0)
            continue;
        json_t *metrics = json_object();
        json_array_append_new(census->json,
                              json_pack("{so s{ss so ss}}", "metrics", metrics, "dimensions",
                                        "cluster", broker->settings->cluster_name, "broker",
                                        json_of_text(broker->listeners.broker_id), "namespace",
                                        namespace->name));
        long_reply_add_topics(&census->reply, &namespace->families,
                              census_add_group(census, metrics, namespace_figures));
    }
    return OK;
}

/* The load report, with sums by bundle */

/* clang-format off */
#define TRAFFIC \
    {LOAD(rate_in), "msgRateIn"}, {LOAD(throughput_in), "msgThroughputIn"}, \
    {LOAD(out.rate), "msgRateOut"}, {LOAD(out.throughput), "msgThroughputOut"}

static const struct figure bundle_figures[] = {
    TRAFFIC, {LOAD(topics), "topics"},
    {LOAD(producers), "producerCount"}, {LOAD(consumers), "consumerCount"}, {0}};

static const struct figure broker_figures[] = {
    TRAFFIC, {LOAD(topics), "numTopics"},
    {LOAD(producers), "numProducers"}, {LOAD(consumers), "numConsumers"}, {0}};
/* clang-format on */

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
        json_pack("{sf sf}", "usage", (double)platform_resident_bytes() / MIB, "limit", memory_mb));
    json_put_int(report, "startTimestamp", broker->topics.started_ms);
    json_put_int(report, "lastUpdate", broker->env->wall_ms);
}

/* Adds each of the namespace's bundles that has topics to `names` and to `sums`. */
static void count_bundles(struct census *census, const struct namespace *namespace, json_t *names,
                          json_t *sums)
{
    int64_t *groups = allocate_zeroed(bundles_count(&namespace->bundles) * sizeof(*groups));
    families_each(topic, &namespace->families) {
        size_t index = bundle_index(namespace, topic);
        if (!groups[index]) {
            json_t *name = json_sprintf("%s/%s", namespace->name,
                                        bundle_name(bundles_at(&namespace->bundles, index)).text);
            json_t *sum = json_object();
            json_put(sums, json_string_value(name), sum);
            json_array_append_new(names, name);
            groups[index] = census_add_group(census, sum, bundle_figures);
        }
        long_reply_add_topic(&census->reply, topic, groups[index]);
    }
    free(groups);
}

/* Each limit is in kilobits a second. The traffic of the machine's cards is not measured. */
static void put_bandwidth(json_t *report, const struct settings *settings)
{
    if (settings->card_gbps <= 0)
        return;
    double limit = settings->card_gbps * 1000 * 1000 * platform_network_cards();
    json_put(report, "bandwidthIn", json_pack("{sf}", "limit", limit));
    json_put(report, "bandwidthOut", json_pack("{sf}", "limit", limit));
}

static enum err get_load_report(struct request *request)
{
    json_t *report = json_object(), *names = json_array(), *sums = json_object();
    struct census *census = census_start(request, report, broker_figures);
    map_each(struct namespace, namespace, &request->registry->namespaces)
        count_bundles(census, namespace, names, sums);
    put_broker(report, request->broker);
    put_bandwidth(report, request->broker->settings);
    json_put_int(report, "numBundles", (int64_t)json_array_size(names));
    json_put(report, "bundles", json_sorted(names));
    json_put(report, "lastStats", sums);
    return OK;
}

/* Pulsar answers only under a load manager that is neither its default nor standalone's. */
static enum err get_availability(struct request *request)
{
    return request_fail(request, ERR_CONFLICT,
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
