/* A page of a topic's messages, read without a subscription. Pages go by message index, which
 * counts every message that the topic has had. */
#include "admin/geminga/routes.h"

#include "admin/gateway/message_json.h"
#include "admin/router/entry_task.h"

#define MOST_MESSAGES 1000
#define USUAL_PAYLOAD_BYTES (64 * KIB)

/* A page ends early once it holds this much, and a turn once it has expanded this much. */
#define MOST_BYTES (8 * MIB)

struct page {
    struct entry_task base;

    int64_t from, next, end; /* indexes */
    int64_t payload_bytes, bytes;
};

static void add_message(struct page *page, json_t *json, struct message_id id,
                        const struct entry_info *info)
{
    struct topic *topic = page->base.topic;
    enum txn_state txn = txn_buffer_state_at(topic_txn_buffer(topic), page->base.seq);
    json_put_int(json, "index", page->next++);
    json_put(json, "id", json_string(message_id_text(id).text));
    json_put(json, "transaction",
             txn == TXN_ABORTED ? json_string("aborted")
             : txn == TXN_OPEN  ? json_string("open")
                                : NULL);
    json_put(json, "marker", info->flags & ENTRY_MARKER ? json_true() : NULL);
    page->bytes += (int64_t)json_dumpb(json, NULL, 0, JSON_COMPACT);
    json_array_append_new(page->base.json, json);
}

static json_t *describe(const struct page *page, struct plain_message message, struct arena *arena)
{
    const MessageMetadata *metadata = &message.metadata;
    int64_t size = (int64_t)message.payload.size;
    message.payload.size = min(size, page->payload_bytes);
    json_t *json = message_to_json(&message, arena);
    json_put_int(json, "size", size);
    json_put(json, "producerName", json_of_text(metadata->producer_name));
    json_put_int(json, "sequenceId", (int64_t)metadata->sequence_id);
    json_put(json, "replicatedFrom", json_of_text(metadata->replicated_from));
    json_put(json, "nullValue", metadata->null_value ? json_true() : NULL);
    if (metadata->deliver_at_time > 0)
        json_put(json, "deliverAt",
                 json_string(text_of_client_time(metadata->deliver_at_time).text));
    if (metadata->num_chunks_from_msg > 1)
        json_put(json, "chunk",
                 json_pack("{si si}", "index", metadata->chunk_id, "count",
                           metadata->num_chunks_from_msg));
    return json;
}

static bool is_full(const struct page *page)
{
    return page->next >= page->end || page->bytes >= MOST_BYTES;
}

static enum err add_members(struct page *page, const struct entry *entry,
                            struct unpacking *unpacking, struct error *error)
{
    SCRATCH_ARENA(arena);
    for (int64_t index = entry->info.messages_before; unpacking->left > 0 && !is_full(page);
         index++) {
        struct plain_message message;
        TRY(unpack_next(unpacking, &arena, &message, error));
        if (index >= page->next || message.id.batch_index < 0)
            add_message(page, describe(page, message, &arena), message.id, &entry->info);
        arena_reset(&arena);
    }
    return OK;
}

/* Adds an entry's messages, or why it cannot be unpacked. Returns the bytes that it expanded to. */
static int64_t add_entry(struct page *page, const struct entry *entry)
{
    const struct topic *topic = page->base.topic;
    struct message_id id = {managed_ledger_position(topic_ml(topic), entry->seq),
                            topic_partition(topic), -1, 0};
    struct unpacking unpacking;
    struct error error;
    enum err err = unpack_begin(&unpacking, entry->data, id, LARGEST_EXPANSION, &error);
    if (err || add_members(page, entry, &unpacking, &error) != OK)
        add_message(page, json_pack("{so}", "error", json_of_text(error.message)), id,
                    &entry->info);
    if (err || unpacking.left == 0 || !is_full(page))
        page->next = entry->info.messages_before + entry->info.messages;
    arena_free(&unpacking.arena);
    return unpacking.expanded;
}

