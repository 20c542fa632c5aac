#include "broker/config/live_settings.h"

#include "base/log.h"
#include "base/text.h"
#include "broker/config/policies.h"

static bool is_dynamic(const char *name)
{
    const struct option *setting = option_find(setting_table, name);
    if (setting)
        return setting->dynamic;
    int inert = text_choice(name, inert_setting_names);
    return inert >= 0 && text_equal(inert_setting_names[inert], name);
}

const char *override_caveat(const char *name, const char *value)
{
    const struct option *setting = option_find(setting_table, name);
    bool truth;
    if (!setting)
        return "Geminga has no such setting";
    /* Pulsar stores any text for a switch, and its Go admin library's tests insist on that. */
    if (setting->type == OPTION_BOOL && !text_to_bool(value, &truth))
        return "the value is neither true nor false";
    return NULL;
}

/* A failure leaves `settings` as they were. */
static enum err apply(struct settings *settings, const char *name, const char *value,
                      struct error *error)
{
    if (!is_dynamic(name) || override_caveat(name, value))
        return OK;
    const struct option *setting = option_find(setting_table, name);
    if (setting->type != OPTION_TEXT)
        return option_set(setting, settings, value, error);
    if (setting->check)
        TRY(setting->check(name, value, error));
    memcpy((char *)settings + setting->offset, (const void *)&value, sizeof(value));
    return OK;
}

/* Another version may have stored a value that this one refuses. That must not stop the start,
 * since only a running broker can delete it. */
static void rebuild(struct live_settings *live)
{
    live->current = *live->configured;
    for (const struct option *setting = setting_table; setting->name; setting++) {
        const char *value = json_string_value(catalog_get(&live->overrides, setting->name));
        struct error error;
        if (value && apply(&live->current, setting->name, value, &error) != OK)
            log_warn("Ignoring stored dynamic configuration: %s", error.message);
    }
}

enum err live_settings_open(struct live_settings *live, const struct settings *configured,
                            struct store *store, struct error *error)
{
    live->configured = configured;
    TRY(catalog_open(&live->overrides, store, RECORD_SETTING, "Setting", error));
    rebuild(live);
    for (const struct option *setting = setting_table; setting->name; setting++) {
        const char *value = json_string_value(catalog_get(&live->overrides, setting->name));
        const char *caveat = value ? override_caveat(setting->name, value) : NULL;
        if (caveat)
            log_warn("Ignoring stored dynamic configuration: for %s, %s", setting->name, caveat);
    }
    return OK;
}

void live_settings_close(struct live_settings *live)
{
    catalog_close(&live->overrides);
}

enum err live_settings_change(struct live_settings *live, const char *name, const char *value,
                              struct error *error)
{
    if (!is_dynamic(name))
        return error_set(error, ERR_INVALID, "Can't %s non-dynamic configuration %s",
                         value ? "update" : "delete", name);
    if (!value) {
        catalog_remove(&live->overrides, name);
        rebuild(live);
        return OK;
    }
    struct settings trial = live->current;
    struct policies policies;
    if (!text_is_utf8(value))
        return error_set(error, ERR_INVALID, "The value of %s is not UTF-8", name);
    if (apply(&trial, name, value, error) != OK ||
        policies_from_settings(&trial, &policies, error) != OK)
        return error->code = ERR_INVALID;
    TRY(catalog_put(&live->overrides, name, json_string(value), error));
    rebuild(live);
    return OK;
}

json_t *dynamic_setting_names(void)
{
    json_t *names = json_array();
    for (const struct option *setting = setting_table; setting->name; setting++)
        if (setting->dynamic)
            json_array_append_new(names, json_string(setting->name));
    for (const char *const *name = inert_setting_names; *name; name++)
        if (!option_find(setting_table, *name))
            json_array_append_new(names, json_string(*name));
    return json_sorted(names);
}

json_t *live_settings_to_json(const struct live_settings *live)
{
    json_t *values = json_object();
    for (const struct option *setting = setting_table; setting->name; setting++) {
        char *text = setting->secret ? NULL : option_format(setting, &live->current);
        json_put(values, setting->name, json_of_text(text));
        free(text);
    }
    return values;
}
