#include "admin/gateway/publisher.h"

#include "base/version.h"
#include "broker/scalable/scalable.h"

#define RECONNECT_MS 100
#define MOST_PENDING_BYTES (4 * MIB)

/* These limit the bytes pending in all publishers together. Past the first, each publisher may have
 * one send pending. Past the second, sends fail. */
#define CROWDED_BYTES (64 * MIB)
#define MOST_BYTES_OVERALL (256 * MIB)

struct publication {
    struct list link;
    struct slice sealed;
    uint64_t sequence_id;
    int64_t deadline_ms;
    void *tag;
    bool has_sequel; /* a later chunk, or a copy for another segment, has the outcome */
};

/* An outlet sends to one partition or segment. If its producer is lost, `sent` goes in front of
 * `unsent`. */
struct outlet {
    struct publisher *publisher;
    int partition;
    char *topic, *name;
    struct producer *producer;
    uint64_t epoch; /* how many producers it has had */
    int64_t last_sequence_id;
    struct list sent, unsent;
    struct timer reconnect, timeout;
};

struct publisher {
    struct broker *broker;
    struct publisher_options options;
    char *topic, *name;
    int partition;      /* the one that the topic's name gave, or -1 */
    struct map outlets; /* by partition */
    int64_t turn;       /* for messages without a key */
    int64_t newest;     /* the managed ledger of the newest segment that it knows of */
    int64_t pending_bytes;
    uint8_t schema_version[SCHEMA_VERSION_WIDTH];
};

static void follow_layout(struct publisher *publisher);

/* Returns NULL unless the publisher is for a whole scalable topic. */
static const struct segments *layout_of(const struct publisher *publisher)
{
    const struct broker *broker = publisher->broker;
    const struct scalable *scalable =
        scalable_of(broker->scalables, map_get(&broker->registry.families, publisher->topic));
    return scalable && publisher->partition < 0 ? &scalable->layout : NULL;
}

static bool is_sealed(const struct outlet *outlet)
{
    const struct segments *layout = layout_of(outlet->publisher);
    const struct segment *segment = layout ? layout_find(layout, outlet->partition) : NULL;
    return layout &&
           (!segment || !segment_is_active(segment) || !text_equal(segment->name, outlet->topic));
}

static void count_pending(struct publisher *publisher, const struct publication *publication,
                          int sign)
{
    int64_t change = sign * (int64_t)(sizeof(*publication) + publication->sealed.size);
    publisher->pending_bytes += change;
    publisher->broker->gateway_bytes += change;
}

static void conclude(struct outlet *outlet, struct publication *publication,
                     const struct outcome *outcome)
{
    struct publisher *publisher = outlet->publisher;
    list_remove(&publication->link);
    count_pending(publisher, publication, -1);
    if (!publication->has_sequel)
        publisher->options.on_outcome(publisher->options.owner, publication->tag, outcome);
    slice_release(publication->sealed);
    free(publication);
}

static void take_back(struct outlet *outlet)
{
    struct publication *publication;
    while ((publication = list_pop(&outlet->unsent, struct publication, link)))
        list_push(&outlet->sent, &publication->link);
    while ((publication = list_pop(&outlet->sent, struct publication, link)))
        list_push(&outlet->unsent, &publication->link);
    outlet->producer = NULL;
}

/* Fails every send. The producer is closed first, so that none is stored after it has failed. */
static void give_up(struct outlet *outlet, const struct outcome *outcome)
{
    if (outlet->producer)
        producer_close(outlet->producer);
    take_back(outlet);
    struct publication *publication;
    while ((publication = list_pop(&outlet->unsent, struct publication, link)))
        conclude(outlet, publication, outcome);
}

/* The producer's sink */

static void answer(struct producer *producer, struct send_id id, struct outcome outcome)
{
    struct outlet *outlet = producer->client;

    list_each(struct publication, publication, &outlet->sent, link)
        if (publication->sequence_id == id.sequence_id) {
            conclude(outlet, publication, &outcome);
            return;
        }
}

static void on_appended(struct producer *producer, struct send_id id, struct position position)
{
    answer(producer, id,
           (struct outcome){.id = {position, topic_partition(producer->topic), -1, 0}});
}

static bool on_send_refused(struct producer *producer, struct send_id id, const struct error *error)
{
    answer(producer, id, (struct outcome){.error = error});
    return true;
}

