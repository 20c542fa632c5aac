/* The WebSocket consumer of several topics, or of a pattern. */
#include "tests/support/guest.h"

#include "base/base64.h"
#include "base/bytes.h"

#define FULL(name) "persistent://public/default/" name
#define EARLIEST "&subscriptionInitialPosition=Earliest"

struct ws {
    struct sim *sim;
    struct stream *stream; /* NULL once it is closed */
    int status, close_code;
    json_t *inbox;
    size_t taken;
};

/* Takes the answer to the upgrade or one frame, and returns its size, or 0 if it is not whole. */
static size_t take_piece(struct ws *ws, struct slice input)
{
    if (ws->status == 0) {
        const uint8_t *end = memmem(input.data, input.size, "\r\n\r\n", 4);
        ws->status = end ? (int)strtol((const char *)input.data + strlen("HTTP/1.1"), NULL, 10) : 0;
        return end ? end + 4 - input.data : 0;
    }
    if (ws->status != 101)
        return input.size;
    size_t head = input.size >= 2 && input.data[1] == 126 ? 4 : 2;
    size_t size = input.size < head ? 0 : head == 4 ? bytes_peek(input.data + 2, 2) : input.data[1];
    if (input.size < head + size)
        return 0;
    if (input.data[0] == 0x88)
        ws->close_code = (int)bytes_peek(input.data + head, 2);
    else
        json_array_append_new(ws->inbox,
                              json_loadb((const char *)input.data + head, size, 0, NULL));
    return head + size;
}

static size_t on_input(void *owner, struct slice input)
{
    size_t used = 0;
    for (size_t size; used < input.size && (size = take_piece(owner, slice_from(input, used)));)
        used += size;
    return used;
}

static void on_closed(void *owner)
{
    struct ws *ws = owner;
    ws->stream = NULL;
}

/* `target` is the subscription and the query. `role` may be NULL. */
static struct ws *ws_open_as(struct sim *sim, const char *role, const char *target)
{
    static const struct stream_handler handler = {on_input, .on_closed = on_closed};
    struct ws *ws = allocate(sizeof(*ws));
    *ws =
        (struct ws){sim, world_dial(&sim->world, admin_accept, sim->admin), .inbox = json_array()};
    SCRATCH_TEXT(request) = text_format(
        "GET /ws/v3/consumer/%s%s%s HTTP/1.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
        "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n",
        target, role ? "&token=" : "", role ? token_of(role).text : "");
    stream_attach(ws->stream, &handler, ws);
    stream_write(ws->stream, slice_of_text(request));
    sim_settle(sim);
    return ws;
}

static struct ws *ws_open(struct sim *sim, const char *target)
{
    struct ws *ws = ws_open_as(sim, NULL, target);
    expect_int(ws->status, 101);
    return ws;
}

static void ws_close(struct ws *ws)
{
    if (ws->stream)
        stream_close(ws->stream);
    sim_settle(ws->sim);
    json_decref(ws->inbox);
    free(ws);
}

static void expect_status(struct sim *sim, const char *role, const char *target, int status)
{
    struct ws *ws = ws_open_as(sim, role, target);
    cr_assert(ws->status == status, "%s got %d, not %d", target, ws->status, status);
    ws_close(ws);
}

/* The frame's mask is four zeros. */
static void ws_command(struct ws *ws, const char *type, const char *id)
{
    SCRATCH_TEXT(text) = text_format("{\"type\":\"%s\",\"messageId\":\"%s\"}", type, id);
    uint8_t head[6] = {0x81, 0x80 | strlen(text)};
    stream_write(ws->stream, slice_of(head, sizeof(head)));
    stream_write(ws->stream, slice_of_text(text));
    sim_settle(ws->sim);
}

static const char *field_of(const struct ws *ws, size_t place, const char *key)
{
    const char *text = json_text_at(json_array_get(ws->inbox, place), key);
    cr_assert(text, "Message %zu has no %s", place, key);
    return text;
}

static void ws_answer(struct ws *ws, const char *type, size_t place)
{
    ws_command(ws, type, field_of(ws, place, "messageId"));
}

