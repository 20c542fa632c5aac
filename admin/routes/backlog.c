/* Questions about a topic's entries that the index answers, without reading a payload. */
#include "admin/routes/routes.h"

#include "admin/topic_stats.h"

/* An analysis stops, and says that it has, after this many runs of unacknowledged entries. */
#define MOST_RUNS 10000

static enum err analyze_backlog(struct request *request)
{
    struct subscriptions found;
    struct target target = {.position = {-1, -1}};
    if (json_is_given(request->body))
        TRY(require_target(request, &target));
    TRY(find_subscriptions(request, &found));

    const struct cursor *cursor = found.items[0]->cursor;
    struct ledger *ledger = cursor->ledger;
    json_t *result = json_object();
    int64_t entries = 0;
    int64_t messages = 0;
    int64_t seq = seqset_next_absent(&cursor->acked,
                                     max(cursor->floor, ledger_seek(ledger, target.position)));
    for (int runs = 0; seq < ledger->committed && runs < MOST_RUNS; runs++) {
        int64_t end = min(seqset_next(&cursor->acked, seq), ledger->committed);
        if (runs == 0)
            json_put(result, "firstMessageId", json_string(position_text(ledger, seq).text));
        json_put(result, "lastMessageId", json_string(position_text(ledger, end - 1).text));
        entries += end - seq;
        messages += ledger_mark(ledger, end).messages - ledger_mark(ledger, seq).messages;
        seq = seqset_next_absent(&cursor->acked, end);
    }
    json_put_int(result, "entries", entries);
    json_put_int(result, "messages", messages);
    json_put_int(result, "markerMessages", 0);
    json_put_int(result, "filterAcceptedEntries", entries);
    json_put_int(result, "filterAcceptedMessages", messages);
    json_put(result, "aborted", json_boolean(seq < ledger->committed));
    return reply_json(request, result);
}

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
    int64_t low = ledger->first;
    for (int64_t high = ledger->committed; high - low > 1;) {
        int64_t middle = low + (high - low) / 2;
        *(ledger_mark(ledger, middle).messages <= index ? &low : &high) = middle;
    }
    return reply_id(request, low);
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
