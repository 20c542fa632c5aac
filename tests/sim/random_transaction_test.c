/* Random transactions, compactions, unloads and crashes, checked against a model. */
#include "tests/support/sim.h"

#include "broker/dispatch/internal.h"
#include "broker/topic/internal.h"

#define KEYS 5
#define MOST_MEMBERS 3
#define MOST_OPEN 3
#define CONSUMERS 2
#define STEPS 300
#define NO_TXN 0

struct member {
    int key;
    bool tombstone;
    bool seen_compacted; /* by the durable subscription that reads compacted */
    bool acked[SUBSCRIPTION_TYPE_COUNT];
    size_t claimed_by[SUBSCRIPTION_TYPE_COUNT];
};

/* An entry. */
struct fact {
    struct position position;
    size_t txn;
    int count;
    struct member members[MOST_MEMBERS];
};

struct held {
    size_t fact;
    int member;
};

struct seat {
    struct peer *peer;
    VEC(struct held) holding;
};

struct known_txn {
    uint64_t id;
    enum txn_state state;
};

/* One topic, with a subscription of each type and one more that reads compacted. */
struct model {
    struct sim *sim;
    int64_t seed;
    VEC(struct fact) facts;
    VEC(struct known_txn) txns; /* the first stands for none */
    struct peer *writer, *compacted;
    struct seat seats[SUBSCRIPTION_TYPE_COUNT][CONSUMERS];
};

