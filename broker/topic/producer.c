/* Who may publish: names, limits, access modes, and waiting for room or for one's turn. */
#include "broker/topic/internal.h"

#include "proto/topic_name.h"

/* Each refusal doubles a client's pause before it asks again, and room may come during the pause.
 * So the answer to a producer that comes back waits this long for room. */
#define RECONNECT_HOLD_TIMEOUT_MS SECONDS(5)

/* An unload or a full backlog is no reason for an exclusive producer to lose the topic to the next
 * in line, so it has this long to come back. */
#define RESERVATION_MS SECONDS(10)

void producer_close(struct producer *producer)
{
    struct topic *topic = producer->topic;
    held_sends_drop(producer);
    sequence_note_departure(producer);
    list_remove(&producer->waiting);
    map_remove(&topic->producers, producer->name);
    if (topic->exclusive == producer)
        topic->exclusive = NULL;
    if (!list_is_empty(&topic->queued))
        upkeep_now(topic);
    else if (topic->core.policies->inactive_topics.enabled)
        upkeep_soon(topic);
    description_release(producer->description);
    free(producer->name);
    free(producer->source);
    free(producer);
}

static enum err check_room(struct topic *topic, struct error *error)
{
    if (topic->core.terminated)
        return error_set(error, ERR_TERMINATED, "Topic was already terminated");
    enum err err = quota_admission(topic);
    if (err && store_is_full(topic->host->store))
        return error_set(error, err, "Cannot create producer: the broker's disk is nearly full");
    if (err)
        return error_set(error, err, "Cannot create producer on topic with backlog quota exceeded");
    return OK;
}

static void send_away(struct producer *producer, const struct error *error)
{
    if (producer_is_ready(producer))
        producer->sink->on_disconnect(producer);
    else
        producer->sink->on_refused(producer, error);
    producer_close(producer);
}

void producer_disconnect(struct producer *producer)
{
    struct error error = {ERR_SYSTEM, "The topic was closed while the producer waited"};
    struct topic *topic = producer->topic;
    if (producer == topic->exclusive && producer->state != PRODUCER_LEAVING)
        topic->reserved_until_ms = store_now_ms(topic->host->store) + RESERVATION_MS;
    check_room(topic, &error);
    send_away(producer, &error);
}

void producer_leave(struct producer *producer)
{
    producer->state = PRODUCER_LEAVING;
    if (producer->held.count == 0)
        producer_disconnect(producer);
}

static void on_hold_timeout(struct timer *timer)
{
    producer_disconnect(container_of(timer, struct producer, hold_timeout));
}

static enum err check_epoch(const struct topic *topic, int64_t epoch, struct error *error)
{
    if (epoch != NO_EPOCH && epoch < topic->epoch)
        return error_set(
            error, ERR_PRODUCER_FENCED,
            "Topic epoch has already moved: another producer has been exclusive since");
    return OK;
}

/* The producers that stand between this one and having the topic to itself. The last exclusive
 * producer goes ahead of the queue. `namesake` is an older self of it, which is about to go. */
static int64_t count_ahead(const struct topic *topic, const struct producer_options *options,
                           const struct producer *namesake)
{
    bool returning = options->mode != PRODUCER_ACCESS_MODE__Shared &&
                     options->topic_epoch != NO_EPOCH && options->topic_epoch == topic->epoch;
    int64_t ahead = map_count(&topic->producers) - (returning ? list_length(&topic->queued) : 0);
    return ahead - (namesake && !(returning && namesake->state == PRODUCER_QUEUED));
}

static const char *source_of(const struct producer_options *options)
{
    return options->name ? text_after(options->name, REPLICATOR_PREFIX) : NULL;
}

static char *cluster_of(const char *source)
{
    const char *arrow = strstr(source, REPLICATOR_ARROW);
    return text_format("%.*s", arrow ? (int)(arrow - source) : INT32_MAX, source);
}

enum publish_blocker sharing_blocker(const struct topic *topic,
                                     const struct producer_options *options,
                                     const struct producer *namesake)
{
    if ((topic->exclusive && topic->exclusive != namesake) || !list_is_empty(&topic->queued))
        return PUBLISH_BLOCKER_EXCLUSIVE;
    if (!source_of(options) && limit_is_reached(topic->core.policies->max_producers,
                                                count_ahead(topic, options, namesake)))
        return PUBLISH_BLOCKER_PRODUCER_LIMIT;
    return NO_PUBLISH_BLOCKER;
}

static enum err check_access(const struct topic *topic, const struct producer_options *options,
                             const struct producer *namesake, struct error *error)
{
    enum publish_blocker blocker = sharing_blocker(topic, options, namesake);
    bool claimed = blocker == PUBLISH_BLOCKER_EXCLUSIVE;
    if (options->mode == PRODUCER_ACCESS_MODE__Shared && claimed)
        return error_set(error, ERR_PRODUCER_BUSY, "Topic has an existing exclusive producer");
    if (options->mode == PRODUCER_ACCESS_MODE__Shared && blocker)
        return error_set(error, ERR_PRODUCER_BUSY, "Topic '%s' reached max producers limit",
                         topic->name);
    if (options->mode == PRODUCER_ACCESS_MODE__Exclusive &&
        count_ahead(topic, options, namesake) > 0)
        return error_set(error, ERR_PRODUCER_FENCED, "Topic has %s",
                         claimed ? "an existing exclusive producer" : "existing shared producers");
    return options->mode == PRODUCER_ACCESS_MODE__Shared
               ? OK
               : check_epoch(topic, options->topic_epoch, error);
}

