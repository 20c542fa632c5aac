/* Replicated subscriptions. Message ids differ between clusters, so a topic keeps *snapshots* that
 * pair a local position with one in each other cluster.
 *
 * It publishes a request, as a marker. Each other cluster answers with its own last id, and the
 * answer travels behind everything before that id. So whoever has consumed up to the last answer
 * here has had all that the others held at theirs, and an update tells them so. With three clusters
 * it asks twice, since those ids may cover a third's messages that were still on their way here.
 *
 * The others only hand an answer's position back. So this broker gives a generation's token and a
 * seq, by which it can tell a position of a store that has been restored or wiped since. */
#include "broker/replication/internal.h"

/* Past this many snapshots, every other one is dropped: an old backlog then moves in longer
 * steps. */
#define MOST_SNAPSHOTS 128

struct snapshot {
    int64_t seq;       /* of the last answer */
    json_t *positions; /* [ledger, entry] by cluster */
};

struct snapshots {
    struct replicated *owner;
    VEC(struct snapshot) taken;
    struct timer timer;
    int64_t started_ms;
    int64_t messages; /* how many the topic had had when the last one began, or -1 */

    /* The one being taken, if `positions` is set. */
    struct short_text id;
    json_t *positions, *answered;
    int rounds_left;
};

static void publish(struct replicated *replicated, MarkerType type, const void *content,
                    const char *only_to)
{
    MessageMetadata metadata = MESSAGE_METADATA__INIT;
    metadata.producer_name = "pulsar.marker";
    metadata.publish_time = replicated->replication->env->wall_ms;
    metadata.replicate_to = (char **)&only_to;
    metadata.n_replicate_to = only_to != NULL;
    SET(metadata, marker_type, type);

    uint8_t *payload = allocate(protobuf_c_message_get_packed_size(content));
    struct slice message =
        message_encode(&metadata, slice_of(payload, protobuf_c_message_pack(content, payload)));
    managed_ledger_append(topic_ml(replicated->topic),
                          &(struct entry_info){.messages = 1, .flags = ENTRY_MARKER}, message);
    slice_release(message);
    free(payload);
}

static ClusterPosition *cluster_position(struct arena *arena, const char *cluster,
                                         struct position position)
{
    ClusterPosition *pair = arena_allocate(arena, sizeof(*pair));
    cluster_position__init(pair);
    pair->cluster = (char *)cluster;
    pair->position = arena_allocate(arena, sizeof(*pair->position));
    marker_position__init(pair->position);
    pair->position->ledger_id = position.ledger_id;
    pair->position->entry_id = position.entry_id;
    return pair;
}

/* Taking snapshots */

static void ask(struct snapshots *snapshots)
{
    struct replication *replication = snapshots->owner->replication;
    snapshots->id =
        text_short("%" PRIx64 "-%" PRIu64, replication->env->wall_ms, ++replication->last_id);
    json_object_clear(snapshots->answered);
    SnapshotRequest request = SNAPSHOT_REQUEST__INIT;
    request.snapshot_id = snapshots->id.text;
    request.source_cluster = replication->settings->cluster_name;
    publish(snapshots->owner, MARKER_TYPE__SNAPSHOT_REQUEST, &request, NULL);
}

static bool all_connected(const struct replicated *replicated)
{
    map_each(struct replicator, replicator, &replicated->replicators)
        if (replicator->state < REPLICATOR_READY)
            return false;
    return true;
}

static void take_if_due(struct snapshots *snapshots)
{
    struct replicated *replicated = snapshots->owner;
    struct env *env = replicated->replication->env;
    const struct remote_settings *settings = &replicated->replication->settings->remote;
    int64_t messages = topic_published_count(replicated->topic);
    if (snapshots->positions || messages == snapshots->messages || !all_connected(replicated) ||
        topic_is_terminated(replicated->topic) ||
        store_is_full(topic_host_of(replicated->topic)->store))
        return;
    int64_t wait_ms = snapshots->started_ms + settings->snapshot_every_ms - env->now_ms;
    if (snapshots->messages >= 0 && wait_ms > 0) {
        timer_start(env, &snapshots->timer, wait_ms);
        return;
    }
    snapshots->messages = messages;
    snapshots->started_ms = env->now_ms;
    snapshots->positions = json_object();
    snapshots->rounds_left = map_count(&replicated->replicators) > 1 ? 2 : 1;
    timer_start(env, &snapshots->timer, SECONDS(settings->snapshot_timeout_s));
    ask(snapshots);
}

