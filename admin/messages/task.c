#include "admin/messages/task.h"

#include "base/iso_time.h"

#define MOST_TASKS 64
#define BEAT_MS SECONDS(1)
#define REPORT_EVERY_MS 250

/* Rights */

enum err message_task_authorize(const struct message_task *task, enum permission permission,
                                struct resource resource, struct error *error)
{
    return authorize(task->broker->access, &task->identity, permission, resource, error);
}

static enum err authorize_name(const struct message_task *task, const char *topic,
                               struct error *error)
{
    SCRATCH_ARENA(arena);
    struct topic_name name;
    if (!task->broker->settings->access.authentication)
        return OK;
    TRY(topic_name_parse(topic, &arena, &name, error));
    return message_task_authorize(task, task->permission, (struct resource){.topic = &name}, error);
}

static enum err check_caller(const struct message_task *task, struct error *error)
{
    int64_t expires_ms = task->identity.expires_ms;
    if (expires_ms > 0 && expires_ms <= task->broker->env->wall_ms)
        return error_set(error, ERR_UNAUTHENTICATED, "The token has expired");
    return task->namespace ? OK : authorize_name(task, task->name.full, error);
}

/* Topics */

bool message_task_covers(const struct message_task *task, const struct topic *topic)
{
    const struct family *family = topic_family(topic);
    if (!task->namespace)
        return text_equal(task->name.partition < 0 ? family->name : topic_name(topic),
                          task->name.full);
    return text_equal(family->namespace->name, task->namespace) &&
           !topic_name_is_internal(family->name) &&
           authorize_name(task, topic_name(topic), &(struct error){0}) == OK;
}

/* A shadow repeats its source, so it is left out if that or another of its shadows is listed. */
static void list_namespace(const struct message_task *task, const struct namespace *namespace,
                           struct topics *topics)
{
    struct map listed = {0};
    for (int shadows = 0; shadows < 2; shadows++)
        families_each(topic, &namespace->families) {
            int64_t id = managed_ledger_id(topic_ml(topic));
            if (topic_is_shadow(topic) != shadows || map_get_id(&listed, id) ||
                !message_task_covers(task, topic))
                continue;
            map_put_id(&listed, id, topic);
            vec_push(&topics->list, topic);
        }
    map_clear(&listed, NULL);
}

/* Whoever may use nothing in a namespace does not learn whether it exists. */
enum err message_task_list(const struct message_task *task, struct topics *topics,
                           struct error *error)
{
    struct registry *registry = &task->broker->registry;
    struct family *family;
    if (!task->namespace) {
        enum err err = topics_find(registry, &task->name, &family, topics, error);
        /* A non-persistent topic comes and goes with its clients. */
        return task->name.persistent ? err : OK;
    }
    struct namespace *namespace = map_get(&registry->namespaces, task->namespace);
    if (namespace)
        list_namespace(task, namespace, topics);
    if (topics->list.count == 0)
        TRY(message_task_authorize(task, task->permission,
                                   (struct resource){.namespace = task->namespace}, error));
    return namespace_find(registry, task->namespace, &namespace, error);
}

static void notice_fences(struct message_task *task)
{
    const struct namespace *namespace =
        map_get(&task->broker->registry.namespaces, task->namespace);
    map_each(struct family, family, &namespace->families)
        if (family->fence && authorize_name(task, family->name, &(struct error){0}) == OK)
            message_task_notice(task, "%s is set aside, and was not searched", family->name);
}

enum err message_task_begin(struct message_task *task, const struct course *course, int64_t room,
                            struct error *error)
{
    struct topics topics = {0};
    enum err err = message_task_list(task, &topics, error);
    struct walk *walk = finder_begin(task->finder, course, room, false);
    vec_each(topic, &topics.list)
        if (topic_is_persistent(*topic))
            walk_add(walk, *topic);
    vec_free(&topics.list);
    if (!err && task->namespace)
        notice_fences(task);
    return err;
}

enum err message_task_find(struct message_task *task, const struct findings **findings,
                           struct error *error)
{
    TRY(finder_step(task->finder, findings, error));
    if (!*findings)
        return OK;
    message_task_wake(task);
    const struct origin *allowed = NULL;
    vec_each(match, &(*findings)->matches) {
        if ((task->namespace || task->name.scalable) && match->pick->origin != allowed)
            TRY(authorize_name(task, match->pick->origin->topic, error));
        allowed = match->pick->origin;
    }
    return OK;
}

