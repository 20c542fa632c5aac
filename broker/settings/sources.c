#include "broker/settings/sources.h"

#include "base/log.h"
#include "broker/settings/listeners.h"
#include "broker/settings/properties.h"
#include "broker/settings/pulsar_keys.h"
#include "broker/settings/safeguards.h"

#define PREFIX "PULSAR_PREFIX_"

enum source {
    SOURCE_NONE,
    SOURCE_FILE,
    SOURCE_ENVIRONMENT,
    SOURCE_ASSIGNMENT,
};

struct variable {
    char *text;
    const char *name, *value; /* in the memory of `text` */
    const char *key;          /* in `text` too; NULL if the variable names none */
};

struct load {
    struct settings *settings;
    VEC(struct variable) variables;
    int64_t file_lines;
    /* The last sources of authenticationEnabled, and of a way to log in. */
    enum source switch_source, login_source;
};

static void gather_variables(struct load *load, char **environment, bool prefixed)
{
    for (; environment && *environment; environment++) {
        if (!strchr(*environment, '=') || (text_after(*environment, PREFIX) != NULL) != prefixed)
            continue;
        char *text = text_copy(*environment), *value = text;
        const char *name = text_trim(strsep(&value, "="));
        const char *key = prefixed ? name + strlen(PREFIX) : name;
        bool is_key = prefixed ? *key : option_find(setting_table, key) || is_pulsar_key(key);
        vec_push(&load->variables,
                 (struct variable){text, name, text_trim(value), is_key ? key : NULL});
    }
}

static enum err set(struct load *load, enum source source, const char *key, const char *value,
                    struct error *error)
{
    if (text_equal(key, "authenticationEnabled"))
        load->switch_source = source;
    if (*value && is_login_key(key))
        load->login_source = source;
    return settings_set(load->settings, key, value, error);
}

static enum err on_file_line(void *owner, const char *key, const char *value, struct error *error)
{
    struct load *load = owner;
    load->file_lines++;
    /* A line that apply-config-from-env.py has copied from a variable is still the
     * environment's. */
    vec_each(variable, &load->variables)
        if (variable->key && text_equal(variable->key, key) && text_equal(variable->value, value))
            return OK;
    return set(load, SOURCE_FILE, key, value, error);
}

static enum err on_assignment(void *owner, const char *key, const char *value, struct error *error)
{
    return set(owner, SOURCE_ASSIGNMENT, key, value, error);
}

static enum err apply_variable(struct load *load, const struct variable *variable,
                               struct error *error)
{
    struct error mistake;
    if (!variable->key ||
        set(load, SOURCE_ENVIRONMENT, variable->key, variable->value, &mistake) == OK)
        return OK;
    if (!text_equal(variable->key, "advertisedListeners") &&
        !text_equal(variable->key, "advertisedAddress"))
        return error_set(error, mistake.code, "The environment variable %s: %s", variable->name,
                         mistake.message);
    log_warn("Ignoring the environment variable %s: %s", variable->name, mistake.message);
    return OK;
}

/* Every shipped file says authenticationEnabled=false, so that line does not answer for a key that
 * a later source adds. */
static enum err check_unused_login(const struct load *load, struct error *error)
{
    const char *key = login_key_in(load->settings);
    if (!key || load->settings->access.authentication)
        return OK;
    if (load->switch_source < load->login_source)
        return error_set(error, ERR_INVALID,
                         "%s is set, but nobody would have to log in. Set authenticationEnabled "
                         "beside it, to true or to false",
                         key);
    log_warn("With authenticationEnabled=false, %s is not used and nobody has to log in", key);
    return OK;
}

static enum err check_together(const struct load *load, struct error *error)
{
    const struct settings *settings = load->settings;
    vec_each(variable, &load->variables)
        if (!variable->key)
            TRY(safeguards_check_stray(settings, variable->name, variable->value, error));
    TRY(safeguards_check(settings, error));
    TRY(check_unused_login(load, error));
    if ((settings->retention_minutes == 0) != (settings->retention_mb == 0))
        return error_set(error, ERR_INVALID,
                         "defaultRetentionTimeInMinutes and defaultRetentionSizeInMB must both be "
                         "0 or neither. Use -1 for no limit");
    return listeners_check(settings, error);
}

static enum err apply_sources(struct load *load, const struct setting_sources *sources,
                              struct error *error)
{
    if (sources->path)
        TRY(properties_read(sources->path, on_file_line, load, error));
    if (sources->path && load->file_lines == 0)
        log_warn("The conf file %s has no settings", sources->path);
    vec_each(variable, &load->variables)
        TRY(apply_variable(load, variable, error));
    if (sources->assignments)
        vec_each(assignment, &sources->assignments->list)
            if (properties_split(*assignment, on_assignment, load, error) != OK)
                return error_prefix(error, "--set");
    return check_together(load, error);
}

enum err settings_load(struct settings *settings, const struct setting_sources *sources,
                       struct error *error)
{
    struct load load = {.settings = settings};
    gather_variables(&load, sources->environment, false);
    gather_variables(&load, sources->environment, true);
    enum err err = apply_sources(&load, sources, error);
    vec_each(variable, &load.variables)
        free(variable->text);
    vec_free(&load.variables);
    return err;
}
