/* Clients that do a bit of everything, and write down what they ask and hear. */
#include "tests/torture/situations.h"
#include "tests/torture/trial.h"

#include <unistd.h>

const char *const topic_names[TOPICS] = {"public/default/queue", "public/cold/t",
                                         "public/default/table", "public/default/scratch"};

struct long_text topic_path(int topic, const char *rest)
{
    struct long_text path;
    snprintf(path.text, sizeof(path.text), "/admin/v2/persistent/%s%s", topic_names[topic], rest);
    return path;
}

struct sim *workload_sim(uint64_t seed)
{
    struct sim *sim =
        sim_new(seed, (const char *[]){"keepAliveIntervalSeconds=0", "managedLedgerCacheSizeMB=1",
                                       "managedLedgerMaxEntriesPerLedger=8",
                                       "managedLedgerMinLedgerRolloverTimeMinutes=0",
                                       "consumedMessageGraceSeconds=0", NULL});
    trial_remove_after_fork(sim->world.folder);
    cr_assert(chdir(sim->world.folder) == 0);
    return sim;
}

/* Hearing */

static void learn(struct history *history, int64_t number, struct position position)
{
    struct sent *message = &history->messages.items[number];
    cr_assert(!message->confirmed || position_equal(message->position, position),
              "Message %" PRId64 " has changed its id", number);
    message->confirmed = true;
    message->position = position;
}

static bool is_granted(const struct history *history)
{
    const struct sim *sim = history->sim;
    if (history->asker)
        return history->asker->answered && !history->asker->refusal.code;
    return sim->http_input.count > 10 && text_after(sim->http_input.items, "HTTP/1.1 2");
}

void workload_observe(struct history *history)
{
    if (history->awaited && is_granted(history))
        history->awaited->confirmed = true;
    for (struct counter *counter = history->counters; counter < history->counters + COUNTERS;
         counter++)
        if (counter->latest.confirmed)
            counter->confirmed = counter->asked;
    for (struct topic_history *topic = history->topics; topic < history->topics + TOPICS; topic++) {
        for (; topic->producer && topic->receipts_seen < topic->producer->receipts.count;
             topic->receipts_seen++)
            learn(history, topic->sending.items[topic->receipts_seen],
                  topic->producer->receipts.items[topic->receipts_seen]);
        for (int i = 0; i < SUBSCRIPTIONS; i++)
            for (struct peer *peer = topic->consumers[i]; peer && peer->taken < peer->inbox.count;
                 peer->taken++)
                learn(history, strtol(peer->inbox.items[peer->taken].text.text, NULL, 10),
                      peer->inbox.items[peer->taken].position);
    }
}

static void expect_reply(struct history *history, struct promise *promise, struct peer *asker)
{
    *promise = (struct promise){.asked = true};
    history->awaited = promise;
    history->asker = asker;
    history->sim->http_input.count = 0;
    if (asker)
        asker->answered = false;
}

static void take_reply(struct history *history)
{
    workload_observe(history);
    cr_assert(history->awaited->confirmed, "A request was refused: %s",
              history->asker ? history->asker->refusal.message : history->sim->http_input.items);
    history->awaited = NULL;
}

static void ask_admin(struct history *history, struct promise *promise, const char *method,
                      const char *path, const char *body)
{
    expect_reply(history, promise, NULL);
    sim_admin(history->sim, method, path, body);
    take_reply(history);
}

/* Messages */

static int64_t pick(const struct history *history, int64_t limit)
{
    return world_random(&history->sim->world, limit);
}

static bool is_open(const struct peer *peer)
{
    return peer && peer->client && !peer->evicted;
}

static struct peer *producer_of(struct history *history, int which)
{
    struct topic_history *topic = &history->topics[which];
    if (is_open(topic->producer))
        return topic->producer;
    workload_observe(history);
    if (topic->producer && topic->producer->client)
        peer_drop(topic->producer);
    topic->producer = NULL;
    topic->sending.count = topic->receipts_seen = 0;
    struct peer *producer = sim_connect(history->sim);
    producer->name = "writer";
    cr_assert(peer_produce(producer, topic_names[which]), "%s", producer->refusal.message);
    return topic->producer = producer;
}

