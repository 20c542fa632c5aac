/* Sending a dead-letter topic's messages back to the topics that they came from. */
#include "admin/messages/routes.h"

#include "admin/gateway/publisher.h"
#include "admin/messages/task.h"
#include "proto/properties.h"

/* Clients add these on the way to a retry or dead-letter topic. Without them a message has all its
 * attempts again. */
static const char *const marks[] = {
    "REAL_TOPIC",  "REAL_SUBSCRIPTION", "ORIGIN_MESSAGE_ID", "ORIGIN_MESSAGE_IDY_TIME",
    "RETRY_TOPIC", "RECONSUMETIMES",    "DELAY_TIME",
};

/* A way leads to one topic. */
struct way {
    struct publisher *publisher;
    int64_t from_version, to_version; /* of the schema of the last message */
};

/* A letter is a match that is on its way. */
struct letter {
    struct list link;
    const struct match *match;
    const char *destination;
    struct message_id new_id;
    const char *problem;
};

struct send_back {
    struct message_task task;
    const char *destination, *subscription; /* each may be NULL */
    const char *claim;                      /* its key in the broker's `sending_back`, or NULL */
    struct description *description;
    struct map ways; /* by topic */

    struct arena arena; /* of the letters of the last findings */
    int64_t unsettled;
    struct list answered; /* an outcome may not use a topic, so these are settled afterwards */
    bool scanned;
    int64_t sent, failed, passed;
};

/* The subscription */

/* Returns NULL if none has been named, or if it has gone from the match's partition. */
static struct subscription *subscription_of(const struct send_back *back, const struct match *match)
{
    const struct origin *origin = match->pick->origin;
    struct topic *topic = family_topic(
        map_get(&back->task.broker->registry.families, origin->family), origin->partition);
    /* The topic may have been deleted, and made anew. */
    return back->subscription && topic && managed_ledger_id(topic_ml(topic)) == match->place.ml_id
               ? topic_find_subscription(topic, back->subscription)
               : NULL;
}

static bool is_dealt_with(const struct send_back *back, const struct match *match)
{
    struct subscription *subscription = subscription_of(back, match);
    return back->subscription &&
           (!subscription ||
            subscription_fate_of(subscription, match->place.seq, match->place.member).fate >=
                FATE_ACKNOWLEDGING);
}

/* The acknowledgement joins the commit of the copy or a later one, so a crash loses neither. */
static void acknowledge(const struct send_back *back, const struct match *match)
{
    struct subscription *subscription = subscription_of(back, match);
    if (!subscription || cursor_is_acked(subscription_cursor(subscription), match->place.seq))
        return;
    struct ack_set *others = ack_set_new(match->id.batch_size);
    if (match->id.batch_index >= 0)
        ack_set_remove(others, match->id.batch_index);
    subscription_ack(subscription, NULL, match->place.seq, others->words, others->word_count);
    free(others);
    vec_each(chunk, &match->pick->earlier_chunks)
        if (!cursor_is_acked(subscription_cursor(subscription), chunk->seq))
            subscription_ack(subscription, NULL, chunk->seq, NULL, 0);
    cursor_save(subscription_cursor(subscription));
}

/* Sending */

static void on_outcome(void *owner, void *tag, const struct outcome *outcome)
{
    struct send_back *back = owner;
    struct letter *letter = tag;
    if (outcome && !outcome->error)
        letter->new_id = outcome->id;
    else
        letter->problem = outcome ? arena_copy(&back->arena, outcome->error->message) : "Cancelled";
    list_push(&back->answered, &letter->link);
    message_task_wake(&back->task);
}

static enum err open_way(struct send_back *back, const struct topic_name *name, bool encrypted,
                         struct way **way, struct error *error)
{
    if ((*way = map_get(&back->ways, name->full)))
        return OK;
    struct publisher *publisher;
    struct publisher_options options = publisher_options_for_tool("geminga-send-back");
    options.encrypted = encrypted;
    options.description = back->description;
    options.on_outcome = on_outcome;
    options.owner = back;
    TRY(publisher_open(back->task.broker, name, &options, &publisher, error));
    *way = arena_allocate(&back->task.arena, sizeof(**way));
    **way = (struct way){publisher, .from_version = INT64_MIN};
    map_put(&back->ways, name->full, *way);
    return OK;
}

