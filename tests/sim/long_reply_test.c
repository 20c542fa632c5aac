/* Replies that take more than one turn: entries that have left memory, and long replies about
 * many topics. */
#include "tests/support/crowd.h"

#include "storage/internal.h"

#define GET(path) "GET " path " HTTP/1.1\r\n\r\n"
#define COLD_PEEK GET(TOPIC("t/subscription/s/position/1"))

/* An HTTP client that stays connected between calls. */
struct caller {
    struct stream *stream;
    VEC(char) input;
};

static size_t on_input(void *owner, struct slice input)
{
    struct caller *caller = owner;
    vec_append(&caller->input, input.data, input.size);
    return input.size;
}

static void on_closed(UNUSED void *owner)
{
}

static void call(struct sim *sim, struct caller *caller, const char *request)
{
    static const struct stream_handler handler = {.on_input = on_input, .on_closed = on_closed};
    *caller = (struct caller){.stream = world_dial(&sim->world, admin_accept, sim->admin)};
    stream_attach(caller->stream, &handler, caller);
    stream_write(caller->stream, slice_of(request, strlen(request)));
}

static void await_first_slice(struct sim *sim, struct caller *caller, const char *request)
{
    call(sim, caller, request);
    while (caller->input.count == 0) {
        world_pump(&sim->world);
        broker_turn(sim->broker);
    }
}

/* Returns all that came, which the test frees. */
static char *hang_up(struct sim *sim, struct caller *caller)
{
    stream_close(caller->stream);
    sim_settle(sim);
    vec_push(&caller->input, '\0');
    return caller->input.items;
}

/* Leaves the body of a chunked response at its start. */
static char *join_chunks(char *response)
{
    expect_contains(response, "Transfer-Encoding: chunked\r\n");
    char *from = strstr(response, "\r\n\r\n") + 4;
    char *to = response;
    for (size_t size; (size = strtoul(from, &from, 16)) > 0; from += size + 4, to += size)
        memmove(to, from + 2, size);
    *to = '\0';
    return response;
}

/* Its first message is on the disk alone, and reads wait. */
static struct sim *start_cold(void)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t/subscription/s"), NULL);
    sim_publish(sim, "t", "first second");
    sim_restart(sim);
    sim_hold(sim, LANE_WORKERS);
    return sim;
}

Test(peek, waits_for_the_disk_and_keeps_pipelined_replies_in_order)
{
    struct sim *sim = start_cold();
    struct caller caller;
    call(sim, &caller, COLD_PEEK GET("/admin/v2/tenants") GET(TOPIC("t/examinemessage")));
    sim_publish(sim, "other", "undisturbed");
    expect_int(caller.input.count, 0);

    sim_release(sim, LANE_WORKERS);
    char *replies = hang_up(sim, &caller);
    expect_contains(replies, "X-Pulsar-sequence-id: ");
    expect_contains(replies, "\r\n\r\nfirstHTTP/1.1 200");
    expect_contains(strstr(replies, "\"pulsar\"]HTTP/1.1 200"), "\r\n\r\nsecond");
    free(replies);
    sim_stop(sim);
}

Test(peek, answers_404_if_the_message_goes_meanwhile)
{
    const char *paths[] = {TOPIC("t"), TOPIC("t/truncate")};
    for (size_t i = 0; i < LENGTH(paths); i++) {
        struct sim *sim = start_cold();
        struct caller caller;
        call(sim, &caller, COLD_PEEK);
        sim_settle(sim);
        expect_int(sim_admin(sim, "DELETE", paths[i], NULL), 204);
        sim_release(sim, LANE_WORKERS);
        char *reply = hang_up(sim, &caller);
        expect_contains(reply, "HTTP/1.1 404");
        free(reply);
        sim_stop(sim);
    }
}

Test(peek, leaves_nothing_behind_a_client_that_goes)
{
    struct sim *sim = start_cold();
    expect_text(sim_http(sim, COLD_PEEK), "");
    sim_release(sim, LANE_WORKERS);
    expect_int(list_length(&topic_ml(sim_topic(sim, "t"))->cursors), 1);
    sim_stop(sim);
}

