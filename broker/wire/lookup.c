/* Where a topic is, and how many partitions it has. */
#include "broker/wire/connection.h"

/* A lookup is answered as it is read, so those of one millisecond count as concurrent. */
enum err connection_admit_lookup(struct connection *connection, struct error *error)
{
    struct broker *broker = connection->broker;
    if (broker->lookups_ms != broker->env->now_ms)
        broker->lookups = 0;
    broker->lookups_ms = broker->env->now_ms;
    if (broker->lookups++ >= broker->settings->access.max_lookups)
        return error_set(error, ERR_TOO_MANY_REQUESTS,
                         "Failed due to too many pending lookup requests: "
                         "maxConcurrentLookupRequest is %" PRId64,
                         broker->settings->access.max_lookups);
    return OK;
}

enum err handle_lookup(struct connection *connection, const struct frame *frame,
                       struct error *error)
{
    const CommandLookupTopic *lookup = frame->command;
    struct broker *broker = connection->broker;
    struct topic_name name;
    TRY(topic_name_parse(lookup->topic, connection->arena, &name, error));
    TRY(connection_admit_lookup(connection, error));
    if (broker->controls)
        TRY(faults_fail(&broker->controls->faults, FAULT_FAIL_LOOKUP,
                        (struct fault_target){.topic = name.full}, error));
    const char *asked = lookup->advertised_listener_name;
    const struct advertised *found;
    TRY(broker_lookup(broker, &name, asked && *asked ? asked : connection->listener, &found,
                      error));

    CommandLookupTopicResponse reply = COMMAND_LOOKUP_TOPIC_RESPONSE__INIT;
    reply.request_id = lookup->request_id;
    reply.broker_service_url = found->urls[SCHEME_PULSAR];
    reply.broker_service_url_tls = found->urls[SCHEME_PULSAR_TLS];
    SET(reply, response, COMMAND_LOOKUP_TOPIC_RESPONSE__LOOKUP_TYPE__Connect);
    SET(reply, authoritative, true);
    SET(reply, proxy_through_service_url, found->keep_dialled_address);
    connection_reply(connection, COMMAND_TYPE__LOOKUP_RESPONSE, &reply);
    return OK;
}

enum err handle_partitioned_metadata(struct connection *connection, const struct frame *frame,
                                     struct error *error)
{
    const CommandPartitionedTopicMetadata *query = frame->command;
    struct topic_name name;
    int64_t partitions;
    TRY(topic_name_parse(query->topic, connection->arena, &name, error));
    TRY(connection_admit_lookup(connection, error));
    TRY(topic_count_partitions(&connection->broker->registry, &name,
                               query->metadata_auto_creation_enabled, &partitions, error));

    CommandPartitionedTopicMetadataResponse reply =
        COMMAND_PARTITIONED_TOPIC_METADATA_RESPONSE__INIT;
    reply.request_id = query->request_id;
    SET(reply, response, COMMAND_PARTITIONED_TOPIC_METADATA_RESPONSE__LOOKUP_TYPE__Success);
    SET(reply, partitions, partitions);
    connection_reply(connection, COMMAND_TYPE__PARTITIONED_METADATA_RESPONSE, &reply);
    return OK;
}
