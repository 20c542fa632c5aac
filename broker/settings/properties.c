#include "broker/settings/properties.h"

#include "base/arena.h"
#include "base/file.h"
#include "base/json.h"
#include "base/text.h"

#define BLANKS " \t\f"
#define SEPARATORS "=:" BLANKS
#define UTF8_BOM "\xef\xbb\xbf"
#define CODE_UNIT_SIZE (sizeof("\\u0000") - 1)

/* Ends the key at `key_end`, and returns the value that follows it. */
static char *cut_value(char *key_end)
{
    char *separator = key_end + strspn(key_end, BLANKS);
    char *value = separator + (*separator == '=' || *separator == ':');
    *key_end = '\0';
    return value;
}

enum err properties_split(const char *text, property_fn *take, void *owner, struct error *error)
{
    SCRATCH_ARENA(arena);
    char *key = text_trim(arena_copy(&arena, text)), *key_end = key + strcspn(key, SEPARATORS);
    if (!*key_end)
        return error_set(error, ERR_INVALID, "'%.100s' is not of the form key=value", key);
    return take(owner, key, text_trim(cut_value(key_end)), error);
}

/* A run of \uXXXX is UTF-16, exactly as in JSON. It never grows as it is decoded. */
static enum err decode_code_units(char **from, char **to, struct error *error)
{
    size_t size = 0;
    while (text_after(*from + size, "\\u"))
        size += strnlen(*from + size, CODE_UNIT_SIZE);
    SCRATCH_TEXT(literal) = text_format("\"%.*s\"", (int)size, *from);
    json_auto_t *decoded = json_loads(literal, JSON_DECODE_ANY, NULL);
    if (!decoded)
        return error_set(
            error, ERR_INVALID,
            "\\u must start a character's four hex digits. Write \\\\ for a backslash");
    *from += size;
    *to = mempcpy(*to, json_string_value(decoded), json_string_length(decoded));
    return OK;
}

static enum err unescape(char *text, struct error *error)
{
    static const char letters[] = "tnrf", controls[] = "\t\n\r\f";
    char *end = text;
    while (*text) {
        if (text_after(text, "\\u")) {
            TRY(decode_code_units(&text, &end, error));
            continue;
        }
        bool escaped = *text == '\\' && text[1];
        text += escaped;
        const char *letter = escaped ? strchr(letters, *text) : NULL;
        *end++ = *(letter ? &controls[letter - letters] : text);
        text++;
    }
    *end = '\0';
    return OK;
}

static enum err take_property(char *key, property_fn *take, void *owner, struct error *error)
{
    char *key_end = key;
    while (!strchr(SEPARATORS, *key_end))
        key_end += *key_end == '\\' && key_end[1] ? 2 : 1;
    char *value = cut_value(key_end);
    TRY(unescape(key, error));
    TRY(unescape(value, error));
    return take(owner, key, text_trim(value), error);
}

static char *after_line_end(char *end)
{
    return end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
}

/* Cuts one line off `*rest`, joined with the next wherever it ends in a backslash. */
static char *take_line(char **rest, int *line_number)
{
    /* Files that were joined have a BOM in the middle. */
    char *at = *rest + (text_after(*rest, UTF8_BOM) ? strlen(UTF8_BOM) : 0);
    at += strspn(at, BLANKS);
    char *line = at, *end = at;
    if (*at == '#' || *at == '!')
        at += strcspn(at, "\r\n");
    while (*at && *at != '\r' && *at != '\n') {
        if (*at == '\\' && strchr("\r\n", at[1])) {
            at = after_line_end(at + 1);
            at += strspn(at, BLANKS);
            ++*line_number;
            continue;
        }
        if (*at == '\\')
            *end++ = *at++;
        *end++ = *at++;
    }
    *rest = after_line_end(at);
    *end = '\0';
    ++*line_number;
    return line;
}

enum err properties_read(const char *path, property_fn *take, void *owner, struct error *error)
{
    char *content;
    size_t size;
    TRY(file_read(path, &content, &size, error));
    enum err err = OK;
    if (strlen(content) != size)
        err = error_set(error, ERR_INVALID, "%s is not UTF-8 text. Is it saved as UTF-16?", path);

    char *rest = content;
    for (int next_line = 1; *rest && !err;) {
        int line_number = next_line;
        char *line = take_line(&rest, &next_line);
        if (*line && take_property(line, take, owner, error) != OK)
            err = error_prefix(error, "%s, line %d", path, line_number);
    }
    free(content);
    return err;
}
