#include "base/json_writer.h"

#include "base/base64.h"
#include "base/json_scan.h"
#include "base/text.h"

#include <math.h>

#define REPLACEMENT_CHARACTER 0xfffd

static void put(struct json_writer *out, const void *bytes, size_t size)
{
    if (size > 0)
        vec_append(&out->text, bytes, size);
}

void json_write_end(struct json_writer *out, const char *text)
{
    put(out, text, strlen(text));
}

void json_write_bare(struct json_writer *out, const char *text)
{
    if (out->text.count > 0 && !strchr("[{:\n", *vec_last(&out->text)))
        put(out, ",", 1);
    json_write_end(out, text);
}

static void put_escape(struct json_writer *out, uint32_t point)
{
    static const char *const shorts[] = {
        ['\t'] = "\\t", ['\n'] = "\\n", ['\r'] = "\\r", ['"'] = "\\\"", ['\\'] = "\\\\"};
    const char *known = point < LENGTH(shorts) ? shorts[point] : NULL;
    json_write_end(out, known ?: text_short("\\u%04" PRIx32, point).text);
}

/* Writes the inside of a string. If that is JSON already, its quotes and backslashes stay. */
static void put_characters(struct json_writer *out, struct slice bytes, bool is_json)
{
    size_t plain = 0;
    for (size_t at = 0, size; at < bytes.size; at += size) {
        uint32_t point = bytes.data[at];
        size = point < 0x80 ? 1 : utf8_take(bytes.data + at, bytes.size - at, &point);
        if (size > 0 && !character_is_active(point) && (is_json || (point != '"' && point != '\\')))
            continue;
        put(out, bytes.data + plain, at - plain);
        put_escape(out, size > 0 ? point : REPLACEMENT_CHARACTER);
        size = size ?: 1;
        plain = at + size;
    }
    put(out, bytes.data + plain, bytes.size - plain);
}

void json_write_string(struct json_writer *out, struct slice bytes)
{
    json_write_bare(out, "\"");
    put_characters(out, bytes, false);
    put(out, "\"", 1);
}

void json_write_name(struct json_writer *out, struct slice name)
{
    json_write_string(out, name);
    put(out, ":", 1);
}

void json_write_base64(struct json_writer *out, struct slice bytes)
{
    SCRATCH_ARENA(arena);
    json_write_bare(out, "\"");
    json_write_end(out, base64_encode(bytes, &arena));
    put(out, "\"", 1);
}

void json_write_latin1(struct json_writer *out, struct slice bytes)
{
    json_write_bare(out, "\"");
    for (size_t i = 0; i < bytes.size; i++) {
        uint8_t byte = bytes.data[i], pair[] = {0xc0 | byte >> 6, 0x80 | (byte & 0x3f)};
        put_characters(out, byte < 0x80 ? slice_of(&byte, 1) : slice_of(pair, 2), false);
    }
    put(out, "\"", 1);
}

void json_write_int(struct json_writer *out, int64_t number)
{
    json_write_bare(out, text_short("%" PRId64, number).text);
}

void json_write_unsigned(struct json_writer *out, uint64_t number)
{
    json_write_bare(out, text_short("%" PRIu64, number).text);
}

void json_write_real(struct json_writer *out, double real, bool single)
{
    json_write_bare(out, isfinite(real) ? text_of_real(real, single).text
                         : isnan(real)  ? "\"NaN\""
                         : real > 0     ? "\"Infinity\""
                                        : "\"-Infinity\"");
}

bool json_real_from_name(const char *name, double *real)
{
    static const double reals[] = {NAN, INFINITY, -INFINITY};
    int choice =
        name ? text_choice(name, (const char *const[]){"NaN", "Infinity", "-Infinity", NULL}) : -1;
    if (choice >= 0)
        *real = reals[choice];
    return choice >= 0;
}

void json_write_json(struct json_writer *out, struct slice json)
{
    json_write_bare(out, "");
    for (size_t size; json.size > 0; json = slice_from(json, size)) {
        size = (json.data[0] == '"' ? json_scan_string_size(json) : 0) ?: 1;
        if (json.data[0] > ' ')
            put_characters(out, slice_part(json, 0, size), true);
    }
}

void json_write_text_at(struct json_writer *out, const char *name, const char *text)
{
    if (text)
        json_write_string(json_write_at(out, name), slice_of_text(text));
}

void json_write_int_at(struct json_writer *out, const char *name, int64_t number)
{
    json_write_int(json_write_at(out, name), number);
}
