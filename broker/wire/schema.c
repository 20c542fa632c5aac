#include "broker/wire/connection.h"

#include "base/bytes.h"
#include "broker/topic/producer.h"
#include "proto/message.h"

/* For raw bytes, Java sends no schema. Go sends one of type None, and can decode its messages only
 * if that gets a version like any other. Its own negative types stand for no schema. */
static bool is_given(const Schema *schema)
{
    return schema && (int)schema->type >= SCHEMA__TYPE__None;
}

/* Producers */

static struct definition read_definition(const struct connection *connection, const Schema *schema)
{
    struct definition definition = definition_from_wire(schema);
    definition.may_be_jackson = connection->broker->settings->jackson_schemas;
    return definition;
}

static enum err admit_writer(struct connection *connection, const char *topic,
                             const struct policies *policies, const Schema *schema,
                             int64_t *version, struct error *error)
{
    struct schemas *schemas = connection->broker->schemas;
    if (!is_given(schema))
        return schemas_admit_writer(schemas, topic, policies, NULL, version, error);
    struct definition definition = read_definition(connection, schema);
    enum err err =
        schemas_prepare(schemas, topic, &definition, policies->schema_strategy, SCHEMA_TO_REGISTER)
            ? schemas_admit_writer(schemas, topic, policies, &definition, version, error)
            : connection_repeat_later(connection, error);
    json_decref(definition.properties);
    return err;
}

static struct policies for_writer(struct policies policies, bool replicator)
{
    policies.schema_auto_update |= replicator && policies.schema_auto_update_by_replicators;
    return policies;
}

/* A request for a schema may name a producer, but nothing vouches for that name. */
static bool replicates_into(const struct connection *connection, const struct family *family)
{
    map_each(struct producer, producer, &connection->producers)
        if (producer->source && topic_family(producer->topic) == family)
            return true;
    return false;
}

enum err schema_admit_producer(struct connection *connection, struct topic *topic,
                               const Schema *schema, bool replicator, int64_t *version,
                               struct error *error)
{
    struct policies policies = for_writer(*topic_policies(topic), replicator);
    enum err err =
        admit_writer(connection, topic_family(topic)->name, &policies, schema, version, error);
    /* Applications tell this refusal by the name of Pulsar's exception. */
    if (err == ERR_INCOMPATIBLE_SCHEMA)
        error_prefix(
            error,
            "org.apache.pulsar.broker.service.schema.exceptions.IncompatibleSchemaException");
    return err;
}

/* Pulsar reads a schema from BookKeeper, which gives a client that races the time that it needs. */
#define SLOW_REPLY_MS 25

static enum err let_client_wait(struct connection *connection, struct error *error)
{
    return connection->quirks->races_schema_replies
               ? connection_delay(connection, SLOW_REPLY_MS, error)
               : OK;
}

enum err handle_new_schema(struct connection *connection, const struct frame *frame,
                           struct error *error)
{
    TRY(let_client_wait(connection, error));
    const CommandGetOrCreateSchema *command = frame->command;
    struct topic_name name;
    struct family *family;
    int64_t version;
    TRY(topic_name_parse(command->topic, connection->arena, &name, error));
    TRY(family_find(&connection->broker->registry, &name, &family, error));
    struct policies policies = family_resolve(family);
    policies =
        for_writer(policies, !policies.schema_auto_update && replicates_into(connection, family));
    /* Here, Java does send the type None for raw bytes, and it gets no version. */
    const Schema *schema = command->schema->type == SCHEMA__TYPE__None ? NULL : command->schema;
    TRY(admit_writer(connection, name.base, &policies, schema, &version, error));

    CommandGetOrCreateSchemaResponse reply = COMMAND_GET_OR_CREATE_SCHEMA_RESPONSE__INIT;
    reply.request_id = command->request_id;
    uint8_t number[SCHEMA_VERSION_WIDTH];
    SET(reply, schema_version, schema_version_encode(version, number));
    connection_reply(connection, COMMAND_TYPE__GET_OR_CREATE_SCHEMA_RESPONSE, &reply);
    return OK;
}

