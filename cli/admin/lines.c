#include "cli/admin/lines.h"

#include <signal.h>

static atomic_bool interrupted;

static void on_interrupt(UNUSED int number)
{
    interrupted = true;
}

void lines_remark(const char *format, ...)
{
    SCRATCH_TEXT(text) = FORMATTED(format);
    text_defuse(text);
    fprintf(stderr, "%s\n", text);
}

bool lines_are_stopped(const struct lines *lines)
{
    return interrupted || (lines->most > 0 && lines->printed >= lines->most);
}

static void print_held(struct lines *lines)
{
    for (size_t at = 0, size; at < lines->held && (!lines->most || lines->printed < lines->most);
         at += size, lines->printed++) {
        const char *line = lines->pending.items + at;
        size = (const char *)memchr(line, '\n', lines->held - at) - line + 1;
        fwrite(line, 1, size, stdout);
    }
    vec_remove(&lines->pending, 0, lines->held);
    lines->held = 0;
    if (fflush(stdout) != 0)
        error_format(&lines->failure, ERR_SYSTEM, "Cannot write the output");
}

/* Takes the line that follows the held ones. */
static void take_line(struct lines *lines, size_t size)
{
    const char *line = lines->pending.items + lines->held;
    if (!text_after(line, "{\"progress\":") && !text_after(line, "{\"notice\":") &&
        !text_after(line, "{\"error\":")) {
        lines->held += size;
        return;
    }
    json_auto_t *remark = json_loadb(line, size, 0, NULL);
    json_t *progress = json_object_get(remark, "progress");
    vec_remove(&lines->pending, lines->held, size);
    if (json_text_at(remark, "notice"))
        lines_remark("%s", json_text_at(remark, "notice"));
    if (json_text_at(remark, "error"))
        error_format(&lines->failure, ERR_INVALID, "%s", json_text_at(remark, "error"));
    if (!progress)
        return;
    if (lines->on_progress)
        lines->on_progress(lines, progress);
    print_held(lines);
    json_replace(&lines->progress, json_incref(progress));
}

static bool on_part(void *context, struct slice part)
{
    struct lines *lines = context;
    for (size_t size; part.size > 0 && !lines->failure.code; part = slice_from(part, size)) {
        const uint8_t *end = memchr(part.data, '\n', part.size);
        size = end ? (size_t)(end - part.data) + 1 : part.size;
        vec_append(&lines->pending, part.data, size);
        if (end)
            take_line(lines, lines->pending.count - lines->held);
    }
    if (!lines->on_progress)
        print_held(lines);
    return !lines->failure.code && !lines_are_stopped(lines);
}

enum err lines_print(struct lines *lines)
{
    struct call *call = lines->call;
    signal(SIGINT, on_interrupt);
    lines->pending.count = lines->held = 0;
    call->rest.stream = (struct reply_stream){on_part, lines};
    call->rest.cancel = &interrupted;
    enum err err = call_send(call, call->verb->request);
    if (lines->failure.code)
        return (*call->error = lines->failure).code;
    return lines_are_stopped(lines) ? OK : err;
}

void lines_free(struct lines *lines)
{
    json_decref(lines->progress);
    vec_free(&lines->pending);
}
