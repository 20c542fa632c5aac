/* The verbs of the clock and of faults, and explain. */
#include "cli/admin/call.h"

#include "cli/common/java_text.h"

#define FAULTS "/geminga/v1/faults"
#define LINE_WIDTH 100

static enum err show_clock(struct call *call)
{
    TRY(call_send(call, call->verb->request));
    double ahead_s = json_number_value(json_object_get(call->reply, "aheadSeconds"));
    printf("%s (%s ahead)\n", json_text_at(call->reply, "now") ?: "",
           text_of_duration(((int64_t)(ahead_s * 2000) + 1) / 2).text);
    return OK;
}

static enum err advance_clock(struct call *call)
{
    double seconds;
    if (quantity_parse_real(call_text(call, "time"), UNIT_SECONDS, QUANTITY_PULSAR_FLAG, &seconds,
                            call->error) != OK)
        return call->error->code = ERR_BAD_REQUEST;
    json_put(call->body, "seconds", json_real(seconds));
    return show_clock(call);
}

static void print_fault(const json_t *fault)
{
    static const char *const columns[] = {"id", "kind", "active", "hits", NULL};
    printf("%-4" PRId64 " %-17s %-7s %-6" PRId64, json_int_at(fault, "id"),
           json_text_at(fault, "kind") ?: "",
           json_is_true(json_object_get(fault, "active")) ? "active" : "ended",
           json_int_at(fault, "hits"));
    const char *name;
    const json_t *value;
    json_object_foreach((json_t *)fault, name, value) {
        if (text_choice(name, columns) >= 0)
            continue;
        printf(" %s=", name);
        print_java(value, stdout);
    }
    putchar('\n');
}

static enum err list_faults(struct call *call)
{
    TRY(call_send(call, call->verb->request));
    const json_t *faults = json_object_get(call->reply, "faults");
    puts(json_array_size(faults) > 0 ? "ID   KIND              STATE   HITS   GIVEN" : "No faults");
    for (size_t i = 0; i < json_array_size(faults); i++)
        print_fault(json_array_get(faults, i));
    return OK;
}

/* Prints the id alone, for a script to remove it by. */
static enum err add_fault(struct call *call)
{
    json_put(call->body, "kind", json_of_text(call_text(call, "kind")));
    TRY(call_send(call, call->verb->request));
    call_say(call, "{id}", call->reply);
    return OK;
}

static void print_wrapped(const char *text)
{
    while (*text) {
        int size = (int)strnlen(text, LINE_WIDTH);
        const char *space = text[size] ? memrchr(text, ' ', size) : NULL;
        size = space ? (int)(space - text) : (int)strcspn(text + size, " ") + size;
        printf("  %.*s\n", size, text);
        text += size + (text[size] == ' ');
    }
}

static enum err explain(struct call *call)
{
    TRY(call_send(call, call->verb->request));
    const json_t *reasons = json_object_get(call->reply, "reasons");
    if (json_array_size(reasons) == 0)
        puts("Nothing holds producers back, and no messages are stored");
    for (size_t i = 0; i < json_array_size(reasons); i++) {
        const json_t *reason = json_array_get(reasons, i);
        call_say(call, call_has(call, "sub") ? "{code}" : "{code} ({about})", reason);
        print_wrapped(json_text_at(reason, "message") ?: "");
    }
    return OK;
}

/* clang-format off */
const struct verb clock_verbs[] = {
    VERB("get", "", "GET /geminga/v1/clock", "Show the broker's time", .run = show_clock),
    VERB("advance", "TIME", "POST /geminga/v1/clock/advance", "Move it forward, by seconds or a time such as 90m or 7d",
         .body = "{}", .run = advance_clock),
    {0},
};

const struct verb fault_verbs[] = {
    VERB("add", "KIND", "POST " FAULTS,
         "Add a fault: fail_send, lose_receipt, delay_send, drop_connections, deliver_twice, pause_dispatch, fail_lookup or fail_admin", .body = "{}", .run = add_fault,
         FLAGS(MAY("--topic -t", TEXT, ".topic", "Only on topics that match this regular expression", .sample = "orders"),
               MAY("--count -n", INT, ".count", "End after so many hits", .sample = "1"),
               MAY("--after", INT, ".after", "Let so many pass first"),
               MAY("--seconds", REAL, ".seconds", "End after so many seconds"),
               MAY("--chance", REAL, ".chance", "Strike with this probability, from 0 to 1"),
               MAY("--seed", INT, ".seed", "The same seed gives the same strikes"),
               MAY("--error", TEXT, ".error", "fail_send, fail_lookup: the error, such as PersistenceError"),
               MAY("--no-disconnect", OFF, ".disconnect", "lose_receipt: leave the producer waiting"),
               MAY("--millis", INT, ".millis", "delay_send: the delay"),
               MAY("--subscription -s", TEXT, ".subscription", "deliver_twice, pause_dispatch: only this subscription"),
               MAY("--status", INT, ".status", "fail_admin: the HTTP status"),
               MAY("--method", TEXT, ".method", "fail_admin: only calls with this method"),
               MAY("--path", TEXT, ".path", "fail_admin: only calls with this in their path"))),
    VERB("list", "", "GET " FAULTS, "List the faults, with their hits so far", .run = list_faults),
    VERB("remove", "ID", "DELETE " FAULTS "/{id}", "Clear one fault"),
    VERB("clear", "", "DELETE " FAULTS, "Clear every fault"),
    {0},
};

const struct verb explain_verbs[] = {
    VERB("explain", "TOPIC", "GET /geminga/v1/explain/{topic}[/{sub}]", "Say what holds a topic's producers and keeps its messages",
         FLAGS(MAY("--subscription -s", TEXT, "sub", "Say instead why this one is getting nothing", .sample = "my-sub")), .run = explain),
    {0},
};
/* clang-format on */
