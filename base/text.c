#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <strings.h>
#include <time.h>

struct short_text text_short(const char *format, ...)
{
    struct short_text result;
    FORMAT_INTO(result.text, format);
    return result;
}

struct short_text text_of_time(int64_t wall_ms)
{
    time_t seconds = wall_ms / 1000;
    struct tm parts;
    char date[32];
    strftime(date, sizeof(date), "%FT%T", gmtime_r(&seconds, &parts));
    return text_short("%s.%03dZ", date, (int)(wall_ms % 1000));
}

char *text_copy(const char *text)
{
    if (!text)
        return NULL;
    size_t size = strlen(text) + 1;
    return memcpy(allocate(size), text, size);
}

char *text_format(const char *format, ...)
{
    return FORMATTED(format);
}

FILE *text_open(char **text, size_t *size)
{
    FILE *out = open_memstream(text, size);
    INVARIANT(out);
    return out;
}

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t size = strlen(text);
    while (size > 0 && isspace((unsigned char)text[size - 1]))
        text[--size] = '\0';
    return text;
}

bool text_to_int(const char *text, int64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return end != text && *end == '\0' && errno == 0;
}

bool text_to_real(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    return end != text && *end == '\0' && isfinite(*value);
}

bool text_to_bool(const char *text, bool *value)
{
    int choice = text_choice(text, (const char *const[]){"false", "true", NULL});
    *value = choice == 1;
    return choice >= 0;
}

int text_choice(const char *text, const char *const *choices)
{
    for (int i = 0; choices[i]; i++)
        if (strcasecmp(text, choices[i]) == 0)
            return i;
    return -1;
}

char *text_joined(const char *const *items, size_t count, const char *last_separator)
{
    size_t size = 1 + strlen(last_separator);
    for (size_t i = 0; i < count; i++)
        size += strlen(items[i]) + 2;
    char *text = allocate_zeroed(size);
    char *end = text;
    for (size_t i = 0; i < count; i++)
        end = stpcpy(stpcpy(end, i == 0 ? "" : i + 1 < count ? ", " : last_separator), items[i]);
    return text;
}

char *text_of_choices(const char *const *choices)
{
    size_t count = 0;
    while (choices[count])
        count++;
    return text_joined(choices, count, " or ");
}

static bool within_edits(const char *a, const char *b, int edits)
{
    while (*a && tolower((unsigned char)*a) == tolower((unsigned char)*b))
        a++, b++;
    if (!*a && !*b)
        return true;
    return edits > 0 && ((*a && within_edits(a + 1, b, edits - 1)) ||
                         (*b && within_edits(a, b + 1, edits - 1)) ||
                         (*a && *b && within_edits(a + 1, b + 1, edits - 1)));
}

bool text_resembles(const char *typed, const char *meant)
{
    return within_edits(typed, meant, 2);
}

size_t utf8_take(const uint8_t *at, size_t size, uint32_t *point)
{
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    *point = at[0];
    if (at[0] < 0x80)
        return 1;
    size_t length = at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    if (at[0] < 0xc0 || at[0] > 0xf4 || length > size)
        return 0;
    *point &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        *point = *point << 6 | (at[i] & 0x3fU);
    }
    bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
    return *point >= least[length] && *point <= 0x10ffff && !surrogate ? length : 0;
}

bool bytes_are_utf8(const uint8_t *bytes, size_t size)
{
    for (size_t at = 0, length; at < size; at += length) {
        length = utf8_take(bytes + at, size - at, &(uint32_t){0});
        if (length == 0)
            return false;
    }
    return true;
}

bool text_is_utf8(const char *text)
{
    return bytes_are_utf8((const uint8_t *)text, strlen(text));
}

void text_mend_utf8(char *text)
{
    while (*text) {
        /* The NUL ends a character that is cut short. */
        size_t length = utf8_take((const uint8_t *)text, SIZE_MAX, &(uint32_t){0});
        if (length == 0)
            *text = '?';
        text += length;
    }
}

void text_defuse(char *text)
{
    text_mend_utf8(text);
    for (size_t length; *text; text += length) {
        uint32_t point;
        length = utf8_take((const uint8_t *)text, SIZE_MAX, &point);
        if (character_is_active(point) && point != '\n' && point != '\t')
            memset(text, '?', length);
    }
}

struct short_text text_of_real(double real, bool single)
{
    struct short_text text;
    int digits = single ? FLT_DIG : DBL_DIG;
    do
        text = text_short("%.*g", digits, real);
    while ((single ? strtof(text.text, NULL) : strtod(text.text, NULL)) != real &&
           ++digits <= DBL_DECIMAL_DIG);
    return strpbrk(text.text, ".e") ? text : text_short("%s.0", text.text);
}
