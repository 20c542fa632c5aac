#include "cli/client/source.h"

#include "base/file.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <errno.h>
#include <pcre2.h>
#include <poll.h>
#include <unistd.h>

#define READ_SIZE (64 * KIB)
#define LONGEST_LINE (256 * MIB)
/* The loop cannot stop until the worker returns. */
#define LONGEST_WAIT_MS 100

static void add(struct source *source, const char *bytes, size_t size, bool encoded)
{
    struct slice kept = slice_of(arena_text(&source->arena, bytes, size), size);
    vec_push(&source->list, (struct body){kept, encoded});
    source->listed = true;
}

enum err source_add_text(struct source *source, const char *text, const char *separator,
                         struct error *error)
{
    int problem;
    PCRE2_SIZE at, size = strlen(text);
    pcre2_code *pattern =
        pcre2_compile((PCRE2_SPTR)separator, PCRE2_ZERO_TERMINATED, 0, &problem, &at, NULL);
    if (!pattern)
        return error_set(error, ERR_BAD_REQUEST, "--separator is not a regular expression: '%s'",
                         separator);
    pcre2_match_data *match = pcre2_match_data_create(1, NULL);
    const PCRE2_SIZE *found = pcre2_get_ovector_pointer(match);
    for (at = 0; pcre2_match(pattern, (PCRE2_SPTR)text, size, at, PCRE2_NOTEMPTY, match, NULL) >= 0;
         at = found[1])
        add(source, text + at, found[0] - at, false);
    if (at < size || size == 0)
        add(source, text + at, size - at, false);
    pcre2_match_data_free(match);
    pcre2_code_free(pattern);
    return OK;
}

enum err source_add_file(struct source *source, const char *path, struct error *error)
{
    char *content;
    size_t size;
    TRY(file_read(text_equal(path, "-") ? "/dev/stdin" : path, &content, &size, error));
    add(source, content, size, true);
    free(content);
    return OK;
}

static void read_input(struct job *job)
{
    struct source *source = container_of(job, struct source, job);
    if (poll(&(struct pollfd){.fd = STDIN_FILENO, .events = POLLIN}, 1, LONGEST_WAIT_MS) <= 0)
        return;
    ssize_t size = read(STDIN_FILENO, source->input.items + source->input.count, READ_SIZE);
    if (size < 0 && errno != EINTR && errno != EAGAIN)
        source->read_error = errno;
    source->input.count += max(size, 0);
    source->ended = size == 0;
}

static void on_input_read(struct job *job)
{
    container_of(job, struct source, job)->reading = false;
}

static enum err read_more(struct source *source, struct env *env, struct error *error)
{
    if (source->read_error)
        return error_set(error, ERR_SYSTEM, "Cannot read standard input: %s",
                         strerror(source->read_error));
    vec_remove(&source->input, 0, source->used);
    source->used = 0;
    source->scanned = source->input.count;
    if (source->input.count > LONGEST_LINE)
        return error_set(error, ERR_TOO_LARGE, "A line of standard input is over 256 MB");
    vec_reserve(&source->input, READ_SIZE);
    source->job = (struct job){.run = read_input, .done = on_input_read};
    source->reading = true;
    env->submit(env, LANE_WORKERS, &source->job);
    return OK;
}

enum err source_next(struct source *source, struct env *env, struct body *body, struct error *error)
{
    *body = (struct body){0};
    if (source->reading || source_has_ended(source))
        return OK;
    if (source->listed) {
        *body = source->list.items[source->given++ % source->list.count];
        return OK;
    }
    size_t from = max(source->used, source->scanned), count = source->input.count;
    const char *end = from < count ? memchr(source->input.items + from, '\n', count - from) : NULL;
    if (!end && !source->ended)
        return read_more(source, env, error);
    const char *line = source->input.items + source->used;
    size_t size = end ? (size_t)(end - line) : count - source->used;
    body->bytes = slice_of(line, size - (size > 0 && line[size - 1] == '\r'));
    if (++source->given % source->times == 0)
        source->used += size + (end != NULL);
    return OK;
}

bool source_has_ended(const struct source *source)
{
    if (source->listed)
        return source->given == source->times * (int64_t)source->list.count;
    return !source->reading && source->ended && source->used == source->input.count;
}

void source_free(struct source *source)
{
    vec_free(&source->list);
    vec_free(&source->input);
    arena_free(&source->arena);
}
