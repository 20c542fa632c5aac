#include "broker/config/settings.h"

#include "base/text.h"
#include "broker/config/pulsar_keys.h"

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

static void ignore(struct settings *settings, const char *key)
{
    vec_each(ignored, &settings->ignored.list)
        if (text_equal(*ignored, key))
            return;
    vec_push(&settings->ignored.list, text_copy(key));
}

enum err settings_set(struct settings *settings, const char *key, const char *value,
                      struct error *error)
{
    if (!is_key(key))
        return error_set(error, ERR_INVALID, "'%.100s' is not the name of a setting", key);
    const struct option *setting = option_find(setting_table, key);
    if (setting) {
        const char *blank = setting->blank ? setting->blank : setting->initial;
        return option_set(setting, settings, *value ? value : blank, error);
    }
    const struct option *meant = option_suggest(setting_table, key);
    if (meant && !is_pulsar_key(key))
        return error_set(error, ERR_INVALID, "There is no setting %s. Did you mean %s?", key,
                         meant->name);
    ignore(settings, key);
    return OK;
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
