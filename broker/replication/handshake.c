/* How a replicator comes by its producer: it makes sure of the topic's partitions, looks the topic
 * up, and opens the producer at the broker that has it. */
#include "broker/replication/internal.h"

#include "broker/topic/producer.h"

#define REQUEST_TIMEOUT_MS SECONDS(30)
#define MOST_REDIRECTS 20

static void ask(struct replicator *replicator, CommandType type, const void *command)
{
    frame_write(link_client(replicator->link)->stream, type, command);
    timer_start(replicator->owner->replication->env, &replicator->deadline, REQUEST_TIMEOUT_MS);
}

static void ask_partitions(struct replicator *replicator)
{
    CommandPartitionedTopicMetadata query = COMMAND_PARTITIONED_TOPIC_METADATA__INIT;
    query.request_id = replicator->id;
    query.topic = topic_family(replicator->owner->topic)->name;
    SET(query, metadata_auto_creation_enabled, false);
    ask(replicator, COMMAND_TYPE__PARTITIONED_METADATA, &query);
}

static void look_up(struct replicator *replicator)
{
    CommandLookupTopic lookup = COMMAND_LOOKUP_TOPIC__INIT;
    lookup.request_id = replicator->id;
    lookup.topic = (char *)topic_name(replicator->owner->topic);
    lookup.advertised_listener_name = (char *)link_remote(replicator->link)->listener;
    SET(lookup, authoritative, replicator->authoritative);
    ask(replicator, COMMAND_TYPE__LOOKUP, &lookup);
}

static void open_producer(struct replicator *replicator)
{
    const struct replication *replication = replicator->owner->replication;
    const struct topic *topic = replicator->owner->topic;
    const struct schema_history *history =
        schemas_history(replication->schemas, topic_family(topic)->name);
    struct arena arena = {0};
    Schema schema;

    CommandProducer command = COMMAND_PRODUCER__INIT;
    command.request_id = command.producer_id = replicator->id;
    command.topic = (char *)topic_name(topic);
    const struct subscription *subscription = replicator->consumer->subscription;
    replicator->generation = generation_at(subscription, subscription_cursor(subscription)->floor);
    command.producer_name = text_format(REPLICATOR_PREFIX "%s" REPLICATOR_ARROW "%s%s",
                                        replication->settings->cluster_name, replicator->cluster,
                                        generation_suffix(replicator->generation).text);
    SET(command, encrypted, topic_policies(topic)->encryption_required);
    /* So it takes the place of an older self whose connection is yet to be found dead. */
    SET(command, user_provided_producer_name, false);
    SET(command, epoch, replication->env->wall_ms);
    if (replicator->needs_schema && history_latest(history)) {
        schema = definition_to_wire(&history_latest(history)->definition, history->name, &arena);
        command.schema = &schema;
    }
    ask(replicator, COMMAND_TYPE__PRODUCER, &command);
    replicator->has_producer = true;
    free(command.producer_name);
    arena_free(&arena);
}

void handshake_begin(struct replicator *replicator)
{
    replicator->state = REPLICATOR_ASKING_PARTITIONS;
    replicator->redirects = 0;
    replicator->authoritative = false;
    link_join(replicator, NULL, NULL);
}

void handshake_on_connected(struct replicator *replicator)
{
    if (replicator->state == REPLICATOR_ASKING_PARTITIONS)
        ask_partitions(replicator);
    else if (replicator->state == REPLICATOR_LOOKING_UP)
        look_up(replicator);
    else
        open_producer(replicator);
}

static enum err refusal(ServerError code, const char *message, struct error *error)
{
    return error_set(error, ERR_UNAVAILABLE, "%s: %s", server_error_name(code),
                     message ? message : "");
}

static enum err on_partitions(struct replicator *replicator,
                              const CommandPartitionedTopicMetadataResponse *reply,
                              struct error *error)
{
    const struct topic *topic = replicator->owner->topic;
    bool missing = reply->has_error && reply->error == SERVER_ERROR__TopicNotFound;
    if (reply->has_error && !missing)
        return refusal(reply->error, reply->message, error);
    if (!missing && topic_family(topic)->partitioned != (reply->partitions > 0))
        return error_set(error, ERR_CONFLICT,
                         "The topic is partitioned in only one of the two clusters");
    /* A plain topic is left to auto-creation, until that has been tried in vain. */
    bool lacking = topic_family(topic)->partitioned
                       ? (int64_t)reply->partitions <= topic_partition(topic)
                       : missing && replicator->refused;
    if (lacking) {
        replicator->refused = false;
        TRY(provision(replicator, !missing, error));
        return error_set(error, ERR_NOT_FOUND, "The topic or partition is yet to be created there");
    }
    replicator->state = REPLICATOR_LOOKING_UP;
    look_up(replicator);
    return OK;
}

static enum err on_lookup(struct replicator *replicator, const CommandLookupTopicResponse *reply,
                          struct error *error)
{
    if (reply->has_error || reply->response == COMMAND_LOOKUP_TOPIC_RESPONSE__LOOKUP_TYPE__Failed)
        return refusal(reply->error, reply->message, error);
    const char *url = link_remote(replicator->link)->dial.tls ? reply->broker_service_url_tls
                                                              : reply->broker_service_url;
    if (!url || !strstr(url, "://"))
        return error_set(error, ERR_UNAVAILABLE, "The lookup gave no URL that suits");
    if (++replicator->redirects > MOST_REDIRECTS)
        return error_set(error, ERR_UNAVAILABLE, "The lookup was redirected too often");

    replicator->authoritative = reply->authoritative;
    if (reply->response == COMMAND_LOOKUP_TOPIC_RESPONSE__LOOKUP_TYPE__Connect)
        replicator->state = REPLICATOR_OPENING;
    timer_stop(replicator->owner->replication->env, &replicator->deadline);
    if (reply->proxy_through_service_url)
        link_join(replicator, NULL, strstr(url, "://") + 3);
    else
        link_join(replicator, url, NULL);
    return OK;
}

static enum err on_reply(struct replicator *replicator, const struct frame *frame,
                         struct error *error)
{
    if (frame->type == COMMAND_TYPE__PARTITIONED_METADATA_RESPONSE &&
        replicator->state == REPLICATOR_ASKING_PARTITIONS)
        return on_partitions(replicator, frame->command, error);
    if (frame->type == COMMAND_TYPE__LOOKUP_RESPONSE && replicator->state == REPLICATOR_LOOKING_UP)
        return on_lookup(replicator, frame->command, error);
    if (frame->type == COMMAND_TYPE__PRODUCER_SUCCESS && replicator->state == REPLICATOR_OPENING) {
        replicator_on_ready(replicator);
        return OK;
    }
    if (frame->type != COMMAND_TYPE__ERROR)
        return error_set(error, ERR_UNAVAILABLE, "%s came out of turn",
                         command_type_name(frame->type));
    const CommandError *reply = frame->command;
    replicator->refused = true;
    replicator->needs_schema ^= reply->error == SERVER_ERROR__IncompatibleSchema;
    return refusal(reply->error, reply->message, error);
}

void handshake_on_reply(struct replicator *replicator, const struct frame *frame)
{
    struct error error;
    if (on_reply(replicator, frame, &error) != OK)
        replicator_fail(replicator, error.message);
}