/* A ledger's id is not used by two topics, so the id's partition is not needed. */
enum err locate_message(struct request *request, const char *id, struct located *located)
{
    /* Java gives the ids of a message's first and last chunks, with a semicolon between them. */
    struct message_id parsed;
    const char *last = strchr(id, ';') ? strchr(id, ';') + 1 : id;
    /* Python and C++ print an id as (12,3,-1,7). */
    last += *last == '(';
    char *plain = arena_text(request->arena, last, strcspn(last, ")"));
    for (char *comma; (comma = strchr(plain, ','));)
        *comma = ':';
    if (!message_id_from_text(plain, &parsed))
        return request_fail(request, ERR_BAD_REQUEST, "An id must be as 12:3, or as 12:3:-1:7");
    vec_each(topic, &request->topics.list) {
        struct entry_info info;
        if (!walk_locate(*topic, parsed.position, &located->place, &info) ||
            info.flags & ENTRY_MARKER || parsed.batch_index >= (int64_t)max(info.messages, 1))
            continue;
        if ((info.flags & (ENTRY_CHUNK | ENTRY_LAST_CHUNK)) == ENTRY_CHUNK)
            return request_fail(request, ERR_NOT_FOUND,
                                "%.100s is only a chunk. A message has the id of its last one", id);
        located->topic = *topic;
        located->place.member = max(parsed.batch_index, 0);
        return OK;
    }
    return request_fail(request, ERR_NOT_FOUND,
                        "Message %.100s is not in %s: it has been deleted, or never was there", id,
                        request->name.full);
}

/* The query */

static enum err read_time(struct request *request, const char *name, int64_t *wall_ms)
{
    const char *text = text_given(request_query(request, name));
    struct iso_time time;
    if (text && iso_time_parse(text, &time) && time.has_date)
        *wall_ms = iso_time_ms(&time);
    else if (text && !text_to_int(text, wall_ms))
        return request_fail(request, ERR_BAD_REQUEST,
                            "%s must be milliseconds, or a time such as 2026-03-01T12:00:00Z, not "
                            "'%.100s'",
                            name, text);
    return OK;
}

enum err read_course(struct request *request, struct course *course)
{
    static const char *const orders[] = {"oldest", "newest", NULL};
    *course = (struct course){BY_PUBLISH_TIME, TRY_CHOICE(request, "order", orders, 0), 0,
                              .end_ms = NEVER};
    TRY(read_time(request, "since", &course->from_ms));
    TRY(read_time(request, "until", &course->end_ms));
    if (course->from_ms > course->end_ms)
        return request_fail(request, ERR_BAD_REQUEST, "since must not be later than until");
    return OK;
}

enum err read_token(struct request *request, int64_t *numbers, size_t count, bool *given)
{
    char *rest = arena_copy(request->arena, text_given(request_query(request, "continue")));
    *given = rest;
    bool sound = true;
    for (size_t i = 0; *given && i < count; i++)
        sound = sound && rest && text_to_int(strsep(&rest, "."), &numbers[i]) && numbers[i] >= 0 &&
                numbers[i] < INT64_MAX / 2;
    if (!sound || rest)
        return request_fail(request, ERR_BAD_REQUEST,
                            "continue must be one that this route has given in its progress");
    return OK;
}

/* A filter whose name is mistyped must not pass for one that everything matches. */
static enum err check_parameter(struct request *request, const char *name)
{
    json_auto_t *known = json_of_list(request->route->query);
    const char *meant = "";
    for (size_t i = 0; i < json_array_size(known); i++) {
        const char *entry = json_text_in(known, i);
        const char *own = arena_text(request->arena, entry, strcspn(entry, ":"));
        if (text_equal(own, name))
            return OK;
        meant = text_resembles(name, own) ? own : meant;
    }
    return request_fail(request, ERR_BAD_REQUEST, "This route has no parameter '%.100s'%s%s", name,
                        *meant ? ". Try " : "", meant);
}

static enum err read_finder_options(struct request *request, struct finder_options *options)
{
    struct line_style *style = &options->style;
    vec_each(parameter, &request->query) {
        TRY(check_parameter(request, parameter->name));
        for (enum term_kind kind = 0; kind < TERM_KINDS; kind++)
            if (text_equal(parameter->name, term_names[kind]) &&
                (*parameter->value || kind == TERM_KEY))
                TRY(query_add(&options->query, kind, parameter->value, request->error));
    }
    style->value_bytes = TRY_INT(request, "valueBytes", INT64_MAX);
    style->with_payload = TRY_FLAG(request, "payloads", style->with_payload);
    style->quoted = TRY_FLAG(request, "quoted", false);
    return style->value_bytes < 0
               ? request_fail(request, ERR_BAD_REQUEST, "valueBytes must be 0 or more")
               : OK;
}

