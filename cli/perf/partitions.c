/* The requests go out pipelined on one connection, and only their status lines are read. */
#include "cli/perf/partitions.h"

#include <ctype.h>

#define STATUS_LINE "HTTP/1.1 "

struct creation {
    struct run *run;
    size_t answered;
};

static size_t on_input(void *owner, struct slice input)
{
    struct creation *creation = owner;
    struct run *run = creation->run;
    const uint8_t *line = memmem(input.data, input.size, STATUS_LINE, strlen(STATUS_LINE));
    size_t used = line ? line - input.data + strlen(STATUS_LINE) + 3 : SIZE_MAX;
    if (used > input.size)
        return 0;
    struct short_text status = text_short("%.3s", line + strlen(STATUS_LINE));
    /* A topic that exists already will do, if its lookup finds as many partitions. */
    if (!text_equal(status.text, "204") && !text_equal(status.text, "409"))
        run_fail(run, "Cannot create the partitions of %s: HTTP %s",
                 run->topics.list.items[min(creation->answered, run->topics.list.count - 1)],
                 status.text);
    run->opening -= ++creation->answered == run->topics.list.count;
    return used + on_input(owner, slice_from(input, used));
}

static void on_closed(void *owner)
{
    struct creation *creation = owner;
    if (creation->answered < creation->run->topics.list.count)
        run_fail(creation->run,
                 "Cannot create partitions: the admin API at --admin-url did not answer");
    free(creation);
}

static void write_text(struct stream *stream, const char *text)
{
    stream_write(stream, slice_of(text, strlen(text)));
}

static void write_path(struct stream *stream, const char *topic)
{
    const char *rest = strstr(topic, "://") + 2;
    stream_write(stream, slice_of(topic, rest - 2 - topic));
    for (const unsigned char *at = (const unsigned char *)rest; *at; at++)
        write_text(
            stream,
            (isalnum(*at) || *at == '/' ? text_short("%c", *at) : text_short("%%%02X", *at)).text);
}

enum err partitions_create(struct run *run, const char *admin_url, int64_t count,
                           struct error *error)
{
    static const struct stream_handler handler = {.on_input = on_input, .on_closed = on_closed};
    struct short_text host;
    struct stream *stream;
    TRY(dial(&run->dialler, run->loop, SERVICE_ADMIN, admin_url, &host, &stream, error));
    struct creation *creation = NEW(struct creation);
    creation->run = run;
    stream_attach(stream, &handler, creation);
    run->opening++;
    run->partitions_each = count;

    struct short_text body = text_short("%" PRId64, count);
    char *login = dialler_http_header(&run->dialler);
    char *rest =
        text_format("/partitions HTTP/1.1\r\nHost: %s\r\n%sContent-Type: application/json\r\n"
                    "Content-Length: %zu\r\n\r\n%s",
                    host.text, login, strlen(body.text), body.text);
    vec_each(topic, &run->topics.list) {
        write_text(stream, "PUT /admin/v2/");
        write_path(stream, *topic);
        write_text(stream, rest);
    }
    free(rest);
    free(login);
    return OK;
}
