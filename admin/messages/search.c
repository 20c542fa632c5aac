/* A search, and an export, which is a search whose lines an import can send again. */
#include "admin/messages/routes.h"

#include "admin/messages/task.h"

struct search {
    struct message_task task;
    struct course course;
    bool exports;
    struct map schemas_written; /* by version */
};

static void release(struct message_task *task)
{
    map_clear(&container_of(task, struct search, task)->schemas_written, NULL);
}

/* Lines */

static void write_schema(struct search *search, int64_t number)
{
    struct json_writer *out = &search->task.out;
    const struct schema_version *version = history_version(
        schemas_history(search->task.broker->schemas, search->task.name.base), number);
    if (number < 0 || map_get_id(&search->schemas_written, number))
        return;
    map_put_id(&search->schemas_written, number, search);
    const struct definition *definition = version ? &version->definition : NULL;
    json_auto_t *schema =
        !definition ? json_pack("{sI sb}", "version", (json_int_t)number, "deleted", true)
                    : json_pack("{sI ss so sO}", "version", (json_int_t)number, "type",
                                schema_type_name(definition->type), "data",
                                definition_text(definition), "properties", definition->properties);
    SCRATCH_TEXT(text) = json_to_text(schema);
    json_write_bare(out, "{");
    json_write_json(json_write_at(out, "schema"), slice_of_text(text));
    json_write_end(out, "}\n");
}

static void report(struct search *search)
{
    struct message_task *task = &search->task;
    const struct finder_counts *counts = finder_counts(task->finder);
    const struct place *place = counts->sieve.has_reached ? &counts->sieve.reached
                                : search->course.resumes  ? &search->course.after
                                                          : NULL;
    struct json_writer *out = message_task_open_report(task);
    json_write_int_at(out, "missed", counts->walk.missed);
    json_write_int_at(out, "bytes", counts->walk.bytes);
    json_write_int_at(out, "totalBytes", counts->walk.total_bytes);
    if (place) {
        /* A search that starts at a message goes on from just before its first member. */
        SCRATCH_TEXT(token) =
            text_format("%" PRId64 ".%" PRId64 ".%" PRId64 ".%" PRId64, place->time_ms,
                        place->ml_id, place->seq, place->member + 1);
        json_write_text_at(out, "continue", token);
    }
    if (task->done)
        json_write_bare(json_write_at(out, "complete"),
                        finder_is_complete(task->finder) ? "true" : "false");
    message_task_close_report(task);
}

/* An export has no lines of progress, so it says only what has gone wrong. */
static void conclude_export(struct message_task *task)
{
    const struct finder_counts *counts = finder_counts(task->finder);
    if (counts->walk.missed > 0)
        message_task_notice(task, "%" PRId64 " messages were deleted before they could be read",
                            counts->walk.missed);
    if (counts->sieve.unreadable > 0)
        message_task_notice(task, "%" PRId64 " messages could not be read to filter them",
                            counts->sieve.unreadable);
}

static enum err proceed(struct message_task *task, struct error *error)
{
    struct search *search = container_of(task, struct search, task);
    const struct findings *findings;
    TRY(message_task_find(task, &findings, error));
    if (findings) {
        vec_each(match, &findings->matches) {
            if (search->exports)
                write_schema(search, match->schema_version);
            vec_append(&task->out.text, match_line(findings, match).data, match->line_size);
        }
        task->done = finder_is_over(task->finder);
    }
    if (!search->exports && message_task_should_report(task))
        report(search);
    if (search->exports && task->done)
        conclude_export(task);
    return OK;
}

/* The request */

static enum err read_start(struct request *request, struct course *course)
{
    const char *id = text_given(request_query(request, "start"));
    int64_t numbers[4] = {0};
    TRY(read_token(request, numbers, LENGTH(numbers), &course->resumes));
    course->after = (struct place){numbers[0], numbers[1], numbers[2], numbers[3] - 1};
    if (!id || course->resumes || !request->family)
        return OK;
    struct located located;
    TRY(locate_message(request, id, &located));
    course->resumes = true;
    course->after = located.place;
    course->after.member += course->newest_first ? 1 : -1;
    return OK;
}

static enum err prepare(struct message_task *task, struct request *request)
{
    struct search *search = container_of(task, struct search, task);
    search->exports = request->route->variant;
    task->release = release;
    task->file_name = search->exports ? "messages.jsonl" : NULL;
    TRY(message_task_open_finder(task, request,
                                 (struct finder_options){.style.with_payload = search->exports}));
    int64_t limit = TRY_INT(request, "limit", INT64_MAX);
    if (limit < 1)
        return request_fail(request, ERR_BAD_REQUEST, "limit must be 1 or more");
    TRY(read_course(request, &search->course));
    TRY(read_start(request, &search->course));
    search->course.committed_only = TRY_FLAG(request, "committed", search->exports);
    return message_task_begin(task, &search->course, limit, request->error);
}

static enum err start(struct request *request)
{
    return message_task_start(request, sizeof(struct search), prepare, proceed);
}

#define CHOICE_QUERY FILTER_QUERY " " RANGE_QUERY " limit:integer committed:boolean"
#define SEARCH_QUERY CHOICE_QUERY " order:string continue:string " STYLE_QUERY

/* clang-format off */
const struct route search_routes[] = {
    {"GET", OWN_TOPIC_PATH "/search", OF_PERSISTENT_TOPICS, FOR_CONSUMER, start,
     .summary = "The messages that match, as lines of JSON in the order of time",
     .query = SEARCH_QUERY " start:string"},
    {"GET", OWN_NAMESPACE_PATH "/search", OF_BROKER, FOR_ANY_ROLE, start,
     .summary = "The messages that match, from all topics that the caller may consume from",
     .query = SEARCH_QUERY},
    {"GET", OWN_TOPIC_PATH "/export", OF_PERSISTENT_TOPICS, FOR_CONSUMER, start, .variant = true,
     .summary = "The messages that match and their schemas, as lines of JSON to import",
     .query = CHOICE_QUERY " start:string"},
    {0},
};
/* clang-format on */
