/* Finding, creating, growing and deleting topics. */
#include "broker/registry/internal.h"

#include "broker/policy/policy_rules.h"

/* Each partition keeps its own name, in memory and in the store. */
#define MOST_BYTES_OF_PARTITION_NAMES (32 * MIB)

static const char *const policy_keys[SCOPE_COUNT] = {"globalPolicies", "policies"};
static const char *const rate_keys[SCOPE_COUNT] = {"globalSubscriptionRates", "subscriptionRates"};

static struct topic_host *host_of(const struct family *family)
{
    return family->namespace->registry->host;
}

struct family *family_new(struct namespace *namespace, int64_t id, const char *name, json_t *record)
{
    int64_t partitions = json_int_at(record, "partitions");
    json_t *empty = namespace->registry->empty;
    struct family *family = allocate(sizeof(*family));
    *family = (struct family){
        .namespace = namespace,
        .id = id,
        .name = text_copy(name),
        .partitioned = partitions > 0,
        .scalable = text_after(name, SCALABLE_SCHEME) != NULL,
        .properties = json_object_or(json_object_get(record, "properties"), empty),
        .is_shadow = json_is_true(json_object_get(record, "shadow")),
        .listed = json_is_true(json_object_get(record, "listed")),
    };
    for (int scope = 0; scope < SCOPE_COUNT; scope++) {
        family->policies[scope] =
            json_object_or(json_object_get(record, policy_keys[scope]), empty);
        family->subscription_rates[scope] =
            json_object_or(json_object_get(record, rate_keys[scope]), empty);
    }
    for (int64_t i = 0; !family->scalable && i < max(partitions, 1); i++)
        vec_push(&family->topics, NULL);
    map_put(&namespace->registry->families, name, family);
    map_put(&namespace->families, name, family);
    return family;
}

json_t *family_record(const struct family *family)
{
    json_t *record = json_pack(
        "{ss ss sI sO}", "name", family->name, "namespace", family->namespace->name, "partitions",
        (json_int_t)family_partitions(family), "properties", family->properties);
    for (int scope = 0; scope < SCOPE_COUNT; scope++) {
        json_object_set(record, policy_keys[scope], family->policies[scope]);
        json_object_set(record, rate_keys[scope], family->subscription_rates[scope]);
    }
    json_put(record, "shadow", family->is_shadow ? json_true() : NULL);
    json_put(record, "listed", family->listed ? json_true() : NULL);
    return record;
}

void family_save(const struct family *family)
{
    record_save(host_of(family)->store, RECORD_FAMILY, family->id, family_record(family));
}

void family_free(void *memory)
{
    struct family *family = memory;
    shadows_release(family);
    family_each(topic, family)
        topic_free(topic);
    vec_free(&family->topics);
    for (int scope = 0; scope < SCOPE_COUNT; scope++) {
        json_decref(family->policies[scope]);
        json_decref(family->subscription_rates[scope]);
    }
    json_decref(family->properties);
    free(family->resolved);
    free(family->name);
    free(family);
}

/* Finding */

struct topic *family_topic(const struct family *family, int64_t partition)
{
    if (!family)
        return NULL;
    size_t place = family->scalable ? segment_place(family, partition) : (size_t)max(partition, 0);
    struct topic *topic = place < family->topics.count ? family->topics.items[place] : NULL;
    return topic && family->scalable && topic_partition(topic) != partition ? NULL : topic;
}

struct topic *family_next(const struct family *family, size_t *place)
{
    struct topic *topic = NULL;
    while (!topic && *place < family->topics.count)
        topic = family->topics.items[(*place)++];
    return topic;
}

static enum err not_found(const struct topic_name *name, struct error *error)
{
    if (topic_name_is_transaction_log(name->base))
        return error_set(error, ERR_NOT_ALLOWED, "Can not create transaction system topic %s",
                         name->full);
    if (name->scalable)
        return error_set(error, ERR_NOT_FOUND, "%s topic not found: %s",
                         name->partition < 0 ? "Scalable" : "Segment", name->full);
    return error_set(error, ERR_NOT_FOUND, "Topic %s not found", name->full);
}

