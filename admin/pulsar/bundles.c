/* What acts on all the topics of a namespace or, given a {bundle}, on those of one bundle. */
#include "admin/pulsar/routes.h"

#include "broker/topic/stats.h"

#define BUNDLE_PATH NAMESPACE_PATH "/{bundle}"

static void collect(struct request *request, const struct bundle *bundle)
{
    families_each(topic, &request->namespace->families)
        if (!bundle || bundle_has(*bundle, bundle_hash(topic_name(topic))))
            vec_push(&request->topics.list, topic);
}

size_t bundle_index(const struct namespace *namespace, const struct topic *topic)
{
    return bundles_locate(&namespace->bundles, bundle_hash(topic_name(topic)));
}

static double flow_of(struct topic *topic)
{
    struct topic_load load = topic_get_load(topic);
    return load.rate_in + load.out.rate;
}

/* Returns the bundle with the most topics or, `by_flow`, the most messages a second. */
static struct bundle heaviest_bundle(const struct namespace *namespace, bool by_flow)
{
    double *weights = allocate_zeroed(bundles_count(&namespace->bundles) * sizeof(double));
    size_t heaviest = 0;
    families_each(topic, &namespace->families) {
        size_t index = bundle_index(namespace, topic);
        weights[index] += by_flow ? flow_of(topic) : 1;
        heaviest = weights[index] > weights[heaviest] ? index : heaviest;
    }
    free(weights);
    return bundles_at(&namespace->bundles, heaviest);
}

static enum err find_bundle(struct request *request, const char *name, struct bundle *bundle)
{
    if (text_equal(name, "LARGEST") || text_equal(name, "HOT"))
        *bundle = heaviest_bundle(request->namespace, text_equal(name, "HOT"));
    else
        TRY(bundles_find(&request->namespace->bundles, name, bundle, request->error));
    collect(request, bundle);
    return OK;
}

enum err request_find_bundle_topics(struct request *request, const char *usual)
{
    const char *name = request_path(request, "bundle") ?: usual;
    struct bundle bundle;
    if (name && *name)
        return find_bundle(request, name, &bundle);
    collect(request, NULL);
    return OK;
}

static enum err get_bundles(struct request *request)
{
    return reply_json(request, bundles_to_json(&request->namespace->bundles));
}

static enum err unload(struct request *request)
{
    TRY(check_own_broker(request, "destinationBroker"));
    TRY(request_find_bundle_topics(request, NULL));
    return unload_topics(request);
}

static enum err clear_backlogs(struct request *request)
{
    struct subscriptions found;
    TRY(request_find_bundle_topics(request, NULL));
    TRY(select_subscriptions(request, &found));
    return clear_backlogs_of(found);
}

static enum err clear_subscription_backlog(struct request *request)
{
    if (text_after(request_path(request, "subscription"), REPLICATOR_PREFIX))
        return request_fail(request, ERR_FORBIDDEN,
                            "Clearing the backlog of a replicator cursor is not allowed for this "
                            "request");
    return clear_backlogs(request);
}

static enum err clear_named_backlog(struct request *request)
{
    bool subscription_only = TRY_FLAG(request, "subscriptionOnly", false);
    return subscription_only ? clear_subscription_backlog(request) : clear_backlogs(request);
}

static enum err unsubscribe(struct request *request)
{
    struct subscriptions found;
    TRY(request_find_bundle_topics(request, NULL));
    TRY(select_subscriptions(request, &found));
    if (found.count > 0 && subscription_replicates_to(found.items[0]))
        return request_fail(request, ERR_INVALID,
                            "Cannot unsubscribe a replication cursor: take its cluster out of the "
                            "replication policy");
    return subscriptions_delete(request, found, false);
}

/* There is no ownership to give up, so deleting a bundle only empties it. */
static enum err delete_bundle(struct request *request)
{
    bool force = TRY_FLAG(request, "force", false);
    struct bundle bundle;
    TRY(bundles_find(&request->namespace->bundles, request_path(request, "bundle"), &bundle,
                     request->error));
    if (force && !request->broker->settings->force_delete_namespace)
        return request_fail(request, ERR_NOT_ALLOWED,
                            "Broker doesn't allow forced deletion of bundles: "
                            "forceDeleteNamespaceAllowed is false");
    collect(request, &bundle);
    if (!force && request->topics.list.count > 0)
        return request_fail(request, ERR_CONFLICT, "Cannot delete non empty bundle");
    vec_each(topic, &request->topics.list)
        TRY(family_delete_topic(topic_family(*topic), *topic, true, request->error));
    return OK;
}

