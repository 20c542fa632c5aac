/* Transactions. Pulsar keeps them in logs and snapshots; here they are records in the store, so the
 * internal stats count those, and have no ledgers to show. */
#include "admin/pulsar/routes.h"

#include "admin/router/long_reply.h"
#include "broker/topic/stats.h"

#define TXN_PATH "/admin/v3/transactions"
#define ON_TOPIC "/{tenant}/{namespace}/{topic}"
#define TXN_ID "/{mostSigBits}/{leastSigBits}"

static struct coordinator *coordinator_of(const struct request *request)
{
    return &request->broker->topics.coordinator;
}

static enum err require_enabled(struct request *request)
{
    if (coordinator_of(request)->count == 0)
        return request_fail(
            request, ERR_UNAVAILABLE,
            "This Broker is not configured with transactionCoordinatorEnabled=true.");
    return OK;
}

static enum err read_id(struct request *request, struct txn_id *id)
{
    TRY(require_enabled(request));
    TRY(request_path_int(request, "mostSigBits", (int64_t *)&id->most_bits));
    return request_path_int(request, "leastSigBits", (int64_t *)&id->least_bits);
}

/* Coordinators */

/* Reads the coordinator that the query names, or -1 if it names none. */
static enum err read_coordinator(struct request *request, int64_t *number)
{
    TRY(require_enabled(request));
    *number = TRY_INT(request, "coordinatorId", -1);
    return *number == -1 ? OK : coordinator_check(coordinator_of(request), *number, request->error);
}

static enum err list_coordinators(struct request *request)
{
    TRY(require_enabled(request));
    json_t *list = json_array();
    for (json_int_t number = 0; number < coordinator_of(request)->count; number++)
        json_array_append_new(list, json_pack("{sI ss*}", "id", number, "brokerServiceUrl",
                                              broker_url(request->broker, SCHEME_PULSAR)));
    return reply_json(request, list);
}

struct workload {
    int64_t ongoing, oldest;
};

/* Returns the stats that a coordinator, a topic's buffer and a subscription have in common. */
static json_t *ready_stats(const struct request *request, int64_t ongoing)
{
    json_int_t started_ms = coordinator_of(request)->started_ms;
    return json_pack("{ss sI sI sI}", "state", "Ready", "ongoingTxnSize", (json_int_t)ongoing,
                     "recoverStartTime", started_ms, "recoverEndTime", started_ms);
}

static json_t *coordinator_stats(const struct request *request, struct workload workload)
{
    int64_t last_id = coordinator_of(request)->last_id;
    /* `geminga admin` prints these in their order, as Java's class does. */
    json_t *stats = json_pack("{ss}", "state", "Ready");
    json_put_int(stats, "leastSigBits", last_id);
    json_put_int(stats, "lowWaterMark", workload.ongoing > 0 ? workload.oldest - 1 : last_id);
    json_object_update_new(stats, ready_stats(request, workload.ongoing));
    return stats;
}

static enum err get_coordinator_stats(struct request *request)
{
    int64_t number, count = coordinator_of(request)->count;
    TRY(read_coordinator(request, &number));
    struct workload *workloads = arena_allocate(request->arena, count * sizeof(*workloads));
    memset(workloads, 0, count * sizeof(*workloads));
    map_each(struct transaction, txn, &coordinator_of(request)->open)
        if (txn->number < count && workloads[txn->number].ongoing++ == 0)
            workloads[txn->number].oldest = txn->id;
    if (number >= 0)
        return reply_json(request, coordinator_stats(request, workloads[number]));
    json_t *all = json_object();
    for (number = 0; number < count; number++)
        json_put(all, text_short("%" PRId64, number).text,
                 coordinator_stats(request, workloads[number]));
    return reply_json(request, all);
}

static json_t *log_stats(const char *name, int64_t records)
{
    return json_pack("{ss s{sI ss s[] s{}}}", "managedLedgerName", name,
                     "managedLedgerInternalStats", "numberOfEntries", (json_int_t)records, "state",
                     "LedgerOpened", "ledgers", "cursors");
}

static enum err get_coordinator_internal_stats(struct request *request)
{
    TRY(require_enabled(request));
    int64_t number = TRY_PATH_INT(request, "coordinatorId");
    TRY(coordinator_check(coordinator_of(request), number, request->error));
    int64_t records = 0;
    map_each(struct transaction, txn, &coordinator_of(request)->open)
        records += txn->number == number;
    return reply_json(request,
                      json_pack("{so}", "transactionLogStats", log_stats("transactions", records)));
}

