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

/* A part of the init file is set up by a client of the router, after the start and each reset. */
struct late_setup {
    bool is_pending; /* health checks fail until it is not, and a reset is not answered */
    struct list reset_callers;
};

struct router {
    struct http_server server;
    const struct router_hooks *hooks;
    struct late_setup *late_setup; /* NULL if the init file has no such part */
    struct arena arena;
    VEC(struct compiled_route) routes;
    double paid_until_ms; /* under httpRequestsMaxPerSecond */
};

static inline bool router_awaits_setup(const struct router *router)
{
    return router->late_setup && router->late_setup->is_pending;
}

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
