#include "broker/txn/coordinator.h"

#include "base/text.h"
#include "broker/metadata/records.h"
#include "broker/txn/pending_acks.h"

#define MOST_COORDINATORS 1024
#define MOST_ANNOUNCED (2 * MOST_PARTITIONS)
#define MOST_ANNOUNCED_BYTES (64 * MIB)
#define NAME_OVERHEAD 256
#define DEFAULT_TIMEOUT_MS MINUTES(1)
#define LONGEST_TIMEOUT_MS HOURS(24 * 365 * 100)

/* Among the transactions' records, the one that holds the number of coordinators. */
#define COUNT_RECORD 0

static struct topic_host *host_of(const struct coordinator *coordinator)
{
    return coordinator->registry->host;
}

struct topic *txn_part_topic(const struct transaction *txn, const struct txn_part *part)
{
    return topic_by_id(host_of(txn->coordinator), part->topic_id);
}

static struct subscription *txn_part_subscription(const struct transaction *txn,
                                                  const struct txn_part *part)
{
    struct topic *topic = part->subscription ? txn_part_topic(txn, part) : NULL;
    return topic ? map_get(&topic->core.subscriptions, part->subscription) : NULL;
}

/* Ending */

static void transaction_free(void *memory)
{
    struct transaction *txn = memory;
    timer_stop(host_of(txn->coordinator)->env, &txn->timeout);
    list_remove(&txn->ending.link);
    vec_each(part, &txn->parts)
        free(part->subscription);
    vec_free(&txn->parts);
    json_decref(txn->announced);
    txn->coordinator->announced_bytes -= txn->announced_bytes;
    free(txn->owner);
    free(txn);
}

static void on_ended(struct store_waiter *waiter)
{
    struct transaction *txn = container_of(waiter, struct transaction, ending);
    vec_each(part, &txn->parts) {
        struct topic *topic = txn_part_topic(txn, part);
        if (topic && !part->subscription)
            txn_buffer_release(&topic->core, txn->id);
    }
    transaction_free(map_remove_id(&txn->coordinator->ending, txn->id));
}

void transaction_end(struct transaction *txn, enum txn_state outcome)
{
    struct topic_host *host = host_of(txn->coordinator);
    vec_each(part, &txn->parts) {
        struct topic *topic = txn_part_topic(txn, part);
        struct subscription *subscription = txn_part_subscription(txn, part);
        if (subscription)
            pending_acks_end(subscription, txn->id, outcome);
        else if (topic && !part->subscription)
            txn_buffer_decide(&topic->core, txn->id, outcome);
    }
    timer_stop(host->env, &txn->timeout);
    store_delete_record(host->store, RECORD_TRANSACTION, txn->id);
    map_put_id(&txn->coordinator->ending, txn->id, map_remove_id(&txn->coordinator->open, txn->id));
    store_wait(host->store, &txn->ending);
}

static void on_timeout(struct timer *timer)
{
    struct transaction *txn = container_of(timer, struct transaction, timeout);
    struct topic_host *host = host_of(txn->coordinator);
    transaction_end(txn, TXN_ABORTED);
    host->timeouts_barrier = store_barrier(host->store);
}

/* Beginning */

static struct transaction *transaction_new(struct coordinator *coordinator, int64_t id,
                                           const json_t *record)
{
    struct topic_host *host = host_of(coordinator);
    struct transaction *txn = allocate(sizeof(*txn));
    *txn = (struct transaction){
        .coordinator = coordinator,
        .id = id,
        .number = json_int_at(record, "coordinator"),
        .owner = text_copy(json_text_at(record, "owner")),
        .opened_ms = json_int_at(record, "opened"),
        .opened_wall_ms = json_int_at(record, "openedWall") ?: json_int_at(record, "opened"),
        .timeout_ms = json_int_at(record, "timeout"),
        .announced = json_object(),
        .timeout = {.fire = on_timeout, .ageing = true},
        .ending.done = on_ended,
    };
    map_put_id(&coordinator->open, id, txn);
    coordinator->last_id = id;
    timer_start(host->env, &txn->timeout,
                max(txn->opened_ms + txn->timeout_ms - store_now_ms(host->store), 0));
    return txn;
}

