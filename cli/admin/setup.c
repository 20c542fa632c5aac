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

static void print_changes(struct call *call, const json_t *changes)
{
    for (size_t i = 0; i < json_array_size(changes); i++)
        call_say(call, "{change}", json_array_get(changes, i));
}

/* The broker reads the text, so that it is judged as one given to --init is. What needs the files
 * beside it is deployed from here, after a dry run that shows whether there is a worker. */
static enum err apply_document(struct call *call, struct slice text,
                               const struct deployment *deployment)
{
    bool dry_run = call_has(call, "dry");
    json_t *deployed = call_keep(call, json_array());
    TRY(deployment_apply(deployment, &call->rest, true, deployed, call->error));
    if (dry_run)
        json_put(call->query, "dryRun", json_true());
    if (deployment->declarations.count > 0)
        json_put(call->query, "skipFunctions", json_true());
    call->content_type = "application/yaml";
    call->raw_body = text;
    TRY(call_send(call, call->verb->request));
    const json_t *changes = json_object_get(call->reply, "changes");
    print_changes(call, changes);

    enum err err = OK;
    if (!dry_run && json_array_size(deployed) > 0) {
        json_array_clear(deployed);
        err = deployment_apply(deployment, &call->rest, false, deployed, call->error);
    }
    print_changes(call, deployed);
    if (err)
        return error_prefix(call->error, "Only partly applied");
    if (json_array_size(changes) + json_array_size(deployed) == 0)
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
