#include "admin/gateway/websocket/dead_letters.h"

#include "admin/gateway/publisher.h"
#include "admin/gateway/websocket/routes.h"
#include "base/log.h"
#include "proto/properties.h"

struct letter {
    struct list link;
    struct message_id id;
    bool stored;
};

struct dead_letters {
    struct broker *broker;
    struct arena names;
    struct topic_name topic;
    int64_t most_redeliveries;
    struct description *description;

    struct subscriber *subscriber;
    struct publisher *publisher;
    struct list answered; /* and not yet acknowledged, since an outcome may not use a topic */
    struct timer settle;
};

static void on_outcome(void *owner, void *tag, const struct outcome *outcome)
{
    struct dead_letters *letters = owner;
    struct letter *letter = tag;
    letter->stored = outcome && !outcome->error;
    if (outcome && outcome->error)
        log_warn("Message %s cannot go to the dead-letter topic %s: %s",
                 message_id_text(letter->id).text, letters->topic.full, outcome->error->message);
    list_push(&letters->answered, &letter->link);
    timer_start_within(letters->broker->env, &letters->settle, 0);
}

/* An acknowledgement joins the commit of the copy or a later one, so a crash loses neither. */
static void on_settle(struct timer *timer)
{
    struct dead_letters *letters = container_of(timer, struct dead_letters, settle);
    struct letter *letter;
    while ((letter = list_pop(&letters->answered, struct letter, link))) {
        (letter->stored ? subscriber_ack : subscriber_nack)(letters->subscriber, letter->id);
        subscriber_wake(letters->subscriber);
        free(letter);
    }
}

static void publish(struct dead_letters *letters, const char *source,
                    const struct plain_message *message, struct letter *letter)
{
    SCRATCH_ARENA(arena);
    MessageMetadata copy = metadata_to_forward(&message->metadata);
    property_set(&copy, "REAL_TOPIC", source, &arena);
    property_set(&copy, "ORIGIN_MESSAGE_ID", message_id_text(message->id).text, &arena);
    publisher_send(letters->publisher, copy, message->payload, letter);
}

bool dead_letters_take(struct dead_letters *letters, struct subscriber *subscriber,
                       const char *source, const struct plain_message *message,
                       int64_t redelivery_count)
{
    if (!letters || redelivery_count <= letters->most_redeliveries)
        return false;
    struct publisher_options options = {.last_sequence_id = -1,
                                        .timeout_ms = SECONDS(30),
                                        .schema_version = NO_SCHEMA_VERSION,
                                        .encrypted = message->encrypted,
                                        .description = letters->description,
                                        .on_outcome = on_outcome,
                                        .owner = letters};
    struct letter *letter = NEW(struct letter);
    struct error error;
    letter->id = message->id;
    letters->subscriber = subscriber;
    if (letters->publisher || publisher_open(letters->broker, &letters->topic, &options,
                                             &letters->publisher, &error) == OK)
        publish(letters, source, message, letter);
    else
        on_outcome(letters, letter, &(struct outcome){.error = &error});
    return true;
}

bool dead_letters_have_room(const struct dead_letters *letters)
{
    return !letters || !letters->publisher || !publisher_is_behind(letters->publisher);
}

enum err dead_letters_authorize(const struct dead_letters *letters, const struct identity *identity,
                                struct error *error)
{
    return letters ? authorize(letters->broker->access, identity, FOR_PRODUCER,
                               (struct resource){.topic = &letters->topic}, error)
                   : OK;
}

enum err dead_letters_open(struct request *request, struct topic_set *sources,
                           struct description *description, struct dead_letters **opened)
{
    const char *given = request_query(request, "deadLetterTopic");
    int64_t most = 0;
    if (!given && !request_query(request, "maxRedeliverCount"))
        return OK;
    TRY(ws_query_count(request, "maxRedeliverCount", 1, &most));

    struct dead_letters *letters = *opened = allocate(sizeof(*letters));
    *letters = (struct dead_letters){.broker = request->broker,
                                     .most_redeliveries = most,
                                     .description = description_share(description),
                                     .settle.fire = on_settle};
    list_init(&letters->answered);
    const char *name =
        given
            ?: arena_format(request->arena, "%s-%s-DLQ", sources->names.items[0].full,
                            request_path(request, "subscription"));
    TRY(topic_name_parse(name, &letters->names, &letters->topic, request->error));
    vec_each(source, &sources->names)
        if (text_equal(letters->topic.base, source->base))
            return request_fail(request, ERR_BAD_REQUEST, "deadLetterTopic must be another topic");
    sources->except = letters->topic.base;
    return OK;
}

void dead_letters_close(struct dead_letters *letters)
{
    if (!letters)
        return;
    publisher_close(letters->publisher);
    on_settle(&letters->settle);
    timer_stop(letters->broker->env, &letters->settle);
    description_release(letters->description);
    arena_free(&letters->names);
    free(letters);
}
