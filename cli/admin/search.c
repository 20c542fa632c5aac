/* The verbs that find, follow and send messages through Geminga's own routes. */
#include "base/io/loop.h"
#include "base/json_scan.h"
#include "base/json_writer.h"
#include "cli/admin/lines.h"

#include <errno.h>
#include <unistd.h>

#define TOPIC_ROUTE "/geminga/v1/topics/{topic}"
#define NAMESPACE_ROUTE "/geminga/v1/namespaces/{namespace}"
#define RECONNECT_US 250000

/* A longer file is imported in parts of about this size. */
#define IMPORT_PART (32 * MIB)

#define SCRATCH_LINES(name) struct lines name __attribute__((cleanup(lines_free)))

/* A time with a unit is that long ago. The broker reads any other. */
static void resolve_times(struct call *call)
{
    static const char *const names[] = {"since", "until"};
    for (size_t i = 0; i < LENGTH(names); i++) {
        const char *text = json_text_at(call->query, names[i]);
        int64_t ms;
        if (text && !text_to_int(text, &ms) &&
            quantity_parse(text, UNIT_MILLISECONDS, QUANTITY_PULSAR_FLAG, &ms,
                           &(struct error){0}) == OK)
            json_put_int(call->query, names[i], clock_wall_us() / 1000 - ms);
    }
}

/* Tells of the messages that a count has gained since the last progress. */
static void tell_of(const struct lines *lines, const json_t *progress, const char *count,
                    const char *words)
{
    int64_t gained = json_int_at(progress, count) - json_int_at(lines->progress, count);
    if (gained > 0)
        lines_remark("%" PRId64 " %s %s", gained, gained == 1 ? "message" : "messages", words);
}

static void tell_of_unseen(const struct lines *lines, const json_t *progress)
{
    tell_of(lines, progress, "unreadable", "could not be read, and might have matched");
    tell_of(lines, progress, "missed", "went before the broker could look");
}

/* Search and tail */

static void show_progress(struct lines *lines, const json_t *progress)
{
    if (call_has(lines->call, "progress"))
        lines_remark("%" PRId64 "%%: %" PRId64 " of %" PRId64 " messages have matched",
                     100 * (json_int_at(progress, "bytes") + 1) /
                         (json_int_at(progress, "totalBytes") + 1),
                     json_int_at(progress, "matched"), json_int_at(progress, "scanned"));
}

static enum err search(struct call *call)
{
    SCRATCH_LINES(lines) = {call, .on_progress = show_progress};
    resolve_times(call);
    enum err err = lines_print(&lines);
    const char *token = json_text_at(lines.progress, "continue");
    tell_of_unseen(&(struct lines){0}, lines.progress);
    if (token && !json_is_true(json_object_get(lines.progress, "complete")))
        lines_remark("The search has stopped before the end. To go on, add --continue %s", token);
    if (!err && !json_object_get(lines.progress, "done"))
        return error_set(call->error, ERR_UNAVAILABLE, "Interrupted");
    return err;
}

static void tell_of_round(struct lines *lines, const json_t *progress)
{
    tell_of(lines, progress, "leftOut", "matched, and went beyond --rate: left out");
    tell_of_unseen(lines, progress);
    if (json_text_at(progress, "continue"))
        json_object_set(lines->call->query, "continue", json_object_get(progress, "continue"));
}

/* Once it has begun, a tail outlasts the broker. */
static enum err tail(struct call *call)
{
    SCRATCH_LINES(lines) = {call, json_int_at(call->values, "limit"), .on_progress = tell_of_round};
    for (;;) {
        enum err err = lines_print(&lines);
        if (lines_are_stopped(&lines) || (err && err != ERR_UNAVAILABLE) ||
            !json_text_at(call->query, "continue"))
            return err;
        if (lines.progress)
            lines_remark("The broker has gone. The tail goes on when it is back");
        json_replace(&lines.progress, NULL);
        usleep(RECONNECT_US);
    }
}

/* One message */

static bool write_out(UNUSED void *context, struct slice part)
{
    return fwrite(part.data, 1, part.size, stdout) == part.size;
}

static enum err show_message(struct call *call)
{
    if (call_has(call, "payload") && isatty(STDOUT_FILENO))
        return error_set(
            call->error, ERR_BAD_REQUEST,
            "--payload writes raw bytes, which a terminal might act on. Redirect them");
    call->rest.stream.take = write_out;
    return call_send(call, call_has(call, "payload") ? "GET " TOPIC_ROUTE
                                                       "/messages/{message}/payload"
                                                     : call->verb->request);
}

