/* The verbs that show messages. One entry comes as a body, with its metadata in headers. */
#include "base/iso_time.h"
#include "cli/admin/call.h"
#include "cli/common/java_text.h"
#include "proto/batch.h"
#include "proto/properties.h"

#define HEADER "X-Pulsar-"
#define RULE "-------------------------------------------------------------------------\n"

struct showing {
    int64_t shown, wanted;
    bool with_redeliveries;
};

static const char *header(const struct call *call, const char *name)
{
    return rest_header(&call->rest, text_short(HEADER "%s", name).text);
}

static int64_t time_in(const struct call *call, const char *name)
{
    int64_t wall_ms;
    const char *text = header(call, name);
    return text && (date_parse(text, &wall_ms) || text_to_int(text, &wall_ms)) ? wall_ms : 0;
}

/* jansson reads no key with a NUL, so each is shown as U+2400, the symbol for one. */
static json_t *parse_properties(const char *given)
{
    SCRATCH_TEXT(text) = text_copy(given);
    for (char *at = text; (at = strchr(at, '\\')) && at[1]; at += 2)
        if (text_after(at, "\\u0000")) {
            at[2] = '2';
            at[3] = '4';
        }
    return json_loads(text, 0, NULL);
}

static json_t *properties_of(struct call *call, const SingleMessageMetadata *member)
{
    const char *together = header(call, "PROPERTY"), *name;
    json_t *found = together ? parse_properties(together) : NULL, *value;
    json_t *properties = call_keep(call, found ? found : json_object());
    static const char prefix[] = HEADER "PROPERTY-";
    json_object_foreach(call->rest.headers, name, value)
        if (strncasecmp(name, prefix, strlen(prefix)) == 0)
            json_object_set(properties, name + strlen(prefix), value);
    if (member) {
        json_put(properties, HEADER "batch-size", json_of_text(header(call, "batch-size")));
        json_put(properties, HEADER "num-batch-message",
                 json_of_text(header(call, "num-batch-message")));
        SCRATCH_TEXT(own) = json_to_text(
            call_keep(call, json_of_properties(member->properties, member->n_properties)));
        json_object_update_new(properties, parse_properties(own));
    }
    return properties;
}

static void print_header(const struct call *call, const char *label, const char *name)
{
    if (header(call, name))
        printf("%s: %s\n", label, header(call, name));
}

static void print_message(struct call *call, struct showing *showing, struct batch_member member,
                          int64_t index)
{
    if (showing->shown++ > 0)
        puts(RULE);
    const char *id = header(call, "Message-ID") ?: "";
    const char *colon = strchr(id, ':');
    int size = (int)(colon ? colon + 1 - id + strcspn(colon + 1, ":") : strlen(id));
    if (member.metadata)
        printf("Batch Message ID: %.*s:%" PRId64 "\n", size, id, index);
    else
        printf("Message ID: %.*s\n", size, id);
    printf("Publish time: %" PRId64 "\nEvent time: %" PRId64 "\n", time_in(call, "publish-time"),
           member.metadata ? (int64_t)member.metadata->event_time : time_in(call, "event-time"));
    if (showing->with_redeliveries)
        puts("Redelivery count: 0");
    if (time_in(call, "deliver-at-time"))
        printf("Deliver at time: %" PRId64 "\n", time_in(call, "deliver-at-time"));
    print_header(call, "Marker Type", "marker-type");
    if (time_in(call, "Broker-Entry-METADATA-timestamp"))
        printf("Broker entry metadata timestamp: %" PRId64 "\n",
               time_in(call, "Broker-Entry-METADATA-timestamp"));
    print_header(call, "Broker entry metadata index", "Broker-Entry-METADATA-index");

    const json_t *properties = properties_of(call, member.metadata);
    if (json_object_size(properties) > 0) {
        puts("Properties:");
        call_print(call, properties);
    }
    print_hex_table(member.payload, stdout);
    putchar('\n');
}

static bool header_is_true(const struct call *call, const char *name)
{
    return text_equal(header(call, name) ?: "", "true");
}