static enum err scale_coordinators(struct request *request)
{
    int64_t count = 0;
    TRY(require_enabled(request));
    TRY(json_read_int(request->body, "replicas", INT32_MIN, INT32_MAX, &count, request->error));
    return coordinator_scale(coordinator_of(request), count, request->error);
}

/* One transaction */

static struct short_text id_text(const struct transaction *txn)
{
    return text_short("(%" PRId64 ",%" PRId64 ")", txn->number, txn->id);
}

json_t *position_json(const struct managed_ledger *ml, int64_t seq)
{
    return json_string(text_of_position(managed_ledger_position(ml, seq)).text);
}

/* Describes a transaction's part in `topic`, which may be NULL. */
static json_t *in_buffer(const struct topic *topic, int64_t txn)
{
    const struct txn_buffer *buffer = topic ? topic_txn_buffer(topic) : NULL;
    const struct txn_span *span = buffer ? map_get_id(&buffer->open, txn) : NULL;
    return json_pack("{so* sb}", "startPosition",
                     span ? position_json(buffer->ml, span->first) : NULL, "aborted",
                     buffer && txn_buffer_has_aborted(buffer, txn));
}

/* Describes a transaction's part in `subscription`, which may be NULL. */
static json_t *in_pending_acks(const struct subscription *subscription, int64_t txn)
{
    const struct pending_acks *acks = subscription ? subscription_pending_acks(subscription) : NULL;
    const struct pending_ack *ack = acks ? acks->cumulative : NULL;
    bool found = ack && ack->txn == txn && ack->seq >= 0;
    return json_pack("{so*}", "cumulativeAckPosition",
                     found ? position_json(acks->cursor->ml, ack->seq) : NULL);
}

static void put_part(json_t *metadata, const char *topic_name, const struct topic *topic,
                     const char *subscription, int64_t txn)
{
    json_t *acked = json_object_get(metadata, "ackedPartitions");
    if (!subscription) {
        json_put(json_object_get(metadata, "producedPartitions"), topic_name,
                 in_buffer(topic, txn));
        return;
    }
    if (!json_object_get(acked, topic_name))
        json_put(acked, topic_name, json_object());
    json_put(json_object_get(acked, topic_name), subscription,
             in_pending_acks(topic ? topic_find_subscription(topic, subscription) : NULL, txn));
}

/* An asker is whoever wants a transaction described. */
struct asker {
    struct broker *broker;
    struct arena *arena;
    const struct identity *identity; /* NULL for a super-user */
};

/* Returns whether the asker may use the topic, and so may learn of a transaction's part in it.
 * `*topic` is NULL if the topic does not exist. */
static bool find_visible(struct asker asker, const char *text, const struct topic **topic)
{
    struct topic_name name;
    struct error error;
    bool valid = topic_name_parse(text, asker.arena, &name, &error) == OK;
    const struct family *family =
        valid ? map_get(&asker.broker->registry.families, name.base) : NULL;
    *topic = family_topic(family, name.partition);
    struct resource resource = {.topic = valid ? &name : NULL};
    return !asker.identity ||
           authorize(asker.broker->access, asker.identity, FOR_CLIENT, resource, &error) == OK;
}

static void put_unannounced(struct asker asker, const struct map *shown, json_t *metadata,
                            const struct topic *topic, const char *subscription, int64_t txn)
{
    const char *name = topic_name(topic);
    if (!map_get(shown, name) && find_visible(asker, name, &topic))
        put_part(metadata, name, topic, subscription, txn);
}

/* Topics go by the names that the client announced or, after a restart, by their own. */
static json_t *metadata_of(struct asker asker, const struct transaction *txn)
{
    json_t *metadata = json_pack("{ss ss sI sI s{} s{} ss*}", "txnId", id_text(txn).text, "status",
                                 "OPEN", "openTimestamp", (json_int_t)txn->opened_wall_ms,
                                 "timeoutAt", (json_int_t)txn->timeout_ms, "producedPartitions",
                                 "ackedPartitions", "owner", txn->owner);
    struct map shown = {0};
    const char *name, *subscription;
    json_t *subscriptions, *unused;
    json_object_foreach(txn->announced, name, subscriptions) {
        const struct topic *topic;
        if (!find_visible(asker, name, &topic))
            continue;
        json_object_foreach(subscriptions, subscription, unused)
            put_part(metadata, name, topic, *subscription ? subscription : NULL, txn->id);
        if (topic)
            map_set_bytes(&shown, topic_name(topic), strlen(topic_name(topic)), metadata);
    }
    list_each(struct txn_span, span, &txn->spans, link)
        put_unannounced(asker, &shown, metadata,
                        topic_by_id(&asker.broker->topics, managed_ledger_id(span->buffer->ml)),
                        NULL, txn->id);
    list_each(struct txn_acks, acks, &txn->acks, link) {
        const struct subscription *owner = acks->owner->cursor->owner;
        put_unannounced(asker, &shown, metadata, topic_of(owner), subscription_name(owner),
                        txn->id);
    }
    map_clear(&shown, NULL);
    return metadata;
}

