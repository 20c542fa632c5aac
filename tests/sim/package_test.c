/* The packages API. */
#include "tests/support/folders.h"
#include "tests/support/heap.h"
#include "tests/support/web.h"

#include "storage/losses.h"

#define LARGE (3 * MIB + 5)
#define CHUNKED_POST "POST " PACKAGE("p/1") " HTTP/1.1\r\nTransfer-Encoding: chunked\r\n"

static int64_t count_ledgers(const struct sim *sim)
{
    return (int64_t)map_count(store_managed_ledgers(sim->broker->store));
}

Test(packages, of_any_size_come_back_the_same_after_a_crash_and_from_a_backup)
{
    static const int64_t sizes[] = {0, 1, 256 * KIB - 1, 256 * KIB, 256 * KIB + 1, LARGE};
    struct sim *sim = sim_start();
    for (size_t i = 0; i < LENGTH(sizes); i++) {
        struct short_text path = text_short(PACKAGE("p/%zu"), i);
        expect_int(sim_upload(sim, path.text, sizes[i]), 204);
        expect_package(sim, path.text, sizes[i]);
    }
    sim_crash_and_restart(sim);
    expect_package(sim, PACKAGE("p/5"), LARGE);

    struct world backup;
    world_init(&backup, 0);
    expect_text(folder_inspect(sim->world.folder, backup.folder), "");
    struct buffer *saved = folder_read(backup.folder, MDB);
    sim_restore(sim, saved);
    for (size_t i = 0; i < LENGTH(sizes); i++)
        expect_package(sim, text_short(PACKAGE("p/%zu"), i).text, sizes[i]);
    expect_json(sim, "/admin/v2/tenants", "[\"public\",\"pulsar\"]");
    buffer_release(saved);
    world_destroy(&backup);
    sim_stop(sim);
}

Test(packages, are_listed_described_and_deleted)
{
    struct sim *sim = sim_start();
    expect_int(sim_upload(sim, PACKAGE("b/2"), 2), 204);
    expect_int(sim_upload(sim, PACKAGE("b/1"), 1), 204);
    expect_int(sim_upload(sim, PACKAGE("bb/9"), 1), 204);
    expect_int(sim_upload(sim, "/admin/v3/packages/SINK/public/default/s/1", 1), 204);
    expect_json(sim, PACKAGE(""), "[\"b\",\"bb\"]");
    expect_json(sim, PACKAGE("b"), "[\"1\",\"2\"]");
    expect_json(sim, "/admin/v3/packages/sink/public/default", "[\"s\"]");
    expect_json(sim, "/admin/v3/packages/source/public/default", "[]");
    expect_contains(sim_http(sim, "GET /metrics HTTP/1.0\r\nHost: localhost\r\n\r\n"),
                    "geminga_package_bytes{cluster=\"standalone\"} 5\n");

    int64_t created_ms = sim_number(sim, PACKAGE("b/1/metadata"), "createTime");
    expect_int(created_ms, sim->world.env.wall_ms);
    sim_advance(sim, 5);
    sim_put(sim, PACKAGE("b/1/metadata"), "{\"contact\":\"me\",\"properties\":{\"a\":\"b\"}}");
    sim_crash_and_restart(sim);
    expect_int(sim_number(sim, PACKAGE("b/1/metadata"), "createTime"), created_ms);
    expect_int(json_int_at(sim->reply, "modificationTime"), created_ms + 5);
    expect_text(json_text_at(sim->reply, "contact"), "me");
    expect_text(json_text_at(json_object_get(sim->reply, "properties"), "a"), "b");

    expect_int(sim_upload(sim, PACKAGE("b/1"), LARGE), 409);
    expect_package(sim, PACKAGE("b/1"), 1);
    expect_int(sim_admin(sim, "DELETE", PACKAGE("b/1"), NULL), 204);
    sim_crash_and_restart(sim);
    expect_int(sim_admin(sim, "GET", PACKAGE("b/1"), NULL), 404);
    expect_text(sim_reason(sim), "Package 'function://public/default/b@1' does not exist");
    expect_int(sim_admin(sim, "DELETE", PACKAGE("b/1"), NULL), 404);
    expect_int(count_ledgers(sim), 3);
    sim_stop(sim);
}

Test(packages, one_is_replaced_only_by_a_whole_upload)
{
    struct sim *sim = sim_start();
    expect_int(sim_upload(sim, PACKAGE("p/1?replace=true"), 1), 204);
    struct web *web = web_begin_upload(sim, PACKAGE("p/1?replace=true"), LARGE);
    web_send_pattern(web, 0, MIB);
    expect_package(sim, PACKAGE("p/1"), 1);
    expect_int(count_ledgers(sim), 2);
    web_free(web);
    sim_crash_and_restart(sim);
    expect_package(sim, PACKAGE("p/1"), 1);

    expect_int(sim_upload(sim, PACKAGE("p/1?replace=true"), LARGE), 204);
    expect_package(sim, PACKAGE("p/1"), LARGE);
    sim_crash_and_restart(sim);
    expect_package(sim, PACKAGE("p/1"), LARGE);
    expect_int(count_ledgers(sim), 1);
    sim_stop(sim);
}

