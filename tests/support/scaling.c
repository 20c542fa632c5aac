#include "tests/support/scaling.h"

#include "broker/scalable/scalable.h"
#include "proto/properties.h"

#define NAME "topic://public/default/t"

struct segment_clients {
    struct peer *producer, *consumer;
    VEC(int64_t) sending;
    size_t receipts_seen, received_seen, acked;
};

static int64_t pick(struct scaling *scaling, int64_t limit)
{
    return world_random(&scaling->sim->world, limit);
}

static const struct segments *layout_of(const struct sim *sim)
{
    const struct scalable *scalable =
        scalable_of(sim->broker->scalables, map_get(&sim->broker->registry.families, NAME));
    cr_assert(scalable, "The topic is lost");
    return &scalable->layout;
}

static struct segment_clients *clients_of(struct scaling *scaling, int64_t segment)
{
    if (!map_get_id(&scaling->clients, segment))
        map_put_id(&scaling->clients, segment, NEW(struct segment_clients));
    return map_get_id(&scaling->clients, segment);
}

static bool is_gone(const struct peer *peer)
{
    return !peer || !peer->client || peer->evicted;
}

/* Hearing */

static struct keyed_message *message_of(struct scaling *scaling, const struct received *received)
{
    return &scaling->messages.items[strtol(received->text.text, NULL, 10)];
}

static void take_delivery(struct scaling *scaling, struct keyed_message *message)
{
    int64_t number = message - scaling->messages.items;
    for (const struct keyed_message *older = scaling->messages.items; older < message; older++)
        if (older->key == message->key && older->confirmed)
            cr_assert(older->segment == message->segment ? older->delivered : older->acked,
                      "Message %" PRId64 " has overtaken message %td", number,
                      older - scaling->messages.items);
    /* A crash may bring a message back, and then all that followed it must come again too. */
    for (struct keyed_message *later = message; later <= vec_last(&scaling->messages); later++)
        if (later->key == message->key)
            later->delivered = later->acked = false;
    message->confirmed = message->delivered = true;
}

void scaling_observe(struct scaling *scaling)
{
    map_each(struct segment_clients, clients, &scaling->clients)
        while (clients->producer && clients->receipts_seen < clients->producer->receipts.count)
            scaling->messages.items[clients->sending.items[clients->receipts_seen++]].confirmed =
                true;
    map_each(struct segment_clients, clients, &scaling->clients)
        while (clients->consumer && clients->received_seen < clients->consumer->inbox.count)
            take_delivery(
                scaling,
                message_of(scaling, &clients->consumer->inbox.items[clients->received_seen++]));
}

/* Producing and consuming */

static void open_producer(struct scaling *scaling, int64_t segment, const char *name)
{
    struct segment_clients *clients = clients_of(scaling, segment);
    if (!is_gone(clients->producer))
        return;
    scaling_observe(scaling);
    clients->producer = NULL;
    clients->sending.count = clients->receipts_seen = 0;
    clients->producer = sim_producer(scaling->sim, name);
}

static void open_producers(struct scaling *scaling)
{
    struct segments active = layout_active(layout_of(scaling->sim));
    vec_each(segment, &active.list)
        open_producer(scaling, (*segment)->id, (*segment)->name);
    vec_free(&active.list);
}

static void send_to(struct scaling *scaling, int key, int64_t segment)
{
    struct segment_clients *clients = clients_of(scaling, segment);
    int64_t number = (int64_t)scaling->messages.count;
    vec_push(&scaling->messages, (struct keyed_message){.key = key, .segment = segment});
    vec_push(&clients->sending, number);
    peer_send(clients->producer, text_short("%" PRId64, number).text, text_short("%d", key).text);
}

/* The sends are only queued, so they race with whatever comes next. */
static void send_some(struct scaling *scaling)
{
    for (int64_t count = 1 + pick(scaling, 10); count > 0; count--) {
        int key = (int)pick(scaling, SCALING_KEYS);
        struct short_text text = text_short("%d", key);
        MessageMetadata metadata = MESSAGE_METADATA__INIT;
        SET(metadata, partition_key, bytes_of_text(text.text));
        send_to(scaling, key, layout_choose(layout_of(scaling->sim), &metadata, NULL)->id);
    }
}

/* The consumers join every segment, the newest first, so that only the broker keeps the order. */
static void open_consumers(struct scaling *scaling)
{
    const struct segments *layout = layout_of(scaling->sim);
    for (size_t left = layout->list.count; left > 0; left--) {
        const struct segment *segment = layout->list.items[left - 1];
        struct segment_clients *clients = clients_of(scaling, segment->id);
        if (!is_gone(clients->consumer))
            continue;
        scaling_observe(scaling);
        clients->consumer = NULL;
        clients->received_seen = clients->acked = 0;
        clients->consumer = sim_consumer(scaling->sim, segment->name, "s");
    }
}

/* Acknowledges up to `most` messages of each segment, and returns how many that made. */
static int64_t acknowledge(struct scaling *scaling, int64_t most)
{
    int64_t count = 0;
    scaling_observe(scaling);
    map_each(struct segment_clients, clients, &scaling->clients)
        for (int64_t i = 0;
             i < most && !is_gone(clients->consumer) && clients->acked < clients->received_seen;
             i++, count++) {
            const struct received *received = &clients->consumer->inbox.items[clients->acked++];
            message_of(scaling, received)->acked = true;
            peer_ack(clients->consumer, received->position);
        }
    return count;
}