enum err topic_check_fence(const struct registry *registry, const struct topic_name *name,
                           struct error *error)
{
    const struct map *fences = &registry->fences.by_name;
    if (map_is_empty(fences))
        return OK;
    const struct family *family = map_get(&registry->families, name->base);
    const struct fence *fence = family ? family->fence : NULL;
    /* Namesakes share a schema, and a scalable topic goes on from its persistent namesake. */
    if (!fence) {
        SCRATCH_TEXT(namesake) = text_format(PERSISTENT_SCHEME "%s", topic_name_path(name->base));
        fence = map_get(fences, namesake);
        fence = fence && (fence->has_schema || name->scalable) ? fence : NULL;
    }
    return fence ? fence_refuse(fence, error) : OK;
}

enum err namespace_of_topic(struct registry *registry, const struct topic_name *name,
                            struct namespace **namespace, struct error *error)
{
    const struct settings *settings = registry->host->settings;
    if (!(name->persistent ? settings->persistent_topics : settings->non_persistent_topics))
        return error_set(error, ERR_NOT_ALLOWED, "This broker does not serve %s topics",
                         name->persistent ? "persistent" : "non-persistent");
    *namespace = map_get(&registry->namespaces, name->namespace);
    if (!*namespace)
        return error_set(error, ERR_NOT_FOUND, "Namespace not found: %s", name->namespace);
    return topic_check_fence(registry, name, error);
}

/* Whether the name is the family's own, or that of one of its partitions or segments. */
static bool answers_to(const struct family *family, const struct topic_name *name)
{
    if (!name->scalable || name->partition < 0)
        return family && name->partition < family_partitions(family);
    const struct topic *segment = family_topic(family, name->partition);
    return segment && text_equal(topic_name(segment), name->full);
}

enum err family_find(struct registry *registry, const struct topic_name *name,
                     struct family **family, struct error *error)
{
    struct namespace *namespace;
    TRY(namespace_of_topic(registry, name, &namespace, error));
    *family = map_get(&namespace->families, name->base);
    return answers_to(*family, name) ? OK : not_found(name, error);
}

enum err topics_find(struct registry *registry, const struct topic_name *name,
                     struct family **family, struct topics *topics, struct error *error)
{
    TRY(family_find(registry, name, family, error));
    if (name->partition < 0) {
        const struct family *predecessor = family_predecessor(*family);
        if (predecessor)
            family_each(topic, predecessor)
                vec_push(&topics->list, topic);
        family_each(topic, *family)
            vec_push(&topics->list, topic);
        return OK;
    }
    struct topic *topic = family_topic(*family, name->partition);
    if (!topic)
        return not_found(name, error);
    vec_push(&topics->list, topic);
    return OK;
}

/* Creating */

struct topic *family_add_topic(struct family *family, int partition)
{
    SCRATCH_TEXT(name) =
        family->partitioned ? topic_name_of_partition(family->name, partition) : NULL;
    struct topic *topic =
        family->source
            ? topic_create_shadow(family_topic(family->source, partition), family, family->id,
                                  name ?: family->name)
            : topic_create(host_of(family), family, name ?: family->name, name ? partition : -1);
    family->topics.items[partition] = topic;
    NOTIFY(family->namespace->registry, on_topic_added, family, topic);
    return topic;
}

bool family_load(void *context, int64_t id, const char *name, json_t *record)
{
    struct registry *registry = context;
    struct namespace *namespace =
        map_get(&registry->namespaces, json_text_at(record, "namespace") ?: "");
    if (!namespace)
        return false;
    struct family *family = family_new(namespace, id, name, record);
    /* Persistent topics have records of their own. */
    for (size_t i = 0; !family_is_persistent(family) && i < family->topics.count; i++)
        family_add_topic(family, (int)i);
    return true;
}