Test(peek, counts_only_unacknowledged_entries_and_keeps_a_key_on_its_line)
{
    struct sim *sim = sim_start();
    struct peer *consumer = sim_consumer(sim, "t", "s");
    struct peer *producer = sim_producer(sim, "t");
    peer_publish(producer, "a b");
    peer_send(producer, "c", .key = "k\r\nEvil: é");
    sim_settle(sim);
    peer_ack(consumer, peer_id(consumer, 1));

    const char *reply = sim_http(sim, GET(TOPIC("t/subscription/s/position/2")));
    expect_contains(reply, "X-Pulsar-partition-key: k??Evil: é\r\n");
    expect_contains(reply, "\r\n\r\nc");
    expect_int(sim_admin(sim, "GET", TOPIC("t/subscription/s/position/3"), NULL), 404);
    expect_contains(sim_http(sim, GET(TOPIC("t/subscription/new/position/1"))), "\r\n\r\na");
    expect_json(sim, TOPIC("t/subscriptions"), "[\"s\"]");
    sim_stop(sim);
}

Test(reply, lists_10000_topics_over_several_turns_while_they_change)
{
    struct sim *sim = sim_start();
    struct caller caller;
    struct error error;
    sim_put(sim, TOPIC("p/partitions"), "10000");
    sim_put(sim, TOPIC("z"), NULL);
    await_first_slice(sim, &caller, GET(NAMESPACE "/topics"));
    cr_assert(family_delete(topic_family(sim_topic(sim, "z")), false, &error) == OK);
    sim_settle(sim);

    char *reply = hang_up(sim, &caller);
    json_t *names = json_loads(join_chunks(reply), 0, NULL);
    expect_int(json_array_size(names), 10000);
    expect_text(json_text_in(names, 9999), "persistent://public/default/p-partition-9999");
    json_decref(names);
    free(reply);
    sim_stop(sim);
}

static struct sim *start_with_subscriptions(const char *partitions, int count)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("p/partitions"), partitions);
    family_each(topic, topic_family(sim_topic(sim, "p-partition-0")))
        for (int i = 0; i < count; i++)
            topic_create_subscription(topic, text_short("s%d", i).text, 0, true, NULL);
    sim_publish(sim, "p-partition-0", "a b");
    return sim;
}

static json_t *read_rest(struct sim *sim, struct caller *caller)
{
    sim_settle(sim);
    char *reply = hang_up(sim, caller);
    json_t *json = json_loads(join_chunks(reply), JSON_REJECT_DUPLICATES, NULL);
    cr_assert(json);
    free(reply);
    return json;
}

Test(reply, gives_a_topics_subscriptions_over_several_turns_while_they_change)
{
    static const char *const forms[][2] = {
        {GET(TOPIC("p-partition-0/stats")), "subscriptions"},
        {GET(TOPIC("p-partition-0/internalStats")), "cursors"},
        {GET(TOPIC("p/partitioned-stats")), "subscriptions"},
    };
    struct sim *sim = start_with_subscriptions("1", 2000);
    struct topic *first = sim_topic(sim, "p-partition-0");
    for (int i = 0; i < (int)LENGTH(forms); i++) {
        struct caller caller;
        await_first_slice(sim, &caller, forms[i][0]);
        subscription_delete(topic_find_subscription(first, text_short("s%d", 1999 - i).text));
        json_t *stats = read_rest(sim, &caller);
        expect_int(json_object_size(json_object_get(stats, forms[i][1])), 1999 - i);
        json_decref(stats);
    }
    sim_stop(sim);
}

Test(reply, ends_well_if_the_topic_goes_among_its_subscriptions)
{
    struct sim *sim = start_with_subscriptions("2", 1000);
    struct caller caller;
    struct error error;
    await_first_slice(sim, &caller, GET(TOPIC("p/partitioned-stats")));
    cr_assert(family_delete(topic_family(sim_topic(sim, "p-partition-0")), true, &error) == OK);
    json_t *stats = read_rest(sim, &caller);
    expect_int(json_int_at(stats, "msgInCounter"), 2);
    expect_int(json_object_size(json_object_get(stats, "partitions")), 1);
    json_decref(stats);
    sim_stop(sim);
}

