#include "cli/admin/components.h"

#include "admin/setup/setup.h"
#include "cli/admin/download.h"
#include "cli/admin/lines.h"
#include "cli/functions/component.h"

#define DESCRIPTION_WIDTH 80

/* Sets the three keys of `names` from {fqfn}, if that was given. */
static enum err split_fqfn(struct call *call, json_t *names, const char *namespace_key)
{
    const char *fqfn = call_text(call, "fqfn"), *keys[] = {"tenant", namespace_key, "name"};
    char *rest = arena_copy(&call->arena, fqfn);
    for (size_t i = 0; fqfn && i < LENGTH(keys); i++) {
        const char *part = strsep(&rest, "/");
        if (!text_given(part) || (rest && i == LENGTH(keys) - 1))
            return error_set(call->error, ERR_BAD_REQUEST,
                             "--fqfn: Expected tenant/namespace/name, not '%s'", fqfn);
        json_put(names, keys[i], json_string(part));
    }
    return OK;
}

/* Built-in code */

/* Yields the built-in code of the verb's kind. A connector may be only a source or only a sink. */
static enum err fetch_built_ins(struct call *call, json_t **found)
{
    const struct component_kind *kind = call->verb->component;
    TRY(call_ask(call, call_format(call, "GET %s", kind->built_ins)));
    *found = call_keep(call, json_array());
    size_t place;
    json_t *each;
    json_array_foreach(call->reply, place, each)
        if (kind == &function_kind ||
            text_given(json_text_at(each, text_short("%sClass", kind->noun).text)))
            json_array_append(*found, each);
    return OK;
}

static void print_wrapped(const char *text)
{
    while (strlen(text) > DESCRIPTION_WIDTH) {
        size_t size = DESCRIPTION_WIDTH;
        while (size > 0 && text[size] != ' ')
            size--;
        size = size > 0 ? size : strcspn(text, " ");
        if (!text[size])
            break;
        printf("%.*s\n", (int)size, text);
        text += size + 1;
    }
    puts(text);
}

enum err component_list_built_ins(struct call *call)
{
    json_t *found, *each;
    size_t place;
    TRY(fetch_built_ins(call, &found));
    json_array_foreach(found, place, each) {
        call_say(call, "{name}", each);
        print_wrapped(json_text_at(each, "description") ?: "");
        puts("----------------------------------------");
    }
    return OK;
}

static enum err check_built_in(struct call *call, const char *type)
{
    json_t *found, *each;
    size_t place;
    const char *names = NULL;
    TRY(fetch_built_ins(call, &found));
    json_array_foreach(found, place, each) {
        const char *name = json_text_at(each, "name") ?: "";
        if (text_equal(name, type))
            return OK;
        names = names ? call_format(call, "%s, %s", names, name) : name;
    }
    return error_set(call->error, ERR_INVALID, "The worker has no built-in %s '%s'. It has %s",
                     call->verb->component->noun, type, names ?: "none");
}

/* Creating and updating */

/* pulsar-admin ignores unknown keys, so files in use have them. */
static enum err read_config_file(struct call *call, const char *path, json_t *config)
{
    struct setup *document;
    json_t *ignored = call_keep(call, json_array());
    TRY(setup_read_file(path, &document, call->error));
    enum err err =
        config_read(document->root, call->verb->component->fields, config, ignored, call->error);
    setup_free(document);
    for (size_t i = 0; i < json_array_size(ignored); i++)
        lines_remark("Ignored in %s: %s", path, json_text_in(ignored, i));
    return err ? error_prefix(call->error, "%s", path) : OK;
}

/* A flag replaces the file's field, but --cpu leaves the file's ram, and so on. */
static void lay_flags_over(const struct component_kind *kind, json_t *flags, json_t *config)
{
    if (json_object_get(flags, kind->type_field) || json_object_get(config, kind->type_field) ||
        component_code_field(kind, flags))
        for (const char *const *field = kind->code_fields; *field; field++)
            json_object_del(config, *field);
    const char *key;
    json_t *value;
    json_object_foreach(flags, key, value) {
        if (text_equal(key, "resources") || text_equal(key, "windowConfig"))
            json_object_update_missing(value, json_object_get(config, key));
        json_object_set(config, key, value);
    }
}

static enum err send_config(struct call *call, const char *update)
{
    const struct component_kind *kind = call->verb->component;
    json_t *config = call_keep(call, json_object());
    if (call_has(call, "file") && read_config_file(call, call_text(call, "file"), config) != OK)
        return call->error->code = ERR_INVALID;
    lay_flags_over(kind, call->body, config);
    TRY(split_fqfn(call, config, "namespace"));
    TRY(component_settle(kind, config, !update, call->error));
    if (json_text_at(config, kind->type_field))
        TRY(check_built_in(call, json_text_at(config, kind->type_field)));
    TRY(component_send(&call->rest, kind, config, update, call->error));
    call_print(call, NULL);
    return OK;
}

enum err component_create(struct call *call)
{
    return send_config(call, NULL);
}

enum err component_update(struct call *call)
{
    return send_config(call, call_has(call, "auth") ? "{\"updateAuthData\":true}"
                                                    : "{\"updateAuthData\":false}");
}

/* Those that exist */

static enum err find_names(struct call *call)
{
    bool has_fqfn = call_has(call, "fqfn");
    if (has_fqfn && (call_has(call, "tenant") || call_has(call, "ns") || call_has(call, "name")))
        return error_set(call->error, ERR_BAD_REQUEST,
                         "Give --fqfn, or --tenant, --namespace and --name, not both");
    if (!has_fqfn && !call_has(call, "name"))
        return error_set(call->error, ERR_BAD_REQUEST, "Give --name. Try --help");
    json_object_update_missing(
        call->values, call_keep(call, json_pack("{ss ss}", "tenant", "public", "ns", "default")));
    return split_fqfn(call, call->values, "ns");
}

enum err component_run(struct call *call)
{
    TRY(find_names(call));
    return call_run(call);
}

enum err component_trigger(struct call *call)
{
    const char *value = json_text_at(call->body, "value");
    const struct form_part form[] = {
        {"data", "text/plain; charset=UTF-8", .text = value},
        {"dataStream", "application/octet-stream", .file = call_text(call, "file")},
        {"topic", "text/plain; charset=UTF-8", .text = call_text(call, "input")},
        {0},
    };
    TRY(find_names(call));
    TRY(call_send_form(call, call->verb->request, form));
    fwrite(call->rest.body.data, 1, call->rest.body.size, stdout);
    putchar('\n');
    return OK;
}

enum err component_download(struct call *call)
{
    TRY(find_names(call));
    TRY(download(call, call->verb->request, call_text(call, "file")));
    call_print(call, NULL);
    return OK;
}
