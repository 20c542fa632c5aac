/* What a dashboard needs, each in one request. */
#include "admin/geminga/routes.h"

#include "admin/pulsar/census.h"
#include "admin/pulsar/routes.h"
#include "base/version.h"
#include "broker/scalable/scalable.h"

#include <strings.h>

/* Figures that are 0 are left out, as nearly all are among thousands of topics. */
static const struct figure group_figures[] = {
    {LOAD(topics), "partitions"}, /* A topic that is not partitioned counts as one. */
    {LOAD(producers), "producers", .unless_zero = true},
    {LOAD(subscriptions), "subscriptions", .unless_zero = true},
    {LOAD(consumers), "consumers", .unless_zero = true},
    {LOAD(rate_in), "msgRateIn", .unless_zero = true},
    {LOAD(out.rate), "msgRateOut", .unless_zero = true},
    {LOAD(throughput_in), "msgThroughputIn", .unless_zero = true},
    {LOAD(out.throughput), "msgThroughputOut", .unless_zero = true},
    {LOAD(storage_bytes), "storageSize", .unless_zero = true},
    {LOAD(backlog_bytes), "backlogSize", .unless_zero = true},
    {LOAD(backlog), "msgBacklog", .unless_zero = true},
    {0},
};

/* A topic's row counts its partitions in its own way. */
static const struct figure *const topic_figures = &group_figures[1];

static const struct right {
    const char *name;
    enum permission permission;
} named_rights[] = {
    {"produce", FOR_PRODUCER}, {"consume", FOR_CONSUMER}, {"functions", FOR_FUNCTIONS},
    {"sources", FOR_SOURCES},  {"sinks", FOR_SINKS},      {"packages", FOR_PACKAGES},
    {"administer", FOR_ADMIN},
};

static bool has_any_right(const struct request *request, struct resource resource)
{
    for (size_t i = 0; i < LENGTH(named_rights); i++)
        if (request_may(request, named_rights[i].permission, resource))
            return true;
    return false;
}

/* Leaves `rights` NULL unless the query names a topic or a namespace. */
static enum err find_rights(struct request *request, json_t **rights)
{
    const char *topic = text_given(request_query(request, "topic"));
    struct topic_name name;
    struct resource resource = {.namespace = text_given(request_query(request, "namespace"))};
    if (topic) {
        TRY(topic_name_parse(topic, request->arena, &name, request->error));
        resource = (struct resource){.topic = &name};
    } else if (!resource.namespace) {
        return OK;
    } else if (!strchr(resource.namespace, '/')) {
        return request_fail(request, ERR_BAD_REQUEST, "namespace must be as public/default");
    }
    *rights = json_object();
    for (size_t i = 0; i < LENGTH(named_rights); i++)
        json_put(*rights, named_rights[i].name,
                 json_boolean(request_may(request, named_rights[i].permission, resource)));
    return OK;
}

static enum err get_session(struct request *request)
{
    const struct broker *broker = request->broker;
    const char *role = request->identity.role;
    json_t *rights = NULL;
    TRY(find_rights(request, &rights));
    return reply_json(
        request,
        json_pack("{ss ss ss sb so? sb sb so*}", "version", GEMINGA_VERSION, "cluster",
                  broker->settings->cluster_name, "broker", broker->listeners.broker_id,
                  "authentication", broker->settings->access.authentication, "role",
                  *role ? json_of_text(role) : NULL, "superUser",
                  request_may(request, FOR_SUPER_USER, (struct resource){0}), "testControls",
                  broker->controls && request_may(request, FOR_SUPER_USER,
                                                  (struct resource){.needs_super_user = true}),
                  "may", rights));
}

/* Sums over groups of topics: namespaces, or the bundles of one */

/* Appends `object` to `list`, and returns its group. */
static int64_t add_group(struct census *census, json_t *list, json_t *object)
{
    json_array_append_new(list, object);
    return census_add_group(census, object, group_figures);
}

static enum err get_namespaces(struct request *request)
{
    struct registry *registry = request->registry;
    json_t *tenants = json_array(), *list = json_array();
    map_each(struct tenant, tenant, &registry->tenants)
        if (request_may(request, FOR_ADMIN, (struct resource){.tenant = tenant->name}))
            json_array_append_new(tenants, json_string(tenant->name));
    struct census *census = census_start(
        request, json_pack("{so so}", "namespaces", list, "tenants", json_sorted(tenants)),
        group_figures);

    map_each(struct namespace, namespace, &registry->namespaces) {
        struct resource resource = {.namespace = namespace->name};
        if (!request_may(request, FOR_CLIENT, resource)) {
            /* A grant for functions or the like shows nothing of the topics. */
            if (has_any_right(request, resource))
                json_array_append_new(list, json_pack("{ss}", "name", namespace->name));
            continue;
        }
        const json_t *properties = request_may(request, FOR_ADMIN, resource)
                                       ? namespace_policy(namespace, "properties")
                                       : NULL;
        json_t *row = json_pack("{ss sI ss*}", "name", namespace->name, "topics",
                                (json_int_t)map_count(&namespace->families), "description",
                                json_text_at(properties, "description"));
        long_reply_add_topics(&census->reply, &namespace->families, add_group(census, list, row));
    }
    return OK;
}

static enum err get_bundles(struct request *request)
{
    const struct bundles *bundles = &request->namespace->bundles;
    json_t *list = json_array();
    struct census *census =
        census_start(request, json_pack("{so}", "bundles", list), group_figures);
    for (size_t i = 0; i < bundles_count(bundles); i++)
        add_group(census, list,
                  json_pack("{ss}", "name", bundle_name(bundles_at(bundles, i)).text));
    families_each(topic, &request->namespace->families)
        long_reply_add_topic(&census->reply, topic,
                             1 + (int64_t)bundle_index(request->namespace, topic));
    return OK;
}

