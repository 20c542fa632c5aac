#include "cli/functions/package.h"

#include "cli/functions/config.h"

enum err package_path(const char *name, char **path, struct error *error)
{
    const char *const *types = config_field_named(package_fields, "type")->choices;
    SCRATCH_TEXT(copy) = text_copy(name);
    char *rest = copy;
    int type = text_choice(strsep(&rest, ":"), types);
    rest = rest && text_after(rest, "//") ? rest + strlen("//") : NULL;
    const char *tenant = strsep(&rest, "/"), *namespace = strsep(&rest, "/");
    const char *local = strsep(&rest, "@");
    const char *parts[] = {tenant, namespace, local, text_given(rest) ? rest : "latest"};

    SCRATCH_ARENA(arena);
    const char *route = "";
    for (size_t i = 0; i < LENGTH(parts); i++) {
        if (type < 0 || !text_given(parts[i]) || strpbrk(parts[i], "/@"))
            return error_set(error, ERR_BAD_REQUEST,
                             "Expected a package such as function://public/default/name@1.0, where "
                             "the type may also be source or sink, not '%s'",
                             name);
        SCRATCH_TEXT(escaped) = url_escape(parts[i]);
        route = arena_format(&arena, "%s/%s", route, escaped);
    }
    *path = text_format("/admin/v3/packages/%s%s", types[type], route);
    return OK;
}

enum err package_send(struct rest *rest, const char *path, const char *file, const json_t *metadata,
                      struct error *error)
{
    SCRATCH_TEXT(text) = json_to_text(metadata);
    const struct form_part form[] = {
        {"metadata", "application/json", .text = text},
        {"file", "application/octet-stream", .file = file},
        {0},
    };
    return rest_send_form(rest, "POST", path, form, error);
}

enum err package_describe(struct rest *rest, const char *path, const json_t *metadata,
                          struct error *error)
{
    SCRATCH_TEXT(route) = text_format("%s/metadata", path);
    SCRATCH_TEXT(text) = json_to_text(metadata);
    return rest_send(rest, "PUT", route, "application/json", slice_of_text(text), error);
}