static void on_timer(struct timer *timer)
{
    struct snapshots *snapshots = container_of(timer, struct snapshots, timer);
    if (snapshots->positions) /* it has timed out */
        snapshots->messages = -1;
    json_decref(snapshots->positions);
    snapshots->positions = NULL;
    snapshots_on_upkeep(snapshots->owner);
}

static void keep(struct snapshots *snapshots, int64_t seq)
{
    if (snapshots->taken.count == MOST_SNAPSHOTS)
        for (size_t i = 0; i < MOST_SNAPSHOTS / 2; i++) {
            json_decref(snapshots->taken.items[i].positions);
            vec_remove(&snapshots->taken, i, 1);
        }
    vec_push(&snapshots->taken, (struct snapshot){seq, snapshots->positions});
    snapshots->positions = NULL;
    timer_stop(snapshots->owner->replication->env, &snapshots->timer);
}

static void on_response(struct replicated *replicated, const SnapshotResponse *response,
                        int64_t seq)
{
    struct snapshots *snapshots = replicated->snapshots;
    const ClusterPosition *theirs = response->cluster;
    if (!snapshots || !snapshots->positions ||
        !text_equal(response->snapshot_id, snapshots->id.text) || !theirs ||
        !map_get(&replicated->replicators, theirs->cluster))
        return;
    json_put(snapshots->answered, theirs->cluster, json_true());
    if (!json_object_get(snapshots->positions, theirs->cluster))
        json_put(snapshots->positions, theirs->cluster,
                 json_pack("[II]", (json_int_t)theirs->position->ledger_id,
                           (json_int_t)theirs->position->entry_id));
    if (json_object_size(snapshots->answered) < map_count(&replicated->replicators))
        return;
    if (--snapshots->rounds_left > 0)
        ask(snapshots);
    else
        keep(snapshots, seq);
}

static const struct subscription *subscription_to(const struct replicated *replicated,
                                                  const char *cluster)
{
    SCRATCH_TEXT(name) = text_format(REPLICATOR_PREFIX "%s", cluster);
    return topic_find_subscription(replicated->topic, name);
}

static void on_request(struct replicated *replicated, const SnapshotRequest *request,
                       struct arena *arena)
{
    int64_t end = managed_ledger_end(topic_ml(replicated->topic));
    const struct subscription *outbound =
        request->source_cluster ? subscription_to(replicated, request->source_cluster) : NULL;
    if (!outbound)
        return;
    SnapshotResponse response = SNAPSHOT_RESPONSE__INIT;
    response.snapshot_id = request->snapshot_id;
    response.cluster =
        cluster_position(arena, replicated->replication->settings->cluster_name,
                         (struct position){generation_at(outbound, end).token, end - 1});
    publish(replicated, MARKER_TYPE__SNAPSHOT_RESPONSE, &response, request->source_cluster);
}

/* Moving subscriptions */

static void announce(struct snapshots *snapshots, struct subscription *subscription)
{
    const struct snapshot *passed = NULL;
    vec_each(snapshot, &snapshots->taken)
        if (snapshot->seq < subscription_cursor(subscription)->floor)
            passed = snapshot;
    if (!passed || !subscription_announce(subscription, passed->seq))
        return;

    SCRATCH_ARENA(arena);
    SubscriptionUpdate update = SUBSCRIPTION_UPDATE__INIT;
    update.subscription_name = (char *)subscription_name(subscription);
    update.clusters =
        arena_allocate(&arena, json_object_size(passed->positions) * sizeof(ClusterPosition *));
    const char *cluster;
    json_t *pair;
    json_object_foreach(passed->positions, cluster, pair)
        update.clusters[update.n_clusters++] =
            cluster_position(&arena, cluster,
                             (struct position){json_integer_value(json_array_get(pair, 0)),
                                               json_integer_value(json_array_get(pair, 1))});
    publish(snapshots->owner, MARKER_TYPE__SUBSCRIPTION_UPDATE, &update, NULL);
}