static struct peer *consumer_of(struct history *history, int topic, int subscription)
{
    struct peer **consumer = &history->topics[topic].consumers[subscription];
    if (!is_open(*consumer))
        *consumer = sim_consumer(history->sim, topic_names[topic],
                                 text_short("s%d", subscription).text, .permits = 1000000);
    workload_observe(history);
    return *consumer;
}

/* Only queues them. The sizes go within a sector, and across pages and blocks. */
static void send_some(struct history *history, int topic, struct txn_history *txn)
{
    static const int64_t sizes[] = {20, 20, 20, 300, 300, 3000, 3000, 20000, 20000, 90000};
    struct peer *producer = producer_of(history, topic);
    producer->txn = txn ? txn->id : 0;
    for (int64_t count = 1 + pick(history, 6); count > 0; count--) {
        struct sent message = {topic,
                               (int)pick(history, KEYS),
                               history->topics[topic].life,
                               .size = 10 + pick(history, sizes[pick(history, LENGTH(sizes))]),
                               .pair = topic == TOPIC_COLD || topic == TOPIC_SCRATCH,
                               .sent_in = txn};
        message.size += history->plan.bulky && pick(history, 60) == 0 ? MIB : 0;
        producer->sequence_id = history->messages.count;
        vec_push(&history->topics[topic].sending, history->messages.count);
        vec_push(&history->messages, message);
        peer_send(producer, text_short("%" PRIu64, producer->sequence_id).text,
                  text_short("k%d", message.key).text, .size = message.size,
                  .messages = message.pair ? 2 : 0);
    }
    producer->txn = 0;
}

/* One that this consumer was given and may acknowledge, mostly among the oldest. */
static struct sent *pick_delivered(struct history *history, const struct peer *consumer,
                                   int subscription)
{
    int64_t passed = pick(history, 4);
    vec_each(received, &consumer->inbox) {
        struct sent *message = &history->messages.items[strtol(received->text.text, NULL, 10)];
        if (!message->acks[subscription].asked &&
            !(subscription == SUBSCRIPTION_HOLES && message->acked_in) && passed-- == 0)
            return message;
    }
    return NULL;
}

static void acknowledge_singly(struct history *history, int topic)
{
    struct peer *consumer = consumer_of(history, topic, SUBSCRIPTION_HOLES);
    VEC(struct sent *) silent = {0};
    struct sent *message;
    for (int64_t count = pick(history, 12);
         count > 0 && (message = pick_delivered(history, consumer, SUBSCRIPTION_HOLES)); count--) {
        struct promise *ack = &message->acks[SUBSCRIPTION_HOLES];
        if (message->pair && !message->first_ack.asked && pick(history, 3) == 0) {
            expect_reply(history, &message->first_ack, consumer);
            peer_ack(consumer, message->position, .receipt = true, .ack_set = SECOND_MEMBER_LEFT);
            take_reply(history);
            continue;
        }
        if (pick(history, 5) > 0) {
            ack->asked = true;
            peer_ack(consumer, message->position);
            vec_push(&silent, message);
            continue;
        }
        expect_reply(history, ack, consumer);
        peer_ack(consumer, message->position, .receipt = true);
        take_reply(history);
    }
    /* An acknowledgement without a receipt is promised within a second. */
    if (pick(history, 2)) {
        sim_advance(history->sim, SECONDS(1));
        vec_each(acked, &silent)
            (*acked)->acks[SUBSCRIPTION_HOLES].confirmed = true;
    }
    vec_free(&silent);
}

static void acknowledge_cumulatively(struct history *history, int topic, bool all)
{
    struct peer *consumer = consumer_of(history, topic, SUBSCRIPTION_BEHIND);
    if (consumer->inbox.count == 0)
        return;
    const struct received *last =
        all ? vec_last(&consumer->inbox)
            : &consumer->inbox.items[pick(history, consumer->inbox.count)];
    struct sent *end = &history->messages.items[strtol(last->text.text, NULL, 10)];
    if (end->acks[SUBSCRIPTION_BEHIND].asked)
        return;
    for (struct sent *message = history->messages.items; message < end; message++)
        message->acks[SUBSCRIPTION_BEHIND].asked |= message->topic == topic;
    expect_reply(history, &end->acks[SUBSCRIPTION_BEHIND], consumer);
    peer_ack(consumer, end->position, .cumulative = true, .receipt = true);
    take_reply(history);
    for (struct sent *message = history->messages.items; message < end; message++)
        message->acks[SUBSCRIPTION_BEHIND].confirmed |= message->topic == topic;
}

