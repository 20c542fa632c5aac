/* What a browser meets: the guard against foreign pages, the console's files and its routes. */
#include "tests/support/guest.h"

#define SHEET "/geminga/v1/namespaces/public/default/policies"
#define TOPIC_SHEET "/geminga/v1/topics/persistent/public/default/t/policies"

struct visit {
    const char *headers;
    int status;
};

static void expect_visits(struct sim *sim, const struct visit *visits)
{
    for (const struct visit *visit = visits; visit->headers; visit++) {
        char *request = text_format("GET /status.html HTTP/1.1\r\n%s\r\n\r\n", visit->headers);
        expect_contains(sim_http(sim, request), text_short("HTTP/1.1 %d ", visit->status).text);
        free(request);
    }
    sim_stop(sim);
}

Test(guard, on_loopback_a_foreign_host_or_origin_is_refused)
{
    expect_visits(sim_start("advertisedAddress=pulsar.example.org",
                            "webAllowedHosts=localhost:3000, *.corp.example,https://app.example"),
                  (const struct visit[]){
                      {"Host: 127.0.0.1:8080\r\nOrigin: http://127.0.0.1:8080", 200},
                      {"Host: [::1]:8080\r\nOrigin: http://[::1]:8080", 200},
                      {"Host: Broker:8080\r\nOrigin: http://broker:8080", 200},
                      {"Host: localhost:80\r\nOrigin: http://localhost", 200},
                      {"Host: host.docker.internal:8080", 200},
                      {"Host: pulsar.example.org:8080", 200},
                      {"Host: a.corp.example", 200},
                      {"Host: localhost:8080\r\nOrigin: http://localhost:3000", 200},
                      {"Host: localhost:8080\r\nOrigin: https://app.example", 200},
                      {"Host: localhost:8080\r\nSec-Fetch-Site: same-origin", 200},

                      {"Host: evil.example:8080", 403},
                      {"Host: evil.example:8080\r\nOrigin: http://evil.example:8080", 403},
                      {"Host: 127.0.0.1.evil.example", 403},
                      {"Host: localhost.evil.example", 403},
                      {"Host: evil.example:x", 403},
                      {"Host: evilcorp.example", 403},
                      {"Host: localhost:8080\r\nOrigin: https://evil.example", 403},
                      {"Host: localhost:8080\r\nOrigin: http://localhost:3001", 403},
                      {"Host: localhost:8080\r\nOrigin: http://app.example.evil.example", 403},
                      {"Host: localhost:8080\r\nOrigin: null", 403},
                      {"Host: null\r\nOrigin: null", 403},
                      {"Host: localhost:8080\r\nOrigin:", 403},
                      {"Host: localhost:8080\r\nSec-Fetch-Site: cross-site", 403},
                      {0},
                  });
}

Test(guard, elsewhere_any_host_serves_tools_but_a_page_needs_a_known_one)
{
    expect_visits(sim_start("bindAddress=0.0.0.0"),
                  (const struct visit[]){
                      {"Host: pulsar.example.org", 200},
                      {"Host: broker:8080\r\nOrigin: http://broker:8080", 200},
                      {"Host: evil.example\r\nOrigin: http://evil.example", 403},
                      {"Host: broker:8080\r\nOrigin: http://evil.example", 403},

                      {"Host: evil.example\r\nAccept-Language: en-US,en;q=0.9", 403},
                      {"Host: evil.example\r\nAccept-Language: *\r\nUser-Agent: node", 403},
                      {"Host: evil.example\r\nAccept-Language:", 403},
                      {"Host: broker:8080\r\nAccept-Language: en", 200},
                      {"Host: a.b.svc.cluster.local\r\nAccept-Language: en", 200},
                      {"Host: a.b.svc\r\nAccept-Language: *\r\nSec-Fetch-Mode: cors", 200},
                      {0},
                  });
}

Test(guard, a_refused_request_changes_nothing)
{
    struct sim *sim = sim_start();
    expect_contains(sim_http(sim, "PUT " TOPIC("t") " HTTP/1.1\r\nHost: localhost\r\n"
                                                    "Origin: http://evil.example\r\n\r\n"),
                    "webAllowedHosts");
    expect_int(map_count(&sim->broker->registry.families), 0);
    sim_stop(sim);
}