/* Consumers */

/* Whether a schema could be at odds with nobody and nothing. */
static bool is_unused(const struct topic *topic)
{
    if (map_count(topic_producers(topic)) > 0 ||
        managed_ledger_first(topic_ml(topic)) < managed_ledger_end(topic_ml(topic)))
        return false;
    topic_each_subscription(subscription, topic)
        subscription_each_consumer(consumer, subscription)
            if (consumer->typed)
                return false;
    return true;
}

enum err schema_admit_consumer(struct connection *connection, struct topic *topic,
                               const Schema *schema, struct error *error)
{
    if (!is_given(schema) || schema->type == SCHEMA__TYPE__None ||
        schema->type == SCHEMA__TYPE__AutoConsume)
        return OK;
    enum schema_strategy strategy = topic_policies(topic)->schema_strategy;
    const struct schema_history *history =
        schemas_history(connection->broker->schemas, topic_family(topic)->name);
    if (!history_latest(history) && is_unused(topic))
        return topic_is_shadow(topic)
                   ? OK
                   : schema_admit_producer(connection, topic, schema, false, &(int64_t){0}, error);
    if (!history_latest(history) && strategy != SCHEMA_ALWAYS_COMPATIBLE)
        return error_set(error, ERR_INCOMPATIBLE_SCHEMA,
                         "Failed to add schema to an active topic with empty(BYTES) schema: new "
                         "schema type %s",
                         schema_type_name(schema->type));

    struct definition definition = read_definition(connection, schema);
    enum err err = schemas_prepare(connection->broker->schemas, topic_family(topic)->name,
                                   &definition, strategy, SCHEMA_TO_CONSUME)
                       ? history_check_consumer(history, &definition, strategy, error)
                       : connection_repeat_later(connection, error);
    json_decref(definition.properties);
    return err;
}

enum err handle_get_schema(struct connection *connection, const struct frame *frame,
                           struct error *error)
{
    TRY(let_client_wait(connection, error));
    const CommandGetSchema *query = frame->command;
    struct topic_name name;
    TRY(topic_name_parse(query->topic, connection->arena, &name, error));
    TRY(topic_check_fence(&connection->broker->registry, &name, error));
    ProtobufCBinaryData wanted = query->schema_version;
    if (query->has_schema_version && wanted.len < SCHEMA_VERSION_WIDTH)
        return error_set(error, ERR_INVALID_SCHEMA, "%s schema version",
                         wanted.len == 0 ? "Empty" : "Malformed");

    const struct schema_history *history = schemas_history(connection->broker->schemas, name.base);
    const struct schema_version *version =
        query->has_schema_version
            ? history_version(history, bytes_peek(wanted.data, SCHEMA_VERSION_WIDTH))
            : history_latest(history);
    if (!version)
        return error_set(error, ERR_NOT_FOUND, "Topic not found or no-schema %s", name.full);

    Schema schema = definition_to_wire(&version->definition, history->name, connection->arena);
    CommandGetSchemaResponse reply = COMMAND_GET_SCHEMA_RESPONSE__INIT;
    reply.request_id = query->request_id;
    reply.schema = &schema;
    uint8_t number[SCHEMA_VERSION_WIDTH];
    SET(reply, schema_version, schema_version_encode(version->number, number));
    if ((int64_t)frame_head(COMMAND_TYPE__GET_SCHEMA_RESPONSE, &reply).size >
        connection->broker->settings->max_message_size + FRAME_PADDING)
        return error_set(error, ERR_TOO_LARGE, "The schema exceeds maxMessageSize");
    connection_reply(connection, COMMAND_TYPE__GET_SCHEMA_RESPONSE, &reply);
    return OK;
}
