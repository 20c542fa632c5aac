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
