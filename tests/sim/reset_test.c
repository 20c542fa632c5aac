/* POST /geminga/v1/reset, with all that may be under way when it comes. */
#include "admin/setup/setup.h"
#include "tests/support/sim.h"

#define RESET "/geminga/v1/reset"
#define REQUEST(method, path) method " " path " HTTP/1.1\r\nContent-Length: 0\r\n\r\n"

static struct sim *start(void)
{
    struct sim *sim = sim_start();
    broker_enable_test_controls(sim->broker);
    return sim;
}

/* An HTTP client that keeps its connection. */
struct caller {
    struct stream *stream; /* NULL once that is closed */
    VEC(char) input;
};

static size_t on_input(void *owner, struct slice input)
{
    struct caller *caller = owner;
    vec_append(&caller->input, input.data, input.size);
    return input.size;
}

static void on_closed(void *owner)
{
    ((struct caller *)owner)->stream = NULL;
}

static void ask(struct sim *sim, struct caller *caller, const char *request)
{
    static const struct stream_handler handler = {.on_input = on_input, .on_closed = on_closed};
    if (!caller->stream) {
        caller->stream = world_dial(&sim->world, admin_accept, sim->admin);
        stream_attach(caller->stream, &handler, caller);
    }
    stream_write(caller->stream, slice_of(request, strlen(request)));
    sim_settle(sim);
}

/* Checks the start of what has come since the last check. "" is nothing at all. */
static void expect_reply(struct caller *caller, const char *start)
{
    vec_push(&caller->input, '\0');
    cr_assert(*start ? text_after(caller->input.items, start) != NULL : caller->input.count == 1,
              "The reply is '%s', not '%s'", caller->input.items, start);
    vec_free(&caller->input);
}

Test(reset, needs_the_test_controls)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t"), NULL);
    expect_int(sim_admin(sim, "POST", RESET, NULL), 403);
    expect_contains(sim_reason(sim), "--test-controls");
    expect_json(sim, TOPIC("t/subscriptions"), "[]");
    sim_stop(sim);
}

Test(reset, leaves_nothing_of_what_came_after_the_start_even_through_a_crash)
{
    struct sim *sim = start();
    sim_set(
        sim, "/geminga/v1/setup",
        "clusters: [west]\n"
        "namespaces: {public/default: {policies: {deduplication: true}, grants: {r: [produce]}}}\n"
        "topics: {a/b/c: {partitions: 2, schemas: [type: STRING], messages: [x]}}\n");
    sim_set(sim, "/admin/v2/brokers/configuration/dispatchThrottlingRatePerTopicInMsg/5", NULL);
    expect_int(sim_admin(sim, "DELETE", "/admin/v2/namespaces/pulsar/system", NULL), 204);
    struct peer *consumer = sim_consumer(sim, "t", "s"), *producer = sim_producer(sim, "t");
    peer_publish(producer, "a b");
    producer->txn = peer_begin(producer, MINUTES(1));
    peer_publish(producer, "open");

    sim_set(sim, RESET, NULL);
    cr_assert(!consumer->client && !producer->client);
    for (int round = 0; round < 2; round++) {
        expect_json(sim, "/geminga/v1/setup", "{}");
        expect_json(sim, "/admin/v2/namespaces/pulsar", "[\"pulsar/system\"]");
        expect_json(sim, "/admin/v2/brokers/configuration/values", "{}");
        expect_json(sim, "/admin/v3/transactions/slowTransactions/0", "{}");
        sim_advance(sim, MINUTES(5));
        sim_crash_and_restart(sim);
    }
    sim_stop(sim);
}

Test(reset, applies_the_init_file_again_and_never_repeats_an_id)
{
    static const char text[] = "topics: {t: {subscriptions: [s], messages: [a, b]}}";
    struct sim *sim = start();
    struct setup *setup;
    struct error error;
    cr_assert(setup_parse(slice_of(text, strlen(text)), &setup, &error) == OK);
    cr_assert(setup_apply(setup, &sim->admin->router, sim->broker, NULL, &error) == OK);
    sim->admin->initial_setup = setup;

    for (int64_t round = 0, last_id = 0; round < 3; round++) {
        struct peer *consumer = sim_consumer(sim, "t", "s");
        sim_publish(sim, "t", "c");
        expect_messages(consumer, "a b c");
        cr_assert(peer_id(consumer, 0).ledger_id > last_id);
        last_id = peer_id(consumer, 2).ledger_id;
        peer_ack_all(consumer);
        sim_set(sim, RESET, NULL);
    }
    sim_stop(sim);
    setup_free(setup);
}

Test(reset, brings_back_the_data_that_was_there_at_the_start)
{
    struct sim *sim = sim_start();
    struct peer *consumer = sim_consumer(sim, "t", "s");
    sim_put(sim, TOPIC("big/subscription/s"), NULL);
    sim_fill(sim, "big", 50, 20 * KIB);
    sim_publish(sim, "t", "a b c");
    peer_ack(consumer, peer_id(consumer, 1), .receipt = true);
    sim_crash_and_restart(sim);
    broker_enable_test_controls(sim->broker);

    for (int round = 0; round < 2; round++) {
        expect_int(sim_consumer(sim, "big", "s")->inbox.count, 50);
        consumer = sim_consumer(sim, "t", "s");
        sim_publish(sim, "t", "d");
        expect_messages(consumer, "a c d");
        peer_ack_all(consumer);
        expect_int(sim_admin(sim, "DELETE", TOPIC("big?force=true"), NULL), 204);
        sim_advance(sim, MINUTES(10));
        sim_set(sim, RESET, NULL);
    }
    sim_crash_and_restart(sim);
    expect_messages(sim_consumer(sim, "t", "s"), "a c");
    sim_stop(sim);
}