/* Both subscriptions acknowledge all that they can, so that entries are trimmed in the journal. */
static void catch_up(struct history *history, int topic)
{
    send_some(history, topic, NULL);
    sim_settle(history->sim);
    struct peer *consumer = consumer_of(history, topic, SUBSCRIPTION_HOLES);
    vec_each(received, &consumer->inbox) {
        struct sent *message = &history->messages.items[strtol(received->text.text, NULL, 10)];
        if (message->acked_in || message->acks[SUBSCRIPTION_HOLES].confirmed)
            continue;
        message->acks[SUBSCRIPTION_HOLES].asked = true;
        peer_ack(consumer, message->position);
    }
    acknowledge_cumulatively(history, topic, true);
    send_some(history, topic, NULL);
}

/* Transactions */

static void begin_transaction(struct history *history)
{
    struct txn_history *txn = history->open_txn = NEW(struct txn_history);
    vec_push(&history->txns, txn);
    struct peer *consumer = consumer_of(history, TOPIC_QUEUE, SUBSCRIPTION_HOLES);
    txn->id = peer_begin(consumer, HOURS(1));
    struct sent *message = pick_delivered(history, consumer, SUBSCRIPTION_HOLES);
    if (message) {
        message->acked_in = txn;
        peer_ack(consumer, message->position);
        cr_assert(consumer->answered && !consumer->refusal.code, "%s", consumer->refusal.message);
    }
    consumer->txn = 0;
    send_some(history, TOPIC_QUEUE, txn);
    send_some(history, TOPIC_COLD + (int)pick(history, 2), txn);
    sim_settle(history->sim);
}

static void end_transaction(struct history *history)
{
    struct txn_history *txn = history->open_txn;
    struct peer *peer = sim_connect(history->sim);
    struct promise abort;
    bool commits = pick(history, 3) > 0;
    expect_reply(history, commits ? &txn->commit : &abort, peer);
    peer_end(peer, txn->id, commits ? TXN_ACTION__COMMIT : TXN_ACTION__ABORT);
    take_reply(history);
    peer_drop(peer);
    history->open_txn = NULL;
    vec_each(message, &history->messages)
        if (message->acked_in == txn && !commits)
            message->acked_in = NULL;
}

/* Admin */

static void create_topic(struct history *history, int topic)
{
    history->topics[topic].created = (struct promise){.asked = true};
    sim_put(history->sim, topic_path(topic, "/subscription/s0").text, NULL);
    ask_admin(history, &history->topics[topic].created, "PUT",
              topic_path(topic, "/subscription/s1").text, NULL);
}

static void recreate_scratch(struct history *history)
{
    struct topic_history *topic = &history->topics[TOPIC_SCRATCH];
    ask_admin(history, &topic->deleted, "DELETE", topic_path(TOPIC_SCRATCH, "?force=true").text,
              NULL);
    sim_advance(history->sim, pick(history, 1500));
    topic->life++;
    topic->deleted = (struct promise){0};
    create_topic(history, TOPIC_SCRATCH);
}

/* Each has one more field than the last, and takes several records. */
static char *schema_of(int64_t version)
{
    json_t *fields = json_array();
    for (int64_t i = 0; i < version; i++)
        json_array_append_new(fields,
                              json_pack("{ss ss si}", "name", text_short("f%" PRId64, i).text,
                                        "type", "int", "default", 0));
    char *doc = text_format("%6000s", "");
    json_t *avro =
        json_pack("{ss ss ss so}", "type", "record", "name", "R", "doc", doc, "fields", fields);
    char *definition = json_to_text(avro);
    json_t *body = json_pack("{ss ss s{}}", "type", "AVRO", "schema", definition, "properties");
    char *text = json_to_text(body);
    json_decref(body);
    json_decref(avro);
    free(definition);
    free(doc);
    return text;
}

