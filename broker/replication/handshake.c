/* How a replicator comes by its producer: it makes sure of the topic's partitions, looks the topic
 * up, and opens the producer at the broker that has it. */
#include "broker/replication/internal.h"

#define REQUEST_TIMEOUT_MS SECONDS(30)
#define MOST_REDIRECTS 20

void handshake_begin(struct replicator *replicator)
{
    replicator->state = REPLICATOR_ASKING_PARTITIONS;
    replicator->redirects = 0;
    replicator->authoritative = false;
    link_join(replicator, NULL, NULL);
}

void handshake_on_refusal(struct replicator *replicator, const struct frame *reply,
                          const char *refusal)
{
    if (reply->type == COMMAND_TYPE__ERROR) {
        replicator->refused = true;
        replicator->needs_schema ^= client_refusal_code(reply) == SERVER_ERROR__IncompatibleSchema;
    }
    replicator_fail(replicator, refusal);
}

static enum err on_partitions(struct replicator *replicator,
                              const CommandPartitionedTopicMetadataResponse *reply,
                              struct error *error)
{
    const struct topic *topic = replicator->owner->topic;
    bool missing = reply->has_error;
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
    handshake_on_connected(replicator);
    return OK;
}

static enum err on_lookup(struct replicator *replicator, const CommandLookupTopicResponse *reply,
                          struct error *error)
{
    const char *url = replicator->link->remote.dial.tls ? reply->broker_service_url_tls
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

static void on_reply(void *context, const struct frame *reply, const char *refusal)
{
    struct replicator *replicator = context;
    struct error error;
    bool of_partitions = replicator->state == REPLICATOR_ASKING_PARTITIONS;
    bool missing = of_partitions && reply->type == COMMAND_TYPE__PARTITIONED_METADATA_RESPONSE &&
                   client_refusal_code(reply) == SERVER_ERROR__TopicNotFound;
    if (refusal && !missing)
        handshake_on_refusal(replicator, reply, refusal);
    else if (of_partitions ? on_partitions(replicator, reply->command, &error)
                           : on_lookup(replicator, reply->command, &error))
        replicator_fail(replicator, error.message);
}

void handshake_on_connected(struct replicator *replicator)
{
    struct client *client = replicator->link->client;
    const struct topic *topic = replicator->owner->topic;
    timer_start(replicator->owner->replication->env, &replicator->deadline, REQUEST_TIMEOUT_MS);
    if (replicator->state == REPLICATOR_ASKING_PARTITIONS)
        replicator->request =
            client_ask_partitions(client, topic_family(topic)->name, false, on_reply, replicator);
    else if (replicator->state == REPLICATOR_LOOKING_UP)
        replicator->request =
            client_look_up(client, topic_name(topic), replicator->link->remote.listener,
                           replicator->authoritative, on_reply, replicator);
    else
        replicator_open_producer(replicator);
}
