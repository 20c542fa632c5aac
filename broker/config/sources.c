#include "broker/config/sources.h"

#include "base/log.h"
#include "base/text.h"
#include "broker/config/listeners.h"
#include "broker/config/policies.h"
#include "broker/config/properties.h"
#include "broker/config/pulsar_keys.h"

#define PREFIX "PULSAR_PREFIX_"

struct variable {
    char *name;
    const char *key, *value; /* in the memory of `name` */
    char *replaced;          /* what its setting was before, while the variable is in force */
};

struct load {
    struct settings *settings;
    VEC(struct variable) variables;
};

static void gather_variables(struct load *load, char **environment, bool prefixed)
{
    for (; environment && *environment; environment++) {
        if (!strchr(*environment, '=') || (text_after(*environment, PREFIX) != NULL) != prefixed)
            continue;
        char *name = text_copy(*environment), *equals = strchr(name, '=');
        *equals = '\0';
        const char *key = prefixed ? name + strlen(PREFIX) : name;
        if (prefixed || option_find(setting_table, key) || is_pulsar_key(key))
            vec_push(&load->variables, (struct variable){name, key, text_trim(equals + 1), NULL});
        else
            free(name);
    }
}

static enum err on_file_line(void *owner, const char *key, const char *value, struct error *error)
{
    const struct load *load = owner;
    /* apply-config-from-env.py has copied it there, and it is still the environment's. */
    vec_each(variable, &load->variables)
        if (text_equal(variable->key, key) && text_equal(variable->value, value))
            return OK;
    return settings_set(load->settings, key, value, error);
}

static void warn_of(const struct variable *variable, const struct error *error)
{
    log_warn("Ignoring the environment variable %s: %s", variable->name, error->message);
}

static void apply_variable(struct load *load, struct variable *variable)
{
    const struct option *setting = option_find(setting_table, variable->key);
    char *before = setting ? option_format(setting, load->settings) : NULL;
    struct error error;
    if (settings_set(load->settings, variable->key, variable->value, &error) == OK) {
        variable->replaced = before;
    } else {
        warn_of(variable, &error);
        free(before);
    }
}

static enum err on_assignment(void *owner, const char *key, const char *value, struct error *error)
{
    const struct load *load = owner;
    vec_each(variable, &load->variables)
        if (text_equal(variable->key, key)) {
            free(variable->replaced);
            variable->replaced = NULL;
        }
    return settings_set(load->settings, key, value, error);
}

/* Takes back the last variable in force whose key the error names. False if there is none. */
static bool withdraw_variable(struct load *load, const struct error *error)
{
    for (size_t i = load->variables.count; i-- > 0;) {
        struct variable *variable = &load->variables.items[i];
        if (!variable->replaced || !strstr(error->message, variable->key))
            continue;
        warn_of(variable, error);
        struct error unexpected;
        INVARIANT(option_set(option_find(setting_table, variable->key), load->settings,
                             variable->replaced, &unexpected) == OK);
        free(variable->replaced);
        variable->replaced = NULL;
        return true;
    }
    return false;
}

static enum err check_together(const struct settings *settings, struct error *error)
{
    struct policies policies;
    TRY(policies_from_settings(settings, &policies, error));
    return listeners_check(settings, error);
}

static enum err apply_sources(struct load *load, const struct setting_sources *sources,
                              struct error *error)
{
    if (sources->path)
        TRY(properties_read(sources->path, on_file_line, load, error));
    vec_each(variable, &load->variables)
        apply_variable(load, variable);
    if (sources->assignments)
        vec_each(assignment, &sources->assignments->list)
            if (properties_split(*assignment, on_assignment, load, error) != OK)
                return error_prefix(error, "--set");

    struct error conflict;
    while (check_together(load->settings, &conflict) != OK)
        if (!withdraw_variable(load, &conflict))
            return error_set(error, conflict.code, "%s", conflict.message);
    return OK;
}

enum err settings_load(struct settings *settings, const struct setting_sources *sources,
                       struct error *error)
{
    struct load load = {.settings = settings};
    gather_variables(&load, sources->environment, false);
    gather_variables(&load, sources->environment, true);
    enum err err = apply_sources(&load, sources, error);
    vec_each(variable, &load.variables) {
        free(variable->name);
        free(variable->replaced);
    }
    vec_free(&load.variables);
    return err;
}
