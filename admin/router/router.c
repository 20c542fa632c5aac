#include "admin/router/router.h"

struct path {
    const char *segments[MOST_PATH_SEGMENTS];
    size_t count;
};

struct compiled_route {
    struct route route;
    struct path path;
};

static enum err no_such_route(const struct http_request *http, struct error *error)
{
    return error_set(error, ERR_NOT_FOUND, "No such route: %s %.*s", http->method,
                     (int)min(strcspn(http->target, "?"), 500), http->target);
}

/* Splits a path before decoding, so that a name may hold an escaped slash. Fails if too deep. */
static bool split(struct arena *arena, const char *text, struct path *path)
{
    for (path->count = 0; *(text += strspn(text, "/")) && *text != '?';
         text += strcspn(text, "/?")) {
        if (path->count == MOST_PATH_SEGMENTS)
            return false;
        path->segments[path->count++] = arena_text(arena, text, strcspn(text, "/?"));
    }
    return true;
}

static bool is_parameter(const char *segment)
{
    return segment[0] == '{';
}

/* Returns -1 for no match, 0 where the pattern takes anything, and 1 for a closer match. */
static int match_segment(const char *pattern, const char *segment)
{
    if (text_equal(pattern, "{domain}"))
        return text_equal(segment, "persistent") || text_equal(segment, "non-persistent") ||
                       text_equal(segment, "topic") || text_equal(segment, "segment")
                   ? 1
                   : -1;
    return is_parameter(pattern) ? 0 : text_equal(pattern, segment) ? 1 : -1;
}

/* Returns -1 for no match. A score is the higher, the earlier the route's literal segments come. */
static int match(const struct path *pattern, const struct path *path)
{
    int score = pattern->count == path->count ? 0 : -1;
    for (size_t i = 0; i < path->count && score >= 0; i++) {
        int closeness = match_segment(pattern->segments[i], path->segments[i]);
        score = closeness < 0 ? -1 : score * 2 + closeness;
    }
    return score;
}

/* Java's admin library encodes the name of a topic's subscription twice. Others do so once, and a
 * second decoding would spoil their plus and percent signs. */
static bool is_encoded_twice(const struct request *request, const char *parameter)
{
    return text_equal(parameter, "subscription") &&
           strstr(request->route->path, "{topic}/subscription/") &&
           text_after(http_header(request->http, "User-Agent") ?: "", "Pulsar-Java");
}

static enum err bind_parameters(struct request *request, const struct path *pattern,
                                const struct path *path)
{
    for (size_t i = 0; i < path->count; i++) {
        const char *segment = pattern->segments[i];
        if (!is_parameter(segment))
            continue;
        struct parameter parameter = {
            .name = arena_text(request->arena, segment + 1, strlen(segment) - 2)};
        TRY(url_decode(request->arena, path->segments[i], strlen(path->segments[i]),
                       &parameter.value, request->error));
        if (is_encoded_twice(request, parameter.name))
            TRY(url_decode(request->arena, parameter.value, strlen(parameter.value),
                           &parameter.value, request->error));
        vec_push(&request->path, parameter);
    }
    return OK;
}

static enum err find_route(const struct router *router, const struct http_request *http,
                           struct path *path, const struct compiled_route **best,
                           struct error *error)
{
    if (!split(http->arena, http->target, path))
        return no_such_route(http, error);

    const char *method = text_equal(http->method, "HEAD") ? "GET" : http->method;
    int best_score = -1;
    bool known_path = false;
    vec_each(candidate, &router->routes) {
        int score = match(&candidate->path, path);
        known_path |= score >= 0;
        if (score > best_score && text_equal(candidate->route.method, method)) {
            *best = candidate;
            best_score = score;
        }
    }
    if (!known_path)
        return no_such_route(http, error);
    if (!*best)
        return error_set(error, ERR_NOT_ALLOWED, "This route does not take %s", http->method);
    return OK;
}

static enum err run(const struct router *router, const struct http_request *http,
                    struct request *request)
{
    int64_t largest = request->broker->settings->access.max_http_body;
    if (largest > 0 && (int64_t)http->body.size > largest)
        return request_fail(request, ERR_TOO_LARGE,
                            "The body exceeds httpMaxRequestSize, which is %" PRId64, largest);