static enum err follow(struct call *call)
{
    TRY(call_send(call, call->verb->request));
    const json_t *subscriptions = json_object_get(call->reply, "subscriptions");
    for (size_t i = 0; i < json_array_size(subscriptions); i++) {
        SCRATCH_TEXT(text) = json_to_text(json_array_get(subscriptions, i));
        SCRATCH_WRITER(line);
        json_write_json(&line, slice_of_text(text));
        printf("%.*s\n", (int)line.text.count, line.text.items);
    }
    if (json_array_size(subscriptions) == 0)
        lines_remark("%s has no subscriptions", json_text_at(call->reply, "topic") ?: "It");
    if (json_int_at(call->reply, "leftOut") > 0)
        lines_remark("%" PRId64 " more subscriptions are not shown",
                     json_int_at(call->reply, "leftOut"));
    return OK;
}

/* Export, import and sending back */

static enum err export_messages(struct call *call)
{
    SCRATCH_LINES(lines) = {.call = call};
    resolve_times(call);
    call->rest.timeout_s = 0; /* It is silent between matches. */
    TRY(lines_print(&lines));
    return lines_are_stopped(&lines) ? error_set(call->error, ERR_UNAVAILABLE, "Interrupted") : OK;
}

/* Each part of an import starts with the schemas of the parts before it. */
struct importing {
    VEC(char) part, schemas;
    int64_t first_line, lines, schema_lines, sent;
};

static enum err send_part(struct call *call, struct importing *importing)
{
    json_put_int(call->query, "firstLine", importing->first_line);
    call->raw_body = slice_of(importing->part.items, importing->part.count);
    TRY(call_send(call, call->verb->request));
    importing->sent += json_int_at(call->reply, "sent");
    importing->first_line = importing->lines + 1 - importing->schema_lines;
    importing->part.count = 0;
    if (importing->schemas.count > 0)
        vec_append(&importing->part, importing->schemas.items, importing->schemas.count);
    return OK;
}

static enum err send_file(struct call *call, FILE *file, struct importing *importing)
{
    SCRATCH_TEXT(line) = NULL;
    SCRATCH_ARENA(arena);
    size_t capacity = 0;
    for (ssize_t size; (size = getline(&line, &capacity, file)) > 0; arena_reset(&arena)) {
        if (importing->part.count > importing->schemas.count &&
            importing->part.count + size > IMPORT_PART)
            TRY(send_part(call, importing));
        vec_append(&importing->part, line, size);
        importing->lines++;
        if (json_scan_get(json_scan_trim(slice_without_bom(slice_of(line, size))),
                          slice_of_text("schema"), &arena)
                .size > 0) {
            vec_append(&importing->schemas, line, size);
            importing->schema_lines++;
        }
    }
    if (ferror(file))
        return error_set(call->error, ERR_SYSTEM, "%s", strerror(errno));
    return importing->part.count > 0 ? send_part(call, importing) : OK;
}

static enum err import_messages(struct call *call)
{
    const char *path = call_text(call, "file");
    FILE *file = text_equal(path, "-") ? stdin : fopen(path, "re");
    if (!file)
        return error_set(call->error, ERR_INVALID, "Cannot read %s: %s", path, strerror(errno));
    struct importing importing = {.first_line = 1};
    call->content_type = "application/x-ndjson";
    enum err err = send_file(call, file, &importing);
    fclose(file);
    vec_free(&importing.part);
    vec_free(&importing.schemas);
    if (!err || importing.sent > 0)
        printf("Sent %" PRId64 " %s\n", importing.sent,
               importing.sent == 1 ? "message" : "messages");
    return err ? error_prefix(call->error, "%s", path) : OK;
}

static enum err send_back(struct call *call)
{
    SCRATCH_LINES(lines) = {.call = call};
    resolve_times(call);
    TRY(lines_print(&lines));
    tell_of_unseen(&(struct lines){0}, lines.progress);
    if (json_object_get(lines.progress, "done"))
        lines_remark("Sent back %" PRId64, json_int_at(lines.progress, "sent"));
    else
        lines_remark("More may have been sent back than these lines show%s",
                     json_object_get(call->query, "subscription")
                         ? ""
                         : ", and a second run sends them again");
    if (json_int_at(lines.progress, "failed") > 0)
        return error_set(call->error, ERR_INVALID,
                         "%" PRId64 " could not be sent. Their lines say why",
                         json_int_at(lines.progress, "failed"));
    return lines_are_stopped(&lines) ? error_set(call->error, ERR_UNAVAILABLE, "Interrupted") : OK;
}