static char *make_up_name(struct topic *topic)
{
    struct topic_host *host = topic->host;
    char *name = NULL;
    while (!name || map_get(&topic->producers, name)) {
        free(name);
        name = text_format("%s-%" PRIx64 "-%" PRId64, host->settings->cluster_name,
                           host->started_ms, host->producers_named++);
    }
    return name;
}

/* A producer that comes back keeps its epoch. Any other starts a new one, which fences the rest. */
static void make_exclusive(struct producer *producer)
{
    struct topic *topic = producer->topic;
    topic->exclusive = producer;
    topic->reserved_until_ms = 0;
    topic->epoch = producer->topic_epoch =
        producer->topic_epoch == NO_EPOCH ? topic->epoch + 1 : producer->topic_epoch;
    topic_save(topic);
}

enum err producer_open(struct topic *topic, const struct producer_options *options,
                       struct producer **opened, struct error *error)
{
    bool named = options->name && *options->name;
    if (named)
        TRY(name_check_text("Producer", options->name, error));
    /* A replicator is held to encryption by each message alone. */
    const char *source = source_of(options);
    if (topic->core.policies->encryption_required && !options->encrypted && !source)
        return error_set(error, ERR_NOT_ENCRYPTED, "Encryption is required in %s", topic->name);
    struct producer *namesake = named ? map_get(&topic->producers, options->name) : NULL;
    bool fencing = options->mode == PRODUCER_ACCESS_MODE__ExclusiveWithFencing;
    /* A made-up name with a later epoch is the same producer, whose old socket is yet to die. */
    if (namesake && !fencing && (options->name_is_chosen || options->epoch <= namesake->epoch))
        return error_set(error, ERR_PRODUCER_BUSY,
                         "Producer with name '%s' is already connected to topic '%s'",
                         options->name, topic->name);
    TRY(check_access(topic, options, namesake, error));
    enum err room = check_room(topic, error);
    if (room != OK && (room != ERR_QUOTA_HOLD || options->epoch == 0))
        return room;

    if (namesake && !fencing)
        producer_disconnect(namesake);
    if (fencing)
        map_each(struct producer, other, &topic->producers)
            send_away(other, &(struct error){ERR_PRODUCER_FENCED, "Fenced out"});
    bool alone = count_ahead(topic, options, NULL) == 0;

    struct producer *producer = *opened = allocate(sizeof(*producer));
    *producer = (struct producer){
        .topic = topic,
        .sink = options->sink,
        .client = options->client,
        .stream = options->stream,
        .id = options->id,
        .request_id = options->request_id,
        .epoch = options->epoch,
        .mode = options->mode,
        .topic_epoch = options->topic_epoch,
        .schema_version = options->schema_version,
        .encrypted = options->encrypted,
        .may_move_subscriptions = options->may_move_subscriptions,
        .gives_first_id = options->gives_first_id,
        .source = source ? cluster_of(source) : NULL,
        .name = named ? text_copy(options->name) : make_up_name(topic),
        .description = description_share(options->description),
        .hold_timeout.fire = on_hold_timeout,
    };
    map_put(&topic->producers, producer->name, producer);
    topic->inactive_since_ms = 0;
    struct fault_hooks *faults = topic->host->dispatcher.faults;
    if (faults)
        faults->on_connect(faults, topic->name, producer->stream);
    if (producer->mode != PRODUCER_ACCESS_MODE__Shared && !alone) {
        producer->state = PRODUCER_QUEUED;
        list_push(&topic->queued, &producer->waiting);
        producer->sink->on_answer(producer);
        return OK;
    }
    if (producer->mode != PRODUCER_ACCESS_MODE__Shared)
        make_exclusive(producer);
    if (room == OK) {
        producer->sink->on_answer(producer);
    } else {
        producer->state = PRODUCER_WAITING;
        list_push(&topic->waiting, &producer->waiting);
        timer_start(topic->host->env, &producer->hold_timeout, RECONNECT_HOLD_TIMEOUT_MS);
    }
    return OK;
}

static void make_ready(struct producer *producer)
{
    producer->state = PRODUCER_READY;
    list_remove(&producer->waiting);
    timer_stop(producer->topic->host->env, &producer->hold_timeout);
    producer->sink->on_answer(producer);
}

int64_t producers_admit(struct topic *topic)
{
    list_each(struct producer, producer, &topic->waiting, waiting) {
        if (quota_admission(topic) != OK)
            break;
        make_ready(producer);
    }
    if (list_is_empty(&topic->queued) || list_length(&topic->queued) < map_count(&topic->producers))
        return NEVER;
    if (store_now_ms(topic->host->store) < topic->reserved_until_ms)
        return topic->reserved_until_ms;
    list_each(struct producer, producer, &topic->queued, waiting) {
        struct error error;
        if (check_epoch(topic, producer->topic_epoch, &error) == OK) {
            make_exclusive(producer);
            make_ready(producer);
            break;
        }
        send_away(producer, &error);
    }
    return NEVER;
}

int64_t producer_exclusive_epoch(const struct producer *producer)
{
    return producer == producer->topic->exclusive ? producer->topic->epoch : NO_EPOCH;
}