/* A loss can outlast its namespace, if the journal has the deletion. */
void family_load_fenced(struct registry *registry, struct fence *fence)
{
    SCRATCH_ARENA(arena);
    struct topic_name name;
    struct error error;
    INVARIANT(topic_name_parse(fence->name, &arena, &name, &error) == OK);
    struct namespace *namespace = map_get(&registry->namespaces, name.namespace);
    json_auto_t *record = json_pack("{sI}", "partitions", (json_int_t)fence->partitions);
    if (namespace)
        family_new(namespace, 0, fence->name, record)->fence = fence;
    else
        fence_erase(&registry->fences, fence);
}

/* A new partition gets its siblings' durable subscriptions, so that nothing slips past them. */
static void add_sibling(struct family *family, int partition)
{
    const struct topic *model = family_next(family, &(size_t){0});
    struct topic *topic = family_add_topic(family, partition);
    if (model)
        topic_each_subscription(subscription, model)
            if (subscription_is_durable(subscription))
                topic_create_subscription(topic, subscription_name(subscription), 0, true,
                                          subscription_properties(subscription));
}

static void fill_alone(struct family *family, int64_t first, int64_t end)
{
    for (int64_t place = first; place < end; place++)
        if (!family->topics.items[place])
            add_sibling(family, (int)place);
    family_apply_policies(family);
}

/* Creates the topics that are missing from place `first` up to `end`, and applies the policies. A
 * source and its shadows always have the same partitions. */
static void fill(struct family *family, int64_t first, int64_t end)
{
    family = family->source ?: family;
    fill_alone(family, first, end);
    vec_each(shadow, &family->shadows)
        fill_alone(*shadow, first, end);
}

/* System topics neither count nor are refused, and a scalable topic counts once. */
enum err namespace_check_room(const struct namespace *namespace, const char *name, int64_t added,
                              struct error *error)
{
    int64_t room = namespace->resolved.max_topics;
    if (room <= 0 || added == 0 || topic_name_is_system(name))
        return OK;
    map_each(struct family, family, &namespace->families)
        room -= topic_name_is_system(family->name) ? 0 : max(family_partitions(family), 1);
    if (added > room)
        return error_set(error, ERR_INVALID, "Exceed maximum number of topics in namespace.");
    return OK;
}

enum err topics_admit(struct registry *registry, const char *name, int64_t count,
                      const struct topic *model, struct error *error)
{
    int64_t size = record_size(name, NULL);
    if (model)
        topic_each_subscription(subscription, model)
            size +=
                record_size(subscription_name(subscription), subscription_properties(subscription));
    return store_admit(registry->host->store, DISK_FOR_NEW, count, size, error);
}

static enum err admit_siblings(const struct family *family, int64_t count, struct error *error)
{
    TRY(check_not_scalable(family->namespace->registry, family->name, error));
    return topics_admit(family->namespace->registry, family->name, count,
                        family_next(family, &(size_t){0}), error);
}

static enum err check_partition_count(const struct registry *registry, const char *name,
                                      int64_t partitions, struct error *error)
{
    TRY(check_partition_limit(registry->host->settings, partitions, error));
    if (partitions * (int64_t)strlen(name) > MOST_BYTES_OF_PARTITION_NAMES)
        return error_set(error, ERR_NOT_ACCEPTABLE,
                         "A topic with a name of %zu bytes may have at most %" PRId64 " partitions",
                         strlen(name), MOST_BYTES_OF_PARTITION_NAMES / (int64_t)strlen(name));
    SCRATCH_TEXT(longest) = topic_name_of_partition(name, partitions);
    return partitions > 0 ? name_check_text("Partition", longest, error) : OK;
}

