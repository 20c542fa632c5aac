#include "cli/perf/payloads.h"

#include "base/bytes.h"
#include "base/file.h"

static enum err load_lines(struct payloads *payloads, const struct produce_options *options,
                           struct error *error)
{
    const char *delimiter =
        text_equal(options->payload_delimiter, "\\n") ? "\n" : options->payload_delimiter;
    size_t size;
    TRY(file_read(options->payload_file, &payloads->bytes, &size, error));
    for (size_t at = 0; at < size;) {
        const char *line = payloads->bytes + at;
        const char *end = memmem(line, size - at, delimiter, strlen(delimiter));
        size_t length = end ? (size_t)(end - line) : size - at;
        vec_push(&payloads->choices, slice_of(line, length));
        payloads->largest = max(payloads->largest, length);
        at += length + strlen(delimiter);
    }
    if (size == 0)
        return error_set(error, ERR_INVALID, "--payload-file %s is empty", options->payload_file);
    return OK;
}

enum err payloads_load(struct payloads *payloads, const struct produce_options *options,
                       struct error *error)
{
    if (options->payload_file)
        return load_lines(payloads, options, error);
    payloads->largest = options->size;
    payloads->stamped = options->size >= STAMP_SIZE;
    payloads->bytes = allocate(options->size);
    for (int64_t i = 0; i < options->size; i++)
        payloads->bytes[i] = (char)('A' + random() % 26);
    vec_push(&payloads->choices, slice_of(payloads->bytes, options->size));
    return OK;
}

void payloads_free(struct payloads *payloads)
{
    free(payloads->bytes);
    vec_free(&payloads->choices);
}

struct slice payloads_next(struct payloads *payloads, int64_t wall_us)
{
    if (payloads->stamped) {
        uint8_t *at = (uint8_t *)payloads->bytes;
        bytes_put(&at, STAMP_MARK, 4);
        bytes_put(&at, wall_us, 8);
    }
    size_t count = payloads->choices.count;
    return payloads->choices.items[count > 1 ? random() % count : 0];
}
