#include "admin/gateway/websocket/routes.h"

#define WS_TOPIC "/{domain}/{tenant}/{namespace}/{topic}"

enum err ws_query_count(struct request *request, const char *name, int64_t lowest, int64_t *value)
{
    TRY(request_query_int(request, name, value));
    if (*value < lowest || *value > INT32_MAX)
        return request_fail(request, ERR_BAD_REQUEST, "%s must be from %" PRId64 " to %d", name,
                            lowest, INT32_MAX);
    return OK;
}

const char *ws_query_base64(struct request *request, const char *name)
{
    char *text = arena_copy(request->arena, request_query(request, name));
    for (char *at = text; at && (at = strchr(at, ' '));)
        *at = '+';
    return text;
}

/* A refusal has the status that Pulsar's proxy gives it, which is not always the admin API's. */
static enum err open_socket(struct request *request)
{
    bool producing = request->route->permission == FOR_PRODUCER;
    switch (producing ? ws_open_producer(request) : ws_open_consumer(request)) {
    case OK:
        return OK;
    case ERR_PRODUCER_BUSY:
    case ERR_PRODUCER_FENCED:
    case ERR_CONSUMER_BUSY:
        return request->error->code = ERR_CONFLICT;
    case ERR_QUOTA_HOLD:
    case ERR_QUOTA_EXCEPTION:
    case ERR_TERMINATED:
        return request->error->code = ERR_UNAVAILABLE;
    case ERR_UNAUTHORIZED:
        return request->error->code = ERR_FORBIDDEN;
    default:
        return request->error->code;
    }
}

/* clang-format off */
#define CONSUMER_QUERY \
    "token:string subscriptionType:string subscriptionMode:string " \
    "subscriptionInitialPosition:string consumerName:string priorityLevel:integer " \
    "receiverQueueSize:integer pullMode:boolean ackTimeoutMillis:integer " \
    "negativeAckRedeliveryDelay:integer maxRedeliverCount:integer deadLetterTopic:string " \
    "cryptoFailureAction:string"

const struct route ws_routes[] = {
    {"GET", "/ws/v2/producer" WS_TOPIC, OF_TOPIC_NAME, FOR_PRODUCER, open_socket,
     .forbids = true, .summary = "Open a WebSocket that publishes",
     .query = "token:string producerName:string initialSequenceId:integer sendTimeoutMillis:integer "
              "messageRoutingMode:string hashingScheme:string compressionType:string "
              "encryptionKeys:string batchingEnabled:boolean batchingMaxMessages:integer "
              "batchingMaxPublishDelay:integer maxPendingMessages:integer"},
    {"GET", "/ws/v2/consumer" WS_TOPIC "/{subscription}", OF_TOPIC_NAME, FOR_CONSUMER, open_socket,
     .forbids = true, .summary = "Open a WebSocket that consumes",
     .query = CONSUMER_QUERY},
    /* The query names its topics, so the handler checks the rights to them. */
    {"GET", "/ws/v3/consumer/{subscription}", OF_BROKER, FOR_ANY_ROLE, open_socket,
     .summary = "Open a WebSocket that consumes from several topics, or by a pattern",
     .query = "topics:string topicsPattern:string " CONSUMER_QUERY},
    {"GET", "/ws/v2/reader" WS_TOPIC, OF_TOPIC_NAME, FOR_CONSUMER, open_socket,
     .forbids = true, .summary = "Open a WebSocket that reads",
     .query = "token:string messageId:string readerName:string receiverQueueSize:integer "
              "cryptoFailureAction:string"},
    {0},
};
/* clang-format on */