Test(reply, stays_well_formed_if_the_topic_is_made_anew_with_fewer_partitions)
{
    static const char *const requests[] = {
        GET(TOPIC("p-partition-1/stats")),    GET(TOPIC("p-partition-1/internal-info")),
        GET(TOPIC("p/partitioned-stats")),    GET(TOPIC("p/partitioned-internalStats")),
        GET("/admin/v2/broker-stats/topics"),
    };
    for (size_t i = 0; i < LENGTH(requests); i++) {
        struct sim *sim = start_with_subscriptions("2", 1500);
        struct caller caller;
        struct error error;
        await_first_slice(sim, &caller, requests[i]);
        cr_assert(family_delete(topic_family(sim_topic(sim, "p-partition-0")), true, &error) == OK);
        sim_put(sim, TOPIC("p/partitions"), "1");
        json_t *reply = read_rest(sim, &caller);
        cr_assert(json_object_size(reply) > 0, "%s", requests[i]);
        json_decref(reply);
        sim_stop(sim);
    }
}

Test(reply, sums_each_subscription_over_the_partitions)
{
    struct sim *sim = start_with_subscriptions("2", 3);
    const char *path = TOPIC("p/partitioned-stats");
    sim_publish(sim, "p-partition-1", "c");
    expect_int(sim_number(sim, path, "subscriptions.s2.msgBacklog"), 3);
    expect_int(
        sim_number(
            sim, path,
            "partitions.persistent://public/default/p-partition-0.subscriptions.s2.msgBacklog"),
        2);
    expect_int(sim_number(sim, TOPIC("p/partitioned-stats?perPartition=false"),
                          "subscriptions.s2.msgBacklog"),
               3);
    sim_stop(sim);
}

Test(reply, stops_for_a_client_that_does_not_read)
{
    struct sim *sim = sim_start();
    struct caller caller;
    sim_put(sim, TOPIC("p/partitions"), "3000");
    call(sim, &caller, GET("/metrics"));
    stream_pause(caller.stream, PAUSE_HANDLER);
    sim_publish(sim, "other", "undisturbed");
    cr_assert(sim->world.env.queued_bytes < 3 * MIB);

    stream_resume(caller.stream, PAUSE_HANDLER);
    env_begin_turn(&sim->world.clients);
    sim_settle(sim);
    char *reply = hang_up(sim, &caller);
    cr_assert(strlen(reply) > 4 * MIB);
    cr_assert(strstr(join_chunks(reply), "pulsar_broker_topics_count{cluster=\"standalone\"} 300"));
    free(reply);
    sim_stop(sim);
}

Test(reply, sums_many_partitions_and_ends_by_closing_for_http_1_0)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("p/partitions"), "500");
    sim_publish(sim, "p-partition-7", "a b");
    sim_publish(sim, "p-partition-499", "c");
    const char *reply = sim_http(sim, "GET " TOPIC("p/partitioned-stats") " HTTP/1.0\r\n\r\n");
    cr_assert(sim->http_closed);
    json_t *stats = json_loads(strstr(reply, "\r\n\r\n"), 0, NULL);
    expect_int(json_int_at(stats, "msgInCounter"), 3);
    expect_int(json_object_size(json_object_get(stats, "partitions")), 500);
    json_decref(stats);
    sim_stop(sim);
}

Test(metrics, have_pulsars_names_and_keep_odd_names_as_text)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("a%22%5C%C3%A9:="), "{\"team\":\"x\\ny\"}");
    sim_put(sim, TOPIC("a%22%5C%C3%A9:=/subscription/s"), NULL);
    sim_set(sim, NAMESPACE "/allowedTopicPropertyKeysForMetrics", "[\"team\"]");
    sim_publish(sim, "persistent://public/default/a\"\\é:=", "a b c");
    sim_put(sim, TOPIC("b"), NULL);

    const char *text = sim_http(sim, GET("/metrics/"));
    expect_contains(text, "# TYPE pulsar_subscription_back_log gauge\n"
                          "pulsar_subscription_back_log{cluster=\"standalone\","
                          "namespace=\"public/default\",topic=\"persistent://public/default/"
                          "a\\\"\\\\é:=\",team=\"x\\ny\",subscription=\"s\"} 3\n");
    expect_contains(text,
                    "pulsar_topics_count{cluster=\"standalone\",namespace=\"public/default\"} 2\n");
    expect_contains(text, "pulsar_broker_msg_backlog{cluster=\"standalone\"} 3\n");
    sim_stop(sim);
}