static enum err refuse_stray_partition(const struct topic_name *name, const struct family *family,
                                       struct error *error)
{
    bool partitioned = family && family->partitioned;
    return error_set(
        error, ERR_INVALID,
        "Can't create topic %s with \"-partition-\" followed by %s partitioned topic %s%s",
        strrchr(name->full, '/') + 1,
        partitioned ? "a number smaller than number of partition of"
                    : "numeric value if there isn't a",
        strrchr(name->base, '/') + 1, partitioned ? ": it has no such partition" : " created.");
}

enum err refuse_partition_keyword(struct error *error)
{
    return error_set(error, ERR_INVALID, "Partitioned Topic Name should not contain '-partition-'");
}

enum err family_create(struct registry *registry, const struct topic_name *name, int64_t partitions,
                       json_t *properties, struct error *error)
{
    struct namespace *namespace;
    TRY(namespace_of_topic(registry, name, &namespace, error));
    TRY(check_not_scalable(registry, name->base, error));
    TRY(check_partition_count(registry, name->full, partitions, error));
    if (name->persistent && topic_name_is_transaction_log(name->base))
        return error_set(error, ERR_BAD_REQUEST, "Cannot create topic in system topic format!");
    if (partitions > 0 && name->partition >= 0)
        return refuse_partition_keyword(error);
    struct family *family = map_get(&namespace->families, name->base);
    if (name->partition >= 0 && !answers_to(family, name))
        return refuse_stray_partition(name, family, error);
    if (family && (name->partition < 0 || family->topics.items[name->partition]))
        return error_set(error, ERR_CONFLICT, "This topic already exists");
    TRY(record_admit(registry->host->store, DISK_FOR_NEW, "A topic's properties", properties,
                     error));
    if (family) {
        fill(family, name->partition, name->partition + 1);
        return OK;
    }
    struct family *source;
    TRY(shadow_find_source(registry, name, partitions, properties, &source, error));
    TRY(namespace_check_room(namespace, name->base, max(partitions, 1), error));
    TRY(topics_admit(registry, name->full, max(partitions, 1), NULL, error));

    json_auto_t *record =
        json_pack("{sI sO*}", "partitions", (json_int_t)partitions, "properties", properties);
    family = family_new(namespace, store_new_id(registry->host->store), name->full, record);
    if (source)
        shadow_attach(family, source);
    /* A plain non-persistent topic is stored only once it has something of its own to remember. */
    if (name->persistent || partitions > 0 || json_object_size(properties) > 0)
        family_save(family);
    fill(family, 0, family_size(family));
    return OK;
}

struct family *family_add_unrecorded(struct namespace *namespace, const char *name)
{
    struct family *family =
        family_new(namespace, store_new_id(namespace->registry->host->store), name, NULL);
    fill(family, 0, 1);
    return family;
}

bool namespace_creates_on_demand(const struct namespace *namespace, const struct topic_name *name)
{
    bool system =
        namespace->registry->host->settings->system_topics && topic_name_is_system(name->base);
    return (namespace->resolved.auto_topic_creation.allowed || system) &&
           !topic_name_is_transaction_log(name->base);
}

/* The partitions that a topic gets when a client first uses it, or -1 if it is not created so. */
static int64_t partitions_on_demand(const struct namespace *namespace,
                                    const struct topic_name *name)
{
    const struct auto_topic_creation *creation = &namespace->resolved.auto_topic_creation;
    const struct family *family = map_get(&namespace->families, name->base);
    if (!namespace_creates_on_demand(namespace, name) || name->scalable ||
        (family && (family->partitioned || name->partition < 0)))
        return -1;
    if (creation->type != TOPIC_PARTITIONED || name->partition >= 0 ||
        text_ends_with(name->base, "-DLQ") || text_ends_with(name->base, "-RETRY"))
        return 0;
    return max(creation->partitions, 1);
}