Test(console, is_served_under_its_policy_even_from_a_link_elsewhere)
{
    struct sim *sim = sim_start();
    expect_contains(sim_http(sim, "GET / HTTP/1.1\r\n\r\n"), "Location: /console/\r\n");
    expect_contains(sim_http(sim, "GET /console HTTP/1.1\r\n\r\n"), "Location: /console/\r\n");
    const char *page =
        sim_http(sim, "GET /console/ HTTP/1.1\r\nSec-Fetch-Site: cross-site\r\n\r\n");
    expect_contains(page, "Content-Security-Policy: default-src 'self';");
    expect_contains(page, "<title>Geminga</title>");

    char *again = text_format("GET /console/ HTTP/1.1\r\nIf-None-Match: %.10s\r\n\r\n",
                              strstr(page, "ETag: ") + strlen("ETag: "));
    expect_contains(sim_http(sim, again), "HTTP/1.1 304 ");
    free(again);
    expect_int(sim_admin(sim, "GET", "/console/..%2Froutes.c", NULL), 404);
    sim_stop(sim);
}

static const char *source_of(struct sim *sim, const char *sheet, const char *name)
{
    expect_int(sim_admin(sim, "GET", sheet, NULL), 200);
    for (size_t i = 0; i < json_array_size(sim->reply); i++)
        if (text_equal(json_text_at(json_array_get(sim->reply, i), "name"), name))
            return json_text_at(json_array_get(sim->reply, i), "source");
    return "nowhere";
}

Test(policy_sheet, names_the_level_that_decides)
{
    struct sim *sim = sim_start();
    sim_put(sim, TOPIC("t"), NULL);
    expect_text(source_of(sim, TOPIC_SHEET, "messageTTL"), "broker");
    sim_put(sim, SHEET "/messageTTL", "60");
    expect_text(source_of(sim, TOPIC_SHEET, "messageTTL"), "namespace");
    sim_put(sim, TOPIC_SHEET "/messageTTL?isGlobal=true", "30");
    expect_text(source_of(sim, TOPIC_SHEET, "messageTTL"), "global");
    sim_put(sim, TOPIC_SHEET "/messageTTL", "10");
    expect_text(source_of(sim, TOPIC_SHEET, "messageTTL"), "topic");
    expect_json(sim, TOPIC("t/messageTTL"), "10");

    sim_put(sim, SHEET "/dispatchRate", "{\"dispatchThrottlingRateInMsg\":0}");
    expect_text(source_of(sim, SHEET, "dispatchRate"), "broker");
    sim_put(sim, SHEET "/schemaAutoUpdateCompatibilityStrategy", "\"Forward\"");
    expect_text(source_of(sim, SHEET, "schemaCompatibilityStrategy"), "namespace");

    expect_text(source_of(sim, TOPIC_SHEET, "encryptionRequired"), "nowhere");
    expect_int(sim_admin(sim, "PUT", TOPIC_SHEET "/encryptionRequired", "true"), 404);
    sim_stop(sim);
}

Test(policy_sheet, keeps_to_the_permissions_of_pulsars_routes)
{
    struct sim *sim = sim_start_with_cast();
    for (const struct character *who = cast; who < cast + LENGTH(cast); who++) {
        int status = sim_admin_as(sim, who->role, "PUT", SHEET "/delayedDelivery",
                                  "{\"active\":true,\"tickTime\":1}");
        expect_int(status == 204, character_has(who, FOR_SUPER_USER));
        sim_admin_as(sim, who->role, "GET", "/geminga/v1/namespaces", NULL);
        const json_t *list = json_object_get(sim->reply, "namespaces");
        if (character_has(who, FOR_CLIENT))
            continue;
        if (character_has(who, FOR_FUNCTIONS) || character_has(who, FOR_PACKAGES)) {
            SCRATCH_TEXT(text) = json_to_text(list);
            expect_text(text, "[{\"name\":\"public/default\"}]");
        } else {
            expect_int(json_array_size(list), 0);
        }
    }
    sim_stop(sim);
}

#define UPGRADE(path)                                                               \
    "GET /ws/v2/" path " HTTP/1.1\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n" \
    "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n"

/* A frame with {"payload":"YQ=="}, masked with four spaces. */
#define SEND_A "\x81\x92    [\x02PAYLOAD\x02\x1a\x02yq\x1d\x1d\x02]"

struct tap {
    VEC(char) bytes;
};

static size_t on_tap_input(void *owner, struct slice input)
{
    struct tap *tap = owner;
    vec_append(&tap->bytes, input.data, input.size);
    return input.size;
}

static void on_tap_closed(UNUSED void *owner)
{
}