static void on_answer(struct producer *producer)
{
    struct outlet *outlet = producer->client;
    if (outlet->epoch > 0)
        timer_start(outlet->publisher->broker->env, &outlet->reconnect, 0);
}

static void on_disconnect(struct producer *producer)
{
    struct outlet *outlet = producer->client;
    take_back(outlet);
    timer_start(outlet->publisher->broker->env, &outlet->reconnect, RECONNECT_MS);
}

static void on_refused(struct producer *producer, UNUSED const struct error *error)
{
    on_disconnect(producer);
}

/* Outlets */

static void choose_name(struct outlet *outlet, const struct topic *topic)
{
    const struct publisher *publisher = outlet->publisher;
    for (int number = 1;
         publisher->options.name_is_stem && map_get(topic_producers(topic), outlet->name);
         number++) {
        free(outlet->name);
        outlet->name = text_format("%s-%d", publisher->name, number);
    }
}

static enum err open_producer(struct outlet *outlet, struct topic *topic, struct error *error)
{
    static const struct producer_sink sink = {on_answer,       on_refused,    on_appended,
                                              on_send_refused, on_disconnect, NULL};
    const struct publisher_options *given = &outlet->publisher->options;
    if (outlet->epoch == 0)
        choose_name(outlet, topic);
    struct producer_options options = {
        .name = outlet->name,
        .name_is_chosen = true,
        .epoch = outlet->epoch,
        .topic_epoch = NO_EPOCH,
        .schema_version = given->schema_version,
        .encrypted = given->encrypted,
        .sink = &sink,
        .client = outlet,
        .description = given->description,
        .stream = given->stream,
    };
    TRY(producer_open(topic, &options, &outlet->producer, error));
    if (!outlet->name)
        outlet->name = text_copy(outlet->producer->name);
    if (outlet->epoch++ == 0 && outlet->last_sequence_id < 0)
        outlet->last_sequence_id = producer_last_sequence_id(outlet->producer);
    return OK;
}

static enum err connect_outlet(struct outlet *outlet, bool may_create, struct error *error)
{
    if (outlet->producer)
        return OK;
    SCRATCH_ARENA(arena);
    struct topic_name name;
    struct topic *topic;
    TRY(topic_name_parse(outlet->topic, &arena, &name, error));
    TRY(topic_obtain(&outlet->publisher->broker->registry, &name, may_create, &topic, error));
    return open_producer(outlet, topic, error);
}

/* `known` is the parsed message, or NULL for a publication that has waited and kept only bytes. */
static void send_one(struct producer *producer, const struct publication *publication,
                     const struct message *known)
{
    struct send_id id = {publication->sequence_id, 0};
    SCRATCH_ARENA(arena);
    struct message parsed;
    struct error error;
    enum err err = topic_check_size(producer->topic, publication->sealed.size, &error);
    if (!err && !known)
        err = message_parse(publication->sealed, &arena, &parsed, &error);
    /* The outcome may come at once, and release the publication's share of the bytes. */
    struct slice sealed = slice_share(publication->sealed);
    if (err || producer_send(producer, id, 0, known ? known : &parsed, &error) != OK)
        producer_refuse_send(producer, id, &error);
    slice_release(sealed);
}

/* `last` is the parsed message of the last publication in line, or NULL. */
static void send_unsent(struct outlet *outlet, const struct message *last)
{
    struct publication *publication;
    while (outlet->producer && producer_is_ready(outlet->producer) &&
           (publication = list_pop(&outlet->unsent, struct publication, link))) {
        list_push(&outlet->sent, &publication->link);
        send_one(outlet->producer, publication, list_is_empty(&outlet->unsent) ? last : NULL);
    }
}

static void on_reconnect(struct timer *timer)
{
    struct outlet *outlet = container_of(timer, struct outlet, reconnect);
    if (is_sealed(outlet)) {
        follow_layout(outlet->publisher);
        return;
    }
    struct error error;
    enum err err = connect_outlet(outlet, false, &error);
    if (err == ERR_QUOTA_HOLD)
        timer_start(outlet->publisher->broker->env, timer, RECONNECT_MS);
    else if (err)
        give_up(outlet, &(struct outcome){.error = &error});
    send_unsent(outlet, NULL);
}