enum err family_obtain(struct registry *registry, const struct topic_name *name, bool may_create,
                       struct family **family, struct error *error)
{
    struct namespace *namespace;
    TRY(namespace_of_topic(registry, name, &namespace, error));
    int64_t partitions = may_create ? partitions_on_demand(namespace, name) : -1;
    if (partitions >= 0 && name->partition >= 0)
        return error_set(error, ERR_INVALID,
                         "Partition metadata not found: %s is named as a partition, but no "
                         "partitioned topic has it",
                         name->full);
    if (partitions >= 0)
        TRY(family_create(registry, name, partitions, NULL, error));
    return family_find(registry, name, family, error);
}

enum err topic_count_partitions(struct registry *registry, const struct topic_name *name,
                                bool may_create, int64_t *partitions, struct error *error)
{
    struct namespace *namespace;
    struct family *family;
    TRY(namespace_of_topic(registry, name, &namespace, error));
    *partitions = 0;
    if (text_equal(name->full, COORDINATOR_TOPIC)) {
        /* With transactions off, one coordinator is still there to tell the client so. */
        *partitions = max(registry->host->coordinator.count, 1);
        return OK;
    }
    /* A plain topic is created by its first producer or consumer, not by a question about it.
     * That is also who learns that a name is reserved, or that of a stray partition. */
    if (may_create &&
        (partitions_on_demand(namespace, name) == 0 || topic_name_is_transaction_log(name->base)))
        return OK;
    TRY(family_obtain(registry, name, may_create, &family, error));
    *partitions = name->partition < 0 ? family_partitions(family) : 0;
    return OK;
}

enum err topic_obtain(struct registry *registry, const struct topic_name *name, bool may_create,
                      struct topic **topic, struct error *error)
{
    struct family *family;
    TRY(family_obtain(registry, name, may_create, &family, error));
    if (family->partitioned && name->partition < 0)
        return error_set(error, ERR_NOT_ALLOWED,
                         "%s is a partitioned topic, so this must name one of its partitions",
                         name->full);
    if (family->scalable && name->partition < 0)
        return error_set(error, ERR_NOT_ALLOWED, "%s is a scalable topic, which takes a V5 client",
                         name->full);
    int place = (int)max(name->partition, 0);
    if (!family_topic(family, place)) {
        TRY(admit_siblings(family, 1, error));
        fill(family, place, place + 1);
    }
    *topic = family_topic(family, place);
    return OK;
}

static enum err admit_growth(const struct family *family, int64_t partitions, struct error *error)
{
    int64_t added = partitions - family_partitions(family);
    TRY(check_partition_count(family->namespace->registry, family->name, partitions, error));
    TRY(namespace_check_room(family->namespace, family->name, added, error));
    return admit_siblings(family, added, error);
}

static void widen(struct family *family, int64_t partitions)
{
    while (family_size(family) < partitions)
        vec_push(&family->topics, NULL);
    family_save(family);
}

enum err family_grow(struct family *family, int64_t partitions, struct error *error)
{
    int64_t had = family_partitions(family);
    if (!family->partitioned)
        return error_set(error, ERR_CONFLICT, "Topic %s is not the partitioned topic.",
                         family->name);
    if (partitions < had)
        return error_set(error, ERR_UNPROCESSABLE,
                         "Desired partitions %" PRId64
                         " can't be less than the current partitions %" PRId64 ".",
                         partitions, had);
    int64_t most = most_partitions(host_of(family)->settings);
    if (partitions > most)
        return error_set(error, ERR_UNPROCESSABLE,
                         "Desired partitions %" PRId64
                         " can't be greater than the maximum partitions per topic %" PRId64 ".",
                         partitions, most);
    if (partitions > had)
        TRY(family_refuse_shadow(family, error));
    TRY(admit_growth(family, partitions, error));
    vec_each(shadow, &family->shadows)
        TRY(admit_growth(*shadow, partitions, error));