Test(packages, a_form_is_read_however_it_is_cut_and_ordered)
{
    static const char form[] =
        "preamble\r\n--a b \r\n"
        "content-disposition: form-data;name=metadata\r\n\r\n"
        "{\"description\":\"d\"}\r\n--a b\r\n\r\n"
        "nameless\r\n--a b\r\n"
        "Content-Type: application/java-archive\r\n"
        "Content-Disposition: form-data; filename=\"x; name=y\"; name=\"file\""
        "\r\n\r\nthe\r\n--a jar\r\n\r\n--a b--epilogue";
    struct sim *sim = sim_start();
    struct web *web = web_connect(sim);
    web_send(web, CHUNKED_POST "Content-Type: multipart/form-data; Boundary=\"a b\"\r\n\r\n");
    for (const char *at = form; *at; at++)
        web_send(web, "1\r\n%c\r\n", *at);
    web_send(web, "0\r\n\r\nGET " PACKAGE("p/1") " HTTP/1.1\r\n\r\n");
    expect_int(web_status(web), 204);
    cr_assert(text_ends_with(web_text(web), "\r\n\r\nthe\r\n--a jar\r\n"), "%s", web_text(web));
    web_free(web);
    sim_stop(sim);
}

Test(packages, a_bad_upload_is_refused_with_its_reason_and_leaves_nothing)
{
    static const struct {
        const char *path, *type, *body;
        int status;
        const char *reason;
    } cases[] = {
        {PACKAGE("p/1"), "", "jar", 400, "multipart/form-data"},
        {PACKAGE("p/1"), FORM_TYPE, FORM_PART("file") "jar", 400, "before its last boundary"},
        {PACKAGE("p/1"), FORM_TYPE, FORM_PART("file") "jar\r\n--cut--", 400, "named metadata"},
        {PACKAGE("p/1"), FORM_TYPE, FORM_PART("data") "jar" FORM_END, 400, "named file"},
        {PACKAGE("p/1"), FORM_TYPE, FORM_PART("file") "\r\n" FORM_PART("file") FORM_END, 400,
         "two"},
        {PACKAGE("p/1"), FORM_TYPE, FORM_PART("file") "\r\n" FORM_PART("metadata") "[]\r\n--cut--",
         400, "JSON object"},
        {PACKAGE("p@q/1"), FORM_TYPE, FORM_PART("file") FORM_END, 412, "Invalid package name"},
        {"/admin/v3/packages/jar/public/default/p/1", FORM_TYPE, "", 412, "function, source or"},
    };
    struct sim *sim = sim_start();
    for (size_t i = 0; i < LENGTH(cases); i++) {
        struct web *web = web_connect(sim);
        web_send(web, "POST %s HTTP/1.1\r\n%sContent-Length: %zu\r\n\r\n%s", cases[i].path,
                 cases[i].type, strlen(cases[i].body), cases[i].body);
        expect_int(web_status(web), cases[i].status);
        expect_contains(web_text(web), cases[i].reason);
        web_free(web);
    }
    expect_int(count_ledgers(sim), 0);
    sim_stop(sim);
}

Test(packages, an_oversized_upload_is_refused_before_its_body_or_at_the_limit)
{
    struct sim *sim = sim_start();
    struct web *web = web_begin_upload(sim, PACKAGE("p/1"), 2 * GIB);
    expect_int(web_status(web), 413);
    web_free(web);
    sim_stop(sim);

    sim = sim_start("httpMaxRequestSize=2000000");
    web = web_begin_upload(sim, PACKAGE("p/1"), LARGE);
    expect_int(web_status(web), 413);
    web_send_pattern(web, 0, LARGE);
    web_send(web, FORM_END "GET /admin/v2/clusters HTTP/1.1\r\n\r\n");
    expect_contains(web_text(web), "standalone");
    web_free(web);

    web = web_connect(sim);
    web_send(web, CHUNKED_POST FORM_TYPE "\r\nfffffff\r\n" FORM_PART("file"));
    web_send_pattern(web, 0, LARGE);
    expect_int(web_status(web), 413);
    expect_contains(web_text(web), "2000000 bytes");
    expect_int(count_ledgers(sim), 0);
    web_free(web);
    sim_stop(sim);
}

