#include "broker/txn/coordinator.h"

#include "broker/metadata/records.h"
#include "broker/txn/pending_acks.h"
#include "broker/txn/txn_buffer.h"
#include "proto/topic_name.h"

#define MOST_COORDINATORS 1024
#define MOST_ANNOUNCED (2 * MOST_PARTITIONS)
#define MOST_ANNOUNCED_BYTES (64 * MIB)
#define NAME_OVERHEAD 256
#define DEFAULT_TIMEOUT_MS MINUTES(1)
#define LONGEST_TIMEOUT_MS HOURS(24 * 365 * 100)

/* This id among the transactions' records holds the number of coordinators. */
#define COUNT_RECORD 0

/* Counting */

static const int64_t latency_bounds_ms[TXN_LATENCY_BUCKETS - 1] = {
    10, 20, 50, 100, 500, 1000, 5000, 15000, 30000, 60000, 300000, 1500000, 3000000};

static struct txn_counts *counts_of(struct coordinator *coordinator, int64_t number)
{
    number = clamp(number, 0, MOST_COORDINATORS - 1); /* It may come from a damaged record. */
    while ((int64_t)coordinator->counts.count <= number)
        vec_push(&coordinator->counts, (struct txn_counts){0});
    return &coordinator->counts.items[number];
}

const struct txn_counts *coordinator_counts(struct coordinator *coordinator, int64_t number)
{
    return counts_of(coordinator, number);
}

int64_t coordinator_latencies(struct coordinator *coordinator, int64_t number, size_t bucket)
{
    uint32_t period = tally_period(coordinator->tallies) - 1;
    const struct txn_latencies *latencies = &counts_of(coordinator, number)->latencies[period % 2];
    return latencies->period == period ? latencies->buckets[bucket] : 0;
}

static void count_end(const struct transaction *txn, enum txn_state outcome)
{
    struct txn_counts *counts = counts_of(txn->coordinator, txn->number);
    counts->open--;
    counts->records++;
    ++*(outcome == TXN_COMMITTED ? &counts->committed : &counts->aborted);
    uint32_t period = tally_period(txn->coordinator->tallies);
    struct txn_latencies *latencies = &counts->latencies[period % 2];
    if (latencies->period != period)
        *latencies = (struct txn_latencies){.period = period};
    int64_t lasted_ms = store_now_ms(txn->coordinator->store) - txn->opened_ms;
    latencies->buckets[tally_bucket(latency_bounds_ms, TXN_LATENCY_BUCKETS, lasted_ms)]++;
}

/* Ending */

static void transaction_free(void *memory)
{
    struct transaction *txn = memory;
    timer_stop(txn->coordinator->env, &txn->timeout);
    list_remove(&txn->ending.link);
    list_each(struct txn_span, span, &txn->spans, link)
        list_remove(&span->link);
    list_each(struct txn_acks, acks, &txn->acks, link)
        list_remove(&acks->link);
    json_decref(txn->announced);
    txn->coordinator->announced_bytes -= txn->announced_bytes;
    free(txn->owner);
    free(txn);
}

static void on_ended(struct store_waiter *waiter)
{
    struct transaction *txn = container_of(waiter, struct transaction, ending);
    list_each(struct txn_span, span, &txn->spans, link)
        txn_span_release(span);
    transaction_free(map_remove_id(&txn->coordinator->ending, txn->id));
}

void transaction_end(struct transaction *txn, enum txn_state outcome)
{
    struct coordinator *coordinator = txn->coordinator;
    count_end(txn, outcome);
    list_each(struct txn_span, span, &txn->spans, link)
        txn_span_decide(span, outcome);
    list_each(struct txn_acks, acks, &txn->acks, link)
        txn_acks_end(acks, outcome);
    timer_stop(coordinator->env, &txn->timeout);
    store_delete_record(coordinator->store, RECORD_TRANSACTION, txn->id);
    map_put_id(&coordinator->ending, txn->id, map_remove_id(&coordinator->open, txn->id));
    store_wait(coordinator->store, &txn->ending);
}

static void on_timeout(struct timer *timer)
{
    struct transaction *txn = container_of(timer, struct transaction, timeout);
    struct coordinator *coordinator = txn->coordinator;
    counts_of(coordinator, txn->number)->timed_out++;
    transaction_end(txn, TXN_ABORTED);
    coordinator->timeouts_barrier = store_barrier(coordinator->store);
}

/* Beginning */

static struct transaction *transaction_new(struct coordinator *coordinator, int64_t id,
                                           const json_t *record)
{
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
    list_init(&txn->spans);
    list_init(&txn->acks);
    map_put_id(&coordinator->open, id, txn);
    counts_of(coordinator, txn->number)->open++;
    coordinator->last_id = id;
    timer_start(coordinator->env, &txn->timeout,
                max(txn->opened_ms + txn->timeout_ms - store_now_ms(coordinator->store), 0));
    return txn;
}

