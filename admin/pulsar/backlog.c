/* Questions about a topic's entries that the index answers, without reading a payload. */
#include "admin/pulsar/routes.h"

#include "admin/pulsar/message_index.h"

static enum err get_backlog_size(struct request *request)
{
    struct target target;
    struct managed_ledger *ml = topic_ml(request->topic);
    TRY(require_target(request, &target));
    return reply_json(request, json_integer(managed_ledger_bytes_from(
                                   ml, managed_ledger_seek(ml, target.position))));
}

static enum err reply_id(struct request *request, int64_t seq)
{
    const struct topic *topic = request->topic;
    return reply_json(request, message_id_json(managed_ledger_position(topic_ml(topic), seq),
                                               topic_partition(topic)));
}

/* After the last message, that is the id that the next will have. */
static enum err find_by_time(struct request *request)
{
    int64_t time_ms;
    struct managed_ledger *ml = topic_ml(request->topic);
    TRY(request_path_int(request, "timestamp", &time_ms));
    return reply_id(request,
                    managed_ledger_search(ml, managed_ledger_first(ml), BY_PUBLISH_TIME, time_ms));
}

/* A message's index counts every message that the topic has had before it. */
static enum err find_by_index(struct request *request)
{
    int64_t index = -1;
    struct managed_ledger *ml = topic_ml(request->topic);
    TRY(request_query_int(request, "index", &index));
    if (index < 0)
        return error_set(request->error, ERR_BAD_REQUEST, "index must be given, and 0 or more");
    if (managed_ledger_first(ml) == managed_ledger_committed(ml) ||
        index >= managed_ledger_mark(ml, managed_ledger_committed(ml)).messages)
        return error_set(request->error, ERR_NOT_FOUND, "Message not found for index %" PRId64,
                         index);
    return reply_id(request, managed_ledger_entry_of_message(ml, index));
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
