/* A topic's ledgers and cursors, in Pulsar's three forms. */
#include "admin/pulsar/routes.h"

#include "admin/pulsar/report.h"

#include <ctype.h>

/* A cursor may have millions of holes. */
#define MOST_RANGES_SHOWN 1000

/* Writes `object`, whose reference it takes, with a member for each cursor under `key`. */
static void write_topic(struct long_reply *reply, const struct visit *visit, json_t *object,
                        const char *key, long_reply_step *describe_cursor)
{
    report_open_topic(reply, visit, object);
    long_reply_open(reply, key, json_object());
    long_reply_each_subscription(reply, visit, describe_cursor);
    long_reply_then_write(reply, "}}");
}

/* Pulsar names a cursor after its subscription, as Java's URLEncoder writes that. */
static void write_cursor(struct long_reply *reply, const struct visit *visit, json_t *object)
{
    const char *name = subscription_name(visit->subscription);
    SCRATCH_TEXT(key) = allocate_zeroed(3 * strlen(name) + 1);
    char *out = key;
    for (const unsigned char *at = (const unsigned char *)name; *at; at++)
        if (isalnum(*at) || strchr("-._* ", *at))
            *out++ = (char)(*at == ' ' ? '+' : *at);
        else
            out += sprintf(out, "%%%02X", *at);
    long_reply_write_json(reply, key, object);
}

static json_t *ledgers_json(const struct topic *topic, const struct figure *table,
                            bool with_trimmed)
{
    json_t *ledgers = json_array();
    struct ledger_stats ledger;
    for (size_t i = 0; topic_get_ledger_stats(topic, i, &ledger); i++)
        if (with_trimmed || !ledger.trimmed)
            json_array_append_new(ledgers, stats_to_json(table, &ledger));
    return ledgers;
}

/* PersistentTopicInternalStats */

static json_t *acked_ranges_text(const struct subscription *subscription)
{
    char *text;
    size_t size;
    FILE *out = text_open(&text, &size);
    struct acked_range range = {0};
    bool more = subscription_next_acked_range(subscription, &range);
    for (int shown = 0; more && shown < MOST_RANGES_SHOWN; shown++) {
        fprintf(out, "%s(%s..%s]", shown ? "," : "", text_of_position(range.after).text,
                text_of_position(range.last).text);
        more = subscription_next_acked_range(subscription, &range);
    }
    fclose(out);
    json_t *ranges = json_sprintf("[%s%s]", text, more ? ",..." : "");
    free(text);
    return ranges;
}

static void write_cursor_stats(struct long_reply *reply, const struct visit *visit)
{
    struct cursor_stats stats = subscription_get_cursor_stats(visit->subscription);
    json_t *json = stats_to_json(cursor_stats_figures(), &stats);
    json_put(json, "individuallyDeletedMessages", acked_ranges_text(visit->subscription));
    write_cursor(reply, visit, json);
}

static void write_internal_stats(struct long_reply *reply, const struct visit *visit)
{
    struct managed_ledger_stats stats = topic_get_internal_stats(visit->topic);
    json_t *json = stats_to_json(managed_ledger_stats_figures(), &stats);
    json_put(json, "ledgers", ledgers_json(visit->topic, ledger_stats_figures(), false));
    json_put(json, "schemaLedgers", json_array());
    write_topic(reply, visit, json, "cursors", write_cursor_stats);
}

/* ManagedLedgerInfo */

static const struct figure ledger_info[] = {
    {FIGURE_OF(struct ledger_stats, id), "ledgerId"},
    {FIGURE_OF(struct ledger_stats, entries), "entries"},
    {FIGURE_OF(struct ledger_stats, bytes), "size"},
    {FIGURE_OF(struct ledger_stats, closed_ms), "timestamp"},
    {FIGURE_OF(struct ledger_stats, offloaded), "isOffloaded"},
    {0},
};

static json_t *position_info(struct position position)
{
    return json_pack("{sI sI}", "ledgerId", (json_int_t)position.ledger_id, "entryId",
                     (json_int_t)position.entry_id);
}

