/* Writing JSON as text, so that a number may have any digits. The writer puts in the commas.
 *
 * What it writes is safe to print: it escapes every character that a terminal would act on, or that
 * changes the direction of text. */
#pragma once

#include "base/buffer.h"
#include "base/vec.h"

/* Zeroed memory is an empty writer. */
struct json_writer {
    VEC(char) text;
};

static inline void json_writer_free(struct json_writer *out)
{
    vec_free(&out->text);
}

/* Declares a writer that is freed when its block is left. */
#define SCRATCH_WRITER(name) \
    struct json_writer name __attribute__((cleanup(json_writer_free))) = {0}

/* Returns what has been written, until the next write. */
static inline struct slice json_written(const struct json_writer *out)
{
    return slice_of(out->text.items ?: "", out->text.count);
}

/* Writes an opening bracket, or a value that needs no escapes, such as a number. */
void json_write_bare(struct json_writer *out, const char *text);

/* Writes what takes no comma before it: closing brackets, or the end of a line. */
void json_write_end(struct json_writer *out, const char *text);

/* A byte that is not part of UTF-8 is written as U+FFFD. */
void json_write_string(struct json_writer *out, struct slice bytes);
void json_write_name(struct json_writer *out, struct slice name);
void json_write_base64(struct json_writer *out, struct slice bytes);

/* Writes each byte as the character of its number, as Avro's JSON does. */
void json_write_latin1(struct json_writer *out, struct slice bytes);

void json_write_int(struct json_writer *out, int64_t number);
void json_write_unsigned(struct json_writer *out, uint64_t number);

/* Writes a double or a `single` float. What JSON lacks is "NaN", "Infinity" or "-Infinity". */
void json_write_real(struct json_writer *out, double real, bool single);

/* Reads those three strings back. */
bool json_real_from_name(const char *name, double *real);

/* Writes a text that is JSON, or members of an object, without its white space. */
void json_write_json(struct json_writer *out, struct slice json);

/* Each of these writes a member of an object. A NULL `text` leaves it out. */
void json_write_text_at(struct json_writer *out, const char *name, const char *text);
void json_write_int_at(struct json_writer *out, const char *name, int64_t number);

/* Writes a member's name, and returns the writer for its value. */
static inline struct json_writer *json_write_at(struct json_writer *out, const char *name)
{
    json_write_name(out, slice_of_text(name));
    return out;
}