/* Checks what has come since the last check, as words of the form topic:text. */
static void expect_received(struct ws *ws, const char *words)
{
    SCRATCH_ARENA(arena);
    const char *found = "";
    for (; ws->taken < json_array_size(ws->inbox); ws->taken++) {
        struct slice payload;
        cr_assert(base64_parse(field_of(ws, ws->taken, "payload"), &arena, &payload));
        found = arena_format(&arena, "%s%s%s:%.*s", found, *found ? " " : "",
                             strrchr(field_of(ws, ws->taken, "topic"), '/') + 1, (int)payload.size,
                             payload.data);
    }
    expect_text(found, words);
}

static int64_t backlog_of(struct sim *sim, const char *topic)
{
    return cursor_backlog(subscription_cursor(topic_find_subscription(sim_topic(sim, topic), "s")));
}

Test(multi_topic, an_id_alone_finds_its_topic_even_on_a_later_socket)
{
    struct sim *sim = sim_start();
    sim_put(sim, "/admin/v2/namespaces/public/other", NULL);
    sim_put(sim, TOPIC("p/partitions"), "2");
    const char *target = "s?topics=a,public/other/b," FULL("p") ",p-partition-1,a";
    struct ws *first = ws_open(sim, target);
    sim_publish(sim, "a", "1");
    sim_publish(sim, "public/other/b", "2");
    sim_publish(sim, "p-partition-1", "3");
    expect_received(first, "a:1 b:2 p-partition-1:3");
    expect_text(field_of(first, 1, "topic"), "persistent://public/other/b");
    ws_answer(first, "ack", 1);
    expect_int(backlog_of(sim, "a"), 1);
    expect_int(backlog_of(sim, "public/other/b"), 0);

    stream_close(first->stream);
    sim_restart(sim);
    SCRATCH_TEXT(pulling) = text_format("%s&pullMode=true", target);
    struct ws *second = ws_open(sim, pulling);
    ws_command(second, "ack", field_of(first, 2, "messageId"));
    expect_int(backlog_of(sim, "a"), 1);
    expect_int(backlog_of(sim, "p-partition-1"), 0);
    ws_close(first);
    ws_close(second);
    sim_stop(sim);
}

Test(multi_topic, the_topics_share_one_window_and_take_turns)
{
    struct sim *sim = sim_start();
    sim_publish(sim, "a", "1 2 3");
    sim_publish(sim, "b", "1 2 3");
    struct ws *ws = ws_open(sim, "s?topics=a,b&receiverQueueSize=1" EARLIEST);
    for (size_t i = 0; i < 6; i++) {
        expect_int(json_array_size(ws->inbox), i + 1);
        ws_answer(ws, "ack", i);
    }
    expect_received(ws, "b:1 a:1 b:2 a:2 b:3 a:3");
    ws_close(ws);
    sim_stop(sim);
}

Test(multi_topic, a_non_persistent_topic_may_be_among_them)
{
    struct sim *sim = sim_start();
    struct ws *ws =
        ws_open(sim, "s?topics=a,non-persistent://public/default/n&receiverQueueSize=1");
    sim_publish(sim, "non-persistent://public/default/n", "1");
    sim_publish(sim, "a", "2");
    expect_received(ws, "n:1");
    ws_answer(ws, "ack", 0);
    expect_received(ws, "a:2");
    ws_close(ws);
    sim_stop(sim);
}

Test(multi_topic, the_end_and_unsubscribing_cover_every_topic)
{
    struct sim *sim = sim_start();
    struct ws *ws = ws_open(sim, "s?topics=a,b");
    const char *const terminations[] = {TOPIC("a/terminate"), TOPIC("b/terminate")};
    for (size_t i = 0; i < LENGTH(terminations); i++) {
        expect_int(sim_admin(sim, "POST", terminations[i], NULL), 200);
        ws_command(ws, "isEndOfTopic", "");
        expect_int(json_is_true(json_object_get(json_array_get(ws->inbox, i), "endOfTopic")), i);
    }
    ws_command(ws, "unsubscribe", "");
    expect_int(ws->close_code, 1000);
    expect_json(sim, TOPIC("a/subscriptions"), "[]");
    expect_json(sim, TOPIC("b/subscriptions"), "[]");
    ws_close(ws);
    sim_stop(sim);
}