static void on_timeout(struct timer *timer)
{
    struct outlet *outlet = container_of(timer, struct outlet, timeout);
    struct env *env = outlet->publisher->broker->env;
    const struct publication *oldest = list_first(
        list_is_empty(&outlet->sent) ? &outlet->unsent : &outlet->sent, struct publication, link);
    if (oldest && oldest->deadline_ms > env->now_ms) {
        timer_start(env, timer, oldest->deadline_ms - env->now_ms);
    } else if (oldest) {
        struct error error;
        error_format(&error, ERR_UNAVAILABLE,
                     "%s did not take the message within %" PRId64 " ms. See its backlog quota "
                     "and its publish rate",
                     outlet->topic, outlet->publisher->options.timeout_ms);
        give_up(outlet, &(struct outcome){.error = &error});
    }
}

/* Returns the name of one partition or segment, which the caller frees. */
static char *name_part(const struct publisher *publisher, int partition)
{
    const struct topic *topic =
        family_topic(map_get(&publisher->broker->registry.families, publisher->topic), partition);
    return partition < 0 ? text_copy(publisher->topic)
           : topic       ? text_copy(topic_name(topic))
                         : topic_name_of_partition(publisher->topic, partition);
}

static void outlet_free(void *memory)
{
    struct outlet *outlet = memory;
    give_up(outlet, NULL);
    timer_stop(outlet->publisher->broker->env, &outlet->reconnect);
    timer_stop(outlet->publisher->broker->env, &outlet->timeout);
    free(outlet->topic);
    free(outlet->name);
    free(outlet);
}

static struct outlet *outlet_of(struct publisher *publisher, int partition)
{
    struct outlet *outlet = map_get_id(&publisher->outlets, partition);
    if (outlet)
        return outlet;
    outlet = allocate(sizeof(*outlet));
    *outlet = (struct outlet){
        .publisher = publisher,
        .partition = partition,
        .topic = name_part(publisher, partition),
        .name = text_copy(publisher->name),
        .last_sequence_id = publisher->options.last_sequence_id,
        .reconnect.fire = on_reconnect,
        .timeout.fire = on_timeout,
    };
    list_init(&outlet->sent);
    list_init(&outlet->unsent);
    map_put_id(&publisher->outlets, partition, outlet);
    return outlet;
}

/* The publisher */

/* Partitions are counted at each send, so that added ones are used at once. */
static int64_t count_partitions(const struct publisher *publisher)
{
    const struct family *family = map_get(&publisher->broker->registry.families, publisher->topic);
    return family && publisher->partition < 0 ? family_partitions(family) : 0;
}

static struct outlet *route(struct publisher *publisher, int wanted,
                            const MessageMetadata *metadata)
{
    const struct segments *layout = layout_of(publisher);
    if (layout)
        return outlet_of(publisher, (int)layout_choose(layout, metadata, &publisher->turn)->id);
    int64_t partitions = count_partitions(publisher);
    ProtobufCBinaryData key = metadata->partition_key;
    if (partitions == 0)
        return outlet_of(publisher, publisher->partition);
    if (wanted >= 0 && wanted < partitions)
        return outlet_of(publisher, wanted);
    int64_t number = publisher->turn;
    if (!metadata->has_partition_key)
        publisher->turn += publisher->options.round_robin;
    else if (publisher->options.murmur_hash)
        number = key_hash(key.data, key.len) & INT32_MAX;
    else
        number = key_java_hash(key);
    return outlet_of(publisher, (int)(number % partitions));
}

enum err publisher_open(struct broker *broker, const struct topic_name *name,
                        const struct publisher_options *options, struct publisher **opened,
                        struct error *error)
{
    if (options->name && text_after(options->name, REPLICATOR_PREFIX))
        return error_set(error, ERR_BAD_REQUEST, "A producerName may not start with %s",
                         REPLICATOR_PREFIX);
    struct family *family;
    TRY(family_obtain(&broker->registry, name, true, &family, error));
    struct publisher *publisher = *opened = allocate(sizeof(*publisher));
    *publisher = (struct publisher){
        .broker = broker,
        .options = *options,
        .topic = text_copy(name->base),
        .name = options->name && *options->name ? text_copy(options->name) : NULL,
        .partition = name->partition,
        .turn = broker->topics.producers_named++,
    };
    description_share(options->description);
    return OK;
}