Test(web_socket, nothing_is_confirmed_before_its_commit)
{
    static const struct stream_handler handler = {on_tap_input, .on_closed = on_tap_closed};
    static const char *const exchanges[][2] = {
        {UPGRADE("producer/persistent/public/default/t") SEND_A, "\"result\":\"ok\""},
        {"POST /topics/persistent/public/default/t HTTP/1.1\r\nContent-Length: 30\r\n\r\n"
         "{\"messages\":[{\"payload\":\"b\"}]}",
         "\"messageId\""},
        {UPGRADE("consumer/persistent/public/default/t/s?subscriptionInitialPosition=Earliest"),
         "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=\r\nConnection: Upgrade\r\n\r\n\x81"},
    };
    struct sim *sim = sim_start();
    for (size_t i = 0; i < LENGTH(exchanges); i++) {
        const char *request = exchanges[i][0], *answer = exchanges[i][1];
        struct tap tap = {0};
        struct stream *stream = world_dial(&sim->world, admin_accept, sim->admin);
        sim_hold(sim, LANE_WRITER);
        stream_attach(stream, &handler, &tap);
        stream_write(stream, slice_of(request, strlen(request)));
        sim_settle(sim);
        expect_int(tap.bytes.count, 0);

        sim_release(sim, LANE_WRITER);
        cr_assert(tap.bytes.items &&
                      memmem(tap.bytes.items, tap.bytes.count, answer, strlen(answer)),
                  "%s", request);
        stream_close(stream);
        sim_settle(sim);
        vec_free(&tap.bytes);
    }
    sim_stop(sim);
}

Test(web_socket, a_reader_keeps_an_unfinished_message_over_an_unload)
{
    static const struct stream_handler handler = {on_tap_input, .on_closed = on_tap_closed};
    static const char request[] = UPGRADE("reader/persistent/public/default/t");
    struct sim *sim = sim_start();
    struct tap tap = {0};
    struct stream *stream = world_dial(&sim->world, admin_accept, sim->admin);
    stream_attach(stream, &handler, &tap);
    stream_write(stream, slice_of(request, strlen(request)));

    struct peer *a = sim_connect(sim), *b = sim_connect(sim);
    a->name = "a";
    b->name = "b";
    cr_assert(peer_produce(a, "t") && peer_produce(b, "t"));
    peer_send(b, "bbb", .chunk = 1, .chunks = 2);
    sim_settle(sim);
    peer_send(a, "aaa", .chunk = 1, .chunks = 2);
    peer_send(a, "AAA", .chunk = 2, .chunks = 2);
    sim_settle(sim);

    sim_put(sim, TOPIC("t/unload"), NULL);
    sim_advance(sim, SECONDS(1));
    cr_assert(peer_produce(b, "t"));
    peer_send(b, "BBB", .chunk = 2, .chunks = 2);
    sim_settle(sim);

    stream_close(stream);
    sim_settle(sim);
    vec_each(byte, &tap.bytes)
        if (*byte == '\0')
            *byte = ' ';
    vec_push(&tap.bytes, '\0');
    const char *first = strstr(tap.bytes.items, "\"YWFhQUFB\""); /* aaaAAA */
    cr_assert(first && !strstr(first + 1, "\"YWFhQUFB\""));
    expect_contains(first, "\"YmJiQkJC\""); /* bbbBBB */
    vec_free(&tap.bytes);
    sim_stop(sim);
}

/* The id of the message whose frame holds `payload`, acknowledged in a frame masked with zeros. */
static void acknowledge(struct stream *stream, const struct tap *tap, const char *payload)
{
    const char *id = memmem(tap->bytes.items, tap->bytes.count, payload, strlen(payload));
    cr_assert(id);
    while (*id != '{')
        id--;
    struct short_text text = text_short("%.*s}", (int)strcspn(id, ","), id);
    stream_write(stream, slice_of((uint8_t[]){0x81, 0x80 | strlen(text.text), 0, 0, 0, 0}, 6));
    stream_write(stream, slice_of(text.text, strlen(text.text)));
}