/* Describes the transaction that the path names or, for POST, aborts it. */
static enum err on_transaction(struct request *request)
{
    struct txn_id id;
    struct transaction *txn;
    TRY(read_id(request, &id));
    if (id.most_bits >= (uint64_t)coordinator_of(request)->count)
        return request_fail(request, ERR_COORDINATOR_NOT_FOUND,
                            "Transaction coordinator with id %" PRIu64 " not found!", id.most_bits);
    TRY(transaction_find(coordinator_of(request), id, &txn, request->error));
    struct asker asker = {request->broker, request->arena, &request->identity};
    if (text_equal(request->route->method, "GET"))
        return reply_json(request, metadata_of(asker, txn));
    transaction_end(txn, TXN_ABORTED);
    return OK;
}

static void write_slow(struct long_reply *reply, const struct visit *visit)
{
    const struct transaction *txn =
        map_get_id(&reply->broker->topics.coordinator.open, visit->number);
    if (!txn)
        return;
    SCRATCH_ARENA(arena);
    long_reply_write_json(reply, id_text(txn).text,
                          metadata_of((struct asker){reply->broker, &arena, NULL}, txn));
}

static enum err list_slow(struct request *request)
{
    int64_t number;
    TRY(read_coordinator(request, &number));
    int64_t age_ms = TRY_PATH_INT(request, "timeout");
    struct long_reply *reply = long_reply_start(request, sizeof(*reply));
    long_reply_then_write(reply, "{");
    int64_t now_ms = store_now_ms(request->broker->store);
    map_each(struct transaction, txn, &coordinator_of(request)->open)
        if ((number < 0 || txn->number == number) && now_ms - txn->opened_ms >= age_ms)
            long_reply_then(reply, write_slow, txn->id);
    long_reply_then_write(reply, "}");
    return OK;
}

/* A topic's side */

static enum err get_buffer_stats(struct request *request)
{
    TRY(require_enabled(request));
    const struct txn_buffer *buffer = topic_txn_buffer(request->topic);
    json_t *stats = ready_stats(request, map_count(&buffer->open));
    json_put(stats, "maxReadPosition", position_json(buffer->ml, txn_buffer_read_end(buffer) - 1));
    json_put_int(stats, "totalAbortedTransactions", map_count(&buffer->aborted));
    json_put_int(stats, "lastSnapshotTimestamps", 0);
    json_put(stats, "snapshotType", json_string("Single"));
    return reply_json(request, stats);
}

static enum err get_buffer_internal_stats(struct request *request)
{
    TRY(require_enabled(request));
    const struct txn_buffer *buffer = topic_txn_buffer(request->topic);
    return reply_json(request,
                      json_pack("{ss so}", "snapshotType", "Single",
                                "singleSnapshotSystemTopicInternalStats",
                                log_stats(topic_name(request->topic),
                                          map_count(&buffer->open) + map_count(&buffer->aborted))));
}

static enum err get_in_buffer(struct request *request)
{
    struct txn_id id;
    TRY(read_id(request, &id));
    return reply_json(request, in_buffer(request->topic, (int64_t)id.least_bits));
}

static enum err get_pending_ack_stats(struct request *request)
{
    TRY(require_enabled(request));
    struct subscription *subscription = TRY_SUBSCRIPTIONS(request).items[0];
    const struct pending_acks *acks = subscription_pending_acks(subscription);
    return reply_json(request, ready_stats(request, map_count(&acks->by_txn)));
}

static enum err get_pending_ack_internal_stats(struct request *request)
{
    TRY(require_enabled(request));
    struct subscription *subscription = TRY_SUBSCRIPTIONS(request).items[0];
    const struct pending_acks *acks = subscription_pending_acks(subscription);
    int64_t records = map_count(&acks->by_seq) + (acks->cumulative != NULL);
    return reply_json(request, json_pack("{so}", "pendingAckLogStats",
                                         log_stats(subscription_name(subscription), records)));
}

