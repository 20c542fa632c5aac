#include "broker/config/properties.h"

#include "base/file.h"
#include "base/text.h"

#define BLANKS " \t\f"
#define UTF8_BOM "\xef\xbb\xbf"

static enum err split(char *line, property_fn *take, void *owner, struct error *error)
{
    char *key = text_trim(line);
    char *key_end = key + strcspn(key, "=:" BLANKS);
    if (!*key_end)
        return error_set(error, ERR_INVALID, "'%.100s' is not of the form key=value", key);
    char *separator = key_end + strspn(key_end, BLANKS);
    const char *value = text_trim(separator + (*separator == '=' || *separator == ':'));
    *key_end = '\0';
    return take(owner, key, value, error);
}

enum err properties_split(const char *text, property_fn *take, void *owner, struct error *error)
{
    char *copy = text_copy(text);
    enum err err = split(copy, take, owner, error);
    free(copy);
    return err;
}

static char *after_line_end(char *end)
{
    return end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
}

/* Cuts one line off `*rest`, joined with the next wherever it ends in a backslash. The escapes that
 * Java writes for punctuation are undone. */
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
        } else {
            at += *at == '\\' && strchr("\\:=#! ", at[1]);
            *end++ = *at++;
        }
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
        if (*line && split(line, take, owner, error) != OK)
            err = error_prefix(error, "%s, line %d", path, line_number);
    }
    free(content);
    return err;
}