/* One row for each topic, with its partitions summed */

static void write_family(struct long_reply *reply, const struct visit *visit)
{
    const struct family *family = visit->family;
    struct topic_load sum = {0};
    int64_t subscriptions = 0; /* Every partition has the same ones. */
    family_each(partition, family) {
        struct topic_load load = topic_get_load(partition);
        stats_merge(topic_load_figures(), &sum, &load);
        subscriptions = max(subscriptions, load.subscriptions);
    }
    sum.subscriptions = subscriptions;
    json_t *row = stats_to_json(topic_figures, &sum);
    json_put(row, "name", json_string(family->name));
    if (family->fence)
        json_put(row, "setAside", json_true());
    if (family->partitioned)
        json_put_int(row, "partitions", family_partitions(family));
    const struct scalable *scalable = scalable_of(reply->broker->scalables, family);
    if (scalable)
        json_put_int(row, "segments", layout_count_active(&scalable->layout));
    long_reply_write_json(reply, NULL, row);
}

static enum err get_topics(struct request *request)
{
    struct long_reply *reply = long_reply_list_items(request, write_family);
    map_each(struct family, family, &request->namespace->families)
        long_reply_add_family(reply, family);
    return OK;
}

/* The topics of all namespaces, by a part of their names */

#define MOST_FOUND 100
#define MOST_WORDS 8

struct name_search {
    const char *text;
    const char *words[MOST_WORDS];
    size_t word_count;
};

/* True if the text is the topic's name, in its full form or a shorter one. */
static bool is_named(const char *full, const char *text)
{
    const char *end = full + strlen(full) - min(strlen(text), strlen(full));
    return strcasecmp(end, text) == 0 && (end == full || end[-1] == '/');
}

/* Only a word with a slash is held against the scheme and the namespace too. */
static bool has_words(const char *full, const struct name_search *search)
{
    for (size_t i = 0; i < search->word_count; i++) {
        const char *word = search->words[i];
        if (!strcasestr(strchr(word, '/') ? full : strrchr(full, '/'), word))
            return false;
    }
    return true;
}

static bool may_use(const struct request *request, const struct family *family)
{
    SCRATCH_ARENA(arena);
    struct topic_name name;
    return topic_name_parse(family->name, &arena, &name, request->error) == OK &&
           request_may(request, FOR_CLIENT, (struct resource){.topic = &name});
}

static enum err find_topics(struct request *request)
{
    struct name_search search = {.text = request_query(request, "name") ?: ""};
    char *rest = arena_copy(request->arena, search.text);
    for (const char *word; (word = strsep(&rest, " "));) {
        if (*word && search.word_count == MOST_WORDS)
            return request_fail(request, ERR_BAD_REQUEST, "name may have at most %d words",
                                MOST_WORDS);
        if (*word)
            search.words[search.word_count++] = word;
    }
    struct long_reply *reply = long_reply_list_items(request, write_family);
    int found = 0;
    for (int exact = true; exact >= false; exact--)
        map_each(struct family, family, &request->registry->families)
            if (found < MOST_FOUND && is_named(family->name, search.text) == exact &&
                has_words(family->name, &search) && may_use(request, family)) {
                long_reply_add_family(reply, family);
                found++;
            }
    return OK;
}

/* One row for each topic and other cluster */

static void write_replicators(struct long_reply *reply, const struct visit *visit)
{
    struct replication_list list = topic_get_replication(visit->topic);
    vec_each(stats, &list.clusters) {
        json_t *row = json_pack("{ss so}", "topic", topic_name(visit->topic), "cluster",
                                json_of_text(stats->cluster));
        stats_put(row, replication_stats_figures(), stats);
        long_reply_write_json(reply, NULL, row);
    }
    replication_list_free(&list);
}

static enum err get_replicators(struct request *request)
{
    struct long_reply *reply = long_reply_list_items(request, write_replicators);
    long_reply_add_topics(reply, &request->registry->families, 0);
    return OK;
}

#define OVERVIEW_PATH "/geminga/v1/namespaces/{tenant}/{namespace}"

/* clang-format off */
const struct route overview_routes[] = {
    {"GET", "/geminga/v1/session", OF_BROKER, FOR_ANY_ROLE, get_session,
     .summary = "Who the caller is, which broker this is, and what the caller may do with a topic or a namespace",
     .query = "topic:string namespace:string"},
    {"GET", "/geminga/v1/topics", OF_BROKER, FOR_ANY_ROLE, find_topics, .query = "name:string",
     .summary = "Up to 100 topics whose names have each word, from all that the caller may use"},
    {"GET", "/geminga/v1/namespaces", OF_BROKER, FOR_ANY_ROLE, get_namespaces,
     .summary = "The tenants and namespaces that the caller may use, with their traffic and size"},
    {"GET", OVERVIEW_PATH "/bundles", OF_NAMESPACE, FOR_CLIENT, get_bundles,
     .summary = "The traffic and size of a namespace, and of each of its bundles"},
    {"GET", OVERVIEW_PATH "/topics", OF_NAMESPACE, FOR_CLIENT, get_topics,
     .summary = "The traffic and size of each topic, with its partitions summed"},
    {"GET", "/geminga/v1/replicators", OF_BROKER, FOR_SUPER_USER, get_replicators,
     .summary = "The state of replication for each topic and other cluster"},
    {0},
};
/* clang-format on */
