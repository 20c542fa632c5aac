#include "cli/functions/stamp.h"

#include "base/sha256.h"
#include "cli/functions/inputs.h"

#define STAMP_FIELD "customRuntimeOptions"
#define STAMP_START "{\"initFile\":"

/* An update with one of these values has the effect of a config without the key. */
#define DEFAULTS                                                                                   \
    "{\"userConfig\": {}, \"configs\": {}, \"secrets\": {}, \"parallelism\": 1, \"timeoutMs\": 0," \
    " \"cleanupSubscription\": true}"

/* Making a stamp */

static enum err add_digest(json_t *digests, const char *file, struct error *error)
{
    struct sha256_text digest;
    TRY(sha256_of_file(file, &digest, error));
    json_array_append_new(digests, json_string(digest.text));
    return OK;
}

static enum err add_digest_of_package(json_t *digests, const struct deployment *deployment,
                                      const char *url, struct error *error)
{
    SCRATCH_TEXT(name) = text_format("%s%s", url ?: "", url && strchr(url, '@') ? "" : "@latest");
    vec_each(package, &deployment->declarations)
        if (!package->kind && text_equal(package->name, name))
            return add_digest(digests, package->file, error);
    return OK;
}

static enum err digest_of(const struct deployment *deployment,
                          const struct declaration *declaration, struct sha256_text *digest,
                          struct error *error)
{
    json_auto_t *config = json_copy(declaration->config), *files = json_array();
    const char *code = component_code_field(declaration->kind, config);
    TRY(add_digest_of_package(files, deployment, json_text_at(config, code), error));
    TRY(add_digest_of_package(files, deployment, json_text_at(config, "transformFunction"), error));
    if (declaration->file) {
        TRY(add_digest(files, declaration->file, error));
        json_object_del(config, code);
    }
    json_object_set(config, "files", files);
    SCRATCH_TEXT(text) = json_dumps(config, JSON_COMPACT | JSON_SORT_KEYS);
    *digest = sha256_hex(text, strlen(text));
    return OK;
}

/* The caller releases them. */
static json_t *stamped_keys(const json_t *config)
{
    const char *text = strstr(json_text_at(config, STAMP_FIELD) ?: "", STAMP_START);
    json_auto_t *stamp = text ? json_loads(text, 0, NULL) : NULL;
    return json_incref(json_object_get(stamp, "keys"));
}

/* These are given anew with each update, or in another way. */
static bool needs_no_record(const struct component_kind *kind, const char *key)
{
    static const char *const names[] = {"tenant", "namespace", "name", "fqfn", STAMP_FIELD, NULL};
    return text_choice(key, names) >= 0 || text_choice(key, kind->code_fields) >= 0 ||
           text_equal(key, kind->type_field) || inputs_are_named_by(key);
}

/* The stamp is JSON, since the customizer of Pulsar's Kubernetes runtime reads the field. That
 * takes only the first value, and so the user's if there is one. */
enum err stamp_config(const struct deployment *deployment, const struct declaration *declaration,
                      const json_t *shown, json_t *config, struct error *error)
{
    struct sha256_text digest;
    TRY(digest_of(deployment, declaration, &digest, error));
    json_auto_t *keys = json_array(), *earlier = stamped_keys(shown);
    json_auto_t *defaults = json_of_literal(DEFAULTS);
    const char *key;
    json_t *value;
    json_object_foreach(config, key, value)
        if (!needs_no_record(declaration->kind, key))
            json_array_append_new(keys, json_string(key));
    for (size_t i = 0; i < json_array_size(earlier); i++) {
        key = json_text_in(earlier, i);
        if (!key || json_object_get(config, key))
            continue;
        if (json_object_get(defaults, key))
            json_object_set(config, key, json_object_get(defaults, key));
        else
            json_array_append_new(keys, json_string(key));
    }
    SCRATCH_TEXT(listed) = json_dumps(json_sorted(keys), JSON_COMPACT);
    json_put(config, STAMP_FIELD,
             json_sprintf("%s" STAMP_START "\"%s\",\"keys\":%s}",
                          json_text_at(config, STAMP_FIELD) ?: "", digest.text, listed));
    return OK;
}

/* Comparing */

/* The worker gives some whole numbers back as reals, and drops nulls. */
static bool is_alike(json_t *a, json_t *b)
{
    const char *key;
    size_t place;
    json_t *value;
    if (json_is_number(a) && json_is_number(b))
        return json_number_value(a) == json_number_value(b);
    if (json_is_array(a) && json_is_array(b) && json_array_size(a) == json_array_size(b)) {
        json_array_foreach(a, place, value)
            if (!is_alike(value, json_array_get(b, place)))
                return false;
        return true;
    }
    if (!json_is_object(a) || !json_is_object(b))
        return json_equal(a, b) || (!json_is_given(a) && !json_is_given(b));
    json_object_foreach(a, key, value)
        if (!is_alike(value, json_object_get(b, key)))
            return false;
    json_object_foreach(b, key, value)
        if (json_is_given(value) && !json_object_get(a, key))
            return false;
    return true;
}

/* Of the fields that the worker shows as they were given, an update changes these. */
static bool is_updatable(const char *key)
{
    /* clang-format off */
    static const char *const keys[] = {
        "className", "parallelism", "logTopic", "output", "topicName", "userConfig", "configs",
        "secrets", "maxMessageRetries", "deadLetterTopic", "timeoutMs", "cleanupSubscription",
        "runtimeFlags", STAMP_FIELD, NULL,
    };
    /* clang-format on */
    return text_choice(key, keys) >= 0;
}

/* Returns the fields that the worker shows with other values than the config has. The worker
 * rewrites the code's place and the structured fields, so only the digest speaks for those. */
static json_t *differing_keys(const struct component_kind *kind, json_t *config,
                              const json_t *shown, bool updatable)
{
    const char *key, *code = component_code_field(kind, config);
    json_t *value, *keys = json_array();
    json_object_foreach(config, key, value) {
        bool is_shown_as_given = !text_equal(key, code) &&
                                 json_is_given(json_object_get(shown, key)) &&
                                 (json_depth(value) == 0 ||
                                  config_field_named(kind->fields, key)->type == CONFIG_ANY_MAP);
        if (is_shown_as_given && is_updatable(key) == updatable &&
            !is_alike(value, json_object_get(shown, key)))
            json_array_append_new(keys, json_string(key));
    }
    return keys;
}

bool stamp_is_current(const struct component_kind *kind, json_t *config, const json_t *shown)
{
    json_auto_t *keys = differing_keys(kind, config, shown, true);
    return json_object_get(shown, STAMP_FIELD) && json_array_size(keys) == 0;
}

json_t *stamp_kept_keys(const struct component_kind *kind, json_t *config, const json_t *shown)
{
    json_t *kept = differing_keys(kind, config, shown, false), *value;
    json_auto_t *inputs = inputs_of(config), *given = stamped_keys(config);
    const char *topic;
    json_object_foreach(json_object_get(shown, "inputSpecs"), topic, value)
        if (!json_object_get(inputs, topic) && !json_has_text(kept, "inputs"))
            json_array_append_new(kept, json_string("inputs"));
    for (size_t i = 0; i < json_array_size(given); i++)
        if (!json_object_get(config, json_text_in(given, i) ?: "name"))
            json_array_append(kept, json_array_get(given, i));
    return kept;
}
