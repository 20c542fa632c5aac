/* The verbs of a topic's subscriptions. */
#include "cli/admin/call.h"
#include "cli/common/java_text.h"
#include "proto/topic_name.h"

#define ONE "{topic}/subscription/{sub}"

/* Pulsar checks that a position names the partition that it is sent to. */
static enum err name_partition(struct call *call)
{
    struct topic_name name;
    TRY(topic_name_parse(call_text(call, "topic"), &call->arena, &name, call->error));
    if (call->body)
        json_put_int(call->body, "partitionIndex", name.partition);
    return OK;
}

static enum err expire(struct call *call)
{
    TRY(name_partition(call));
    return call_run(call);
}

static void print_analysis(const struct call *call, const json_t *analysis)
{
    if (call_has(call, "plain"))
        json_dumpf(analysis, stdout, JSON_COMPACT);
    else
        print_jackson(analysis, stdout);
    putchar('\n');
}

/* A broker scans only so much at once. With a number to reach, go on from where it stopped. */
static enum err analyze(struct call *call)
{
    json_t *total = NULL, *count;
    const char *key;
    for (;;) {
        TRY(name_partition(call));
        TRY(call_send(call, call->verb->request));
        int64_t scanned = json_int_at(call->reply, "entries");
        json_object_foreach(total, key, count)
            if (json_is_integer(count))
                json_put_int(call->reply, key,
                             json_integer_value(count) + json_int_at(call->reply, key));
            else if (text_equal(key, "firstMessageId"))
                json_object_set(call->reply, key, count);
        total = call->reply;
        const char *last = json_text_at(total, "lastMessageId");
        if (!last || scanned == 0 || !json_is_true(json_object_get(total, "aborted")) ||
            json_int_at(total, "entries") >= json_int_at(call->values, "most"))
            break;
        if (!call_has(call, "quiet"))
            print_analysis(call, total);
        TRY(call_set(call, "last", FLAG_ID, last));
        call->body = json_object_get(call->values, "last");
        json_put_int(call->body, "entryId", json_int_at(call->body, "entryId") + 1);
    }
    print_analysis(call, total);
    return OK;
}

/* clang-format off */
#define EXCLUDE(id) MAY("--exclude-reset-position -e", ON, ".excluded", "Pass over that message too", .with = (id))

const struct verb subscription_verbs[] = {
    VERB("subscriptions", "TOPIC", "GET {topic}/subscriptions", "List its subscriptions"),
    VERB("create-subscription", "TOPIC", "PUT " ONE, "Create a subscription",
         FLAGS(SUBSCRIPTION, MAY("--messageId -m", ID, ".", "Where it starts", .initial = "latest", .sample = "earliest"),
               MAY("--replicated -r", ON, "?replicated", "Keep it in step across clusters"),
               MAY("--property -p", PAIR, ".properties", "A property"))),
    VERB("unsubscribe", "TOPIC", "DELETE " ONE, "Delete a subscription", FLAGS(SUBSCRIPTION, FORCE("Even while it has consumers"))),
    VERB("get-subscription-properties", "TOPIC", "GET " ONE "/properties", "Show a subscription's properties",
         FLAGS(SUBSCRIPTION), .output = PRINT_COMPACT),
    VERB("update-subscription-properties", "TOPIC", "PUT " ONE "/properties", "Replace a subscription's properties", .body = "{}",
         FLAGS(SUBSCRIPTION, EITHER("--property -p", PAIR, ".", "team=billing", "A property"),
               EITHER("--clear -c", ON, NULL, NULL, "Remove them all"))),
    VERB("get-replicated-subscription-status", "TOPIC", "GET " ONE "/replicatedSubscriptionStatus",
         "Show whether a subscription is kept in step across clusters", FLAGS(SUBSCRIPTION), .output = PRINT_MAP),
    VERB("set-replicated-subscription-status", "TOPIC", "POST " ONE "/replicatedSubscriptionStatus",
         "Set whether a subscription is kept in step across clusters", FLAGS(SUBSCRIPTION, ENABLE_OR_DISABLE("."))),

    VERB("skip", "TOPIC", "POST " ONE "/skip/{count}", "Acknowledge a subscription's oldest messages",
         FLAGS(SUBSCRIPTION, NEED("--count -n", INT, "count", "10", "How many"))),
    VERB("clear-backlog skip-all", "TOPIC", "POST " ONE "/skip_all", "Acknowledge all of a subscription's messages", FLAGS(SUBSCRIPTION)),
    VERB("expire-messages", "TOPIC", "POST " ONE "/expireMessages[/{age}]", "Acknowledge a subscription's older messages", .run = expire,
         FLAGS(SUBSCRIPTION, EITHER("--expireTime -t", SECONDS, "age", "1h", "Those of this age"),
               EITHER("--position -p", ID, ".", NULL, "Those up to this one"), EXCLUDE("--position"))),
    VERB("expire-messages-all-subscriptions", "TOPIC", "POST {topic}/all_subscription/expireMessages/{age}",
         "Acknowledge older messages for every subscription", FLAGS(NEED("--expireTime -t", SECONDS, "age", "1h", "Those of this age"))),
    VERB("reset-cursor", "TOPIC", "POST " ONE "/resetcursor[/{time}]", "Move a subscription to a time or a message",
         FLAGS(SUBSCRIPTION, EITHER("--time -t", AGO, "time", "3h", "This long ago"),
               EITHER("--messageId -m", ID, ".", NULL, "This message"), EXCLUDE("--messageId"),
               MAY("--exact", ON, "?exact", "Refuse an id that the topic does not have", .with = "--messageId"))),
    VERB("analyze-backlog", "TOPIC", "POST " ONE "/analyzeBacklog", "Count a backlog's messages, and what filters would do with them", .run = analyze,
         FLAGS(SUBSCRIPTION, MAY("--position -p", ID, ".", "Where to start"),
               MAY("--backlog-scan-max-entries -b", INT, "most", "Scan again until this many entries are counted"),
               MAY("--quiet -q", ON, "quiet", "Print only the last count"),
               MAY("--plain", ON, "plain", "Print each count on one line"))),
    {0},
};
/* clang-format on */