/* Returns the end of the entries that one of this broker's answers covers and that it still has, or
 * -1. */
static int64_t end_of_answer(const struct replicated *replicated, const MarkerPosition *ours)
{
    struct generation generation;
    map_each(struct replicator, replicator, &replicated->replicators) {
        const struct subscription *outbound = subscription_to(replicated, replicator->cluster);
        if (outbound && generation_find(outbound, (int64_t)ours->ledger_id, &generation))
            return min((int64_t)ours->entry_id, generation.end - 1) + 1;
    }
    return -1;
}

static void on_update(struct replicated *replicated, const SubscriptionUpdate *update)
{
    struct topic *topic = replicated->topic;
    struct subscription *subscription = topic_find_subscription(topic, update->subscription_name);
    struct error error;
    if (name_check_text("Subscription", update->subscription_name, &error) != OK ||
        subscription_name_is_reserved(update->subscription_name))
        return;
    for (size_t i = 0; i < update->n_clusters; i++) {
        int64_t end = end_of_answer(replicated, update->clusters[i]->position);
        if (end < 0 || !text_equal(update->clusters[i]->cluster,
                                   replicated->replication->settings->cluster_name))
            continue;
        if (!subscription) {
            subscription =
                topic_create_subscription(topic, update->subscription_name,
                                          managed_ledger_first(topic_ml(topic)), true, NULL);
            subscription_set_replicated(subscription, true);
        }
        /* What an open transaction holds back has not been replicated, and so not consumed there.
         */
        subscription_skip_to(subscription, min(end, txn_buffer_read_end(topic_txn_buffer(topic))));
    }
}

void snapshots_on_marker(struct replicated *replicated, const struct entry *entry)
{
    SCRATCH_ARENA(arena);
    struct error error;
    struct message message;
    const void *content;
    if (replicated->replication->settings->remote.replicated_subscriptions &&
        message_parse(entry->data, &arena, &message, &error) == OK) {
        int32_t type = message.metadata->marker_type;
        if (type == MARKER_TYPE__SNAPSHOT_REQUEST &&
            (content = proto_unpack(&snapshot_request__descriptor, message.payload, &arena)))
            on_request(replicated, content, &arena);
        if (type == MARKER_TYPE__SNAPSHOT_RESPONSE &&
            (content = proto_unpack(&snapshot_response__descriptor, message.payload, &arena)))
            on_response(replicated, content, entry->seq);
        if (type == MARKER_TYPE__SUBSCRIPTION_UPDATE &&
            (content = proto_unpack(&subscription_update__descriptor, message.payload, &arena)))
            on_update(replicated, content);
    }
}

void snapshots_on_upkeep(struct replicated *replicated)
{
    bool wanted = false;
    if (!replicated->replication->settings->remote.replicated_subscriptions ||
        topic_is_terminated(replicated->topic))
        return;
    topic_each_subscription(subscription, replicated->topic) {
        wanted |= subscription_is_replicated(subscription);
        if (subscription_is_replicated(subscription) && replicated->snapshots)
            announce(replicated->snapshots, subscription);
    }
    if (wanted && !replicated->snapshots) {
        replicated->snapshots = allocate(sizeof(*replicated->snapshots));
        *replicated->snapshots = (struct snapshots){
            .owner = replicated, .timer.fire = on_timer, .messages = -1, .answered = json_object()};
    }
    if (wanted)
        take_if_due(replicated->snapshots);
}

void snapshots_free(struct replicated *replicated)
{
    struct snapshots *snapshots = replicated->snapshots;
    if (!snapshots)
        return;
    timer_stop(replicated->replication->env, &snapshots->timer);
    vec_each(snapshot, &snapshots->taken)
        json_decref(snapshot->positions);
    vec_free(&snapshots->taken);
    json_decref(snapshots->positions);
    json_decref(snapshots->answered);
    free(snapshots);
}
