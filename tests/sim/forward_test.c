/* Forwarding to a functions worker, which the tests play by hand. */
#include "tests/support/guest.h"
#include "tests/support/web.h"

#define FUNCTION "/admin/v3/functions/public/default/f"
#define GET_FUNCTION "GET " FUNCTION " HTTP/1.1\r\n\r\n"
#define LARGE (16 * MIB)

static struct functions_worker state;
static struct web *worker; /* its end of the latest connection */
static int64_t dialled_port;

static enum err dial(struct env *env, const struct dial *dial, struct stream **stream,
                     UNUSED struct error *error)
{
    struct sim *sim = container_of(env, struct sim, world.env);
    cr_assert(!worker);
    dialled_port = dial->port;
    worker = NEW(struct web);
    worker->sim = sim;
    *stream = world_dial_other(&sim->world, &sim->world, web_attach, worker);
    return OK;
}

static struct sim *with_worker(struct sim *sim)
{
    state = (struct functions_worker){WORKER_READY, 6751, .key = {"secret"}};
    sim->broker->worker = &state;
    sim->world.env.dial = dial;
    return sim;
}

static void end_call(struct web *client)
{
    web_free(client);
    web_free(worker);
    worker = NULL;
}

Test(forward, passes_a_request_and_its_response_with_the_key_in_place_of_the_login)
{
    struct sim *sim = with_worker(sim_start_with_cast());
    struct web *client = web_connect(sim);
    web_send(client,
             "PUT " FUNCTION "?a=b HTTP/1.1\r\nAuthorization: Bearer %s\r\n" WORKER_KEY_HEADER
             ": forged\r\n" FORM_TYPE "Content-Length: 4\r\n\r\nform",
             token_of("builder").text);
    expect_text(
        web_text(worker),
        "PUT " FUNCTION "?a=b HTTP/1.1\r\nConnection: close\r\nVia: 1.1 geminga\r\n" FORM_TYPE
        "Content-Length: 4\r\nHost: 127.0.0.1:6751\r\n" WORKER_KEY_HEADER ": secret\r\n\r\nform");
    web_send(worker, "HTTP/1.1 400 Bad\r\nX-Empty:\r\ncontent-type: application/json\r\n"
                     "Content-Length: 2\r\n\r\n{}");
    expect_int(web_status(client), 400);
    expect_contains(web_text(client), "Content-Type: application/json\r\n");
    expect_contains(web_text(client), "{}");
    cr_assert(!worker->stream && client->stream);
    end_call(client);

    expect_int(sim_admin_as(sim, "shipper", "GET", FUNCTION, NULL), 401);
    expect_text(sim_reason(sim),
                "Role 'shipper' is not authorized to manage the functions of public/default");
    cr_assert(!worker);
    sim_stop(sim);
}

Test(forward, to_a_worker_elsewhere_passes_the_login_and_no_key)
{
    struct sim *sim = sim_start("functionWorkerWebServiceURL=http://127.0.0.1:6750");
    sim->world.env.dial = dial;
    struct web *client = web_connect(sim);
    web_send(client, "GET " FUNCTION " HTTP/1.1\r\nAuthorization: Bearer x\r\n\r\n");
    expect_int(dialled_port, 6750);
    expect_contains(web_text(worker), "Authorization: Bearer x\r\n");
    cr_assert(!strstr(web_text(worker), WORKER_KEY_HEADER));

    SCRATCH_TEXT(forwarded) = text_copy(web_text(worker));
    expect_contains(sim_http(sim, forwarded), "names a broker, and not a worker");
    web_send(worker, "HTTP/1.1 307 Go\r\nLocation: http://leader/\r\nContent-Length: 0\r\n\r\n");
    expect_contains(web_text(client), "Location: http://leader/\r\n");
    end_call(client);
    sim_stop(sim);
}

Test(forward, refuses_a_path_that_the_worker_might_read_otherwise)
{
    static const char *const names[] = {"..", "%2e%2e", "..%2Fother", "a%5Cb", "..;x"};
    struct sim *sim = with_worker(sim_start());
    for (size_t i = 0; i < LENGTH(names); i++) {
        SCRATCH_TEXT(path) = text_format("/admin/v3/sinks/public/default/%s/status", names[i]);
        expect_int(sim_admin(sim, "GET", path, NULL), 400);
    }
    cr_assert(!worker);
    sim_stop(sim);
}