Test(web_socket, a_consumer_that_is_not_durable_keeps_its_acknowledgements_over_an_unload)
{
    static const struct stream_handler handler = {on_tap_input, .on_closed = on_tap_closed};
    static const char request[] =
        UPGRADE("consumer/persistent/public/default/t/s?subscriptionMode=NonDurable");
    struct sim *sim = sim_start();
    struct tap tap = {0};
    struct stream *stream = world_dial(&sim->world, admin_accept, sim->admin);
    stream_attach(stream, &handler, &tap);
    stream_write(stream, slice_of(request, strlen(request)));

    struct peer *chunker = sim_producer(sim, "t");
    peer_send(chunker, "aaa", .chunk = 1, .chunks = 2);
    sim_publish(sim, "t", "bbb ccc");
    peer_send(chunker, "AAA", .chunk = 2, .chunks = 2);
    sim_settle(sim);
    acknowledge(stream, &tap, "\"YWFhQUFB\""); /* aaaAAA */
    sim_settle(sim);
    expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.s.msgBacklog"), 2);

    tap.bytes.count = 0;
    sim_put(sim, TOPIC("t/unload"), NULL);
    sim_advance(sim, SECONDS(1));
    acknowledge(stream, &tap, "\"YmJi\"");
    acknowledge(stream, &tap, "\"Y2Nj\"");
    sim_settle(sim);
    expect_int(sim_number(sim, TOPIC("t/stats"), "subscriptions.s.msgBacklog"), 0);
    stream_close(stream);
    sim_settle(sim);
    vec_free(&tap.bytes);
    sim_stop(sim);
}

Test(session, the_test_controls_take_a_super_user_even_without_authorization)
{
    struct sim *sim = sim_start_with_cast();
    sim->broker->live_settings.current.access.authorization = false;
    for (const struct character *who = cast; who < cast + LENGTH(cast); who++) {
        bool super_user = character_has(who, FOR_SUPER_USER);
        expect_int(sim_admin_as(sim, who->role, "GET", "/geminga/v1/clock", NULL) == 200,
                   super_user);
        sim_admin_as(sim, who->role, "GET", "/geminga/v1/session", NULL);
        expect_int(json_is_true(json_object_get(sim->reply, "testControls")), super_user);
    }
    sim_stop(sim);
}

Test(session, it_tells_what_the_caller_may_do_with_a_topic_or_a_namespace)
{
    struct sim *sim = sim_start_with_cast();
    const char *const paths[] = {"/geminga/v1/session?topic=t",
                                 "/geminga/v1/session?namespace=public/default"};
    const char *const rights[] = {
        [FOR_PRODUCER] = "produce", [FOR_CONSUMER] = "consume", [FOR_FUNCTIONS] = "functions",
        [FOR_SOURCES] = "sources",  [FOR_SINKS] = "sinks",      [FOR_PACKAGES] = "packages",
        [FOR_ADMIN] = "administer",
    };
    for (const struct character *who = cast + 1; who < cast + LENGTH(cast); who++)
        for (size_t i = 0; i < LENGTH(paths); i++) {
            expect_int(sim_admin_as(sim, who->role, "GET", paths[i], NULL), 200);
            const json_t *may = json_object_get(sim->reply, "may");
            for (size_t right = FOR_PRODUCER; right < LENGTH(rights); right++)
                expect_int(json_is_true(json_object_get(may, rights[right])),
                           character_has(who, right));
        }
    expect_int(sim_admin_as(sim, "root", "GET", "/geminga/v1/session?namespace=x", NULL), 400);
    sim_stop(sim);
}

Test(session, a_search_for_topics_finds_only_those_that_the_caller_may_use)
{
    struct sim *sim = sim_start_with_cast();
    for (const struct character *who = cast + 1; who < cast + LENGTH(cast); who++) {
        expect_int(sim_admin_as(sim, who->role, "GET", "/geminga/v1/topics?name=default/T", NULL),
                   200);
        expect_int(json_array_size(sim->reply), character_has(who, FOR_CLIENT));
    }
    sim_stop(sim);
}

Test(web, the_check_of_client_versions_hides_partitions_from_old_ones)
{
    struct sim *sim = sim_start("clientLibraryVersionCheckEnabled=true");
    sim_put(sim, TOPIC("p/partitions"), "2");
    const char *const agents[] = {"Pulsar-CPP-v1.21", "Pulsar-CPP-v3.1", "curl/8",
                                  "Pulsar-CPP-v1.20", ""};
    for (size_t i = 0; i < LENGTH(agents); i++) {
        SCRATCH_TEXT(request) = text_format(
            "GET " TOPIC("p/partitions") " HTTP/1.1\r\nHost: localhost\r\nUser-Agent: %s\r\n\r\n",
            agents[i]);
        expect_contains(sim_http(sim, request), i < 3 ? "HTTP/1.1 200" : "HTTP/1.1 405");
    }
    sim_stop(sim);
}
