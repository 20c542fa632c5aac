/* The verbs of a broker's whole set-up. */
#include "base/file.h"
#include "cli/admin/call.h"
#include "cli/functions/deployment.h"

static enum err export_setup(struct call *call)
{
    TRY(call_send(call, call->verb->request));
    if (text_equal(json_text_at(call->query, "format"), "yaml")) {
        fputs((const char *)call->rest.body.data, stdout);
    } else {
        json_dumpf(call->reply, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(12));
        putchar('\n');
    }
    return OK;
}

/* Prints the changes that it adds to `all`. */
static void take_changes(struct call *call, json_t *changes, json_t *all)
{
    for (size_t i = 0; i < json_array_size(changes); i++)
        call_say(call, "{change}", json_array_get(changes, i));
    json_array_extend(all, changes);
}

/* The broker reads the text, so that it is judged as one given to --init is. */
static enum err send_document(struct call *call, struct slice text, json_t *all)
{
    call->content_type = "application/yaml";
    call->raw_body = text;
    TRY(call_send(call, call->verb->request));
    take_changes(call, json_object_get(call->reply, "changes"), all);
    return OK;
}

static enum err deploy_stage(struct call *call, const struct deployment *deployment,
                             enum deployment_stage stage, json_t *all)
{
    json_auto_t *changes = json_array();
    enum err err = deployment_apply(deployment, stage, &call->rest, false, changes, call->error);
    take_changes(call, changes, all);
    return err;
}

/* The document's second sending changes nothing but for the first messages that were skipped. */
static enum err deploy(struct call *call, struct slice text, const struct deployment *deployment,
                       json_t *all)
{
    TRY(deploy_stage(call, deployment, STAGE_READERS, all));
    if (json_object_del(call->query, "skipMessages") == 0)
        TRY(send_document(call, text, all));
    return deploy_stage(call, deployment, STAGE_SOURCES, all);
}

/* What needs the files beside the document is deployed from here, after a dry run that shows
 * whether there is a worker. */
static enum err apply_document(struct call *call, struct slice text,
                               const struct deployment *deployment)
{
    bool dry_run = call_has(call, "dry");
    json_auto_t *planned = json_array(), *all = json_array();
    TRY(deployment_apply(deployment, STAGE_READERS, &call->rest, true, planned, call->error));
    TRY(deployment_apply(deployment, STAGE_SOURCES, &call->rest, true, planned, call->error));
    if (dry_run)
        json_put(call->query, "dryRun", json_true());
    if (deployment->declarations.count > 0)
        json_put(call->query, "skipFunctions", json_true());
    if (!dry_run && deployment_has_readers(deployment))
        json_put(call->query, "skipMessages", json_true());
    TRY(send_document(call, text, all));
    if (dry_run) {
        take_changes(call, planned, all);
    } else if (deploy(call, text, deployment, all) != OK) {
        return error_prefix(call->error, "Only partly applied");
    }
    if (json_array_size(all) == 0)
        puts("Nothing to change");
    else if (dry_run)
        puts("This was a dry run: nothing has changed");
    return OK;
}

static enum err apply_setup(struct call *call)
{
    const char *path = call_text(call, "file");
    SCRATCH_TEXT(text) = NULL;
    size_t size;
    TRY(file_read(text_equal(path, "-") ? "/dev/stdin" : path, &text, &size, call->error));
    struct setup *setup = NULL;
    struct deployment deployment = {0};
    enum err err = OK;
    if (setup_parse(slice_of(text, size), &setup, call->error) != OK ||
        deployment_read(setup, path, &deployment, call->error) != OK)
        err = call->error->code = ERR_INVALID;
    else
        err = apply_document(call, slice_of(text, size), &deployment);
    deployment_free(&deployment);
    setup_free(setup);
    return err ? error_prefix(call->error, "%s", path) : OK;
}

/* clang-format off */
const struct verb export_verb =
    VERB("export", "", "GET /geminga/v1/setup", "Write the broker's set-up, without its messages, as an init file", .run = export_setup,
         FLAGS(MAY("--format", TEXT, "?format", "How to write it", .initial = "yaml", .choices = "yaml json")));

const struct verb apply_verb =
    VERB("apply", "FILE", "POST /geminga/v1/setup", "Set up what an init file describes: all of it or, at a mistake, none. - is standard input",
         .run = apply_setup, FLAGS(MAY("--dry-run", ON, "dry", "Only check the file, and list what it would change")));

const struct verb reset_verb =
    VERB("reset", "", "POST /geminga/v1/reset", "Return to the state just after the start, init file included. It needs --test-controls");
/* clang-format on */