enum err publisher_connect(struct publisher *publisher, struct error *error)
{
    const struct segments *layout = layout_of(publisher);
    if (layout) {
        vec_each(segment, &layout->list)
            if (segment_is_active(*segment))
                TRY(connect_outlet(outlet_of(publisher, (int)(*segment)->id), false, error));
        return OK;
    }
    int64_t partitions = count_partitions(publisher);
    for (int partition = 0; partition < partitions; partition++)
        TRY(connect_outlet(outlet_of(publisher, partition), true, error));
    return partitions > 0 ? OK
                          : connect_outlet(outlet_of(publisher, publisher->partition), true, error);
}

static void complete(struct outlet *outlet, MessageMetadata *metadata, size_t payload_size)
{
    struct publisher *publisher = outlet->publisher;
    if (metadata->sequence_id == 0)
        metadata->sequence_id = (uint64_t)outlet->last_sequence_id + 1;
    outlet->last_sequence_id = max(outlet->last_sequence_id, (int64_t)metadata->sequence_id);
    metadata->producer_name = outlet->name;
    metadata->publish_time = publisher->broker->env->wall_ms;
    if (publisher->options.schema_version >= 0)
        SET(*metadata, schema_version,
            schema_version_encode(publisher->options.schema_version, publisher->schema_version));
    if (!metadata->has_uncompressed_size)
        SET(*metadata, uncompressed_size, payload_size);
}

static enum err admit(struct outlet *outlet, struct error *error)
{
    const struct broker *broker = outlet->publisher->broker;
    if (!timer_is_running(&outlet->reconnect))
        TRY(connect_outlet(outlet, true, error));
    struct producer *producer = outlet->producer;
    if (broker->gateway_bytes >= MOST_BYTES_OVERALL &&
        (!producer || !producer_is_ready(producer) || !topic_takes_send_now(producer->topic)))
        return error_set(error, ERR_UNAVAILABLE,
                         "Too many messages are waiting for publish rates and backlog quotas");
    return OK;
}

static void enqueue(struct outlet *outlet, const MessageMetadata *metadata, struct slice payload,
                    void *tag)
{
    struct publisher *publisher = outlet->publisher;
    struct env *env = publisher->broker->env;
    struct publication *publication = NEW(struct publication);
    publication->sealed = message_encode(metadata, payload);
    publication->sequence_id = metadata->sequence_id;
    publication->deadline_ms = env->now_ms + publisher->options.timeout_ms;
    publication->tag = tag;
    publication->has_sequel = metadata->chunk_id + 1 < metadata->num_chunks_from_msg;
    count_pending(publisher, publication, 1);
    list_push(&outlet->unsent, &publication->link);
    if (publisher->options.timeout_ms > 0)
        timer_start_within(env, &outlet->timeout, publisher->options.timeout_ms);
    send_unsent(outlet, &(struct message){metadata, payload, publication->sealed});
}

/* Returns false if the message is better sent, or refused, in one piece. */
static bool enqueue_chunks(struct outlet *outlet, MessageMetadata metadata, struct slice payload,
                           void *tag)
{
    const struct publisher *publisher = outlet->publisher;
    int64_t largest = publisher->broker->settings->max_message_size;
    if (!publisher->options.chunks || text_after(publisher->topic, "non-persistent://") ||
        metadata.n_encryption_keys > 0 ||
        (int64_t)(message_head_size(&metadata) + payload.size) <= largest)
        return false;
    SCRATCH_TEXT(uuid) = text_format("%s-%" PRIu64, outlet->name, metadata.sequence_id);
    metadata.uuid = uuid;
    SET(metadata, total_chunk_msg_size, (int32_t)payload.size);
    SET(metadata, num_chunks_from_msg, INT32_MAX);
    SET(metadata, chunk_id, INT32_MAX);
    int64_t room = largest - (int64_t)message_head_size(&metadata);
    if (room < largest / 2)
        return false;
    metadata.num_chunks_from_msg = (int32_t)((payload.size + room - 1) / room);
    for (metadata.chunk_id = 0; payload.size > 0; metadata.chunk_id++) {
        struct slice chunk = slice_part(payload, 0, min(payload.size, room));
        enqueue(outlet, &metadata, chunk, tag);
        payload = slice_from(payload, chunk.size);
    }
    return true;
}

