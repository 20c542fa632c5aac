#include "cli/functions/component.h"

#define BUILT_IN "builtin://"

/* clang-format off */
const struct component_kind
    function_kind = {"function", "functions", function_fields, {"jar", "py", "go"}, "functionType",
                     "{\"forwardSourceMessageProperty\": true}", "/admin/v3/functions/builtins",
                     "subName", "subscriptionPosition"},
    source_kind = {"source", "sources", source_fields, {"archive"}, "sourceType",
                   "{\"parallelism\": 1}", "/admin/v3/sources/builtinsources", NULL, NULL},
    sink_kind = {"sink", "sinks", sink_fields, {"archive"}, "sinkType",
                 "{\"parallelism\": 1}", "/admin/v3/sinks/builtinsinks",
                 "sourceSubscriptionName", "sourceSubscriptionPosition"};
/* clang-format on */

const char *component_code_field(const struct component_kind *kind, const json_t *config)
{
    for (const char *const *field = kind->code_fields; *field; field++)
        if (text_given(json_text_at(config, *field)))
            return *field;
    return NULL;
}

static const char *code_of(const struct component_kind *kind, const json_t *config)
{
    const char *field = component_code_field(kind, config);
    return field ? json_text_at(config, field) : NULL;
}

const char *component_code_file(const struct component_kind *kind, const json_t *config)
{
    const char *code = code_of(kind, config);
    return code && !strstr(code, "://") && !text_after(code, "file:") ? code : NULL;
}

static enum err settle_code(const struct component_kind *kind, json_t *config, bool is_new,
                            struct error *error)
{
    const char *chosen = component_code_field(kind, config);
    const char *type = json_text_at(config, kind->type_field);
    const char *second = type ? kind->type_field : NULL;
    for (const char *const *field = kind->code_fields; *field; field++)
        if (*field != chosen && text_given(json_text_at(config, *field)))
            second = *field;
    if (chosen && second)
        return error_set(error, ERR_BAD_REQUEST, "Give %s or %s, not both", chosen, second);
    if (type)
        json_put(config, kind->code_fields[0], json_sprintf(BUILT_IN "%s", type));
    else if (is_new && !chosen)
        return error_set(error, ERR_BAD_REQUEST, "The %s has no code. Give its %s or its %s",
                         kind->noun, kind->code_fields[0], kind->type_field);
    return OK;
}

/* pulsar-admin's flag spells this key as Java's field does, and the worker as its getter does. */
static void settle_input_specs(json_t *specs)
{
    const char *topic;
    json_t *spec;
    json_object_foreach(specs, topic, spec) {
        json_put(spec, "regexPattern", json_incref(json_object_get(spec, "isRegexPattern")));
        json_object_del(spec, "isRegexPattern");
    }
}

static void put_unless_given(json_t *config, const char *key, const char *text)
{
    if (text && !text_given(json_text_at(config, key)))
        json_put(config, key, json_string(text));
}

enum err component_settle(const struct component_kind *kind, json_t *config, bool is_new,
                          struct error *error)
{
    const char *class = kind == &function_kind ? json_text_at(config, "className") : NULL;
    put_unless_given(config, "tenant", "public");
    put_unless_given(config, "namespace", "default");
    put_unless_given(config, "name", class && strchr(class, '.') ? strrchr(class, '.') + 1 : class);
    if (!text_given(json_text_at(config, "name")))
        return error_set(error, ERR_BAD_REQUEST, "The %s has no name. Give --name", kind->noun);
    json_auto_t *defaults = is_new ? json_of_literal(kind->defaults) : NULL;
    json_object_update_missing(config, defaults);
    settle_input_specs(json_object_get(config, "inputSpecs"));
    return settle_code(kind, config, is_new, error);
}

char *component_path(const struct component_kind *kind, const json_t *config)
{
    SCRATCH_TEXT(tenant) = url_escape(json_text_at(config, "tenant"));
    SCRATCH_TEXT(namespace) = url_escape(json_text_at(config, "namespace"));
    SCRATCH_TEXT(name) = url_escape(json_text_at(config, "name"));
    return text_format("/admin/v3/%s/%s/%s/%s", kind->plural, tenant, namespace, name);
}

enum err component_send(struct rest *rest, const struct component_kind *kind, const json_t *config,
                        const char *update, struct error *error)
{
    const char *code = code_of(kind, config), *file = component_code_file(kind, config);
    SCRATCH_TEXT(path) = component_path(kind, config);
    /* json_to_text() would round the user's numbers. */
    SCRATCH_TEXT(text) = json_dumps(config, JSON_COMPACT | JSON_ENSURE_ASCII);
    struct short_text config_part = text_short("%sConfig", kind->noun);
    const struct form_part form[] = {
        {config_part.text, "application/json", .text = text},
        {"updateOptions", "application/json", .text = update},
        {"url", "text/plain", .text = !code || file || text_after(code, BUILT_IN) ? NULL : code},
        {"data", "application/octet-stream", .file = file},
        {0},
    };
    return rest_send_form(rest, update ? "PUT" : "POST", path, form, error);
}