/* Fetches a reply that must come in many slices, none of them large. */
static json_t *get_in_slices(struct sim *sim, const char *request)
{
    struct caller caller;
    await_first_slice(sim, &caller, request);
    int slices = 0;
    for (bool more = true; more; slices++) {
        size_t before = caller.input.count;
        more = env_next_turn_ms(&sim->world.env) <= sim->world.env.now_ms;
        sim_turn(sim);
        cr_assert(caller.input.count - before < 70 * KIB);
    }
    sim_settle(sim);
    cr_assert(slices > 4);
    char *response = hang_up(sim, &caller);
    json_t *reply = json_loads(join_chunks(response), JSON_REJECT_DUPLICATES, NULL);
    cr_assert(reply);
    free(response);
    return reply;
}

static void expect_clients(const json_t *stats, size_t count)
{
    expect_int(json_array_size(json_object_get(stats, "publishers")), count);
    const json_t *subscription = json_object_get(json_object_get(stats, "subscriptions"), "s");
    expect_int(json_array_size(json_object_get(subscription, "consumers")), count);
}

Test(reply, writes_many_clients_in_slices)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t/partitions"), "3");
    const char *partitions[] = {"t-partition-0", "t-partition-2"};
    for (size_t i = 0; i < LENGTH(partitions); i++) {
        struct peer *peer = sim_connect(sim);
        crowd_produce(peer, partitions[i], 1000);
        crowd_subscribe(peer, 1000, partitions[i], "s", .type = SUBSCRIPTION_KEY_SHARED);
    }
    sim_settle(sim);

    json_t *one = get_in_slices(sim, GET(TOPIC("t-partition-0/stats")));
    expect_clients(one, 1000);
    json_t *all = get_in_slices(sim, GET(TOPIC("t/partitioned-stats")));
    expect_clients(all, 1000);
    const json_t *each = json_object_get(all, "partitions");
    expect_clients(json_object_get(each, "persistent://public/default/t-partition-1"), 0);
    expect_clients(json_object_get(each, "persistent://public/default/t-partition-2"), 1000);
    cr_assert(!json_object_get(all, "deduplicationStatus"));
    json_decref(get_in_slices(sim, GET("/admin/v2/broker-stats/topics")));
    json_decref(one);
    json_decref(all);
    sim_stop(sim);
}

Test(reply, goes_on_when_the_clients_that_it_lists_leave)
{
    struct sim *sim = sim_start();
    struct peer *peer = sim_connect(sim);
    crowd_produce(peer, "t", 3000);
    crowd_subscribe(peer, 1000, "t", "s", .type = SUBSCRIPTION_SHARED);
    sim_settle(sim);
    struct caller caller;
    await_first_slice(sim, &caller, GET(TOPIC("t/stats")));
    peer_drop(peer);
    char *response = hang_up(sim, &caller);
    json_t *stats = json_loads(join_chunks(response), 0, NULL);
    size_t publishers = json_array_size(json_object_get(stats, "publishers"));
    cr_assert(publishers > 0 && publishers < 3000);
    json_decref(stats);
    free(response);
    sim_stop(sim);
}

Test(reply, writes_many_slow_transactions_in_slices)
{
    struct sim *sim = sim_start("transactionCoordinatorEnabled=true");
    struct peer *peer = sim_connect(sim);
    for (int i = 0; i < 3000; i++)
        frame_write(peer->client->stream, COMMAND_TYPE__NEW_TXN,
                    &(CommandNewTxn)COMMAND_NEW_TXN__INIT);
    sim_settle(sim);
    json_t *slow = get_in_slices(sim, GET("/admin/v3/transactions/slowTransactions/0"));
    expect_int(json_object_size(slow), 3000);
    json_decref(slow);
    sim_stop(sim);
}
