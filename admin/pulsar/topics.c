/* Creating, deleting and ending topics, with their properties and partitions. */
#include "admin/pulsar/routes.h"

static enum err create_topic(struct request *request)
{
    TRY(json_check_string_map(request->body, "The topic's properties", request->error));
    TRY(authorize_shadow_source(request, request->body));
    return family_create(request->registry, &request->name, 0, request->body, request->error);
}

/* Either route deletes a topic that is set aside, since the damage may hide which kind it is. */
static enum err delete_fenced(struct request *request)
{
    if (request->name.partition >= 0)
        return fence_refuse(request->family->fence, request->error);
    return family_delete(request->family, true, request->error);
}

static enum err delete_topic(struct request *request)
{
    bool force = TRY_FLAG(request, "force", false);
    if (request->family->fence)
        return delete_fenced(request);
    if (!request->topic && request->name.scalable)
        return request_fail(request, ERR_CONFLICT, "%s is deleted under /admin/v2/scalable",
                            request->name.full);
    if (!request->topic)
        return request_fail(request, ERR_CONFLICT,
                            "%s is a partitioned topic, instead of calling delete topic, please "
                            "call delete-partitioned-topic. Its route ends in /partitions",
                            request->name.full);
    return family_delete_topic(request->family, request->topic, force, request->error);
}

enum err unload_topics(struct request *request)
{
    vec_each(topic, &request->topics.list)
        topic_unload(*topic);
    return OK;
}

/* As in Pulsar, a partitioned topic that has never had properties answers with no body. */
static enum err get_properties(struct request *request)
{
    if (!request->topic && request->family->properties == request->registry->empty)
        return reply_empty(request);
    return reply_json(request, json_incref(request->family->properties));
}

static enum err add_properties(struct request *request)
{
    TRY(json_check_string_map(request->body, "The topic's properties", request->error));
    json_auto_t *properties = json_copy(request->family->properties);
    json_object_update(properties, request->body);
    return family_set_properties(request->family, properties, request->error);
}

static enum err remove_property(struct request *request)
{
    const char *key = request_query(request, "key");
    if (!key)
        return request_fail(request, ERR_BAD_REQUEST, "The query must name the key, as ?key=");
    if (!json_object_get(request->family->properties, key))
        return OK;
    json_auto_t *properties = json_copy(request->family->properties);
    json_object_del(properties, key);
    return family_set_properties(request->family, properties, request->error);
}

static enum err truncate_topic(struct request *request)
{
    if (!request->name.persistent)
        return request_fail(request, ERR_INVALID,
                            "unsupport truncate: a non-persistent topic keeps no messages");
    vec_each(topic, &request->topics.list)
        topic_truncate(*topic);
    return OK;
}

static enum err trim_topic(struct request *request)
{
    vec_each(topic, &request->topics.list)
        topic_trim(*topic);
    return reply_empty(request);
}

json_t *message_id_json(struct position position, int partition)
{
    return json_pack("{sI sI si si si}", "ledgerId", (json_int_t)position.ledger_id, "entryId",
                     (json_int_t)position.entry_id, "partitionIndex", partition, "batchIndex", -1,
                     "batchSize", 0);
}

/* Terminates the topic, and returns the id of its last entry. */
static json_t *terminate(struct topic *topic)
{
    const struct managed_ledger *ml = topic_ml(topic);
    topic_terminate(topic);
    return message_id_json(managed_ledger_position(ml, managed_ledger_end(ml) - 1),
                           topic_partition(topic));
}

static enum err terminate_topic(struct request *request)
{
    if (!request->topic)
        return request_fail(
            request, ERR_NOT_ALLOWED,
            "Termination of a partitioned topic is not allowed here: use /terminate/partitions");
    return reply_json(request, terminate(request->topic));
}

static enum err terminate_partitions(struct request *request)
{
    if (request->topic)
        return request_fail(request, ERR_NOT_ALLOWED, ONLY_PARTITIONED_TERMINATE);
    json_t *ids = json_object();
    vec_each(topic, &request->topics.list)
        json_put(ids, text_short("%d", topic_partition(*topic)).text, terminate(*topic));
    return reply_json(request, ids);
}

static enum err get_last_message_id(struct request *request)
{
    struct last_message last = topic_last_message(request->topic);
    json_t *id = message_id_json(last.position, topic_partition(request->topic));
    if (last.batch_index >= 0)
        json_put(id, "batchIndex", json_integer(last.batch_index));
    return reply_json(request, id);
}

/* Partitions */

json_t *partition_metadata(const struct family *family, int64_t partitions)
{
    bool described = family && partitions > 0 && json_object_size(family->properties) > 0;
    return json_pack("{sI sb sO*}", "partitions", (json_int_t)partitions, "deleted", false,
                     "properties", described ? family->properties : NULL);
}

/* The C++ client routed to partitions wrongly before 1.21, and earlier still gave no name. */
static bool knows_partitions(const char *agent)
{
    const char *version = text_after(agent ?: "", "Pulsar-CPP-v1.");
    return text_given(agent) && (!version || strtol(version, NULL, 10) >= 21);
}

static enum err get_partitions(struct request *request)
{
    bool may_create = TRY_FLAG(request, "checkAllowAutoCreation", false);
    int64_t partitions;
    TRY(topic_count_partitions(request->registry, &request->name, may_create, &partitions,
                               request->error));
    if (partitions > 1 && request->registry->host->settings->check_client_version &&
        !knows_partitions(http_header(request->http, "User-Agent")))
        return request_fail(request, ERR_NOT_ALLOWED,
                            "Client lib is not compatible to access partitioned metadata");
    return reply_json(
        request,
        partition_metadata(map_get(&request->registry->families, request->name.base), partitions));
}

