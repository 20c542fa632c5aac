/* The OpenAPI document, which follows from the route table. */
#include "admin/geminga/routes.h"

#include "admin/router/router.h"
#include "base/version.h"

#include <ctype.h>

static const char *const permission_names[] = {
    [FOR_UNSTATED] = "nobody",     [FOR_ANYONE] = "anyone",      [FOR_ANY_ROLE] = "any role",
    [FOR_CLIENT] = "client",       [FOR_PRODUCER] = "producer",  [FOR_CONSUMER] = "consumer",
    [FOR_FUNCTIONS] = "functions", [FOR_SOURCES] = "sources",    [FOR_SINKS] = "sinks",
    [FOR_PACKAGES] = "packages",   [FOR_ADMIN] = "tenant admin", [FOR_SUPER_USER] = "super-user",
};

/* Describes an example, to the depth that it has. */
static json_t *schema_like(json_t *example)
{
    static const char *const types[] = {
        [JSON_OBJECT] = "object",   [JSON_ARRAY] = "array", [JSON_STRING] = "string",
        [JSON_INTEGER] = "integer", [JSON_REAL] = "number", [JSON_TRUE] = "boolean",
        [JSON_FALSE] = "boolean",   [JSON_NULL] = "string",
    };
    json_t *schema = json_pack("{ss}", "type", types[json_typeof(example)]);
    if (json_is_array(example))
        json_put(schema, "items",
                 json_array_size(example) ? schema_like(json_array_get(example, 0))
                                          : json_object());
    if (json_is_object(example)) {
        json_t *properties = json_object();
        const char *key;
        json_t *value;
        json_object_foreach(example, key, value)
            json_put(properties, key, schema_like(value));
        json_put(schema, "properties", properties);
    }
    return schema;
}

static json_t *content_like(const char *literal)
{
    json_t *example = json_of_literal(literal);
    json_t *schema = schema_like(example);
    return json_pack("{s{so so}}", "application/json", "schema", schema, "example", example);
}

static json_t *parameters_of(const struct route *route)
{
    json_t *parameters = json_array();
    for (const char *at = route->path; (at = strchr(at, '{')); at++) {
        json_t *choices =
            text_after(at, "{domain}") ? json_pack("[ss]", "persistent", "non-persistent") : NULL;
        json_array_append_new(parameters,
                              json_pack("{ss% ss sb s{ss so*}}", "name", at + 1,
                                        strcspn(at + 1, "}"), "in", "path", "required", true,
                                        "schema", "type", "string", "enum", choices));
    }
    for (const char *at = route->query; at && *(at += strspn(at, " ")); at += strcspn(at, " ")) {
        const char *type = strchr(at, ':');
        INVARIANT(type);
        json_array_append_new(parameters, json_pack("{ss% ss s{ss%}}", "name", at,
                                                    (size_t)(type - at), "in", "query", "schema",
                                                    "type", type + 1, strcspn(type + 1, " ")));
    }
    return parameters;
}

static json_t *responses_of(const struct route *route)
{
    json_t *responses = json_pack("{s{ss}}", "default", "$ref", "#/components/responses/Error");
    const struct policy *policy = text_equal(route->method, "GET") ? route->policy : NULL;
    if (route->refusal)
        json_put(responses, "501", json_pack("{ss}", "description", route->refusal));
    else
        json_put(responses, "2XX",
                 json_pack("{ss so*}", "description", "Success, once any change is on disk",
                           "content",
                           policy && !policy->variant ? content_like(policy->example) : NULL));
    return responses;
}

/* A route's tag is the first segment after the version, as "clusters" in /admin/v2/clusters. */
static json_t *tag_of(const char *path)
{
    const char *version = strstr(path, "/v");
    const char *tag = version && isdigit((unsigned char)version[2]) ? version + 4 : path + 1;
    return text_after(tag, "{domain}") ? json_string("topics")
                                       : json_stringn(tag, strcspn(tag, "/"));
}

static json_t *operation_of(const struct route *route)
{
    json_t *operation = json_pack("{s[o] ss* so so ss ss*}", "tags", tag_of(route->path), "summary",
                                  route->refusal ? "Not served" : route->summary, "parameters",
                                  parameters_of(route), "responses", responses_of(route),
                                  "x-permission", permission_names[route->permission], "x-policy",
                                  route->policy ? route->policy->name : NULL);
    if (route->body)
        json_put(operation, "requestBody", json_pack("{so}", "content", content_like(route->body)));
    return operation;
}

static enum err get_openapi(struct request *request)
{
    json_t *paths = json_object();
    const struct route *route;
    for (size_t i = 0; (route = router_route(request->router, i)); i++) {
        struct short_text method = text_short("%s", route->method);
        for (char *at = method.text; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        if (!json_object_get(paths, route->path))
            json_put(paths, route->path, json_object());
        json_put(json_object_get(paths, route->path), method.text, operation_of(route));
    }
    return reply_json(request,
                      json_pack("{ss s{ss ss} so s{s{s{ss so}}}}", "openapi", "3.0.3", "info",
                                "title", "Geminga's admin API", "version", GEMINGA_VERSION, "paths",
                                paths, "components", "responses", "Error", "description",
                                "Refused, and nothing has changed", "content",
                                content_like("{\"reason\":\"Namespace does not exist\"}")));
}

/* clang-format off */
const struct route openapi_routes[] = {
    {"GET", "/geminga/v1/openapi.json", OF_BROKER, FOR_ANY_ROLE, get_openapi,
     .summary = "This document"},
    {0},
};
/* clang-format on */