    widen(family, partitions);
    vec_each(shadow, &family->shadows)
        widen(*shadow, partitions);
    fill(family, had, partitions);
    return OK;
}

static int64_t count_topics(const struct family *family)
{
    int64_t count = 0;
    family_each(topic, family)
        count++;
    return count;
}

enum err family_restore_partitions(struct family *family, struct error *error)
{
    TRY(admit_siblings(family, family_size(family) - count_topics(family), error));
    fill(family, 0, family_size(family));
    return OK;
}

/* Deleting */

static void remove_topic(struct family *family, struct topic *topic)
{
    vec_each(shadow, &family->shadows)
        remove_topic(*shadow, family_topic(*shadow, topic_partition(topic)));
    NOTIFY(family->namespace->registry, on_topic_deleted, family, topic);
    if (family->scalable)
        vec_remove(&family->topics, segment_place(family, topic_partition(topic)), 1);
    else
        family->topics.items[max(topic_partition(topic), 0)] = NULL;
    topic_delete(topic);
}

void family_erase(struct family *family)
{
    while (family->shadows.count > 0)
        family_erase(*vec_last(&family->shadows));
    NOTIFY(family->namespace->registry, on_family_deleted, family);
    for (size_t left = family->topics.count; left > 0; left--)
        if (family->topics.items[left - 1])
            remove_topic(family, family->topics.items[left - 1]);
    if (family->fence && !family->is_shadow)
        fence_erase(&family->namespace->registry->fences, family->fence);
    else
        store_delete_record(host_of(family)->store, RECORD_FAMILY, family->id);
    map_remove(&family->namespace->families, family->name);
    family_free(map_remove(&family->namespace->registry->families, family->name));
}

enum err topic_check_unused(const struct topic *topic, struct error *error)
{
    vec_each(shadow, &topic_family(topic)->shadows) {
        if ((*shadow)->listed)
            return error_set(error, ERR_INVALID,
                             "Delete forbidden. Topic %s is replicated to shadow topics. Remove "
                             "its shadowTopics, or use force=true",
                             topic_name(topic));
        if (topic_check_unused(family_topic(*shadow, topic_partition(topic)), error) != OK)
            return error_prefix(error, "The shadow %s would go too", (*shadow)->name);
    }
    int64_t clients = topic_client_count(topic);
    if (clients == 0)
        return OK;
    struct topic_clients kinds = topic_count_clients(topic);
    return error_set(
        error, ERR_INVALID,
        "Topic has %" PRId64 " client%s connected Including %" PRId64 " consumers, %" PRId64
        " producers, and %" PRId64 " replicators. Close them, or use force=true",
        clients, clients == 1 ? "" : "s", kinds.consumers, kinds.producers, kinds.replicators);
}

enum err family_delete(struct family *family, bool force, struct error *error)
{
    if (!force)
        family_each(topic, family)
            TRY(topic_check_unused(topic, error));
    family_erase(family);
    return OK;
}

enum err family_delete_topic(struct family *family, struct topic *topic, bool force,
                             struct error *error)
{
    if (family->scalable)
        return error_set(error, ERR_NOT_ALLOWED, "A segment is deleted under /admin/v2/segments");
    if (!family->partitioned)
        return family_delete(family, force, error);
    TRY(family_refuse_shadow(family, error));
    if (!force)
        TRY(topic_check_unused(topic, error));
    remove_topic(family, topic);
    return OK;
}

void family_prune(struct family *family, struct topic *topic)
{
    if (!family->scalable && count_topics(family) == 1)
        family_erase(family);
    else
        remove_topic(family, topic);
}

/* Deletes a topic that its inactive-topic policy has given up on. */
void registry_delete_inactive(struct topic *topic)
{
    struct family *family = topic_family(topic);
    if (!family->partitioned ||
        (host_of(family)->settings->delete_inactive_partitioned && count_topics(family) == 1))
        family_erase(family);
    else
        remove_topic(family, topic);
}
