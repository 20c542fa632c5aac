/* Random publishing, acknowledging, closing, unloading and crashing, checked against a model. */
#include "tests/support/crowd.h"

#define TOPICS 3
#define CONSUMERS 3
#define KEYS 6
#define STEPS 400

struct fact {
    int topic, key;
    bool known; /* its id has been seen, so it is durable */
    struct position position;
    bool acked[SUBSCRIPTION_TYPE_COUNT];   /* an ack was sent... */
    bool settled[SUBSCRIPTION_TYPE_COUNT]; /* ...and had its receipt */
};

struct seat {
    struct peer *peer;
    VEC(int64_t) holding;
    int64_t last; /* since it last had reason to go back */
};

/* Each topic has one subscription of each type. */
struct model {
    struct sim *sim;
    int64_t seed;
    VEC(struct fact) facts; /* by the number in the payload */
    struct writer {
        struct peer *peer;
        VEC(int64_t) sent;
    } writers[TOPICS];
    struct seat seats[TOPICS][SUBSCRIPTION_TYPE_COUNT][CONSUMERS];
};

#define check(model, condition) ((condition) ? (void)0 : fail(model, #condition, __LINE__))

static void fail(const struct model *model, const char *condition, int line)
{
    cr_assert_fail("GEMINGA_SEED=%" PRId64 " breaks line %d: %s", model->seed, line, condition);
}

static int64_t pick(struct model *model, int64_t limit)
{
    return world_random(&model->sim->world, limit);
}

static bool is_open(const struct peer *peer)
{
    return peer && peer->client && !peer->evicted;
}

static void learn(struct model *model, int64_t number, struct position position)
{
    struct fact *fact = &model->facts.items[number];
    check(model, !fact->known || position_equal(fact->position, position));
    fact->known = true;
    fact->position = position;
}

static bool holds_key(const struct model *model, const struct seat *seat, int key)
{
    vec_each(held, &seat->holding)
        if (is_open(seat->peer) && model->facts.items[*held].key == key)
            return true;
    return false;
}

static void observe_seat(struct model *model, int topic, int type, struct seat *seat)
{
    for (; seat->peer && seat->peer->taken < seat->peer->inbox.count; seat->peer->taken++) {
        const struct received *message = &seat->peer->inbox.items[seat->peer->taken];
        int64_t number = strtol(message->text.text, NULL, 10);
        const struct fact *fact = &model->facts.items[number];
        learn(model, number, message->position);
        check(model, fact->topic == topic && !fact->settled[type]);
        if (type == SUBSCRIPTION_EXCLUSIVE)
            check(model, number > seat->last);
        seat->last = number;

        /* No other consumer has this key, and nothing older of it is still to come. */
        const struct seat *seats = model->seats[topic][type];
        for (int i = 0; i < CONSUMERS && type == SUBSCRIPTION_KEY_SHARED; i++)
            check(model, &seats[i] == seat || !holds_key(model, &seats[i], fact->key));
        for (int64_t older = 0; older < number && type == SUBSCRIPTION_KEY_SHARED; older++) {
            const struct fact *other = &model->facts.items[older];
            bool accounted = other->topic != topic || other->key != fact->key || !other->known ||
                             other->acked[type];
            vec_each(held, &seat->holding)
                accounted |= *held == older;
            check(model, accounted);
        }
        vec_push(&seat->holding, number);
    }
}

static void observe(struct model *model)
{
    for (int topic = 0; topic < TOPICS; topic++) {
        const struct writer *writer = &model->writers[topic];
        for (size_t i = 0; writer->peer && i < writer->peer->receipts.count; i++)
            learn(model, writer->sent.items[i], writer->peer->receipts.items[i]);
        for (int type = 0; type < SUBSCRIPTION_TYPE_COUNT; type++)
            for (int i = 0; i < CONSUMERS; i++)
                observe_seat(model, topic, type, &model->seats[topic][type][i]);
    }
}

static void release_all(struct model *model)
{
    sim_release(model->sim, LANE_CHECKPOINTS);
    sim_release(model->sim, LANE_WRITER);
    sim_release(model->sim, LANE_WORKERS);
    observe(model);
}

static void publish(struct model *model, int topic)
{
    static const int64_t sizes[] = {20, 20, 300, 3000, 3000, 20000, 150000};
    struct writer *writer = &model->writers[topic];
    if (!is_open(writer->peer)) {
        release_all(model);
        writer->peer = sim_producer(model->sim, text_short("t%d", topic).text);
        writer->sent.count = 0;
    }
    for (int64_t count = 1 + pick(model, 6); count > 0; count--) {
        struct fact fact = {.topic = topic, .key = (int)pick(model, KEYS)};
        peer_send(writer->peer, text_short("%zu", model->facts.count).text,
                  text_short("k%d", fact.key).text,
                  .size = 10 + pick(model, sizes[pick(model, LENGTH(sizes))]));
        vec_push(&writer->sent, model->facts.count);
        vec_push(&model->facts, fact);
    }
    sim_settle(model->sim);
}

static void sit_down(struct model *model, int topic, int type, struct seat *seat, int64_t permits)
{
    release_all(model);
    seat->holding.count = 0;
    seat->last = -1;
    seat->peer = sim_consumer(model->sim, text_short("t%d", topic).text,
                              text_short("s%d", type).text, .type = type, .permits = permits);
}