/* Steps */

static void change_layout(struct scaling *scaling)
{
    struct segments active = layout_active(layout_of(scaling->sim));
    size_t place = pick(scaling, active.list.count);
    const struct segment *segment = active.list.items[place];
    int64_t kind = pick(scaling, 5);
    SCRATCH_TEXT(path) =
        kind == 0 ? text_format(SCALABLE("t/rebucket/%" PRId64 "?bucketCount=%" PRId64),
                                segment->id, segment->buckets + 1)
        : kind < 3 && place > 0 ? text_format(SCALABLE("t/merge/%" PRId64 "/%" PRId64), segment->id,
                                              active.list.items[place - 1]->id)
                                : text_format(SCALABLE("t/split/%" PRId64), segment->id);
    vec_free(&active.list);
    int status = sim_admin(scaling->sim, "POST", path, NULL);
    expect_int(status, scaling->sim->world.held[LANE_WRITER] ? 0 : 204);
    if (status)
        scaling->epoch = layout_epoch(layout_of(scaling->sim));
}

/* The crash takes the commit that has the change, or the one after it. */
static void crash_in_change(struct scaling *scaling)
{
    sim_hold(scaling->sim, LANE_WRITER);
    send_some(scaling);
    change_layout(scaling);
    acknowledge(scaling, 100);
    sim_advance(scaling->sim, pick(scaling, 200));
    for (int64_t commits = pick(scaling, 3); commits > 0; commits--) {
        world_run_job(&scaling->sim->world, LANE_WRITER);
        sim_settle(scaling->sim);
    }
    scaling_observe(scaling);
    sim_crash_and_restart(scaling->sim);
}

void scaling_step(struct scaling *scaling)
{
    int64_t action = pick(scaling, 100);
    open_producers(scaling);
    if (action < 25) {
        send_some(scaling);
    } else if (action < 55) {
        open_consumers(scaling);
        acknowledge(scaling, pick(scaling, 8));
    } else if (action < 75) {
        send_some(scaling);
        change_layout(scaling);
    } else if (action < 87) {
        crash_in_change(scaling);
    } else if (action < 92) {
        scaling_observe(scaling);
        sim_crash_and_restart(scaling->sim);
    } else {
        sim_advance(scaling->sim, MINUTES(1 + pick(scaling, 6)));
    }
    sim_advance(scaling->sim, pick(scaling, 200));
    scaling_observe(scaling);
}

struct sim *scaling_sim(uint64_t seed)
{
    return sim_new(seed, (const char *[]){"keepAliveIntervalSeconds=0",
                                          "consumedMessageGraceSeconds=0", NULL});
}

void scaling_begin(struct scaling *scaling, struct sim *sim)
{
    *scaling = (struct scaling){.sim = sim};
    if (pick(scaling, 3) > 0) {
        sim_put(sim,
                text_short(SCALABLE("t?numInitialSegments=%d"), 1 + (int)pick(scaling, 3)).text,
                NULL);
        sim_put(sim, SCALABLE("t/subscriptions/s"), NULL);
    } else {
        sim_put(sim, TOPIC("t/subscription/s"), NULL);
        open_producer(scaling, 0, "t");
        for (int key = 0; key < SCALING_KEYS; key++)
            send_to(scaling, key, 0);
        sim_set(sim, SCALABLE("t/migrate?force=true"), NULL);
    }
    scaling->prepared = true;
}

/* Checking */

/* Every hash has one segment that takes messages, and all others are terminated. */
static void check_layout(const struct scaling *scaling)
{
    const struct segments *layout = layout_of(scaling->sim);
    cr_assert(layout_epoch(layout) >= scaling->epoch, "A change of layout is lost");
    struct segments active = layout_active(layout);
    int32_t next = 0;
    vec_each(segment, &active.list) {
        expect_int((*segment)->range.first, next);
        next = (*segment)->range.last + 1;
    }
    expect_int(next, HASHES);
    vec_free(&active.list);
    vec_each(segment, &layout->list) {
        cr_assert(topic_is_terminated((*segment)->topic) != segment_is_active(*segment));
        cr_assert(topic_find_subscription((*segment)->topic, "s"), "%s lacks the subscription",
                  (*segment)->name);
    }
}

int64_t scaling_check(const struct scaling *scaling, struct sim *sim)
{
    struct scaling check = {.sim = sim, .epoch = scaling->epoch};
    int64_t owed = 0;
    vec_each(message, &scaling->messages) {
        vec_push(&check.messages, *message);
        vec_last(&check.messages)->delivered = message->acked;
        owed += message->confirmed && !message->acked;
    }
    check_layout(&check);
    open_consumers(&check);
    do
        sim_advance(sim, SECONDS(1));
    while (acknowledge(&check, INT64_MAX) > 0);
    vec_each(message, &check.messages)
        cr_assert(message->delivered || !message->confirmed, "Message %td is lost",
                  message - check.messages.items);
    scaling_free(&check);
    return owed;
}

void scaling_free(struct scaling *scaling)
{
    map_each(struct segment_clients, clients, &scaling->clients)
        vec_free(&clients->sending);
    map_clear(&scaling->clients, free);
    vec_free(&scaling->messages);
}