enum err coordinator_check(const struct coordinator *coordinator, uint64_t number,
                           struct error *error)
{
    if (coordinator->registry->coordinators == 0)
        return error_set(error, ERR_NOT_ALLOWED,
                         "Transactions are not enabled: transactionCoordinatorEnabled is false");
    if (number >= (uint64_t)coordinator->registry->coordinators)
        return error_set(error, ERR_COORDINATOR_NOT_FOUND,
                         "There is no transaction coordinator %" PRIu64, number);
    return OK;
}

enum err transaction_begin(struct coordinator *coordinator, uint64_t number, int64_t timeout_ms,
                           const char *owner, struct transaction **txn, struct error *error)
{
    struct topic_host *host = host_of(coordinator);
    TRY(coordinator_check(coordinator, number, error));
    int64_t limit = host->settings->max_active_transactions;
    if (limit_is_reached(limit * coordinator->registry->coordinators,
                         map_count(&coordinator->open)))
        return error_set(
            error, ERR_NOT_ALLOWED,
            "Too many transactions are open: maxActiveTransactionsPerCoordinator is %" PRId64,
            limit);
    TRY(record_admit(host->store, "A transaction", NULL, error));

    json_t *record = json_pack(
        "{ss sI sI sI sI so*}", "name", "", "coordinator", (json_int_t)number, "opened",
        (json_int_t)store_now_ms(host->store), "openedWall", (json_int_t)host->env->wall_ms,
        "timeout",
        (json_int_t)(timeout_ms > 0 ? min(timeout_ms, LONGEST_TIMEOUT_MS) : DEFAULT_TIMEOUT_MS),
        "owner", json_of_text(owner));
    *txn = transaction_new(coordinator, store_new_id(host->store), record);
    record_save(host->store, RECORD_TRANSACTION, (*txn)->id, record);
    return OK;
}

enum err transaction_find(struct coordinator *coordinator, struct txn_id id,
                          struct transaction **txn, struct error *error)
{
    *txn = map_get_id(&coordinator->open, (int64_t)id.least_bits);
    if (!*txn || (uint64_t)(*txn)->number != id.most_bits)
        return error_set(error, ERR_TXN_NOT_FOUND,
                         "Transaction (%" PRIu64 ",%" PRIu64
                         ") is not open: it has ended, timed out or never begun",
                         id.most_bits, id.least_bits);
    return OK;
}

/* Taking part */

enum err transaction_announce(struct transaction *txn, const char *topic, const char *subscription,
                              struct error *error)
{
    TRY(name_check_text("Topic", topic, error));
    if (subscription)
        TRY(name_check_text("Subscription", subscription, error));
    json_t *names = json_object_get(txn->announced, topic);
    const char *name = subscription ? subscription : "";
    if (json_object_get(names, name))
        return OK;
    if (txn->announced_count >= MOST_ANNOUNCED)
        return error_set(error, ERR_NOT_ALLOWED,
                         "A transaction may span %d topics and subscriptions", MOST_ANNOUNCED);
    txn->announced_count++;
    /* Past this, stats show only where transactions have really sent and acknowledged. */
    if (txn->coordinator->announced_bytes >= MOST_ANNOUNCED_BYTES)
        return OK;
    int64_t bytes = NAME_OVERHEAD + (int64_t)(strlen(name) + (names ? 0 : strlen(topic)));
    txn->announced_bytes += bytes;
    txn->coordinator->announced_bytes += bytes;
    if (!names)
        json_put(txn->announced, topic, names = json_object());
    json_put(names, name, json_true());
    return OK;
}

static void add_part(struct transaction *txn, const struct topic_core *core,
                     const struct subscription *subscription)
{
    vec_push(&txn->parts,
             (struct txn_part){core->ml->id, subscription ? text_copy(subscription->name) : NULL});
}

static bool enlist(struct txn_registrar *registrar, struct topic *topic, int64_t id)
{
    struct transaction *txn =
        map_get_id(&container_of(registrar, struct coordinator, registrar)->open, id);
    if (txn && txn_buffer_join(&topic->core, id))
        add_part(txn, &topic->core, NULL);
    return txn != NULL;
}