/* Raises the partitions of the family that the route has found, or else creates one. The body is a
 * bare number, or an object with "partitions". */
static enum err set_partitions(struct request *request)
{
    json_t *body = request->body, *properties = json_object_get(body, "properties");
    int64_t partitions = 0;
    if (!body)
        return request_fail(request, ERR_BAD_REQUEST,
                            "The request entity cannot be empty. Give the number of partitions");
    TRY(json_read_int(json_is_object(body) ? json_object_get(body, "partitions") : body,
                      "partitions", INT32_MIN, INT32_MAX, &partitions, request->error));
    if (request->family)
        return family_grow(request->family, partitions, request->error);
    if (partitions <= 0)
        return request_fail(request, ERR_NOT_ACCEPTABLE,
                            "Number of partitions should be more than 0");
    if (strstr(strrchr(request->name.full, '/'), "-partition-"))
        return refuse_partition_keyword(request->error);
    TRY(json_check_string_map(properties, "properties", request->error));
    TRY(authorize_shadow_source(request, properties));
    return family_create(request->registry, &request->name, partitions, properties, request->error);
}

static enum err restore_partitions(struct request *request)
{
    if (!request->family->partitioned)
        return request_fail(request, ERR_NOT_FOUND,
                            "Topic %s does not exist as a partitioned topic", request->name.full);
    return family_restore_partitions(request->family, request->error);
}

static enum err delete_partitions(struct request *request)
{
    bool force = TRY_FLAG(request, "force", false);
    if (request->family->fence)
        return delete_fenced(request);
    if (!request->family->partitioned)
        return request_fail(
            request, ERR_CONFLICT,
            "%s is a non-partitioned topic. Instead of calling delete-partitioned-topic please "
            "call delete. Its route has no /partitions",
            request->name.full);
    return family_delete(request->family, force, request->error);
}

/* clang-format off */
const struct route topic_routes[] = {
    {"PUT", TOPIC_PATH, OF_TOPIC_NAME, FOR_ADMIN, create_topic,
     .summary = "Create a non-partitioned topic, with any properties",
     .body = "{\"team\":\"billing\"}"},
    {"DELETE", TOPIC_PATH, OF_TOPICS, FOR_ADMIN, delete_topic, .takes_fenced = true,
     .summary = "Delete a non-partitioned topic, or one partition", .query = "force:boolean"},
    {"PUT", TOPIC_PATH "/unload", OF_TOPICS, FOR_ADMIN, unload_topics,
     .summary = "Make a topic's clients reconnect"},
    {"GET", TOPIC_PATH "/properties", OF_TOPICS, FOR_CLIENT, get_properties,
     .summary = "A topic's properties"},
    {"PUT", TOPIC_PATH "/properties", OF_FAMILY, FOR_ADMIN, add_properties,
     .summary = "Add or change properties", .body = "{\"team\":\"billing\"}"},
    {"DELETE", TOPIC_PATH "/properties", OF_FAMILY, FOR_ADMIN, remove_property,
     .summary = "Remove one property", .query = "key:string"},
    {"GET", TOPIC_PATH "/lastMessageId", OF_PERSISTENT_TOPIC, FOR_CONSUMER, get_last_message_id,
     .summary = "The id of the last message"},
    {"DELETE", TOPIC_PATH "/truncate", OF_TOPICS, FOR_ADMIN, truncate_topic, .not_on_shadow = true,
     .summary = "Clear every backlog and delete every message"},
    {"POST", TOPIC_PATH "/trim", OF_PERSISTENT_TOPICS, FOR_ADMIN, trim_topic, .not_on_shadow = true,
     .summary = "Delete the consumed messages that no retention policy keeps"},
    {"POST", TOPIC_PATH "/terminate", OF_PERSISTENT_TOPICS, FOR_ADMIN, terminate_topic, .not_on_shadow = true,
     .summary = "Take no more messages, for good"},
    {"POST", TOPIC_PATH "/terminate/partitions", OF_PERSISTENT_TOPICS, FOR_ADMIN, terminate_partitions, .not_on_shadow = true,
     .summary = "Terminate every partition"},

    {"GET", TOPIC_PATH "/partitions", OF_TOPIC_NAME, FOR_CLIENT, get_partitions,
     .summary = "The number of partitions, or 0", .query = "checkAllowAutoCreation:boolean"},
    {"PUT", TOPIC_PATH "/partitions", OF_TOPIC_NAME, FOR_ADMIN, set_partitions,
     .summary = "Create a partitioned topic", .body = "4"},
    {"POST", TOPIC_PATH "/partitions", OF_FAMILY, FOR_ADMIN, set_partitions,
     .summary = "Raise the number of partitions", .body = "8"},
    {"DELETE", TOPIC_PATH "/partitions", OF_FAMILY, FOR_ADMIN, delete_partitions, .takes_fenced = true,
     .summary = "Delete a partitioned topic", .query = "force:boolean"},
    {"POST", TOPIC_PATH "/createMissedPartitions", OF_FAMILY, FOR_ADMIN, restore_partitions,
     .summary = "Create again the partitions that were deleted alone"},
    {0},
};
/* clang-format on */
