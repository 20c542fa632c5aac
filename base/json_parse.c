#include "base/json_parse.h"

#include "base/json_scan.h"
#include "base/json_writer.h"
#include "base/text.h"

#include <ctype.h>
#include <math.h>

/* Copies one string, one number or else one byte, and returns its size. */
static size_t copy_widened(const char *text, size_t size, FILE *out)
{
    size_t taken = *text == '"' ? json_scan_string_size(slice_of(text, size)) ?: size : 1;
    bool integer = *text == '-' || isdigit((unsigned char)*text);
    for (bool number = integer;
         number && taken < size && text[taken] && strchr("0123456789.eE+-", text[taken]); taken++)
        integer &= isdigit((unsigned char)text[taken]) != 0;
    fwrite(text, 1, taken, out);
    int64_t value;
    if (integer && !text_to_int(text_short("%.*s", (int)min(taken, 32), text).text, &value))
        fputs(".0", out);
    return taken;
}

json_t *json_parse(const char *text, size_t size, size_t flags, json_error_t *problem)
{
    json_error_t unwanted;
    problem = problem ?: &unwanted;
    json_t *value = json_loadb(text, size, flags, problem);
    if (value || json_error_code(problem) != json_error_numeric_overflow)
        return value;
    char *widened;
    size_t widened_size;
    FILE *out = text_open(&widened, &widened_size);
    for (size_t at = 0; at < size;)
        at += copy_widened(text + at, size - at, out);
    fclose(out);
    value = json_loadb(widened, widened_size, flags, problem);
    free(widened);
    return value;
}

/* Exact JSON */

/* The tree has its members in the order of the text. */
static void note_reals(struct exact_json *json, json_t *value, struct slice text)
{
    if (json_is_real(value))
        map_put_id(&json->reals, (intptr_t)value, (void *)text.data);
    void *place = json_object_iter(value);
    size_t index = 0;
    json_scan_each(member, text) {
        note_reals(json, place ? json_object_iter_value(place) : json_array_get(value, index++),
                   member.value);
        place = json_object_iter_next(value, place);
    }
}

enum err exact_json_parse(struct slice text, struct exact_json *json, struct error *error)
{
    json_error_t problem;
    json->text = json_scan_trim(text);
    json->root = json_parse((const char *)text.data, text.size,
                            JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &problem);
    if (!json->root)
        return error_set(error, ERR_BAD_REQUEST, "it is not JSON: %s", problem.text);
    TRY(json_scan_check(text, error));
    note_reals(json, json->root, json->text);
    return OK;
}

void exact_json_free(struct exact_json *json)
{
    json_decref(json->root);
    map_clear(&json->reals, NULL);
}

const char *exact_json_digits(const struct exact_json *json, const json_t *number,
                              struct arena *arena)
{
    const uint8_t *start = json ? map_get_id(&json->reals, (intptr_t)number) : NULL;
    if (start)
        return arena_text(arena, (const char *)start,
                          json_scan_number_size(slice_from(json->text, start - json->text.data)));
    return json_is_real(number)
               ? arena_copy(arena, text_of_real(json_real_value(number), false).text)
               : arena_format(arena, "%" JSON_INTEGER_FORMAT, json_integer_value(number));
}

bool exact_json_real(const struct exact_json *json, const json_t *value, bool single, double *real)
{
    if (!json_is_number(value))
        return json_real_from_name(json_string_value(value), real);
    /* A float that is made by way of a double would be rounded twice. */
    SCRATCH_ARENA(arena);
    *real =
        single ? strtof(exact_json_digits(json, value, &arena), NULL) : json_number_value(value);
    return isfinite(*real);
}

/* Plain JSON. Each take_ function steps past what it has read, and fails on anything else. */

#define DEEPEST_PLAIN 8
#define MOST_PLAIN_DIGITS 18

struct rest {
    const char *at, *end;
};

static inline bool take_word(struct rest *rest, const char *word)
{
    size_t size = strlen(word);
    bool found = (size_t)(rest->end - rest->at) >= size && memcmp(rest->at, word, size) == 0;
    rest->at += found ? size : 0;
    return found;
}

/* Takes what follows an opening quote, and returns where the string starts. */
static const char *take_string(struct rest *rest, size_t *size)
{
    const char *start = rest->at, *at = start;
    while (at < rest->end && *at >= ' ' && *at <= '~' && *at != '"' && *at != '\\')
        at++;
    *size = at - start;
    rest->at = at;
    return take_word(rest, "\"") ? start : NULL;
}

static json_t *take_integer(struct rest *rest)
{
    bool negative = take_word(rest, "-");
    const char *start = rest->at;
    json_int_t value = 0;
    while (rest->at < rest->end && *rest->at >= '0' && *rest->at <= '9' &&
           rest->at - start < MOST_PLAIN_DIGITS)
        value = value * 10 + (*rest->at++ - '0');
    bool sound = rest->at > start && (*start != '0' || rest->at == start + 1);
    return sound ? json_integer(negative ? -value : value) : NULL;
}

static json_t *take_object(struct rest *rest, int depth);

static json_t *take_value(struct rest *rest, int depth)
{
    size_t size;
    if (take_word(rest, "\"")) {
        const char *text = take_string(rest, &size);
        return text ? json_stringn_nocheck(text, size) : NULL;
    }
    return take_word(rest, "{")       ? take_object(rest, depth + 1)
           : take_word(rest, "true")  ? json_true()
           : take_word(rest, "false") ? json_false()
                                      : take_integer(rest);
}

/* Takes what follows an opening brace. */
static json_t *take_object(struct rest *rest, int depth)
{
    json_t *object = json_object();
    for (bool first = true; !take_word(rest, "}"); first = false) {
        size_t size;
        const char *key = (first || take_word(rest, ",")) && take_word(rest, "\"")
                              ? take_string(rest, &size)
                              : NULL;
        if (!key || !take_word(rest, ":") || depth > DEEPEST_PLAIN ||
            json_object_setn_new_nocheck(object, key, size, take_value(rest, depth)) != 0) {
            json_decref(object);
            return NULL;
        }
    }
    return object;
}

json_t *json_parse_record(const char *text, size_t size)
{
    struct rest rest = {text, text + size};
    json_t *plain = take_word(&rest, "{") ? take_object(&rest, 1) : NULL;
    if (plain && rest.at == rest.end)
        return plain;
    json_decref(plain);
    return json_loadb(text, size, 0, NULL);
}
