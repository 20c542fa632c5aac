/* Reading settings. A conf file is a Java properties file, as Pulsar's is. */
#include "broker/config/settings.h"

#include "base/file.h"
#include "base/text.h"

#define BLANKS " \t\f"
#define UTF8_BOM "\xef\xbb\xbf"

void settings_init(struct settings *settings)
{
    *settings = (struct settings){0};
    options_init(setting_table, settings);
}

void settings_free(struct settings *settings)
{
    options_free(setting_table, settings);
    texts_free(&settings->ignored);
}

static bool is_key(const char *text)
{
    return *text && text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                      "0123456789_.-")] == '\0';
}

static enum err assign(struct settings *settings, char *line, struct error *error)
{
    const char *key = text_trim(line);
    char *key_end = (char *)key + strcspn(key, "=:" BLANKS);
    if (!*key_end)
        return error_set(error, ERR_INVALID, "'%.100s' is not of the form key=value", key);
    char *separator = key_end + strspn(key_end, BLANKS);
    const char *value = text_trim(separator + (*separator == '=' || *separator == ':'));
    *key_end = '\0';
    if (!is_key(key))
        return error_set(error, ERR_INVALID, "'%.100s' is not the name of a setting", key);

    const struct option *setting = option_find(setting_table, key);
    if (setting)
        return option_set(setting, settings, *value ? value : setting->initial, error);
    /* Pulsar has hundreds of keys that mean nothing here, so only a near miss is a mistake,
     * and not the one that is a key of Pulsar's itself. */
    const struct option *meant = option_suggest(setting_table, key);
    if (meant && !text_equal(key, "bindAddresses"))
        return error_set(error, ERR_INVALID, "There is no setting %s. Did you mean %s?", key,
                         meant->name);
    vec_push(&settings->ignored.list, text_copy(key));
    return OK;
}

enum err settings_assign(struct settings *settings, const char *assignment, struct error *error)
{
    char *copy = text_copy(assignment);
    enum err err = assign(settings, copy, error);
    free(copy);
    return err;
}

static char *after_line_end(char *end)
{
    return end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0');
}

/* Cuts one line off `*rest`, joined with the next wherever it ends in a backslash. */
static char *take_line(char **rest, int *line_number)
{
    char *line = *rest + strspn(*rest, BLANKS);
    bool comment = *line == '#' || *line == '!';
    char *end = line;
    for (bool continued = true; continued; ++*line_number) {
        const char *part = *rest + strspn(*rest, BLANKS);
        size_t size = strcspn(part, "\r\n");
        *rest = after_line_end((char *)part + size);
        continued = !comment && size > 0 && part[size - 1] == '\\';
        memmove(end, part, size - continued);
        end += size - continued;
    }
    *(comment ? line : end) = '\0';
    return line;
}

enum err settings_read(struct settings *settings, const char *path, struct error *error)
{
    char *content;
    size_t size;
    TRY(file_read(path, &content, &size, error));
    enum err err = OK;
    if (strlen(content) != size)
        err = error_set(error, ERR_INVALID, "%s is not UTF-8 text. Is it saved as UTF-16?", path);

    char *rest = text_after(content, UTF8_BOM) ? content + strlen(UTF8_BOM) : content;
    for (int next_line = 1; *rest && !err;) {
        int line_number = next_line;
        char *line = take_line(&rest, &next_line);
        if (*line && assign(settings, line, error) != OK)
            err = error_prefix(error, "%s, line %d", path, line_number);
    }
    free(content);
    return err;
}

void settings_print_defaults(FILE *out)
{
    fputs("# Geminga's settings, each at its default. Made by `geminga serve --print-config`.\n"
          "# Use a copy with `geminga serve --config FILE`; `--set key=value` overrides it.\n",
          out);
    for (const struct option *setting = setting_table; setting->name; setting++) {
        fprintf(out, "\n# %s.\n", setting->summary);
        if (setting->choices && setting->choices[1]) {
            char *choices = text_of_choices(setting->choices);
            fprintf(out, "# One of %s.\n", choices);
            free(choices);
        }
        if (setting->dynamic)
            fputs("# It can be changed while the broker runs.\n", out);
        fprintf(out, "%s=%s\n", setting->name, setting->initial);
    }
}