    struct path path;
    const struct compiled_route *found = NULL;
    enum err err = find_route(router, http, &path, &found, request->error);
    /* Even a missing route is reported only after a login. */
    if (!found || found->route.permission != FOR_ANYONE)
        TRY(request_log_in(request));
    if (!found)
        return err;

    const char *query = strchr(http->target, '?');
    request->route = &found->route;
    TRY(bind_parameters(request, &found->path, &path));
    TRY(request_authorize(request));
    if (router->hooks->intercept(request))
        return OK;
    TRY(request_prepare(request, query ? query + 1 : "", http->body));
    if (found->route.refusal)
        return request_fail(request, ERR_UNSUPPORTED, "%s", found->route.refusal);
    return found->route.handle(request);
}

/* Each request pays for its share of a second, and a lull saves up one second at most. */
static bool is_within_rate(struct router *router)
{
    const struct broker *broker = router->server.broker;
    const struct access_settings *access = &broker->settings->access;
    double now_ms = (double)broker->env->now_ms;
    if (!access->limit_http_rate)
        return true;
    if (router->paid_until_ms >= now_ms)
        return false;
    if (router->paid_until_ms < now_ms - 1000)
        router->paid_until_ms = now_ms - 1000;
    router->paid_until_ms += 1000 / access->http_rate;
    return true;
}

static struct http_response handle(struct http_server *server, const struct http_request *http)
{
    if (!is_within_rate(container_of(server, struct router, server)))
        return http_json(
            429, json_pack("{ss}", "reason", "Too Many Requests: see httpRequestsMaxPerSecond"));
    struct error error;
    struct request request = {
        .router = container_of(server, struct router, server),
        .http = http,
        .broker = server->broker,
        .registry = &server->broker->registry,
        .arena = http->arena,
        .response.status = 204,
        .error = &error,
    };
    enum err err = run(request.router, http, &request);
    if (err && request.misfit)
        request.router->hooks->reword(&request);
    request_free(&request);
    return err ? http_error(&error) : request.response;
}

enum err router_call(const struct router *router, struct broker *broker,
                     const struct route_call *call, struct error *error)
{
    SCRATCH_ARENA(arena);
    struct request request = {
        .router = router,
        .broker = broker,
        .registry = &broker->registry,
        .arena = &arena,
        .body = json_incref(call->body),
        .error = error,
    };
    vec_each(candidate, &router->routes)
        if (text_equal(candidate->route.path, call->path) &&
            text_equal(candidate->route.method, call->method))
            request.route = &candidate->route;
    INVARIANT(request.route);
    for (size_t i = 0; i < LENGTH(call->parameters) && call->parameters[i].name; i++)
        vec_push(&request.path, call->parameters[i]);
    enum err err = request_find_subject(&request);
    if (!err)
        err = request.route->handle(&request);
    INVARIANT(!request.response.body && !request.response.later);
    request_free(&request);
    return err;
}

static struct body_rule body_rule(struct http_server *server, const struct http_request *http)
{
    struct path path;
    const struct compiled_route *found = NULL;
    SCRATCH_ARENA(arena);
    struct http_request head = *http;
    head.arena = &arena;
    find_route(container_of(server, struct router, server), &head, &path, &found,
               &(struct error){0});
    struct body_rule rule = {max(found ? found->route.largest_body : 0, HTTP_USUAL_BODY),
                             found && found->route.streamed_body};
    int64_t configured = server->broker->settings->access.max_http_body;
    if (rule.streamed && configured > 0)
        rule.largest = min(rule.largest, configured);
    return rule;
}

void router_add(struct router *router, const struct route *route)
{
    struct compiled_route compiled = {.route = *route};
    INVARIANT(!route->test_controls || route->permission == FOR_SUPER_USER);
    compiled.route.path = arena_copy(&router->arena, route->path);
    compiled.route.summary = arena_copy(&router->arena, route->summary);
    compiled.route.query = arena_copy(&router->arena, route->query);
    INVARIANT(split(&router->arena, route->path, &compiled.path));
    vec_push(&router->routes, compiled);
}

const struct route *router_route(const struct router *router, size_t index)
{
    return index < router->routes.count ? &router->routes.items[index].route : NULL;
}

void router_init(struct router *router, struct broker *broker, const struct router_hooks *hooks)
{
    *router = (struct router){.server = {broker, handle, body_rule}, .hooks = hooks};
}

void router_free(struct router *router)
{
    vec_free(&router->routes);
    arena_free(&router->arena);
}
