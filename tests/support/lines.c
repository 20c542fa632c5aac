#include "tests/support/lines.h"

#include "base/json_scan.h"

static size_t on_input(void *owner, struct slice input)
{
    struct lines *lines = owner;
    vec_append(&lines->input, input.data, input.size);
    vec_push(&lines->input, '\0');
    lines->input.count--;
    return input.size;
}

static void on_closed(void *owner)
{
    ((struct lines *)owner)->stream = NULL;
}

void lines_leave(struct lines *lines)
{
    if (!lines->stream)
        return;
    stream_close(lines->stream);
    sim_settle(lines->sim);
}

void lines_free(struct lines *lines)
{
    lines_leave(lines);
    vec_free(&lines->input);
    arena_free(&lines->arena);
}

/* With HTTP/1.0 a reply has no chunks. */
int lines_ask_with(struct lines *lines, struct sim *sim, struct asking asking)
{
    static const struct stream_handler handler = {.on_input = on_input, .on_closed = on_closed};
    SCRATCH_TEXT(request) = NULL;
    size_t size;
    FILE *out = text_open(&request, &size);
    fputs(asking.body ? "POST " : "GET ", out);
    for (const char *at = asking.path; *at; at++)
        fprintf(out, *at <= ' ' || strchr("\"\\<>", *at) ? "%%%02X" : "%c", (uint8_t)*at);
    fputs(" HTTP/1.0\r\n", out);
    if (asking.role)
        fprintf(out, "Authorization: Bearer %s\r\n", token_of(asking.role).text);
    fprintf(out, "Content-Length: %zu\r\n\r\n%s", strlen(asking.body ?: ""), asking.body ?: "");
    fclose(out);

    lines_leave(lines);
    lines->sim = sim;
    lines->input.count = lines->taken = 0;
    lines->stream = world_dial(&sim->world, admin_accept, sim->admin);
    stream_attach(lines->stream, &handler, lines);
    stream_write(lines->stream, slice_of(request, size));
    sim_settle(sim);
    return lines->input.count > 0 ? (int)strtol(strchr(lines->input.items, ' '), NULL, 10) : 0;
}

const char *lines_body(const struct lines *lines)
{
    return lines->input.count > 0 ? strstr(lines->input.items, "\r\n\r\n") + 4 : "";
}

static struct slice field_of(struct lines *lines, struct slice json, const char *name)
{
    struct slice value = json_scan_get(json, slice_of_text(name), &lines->arena);
    return json_scan_first(value) == '"' ? json_scan_string(value, &lines->arena) : value;
}

static struct slice take_line(const char **at)
{
    struct slice line = slice_of(*at, strcspn(*at, "\n"));
    struct error error;
    cr_assert(json_scan_check(line, &error) == OK, "%s in %.200s", error.message, *at);
    *at += line.size + ((*at)[line.size] == '\n');
    return line;
}

const char *lines_take(struct lines *lines, const char *field)
{
    SCRATCH_TEXT(words) = NULL;
    size_t size;
    FILE *out = text_open(&words, &size);
    const char *body = lines_body(lines), *at = body + lines->taken;
    for (const char *space = ""; *at;) {
        struct slice line = take_line(&at), value = field_of(lines, line, field);
        if (field_of(lines, line, "id").size == 0)
            continue;
        fprintf(out, "%s%.*s", space, value.data ? (int)value.size : 1,
                (const char *)value.data ?: "-");
        space = " ";
    }
    fclose(out);
    lines->taken = at - body;
    return arena_copy(&lines->arena, words);
}

const char *lines_progress(struct lines *lines, const char *field)
{
    struct slice last = {0};
    for (const char *at = lines_body(lines); *at;) {
        struct slice progress = field_of(lines, take_line(&at), "progress");
        last = progress.size > 0 ? progress : last;
    }
    struct slice value = field_of(lines, last, field);
    return value.data ? arena_text(&lines->arena, (const char *)value.data, value.size) : NULL;
}

int64_t lines_count(struct lines *lines, const char *field)
{
    const char *text = lines_progress(lines, field);
    cr_assert(text, "No %s in %s", field, lines_body(lines));
    return strtoll(text, NULL, 10);
}
