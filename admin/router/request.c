#include "admin/router/request.h"

#include "base/json_parse.h"

#include <ctype.h>

#define DEEPEST_BODY 32

enum err url_decode(struct arena *arena, const char *text, size_t size, const char **decoded,
                    struct error *error)
{
    char *out = arena_allocate(arena, size + 1);
    *decoded = out;
    for (size_t i = 0; i < size; i++, out++) {
        *out = (char)(text[i] == '+' ? ' ' : text[i]);
        if (text[i] != '%')
            continue;
        bool sound = i + 2 < size && isxdigit((unsigned char)text[i + 1]) &&
                     isxdigit((unsigned char)text[i + 2]);
        *out = (char)(sound ? strtol((char[]){text[i + 1], text[i + 2], '\0'}, NULL, 16) : 0);
        if (*out == '\0')
            return error_set(error, ERR_BAD_REQUEST, "'%.*s' has a bad percent escape",
                             (int)min(size, 200), text);
        i += 2;
    }
    *out = '\0';
    return OK;
}

static const char *find(const struct parameter *parameters, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (text_equal(parameters[i].name, name))
            return parameters[i].value;
    return NULL;
}

const char *request_path(const struct request *request, const char *name)
{
    return find(request->path.items, request->path.count, name);
}

const char *request_query(const struct request *request, const char *name)
{
    return find(request->query.items, request->query.count, name);
}

static enum err read_int(const struct request *request, const char *name, const char *text,
                         int64_t *value)
{
    if (!text_to_int(text, value))
        return request_fail(request, ERR_BAD_REQUEST, "%s must be a whole number, not '%s'", name,
                            text);
    return OK;
}

enum err request_path_int(const struct request *request, const char *name, int64_t *value)
{
    return read_int(request, name, request_path(request, name), value);
}

enum err request_flag(const struct request *request, const char *name, bool *value)
{
    const char *text = request_query(request, name);
    if (text && *text && !text_to_bool(text, value))
        return request_fail(request, ERR_BAD_REQUEST, "%s must be true or false, not '%s'", name,
                            text);
    return OK;
}

enum err request_query_int(const struct request *request, const char *name, int64_t *value)
{
    const char *text = request_query(request, name);
    return text && *text ? read_int(request, name, text, value) : OK;
}

enum err request_query_choice(const struct request *request, const char *name,
                              const char *const *choices, int *value)
{
    const char *text = request_query(request, name);
    json_auto_t *given = text && *text ? json_of_text(text) : NULL;
    return json_read_choice(given, name, choices, value, request->error);
}

const json_t *request_new_value(const struct request *request)
{
    return text_equal(request->route->method, "DELETE") ? NULL : request->body ?: json_null();
}

enum err request_misfit(struct request *request, enum misfit misfit, enum err err)
{
    if (err)
        request->misfit = misfit;
    return err;
}

const char *request_join(const struct request *request, const char *owner, const char *name)
{
    return arena_format(request->arena, "%s/%s", owner, name);
}

enum err reply_json(struct request *request, json_t *json)
{
    if (!json)
        return reply_empty(request);
    request->response = http_json(200, json);
    return OK;
}

enum err reply_text(struct request *request, const char *text)
{
    request->response = http_text(200, "text/plain; charset=utf-8", text_copy(text));
    return OK;
}

enum err reply_empty(struct request *request)
{
    request->response.status = 200;
    return OK;
}

enum err reply_fixed(struct request *request)
{
    const char *answer = request->route->answer;
    return answer[0] == '{' || answer[0] == '[' ? reply_json(request, json_of_literal(answer))
                                                : reply_text(request, answer);
}

enum err reply_later(struct request *request, struct http_task *task)
{
    request->response.later = task;
    return OK;
}

static enum err parse_query(struct request *request, const char *query)
{
    while (*query) {
        size_t size = strcspn(query, "&");
        size_t name_size = strcspn(query, "=&");
        size_t value_at = min(name_size + 1, size);
        struct parameter parameter;
        TRY(url_decode(request->arena, query, name_size, &parameter.name, request->error));
        TRY(url_decode(request->arena, query + value_at, size - value_at, &parameter.value,
                       request->error));
        vec_push(&request->query, parameter);
        query += size + (query[size] == '&');
    }
    return OK;
}

