#include "cli/functions/deployment.h"

#include "base/file.h"
#include "cli/functions/inputs.h"
#include "cli/functions/package.h"

struct reading {
    struct deployment *deployment;
    const char *folder; /* of the init file: empty, or with a slash at its end */
    const struct node *namespace;
    struct error *error;
};

static const char *keep_text(struct reading *reading, char *text)
{
    const char *kept = arena_copy(&reading->deployment->arena, text);
    free(text);
    return kept;
}

static enum err find_file(struct reading *reading, struct declaration *declaration, const char *key)
{
    const char *file = json_text_at(declaration->config, key);
    declaration->file = arena_format(&reading->deployment->arena, "%s%s",
                                     *file == '/' ? "" : reading->folder, file);
    TRY_AT(node_get(declaration->node, key), reading->error,
           file_check_readable(declaration->file, reading->error));
    return OK;
}

static enum err read_package(struct reading *reading, struct declaration *declaration)
{
    const struct node *node = declaration->node;
    json_t *metadata = declaration->config;
    TRY(config_read(node_body(node), package_fields, metadata, NULL, reading->error));
    if (!text_given(json_text_at(metadata, "path")))
        return node_fail(node, reading->error, "The package has no file. Give its path");
    TRY(find_file(reading, declaration, "path"));
    declaration->name =
        arena_format(&reading->deployment->arena, "%s://%s/%s%s",
                     json_text_at(metadata, "type") ?: "function", node_name(reading->namespace),
                     node_name(node), strchr(node_name(node), '@') ? "" : "@latest");
    json_object_del(metadata, "path");
    json_object_del(metadata, "type");
    char *path;
    TRY_AT(node, reading->error, package_path(declaration->name, &path, reading->error));
    declaration->path = keep_text(reading, path);
    return OK;
}

/* A config file that has been pasted in may repeat its names, but not give others. */
static enum err put_name(struct reading *reading, struct declaration *declaration, const char *key,
                         const char *name)
{
    const char *given = json_text_at(declaration->config, key);
    if (given && !text_equal(given, name))
        return node_fail(node_get(declaration->node, key), reading->error,
                         "Its place in the file makes this '%s'", name);
    json_put(declaration->config, key, json_string(name));
    return OK;
}

static enum err read_component(struct reading *reading, struct declaration *declaration)
{
    const struct component_kind *kind = declaration->kind;
    const struct node *node = declaration->node;
    struct arena *arena = &reading->deployment->arena;
    struct error *error = reading->error;
    json_t *config = declaration->config;
    char *namespace = arena_copy(arena, node_name(reading->namespace));
    declaration->name = arena_format(arena, "%s/%s", namespace, node_name(node));
    const char *tenant = strsep(&namespace, "/");
    if (!namespace)
        return node_fail(reading->namespace, error, "A namespace is named TENANT/NAMESPACE");
    if (!*node_name(node) || strchr(node_name(node), '/'))
        return node_fail(node, error, "Expected the %s's name, without its namespace", kind->noun);

    TRY(config_read(node_body(node), kind->fields, config, NULL, error));
    TRY(put_name(reading, declaration, "tenant", tenant));
    TRY(put_name(reading, declaration, "namespace", namespace));
    TRY(put_name(reading, declaration, "name", node_name(node)));
    if (json_object_get(config, "fqfn"))
        TRY(put_name(reading, declaration, "fqfn", declaration->name));
    TRY_AT(node, error, component_settle(kind, config, true, error));
    /* A pattern's consumer learns of a new topic only after that has its first message. */
    if (inputs_have_pattern(config) && !json_object_get(config, kind->position_field))
        json_put(config, kind->position_field, json_string("Earliest"));
    declaration->path = keep_text(reading, component_path(kind, config));
    if (!component_code_file(kind, config))
        return OK;
    const char *code = component_code_field(kind, config);
    TRY(find_file(reading, declaration, code));
    json_put(config, code, json_of_text(declaration->file));
    return OK;
}

static enum err read_section(struct reading *reading, const struct component_kind *kind)
{
    const struct node *section =
        node_get(node_body(reading->namespace), kind ? kind->plural : "packages");
    TRY(node_expect(section, NODE_MAP, reading->error));
    TRY(node_check_named(section, reading->error));
    node_each(node, section) {
        vec_push(&reading->deployment->declarations,
                 (struct declaration){node, kind, .config = json_object()});
        TRY((kind ? read_component : read_package)(reading,
                                                   vec_last(&reading->deployment->declarations)));
    }
    return OK;
}

static bool feeds_any(const struct declaration *function, const struct declaration *first,
                      const struct declaration *end)
{
    const char *output = text_given(json_text_at(function->config, "output"));
    for (const struct declaration *other = first; output && other < end; other++)
        if (other != function && inputs_cover(other->config, output))
            return true;
    return false;
}

/* Moves each of the functions at the end behind those that read its output. A circle stays as it
 * is. */
static void order_functions(struct deployment *deployment)
{
    struct declaration *end = deployment->declarations.items + deployment->declarations.count;
    vec_each(first, &deployment->declarations) {
        struct declaration *next = first;
        while (first->kind == &function_kind && next < end && feeds_any(next, first, end))
            next++;
        if (next < end) {
            struct declaration moved = *next;
            memmove(first + 1, first, (next - first) * sizeof(*first));
            *first = moved;
        }
    }
}

enum err deployment_read(const struct setup *setup, const char *path, struct deployment *deployment,
                         struct error *error)
{
    /* Packages come before their users, and readers before writers. */
    static const struct component_kind *const order[] = {NULL, &sink_kind, &function_kind,
                                                         &source_kind};
    const char *slash = strrchr(path, '/');
    struct reading reading = {deployment,
                              arena_text(&deployment->arena, path, slash ? slash + 1 - path : 0),
                              NULL, error};
    for (size_t i = 0; i < LENGTH(order); i++) {
        node_each(namespace, node_get(setup->root, "namespaces")) {
            reading.namespace = namespace;
            TRY(read_section(&reading, order[i]));
        }
        if (order[i] == &function_kind && deployment->declarations.count > 0)
            order_functions(deployment);
    }
    return OK;
}

void deployment_free(struct deployment *deployment)
{
    vec_each(declaration, &deployment->declarations)
        json_decref(declaration->config);
    vec_free(&deployment->declarations);
    arena_free(&deployment->arena);
}

const struct declaration *deployment_first_component(const struct deployment *deployment)
{
    vec_each(declaration, &deployment->declarations)
        if (declaration->kind)
            return declaration;
    return NULL;
}

bool deployment_has_readers(const struct deployment *deployment)
{
    const struct declaration *first = deployment_first_component(deployment);
    return first && first->kind != &source_kind;
}
