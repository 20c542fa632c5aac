#include "cli/perf/payloads.h"

#include "base/file.h"
#include "cli/perf/stamp.h"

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
    payloads->proven = options->load.verify;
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
    vec_free(&payloads->letters.text);
}

size_t payloads_choose(struct payloads *payloads)
{
    size_t count = payloads->choices.count;
    payloads->chosen = &payloads->choices.items[count > 1 ? random() % count : 0];
    return payloads->chosen->size;
}

void payloads_write(struct payloads *payloads, uint64_t origin, int64_t number, int64_t wall_us,
                    uint8_t *out)
{
    if (payloads->proven) {
        proof_write(&payloads->letters, origin, number, wall_us, out, payloads->chosen->size);
        return;
    }
    memcpy(out, payloads->chosen->data, payloads->chosen->size);
    if (payloads->stamped)
        stamp_write(out, wall_us);
}