static enum err parse_body(struct request *request, struct slice body)
{
    if (request->route->text_body) {
        request->body = json_of_text(
            body.size > 0 ? arena_text(request->arena, (const char *)body.data, body.size) : "");
        return OK;
    }
    while (body.size > 0 && isspace(body.data[0]))
        body = slice_from(body, 1);
    if (body.size == 0)
        return OK;
    json_error_t problem;
    request->body = json_parse((const char *)body.data, body.size, JSON_DECODE_ANY, &problem);
    if (!request->body)
        return request_fail(request, ERR_BAD_REQUEST,
                            "The body is not valid JSON: %s, at line %d, column %d", problem.text,
                            problem.line, problem.column);
    /* Parts of a body are stored inside records, which must stay within what jansson will load. */
    if (json_depth(request->body) > DEEPEST_BODY)
        return request_fail(request, ERR_BAD_REQUEST, "The body is nested more than %d deep",
                            DEEPEST_BODY);
    return OK;
}

static enum err find_namespace(struct request *request)
{
    const char *tenant = request_path(request, "tenant");
    const char *local_name = request_path(request, "namespace");
    TRY(name_check("Tenant", tenant, request->error));
    TRY(name_check("Namespace", local_name, request->error));
    return request_misfit(request, NO_NAMESPACE,
                          namespace_find(request->registry,
                                         request_join(request, tenant, local_name),
                                         &request->namespace, request->error));
}

/* The schema routes name no domain, since namesakes share a schema. */
static const char *domain_of(const struct request *request, const char *path)
{
    if (request_path(request, "domain"))
        return request_path(request, "domain");
    return text_after(request->route->path, SCALABLE_PATH) ||
                   map_get(&request->registry->families,
                           arena_format(request->arena, SCALABLE_SCHEME "%s", path))
               ? "topic"
               : "persistent";
}

static enum err parse_topic_name(struct request *request)
{
    const char *path =
        arena_format(request->arena, "%s/%s/%s", request_path(request, "tenant"),
                     request_path(request, "namespace"), request_path(request, "topic"));
    const char *descriptor = request_path(request, "descriptor");
    const char *name =
        descriptor ? arena_format(request->arena, SEGMENT_SCHEME "%s/%s", path, descriptor)
                   : arena_format(request->arena, "%s://%s", domain_of(request, path), path);
    return topic_name_parse(name, request->arena, &request->name, request->error);
}

enum err request_log_in(struct request *request)
{
    const struct http_request *http = request->http;
    return access_login_http(request->broker->access, http_header(http, "Authorization"),
                             http_header(http, "X-Original-Principal"), http->stream,
                             &request->identity, request->error);
}

/* Whoever may begin a transaction must be able to count and find its coordinators. */
static bool seeks_coordinators(const struct request *request)
{
    const struct route *route = request->route;
    return text_equal(request->name.base, COORDINATOR_TOPIC) && text_equal(route->method, "GET") &&
           (text_after(route->path, "/lookup/") ||
            text_equal(route->path, TOPIC_PATH "/partitions"));
}

enum err request_authorize(struct request *request)
{
    const char *namespace = request_path(request, "namespace");
    enum permission permission = request->route->permission;
    struct resource resource = {.subscription = request_path(request, "subscription"),
                                .needs_super_user = request->route->test_controls,
                                .policy = request->route->policy};
    if (request_path(request, "topic")) {
        TRY(parse_topic_name(request));
        resource.topic = &request->name;
        if (seeks_coordinators(request))
            permission = FOR_ANY_ROLE;
    } else if (namespace) {
        resource.namespace = request_join(request, request_path(request, "tenant"), namespace);
    } else {
        resource.tenant = request_path(request, "tenant");
    }
    enum err err = authorize(request->broker->access, &request->identity, permission, resource,
                             request->error);
    if ((err == ERR_UNAUTHORIZED || err == ERR_FORBIDDEN) && permission != FOR_SUPER_USER)
        request->misfit = resource.policy ? NO_RIGHT_TO_POLICY : NO_RIGHT;
    if (err == ERR_UNAUTHORIZED && request->route->forbids)
        return request->error->code = ERR_FORBIDDEN;
    return err;
}

bool request_may(const struct request *request, enum permission permission,
                 struct resource resource)
{
    return authorize(request->broker->access, &request->identity, permission, resource,
                     request->error) == OK;
}

