/* Matches HTTP requests to the routes that it has been given, and runs them. It knows no route. */
#pragma once

#include "admin/router/request.h"

struct router_hooks {
    /* Why nothing is served at a path that has no route, for a 501. NULL leaves it a 404. */
    const char *(*absent_service)(const char *path);
    /* Sees each request once its caller is authorized. True if it has set the response. */
    bool (*intercept)(struct request *request);
    /* Gives a broker that has been reset the set-up that it started with. */
    enum err (*restore_setup)(const struct router *router, struct error *error);
};

struct router {
    struct http_server server;
    const struct router_hooks *hooks;
    struct arena arena;
    VEC(struct compiled_route) routes;
    double paid_until_ms; /* under httpRequestsMaxPerSecond */
};

void router_init(struct router *router, struct broker *broker, const struct router_hooks *hooks);
void router_free(struct router *router);

/* Copies the route, with its path, summary and query. */
void router_add(struct router *router, const struct route *route);

/* The routes in the order that they were added. NULL past the last. */
const struct route *router_route(const struct router *router, size_t index);

/* A route's work, asked for from inside the broker and so without a login. The route must be one
 * that answers at once, and with no body. */
struct route_call {
    const char *method, *path; /* as in its row */
    struct parameter parameters[5];
    json_t *body;
};

enum err router_call(const struct router *router, struct broker *broker,
                     const struct route_call *call, struct error *error);