enum err coordinator_check(const struct coordinator *coordinator, uint64_t number,
                           struct error *error)
{
    if (coordinator->count == 0)
        return error_set(error, ERR_NOT_ALLOWED,
                         "Transactions are not enabled: transactionCoordinatorEnabled is false");
    if (number >= (uint64_t)coordinator->count)
        return error_set(error, ERR_COORDINATOR_NOT_FOUND,
                         "Transaction coordinator not found! coordinator id : %" PRIu64, number);
    return OK;
}

enum err transaction_begin(struct coordinator *coordinator, uint64_t number, int64_t timeout_ms,
                           const char *owner, struct transaction **txn, struct error *error)
{
    TRY(coordinator_check(coordinator, number, error));
    int64_t limit = coordinator->settings->max_active_transactions;
    if (limit_is_reached(limit * coordinator->count, map_count(&coordinator->open)))
        return error_set(
            error, ERR_NOT_ALLOWED,
            "Too many transactions are open: maxActiveTransactionsPerCoordinator is %" PRId64,
            limit);
    TRY(record_admit(coordinator->store, DISK_FOR_NEW, "A transaction", NULL, error));

    json_t *record = json_pack(
        "{ss sI sI sI sI so*}", "name", "", "coordinator", (json_int_t)number, "opened",
        (json_int_t)store_now_ms(coordinator->store), "openedWall",
        (json_int_t)coordinator->env->wall_ms, "timeout",
        (json_int_t)(timeout_ms > 0 ? min(timeout_ms, LONGEST_TIMEOUT_MS) : DEFAULT_TIMEOUT_MS),
        "owner", json_of_text(owner));
    *txn = transaction_new(coordinator, store_new_id(coordinator->store), record);
    record_save(coordinator->store, RECORD_TRANSACTION, (*txn)->id, record);
    struct txn_counts *counts = counts_of(coordinator, (*txn)->number);
    counts->begun++;
    counts->records++;
    return OK;
}

enum err transaction_find(struct coordinator *coordinator, struct txn_id id,
                          struct transaction **txn, struct error *error)
{
    TRY(coordinator_check(coordinator, 0, error));
    *txn = map_get_id(&coordinator->open, (int64_t)id.least_bits);
    if (!*txn || (uint64_t)(*txn)->number != id.most_bits)
        return error_set(error, ERR_TXN_NOT_FOUND,
                         "The transaction with this txdID `(%" PRIu64 ",%" PRIu64
                         ")`not found: it has ended, timed out or never begun",
                         id.most_bits, id.least_bits);
    return OK;
}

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
    /* Past this bound, stats show only where transactions have really sent and acknowledged. */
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

/* The coordinator's life */

static bool load_transaction(void *context, int64_t id, UNUSED const char *name, json_t *record)
{
    struct coordinator *coordinator = context;
    if (id == COUNT_RECORD)
        coordinator->count = json_int_at(record, "coordinators");
    else
        transaction_new(coordinator, id, record);
    return true;
}

enum err coordinator_load(struct coordinator *coordinator, struct error *error)
{
    coordinator->started_ms = coordinator->env->wall_ms;
    coordinator->count = 1;
    /* Even when transactions are off, those left open must still time out. */
    TRY(records_load(coordinator->store, RECORD_TRANSACTION, load_transaction, coordinator, error));
    if (!coordinator->settings->transactions)
        coordinator->count = 0;
    return outcomes_load(&coordinator->outcomes, coordinator->store, error);
}

size_t coordinator_abort(struct coordinator *coordinator, const struct map *only)
{
    size_t count = 0;
    map_each(struct transaction, txn, &coordinator->open) {
        if (only && !map_get_id(only, txn->id))
            continue;
        outcomes_add(&coordinator->outcomes, txn->id, TXN_ABORTED);
        on_timeout(&txn->timeout);
        count++;
    }
    return count;
}

void coordinator_close(struct coordinator *coordinator)
{
    map_clear(&coordinator->open, transaction_free);
    map_clear(&coordinator->ending, transaction_free);
    outcomes_free(&coordinator->outcomes);
    vec_free(&coordinator->counts);
}

enum err coordinator_scale(struct coordinator *coordinator, int64_t count, struct error *error)
{
    if (count <= coordinator->count || count > MOST_COORDINATORS)
        return error_set(error, ERR_NOT_ACCEPTABLE,
                         "Number of transaction coordinators should be more than the current "
                         "number of transaction coordinators, %" PRId64 ", and at most %d",
                         coordinator->count, MOST_COORDINATORS);
    coordinator->count = count;
    record_save(coordinator->store, RECORD_TRANSACTION, COUNT_RECORD,
                json_pack("{ss sI}", "name", "", "coordinators", (json_int_t)count));
    return OK;
}
