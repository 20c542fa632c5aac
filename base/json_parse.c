#include "base/json_parse.h"

#include "base/text.h"

#include <ctype.h>

static size_t string_size(const char *text, size_t size)
{
    size_t end = 1;
    while (end < size && text[end] != '"')
        end += text[end] == '\\' ? 2 : 1;
    return min(end + 1, size);
}

/* Copies one string, one number or else one byte, and returns its size. */
static size_t copy_widened(const char *text, size_t size, FILE *out)
{
    size_t taken = *text == '"' ? string_size(text, size) : 1;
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
