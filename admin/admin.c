#include "admin/admin.h"

#include "admin/console/routes.h"
#include "admin/functions/routes.h"
#include "admin/gateway/routes.h"
#include "admin/gateway/websocket/routes.h"
#include "admin/geminga/routes.h"
#include "admin/messages/routes.h"
#include "admin/metrics/routes.h"
#include "admin/pulsar/routes.h"
#include "admin/setup/setup.h"

/* clang-format off */
static const struct route *const tables[] = {
    /* Pulsar's admin API */
    broker_routes, broker_stats_routes, cluster_routes, isolation_routes, resource_routes,
    tenant_routes, namespace_routes, bundle_routes, permission_routes, policy_routes,
    topic_routes, topic_list_routes, stats_routes, internal_stats_routes, schema_routes,
    subscription_routes, cursor_routes, backlog_routes, peek_routes,
    scalable_routes, segment_routes, shadow_routes,
    compaction_routes, offload_routes, transaction_routes, unserved_routes,

    /* Pulsar's other services */
    metrics_routes, produce_routes, ws_routes, package_routes,

    /* Geminga's own */
    console_routes, overview_routes, browse_routes, policy_sheet_routes, explain_routes,
    openapi_routes, setup_routes, clock_routes, fault_routes, reset_routes,
    search_routes, tail_routes, message_routes, import_routes, send_back_routes,
};
/* clang-format on */

static bool intercept(struct request *request)
{
    const struct broker *broker = request->broker;
    if (broker->reset && !reset_admits(request->route)) {
        error_format(request->error, ERR_UNAVAILABLE, "The broker is being reset. Try again");
        request->response = http_error(request->error);
        return true;
    }
    return broker->controls && !request->route->test_controls && fault_answers(request);
}

static enum err restore_setup(const struct router *router, struct error *error)
{
    const struct setup *setup = container_of(router, struct admin, router)->initial_setup;
    return setup ? setup_apply(setup, router, router->server.broker, NULL, error) : OK;
}

struct admin *admin_new(struct broker *broker)
{
    static const struct router_hooks hooks = {intercept, restore_setup, word_as_pulsar};
    struct admin *admin = NEW(struct admin);
    router_init(&admin->router, broker, &hooks);
    for (size_t i = 0; i < LENGTH(tables); i++)
        for (const struct route *route = tables[i]; route->method; route++)
            router_add(&admin->router, route);
    policy_routes_add(&admin->router);
    worker_routes_add(&admin->router);
    return admin;
}

void admin_free(struct admin *admin)
{
    router_free(&admin->router);
    free(admin);
}

void admin_accept(void *owner, struct stream *stream)
{
    struct admin *admin = owner;
    http_accept(&admin->router.server, stream);
}