/* True if the query's `topics`, which may be repeated or absent, covers the topic or its family. */
static bool is_asked_for(struct request *request, const struct topic *topic)
{
    vec_each(parameter, &request->query) {
        const char *name;
        /* Java's client encodes each name twice. */
        if (text_equal(parameter->name, "topics") &&
            (text_equal(parameter->value, topic_name(topic)) ||
             text_equal(parameter->value, topic_family(topic)->name) ||
             (url_decode(request->arena, parameter->value, strlen(parameter->value), &name,
                         request->error) == OK &&
              (text_equal(name, topic_name(topic)) ||
               text_equal(name, topic_family(topic)->name)))))
            return true;
    }
    return !request_query(request, "topics");
}

static enum err get_hashes(struct request *request)
{
    struct bundle bundle;
    TRY(find_bundle(request, request_path(request, "bundle"), &bundle));
    json_t *hashes = json_object();
    vec_each(topic, &request->topics.list)
        if (is_asked_for(request, *topic))
            json_put_int(hashes, topic_name(*topic), bundle_hash(topic_name(*topic)));
    return reply_json(request,
                      json_pack("{ss ss so}", "namespace", request->namespace->name, "bundle",
                                bundle_name(bundle).text, "topicHashPositions", hashes));
}

/* Splitting */

struct cuts {
    uint32_t *items; /* in the request's arena */
    size_t count;
};

struct weight {
    uint32_t hash;
    double share;
};

static int compare_hashes(const void *first, const void *second)
{
    const struct weight *a = first;
    const struct weight *b = second;
    return order_of(a->hash, b->hash);
}

/* Cuts midway between the two topics where the weight is most nearly halved, if there are two. A
 * quiet topic weighs a little, so that an idle bundle is halved by count. */
static void cut_by_weight(struct request *request, bool by_flow, struct cuts *cuts)
{
    size_t count = request->topics.list.count;
    if (count < 2)
        return;
    struct weight *weights = arena_allocate(request->arena, count * sizeof(*weights));
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        struct topic *topic = request->topics.list.items[i];
        weights[i] =
            (struct weight){bundle_hash(topic_name(topic)), by_flow ? flow_of(topic) + 0x1p-20 : 1};
        total += weights[i].share;
    }
    qsort(weights, count, sizeof(*weights), compare_hashes);
    size_t upper = 1;
    double below = weights[0].share;
    for (; upper < count - 1 && 2 * below + weights[upper].share < total; upper++)
        below += weights[upper].share;
    uint32_t low = weights[upper - 1].hash;
    cuts->items[cuts->count++] = low + (uint32_t)max((weights[upper].hash - low) / 2, 1);
}

static enum err cut_as_told(struct request *request, struct bundle bundle, struct cuts *cuts)
{
    const json_t *positions = request->body;
    if (json_array_size(positions) == 0)
        return request_fail(request, ERR_INVALID,
                            "With specified_positions_divide split algorithm, splitBoundaries must "
                            "not be empty. Give an array of positions as the body");
    for (size_t i = 0; i < json_array_size(positions); i++) {
        int64_t position = -1;
        TRY(json_read_int(json_array_get(positions, i), "A position", INT64_MIN, INT64_MAX,
                          &position, request->error));
        if (position <= bundle.low || position >= bundle.high)
            return request_fail(request, ERR_INVALID,
                                "The position %" PRId64 " is not inside the bundle %s", position,
                                bundle_name(bundle).text);
        cuts->items[cuts->count++] = (uint32_t)position;
    }
    return OK;
}

