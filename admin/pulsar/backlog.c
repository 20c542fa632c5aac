/* Questions about a topic's entries that the index answers, without reading a payload. */
#include "admin/pulsar/routes.h"

static enum err get_backlog_size(struct request *request)
{
    struct managed_ledger *ml = topic_ml(request->topic);
    int64_t seq = managed_ledger_seek(ml, TRY_TARGET(request).position);
    return reply_json(request, json_integer(managed_ledger_bytes_from(ml, seq)));
}

/* Replies with the id of the first entry that reaches `value`. Past the last entry, that is the id
 * which the next will have. */
static enum err reply_first(struct request *request, enum managed_ledger_order order, int64_t value)
{
    struct managed_ledger *ml = topic_ml(request->topic);
    int64_t seq = managed_ledger_search(ml, managed_ledger_first(ml), order, value);
    return reply_json(request, message_id_json(managed_ledger_position(ml, seq),
                                               topic_partition(request->topic)));
}

static enum err find_by_time(struct request *request)
{
    return reply_first(request, BY_PUBLISH_TIME, TRY_PATH_INT(request, "timestamp"));
}

/* A message's index counts every message that the topic has had before it. */
static enum err find_by_index(struct request *request)
{
    int64_t index = TRY_INT(request, "index", -1);
    struct managed_ledger *ml = topic_ml(request->topic);
    if (index < 0)
        return request_fail(request, ERR_NOT_FOUND, "Invalid message index: %s",
                            request_query(request, "index") ?: "null");
    if (managed_ledger_first(ml) == managed_ledger_committed(ml) ||
        index >= managed_ledger_mark(ml, managed_ledger_committed(ml)).messages)
        return request_fail(request, ERR_NOT_FOUND, "Message not found for index %" PRId64, index);
    return reply_first(request, BY_LAST_INDEX, index);
}

/* clang-format off */
const struct route backlog_routes[] = {
    {"POST", SUBSCRIPTION_PATH "/analyzeBacklog", OF_PERSISTENT_TOPIC, FOR_CONSUMER, analyze_backlog,
     .summary = "Count the entries and messages of a backlog, from any position on",
     .body = "{\"ledgerId\":12,\"entryId\":3}"},
    {"PUT", TOPIC_PATH "/backlogSize", OF_PERSISTENT_TOPIC, FOR_CLIENT, get_backlog_size,
     .summary = "The bytes from a message to the end", .body = "{\"ledgerId\":12,\"entryId\":3}"},
    {"GET", TOPIC_PATH "/messageid/{timestamp}", OF_PERSISTENT_TOPIC, FOR_CONSUMER, find_by_time,
     .summary = "The id of the first message published at or after a time"},
    {"GET", TOPIC_PATH "/getMessageIdByIndex", OF_PERSISTENT_TOPIC, FOR_CONSUMER, find_by_index,
     .summary = "The id of the entry that holds the topic's nth message, from 0",
     .query = "index:integer"},
    {0},
};
/* clang-format on */