Test(packages, a_refused_body_is_passed_over_unless_it_waits_to_be_invited)
{
    struct sim *sim = sim_start();
    expect_int(sim_upload(sim, PACKAGE("p/1"), 1), 204);
    struct web *web = web_begin_upload(sim, PACKAGE("p/1"), LARGE);
    expect_int(web_status(web), 409);
    web_send_pattern(web, 0, LARGE);
    web_send(web, FORM_END "GET " PACKAGE("p") " HTTP/1.1\r\n\r\n");
    cr_assert(text_ends_with(web_text(web), "[\"1\"]"));
    web_free(web);

    expect_contains(sim_http(sim, CHUNKED_POST FORM_TYPE "Expect: 100-continue\r\n\r\n"), " 409 ");
    cr_assert(!strstr(sim->http_input.items, "Continue"));
    expect_contains(sim->http_input.items, "Connection: close");
    expect_int(sim_admin(sim, "DELETE", PACKAGE("p/1"), NULL), 204);
    expect_text(sim_http(sim, CHUNKED_POST FORM_TYPE "Expect: 100-continue\r\n\r\n"),
                "HTTP/1.1 100 Continue\r\n\r\n");
    sim_stop(sim);
}

static void hang_up(struct sim *sim)
{
    streams_close_all(&sim->world.clients);
    sim_settle(sim);
}

Test(packages, an_upload_that_breaks_off_leaves_nothing)
{
    void (*const mishaps[])(struct sim *) = {hang_up, sim_restart, sim_crash_and_restart};
    struct sim *sim = sim_start();
    for (size_t i = 0; i < LENGTH(mishaps); i++) {
        struct web *web = web_begin_upload(sim, PACKAGE("p/1"), LARGE);
        web_send_pattern(web, 0, MIB);
        expect_int(count_ledgers(sim), 1);
        expect_json(sim, PACKAGE("p"), "[]");
        mishaps[i](sim);
        expect_int(count_ledgers(sim), 0);
        web_free(web);
    }
    expect_int(sim_upload(sim, PACKAGE("p/1"), LARGE), 204);
    expect_text(folder_inspect(sim->world.folder, NULL), "");
    sim_stop(sim);
}

Test(packages, of_two_uploads_under_one_name_the_first_to_end_stays)
{
    struct sim *sim = sim_start();
    struct web *slow = web_begin_upload(sim, PACKAGE("p/1"), LARGE);
    expect_int(sim_upload(sim, PACKAGE("p/1"), 7), 204);
    web_send_pattern(slow, 0, LARGE);
    web_send(slow, FORM_END);
    expect_int(web_status(slow), 409);
    web_free(slow);
    sim_crash_and_restart(sim);
    expect_package(sim, PACKAGE("p/1"), 7);
    expect_int(count_ledgers(sim), 1);
    sim_stop(sim);
}

Test(packages, an_upload_is_answered_once_it_is_durable)
{
    struct sim *sim = sim_start();
    struct web *web = web_begin_upload(sim, PACKAGE("p/1"), 9);
    sim_hold(sim, LANE_WRITER);
    web_send_pattern(web, 0, 9);
    web_send(web, FORM_END);
    expect_int(web_status(web), 0);
    sim_release(sim, LANE_WRITER);
    expect_int(web_status(web), 204);
    web_free(web);
    sim_stop(sim);
}

Test(packages, a_download_outlasts_a_deletion_and_holds_little)
{
    struct sim *sim = sim_start();
    expect_int(sim_upload(sim, PACKAGE("p/1"), 32 * MIB), 204);
    sim_restart(sim);
    int64_t before = heap_bytes();
    struct web *web = web_connect(sim);
    stream_pause(web->stream, PAUSE_HANDLER);
    web_send(web, "GET " PACKAGE("p/1") " HTTP/1.1\r\n\r\n");
    cr_assert(heap_bytes() - before < 12 * MIB, "%" PRId64, heap_bytes() - before);

    expect_int(sim_admin(sim, "DELETE", PACKAGE("p/1"), NULL), 204);
    expect_int(sim_upload(sim, PACKAGE("p/1"), 3), 204);
    expect_int(count_ledgers(sim), 2);
    stream_resume(web->stream, PAUSE_HANDLER);
    sim_settle(sim);
    expect_pattern(web, 32 * MIB);
    expect_int(count_ledgers(sim), 1);
    web_free(web);
    sim_stop(sim);
}

Test(packages, a_reset_takes_those_that_came_after_the_start)
{
    struct sim *sim = sim_start();
    expect_int(sim_upload(sim, PACKAGE("p/old"), LARGE), 204);
    sim_restart(sim);
    sim_enable_test_controls(sim);
    expect_int(sim_upload(sim, PACKAGE("p/new"), 1), 204);
    struct web *web = web_begin_upload(sim, PACKAGE("p/unfinished"), LARGE);
    sim_set(sim, "/geminga/v1/reset", NULL);
    expect_json(sim, PACKAGE("p"), "[\"old\"]");
    expect_package(sim, PACKAGE("p/old"), LARGE);
    expect_int(count_ledgers(sim), 1);
    web_free(web);
    sim_stop(sim);
}
