#include "broker/settings/live_settings.h"

#include "base/log.h"
#include "broker/settings/pulsar_keys.h"
#include "broker/settings/safeguards.h"

static enum err find_dynamic(const char *name, const char *verb, const struct option **setting,
                             struct error *error)
{
    *setting = option_find(setting_table, name);
    if (*setting && (*setting)->dynamic)
        return OK;
    return error_set(error, ERR_INVALID, "Can't %s non-dynamic configuration %s%s", verb, name,
                     is_pulsar_key(name) ? ": it would have no effect in Geminga" : "");
}

bool override_is_placeholder(const char *name, const char *value)
{
    const struct option *setting = option_find(setting_table, name);
    json_auto_t *document =
        setting && setting->type == OPTION_BOOL ? json_loads(value, 0, NULL) : NULL;
    return json_is_object(document);
}

/* A failure leaves `settings` as they were. */
static enum err apply(struct settings *settings, const char *name, const char *value,
                      struct error *error)
{
    const struct option *setting;
    TRY(find_dynamic(name, "update", &setting, error));
    TRY(safeguards_check_value(setting, name, value, error));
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
    json_auto_t *overrides = catalog_list(&live->overrides, NULL);
    const char *name;
    const json_t *value;
    json_object_foreach(overrides, name, value) {
        struct error error;
        if (json_is_string(value) &&
            apply(&live->current, name, json_string_value(value), &error) != OK)
            log_warn("Ignoring stored dynamic configuration, which can be deleted: %s",
                     error.message);
    }
    /* As in Pulsar, an override of either keeps the default partitions within their limit. */
    struct settings *current = &live->current;
    if (current->max_partitions > 0 &&
        (json_object_get(overrides, "defaultNumPartitions") ||
         json_object_get(overrides, "maxNumPartitionsPerPartitionedTopic")))
        current->auto_partitions = min(current->auto_partitions, current->max_partitions);
}

enum err live_settings_open(struct live_settings *live, const struct settings *configured,
                            struct store *store, struct error *error)
{
    live->configured = configured;
    TRY(catalog_open(&live->overrides, store, RECORD_SETTING, "Setting", error));
    rebuild(live);
    return OK;
}

void live_settings_close(struct live_settings *live)
{
    catalog_close(&live->overrides);
}

/* Whether an override is in force, which a placeholder in its place would undo. */
static bool is_overridden(const struct live_settings *live, const struct option *setting)
{
    SCRATCH_TEXT(current) = option_format(setting, &live->current);
    SCRATCH_TEXT(configured) = option_format(setting, live->configured);
    return !text_equal(current, configured);
}

enum err live_settings_change(struct live_settings *live, const char *name, const char *value,
                              struct error *error)
{
    const struct option *setting;
    if (!value && catalog_remove(&live->overrides, name)) {
        rebuild(live);
        return OK;
    }
    /* A key without effect can have no override, so there is nothing to delete. */
    if (!value && is_pulsar_key(name))
        return OK;
    TRY(find_dynamic(name, value ? "update" : "delete", &setting, error));
    if (!value)
        return OK;
    struct settings trial = live->current;
    if ((!override_is_placeholder(name, value) || is_overridden(live, setting)) &&
        apply(&trial, name, value, error) != OK)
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
    return json_sorted(names);
}

json_t *live_settings_to_json(const struct live_settings *live)
{
    json_t *values = json_object();
    for (const struct option *setting = setting_table; setting->name; setting++) {
        SCRATCH_TEXT(text) = setting->secret ? NULL : option_format(setting, &live->current);
        json_put(values, setting->name, json_of_text(text));
    }
    return values;
}