static void count_up(struct history *history, int which)
{
    struct counter *counter = &history->counters[which];
    int64_t value = ++counter->asked;
    char *schema = schema_of(value);
    if (which == COUNTER_POLICY)
        ask_admin(history, &counter->latest, "POST", NAMESPACE "/maxProducersPerTopic",
                  text_short("%" PRId64, 1000 + value).text);
    else if (which == COUNTER_TENANTS)
        ask_admin(history, &counter->latest, "PUT",
                  text_short("/admin/v2/tenants/t%" PRId64, value).text, TENANT_INFO);
    else
        ask_admin(history, &counter->latest, "POST",
                  "/admin/v2/schemas/public/default/typed/schema", schema);
    free(schema);
}

static void prepare(struct history *history)
{
    struct sim *sim = history->sim;
    sim_put(sim, COLD_NAMESPACE, NULL);
    sim_set(sim, COLD_NAMESPACE "/offloadPolicies",
            "{\"managedLedgerOffloadDriver\":\"filesystem\","
            "\"fileSystemURI\":\"file:///proc/self/cwd/bucket\","
            "\"managedLedgerOffloadThresholdInBytes\":0,"
            "\"managedLedgerOffloadDeletionLagInMillis\":0}");
    for (int topic = 0; topic < TOPICS; topic++)
        create_topic(history, topic);
    sim_set(sim, topic_path(TOPIC_QUEUE, "/deduplicationEnabled").text, "true");
    ask_admin(history, &history->prepared, "POST",
              topic_path(TOPIC_TABLE, "/compactionThreshold").text, "50000");
}

/* The run */

static void send_anywhere(struct history *history)
{
    send_some(history, (int)pick(history, TOPICS), NULL);
}

static void open_producers(struct history *history)
{
    for (int topic = 0; topic < TOPICS; topic++)
        producer_of(history, topic);
}

/* Sends pile up behind the writer, which is left held. */
static void pile_up(struct history *history)
{
    open_producers(history);
    sim_hold(history->sim, LANE_WRITER);
    for (int64_t count = 1 + pick(history, 3); count > 0; count--) {
        send_anywhere(history);
        sim_settle(history->sim);
    }
}

static bool has_job(const struct history *history, enum lane lane)
{
    return !list_is_empty(&history->sim->world.jobs[lane]);
}

/* Sends until a checkpoint waits in its lane, or gives up. */
static void await_checkpoint(struct history *history)
{
    open_producers(history);
    for (int tries = 0; tries < 4 && !has_job(history, LANE_CHECKPOINTS); tries++) {
        sim_hold(history->sim, LANE_CHECKPOINTS);
        send_anywhere(history);
        sim_settle(history->sim);
    }
    sim_hold(history->sim, LANE_CHECKPOINTS);
}

static void go_on_meanwhile(void *context)
{
    struct history *history = context;
    if (pick(history, disk_call().kind == CALL_SYNC ? 1 : 3) > 0)
        return;
    if (!history->sim->world.held[LANE_WRITER])
        send_anywhere(history);
    else if (disk_call().kind == CALL_SYNC)
        history->sim->world.held[LANE_CHECKPOINTS] = false;
    while (sim_step(history->sim))
        continue;
}

/* Records are written in the middle of a checkpoint, or a checkpoint in the middle of a record. */
static void overlap(struct history *history)
{
    enum lane lane = pick(history, 2) ? LANE_CHECKPOINTS : LANE_WRITER;
    await_checkpoint(history);
    if (lane == LANE_WRITER)
        pile_up(history);
    whims_run_job(lane, go_on_meanwhile, history);
    sim_release(history->sim, lane);
}

static void maybe_kill(void *context)
{
    if (pick(context, 8) < (disk_call().kind == CALL_SYNC ? 6 : 1))
        disk_kill();
}

/* The process is killed with sends in flight, perhaps in the middle of a write, and the power may
 * go with it. */