static enum err split(struct request *request)
{
    int algorithm = request->broker->settings->split_algorithm;
    struct bundle bundle;
    if (request_query_choice(request, "splitAlgorithmName", split_algorithm_names, &algorithm) !=
        OK)
        return request_fail(request, ERR_INVALID,
                            "Unsupported namespace bundle split algorithm, supported algorithms "
                            "are [%s, %s, %s, %s]",
                            split_algorithm_names[0], split_algorithm_names[1],
                            split_algorithm_names[2], split_algorithm_names[3]);
    bool unloading = TRY_FLAG(request, "unload", false);
    TRY(find_bundle(request, request_path(request, "bundle"), &bundle));
    if (bundle.high - bundle.low < 2)
        return request_fail(request, ERR_INVALID, "The bundle %s is too narrow to split",
                            bundle_name(bundle).text);

    struct cuts cuts = {.items =
                            arena_allocate(request->arena, (json_array_size(request->body) + 1) *
                                                               sizeof(uint32_t))};
    if (algorithm == SPLIT_RANGE)
        cuts.items[cuts.count++] = bundle.low + (bundle.high - bundle.low) / 2;
    else if (algorithm == SPLIT_AT_POSITIONS)
        TRY(cut_as_told(request, bundle, &cuts));
    else
        cut_by_weight(request, algorithm == SPLIT_FLOW, &cuts);
    TRY(namespace_split(request->namespace, cuts.items, cuts.count, request->error));
    return unloading && cuts.count > 0 ? unload_topics(request) : OK;
}

/* clang-format off */
const struct route bundle_routes[] = {
    {"GET", NAMESPACE_PATH "/bundles", OF_NAMESPACE, FOR_CLIENT, get_bundles,
     .summary = "The boundaries of a namespace's bundles"},
    {"PUT", NAMESPACE_PATH "/unload", OF_NAMESPACE, FOR_SUPER_USER, unload,
     .summary = "Make the clients of a namespace's topics reconnect"},
    {"POST", NAMESPACE_PATH "/clearBacklog", OF_NAMESPACE, FOR_CONSUMER, clear_backlogs,
     .summary = "Clear every backlog in a namespace"},
    {"POST", NAMESPACE_PATH "/clearBacklog/{subscription}",
     OF_NAMESPACE, FOR_CONSUMER, clear_backlogs,
     .summary = "Clear a subscription's backlog on every topic of a namespace"},
    {"POST", NAMESPACE_PATH "/unsubscribe/{subscription}", OF_NAMESPACE, FOR_CONSUMER, unsubscribe,
     .summary = "Delete a subscription from every topic of a namespace"},

    {"DELETE", BUNDLE_PATH, OF_NAMESPACE, FOR_SUPER_USER, delete_bundle,
     .summary = "Check that a bundle is empty or, by force, delete its topics",
     .query = "force:boolean"},
    {"PUT", BUNDLE_PATH "/unload", OF_NAMESPACE, FOR_SUPER_USER, unload,
     .summary = "Make the clients of a bundle's topics reconnect"},
    {"PUT", BUNDLE_PATH "/split", OF_NAMESPACE, FOR_SUPER_USER, split,
     .summary = "Split a bundle",
     .query = "splitAlgorithmName:string unload:boolean",
     .body = "[536870912]"},
    {"GET", BUNDLE_PATH "/topicHashPositions", OF_NAMESPACE, FOR_ADMIN, get_hashes,
     .summary = "The hashes of a bundle's topics", .query = "topics:string"},
    {"POST", BUNDLE_PATH "/clearBacklog", OF_NAMESPACE, FOR_CONSUMER, clear_backlogs,
     .summary = "Clear every backlog in a bundle"},
    {"POST", BUNDLE_PATH "/clearBacklog/{subscription}",
     OF_NAMESPACE, FOR_CONSUMER, clear_named_backlog,
     .summary = "Clear a subscription's backlog on every topic of a bundle",
     .query = "subscriptionOnly:boolean"},
    {"POST", BUNDLE_PATH "/clearSubscriptionBacklog/{subscription}",
     OF_NAMESPACE, FOR_CONSUMER, clear_subscription_backlog,
     .summary = "Clear a subscription's backlog on every topic of a bundle, but never a replicator's"},
    {"POST", BUNDLE_PATH "/unsubscribe/{subscription}", OF_NAMESPACE, FOR_CONSUMER, unsubscribe,
     .summary = "Delete a subscription from every topic of a bundle"},
    {0},
};
/* clang-format on */