enum err message_task_open_finder(struct message_task *task, struct request *request,
                                  struct finder_options options)
{
    enum err err = read_finder_options(request, &options);
    options.wake = message_task_wake;
    options.owner = task;
    task->finder = finder_open(request->registry, request->broker->schemas, &options);
    return err;
}

/* Lines that are no messages */

static void write_remark(struct message_task *task, const char *kind, const char *text)
{
    json_write_bare(&task->out, "{");
    json_write_text_at(&task->out, kind, text);
    json_write_end(&task->out, "}\n");
}

void message_task_notice(struct message_task *task, const char *format, ...)
{
    SCRATCH_TEXT(text) = FORMATTED(format);
    write_remark(task, "notice", text);
}

bool message_task_should_report(const struct message_task *task)
{
    return task->done || task->out.text.count > 0 ||
           task->broker->env->now_ms >= task->reported_ms + REPORT_EVERY_MS;
}

struct json_writer *message_task_open_report(struct message_task *task)
{
    const struct finder_counts *counts = finder_counts(task->finder);
    struct json_writer *out = &task->out;
    task->reported_ms = task->broker->env->now_ms;
    json_write_bare(out, "{\"progress\":{");
    json_write_int_at(out, "scanned", counts->sieve.scanned);
    json_write_int_at(out, "matched", counts->sieve.matched);
    json_write_int_at(out, "unreadable", counts->sieve.unreadable);
    return out;
}

void message_task_close_report(struct message_task *task)
{
    if (task->done)
        json_write_bare(json_write_at(&task->out, "done"), "true");
    json_write_end(&task->out, "}}\n");
}

/* The reply */

void message_task_wake(void *owner)
{
    struct message_task *task = owner;
    if (task->http.connection)
        http_task_wake(&task->http);
}

static void on_beat(struct timer *timer)
{
    message_task_wake(container_of(timer, struct message_task, beat));
}

static enum http_progress step(struct http_task *http, struct http_response *part)
{
    struct message_task *task = container_of(http, struct message_task, http);
    struct error error;
    if (task->broker->stopping || task->broker->env->closing)
        return HTTP_WAITING;
    timer_start_within(task->broker->env, &task->beat, BEAT_MS);
    enum err err = check_caller(task, &error) ?: task->proceed(task, &error);
    if (err && !task->begun) {
        *part = http_error(&error);
        return HTTP_DONE;
    }
    if (err)
        write_remark(task, "error", error.message);
    else if (!task->done && task->out.text.count == 0)
        return HTTP_WAITING;
    vec_reserve(&task->out.text, 1);
    *part = (struct http_response){200, task->content_type, task->out.text.items,
                                   .size = task->out.text.count};
    if (task->file_name && !task->begun)
        part->headers =
            text_format("Content-Disposition: attachment; filename=\"%s\"\r\n", task->file_name);
    task->out = (struct json_writer){0};
    task->begun = true;
    return err || task->done ? HTTP_DONE : HTTP_MORE;
}

static void release(struct http_task *http)
{
    struct message_task *task = container_of(http, struct message_task, http);
    http->connection = NULL;
    if (task->release)
        task->release(task);
    finder_close(task->finder);
    timer_stop(task->broker->env, &task->beat);
    task->broker->message_tasks--;
    json_writer_free(&task->out);
    arena_free(&task->arena);
    free(task);
}

static enum err set_up(struct message_task *task, struct request *request)
{
    if (task->broker->message_tasks > MOST_TASKS)
        return request_fail(request, ERR_TOO_MANY_REQUESTS,
                            "%d searches, tails and imports are under way, which is the limit",
                            MOST_TASKS);
    if (request->name.full)
        return topic_name_parse(request->name.full, &task->arena, &task->name, request->error);
    task->permission = FOR_CONSUMER;
    task->namespace = arena_format(&task->arena, "%s/%s", request_path(request, "tenant"),
                                   request_path(request, "namespace"));
    return OK;
}

enum err message_task_start(struct request *request, size_t size,
                            enum err (*prepare)(struct message_task *, struct request *),
                            message_task_step *proceed)
{
    struct message_task *task = allocate_zeroed(size);
    *task = (struct message_task){
        .content_type = "application/x-ndjson",
        .broker = request->broker,
        .permission = request->route->permission,
        .identity = request->identity,
        .http = {.step = step, .release = release},
        .proceed = proceed,
        .beat.fire = on_beat,
        .reported_ms = request->broker->env->now_ms,
    };
    task->broker->message_tasks++;
    enum err err = set_up(task, request) ?: prepare(task, request);
    if (!err)
        return reply_later(request, &task->http);
    release(&task->http);
    return err;
}