Test(reset, waits_for_a_commit_and_keeps_http_connections_that_are_at_rest)
{
    struct sim *sim = start();
    struct caller first = {0}, second = {0}, writer = {0};
    sim_hold(sim, LANE_WRITER);
    ask(sim, &writer, REQUEST("PUT", TOPIC("t")));
    ask(sim, &first, REQUEST("POST", RESET) REQUEST("GET", TOPIC("t/stats")));
    ask(sim, &second, REQUEST("POST", RESET));
    expect_reply(&first, "");
    sim_release(sim, LANE_WRITER);

    expect_reply(&writer, "HTTP/1.1 204");
    expect_reply(&first, "HTTP/1.1 204 No Content\r\nConnection: keep-alive\r\n\r\nHTTP/1.1 404");
    expect_reply(&second, "HTTP/1.1 204");
    cr_assert(first.stream && second.stream && writer.stream);
    ask(sim, &writer, REQUEST("PUT", TOPIC("t")));
    expect_reply(&writer, "HTTP/1.1 204");
    sim_stop(sim);
}

/* A consumer, a peek, a WebSocket and a compaction all wait for the workers. */
static struct sim *start_with_jobs_in_flight(struct caller *peeker, struct caller *socket)
{
    struct sim *sim = start();
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_publish(sim, "t", "a b");
    sim_advance(sim, MINUTES(1));
    sim_hold(sim, LANE_WORKERS);
    sim_consumer(sim, "t", "s");
    ask(sim, peeker, REQUEST("GET", TOPIC("t/subscription/s/position/2")));
    ask(sim, socket,
        "GET /ws/v2/producer/persistent/public/default/t HTTP/1.1\r\nHost: localhost\r\n"
        "Upgrade: websocket\r\nConnection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
        "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n");
    expect_reply(socket, "HTTP/1.1 101");
    sim_put(sim, TOPIC("u/subscription/s"), NULL);
    sim_publish(sim, "u", "a b");
    sim_put(sim, TOPIC("u/compaction"), NULL);
    cr_assert(list_length(&sim->world.jobs[LANE_WORKERS]) >= 3);
    return sim;
}

Test(reset, waits_for_reads_and_compactions_and_cuts_off_those_who_asked_for_them)
{
    struct caller peeker = {0}, socket = {0}, resetter = {0};
    struct sim *sim = start_with_jobs_in_flight(&peeker, &socket);
    ask(sim, &resetter, REQUEST("POST", RESET));
    cr_assert(!peeker.stream && !socket.stream);
    expect_reply(&peeker, "");
    expect_reply(&resetter, "");
    expect_int(sim_admin(sim, "PUT", TOPIC("other"), NULL), 503);
    expect_int(sim_admin(sim, "GET", "/admin/v2/tenants", NULL), 200);

    sim_release(sim, LANE_WORKERS);
    expect_reply(&resetter, "HTTP/1.1 204");
    expect_json(sim, "/geminga/v1/setup", "{}");
    sim_publish(sim, "t", "new");
    expect_messages(sim_consumer(sim, "t", "s"), "new");
    sim_stop(sim);
}

Test(reset, goes_on_without_its_caller_or_through_a_stop_but_a_crash_undoes_it)
{
    enum {
        CALLER_LEAVES,
        STOP,
        CRASH
    };
    for (int ending = CALLER_LEAVES; ending <= CRASH; ending++) {
        struct caller peeker = {0}, socket = {0};
        struct sim *sim = start_with_jobs_in_flight(&peeker, &socket);
        expect_int(sim_admin(sim, "POST", RESET, NULL), 0);
        if (ending == STOP)
            broker_stop(sim->broker);
        if (ending != CRASH)
            sim_release(sim, LANE_WORKERS);
        cr_assert(ending != STOP || broker_has_stopped(sim->broker));
        sim_crash_and_restart(sim);
        expect_int(map_count(&sim->broker->registry.families), ending == CRASH ? 2 : 0);
        sim_stop(sim);
    }
}

/* Fills two ledgers, and has them offloaded at once. */
static void offload(struct sim *sim)
{
    char *policy = text_format("{\"managedLedgerOffloadDriver\":\"filesystem\","
                               "\"fileSystemURI\":\"file://%s/bucket\","
                               "\"managedLedgerOffloadThresholdInBytes\":0,"
                               "\"managedLedgerOffloadDeletionLagInMillis\":0}",
                               sim->world.folder);
    sim_set(sim, NAMESPACE "/offloadPolicies", policy);
    free(policy);
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_fill(sim, "t", 10, 20 * KIB);
    sim_advance(sim, SECONDS(5));
}

Test(reset, cancels_an_upload_but_cannot_return_to_messages_that_were_in_a_bucket)
{
    struct sim *sim = sim_start("managedLedgerMaxEntriesPerLedger=4",
                                "managedLedgerMinLedgerRolloverTimeMinutes=0");
    broker_enable_test_controls(sim->broker);
    sim_hold(sim, LANE_REMOTE);
    offload(sim);
    cr_assert(!list_is_empty(&sim->world.jobs[LANE_REMOTE]));
    expect_int(sim_admin(sim, "POST", RESET, NULL), 0);
    sim_release(sim, LANE_REMOTE);
    expect_json(sim, "/geminga/v1/setup", "{}");

    offload(sim);
    sim_restart(sim);
    broker_enable_test_controls(sim->broker);
    expect_int(sim_admin(sim, "POST", RESET, NULL), 409);
    expect_contains(sim_reason(sim), "offloaded");
    expect_int(sim_consumer(sim, "t", "s")->inbox.count, 10);
    sim_stop(sim);
}