/* Finds the destination's version of the schema that the message has here. */
static enum err translate_version(struct send_back *back, const struct match *match,
                                  struct family *family, struct way *way, struct error *error)
{
    struct schemas *schemas = back->task.broker->schemas;
    if (way->from_version == match->schema_version)
        return OK;
    const struct schema_version *version =
        history_version(schemas_history(schemas, back->task.name.base), match->schema_version);
    struct policies policies = family_resolve(family);
    TRY(schemas_admit_writer(schemas, family->name, &policies,
                             version ? &version->definition : NULL, &way->to_version, error));
    way->from_version = match->schema_version;
    return OK;
}

static void drop_marks(MessageMetadata *metadata)
{
    size_t kept = 0;
    for (size_t i = 0; i < metadata->n_properties; i++) {
        bool is_mark = false;
        for (size_t mark = 0; mark < LENGTH(marks); mark++)
            is_mark |= slice_is(slice_of_binary(metadata->properties[i]->key), marks[mark]);
        if (!is_mark)
            metadata->properties[kept++] = metadata->properties[i];
    }
    metadata->n_properties = kept;
}

/* Whoever wrote the message chose its REAL_TOPIC, so that gets no more trust than the caller. */
static enum err find_destination(struct send_back *back, struct letter *letter,
                                 const MessageMetadata *metadata, struct topic_name *name,
                                 struct family **family, struct error *error)
{
    const Property *real = property_find(metadata, "REAL_TOPIC");
    if (!real && !back->destination)
        return error_set(error, ERR_BAD_REQUEST,
                         "It has no property REAL_TOPIC, so name a destination");
    letter->destination =
        back->destination
            ?: arena_text(&back->arena, (const char *)real->value.data ?: "", real->value.len);
    TRY(topic_name_parse(letter->destination, &back->arena, name, error));
    if (name->scalable && !back->destination) /* The segment may be sealed by now. */
        TRY(topic_name_parse(name->base, &back->arena, name, error));
    letter->destination = name->full;
    TRY(message_task_authorize(&back->task, FOR_PRODUCER, (struct resource){.topic = name}, error));
    if (text_equal(name->base, back->task.name.base))
        return error_set(error, ERR_BAD_REQUEST, "It would go back to the topic that it is in");
    return family_find(&back->task.broker->registry, name, family, error);
}

static enum err post(struct send_back *back, struct letter *letter, struct error *error)
{
    const struct match *match = letter->match;
    SCRATCH_ARENA(arena);
    struct message message;
    struct topic_name name;
    struct family *family;
    struct way *way;
    uint8_t version[SCHEMA_VERSION_WIDTH];
    if (!match->sealed.data)
        return error_set(error, ERR_UNPROCESSABLE, "%s", match->unreadable);
    TRY(message_parse(match->sealed, &arena, &message, error));
    TRY(find_destination(back, letter, message.metadata, &name, &family, error));
    TRY(open_way(back, &name, message.metadata->n_encryption_keys > 0, &way, error));
    TRY(translate_version(back, match, family, way, error));
    MessageMetadata metadata = metadata_to_forward(message.metadata);
    drop_marks(&metadata);
    if (way->to_version != NO_SCHEMA_VERSION)
        SET(metadata, schema_version, schema_version_encode(way->to_version, version));
    publisher_send(way->publisher, metadata, message.payload, letter);
    return OK;
}

static void take_match(struct send_back *back, const struct match *match)
{
    if (is_dealt_with(back, match)) {
        back->passed++;
        return;
    }
    struct letter *letter = arena_allocate(&back->arena, sizeof(*letter));
    struct error error;
    *letter = (struct letter){.match = match};
    back->unsettled++;
    if (post(back, letter, &error) != OK)
        on_outcome(back, letter, &(struct outcome){.error = &error});
}

/* The reply */

static void settle(struct send_back *back)
{
    struct json_writer *out = &back->task.out;
    for (struct letter *letter; (letter = list_pop(&back->answered, struct letter, link));) {
        back->unsettled--;
        back->sent += !letter->problem;
        back->failed += letter->problem != NULL;
        if (!letter->problem)
            acknowledge(back, letter->match);
        json_write_bare(out, "{");
        json_write_text_at(out, "topic", letter->match->pick->origin->topic);
        json_write_text_at(out, "id", message_id_text(letter->match->id).text);
        json_write_text_at(out, "destination", letter->destination);
        json_write_text_at(out, letter->problem ? "problem" : "sentAs",
                           letter->problem ?: message_id_text(letter->new_id).text);
        json_write_end(out, "}\n");
    }
}