static enum misfit missing_topic(const struct request *request)
{
    if (request->name.scalable)
        return NO_MISFIT;
    if (request->name.partition < 0)
        return NO_TOPIC;
    const struct family *family = map_get(&request->registry->families, request->name.base);
    return family && family->partitioned ? NO_PARTITION : NO_PARTITIONS;
}

enum err request_find_topics(struct request *request)
{
    enum err err = topics_find(request->registry, &request->name, &request->family,
                               &request->topics, request->error);
    if (err)
        return request_misfit(request, missing_topic(request), err);
    if (family_is_plain(request->family) || request->name.partition >= 0)
        request->topic = request->topics.list.items[0];
    return OK;
}

static enum err find_topics(struct request *request, enum subject subject)
{
    const struct topic_name *name = &request->name;
    if (!name->full)
        TRY(parse_topic_name(request));
    struct family *family = map_get(&request->registry->families, name->base);
    if (request->route->takes_fenced && family && family->fence) {
        request->family = family;
        return OK;
    }
    enum err err = namespace_of_topic(request->registry, name, &request->namespace, request->error);
    TRY(request_misfit(request, err == ERR_NOT_FOUND ? NO_NAMESPACE_FOR_TOPIC : NO_MISFIT, err));
    if (request->route->not_on_shadow)
        TRY(family_refuse_shadow(family, request->error));
    if (subject == OF_TOPIC_NAME)
        return OK;
    if ((subject == OF_FAMILY || subject == OF_PARTITIONED) && name->partition >= 0)
        return request_misfit(
            request, IS_PARTITION,
            request_fail(request, ERR_INVALID,
                         "This applies to a whole topic and not to one partition: use %s",
                         name->base));
    if ((subject == OF_PERSISTENT_TOPIC || subject == OF_PERSISTENT_TOPICS) && !name->persistent)
        return request_misfit(
            request, IS_NON_PERSISTENT,
            request_fail(request, ERR_NOT_ALLOWED,
                         "This is not allowed on a non-persistent topic, which keeps no messages"));
    TRY(request_find_topics(request));
    if ((subject == OF_TOPIC || subject == OF_PERSISTENT_TOPIC) && name->scalable &&
        !request->topic)
        return request_fail(request, ERR_NOT_ALLOWED,
                            "This is not allowed on a scalable topic: name one segment of %s",
                            name->full);
    if (subject == OF_PERSISTENT_TOPIC && !request->topic)
        return request_misfit(
            request, IS_PARTITIONED,
            request_fail(request, ERR_NOT_ALLOWED,
                         "This is not allowed on a partitioned topic: name one partition of %s",
                         name->full));
    if (subject == OF_PARTITIONED && request->topic)
        return request_misfit(request, name->persistent ? NO_MISFIT : IS_PLAIN_NON_PERSISTENT,
                              request_fail(request, ERR_NOT_FOUND,
                                           "Partitioned Topic %s not found: it has no partitions",
                                           name->full));
    if (subject == OF_TOPIC && !request->topic)
        return request_fail(
            request, ERR_NOT_FOUND,
            "Topic %s not found: it is partitioned, so name one partition or use the "
            "route for partitioned topics",
            name->full);
    return OK;
}

enum err request_prepare(struct request *request, const char *query, struct slice body)
{
    TRY(parse_query(request, query));
    if (request->route->test_controls && !request->broker->controls)
        return request_fail(request, ERR_FORBIDDEN,
                            "The test controls are off. Start the broker with --test-controls, and "
                            "only if its data may be lost");
    if (!request->route->raw_body && !request->route->streamed_body)
        TRY(parse_body(request, body));
    return request_find_subject(request);
}

enum err request_find_subject(struct request *request)
{
    switch (request->route->subject) {
    case OF_BROKER:
        return OK;
    case OF_CLUSTER:
        return request_misfit(request, NO_CLUSTER,
                              cluster_find(request->registry, request_path(request, "cluster"),
                                           &request->cluster, request->error));
    case OF_TENANT:
        TRY(name_check("Tenant", request_path(request, "tenant"), request->error));
        return request_misfit(request, NO_TENANT,
                              tenant_find(request->registry, request_path(request, "tenant"),
                                          &request->tenant, request->error));
    case OF_NAMESPACE:
        return find_namespace(request);
    default:
        return find_topics(request, request->route->subject);
    }
}

void request_free(struct request *request)
{
    vec_free(&request->path);
    vec_free(&request->query);
    vec_free(&request->topics.list);
    json_decref(request->body);
}