static void send_routed(struct publisher *publisher, int partition, MessageMetadata metadata,
                        struct slice payload, void *tag)
{
    struct outlet *outlet = route(publisher, partition, &metadata);
    struct error error;
    if (admit(outlet, &error) != OK) {
        publisher->options.on_outcome(publisher->options.owner, tag,
                                      &(struct outcome){.error = &error});
        return;
    }
    complete(outlet, &metadata, payload.size);
    if (!enqueue_chunks(outlet, metadata, payload, tag))
        enqueue(outlet, &metadata, payload, tag);
}

/* Routes again what waits for a sealed segment. A message in chunks may be there in part, so it
 * fails. */
static void pass_on(struct outlet *outlet)
{
    struct error error;
    if (outlet->producer)
        producer_close(outlet->producer);
    take_back(outlet);
    list_each(struct publication, waiting, &outlet->unsent, link) {
        SCRATCH_ARENA(arena);
        struct message message;
        if (message_parse(waiting->sealed, &arena, &message, &error) != OK ||
            message.metadata->has_chunk_id) {
            error_format(&error, ERR_UNAVAILABLE, "%s was sealed meanwhile. Send the message again",
                         outlet->topic);
        } else {
            MessageMetadata metadata = *message.metadata;
            metadata.sequence_id = 0;
            send_routed(outlet->publisher, -1, metadata, message.payload, waiting->tag);
            waiting->has_sequel = true;
        }
        conclude(outlet, waiting, &(struct outcome){.error = &error});
    }
}

/* This comes before each send, so that none overtakes those that waited. */
static void follow_layout(struct publisher *publisher)
{
    const struct segments *layout = layout_of(publisher);
    int64_t newest = layout ? managed_ledger_id(topic_ml((*vec_last(&layout->list))->topic)) : 0;
    if (publisher->newest == newest)
        return;
    publisher->newest = newest;
    VEC(struct outlet *) sealed = {0};
    map_each(struct outlet, outlet, &publisher->outlets)
        if (is_sealed(outlet))
            vec_push(&sealed, outlet);
    vec_each(outlet, &sealed)
        map_remove_id(&publisher->outlets, (*outlet)->partition);
    vec_each(outlet, &sealed) {
        pass_on(*outlet);
        outlet_free(*outlet);
    }
    vec_free(&sealed);
}

void publisher_send_to(struct publisher *publisher, int partition, MessageMetadata metadata,
                       struct slice payload, void *tag)
{
    follow_layout(publisher);
    send_routed(publisher, partition, metadata, payload, tag);
}

bool publisher_is_behind(const struct publisher *publisher)
{
    return publisher->pending_bytes >=
           (publisher->broker->gateway_bytes < CROWDED_BYTES ? MOST_PENDING_BYTES : 1);
}

void publisher_close(struct publisher *publisher)
{
    if (!publisher)
        return;
    map_clear(&publisher->outlets, outlet_free);
    description_release(publisher->options.description);
    free(publisher->topic);
    free(publisher->name);
    free(publisher);
}

/* For those who send through one */

struct description *description_of_request(const struct request *request)
{
    return description_new(request->http->stream, "REST-Geminga-" GEMINGA_VERSION,
                           request->identity.role, NULL);
}

/* An encrypted payload is still compressed, and may be a batch, so it needs all that tells of it.
 */
MessageMetadata metadata_to_forward(const MessageMetadata *given)
{
    MessageMetadata copy = MESSAGE_METADATA__INIT;
    if (given->n_encryption_keys > 0) {
        copy = *given;
        copy.sequence_id = copy.highest_sequence_id = 0;
        copy.has_deliver_at_time = copy.has_schema_version = false;
        copy.has_txnid_least_bits = copy.has_txnid_most_bits = false;
        copy.deliver_at_time = 0;
        copy.replicated_from = NULL;
    }
    copy.properties = given->properties;
    copy.n_properties = given->n_properties;
    copy.has_partition_key = given->has_partition_key;
    copy.partition_key = given->partition_key;
    copy.has_ordering_key = given->has_ordering_key;
    copy.ordering_key = given->ordering_key;
    SET(copy, partition_key_b64_encoded, given->partition_key_b64_encoded);
    SET(copy, event_time, given->event_time);
    copy.has_null_value = copy.null_value = given->null_value;
    copy.has_null_partition_key = copy.null_partition_key = given->null_partition_key;
    return copy;
}
