/* The consumer and reader endpoints. */
#include "admin/gateway/websocket/routes.h"

#include "admin/gateway/message_json.h"
#include "admin/gateway/websocket/dead_letters.h"

#define LARGEST_WINDOW 1000

struct ws_consumer {
    struct web_socket *socket;
    const struct access *access;
    struct topic_set topics;
    const char *subscription; /* NULL for a reader */
    struct subscriber *subscriber;
    struct dead_letters *dead_letters;
    bool pulling;
    bool names_topics; /* each message says which topic it is from */
};

/* The subscriber's events */

static bool on_message(void *owner, const char *topic, const struct plain_message *message,
                       int64_t redelivery_count)
{
    struct ws_consumer *consumer = owner;
    if (dead_letters_take(consumer->dead_letters, consumer->subscriber, topic, message,
                          redelivery_count))
        return false;
    SCRATCH_ARENA(arena);
    json_t *json = message_to_json(message, &arena);
    json_put_int(json, "redeliveryCount", redelivery_count);
    if (consumer->names_topics)
        json_put(json, "topic", json_of_text(topic));
    web_socket_send(consumer->socket, json);
    return true;
}

static bool has_room(void *owner)
{
    struct ws_consumer *consumer = owner;
    return web_socket_is_writable(consumer->socket) &&
           dead_letters_have_room(consumer->dead_letters);
}

static void on_failure(void *owner, const struct error *error)
{
    const struct ws_consumer *consumer = owner;
    web_socket_close(consumer->socket, CLOSE_FAILURE, error->message);
}

/* The socket's events */

static enum err permit(struct ws_consumer *consumer, const json_t *command, struct error *error)
{
    int64_t messages = -1;
    TRY(json_read_at(int, command, "permitMessages", 0, INT32_MAX, &messages, error));
    if (messages < 0)
        return error_set(error, ERR_BAD_REQUEST, "A permit needs permitMessages");
    if (consumer->pulling)
        subscriber_permit(consumer->subscriber, messages);
    return OK;
}

static void unsubscribe(struct ws_consumer *consumer)
{
    struct error error;
    if (subscriber_unsubscribe(consumer->subscriber, &error) != OK)
        web_socket_close(consumer->socket, CLOSE_FAILURE, error.message);
    else
        web_socket_close(consumer->socket, CLOSE_NORMAL, "Unsubscribed");
}

/* As in Pulsar, a command of any other type is an acknowledgement. */
static enum err obey(struct ws_consumer *consumer, const json_t *command, struct error *error)
{
    const char *type = "";
    struct message_id id;
    TRY(message_read_text(command, "type", &type, error));
    if (text_equal(type, "isEndOfTopic"))
        web_socket_reply(consumer->socket, json_pack("{sb}", "endOfTopic",
                                                     subscriber_is_at_end(consumer->subscriber)));
    else if (!consumer->subscription)
        subscriber_permit(consumer->subscriber, 1);
    else if (text_equal(type, "permit"))
        return permit(consumer, command, error);
    else if (text_equal(type, "unsubscribe"))
        unsubscribe(consumer);
    else if (!message_id_from_base64(json_text_at(command, "messageId"), &id))
        return error_set(error, ERR_BAD_REQUEST, "messageId must be the one that a message had");
    else if (text_equal(type, "negativeAcknowledge"))
        subscriber_nack(consumer->subscriber, id);
    else
        subscriber_ack(consumer->subscriber, id);
    return OK;
}

static void on_text(void *owner, json_t *command, const char *problem)
{
    struct ws_consumer *consumer = owner;
    struct error error;
    if (command
            ? obey(consumer, command, &error)
            : error_set(&error, ERR_BAD_REQUEST, "Failed to de-serialize from JSON: %s", problem))
        web_socket_close(consumer->socket, CLOSE_BAD_DATA, error.message);
}

static void on_writable(void *owner)
{
    const struct ws_consumer *consumer = owner;
    subscriber_wake(consumer->subscriber);
}

static enum err authorize_more(void *owner, const struct identity *identity, struct error *error)
{
    const struct ws_consumer *consumer = owner;
    TRY(topic_set_authorize(&consumer->topics, consumer->access, identity, consumer->subscription,
                            error));
    return dead_letters_authorize(consumer->dead_letters, identity, error);
}

static void on_end(void *owner)
{
    struct ws_consumer *consumer = owner;
    dead_letters_close(consumer->dead_letters);
    subscriber_close(consumer->subscriber);
    topic_set_free(&consumer->topics);
    free(consumer);
}

/* Opening */

static const char *make_up_name(struct request *request, const char *stem)
{
    struct topic_host *host = &request->broker->topics;
    return arena_format(request->arena, "%s-%" PRIx64 "-%" PRId64, stem, host->started_ms,
                        host->producers_named++);
}