#define check(model, condition) \
    cr_assert(condition, "GEMINGA_SEED=%" PRId64 " breaks %s", (model)->seed, #condition)

static int64_t pick(struct model *model, int64_t limit)
{
    return world_random(&model->sim->world, limit);
}

static bool is_open(const struct peer *peer)
{
    return peer && peer->client && !peer->evicted;
}

static enum txn_state state_of(const struct model *model, size_t txn)
{
    return model->txns.items[txn].state;
}

/* Acknowledged, or claimed by a transaction that has not aborted. */
static bool is_taken(const struct model *model, const struct member *member, int type)
{
    size_t txn = member->claimed_by[type];
    return member->acked[type] || (txn != NO_TXN && state_of(model, txn) != TXN_ABORTED);
}

/* The entry of a message that has come, which must be a committed one. */
static struct fact *fact_of(struct model *model, const struct received *message)
{
    struct fact *fact = model->facts.items;
    for (; !position_equal(fact->position, message->position); fact++)
        check(model, fact != vec_last(&model->facts));
    check(model, state_of(model, fact->txn) == TXN_COMMITTED);
    return fact;
}

static const struct received *take(struct peer *peer)
{
    return peer && peer->taken < peer->inbox.count ? &peer->inbox.items[peer->taken++] : NULL;
}

static void observe(struct model *model)
{
    for (int i = 0; i < SUBSCRIPTION_TYPE_COUNT * CONSUMERS; i++) {
        struct seat *seat = &model->seats[i / CONSUMERS][i % CONSUMERS];
        for (const struct received *message; (message = take(seat->peer));) {
            struct fact *fact = fact_of(model, message);
            for (int member = 0; member < fact->count; member++) {
                if (!(message->ack_set >> member & 1))
                    continue;
                check(model, !is_taken(model, &fact->members[member], i / CONSUMERS));
                vec_push(&seat->holding, (struct held){fact - model->facts.items, member});
            }
        }
    }
}

/* Transactions */

static struct peer *writer_of(struct model *model)
{
    if (!is_open(model->writer))
        model->writer = sim_producer(model->sim, "t");
    return model->writer;
}

/* An open one, which may be new, or none. */
static size_t pick_txn(struct model *model)
{
    int64_t wanted = pick(model, 2 * MOST_OPEN);
    if (wanted >= MOST_OPEN)
        return NO_TXN;
    for (size_t txn = 0; txn < model->txns.count; txn++)
        if (state_of(model, txn) == TXN_OPEN && wanted-- == 0)
            return txn;
    vec_push(&model->txns, (struct known_txn){peer_begin(writer_of(model), HOURS(1)), TXN_OPEN});
    return model->txns.count - 1;
}

static void end(struct model *model, size_t txn, bool crashing)
{
    struct sim *sim = model->sim;
    struct known_txn *known = &model->txns.items[txn];
    struct peer *writer = writer_of(model);
    bool commit = pick(model, 3) > 0;
    if (crashing)
        sim_hold(sim, LANE_WRITER);
    check(model, peer_end(writer, known->id, commit ? TXN_ACTION__COMMIT : TXN_ACTION__ABORT) ==
                     !crashing);
    known->state = commit ? TXN_COMMITTED : TXN_ABORTED;
    if (!crashing)
        return;
    observe(model);
    if (pick(model, 2))
        world_run_job(&sim->world, LANE_WRITER);
    sim_crash_and_restart(sim);
    if (map_get_id(&sim->broker->topics.coordinator.open, (int64_t)known->id))
        known->state = TXN_OPEN;
}

static void publish(struct model *model)
{
    struct fact fact = {.txn = pick_txn(model), .count = 1 + (int)pick(model, MOST_MEMBERS)};
    struct short_text words = {0};
    for (struct member *member = fact.members; member < fact.members + fact.count; member++) {
        *member = (struct member){.key = (int)pick(model, KEYS), .tombstone = pick(model, 5) == 0};
        words = text_short("%s%d=%s ", words.text, member->key, member->tombstone ? "" : "v");
    }
    struct peer *writer = writer_of(model);
    writer->txn = model->txns.items[fact.txn].id;
    bool plain = fact.count == 1 && !fact.members[0].tombstone;
    peer_send(writer, "v", text_short("%d", fact.members[0].key).text,
              .size = pick(model, 200 * KIB), .members = plain ? NULL : words.text,
              .delay_ms = plain && pick(model, 3) == 0 ? pick(model, 3000) : 0,
              .compression = pick(model, 2) ? COMPRESSION_TYPE__LZ4 : COMPRESSION_TYPE__NONE);
    sim_settle(model->sim);
    check(model, writer->receipts.count == writer->sent);
    fact.position = *vec_last(&writer->receipts);
    vec_push(&model->facts, fact);
}

/* Consuming */

static void acknowledge(struct model *model, int type, struct seat *seat, size_t txn)
{
    size_t which = pick(model, seat->holding.count);
    struct held held = seat->holding.items[which];
    vec_remove(&seat->holding, which, 1);
    struct fact *fact = &model->facts.items[held.fact];
    struct member *member = &fact->members[held.member];
    if (is_taken(model, member, type))
        return;
    member->acked[type] = txn == NO_TXN;
    member->claimed_by[type] = txn;
    seat->peer->txn = model->txns.items[txn].id;
    peer_ack(seat->peer, fact->position, .receipt = true,
             .ack_set = (1 << fact->count) - 1 - (1 << held.member));
    check(model, seat->peer->answered && !seat->peer->refusal.code);
    observe(model);
}

static void sit_down(struct model *model, int type, struct seat *seat)
{
    seat->holding.count = 0;
    seat->peer = sim_consumer(model->sim, "t", text_short("s%d", type).text, .type = type,
                              .permits = 1 + pick(model, 10));
}

static void act_as_consumer(struct model *model)
{
    int type = (int)pick(model, SUBSCRIPTION_TYPE_COUNT);
    struct seat *seat =
        &model->seats[type][type == SUBSCRIPTION_EXCLUSIVE ? 0 : pick(model, CONSUMERS)];
    int64_t action = pick(model, 12);
    if (!is_open(seat->peer)) {
        sit_down(model, type, seat);
    } else if (action == 0) {
        peer_drop(seat->peer);
    } else if (action == 1) {
        seat->holding.count = 0;
        peer_nack(seat->peer, NULL);
    } else if (action < 5) {
        peer_flow(seat->peer, pick(model, 40));
    } else {
        for (int64_t count = pick(model, 30); count > 0 && seat->holding.count > 0; count--)
            acknowledge(model, type, seat, pick_txn(model));
    }
}

/* Compaction */

/* The latest message of each key, in front of any open transaction. NULL for a deleted key. */
static void expected_table(struct model *model, struct member *table[KEYS])
{
    vec_each(fact, &model->facts) {
        if (state_of(model, fact->txn) == TXN_OPEN)
            return;
        for (int i = 0; i < fact->count && state_of(model, fact->txn) == TXN_COMMITTED; i++)
            table[fact->members[i].key] = fact->members[i].tombstone ? NULL : &fact->members[i];
    }
}

static void check_table_view(struct model *model)
{
    sim_release(model->sim, LANE_WORKERS);
    struct member *expected[KEYS] = {0};
    struct member *table[KEYS] = {0};
    struct position last = {-1, -1};
    struct peer *reader = sim_consumer(model->sim, "t", "view", .reader = true, .compacted = true);
    for (const struct received *message; (message = take(reader)); last = message->position) {
        struct fact *fact = fact_of(model, message);
        for (int i = 0; i < fact->count; i++)
            if (message->ack_set >> i & 1)
                table[fact->members[i].key] = fact->members[i].tombstone ? NULL : &fact->members[i];
    }
    expected_table(model, expected);
    check(model, memcmp(table, expected, sizeof(table)) == 0);
    peer_ask_last_id(reader);
    check(model, position_equal(reader->last_id, last));
    peer_drop(reader);
}

/* It acknowledges late, so that compactions and trimming come in between. */
static void read_compacted(struct model *model, uint32_t permits)
{
    if (!is_open(model->compacted))
        model->compacted = sim_consumer(model->sim, "t", "c", .compacted = true, .permits = -1);
    struct peer *peer = model->compacted;
    for (const struct received *message; (message = take(peer));) {
        struct fact *fact = fact_of(model, message);
        for (int i = 0; i < fact->count; i++)
            fact->members[i].seen_compacted |= message->ack_set >> i & 1;
        peer_ack(peer, message->position);
    }
    peer_flow(peer, permits);
}

static void start_reading_compacted_anew(struct model *model)
{
    sim_admin(model->sim, "DELETE", TOPIC("t/subscription/c?force=true"), NULL);
    vec_each(fact, &model->facts)
        for (int i = 0; i < fact->count; i++)
            fact->members[i].seen_compacted = false;
}

/* Histories */

static void disturb(struct model *model)
{
    struct sim *sim = model->sim;
    int64_t action = pick(model, 22);
    if (action < 5)
        sim_advance(sim, pick(model, 3000));
    else if (action < 10)
        sim_admin(sim, "PUT", TOPIC("t/compaction"), NULL);
    else if (action < 12)
        sim_hold(sim, LANE_WORKERS);
    else if (action < 17)
        world_run_job(&sim->world, LANE_WORKERS);
    else if (action < 19)
        start_reading_compacted_anew(model);
    else if (action < 20)
        sim_put(sim, TOPIC("t/unload"), NULL);
    else if (action < 21)
        sim_restart(sim);
    else
        sim_crash_and_restart(sim);
    sim_settle(sim);
}

static void step(struct model *model)
{
    int64_t action = pick(model, 100);
    size_t txn;
    if (action < 12)
        publish(model);
    else if (action < 55)
        act_as_consumer(model);
    else if (action < 60)
        read_compacted(model, pick(model, 6));
    else if (action < 63)
        check_table_view(model);
    else if (action < 78)
        disturb(model);
    else if ((txn = pick_txn(model)) != NO_TXN)
        end(model, txn, pick(model, 12) == 0);
    observe(model);
}

/* Whatever is open goes on, so a subscription that is stuck shows as a missing message. */
static void drain(struct model *model, int type)
{
    struct seat *seats = model->seats[type];
    if (!is_open(seats[0].peer))
        sit_down(model, type, &seats[0]);
    sim_advance(model->sim, SECONDS(3));
    for (bool moving = true; moving;) {
        moving = false;
        for (struct seat *seat = seats; seat < seats + CONSUMERS; seat++) {
            if (is_open(seat->peer))
                peer_flow(seat->peer, 10000);
            for (observe(model); is_open(seat->peer) && seat->holding.count > 0; moving = true)
                acknowledge(model, type, seat, NO_TXN);
        }
    }
    vec_each(fact, &model->facts)
        for (int i = 0; i < fact->count && state_of(model, fact->txn) == TXN_COMMITTED; i++)
            check(model, is_taken(model, &fact->members[i], type));
    struct short_text backlog = text_short("subscriptions.s%d.msgBacklog", type);
    check(model, sim_number(model->sim, TOPIC("t/stats"), backlog.text) == 0);
}

static void drain_compacted(struct model *model)
{
    struct member *table[KEYS] = {0};
    expected_table(model, table);
    read_compacted(model, 10000);
    read_compacted(model, 0);
    for (int key = 0; key < KEYS; key++)
        check(model, !table[key] || table[key]->seen_compacted);
    check(model, sim_number(model->sim, TOPIC("t/stats"), "subscriptions.c.msgBacklog") == 0);
    struct topic_core *core = &sim_topic(model->sim, "t")->core;
    const struct subscription *compacted = map_get(&core->subscriptions, "c");
    check(model, catch_up_first_unacked(&compacted->view) == SEQ_NONE);
}

static void run_seed(int64_t seed)
{
    struct model model = {.seed = seed};
    model.sim = sim_start_seeded(
        seed, (const char *[]){"keepAliveIntervalSeconds=0", "managedLedgerCacheSizeMB=1",
                               "managedLedgerMaxEntriesPerLedger=3",
                               "managedLedgerMinLedgerRolloverTimeMinutes=0",
                               "consumedMessageGraceSeconds=0", NULL});
    vec_push(&model.txns, (struct known_txn){0, TXN_COMMITTED});
    for (int type = 0; type < SUBSCRIPTION_TYPE_COUNT; type++)
        sim_put(model.sim, text_short(TOPIC("t/subscription/s%d"), type).text, NULL);
    sim_put(model.sim, TOPIC("t/compaction"), NULL);

    for (int i = 0; i < STEPS; i++)
        step(&model);
    for (size_t txn = 0; txn < model.txns.count; observe(&model), txn++)
        if (state_of(&model, txn) == TXN_OPEN)
            end(&model, txn, false);
    check_table_view(&model);
    for (int type = 0; type < SUBSCRIPTION_TYPE_COUNT; type++)
        drain(&model, type);
    drain_compacted(&model);

    for (int i = 0; i < SUBSCRIPTION_TYPE_COUNT * CONSUMERS; i++)
        vec_free(&model.seats[i / CONSUMERS][i % CONSUMERS].holding);
    vec_free(&model.facts);
    vec_free(&model.txns);
    sim_stop(model.sim);
}

Test(random, transactions_and_compaction_keep_their_promises)
{
    sim_each_seed(30, run_seed);
}
