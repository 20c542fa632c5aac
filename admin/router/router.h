/* The router matches requests to the routes that it is given, and runs them. It knows no route. */
#pragma once

#include "admin/router/request.h"

struct router_hooks {
    /* Sees each authorized request, and returns true if it has set the response. */
    bool (*intercept)(struct request *request);
    /* Gives a broker that has been reset the set-up that it started with. */
    enum err (*restore_setup)(const struct router *router, struct error *error);
    /* May change the error of a request that has a misfit. */
    void (*reword)(struct request *request);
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

/* Returns a route by the order in which they were added, or NULL past the last. */
const struct route *router_route(const struct router *router, size_t index);

/* A route call asks for a route's work from inside the broker, and so without a login. The route
 * must be one that answers at once, and with no body. */
struct route_call {
    const char *method, *path; /* as in its row */
    struct parameter parameters[5];
    json_t *body;
};

enum err router_call(const struct router *router, struct broker *broker,
                     const struct route_call *call, struct error *error);