static int64_t index_at(struct managed_ledger *ml, int64_t seq)
{
    return managed_ledger_mark(ml, seq).messages;
}

static enum err proceed(struct entry_task *task, struct http_response *response,
                        struct error *error)
{
    struct page *page = container_of(task, struct page, base);
    struct managed_ledger *ml = topic_ml(task->topic);
    if (page->base.seq < managed_ledger_first(ml)) {
        page->base.seq = managed_ledger_first(ml);
        page->next = index_at(ml, page->base.seq);
    }
    for (int64_t expanded = 0; !is_full(page); page->base.seq++) {
        const struct entry *entry;
        if (expanded >= MOST_BYTES) {
            http_task_wake(&task->http);
            return OK;
        }
        TRY(entry_task_read(task, &entry, error));
        if (!entry)
            return OK;
        expanded += add_entry(page, entry);
    }
    *response = http_json(200, json_pack("{sI sI sI sI sO}", "first",
                                         (json_int_t)index_at(ml, managed_ledger_first(ml)), "end",
                                         (json_int_t)index_at(ml, managed_ledger_committed(ml)),
                                         "from", (json_int_t)page->from, "next",
                                         (json_int_t)page->next, "messages", page->base.json));
    return OK;
}

/* Leaves `*from` as it is if the query has no start. */
static enum err read_start(struct request *request, int64_t *from)
{
    struct managed_ledger *ml = topic_ml(request->topic);
    const char *id = request_query(request, "id");
    TRY(request_query_int(request, "from", from));
    int64_t time_ms = TRY_INT(request, "publishTime", -1);
    if (time_ms >= 0)
        *from = index_at(
            ml, managed_ledger_search(ml, managed_ledger_first(ml), BY_PUBLISH_TIME, time_ms));
    if (!id)
        return OK;
    struct message_id parsed;
    if (!message_id_from_text(id, &parsed))
        return request_fail(request, ERR_BAD_REQUEST, "id must be as 12:3, or as 12:3:-1:7");
    *from = index_at(ml, managed_ledger_seek(ml, parsed.position)) +
            clamp(parsed.batch_index, 0, MOST_MESSAGES_IN_BATCH);
    return OK;
}

static enum err browse(struct request *request)
{
    struct managed_ledger *ml = topic_ml(request->topic);
    int64_t first = index_at(ml, managed_ledger_first(ml)),
            end = index_at(ml, managed_ledger_committed(ml));
    int64_t limit = TRY_INT(request, "limit", 50);
    int64_t payload_bytes = TRY_INT(request, "payloadBytes", USUAL_PAYLOAD_BYTES);
    if (limit < 1 || limit > MOST_MESSAGES || payload_bytes < 0 || payload_bytes > MOST_BYTES)
        return request_fail(request, ERR_BAD_REQUEST,
                            "limit must be from 1 to %d, and payloadBytes from 0 to %" PRId64,
                            MOST_MESSAGES, MOST_BYTES);
    int64_t from = end - limit;
    TRY(read_start(request, &from));
    from = clamp(from, first, end);

    struct page *page = entry_task_start(request, sizeof(*page), proceed);
    page->from = page->next = from;
    page->end = min(from + limit, end);
    page->payload_bytes = payload_bytes;
    page->base.json = json_array();
    page->base.seq = managed_ledger_search(ml, managed_ledger_first(ml), BY_LAST_INDEX, from);
    page->base.end = min(page->base.seq + limit, managed_ledger_committed(ml));
    return OK;
}

/* clang-format off */
const struct route browse_routes[] = {
    {"GET", "/geminga/v1/topics/{domain}/{tenant}/{namespace}/{topic}/messages",
     OF_PERSISTENT_TOPIC, FOR_CONSUMER, browse,
     .summary = "A page of messages, by default the latest, read without a subscription",
     .query = "from:integer publishTime:integer id:string limit:integer payloadBytes:integer"},
    {0},
};
/* clang-format on */