static void write_cursor_info(struct long_reply *reply, const struct visit *visit)
{
    struct cursor_stats stats = subscription_get_cursor_stats(visit->subscription);
    if (!stats.durable)
        return;
    json_t *ranges = json_array();
    struct acked_range range = {0};
    while (json_array_size(ranges) < MOST_RANGES_SHOWN &&
           subscription_next_acked_range(visit->subscription, &range))
        json_array_append_new(ranges, json_pack("{so so}", "from", position_info(range.after), "to",
                                                position_info(range.last)));
    write_cursor(reply, visit,
                 json_pack("{sI so so}", "cursorsLedgerId", (json_int_t)stats.ledger_id,
                           "markDelete", position_info(stats.mark_delete),
                           "individualDeletedMessages", ranges));
}

static void write_ledger_info(struct long_reply *reply, const struct visit *visit)
{
    struct managed_ledger_stats stats = topic_get_internal_stats(visit->topic);
    json_t *json = json_pack("{si ss so so*}", "version", 0, "creationDate",
                             text_of_time(stats.created_ms).text, "ledgers",
                             ledgers_json(visit->topic, ledger_info, true), "terminatedPosition",
                             stats.terminated ? position_info(stats.last_entry) : NULL);
    write_topic(reply, visit, json, "cursors", write_cursor_info);
}

/* PersistentOfflineTopicStats */

static void write_cursor_backlog(struct long_reply *reply, const struct visit *visit)
{
    struct cursor_stats stats = subscription_get_cursor_stats(visit->subscription);
    if (stats.durable)
        write_cursor(reply, visit,
                     json_pack("{sI sI}", "cursorBacklog", (json_int_t)stats.backlog,
                               "cursorLedgerId", (json_int_t)stats.ledger_id));
}

static void write_offline_stats(struct long_reply *reply, const struct visit *visit)
{
    struct managed_ledger_stats stats = topic_get_internal_stats(visit->topic);
    json_t *json = json_pack("{ss}", "topicName", topic_name(visit->topic));
    json_put(json, "brokerName", json_of_text(reply->broker->listeners.broker_id));
    json_put_int(json, "storageSize", stats.bytes);
    json_put_int(json, "totalMessages", stats.entries);
    json_put_int(json, "messageBacklog", stats.backlog);
    json_put(json, "dataLedgerDetails", ledgers_json(visit->topic, ledger_info, true));
    json_put_int(json, "statGeneratedAt", reply->broker->env->wall_ms);
    write_topic(reply, visit, json, "cursorDetails", write_cursor_backlog);
}

enum form {
    INTERNAL_STATS,
    LEDGER_INFO,
    OFFLINE_STATS,
};

static enum err get_form(struct request *request)
{
    static long_reply_step *const writers[] = {write_internal_stats, write_ledger_info,
                                               write_offline_stats};
    report_topics(request, request->route->variant == LEDGER_INFO ? "\"version\":0" : NULL,
                  writers[request->route->variant], NULL);
    return OK;
}

/* clang-format off */
const struct route internal_stats_routes[] = {
    {"GET", TOPIC_PATH "/internalStats", OF_TOPIC, FOR_CLIENT, get_form,
     .variant = INTERNAL_STATS, .summary = "A topic's ledgers and cursors"},
    {"GET", TOPIC_PATH "/partitioned-internalStats", OF_PARTITIONED, FOR_CLIENT, get_form,
     .variant = INTERNAL_STATS, .summary = "The ledgers and cursors of each partition"},
    {"GET", TOPIC_PATH "/internal-info", OF_PERSISTENT_TOPICS, FOR_CLIENT, get_form,
     .variant = LEDGER_INFO, .summary = "What is stored of a topic's ledgers and cursors"},
    {"GET", TOPIC_PATH "/backlog", OF_PERSISTENT_TOPIC, FOR_CLIENT, get_form,
     .variant = OFFLINE_STATS, .summary = "A topic's size, and each subscription's backlog"},
    {0},
};
/* clang-format on */
