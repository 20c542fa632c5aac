/* One message, by its id: its line, its payload, and what has become of it. */
#include "admin/messages/routes.h"

#include "admin/messages/task.h"

#define MESSAGE_PATH OWN_TOPIC_PATH "/messages/{id}"
#define MOST_SUBSCRIPTIONS 1000

enum part {
    PART_LINE,
    PART_PAYLOAD,
};

struct lookup {
    struct message_task task;
    enum part part;
    int64_t member;
};

static enum err write_payload(const struct match *match, struct json_writer *out,
                              struct error *error)
{
    SCRATCH_ARENA(arena);
    struct message message;
    if (!match->sealed.data)
        return error_set(error, ERR_UNPROCESSABLE, "The payload cannot be had. %s",
                         match->unreadable);
    TRY(message_parse(match->sealed, &arena, &message, error));
    vec_append(&out->text, message.payload.data, message.payload.size);
    return OK;
}

static enum err proceed(struct message_task *task, struct error *error)
{
    const struct lookup *lookup = container_of(task, struct lookup, task);
    const struct findings *findings;
    TRY(message_task_find(task, &findings, error));
    task->done = findings && finder_is_over(task->finder);
    if (!task->done)
        return OK;
    /* A batch that cannot be taken apart stands for each of its members. */
    const struct match *match = findings->matches.count > 0 ? findings->matches.items : NULL;
    if (!match || (match->id.batch_index >= 0 && match->place.member != lookup->member))
        return error_set(error, ERR_NOT_FOUND, "The message has been deleted");
    if (lookup->part == PART_PAYLOAD)
        return write_payload(match, &task->out, error);
    vec_append(&task->out.text, match_line(findings, match).data, match->line_size);
    return OK;
}

static enum err prepare(struct message_task *task, struct request *request)
{
    struct lookup *lookup = container_of(task, struct lookup, task);
    struct located located;
    lookup->part = request->route->variant;
    TRY(message_task_open_finder(
        task, request, (struct finder_options){.wants_messages = lookup->part == PART_PAYLOAD}));
    TRY(locate_message(request, request_path(request, "id"), &located));
    lookup->member = located.place.member--;
    task->content_type =
        lookup->part == PART_LINE ? "application/json" : "application/octet-stream";
    task->file_name = lookup->part == PART_LINE ? NULL : "payload.bin";
    struct course course = {BY_PUBLISH_TIME, .end_ms = NEVER, .resumes = true,
                            .after = located.place, .one_entry = true};
    walk_add(finder_begin(task->finder, &course, 1, false), located.topic);
    return OK;
}

static enum err look_up(struct request *request)
{
    return message_task_start(request, sizeof(struct lookup), prepare, proceed);
}

static json_t *json_of_fate(struct subscription *subscription, const struct place *place)
{
    struct message_fate found = subscription_fate_of(subscription, place->seq, place->member);
    json_t *json =
        json_pack("{so ss ss sI}", "name", json_of_text(subscription_name(subscription)), "type",
                  subscription_type_name(subscription), "state", fate_names[found.fate],
                  "redeliveryCount", (json_int_t)found.redeliveries);
    if (found.holder)
        json_put(json, "consumer",
                 json_pack("{so* so*}", "name", json_of_text(found.holder->name), "address",
                           json_of_text(description_stats(found.holder->description).address)));
    return json;
}

static enum err follow(struct request *request)
{
    struct located located;
    TRY(locate_message(request, request_path(request, "id"), &located));
    json_t *fates = json_array();
    int64_t left_out = 0;
    topic_each_subscription(subscription, located.topic) {
        if (json_array_size(fates) == MOST_SUBSCRIPTIONS)
            left_out++;
        else if (!subscription_is_system(subscription))
            json_array_append_new(fates, json_of_fate(subscription, &located.place));
    }
    return reply_json(request, json_pack("{ss so sI}", "topic", topic_name(located.topic),
                                         "subscriptions", fates, "leftOut", (json_int_t)left_out));
}

/* clang-format off */
const struct route message_routes[] = {
    {"GET", MESSAGE_PATH, OF_PERSISTENT_TOPICS, FOR_CONSUMER, look_up, .variant = PART_LINE,
     .summary = "One message, decoded", .query = STYLE_QUERY},
    {"GET", MESSAGE_PATH "/payload", OF_PERSISTENT_TOPICS, FOR_CONSUMER, look_up, .variant = PART_PAYLOAD,
     .summary = "Its whole payload, as its producer gave it", .query = ""},
    {"GET", MESSAGE_PATH "/subscriptions", OF_PERSISTENT_TOPICS, FOR_CONSUMER, follow,
     .summary = "What has become of it on each subscription"},
    {0},
};
/* clang-format on */