/* clang-format off */
static const struct flag filter_flags[] = {
    MAY("--text -t", TEXTS, "?text", "Text in the key, a property or the value, in any letter case", .sample = "refund"),
    MAY("--key -k", TEXTS, "?key", "The whole key"),
    MAY("--property -p", TEXTS, "?property", "A property, as name=value or as a name alone"),
    MAY("--where -w", TEXTS, "?where", "A condition, such as 'value.total > 100 and key != \"test\"'"),
    {0},
};

#define RANGE_FLAGS \
    MAY("--since", TEXT, "?since", "Published from this time on: 2026-03-01T12:00:00Z, or 10m for that long ago"), \
    MAY("--until", TEXT, "?until", "Published before this time")
#define LIMIT_FLAG(key) MAY("--limit -n", INT, key, "Stop after so many messages")
#define START_FLAG MAY("--start", TEXT, "?start", "Begin with the message of this id")
#define STYLE_FLAGS \
    MAY("--payloads", ON, "?payloads", "Add each payload in base64, unless its value tells every byte"), \
    MAY("--value-bytes", BYTES, "?valueBytes", "Cut values that are longer")
#define SEARCH_FLAGS \
    RANGE_FLAGS, LIMIT_FLAG("?limit"), \
    MAY("--order", TEXT, "?order", "Which come first", .initial = "oldest", .choices = "oldest newest"), \
    MAY("--committed", ON, "?committed", "Leave out the messages of open and aborted transactions"), \
    MAY("--continue", TEXT, "?continue", "Go on where an earlier search has stopped"), \
    MAY("--progress", ON, "progress", "Tell of the progress on standard error"), STYLE_FLAGS
#define TAIL_FLAGS \
    MAY("--last", INT, "?last", "Begin with so many of the latest stored matches"), \
    MAY("--rate", INT, "?rate", "Print at most so many in a second, and count the rest", .initial = "1000"), \
    LIMIT_FLAG("limit"), STYLE_FLAGS

const struct verb search_verbs[] = {
    VERB("search", "TOPIC", "GET " TOPIC_ROUTE "/search", "Print a line of JSON for each stored message that matches",
         .run = search, .flags = filter_flags, .more_flags = FLAG_ROWS(SEARCH_FLAGS, START_FLAG)),
    VERB("tail", "TOPIC", "GET " TOPIC_ROUTE "/tail", "Print a line of JSON for each message that matches, as it arrives",
         .run = tail, .flags = filter_flags, .more_flags = FLAG_ROWS(TAIL_FLAGS)),
    VERB("message", "TOPIC MESSAGE", "GET " TOPIC_ROUTE "/messages/{message}", "Print one message, decoded", .run = show_message,
         FLAGS(MAY("--payload", ON, "payload", "Write its whole payload instead, as it is"))),
    VERB("follow", "TOPIC MESSAGE", "GET " TOPIC_ROUTE "/messages/{message}/subscriptions",
         "Say what has become of a message on each subscription", .run = follow),
    VERB("export", "TOPIC", "GET " TOPIC_ROUTE "/export", "Print the messages that match and their schemas, for import",
         .run = export_messages, .flags = filter_flags, .more_flags = FLAG_ROWS(RANGE_FLAGS, LIMIT_FLAG("?limit"), START_FLAG)),
    VERB("import", "TOPIC FILE", "POST " TOPIC_ROUTE "/import", "Send each line of JSON as a message. - is standard input",
         .run = import_messages, FLAGS(MAY("--no-check", OFF, "?check", "Send payloads and JSON that do not suit their schema"))),
    VERB("send-back", "TOPIC", "POST " TOPIC_ROUTE "/sendBack", "Send the dead letters that match back to where they came from",
         .run = send_back, .flags = filter_flags,
         .more_flags = FLAG_ROWS(RANGE_FLAGS,
             MAY("--subscription -s", TEXT, "?subscription", "Send only its backlog, and acknowledge what is sent"),
             MAY("--destination", TOPIC, "?destination", "Send them here, whatever their REAL_TOPIC"))),
    {0},
};

const struct verb namespace_search_verbs[] = {
    VERB("search", "NAMESPACE", "GET " NAMESPACE_ROUTE "/search", "Print a line of JSON for each stored message of its topics that matches",
         .run = search, .flags = filter_flags, .more_flags = FLAG_ROWS(SEARCH_FLAGS)),
    VERB("tail", "NAMESPACE", "GET " NAMESPACE_ROUTE "/tail", "Print a line of JSON for each message of its topics that matches, as it arrives",
         .run = tail, .flags = filter_flags, .more_flags = FLAG_ROWS(TAIL_FLAGS)),
    {0},
};
/* clang-format on */
