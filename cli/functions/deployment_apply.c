#include "cli/functions/deployment.h"

#include "base/sha256.h"
#include "cli/functions/instances.h"
#include "cli/functions/package.h"
#include "cli/functions/stamp.h"

#include <unistd.h>

#define DIGEST_PROPERTY "sha256"

/* A worker does not tell when an instance has opened. One that cannot, mostly fails within this. */
#define SETTLE_US 300000

struct change {
    const struct declaration *declaration;
    enum component_change what;
};

struct applying {
    const struct deployment *deployment;
    struct rest *rest;
    bool dry_run;
    json_t *changes;
    VEC(struct change) started;
    struct error *error;
};

/* `remark` may be NULL. */
static void note(struct applying *applying, const struct declaration *declaration, const char *verb,
                 const char *remark)
{
    json_t *change =
        json_sprintf("%s %s %s%s%s", verb, declaration->kind ? declaration->kind->noun : "package",
                     declaration->name, remark ? ". " : "", remark ?: "");
    json_array_append_new(applying->changes,
                          json_pack("{si so}", "line", declaration->node->line, "change", change));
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

static enum err apply_package(struct applying *applying, const struct declaration *declaration,
                              json_t *metadata)
{
    struct rest *rest = applying->rest;
    struct error *error = applying->error;
    struct sha256_text digest;
    TRY(sha256_of_file(declaration->file, &digest, error));
    if (!json_object_get(metadata, "properties"))
        json_put(metadata, "properties", json_object());
    json_put(json_object_get(metadata, "properties"), DIGEST_PROPERTY, json_string(digest.text));

    SCRATCH_TEXT(path) = text_format("%s/metadata", declaration->path);
    json_auto_t *stored = NULL;
    TRY(rest_fetch(rest, path, &stored, error));
    if (is_described_as(stored, metadata))
        return OK;
    const char *held = json_text_at(json_object_get(stored, "properties"), DIGEST_PROPERTY);
    json_object_update_missing(metadata, stored);
    if (!applying->dry_run && held && text_equal(held, digest.text)) {
        TRY(package_describe(rest, declaration->path, metadata, error));
    } else if (!applying->dry_run) {
        SCRATCH_TEXT(replacing) = text_format("%s?replace=true", declaration->path);
        TRY(package_send(rest, replacing, declaration->file, metadata, error));
    }
    note(applying, declaration, stored ? "Update" : "Upload", NULL);
    return OK;
}

/* Components */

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

static void note_existing(struct applying *applying, const struct declaration *declaration,
                          bool is_current, const json_t *kept)
{
    VEC(const char *) keys = {0};
    for (size_t i = 0; i < json_array_size(kept); i++)
        vec_push(&keys, json_text_in(kept, i));
    SCRATCH_TEXT(listed) = text_joined(keys.items, keys.count, " and ");
    SCRATCH_TEXT(remark) = text_format("The worker keeps its old %s until it is deleted", listed);
    if (!is_current || keys.count > 0)
        note(applying, declaration, is_current ? "Leave" : "Update",
             keys.count > 0 ? remark : NULL);
    vec_free(&keys);
}

/* The trouble of one that is as it was, and has run before, is only reported. Its subscription
 * keeps its messages, and a sink's database that is down must not keep the broker from starting. */
static enum err await(struct applying *applying, struct change change)
{
    const struct declaration *declaration = change.declaration;
    struct rest *rest = applying->rest;
    struct error *error = applying->error;
    enum err err =
        instances_await(rest, declaration->kind, declaration->config, change.what, error);
    if (err != ERR_INVALID || change.what != COMPONENT_LEFT ||
        !instances_have_begun(rest, declaration->kind, declaration->config))
        return err;
    text_mend_utf8(error->message);
    note(applying, declaration, "Leave", error->message);
    return OK;
}

static enum err apply_component(struct applying *applying, const struct declaration *declaration,
                                json_t *config)
{
    const struct component_kind *kind = declaration->kind;
    struct rest *rest = applying->rest;
    struct error *error = applying->error;
    struct change change = {declaration, COMPONENT_CREATED};
    json_auto_t *shown = NULL;
    TRY(rest_fetch(rest, declaration->path, &shown, error));
    TRY(stamp_config(applying->deployment, declaration, shown, config, error));
    if (shown) {
        change.what = stamp_is_current(kind, config, shown) ? COMPONENT_LEFT : COMPONENT_UPDATED;
        if (change.what == COMPONENT_UPDATED && !applying->dry_run) {
            TRY(update(applying, declaration, config));
            TRY(rest_fetch(rest, declaration->path, &shown, error));
        }
        json_auto_t *kept = stamp_kept_keys(kind, config, shown);
        note_existing(applying, declaration, change.what == COMPONENT_LEFT, kept);
    } else {
        if (!applying->dry_run)
            TRY(component_send(rest, kind, config, NULL, error));
        note(applying, declaration, "Create", NULL);
    }
    if (applying->dry_run)
        return OK;
    if (change.what != COMPONENT_LEFT)
        vec_push(&applying->started, change);
    return await(applying, change);
}

static enum err apply_stage(struct applying *applying, enum deployment_stage stage)
{
    vec_each(declaration, &applying->deployment->declarations) {
        if ((declaration->kind == &source_kind) != (stage == STAGE_SOURCES))
            continue;
        json_auto_t *config = json_deep_copy(declaration->config);
        TRY_AT(
            declaration->node, applying->error,
            (declaration->kind ? apply_component : apply_package)(applying, declaration, config));
    }
    if (applying->started.count > 0)
        usleep(SETTLE_US);
    vec_each(change, &applying->started)
        TRY_AT(change->declaration->node, applying->error, await(applying, *change));
    return OK;
}

enum err deployment_apply(const struct deployment *deployment, enum deployment_stage stage,
                          struct rest *rest, bool dry_run, json_t *changes, struct error *error)
{
    struct applying applying = {deployment, rest, dry_run, changes, .error = error};
    enum err err = apply_stage(&applying, stage);
    vec_free(&applying.started);
    return err;
}
