/* The verbs of a broker's whole set-up. */
#include "base/file.h"
#include "cli/admin/call.h"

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

/* The broker reads the file, so that it is judged as one given to --init is. */
static enum err apply_setup(struct call *call)
{
    const char *path = call_text(call, "file");
    bool dry_run = call_has(call, "dry");
    char *text;
    size_t size;
    TRY(file_read(text_equal(path, "-") ? "/dev/stdin" : path, &text, &size, call->error));
    enum err err = rest_send(&call->rest, "POST",
                             dry_run ? "/geminga/v1/setup?dryRun=true" : "/geminga/v1/setup",
                             "application/yaml", slice_of(text, size), call->error);
    free(text);
    if (err)
        return error_prefix(call->error, "%s", path);

    const json_t *changes = json_object_get(
        call_keep(call, json_loads((const char *)call->rest.body.data, 0, NULL)), "changes");
    for (size_t i = 0; i < json_array_size(changes); i++)
        call_say(call, "{change}", json_array_get(changes, i));
    if (json_array_size(changes) == 0)
        puts("Nothing to change");
    else if (dry_run)
        puts("This was a dry run: nothing has changed");
    return OK;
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