Test(forward, waits_for_a_worker_that_starts_and_says_why_one_is_down)
{
    struct sim *sim = with_worker(sim_start());
    state.state = WORKER_STARTING;
    struct web *client = web_connect(sim);
    web_send(client, GET_FUNCTION);
    sim_advance(sim, SECONDS(59));
    expect_int(web_status(client), 0);
    sim_advance(sim, SECONDS(2));
    expect_contains(web_text(client), "is still starting");

    client->input.count = 0;
    web_send(client, GET_FUNCTION);
    state.state = WORKER_READY;
    sim_advance(sim, 100);
    web_send(worker, "HTTP/1.1 204 No Content\r\n\r\n");
    expect_int(web_status(client), 204);
    end_call(client);

    state = (struct functions_worker){WORKER_DOWN, .trouble = "The functions worker has ended"};
    expect_int(sim_admin(sim, "GET", FUNCTION, NULL), 503);
    expect_text(sim_reason(sim), state.trouble);
    sim_stop(sim);
}

Test(forward, a_worker_that_dies_gives_an_error_or_a_body_that_is_seen_to_be_cut)
{
    static const struct {
        const char *sent, *seen;
        bool stays_open;
    } cases[] = {
        {"", "has not answered", true},
        {"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n", "has not answered", true},
        {"imok\r\n", "does not speak HTTP", true},
        {"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nhalf", "4\r\nhalf\r\n", false},
    };
    struct sim *sim = with_worker(sim_start());
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct web *client = web_connect(sim);
        web_send(client, GET_FUNCTION);
        web_send(worker, "%s", cases[i].sent);
        if (worker->stream)
            stream_close(worker->stream);
        sim_settle(sim);
        expect_contains(web_text(client), cases[i].seen);
        expect_int(client->stream != NULL, cases[i].stays_open);
        cr_assert(!strstr(web_text(client), "\r\n0\r\n"));
        end_call(client);
    }
    sim_stop(sim);
}

Test(forward, a_worker_that_stays_silent_gives_an_error)
{
    struct sim *sim = with_worker(sim_start());
    struct web *client = web_connect(sim);
    web_send(client, GET_FUNCTION);
    sim_advance(sim, SECONDS(239));
    expect_int(web_status(client), 0);
    sim_advance(sim, SECONDS(2));
    expect_int(web_status(client), 503);
    expect_contains(web_text(client), "has not answered");
    end_call(client);
    sim_stop(sim);
}

Test(forward, a_client_that_leaves_takes_its_connection_to_the_worker_along)
{
    struct sim *sim = with_worker(sim_start());
    struct web *client = web_begin_upload(sim, FUNCTION, LARGE);
    cr_assert(worker->stream);
    stream_close(client->stream);
    sim_settle(sim);
    cr_assert(!worker->stream);
    end_call(client);
    sim_stop(sim);
}

Test(forward, large_bodies_pass_both_ways_at_the_pace_of_the_slower_end)
{
    struct sim *sim = with_worker(sim_start());
    for (int chunked = 0; chunked < 2; chunked++) {
        struct web *client = web_connect(sim);
        web_send(client,
                 chunked ? "POST " FUNCTION
                           " HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n%" PRIx64 "\r\n"
                         : "POST " FUNCTION " HTTP/1.1\r\nContent-Length: %" PRId64 "\r\n\r\n",
                 LARGE);
        stream_pause(worker->stream, PAUSE_HANDLER);
        web_send_pattern(client, 0, LARGE);
        web_send(client, "%s", chunked ? "\r\n0\r\n\r\n" : "");
        cr_assert(client->stream->queued_bytes > LARGE / 2);
        stream_resume(worker->stream, PAUSE_HANDLER);
        sim_settle(sim);
        expect_pattern(worker, LARGE);

        stream_pause(client->stream, PAUSE_HANDLER);
        web_send(worker, "HTTP/1.1 200 OK\r\nContent-Length: %" PRId64 "\r\n\r\n", LARGE);
        web_send_pattern(worker, 0, LARGE);
        cr_assert(worker->stream->queued_bytes > LARGE / 2);
        stream_resume(client->stream, PAUSE_HANDLER);
        sim_settle(sim);
        expect_pattern(client, LARGE);
        end_call(client);
    }
    sim_stop(sim);
}