Test(multi_topic, a_named_topic_that_is_deleted_ends_the_socket)
{
    struct sim *sim = sim_start();
    struct ws *ws = ws_open(sim, "s?topics=a,b");
    expect_int(sim_admin(sim, "DELETE", TOPIC("b?force=true"), NULL), 204);
    sim_advance(sim, 200);
    expect_int(ws->close_code, 1011);
    ws_close(ws);
    sim_stop(sim);
}

Test(multi_topic, a_pattern_follows_topics_as_they_come_and_go)
{
    struct sim *sim = sim_start();
    sim_publish(sim, "log1", "old");
    struct ws *ws = ws_open(sim, "s?topicsPattern=public/default/log%5Cd%2B");
    sim_publish(sim, "log1", "a");
    sim_publish(sim, "log2", "b");
    sim_publish(sim, "log2x", "no");
    sim_publish(sim, "non-persistent://public/default/log3", "no");
    sim_advance(sim, SECONDS(1));
    expect_received(ws, "log1:a log2:b");

    sim_put(sim, TOPIC("log4/partitions"), "1");
    sim_advance(sim, SECONDS(1));
    sim_set(sim, TOPIC("log4/partitions"), "2");
    sim_publish(sim, "log4-partition-1", "c");
    expect_int(sim_admin(sim, "DELETE", TOPIC("log1?force=true"), NULL), 204);
    sim_advance(sim, SECONDS(2));
    expect_received(ws, "log4-partition-1:c");
    expect_int(sim_admin(sim, "GET", TOPIC("log1/stats"), NULL), 404);
    ws_answer(ws, "ack", 0);

    expect_int(sim_admin(sim, "DELETE", TOPIC("log2?force=true"), NULL), 204);
    sim_publish(sim, "log2", "d");
    sim_advance(sim, SECONDS(1));
    expect_received(ws, "log2:d");
    ws_answer(ws, "ack", 3);
    expect_int(backlog_of(sim, "log2"), 0);
    expect_int(ws->close_code, 0);
    ws_close(ws);
    sim_stop(sim);
}

Test(multi_topic, a_pattern_waits_for_a_topic_that_is_busy)
{
    struct sim *sim = sim_start();
    struct ws *ws = ws_open(sim, "s?topicsPattern=t.*");
    struct peer *rival = sim_consumer(sim, "t1", "s");
    sim_publish(sim, "t1", "a");
    sim_publish(sim, "t2", "b");
    sim_advance(sim, SECONDS(3));
    expect_received(ws, "t2:b");
    peer_drop(rival);
    sim_advance(sim, SECONDS(1));
    expect_received(ws, "t1:a");
    ws_close(ws);
    sim_stop(sim);
}

Test(multi_topic, a_pattern_leaves_out_its_own_dead_letters)
{
    struct sim *sim = sim_start();
    struct peer *mortuary = sim_consumer(sim, "t-dead", "m");
    sim_put(sim, TOPIC("t1"), NULL);
    struct ws *ws = ws_open(sim, "s?topicsPattern=t.*&subscriptionType=Shared&maxRedeliverCount=1"
                                 "&deadLetterTopic=t-dead&negativeAckRedeliveryDelay=10");
    sim_publish(sim, "t1", "a");
    for (size_t i = 0; i < 2; i++) {
        ws_answer(ws, "negativeAcknowledge", i);
        sim_advance(sim, SECONDS(2));
    }
    expect_received(ws, "t1:a t1:a");
    expect_messages(mortuary, "a");
    expect_int(backlog_of(sim, "t1"), 0);
    expect_contains(sim_http(sim, "GET " TOPIC("t-dead/examinemessage") " HTTP/1.1\r\n\r\n"),
                    "\"REAL_TOPIC\":\"" FULL("t1") "\"");
    ws_close(ws);
    sim_stop(sim);
}

