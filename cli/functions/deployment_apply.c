/* A worker shows neither a component's code nor all of its config. Each declared one is therefore
 * stamped with a digest of both, in the one field that is free for it, and each package with that
 * of its file. */
#include "cli/functions/deployment.h"

#include "base/sha256.h"
#include "cli/functions/package.h"

#define STAMP_FIELD "customRuntimeOptions"
#define DIGEST_PROPERTY "sha256"
#define TRIAL_SUFFIX "-init-file-trial"

struct applying {
    struct rest *rest;
    bool dry_run;
    json_t *changes;
    json_t *digests; /* of the declared packages, by name */
    struct error *error;
};

static void note(struct applying *applying, const struct declaration *declaration, const char *verb,
                 const char *kept)
{
    const char *noun = declaration->kind ? declaration->kind->noun : "package";
    json_t *change = kept
                         ? json_sprintf("%s %s %s. The worker keeps its old %s until it is deleted",
                                        verb, noun, declaration->name, kept)
                         : json_sprintf("%s %s %s", verb, noun, declaration->name);
    json_array_append_new(applying->changes,
                          json_pack("{si so}", "line", declaration->node->line, "change", change));
}

/* Yields the JSON at a route, or NULL if there is nothing. */
static enum err fetch(struct applying *applying, const char *path, json_t **found)
{
    enum err err = rest_send(applying->rest, "GET", path, "application/json", (struct slice){0},
                             applying->error);
    json_replace(found, err ? NULL : json_loads((const char *)applying->rest->body.data, 0, NULL));
    return err == ERR_NOT_FOUND ? OK : err;
}

/* Packages */

static bool is_described_as(const json_t *stored, json_t *metadata)
{
    const char *key;
    const json_t *value;
    json_object_foreach(metadata, key, value)
        if (!json_equal(value, json_object_get(stored, key)))
            return false;
    return true;
}

static enum err delete_if_there(struct applying *applying, const char *path)
{
    enum err err = rest_send(applying->rest, "DELETE", path, "application/json", (struct slice){0},
                             applying->error);
    return err == ERR_NOT_FOUND ? OK : err;
}

/* A version cannot be overwritten. It is deleted only once the broker has shown, under another
 * version, that it takes the new file. */
static enum err make_way(struct applying *applying, const struct declaration *declaration,
                         const json_t *metadata)
{
    SCRATCH_TEXT(trial) = text_format("%s" TRIAL_SUFFIX, declaration->path);
    TRY(delete_if_there(applying, trial));
    TRY(package_send(applying->rest, trial, declaration->file, metadata, applying->error));
    TRY(delete_if_there(applying, trial));
    return delete_if_there(applying, declaration->path);
}

static enum err apply_package(struct applying *applying, const struct declaration *declaration,
                              json_t *metadata)
{
    struct rest *rest = applying->rest;
    struct error *error = applying->error;
    struct sha256_text digest;
    TRY(sha256_of_file(declaration->file, &digest, error));
    json_put(applying->digests, declaration->name, json_string(digest.text));
    if (!json_object_get(metadata, "properties"))
        json_put(metadata, "properties", json_object());
    json_put(json_object_get(metadata, "properties"), DIGEST_PROPERTY, json_string(digest.text));

    SCRATCH_TEXT(path) = text_format("%s/metadata", declaration->path);
    json_auto_t *stored = NULL;
    TRY(fetch(applying, path, &stored));
    if (is_described_as(stored, metadata))
        return OK;
    const char *held = json_text_at(json_object_get(stored, "properties"), DIGEST_PROPERTY);
    json_object_update_missing(metadata, stored);
    if (!applying->dry_run && held && text_equal(held, digest.text)) {
        TRY(package_describe(rest, declaration->path, metadata, error));
    } else if (!applying->dry_run) {
        if (stored)
            TRY(make_way(applying, declaration, metadata));
        TRY(package_send(rest, declaration->path, declaration->file, metadata, error));
    }
    note(applying, declaration, stored ? "Update" : "Upload", NULL);
    return OK;
}

/* Components */

static const char *digest_of_package(const struct applying *applying, const char *url)
{
    SCRATCH_TEXT(name) = text_format("%s%s", url ?: "", url && strchr(url, '@') ? "" : "@latest");
    return json_text_at(applying->digests, name) ?: "";
}