static void crash(struct history *history)
{
    enum lane lane = pick(history, 3) ? LANE_WRITER : LANE_CHECKPOINTS;
    if (lane == LANE_CHECKPOINTS)
        await_checkpoint(history);
    pile_up(history);
    if (pick(history, 6) > 0)
        whims_run_job(lane, maybe_kill, history);
    workload_observe(history);
    disk_kill();
    sim_halt(history->sim);
    disk_revive();
    bool loses_power = pick(history, 3) > 0 && !history->plan.keeps_power;
    /* A record that is torn and has its head gives the start the most to do. */
    if (loses_power && pick(history, 2))
        disk_lose_power(OUTAGE_LOSES_SECTOR, 1 + pick(history, 7));
    else if (loses_power)
        disk_lose_power(pick(history, OUTAGE_KEEPS_ALL), pick(history, INT32_MAX));
    whims_boot(loses_power);
}

static void step(struct history *history)
{
    struct sim *sim = history->sim;
    int topic = (int)pick(history, TOPICS);
    int64_t action = pick(history, 100);
    sim->world.held[LANE_CHECKPOINTS] = pick(history, 3) == 0;
    if (action < 19) {
        send_some(history, topic, NULL);
    } else if (action < 23) {
        pile_up(history);
        sim_release(sim, LANE_WRITER);
    } else if (action < 30) {
        overlap(history);
    } else if (action < 36) {
        crash(history);
    } else if (action < 50) {
        acknowledge_singly(history, topic);
    } else if (action < 57) {
        acknowledge_cumulatively(history, topic, false);
    } else if (action < 66) {
        catch_up(history, topic);
    } else if (action < 78) {
        (history->open_txn ? end_transaction : begin_transaction)(history);
    } else if (action < 85) {
        count_up(history, (int)pick(history, COUNTERS));
    } else if (action < 93) {
        sim_advance(sim, pick(history, pick(history, 4) ? 3000 : 20000));
    } else if (action < 96) {
        recreate_scratch(history);
    } else if (action < 99) {
        sim_admin(sim, "PUT", topic_path(TOPIC_TABLE, "/compaction").text, NULL);
    } else {
        workload_observe(history);
        sim_restart(sim);
    }
    sim_advance(sim, pick(history, 300));
    workload_observe(history);
}

void workload_run(struct history *history, struct workload_plan plan)
{
    *history = (struct history){workload_sim(plan.seed), .plan = plan};
    disk_watch(history->sim->world.folder, plan.disk);
    whims_begin(history->sim, plan.seed);
    sim_boot(history->sim);
    prepare(history);
    for (int i = 0; i < plan.steps; i++)
        step(history);
    sim_release(history->sim, LANE_CHECKPOINTS);
}

static void keep_busy(struct history *history, int steps)
{
    for (; steps > 0; steps--) {
        int64_t action = pick(history, 8);
        if (action == 0)
            acknowledge_cumulatively(history, (int)pick(history, TOPICS), false);
        else if (action == 1)
            (history->open_txn ? end_transaction : begin_transaction)(history);
        else if (action == 2)
            count_up(history, (int)pick(history, COUNTERS));
        send_anywhere(history);
        sim_advance(history->sim, 20);
    }
}

int64_t workload_end_busy(struct history *history)
{
    struct sim *sim = history->sim;
    keep_busy(history, 6);
    whims_begin(NULL, 0);
    /* After a pause the journal is a new one, of which LMDB knows little. */
    sim_advance(sim, history->plan.seed % 4 == 1 ? SECONDS(5) : 0);
    keep_busy(history, 8);
    open_producers(history);
    /* The last of those steps may have brought on a checkpoint that has emptied the journal. */
    while (!journal_is_in_use(sim)) {
        send_anywhere(history);
        sim_advance(sim, 20);
    }
    workload_observe(history);

    int64_t first = (int64_t)history->messages.count;
    sim_hold(sim, LANE_WRITER);
    sim_hold(sim, LANE_CHECKPOINTS);
    send_anywhere(history);
    sim_settle(sim);
    world_run_job(&sim->world, LANE_WRITER);
    sim_settle(sim);
    workload_observe(history);
    return first;
}

void workload_free(struct history *history)
{
    disk_unwatch();
    whims_begin(NULL, 0);
    sim_stop(history->sim);
    vec_free(&history->messages);
    for (int topic = 0; topic < TOPICS; topic++)
        vec_free(&history->topics[topic].sending);
    vec_each(txn, &history->txns)
        free(*txn);
    vec_free(&history->txns);
}