Test(multi_topic, a_resource_group_limits_all_of_its_topics_together)
{
    struct sim *sim = sim_start();
    sim_put(sim, "/admin/v2/resourcegroups/g", "{\"dispatchRateInMsgs\":2}");
    sim_set(sim, NAMESPACE "/resourcegroup/g", NULL);
    sim_publish(sim, "a", "1 2 3");
    sim_publish(sim, "b", "1 2 3");
    struct ws *ws = ws_open(sim, "s?topicsPattern=.*" EARLIEST);
    expect_int(json_array_size(ws->inbox), 2);
    sim_advance(sim, 2500);
    expect_int(json_array_size(ws->inbox), 6);
    ws_close(ws);
    sim_stop(sim);
}

Test(multi_topic, bad_requests_are_refused)
{
    struct sim *sim = sim_start();
    sim_consumer(sim, "busy", "s");
    expect_status(sim, NULL, "s", 400);
    expect_status(sim, NULL, "s?topics=", 400);
    expect_status(sim, NULL, "s?topicsPattern=", 400);
    expect_status(sim, NULL, "s?topics=a&topicsPattern=a.*", 400);
    expect_status(sim, NULL, "s?topics=a,b/c", 400);
    expect_status(sim, NULL, "s?topicsPattern=a(", 400);
    expect_status(sim, NULL, "s?topics=a,b&maxRedeliverCount=1&deadLetterTopic=b", 400);
    expect_status(sim, NULL, "s?topicsPattern=public/none/.*", 404);
    expect_int(map_count(&sim->broker->registry.families), 1);
    expect_status(sim, NULL, "s?topics=a,busy", 409);
    expect_status(sim, NULL, "s?topicsPattern=.*", 409);
    expect_status(sim, NULL, "s?topics=a", 101);
    sim_stop(sim);
}

Test(multi_topic, needs_the_right_to_every_topic_for_as_long_as_it_lasts)
{
    struct sim *sim = sim_start_secured();
    sim_as_root(sim, "PUT", TOPIC("a"), NULL);
    sim_as_root(sim, "PUT", TOPIC("b"), NULL);
    sim_as_root(sim, "POST", TOPIC("a/permissions/some"), "['consume']");
    sim_as_root(sim, "POST", TOPIC("b/permissions/some"), "['consume']");
    sim_as_root(sim, "POST", NAMESPACE "/permissions/all", "['consume']");
    sim_as_root(sim, "POST", NAMESPACE "/permissions/writer", "['produce']");
    sim_as_root(sim, "POST", NAMESPACE "/permissions/subscription/theirs", "['others']");
    expect_status(sim, NULL, "s?topics=a", 401);
    expect_status(sim, "writer", "s?topics=a", 403);
    expect_status(sim, "writer", "s?topicsPattern=a", 403);
    expect_status(sim, "some", "s?topics=a,c", 403);
    expect_status(sim, "some", "s?topicsPattern=a", 403);
    expect_status(sim, "all", "theirs?topicsPattern=a", 403);
    expect_status(sim, "all", "__compaction?topicsPattern=a", 403);
    expect_status(sim, "all", "s?topicsPattern=pulsar/system/.*", 403);
    expect_status(sim, "all", "s?topicsPattern=a&maxRedeliverCount=1", 403);
    expect_int(map_count(topic_subscriptions(sim_topic(sim, "a"))), 0);

    struct ws *list = ws_open_as(sim, "some", "s?topics=a,b");
    struct ws *pattern = ws_open_as(sim, "all", "p?topicsPattern=.*");
    cr_assert(list->status == 101 && pattern->status == 101);
    sim_as_root(sim, "DELETE", TOPIC("b/permissions/some"), NULL);
    expect_int(list->close_code, 1008);
    expect_int(pattern->close_code, 0);
    sim_as_root(sim, "DELETE", NAMESPACE "/permissions/all", NULL);
    expect_int(pattern->close_code, 1008);
    ws_close(list);
    ws_close(pattern);
    sim_stop(sim);
}
