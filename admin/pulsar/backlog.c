/* Questions about a topic's entries that the index answers, without reading a payload. */
#include "admin/pulsar/routes.h"

#include "admin/pulsar/message_index.h"

static enum err get_backlog_size(struct request *request)
{
    struct target target;
    struct ledger *ledger = request->topic->feed.ledger;
    TRY(require_target(request, &target));
    return reply_json(
        request, json_integer(ledger_bytes_from(ledger, ledger_seek(ledger, target.position))));
}

static enum err reply_id(struct request *request, int64_t seq)
{
    const struct feed *feed = &request->topic->feed;
    return reply_json(request,
                      message_id_json(ledger_position(feed->ledger, seq), feed->partition));
}

/* After the last message, that is the id that the next will have. */
static enum err find_by_time(struct request *request)
{
    int64_t time_ms;
    struct ledger *ledger = request->topic->feed.ledger;
    TRY(request_path_int(request, "timestamp", &time_ms));
    return reply_id(request, ledger_search(ledger, ledger->first, BY_PUBLISH_TIME, time_ms));
}

/* A message's index counts every message that the topic has had before it. */
static enum err find_by_index(struct request *request)
{
    int64_t index = -1;
    struct ledger *ledger = request->topic->feed.ledger;
    TRY(request_query_int(request, "index", &index));
    if (index < 0)
        return error_set(request->error, ERR_BAD_REQUEST, "index must be given, and 0 or more");
    if (ledger->first == ledger->committed ||
        index >= ledger_mark(ledger, ledger->committed).messages)
        return error_set(request->error, ERR_NOT_FOUND, "Message not found for index %" PRId64,
                         index);
    return reply_id(request, ledger_entry_of_message(ledger, index));
}

/* clang-format off */
const struct route backlog_routes[] = {
    {"POST", SUBSCRIPTION_PATH "/analyzeBacklog", OF_LEDGER, FOR_CONSUMER, analyze_backlog,
     .summary = "Count the entries and messages of a backlog, from any position on",
     .body = "{\"ledgerId\":12,\"entryId\":3}"},
    {"PUT", TOPIC_PATH "/backlogSize", OF_LEDGER, FOR_CLIENT, get_backlog_size,
     .summary = "The bytes from a message to the end", .body = "{\"ledgerId\":12,\"entryId\":3}"},
    {"GET", TOPIC_PATH "/messageid/{timestamp}", OF_LEDGER, FOR_CONSUMER, find_by_time,
     .summary = "The id of the first message published at or after a time"},
    {"GET", TOPIC_PATH "/getMessageIdByIndex", OF_LEDGER, FOR_CONSUMER, find_by_index,
     .summary = "The id of the entry that holds the topic's nth message, from 0",
     .query = "index:integer"},
    {0},
};
/* clang-format on */