static enum err get_in_pending_acks(struct request *request)
{
    struct txn_id id;
    TRY(read_id(request, &id));
    struct subscription *subscription = TRY_SUBSCRIPTIONS(request).items[0];
    return reply_json(request, in_pending_acks(subscription, (int64_t)id.least_bits));
}

static enum err get_position_state(struct request *request)
{
    TRY(require_enabled(request));
    struct subscription *subscription = TRY_SUBSCRIPTIONS(request).items[0];
    struct position position;
    TRY(request_path_int(request, "ledgerId", &position.ledger_id));
    TRY(request_path_int(request, "entryId", &position.entry_id));
    int64_t member = TRY_INT(request, "batchIndex", -1);
    return reply_json(
        request,
        json_pack("{ss}", "state", subscription_pending_state(subscription, position, member)));
}

/* clang-format off */
const struct route transaction_routes[] = {
    {"GET", TXN_PATH "/coordinators", OF_BROKER, FOR_ANY_ROLE, list_coordinators,
     .summary = "List the transaction coordinators"},
    {"GET", TXN_PATH "/coordinatorStats", OF_BROKER, FOR_ANY_ROLE, get_coordinator_stats,
     .summary = "The stats of one coordinator, or of each", .query = "coordinatorId:integer"},
    {"GET", TXN_PATH "/coordinatorInternalStats/{coordinatorId}", OF_BROKER, FOR_SUPER_USER,
     get_coordinator_internal_stats, .summary = "How many records a coordinator keeps"},
    {"POST", TXN_PATH "/transactionCoordinator/replicas", OF_BROKER, FOR_SUPER_USER,
     scale_coordinators, .summary = "Raise the number of coordinators", .body = "2"},

    {"GET", TXN_PATH "/transactionMetadata" TXN_ID, OF_BROKER, FOR_ANY_ROLE, on_transaction,
     .summary = "Where an open transaction has sent and acknowledged"},
    {"GET", TXN_PATH "/slowTransactions/{timeout}", OF_BROKER, FOR_SUPER_USER, list_slow,
     .summary = "The transactions open for so many milliseconds", .query = "coordinatorId:integer"},
    {"POST", TXN_PATH "/abortTransaction" TXN_ID, OF_BROKER, FOR_SUPER_USER, on_transaction,
     .summary = "Abort a transaction"},

    {"GET", TXN_PATH "/transactionBufferStats" ON_TOPIC, OF_PERSISTENT_TOPIC, FOR_CLIENT, get_buffer_stats,
     .summary = "A topic's open and aborted transactions"},
    {"GET", TXN_PATH "/transactionBufferInternalStats" ON_TOPIC, OF_PERSISTENT_TOPIC, FOR_CLIENT,
     get_buffer_internal_stats, .summary = "How many transaction records a topic keeps"},
    {"GET", TXN_PATH "/transactionInBufferStats" ON_TOPIC TXN_ID, OF_PERSISTENT_TOPIC, FOR_CLIENT,
     get_in_buffer, .summary = "Where a transaction begins in a topic"},

    {"GET", TXN_PATH "/pendingAckStats" ON_TOPIC "/{subscription}", OF_PERSISTENT_TOPIC, FOR_CLIENT,
     get_pending_ack_stats, .summary = "How many transactions have acknowledged on a subscription"},
    {"GET", TXN_PATH "/pendingAckInternalStats" ON_TOPIC "/{subscription}", OF_PERSISTENT_TOPIC, FOR_CLIENT,
     get_pending_ack_internal_stats, .summary = "How many entries transactions have claimed"},
    {"GET", TXN_PATH "/transactionInPendingAckStats" ON_TOPIC "/{subscription}" TXN_ID, OF_PERSISTENT_TOPIC,
     FOR_CLIENT, get_in_pending_acks, .summary = "A transaction's cumulative acknowledgement"},
    {"GET", TXN_PATH "/positionStatsInPendingAck" ON_TOPIC "/{subscription}/{ledgerId}/{entryId}",
     OF_PERSISTENT_TOPIC, FOR_CLIENT, get_position_state,
     .summary = "Whether a transaction has claimed a message", .query = "batchIndex:integer"},
    {0},
};
/* clang-format on */
