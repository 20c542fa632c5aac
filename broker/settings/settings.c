#include "broker/settings/settings.h"

#include "broker/settings/pulsar_keys.h"
#include "broker/settings/safeguards.h"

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

static char **find_ignored(const struct settings *settings, const char *key)
{
    vec_each(ignored, &settings->ignored.list)
        if (text_equal(*ignored, key))
            return ignored;
    return NULL;
}

bool settings_ignore(const struct settings *settings, const char *key)
{
    return find_ignored(settings, key) != NULL;
}

bool setting_is_at_default(const struct option *setting, const struct settings *settings)
{
    SCRATCH_TEXT(value) = option_format(setting, settings);
    return text_equal(value, setting->initial);
}

static void note_ignored(struct settings *settings, const char *key, bool changed)
{
    char **noted = find_ignored(settings, key);
    if (changed && !noted)
        vec_push(&settings->ignored.list, text_copy(key));
    if (!changed && noted) {
        free(*noted);
        *noted = settings->ignored.list.items[--settings->ignored.list.count];
    }
}

enum err settings_set(struct settings *settings, const char *key, const char *value,
                      struct error *error)
{
    if (!*key || key[strspn(key, ALPHANUMERIC "_.-")])
        return error_set(error, ERR_INVALID, "'%.100s' is not the name of a setting", key);
    const struct option *setting = option_find(setting_table, key);
    TRY(safeguards_check_value(setting, key, value, error));
    if (!setting) {
        if (!is_pulsar_key(key))
            TRY(safeguards_check_unknown(key, value, error));
        note_ignored(settings, key, !is_pulsar_default(key, value));
        return OK;
    }
    if (*value)
        return option_set(setting, settings, value, error);
    /* Pulsar's files have an empty line for an alias below that of the key. */
    if (!text_equal(key, setting->name))
        return OK;
    return option_set(setting, settings, setting->blank ?: setting->initial, error);
}

void settings_print_defaults(FILE *out)
{
    fputs("# Geminga's settings, each at its default. Made by `geminga serve --print-config`.\n"
          "# Use a copy with `geminga serve --config FILE`; `--set key=value` overrides it.\n",
          out);
    for (const struct option *setting = setting_table; setting->name; setting++) {
        fprintf(out, "\n# %s.\n", setting->summary);
        if (setting->choices && setting->choices[1]) {
            SCRATCH_TEXT(choices) = text_of_choices(setting->choices);
            fprintf(out, "# One of %s.\n", choices);
        }
        if (setting->dynamic)
            fputs("# It can be changed while the broker runs.\n", out);
        fprintf(out, "%s=%s\n", setting->name, setting->initial);
    }
}