static bool has_claims(const struct subscription *subscription, const struct transaction *txn)
{
    return subscription->pending_acks && map_get_id(&subscription->pending_acks->by_txn, txn->id);
}

enum err transaction_ack(struct transaction *txn, struct consumer *consumer, const struct ack *ack,
                         struct error *error)
{
    struct subscription *subscription = consumer->subscription;
    if (managed_ledger_is_blank(subscription->topic->ml))
        return error_set(error, ERR_NOT_ALLOWED,
                         "A non-persistent topic takes no part in transactions");
    bool known = has_claims(subscription, txn);
    TRY(pending_acks_add(consumer, txn->id, ack, error));
    if (!known)
        add_part(txn, subscription->topic, subscription);
    return OK;
}

/* The coordinator's life */

static bool load_transaction(void *context, int64_t id, UNUSED const char *name, json_t *record)
{
    struct coordinator *coordinator = context;
    if (id == COUNT_RECORD)
        coordinator->registry->coordinators = json_int_at(record, "coordinators");
    else
        transaction_new(coordinator, id, record);
    return true;
}

static bool load_span(void *context, int64_t id, UNUSED const char *name, json_t *record)
{
    struct coordinator *coordinator = context;
    struct topic *topic = topic_by_id(host_of(coordinator), json_int_at(record, "topic"));
    struct transaction *txn = map_get_id(&coordinator->open, json_int_at(record, "txn"));
    if (!topic)
        return false;
    if (txn_buffer_load(&topic->core, id, record)->state == TXN_ABORTED)
        return true;
    if (txn)
        add_part(txn, &topic->core, NULL);
    return txn != NULL;
}

static bool load_pending_ack(void *context, int64_t id, const char *name, json_t *record)
{
    struct coordinator *coordinator = context;
    struct topic *topic = topic_by_id(host_of(coordinator), json_int_at(record, "topic"));
    struct subscription *subscription = topic ? map_get(&topic->core.subscriptions, name) : NULL;
    struct transaction *txn = map_get_id(&coordinator->open, json_int_at(record, "txn"));
    if (!subscription || !txn)
        return false;
    if (!has_claims(subscription, txn))
        add_part(txn, &topic->core, subscription);
    pending_acks_load(subscription, id, record);
    return true;
}

enum err coordinator_open(struct registry *registry, struct coordinator **opened,
                          struct error *error)
{
    struct topic_host *host = registry->host;
    struct coordinator *coordinator = *opened = allocate(sizeof(*coordinator));
    *coordinator = (struct coordinator){
        .registry = registry,
        .registrar.enlist = enlist,
        .started_ms = host->env->wall_ms,
    };
    host->transactions = &coordinator->registrar;
    registry->coordinators = 1;
    /* Even when transactions are off: those left open must still time out. */
    TRY(records_load(host->store, RECORD_TRANSACTION, load_transaction, coordinator, error));
    TRY(records_load(host->store, RECORD_TRANSACTION_SPAN, load_span, coordinator, error));
    TRY(records_load(host->store, RECORD_TRANSACTION_ACKS, load_pending_ack, coordinator, error));
    TRY(outcomes_load(&coordinator->outcomes, host->store, error));
    if (!host->settings->transactions)
        registry->coordinators = 0;
    return OK;
}

void coordinator_close(struct coordinator *coordinator)
{
    if (!coordinator)
        return;
    map_clear(&coordinator->open, transaction_free);
    map_clear(&coordinator->ending, transaction_free);
    outcomes_free(&coordinator->outcomes);
    free(coordinator);
}

enum err coordinator_scale(struct coordinator *coordinator, int64_t count, struct error *error)
{
    struct registry *registry = coordinator->registry;
    if (count <= registry->coordinators || count > MOST_COORDINATORS)
        return error_set(
            error, ERR_NOT_ACCEPTABLE,
            "Number of transaction coordinators should be more than the current %" PRId64
            ", and at most %d",
            registry->coordinators, MOST_COORDINATORS);
    registry->coordinators = count;
    record_save(registry->host->store, RECORD_TRANSACTION, COUNT_RECORD,
                json_pack("{ss sI}", "name", "", "coordinators", (json_int_t)count));
    return OK;
}