static void acknowledge(struct model *model, int type, struct seat *seat, size_t which,
                        bool receipt)
{
    int64_t number = seat->holding.items[which];
    vec_remove(&seat->holding, which, 1);
    model->facts.items[number].acked[type] = true;
    peer_ack(seat->peer, model->facts.items[number].position, .receipt = receipt);
    observe(model);
    model->facts.items[number].settled[type] |= receipt && seat->peer->answered;
}

static void act_as_consumer(struct model *model, int topic)
{
    int type = (int)pick(model, SUBSCRIPTION_TYPE_COUNT);
    struct seat *seat =
        &model->seats[topic][type][type == SUBSCRIPTION_EXCLUSIVE ? 0 : pick(model, CONSUMERS)];
    int64_t action = pick(model, 12);
    if (!is_open(seat->peer)) {
        sit_down(model, topic, type, seat, 1 + pick(model, 10));
    } else if (action == 0) {
        peer_drop(seat->peer);
    } else if (action == 1) {
        seat->holding.count = 0;
        seat->last = -1;
        peer_nack(seat->peer, NULL);
    } else if (action < 6) {
        peer_flow(seat->peer, pick(model, 20));
    } else {
        for (int64_t count = pick(model, 8); count > 0 && seat->holding.count > 0; count--)
            acknowledge(model, type, seat, pick(model, seat->holding.count), pick(model, 2));
    }
}

static void step(struct model *model)
{
    struct sim *sim = model->sim;
    int topic = (int)pick(model, TOPICS);
    int64_t action = pick(model, 100);
    if (action < 25) {
        publish(model, topic);
    } else if (action < 80) {
        act_as_consumer(model, topic);
    } else if (action < 86) {
        sim_hold(sim, pick(model, LANE_COUNT));
    } else if (action < 90) {
        world_run_job(&sim->world, pick(model, LANE_COUNT));
        sim_settle(sim);
    } else if (action < 96) {
        sim_advance(sim, pick(model, 3000));
    } else if (action < 97) {
        release_all(model);
        sim_put(sim, text_short(TOPIC("t%d/unload"), topic).text, NULL);
    } else if (action < 98) {
        sim_restart(sim);
    } else {
        if (pick(model, 2)) /* the commit lands, and nobody hears of it */
            world_run_job(&sim->world, LANE_WRITER);
        sim_crash_and_restart(sim);
    }
    observe(model);
}

/* Whatever is open goes on, so a subscription that is stuck shows as a missing message. */
static void drain(struct model *model, int topic, int type)
{
    struct seat *seats = model->seats[topic][type];
    if (!is_open(seats[0].peer))
        sit_down(model, topic, type, &seats[0], 1);
    for (bool moving = true; moving;) {
        moving = false;
        for (struct seat *seat = seats; seat < seats + CONSUMERS; seat++) {
            if (is_open(seat->peer))
                peer_flow(seat->peer, 10000);
            for (observe(model); is_open(seat->peer) && seat->holding.count > 0; moving = true)
                acknowledge(model, type, seat, 0, false);
        }
    }
    vec_each(fact, &model->facts)
        check(model, fact->topic != topic || !fact->known || fact->acked[type]);
    char *keys = text_format("subscriptions.s%d.msgBacklog", type);
    check(model, sim_number(model->sim, text_short(TOPIC("t%d/stats"), topic).text, keys) == 0);
    free(keys);
}

static void run_seed(int64_t seed)
{
    struct model model = {.seed = seed};
    model.sim = sim_start_seeded(
        seed, (const char *[]){"keepAliveIntervalSeconds=0", "managedLedgerCacheSizeMB=1",
                               "managedLedgerMaxEntriesPerLedger=20",
                               "managedLedgerMinLedgerRolloverTimeMinutes=0",
                               "consumedMessageGraceSeconds=0", NULL});
    if (seed % 2 == 0)
        sim_slow_down(model.sim);
    for (int topic = 0; topic < TOPICS; topic++)
        for (int type = 0; type < SUBSCRIPTION_TYPE_COUNT; type++)
            sim_put(model.sim, text_short(TOPIC("t%d/subscription/s%d"), topic, type).text, NULL);

    for (int i = 0; i < STEPS; i++)
        step(&model);
    release_all(&model);
    for (int topic = 0; topic < TOPICS; topic++) {
        struct position last = {-1, -1};
        for (int type = 0; type < SUBSCRIPTION_TYPE_COUNT; type++)
            drain(&model, topic, type);
        vec_each(fact, &model.facts)
            if (fact->topic == topic && fact->known) {
                check(&model, position_is_before(last, fact->position));
                last = fact->position;
            }
    }

    for (int topic = 0; topic < TOPICS; topic++) {
        vec_free(&model.writers[topic].sent);
        for (int i = 0; i < SUBSCRIPTION_TYPE_COUNT * CONSUMERS; i++)
            vec_free(&model.seats[topic][i / CONSUMERS][i % CONSUMERS].holding);
    }
    vec_free(&model.facts);
    sim_stop(model.sim);
}

Test(random, every_history_keeps_the_promises)
{
    sim_each_seed(60, run_seed);
}