/* The stamp is JSON, since the customizer of Pulsar's Kubernetes runtime reads the field. That
 * takes only the first value, and so the user's if there is one. */
static enum err put_stamp(struct applying *applying, const struct declaration *declaration,
                          json_t *config)
{
    const char *code = component_code_field(declaration->kind, config);
    json_auto_t *stamped = json_copy(config);
    struct sha256_text digest;
    if (declaration->file) {
        TRY(sha256_of_file(declaration->file, &digest, applying->error));
        json_put(stamped, code, json_string(digest.text));
    }
    json_put(stamped, "packages",
             json_pack("[ss]", digest_of_package(applying, json_text_at(config, code)),
                       digest_of_package(applying, json_text_at(config, "transformFunction"))));
    SCRATCH_TEXT(text) = json_dumps(stamped, JSON_COMPACT | JSON_SORT_KEYS);
    json_put(config, STAMP_FIELD,
             json_sprintf("%s{\"initFile\":\"%s\"}", json_text_at(config, STAMP_FIELD) ?: "",
                          sha256_hex(text, strlen(text)).text));
    return OK;
}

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

/* Each topic is among the inputs, or is the pattern, or is a key of one of the maps by topic. */
static bool reads_topic(json_t *config, const char *topic)
{
    const char *key;
    const json_t *value;
    json_object_foreach(config, key, value)
        if (json_object_get(value, topic))
            return true;
    return json_has_text(json_object_get(config, "inputs"), topic) ||
           text_equal(json_text_at(config, "topicsPattern") ?: "", topic);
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

/* Returns a field that the worker shows with another value than the config has, or NULL. The worker
 * rewrites the code's place and the structured fields, so only the stamp speaks for those. */
static const char *differing_field(const struct component_kind *kind, json_t *config,
                                   const json_t *shown, bool updatable)
{
    const char *key, *code = component_code_field(kind, config);
    json_t *value;
    json_object_foreach(json_object_get(shown, "inputSpecs"), key, value)
        if (!updatable && !reads_topic(config, key))
            return "inputs";
    json_object_foreach(config, key, value) {
        bool is_shown_as_given = !text_equal(key, code) &&
                                 json_is_given(json_object_get(shown, key)) &&
                                 (json_depth(value) == 0 ||
                                  config_field_named(kind->fields, key)->type == CONFIG_ANY_MAP);
        if (is_shown_as_given && is_updatable(key) == updatable &&
            !is_alike(value, json_object_get(shown, key)))
            return key;
    }
    return NULL;
}

static enum err update(struct applying *applying, const struct declaration *declaration,
                       const json_t *config)
{
    struct error *error = applying->error;
    /* The option keeps the worker from refusing an update that it finds to be none. */
    if (component_send(applying->rest, declaration->kind, config, "{\"updateAuthData\":true}",
                       error) == OK)
        return OK;
    return error_prefix(error, "The %s stays as it was, since the update has failed",
                        declaration->kind->noun);
}

static enum err apply_component(struct applying *applying, const struct declaration *declaration,
                                json_t *config)
{
    const struct component_kind *kind = declaration->kind;
    json_auto_t *shown = NULL;
    TRY(fetch(applying, declaration->path, &shown));
    TRY(put_stamp(applying, declaration, config));
    if (!shown) {
        if (!applying->dry_run)
            TRY(component_send(applying->rest, kind, config, NULL, applying->error));
        note(applying, declaration, "Create", NULL);
        return OK;
    }
    bool is_current =
        json_object_get(shown, STAMP_FIELD) && !differing_field(kind, config, shown, true);
    if (!is_current && !applying->dry_run) {
        TRY(update(applying, declaration, config));
        TRY(fetch(applying, declaration->path, &shown));
    }
    const char *kept = differing_field(kind, config, shown, false);
    if (!is_current || kept)
        note(applying, declaration, is_current ? "Leave" : "Update", kept);
    return OK;
}

enum err deployment_apply(const struct deployment *deployment, struct rest *rest, bool dry_run,
                          json_t *changes, struct error *error)
{
    json_auto_t *digests = json_object();
    struct applying applying = {rest, dry_run, changes, digests, error};
    vec_each(declaration, &deployment->declarations) {
        json_auto_t *config = json_deep_copy(declaration->config);
        TRY_AT(
            declaration->node, error,
            (declaration->kind ? apply_component : apply_package)(&applying, declaration, config));
    }
    return OK;
}