static enum err print_entry(struct call *call, struct showing *showing)
{
    struct slice payload = call->rest.body;
    int64_t count;
    if (header_is_true(call, "Is-Encrypted") ||
        !text_to_int(header(call, "num-batch-message") ?: "", &count)) {
        print_message(call, showing, (struct batch_member){.payload = payload}, 0);
        return OK;
    }
    for (int64_t i = 0; i < count && showing->shown < showing->wanted; i++) {
        struct batch_member member;
        TRY(batch_take(&payload, &call->arena, &member, call->error));
        print_message(call, showing, member, i);
    }
    return OK;
}

static enum err peek(struct call *call)
{
    struct showing showing = {.wanted = json_int_at(call->values, "count")};
    bool committed_only = text_equal(call_text(call, "isolation"), "READ_COMMITTED");
    for (int64_t position = 1; showing.shown < showing.wanted; position++) {
        json_put_int(call->values, "position", position);
        enum err err = call_send(call, call->verb->request);
        /* The end of the backlog is a 404, as a missing topic or subscription is. */
        if (err == ERR_NOT_FOUND &&
            (position > 1 || strstr(call->error->message, "Message not found")))
            break;
        TRY(err);
        if (committed_only && header_is_true(call, "txn-uncommitted"))
            break;
        if (!(committed_only && header_is_true(call, "txn-aborted")) &&
            (call_has(call, "markers") || !header(call, "marker-type")))
            TRY(print_entry(call, &showing));
    }
    return OK;
}

static enum err show_first(struct call *call)
{
    TRY(call_send(call, call->verb->request));
    return print_entry(
        call, &(struct showing){.wanted = 1, .with_redeliveries = call_has(call, "ledger")});
}

/* clang-format off */
const struct verb message_verbs[] = {
    VERB("peek-messages", "TOPIC", "GET {topic}/subscription/{sub}/position/{position}", "Show the oldest messages of a backlog",
         .output = PRINT_MAP, .run = peek,
         FLAGS(SUBSCRIPTION, MAY("--count -n", INT, "count", "How many", .initial = "1", .sample = "10"),
               MAY("--show-server-marker -ssm", ON, "markers", "Include the broker's own markers"),
               MAY("--transaction-isolation-level -til", TEXT, "isolation", "What to show of transactions",
                   .initial = "READ_COMMITTED", .choices = "READ_COMMITTED READ_UNCOMMITTED"))),
    VERB("examine-messages", "TOPIC", "GET {topic}/examinemessage", "Show a message by its place from either end",
         .output = PRINT_MAP, .run = show_first,
         FLAGS(MAY("--initialPosition -i", TEXT, "?initialPosition", "The end", .initial = "latest", .choices = "latest earliest"),
               MAY("--messagePosition -m", INT, "?messagePosition", "The place", .initial = "1"))),
    VERB("get-message-by-id", "TOPIC", "GET {topic}/ledger/{ledger}/entry/{entry}", "Show a message by its id",
         .output = PRINT_MAP, .run = show_first,
         FLAGS(NEED("--ledgerId -l", INT, "ledger", "1", "Its ledger"), NEED("--entryId -e", INT, "entry", "0", "Its entry"))),
    VERB("last-message-id", "TOPIC", "GET {topic}/lastMessageId", "Show the id of its last message"),
    VERB("get-message-id", "TOPIC", "GET {topic}/messageid/{time}", "Show the id of the first message from a time on",
         FLAGS(NEED("--datetime -d", DATE, "time", "2024-06-30T09:30:00Z", "The time, in ISO 8601"))),
    VERB("get-message-id-by-index", "TOPIC", "GET {topic}/getMessageIdByIndex", "Show the id of the message with an index",
         FLAGS(NEED("--index -i", INT, "?index", "0", "The index")), .says = "{ledgerId}:{entryId}:{partitionIndex}"),
    VERB("get-backlog-size", "TOPIC", "PUT {topic}/backlogSize", "Show how many bytes follow a message", .says = "{}",
         FLAGS(MAY("--messageId -m", ID, ".", "The message", .initial = "earliest"))),
    {0},
};
/* clang-format on */
