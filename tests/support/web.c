#include "tests/support/web.h"

static size_t on_input(void *owner, struct slice input)
{
    struct web *web = owner;
    vec_append(&web->input, input.data, input.size);
    vec_push(&web->input, '\0');
    web->input.count--;
    return input.size;
}

static void on_closed(void *owner)
{
    ((struct web *)owner)->stream = NULL;
}

void web_attach(void *web, struct stream *stream)
{
    static const struct stream_handler handler = {.on_input = on_input, .on_closed = on_closed};
    ((struct web *)web)->stream = stream;
    stream_attach(stream, &handler, web);
}

struct web *web_connect(struct sim *sim)
{
    struct web *web = NEW(struct web);
    web->sim = sim;
    web_attach(web, world_dial(&sim->world, admin_accept, sim->admin));
    return web;
}

void web_free(struct web *web)
{
    if (web->stream) {
        stream_close(web->stream);
        sim_settle(web->sim);
    }
    vec_free(&web->input);
    free(web);
}

void web_send(struct web *web, const char *format, ...)
{
    SCRATCH_TEXT(text) = FORMATTED(format);
    stream_write(web->stream, slice_of_text(text));
    sim_settle(web->sim);
}

/* It has NULs, and many starts of the form's delimiter. */
static uint8_t pattern_at(int64_t place)
{
    static const char near_miss[] = "\r\n--cu";
    return place % 61 < (int64_t)sizeof(near_miss) ? near_miss[place % 61] : (uint8_t)(place / 61);
}

void web_send_pattern(struct web *web, int64_t from, int64_t to)
{
    while (from < to) {
        int64_t size = min(to - from, 64 * KIB);
        uint8_t *bytes = stream_reserve(web->stream, size);
        for (int64_t i = 0; i < size; i++)
            bytes[i] = pattern_at(from++);
    }
    sim_settle(web->sim);
}

const char *web_text(const struct web *web)
{
    return web->input.items ?: "";
}

int web_status(const struct web *web)
{
    return web->input.count > 0 ? (int)strtol(web_text(web) + strlen("HTTP/1.1 "), NULL, 10) : 0;
}

void expect_pattern(const struct web *web, int64_t size)
{
    char *at = strstr(web_text(web), "\r\n\r\n") + 4;
    const char *end = web->input.items + web->input.count;
    bool chunked = memmem(web_text(web), at - web_text(web), "chunked", strlen("chunked"));
    int64_t place = 0, left;
    do {
        cr_assert(at < end || !chunked, "The body breaks off after %" PRId64 " bytes", place);
        left = chunked ? strtol(at, &at, 16) : end - at;
        at += chunked ? 2 : 0;
        for (int64_t i = 0; i < left; i++)
            if (at == end || (uint8_t)*at++ != pattern_at(place++))
                cr_assert_fail("Byte %" PRId64 " is wrong", place);
        at += chunked ? 2 : 0;
    } while (chunked && left > 0);
    expect_int(place, size);
}

struct web *web_begin_upload(struct sim *sim, const char *path, int64_t size)
{
    struct web *web = web_connect(sim);
    web_send(web, "POST %s HTTP/1.1\r\n" FORM_TYPE "Content-Length: %zu\r\n\r\n" FORM_PART("file"),
             path, (size_t)size + strlen(FORM_PART("file") FORM_END));
    return web;
}

int sim_upload(struct sim *sim, const char *path, int64_t size)
{
    struct web *web = web_begin_upload(sim, path, size);
    web_send_pattern(web, 0, size);
    web_send(web, FORM_END);
    int status = web_status(web);
    web_free(web);
    return status;
}

void expect_package(struct sim *sim, const char *path, int64_t size)
{
    struct web *web = web_connect(sim);
    web_send(web, "GET %s HTTP/1.1\r\n\r\n", path);
    expect_int(web_status(web), 200);
    expect_pattern(web, size);
    web_free(web);
}