static enum err read_consumer_options(struct request *request, struct subscriber_options *options,
                                      bool *pulling)
{
    static const char *const modes[] = {"NonDurable", "Durable", NULL};
    static const char *const positions[] = {"Latest", "Earliest", NULL};
    options->name = request_query(request, "consumerName");
    options->type =
        TRY_CHOICE(request, "subscriptionType", subscription_type_names, SUBSCRIPTION_EXCLUSIVE);
    options->durable = TRY_CHOICE(request, "subscriptionMode", modes, true);
    options->from_earliest = TRY_CHOICE(request, "subscriptionInitialPosition", positions, false);
    *pulling = TRY_FLAG(request, "pullMode", false);
    options->priority = (int)TRY_COUNT(request, "priorityLevel", 0);
    options->ack_timeout_ms = TRY_COUNT(request, "ackTimeoutMillis", 0);
    options->nack_delay_ms = TRY_COUNT(request, "negativeAckRedeliveryDelay", MINUTES(1));
    return OK;
}

static enum err read_reader_options(struct request *request, struct subscriber_options *options)
{
    const char *from = ws_query_base64(request, "messageId");
    options->subscription = make_up_name(request, "reader");
    options->name = request_query(request, "readerName");
    options->reader = true;
    struct message_id *id = arena_allocate(request->arena, sizeof(*id));
    *id = (struct message_id){.position = {INT64_MAX, INT64_MAX}};
    if (from && text_equal(from, "earliest"))
        id->position = (struct position){-1, -1};
    else if (from && *from && !text_equal(from, "latest") && !message_id_from_base64(from, id))
        return request_fail(request, ERR_BAD_REQUEST,
                            "messageId must be earliest, latest or the one that a message had");
    options->from_earliest = id->position.ledger_id < 0;
    options->after = options->from_earliest || id->position.ledger_id == INT64_MAX ? NULL : id;
    return OK;
}

/* The path names one topic, or else the query has a list or a pattern. */
static enum err read_topics(struct request *request, struct topic_set *topics)
{
    if (request->name.full)
        return topic_set_add(topics, request->name.full, request->error);
    const char *list = request_query(request, "topics"),
               *pattern = request_query(request, "topicsPattern");
    if (list && pattern)
        return request_fail(request, ERR_BAD_REQUEST, "Topics must be null when use topicsPattern");
    topics->is_pattern = pattern != NULL;
    json_auto_t *names =
        pattern ? json_pack("[o]", json_of_text(pattern)) : json_of_list(list ?: "");
    for (size_t i = 0; i < json_array_size(names); i++)
        if (topic_set_add(topics, json_text_in(names, i), request->error) != OK)
            return request->error->code = ERR_BAD_REQUEST;
    if (topics->names.count == 0)
        return request_fail(request, ERR_BAD_REQUEST, "Should set topics or topicsPattern");
    return OK;
}

/* Nothing is created before every right has been checked. */
static enum err subscribe(struct request *request, struct ws_consumer *consumer,
                          const struct subscriber_options *options)
{
    struct topic_set *topics = &consumer->topics;
    consumer->subscription = arena_copy(&topics->arena, request_path(request, "subscription"));
    TRY(read_topics(request, topics));
    if (!options->reader)
        TRY(dead_letters_open(request, topics, options->description, &consumer->dead_letters));
    TRY(authorize_more(consumer, &request->identity, request->error));
    TRY(web_socket_check(request));
    return subscriber_open(request->broker, topics, options, &consumer->subscriber, request->error);
}

enum err ws_open_consumer(struct request *request)
{
    static const char *const actions[] = {"FAIL", "DISCARD", "CONSUME", NULL};
    static const struct subscriber_handler events = {on_message, has_room, on_failure};
    static const struct web_socket_handler handler = {on_text, on_writable, authorize_more, on_end};
    SCRATCH_DESCRIPTION(description) =
        description_new(request->http->stream, WS_CLIENT_VERSION, request->identity.role, NULL);
    struct subscriber_options options = {.subscription = request_path(request, "subscription"),
                                         .description = description,
                                         .stream = request->http->stream,
                                         .handler = &events};
    bool pulling = false;
    TRY(options.subscription ? read_consumer_options(request, &options, &pulling)
                             : read_reader_options(request, &options));
    options.encrypted = TRY_CHOICE(request, "cryptoFailureAction", actions, ENCRYPTED_FAIL);
    int64_t window = TRY_COUNT(request, "receiverQueueSize", LARGEST_WINDOW);
    options.window = pulling ? 0 : clamp(window, 1, LARGEST_WINDOW);
    options.name = options.name ?: make_up_name(request, "websocket");
    TRY(name_check_text("Consumer", options.name, request->error));

    struct ws_consumer *consumer = options.owner = allocate(sizeof(*consumer));
    *consumer = (struct ws_consumer){
        .access = request->broker->access, .pulling = pulling, .names_topics = !request->name.full};
    if (subscribe(request, consumer, &options) != OK) {
        on_end(consumer);
        return request->error->code;
    }
    consumer->socket = web_socket_accept(request, &handler, consumer);
    return OK;
}