static void report(struct send_back *back)
{
    struct json_writer *out = message_task_open_report(&back->task);
    json_write_int_at(out, "missed", finder_counts(back->task.finder)->walk.missed);
    json_write_int_at(out, "sent", back->sent);
    json_write_int_at(out, "failed", back->failed);
    json_write_int_at(out, "acknowledgedBefore", back->passed);
    message_task_close_report(&back->task);
}

/* The letters point into the findings, so the finder waits until they are all settled. */
static enum err proceed(struct message_task *task, struct error *error)
{
    struct send_back *back = container_of(task, struct send_back, task);
    const struct findings *findings = NULL;
    settle(back);
    if (back->unsettled == 0 && !back->scanned) {
        arena_reset(&back->arena);
        TRY(message_task_find(task, &findings, error));
    }
    if (findings) {
        back->scanned = finder_is_over(task->finder);
        vec_each(match, &findings->matches)
            take_match(back, match);
        settle(back);
    }
    task->done = back->scanned && back->unsettled == 0;
    if (message_task_should_report(task))
        report(back);
    return OK;
}

/* The request */

static void release(struct message_task *task)
{
    struct send_back *back = container_of(task, struct send_back, task);
    map_each(struct way, way, &back->ways)
        publisher_close(way->publisher);
    settle(back);
    map_clear(&back->ways, NULL);
    if (back->claim)
        map_remove(&task->broker->sending_back, back->claim);
    description_release(back->description);
    arena_free(&back->arena);
}

static enum err check_names(struct send_back *back, struct request *request)
{
    struct topic_name name;
    if (back->destination) {
        TRY(topic_name_parse(back->destination, request->arena, &name, request->error));
        TRY(message_task_authorize(&back->task, FOR_PRODUCER, (struct resource){.topic = &name},
                                   request->error));
        TRY(family_find(request->registry, &name, &(struct family *){0}, request->error));
    }
    if (!back->subscription)
        return OK;
    TRY(message_task_authorize(
        &back->task, FOR_CONSUMER,
        (struct resource){.topic = &request->name, .subscription = back->subscription},
        request->error));
    if (subscription_name_is_reserved(back->subscription))
        return request_fail(request, ERR_NOT_ALLOWED, "That subscription is the broker's own");
    vec_each(topic, &request->topics.list)
        if (!topic_find_subscription(*topic, back->subscription))
            return request_fail(request, ERR_SUBSCRIPTION_NOT_FOUND, "%s has no subscription %s",
                                topic_name(*topic), back->subscription);
    return OK;
}

/* A letter is acknowledged only once its copy is stored, so two requests would both send it. */
static enum err claim(struct send_back *back, struct request *request)
{
    if (!back->subscription)
        return OK;
    const char *key =
        arena_format(&back->task.arena, "%s %s", request->name.base, back->subscription);
    if (map_get(&request->broker->sending_back, key))
        return request_fail(request, ERR_CONFLICT,
                            "Another request is still sending back the letters of this "
                            "subscription. Try again when it has ended");
    map_put(&request->broker->sending_back, back->claim = key, back);
    return OK;
}

static enum err prepare(struct message_task *task, struct request *request)
{
    struct send_back *back = container_of(task, struct send_back, task);
    struct course course;
    back->destination = arena_copy(&task->arena, text_given(request_query(request, "destination")));
    back->subscription =
        arena_copy(&task->arena, text_given(request_query(request, "subscription")));
    TRY(message_task_open_finder(task, request, (struct finder_options){.wants_messages = true}));
    TRY(read_course(request, &course));
    TRY(check_names(back, request));
    course.committed_only = true;
    list_init(&back->answered);
    back->description = description_of_request(request);
    task->release = release;
    TRY(claim(back, request));
    return message_task_begin(task, &course, INT64_MAX, request->error);
}

static enum err start(struct request *request)
{
    return message_task_start(request, sizeof(struct send_back), prepare, proceed);
}

/* clang-format off */
const struct route send_back_routes[] = {
    {"POST", OWN_TOPIC_PATH "/sendBack", OF_PERSISTENT_TOPICS, FOR_CONSUMER, start,
     .summary = "Send the dead letters that match back to the topics that they came from",
     .query = FILTER_QUERY " " RANGE_QUERY " destination:string subscription:string"},
    {0},
};
/* clang-format on */
