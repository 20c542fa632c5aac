/* This broker, and how to reach it. */
#include "admin/pulsar/routes.h"

#include "admin/router/router.h"
#include "base/log.h"
#include "base/version.h"

#define BROKERS_PATH "/admin/v2/brokers"
#define LOOKUP_PATH "/lookup/v2/topic/{domain}/{tenant}/{namespace}/{topic}"

static enum err no_such_broker(const struct request *request, const char *asked)
{
    return request_fail(request, ERR_NOT_FOUND,
                        "Broker id '%.200s' not found in available brokers. There is only %s",
                        asked, request->broker->listeners.broker_id);
}

enum err check_own_broker(const struct request *request, const char *parameter)
{
    const char *asked = request_query(request, parameter);
    const char *own = request->broker->listeners.broker_id;
    if (asked && *asked && !text_equal(text_after(asked, "http://") ?: asked, own))
        return no_such_broker(request, asked);
    return OK;
}

static enum err check_health(struct request *request)
{
    if (router_awaits_setup(request->router))
        return request_fail(request, ERR_UNAVAILABLE,
                            "The init file's packages and functions are being set up");
    if (store_is_full(request->broker->store))
        return request_fail(request, ERR_DISK_FULL,
                            "The disk is nearly full, so publishing is held");
    return OK;
}

/* A health check waits for the commit in progress, so a stuck disk shows as no answer. */
static enum err get_health(struct request *request)
{
    TRY(check_own_broker(request, "brokerId"));
    TRY(check_health(request));
    return reply_text(request, "ok");
}

/* A check that failed for one topic would have the broker restarted, and the others with it. */
static enum err get_own_health(struct request *request)
{
    size_t fenced = map_count(&request->registry->fences.by_name);
    if (fenced == 0)
        return get_health(request);
    TRY(check_health(request));
    return reply_text(request,
                      arena_format(request->arena, "ok, but damage has set %zu topic%s aside",
                                   fenced, fenced == 1 ? "" : "s"));
}

/* Another cluster's brokers are known only to that cluster. */
static enum err check_own_cluster(const struct request *request)
{
    if (request->cluster &&
        !text_equal(request->cluster->name, request->broker->settings->cluster_name))
        return request_fail(request, ERR_NOT_FOUND,
                            "This broker is not in cluster %s. Ask at that cluster's serviceUrl",
                            request->cluster->name);
    return OK;
}

/* Health checks guess paths such as brokers/healthcheck, since Pulsar takes any word for the name
 * of its own cluster. A name that no cluster has is therefore a health check too. */
static enum err list_brokers(struct request *request)
{
    const char *named = request_path(request, "cluster");
    request->cluster = named ? map_get(&request->registry->clusters, named) : NULL;
    TRY(named && !request->cluster ? check_health(request) : check_own_cluster(request));
    return reply_json(request,
                      json_pack("[o]", json_of_text(request->broker->listeners.broker_id)));
}

static enum err get_leader(struct request *request)
{
    json_t *leader = json_object();
    json_put(leader, "serviceUrl", json_of_text(broker_url(request->broker, SCHEME_HTTP)));
    json_put(leader, "brokerId", json_of_text(request->broker->listeners.broker_id));
    return reply_json(request, leader);
}

/* The broker owns all bundles, since every topic is always loaded. */
static enum err list_owned_bundles(struct request *request)
{
    const char *asked = request_path(request, "broker"),
               *own = request->broker->listeners.broker_id;
    TRY(check_own_cluster(request));
    if (!text_equal(asked, own))
        return no_such_broker(request, asked);
    json_t *owned = json_object();
    json_auto_t *status = json_pack("{ss sb sb}", "broker_assignment", "shared", "is_controlled",
                                    false, "is_active", true);
    map_each(struct namespace, namespace, &request->registry->namespaces)
        for (size_t i = 0; i < bundles_count(&namespace->bundles); i++)
            json_object_set(owned,
                            request_join(request, namespace->name,
                                         bundle_name(bundles_at(&namespace->bundles, i)).text),
                            status);
    return reply_json(request, owned);
}

/* Quotas are always enforced, but applying the policies again has every topic look at once. */
static enum err check_quotas(struct request *request)
{
    registry_apply_settings(request->registry);
    return OK;
}

static enum err shut_down(struct request *request)
{
    log_info("Stopping at the request of %s", request->http->stream->peer.text);
    broker_stop(request->broker);
    return OK;
}

/* Configuration */

static enum err list_dynamic_names(struct request *request)
{
    return reply_json(request, dynamic_setting_names());
}

static enum err get_overrides(struct request *request)
{
    return reply_json(request, catalog_list(&request->broker->live_settings.overrides, NULL));
}

static enum err get_runtime_settings(struct request *request)
{
    return reply_json(request, live_settings_to_json(&request->broker->live_settings));
}

/* Sets the override that the path names or, if the path has no value, removes it. */
static enum err change_override(struct request *request)
{
    const char *name = request_path(request, "name");
    const char *value = request_path(request, "value");
    /* Even without authorization, the super-users have the test controls to themselves. */
    if (request->broker->controls && text_equal(name, "superUserRoles") &&
        !request_may(request, FOR_SUPER_USER, (struct resource){.needs_super_user = true}))
        return request->error->code;
    TRY(broker_configure(request->broker, name, value, request->error));
    if (!value || !override_is_placeholder(name, value))
        return reply_empty(request);
    json_t *warning = json_sprintf("%s is stored, but has no effect: it is a switch", name);
    return reply_json(request, json_pack("{so}", "warning", warning));
}

/* Lookup */

static enum err lookup_bundle(struct request *request)
{
    return reply_text(
        request,
        bundle_name(bundle_of_topic(&request->namespace->bundles, request->name.full)).text);
}

static enum err lookup_topic(struct request *request)
{
    const char *listener = request_query(request, "listenerName")
                               ?: http_header(request->http, "X-Pulsar-ListenerName");
    const struct advertised *found;
    TRY(broker_lookup(request->broker, &request->name, listener, &found, request->error));
    /* The C++ client refuses a reply that lacks either URL, even the one that it does not use. */
    char *const *urls = found->urls;
    const char *url = urls[SCHEME_PULSAR] ? urls[SCHEME_PULSAR] : "";
    const char *tls_url = urls[SCHEME_PULSAR_TLS] ? urls[SCHEME_PULSAR_TLS] : "";
    return reply_json(request, json_pack("{ss ss ss* ss* ss ss*}", "brokerUrl", url, "nativeUrl",
                                         url, "httpUrl", urls[SCHEME_HTTP], "brokerUrlTls",
                                         urls[SCHEME_PULSAR_TLS], "brokerUrlSsl", tls_url,
                                         "httpUrlTls", urls[SCHEME_HTTPS]));
}

/* clang-format off */
const struct route broker_routes[] = {
    {"GET", BROKERS_PATH, OF_BROKER, FOR_SUPER_USER, list_brokers,
     .summary = "The active brokers, which is this one"},
    {"GET", BROKERS_PATH "/{cluster}", OF_BROKER, FOR_SUPER_USER, list_brokers,
     .summary = "The active brokers of this cluster"},
    {"GET", BROKERS_PATH "/leaderBroker", OF_BROKER, FOR_SUPER_USER, get_leader,
     .summary = "The leader, which is this broker"},
    {"GET", BROKERS_PATH "/{cluster}/{broker}/ownedNamespaces",
     OF_CLUSTER, FOR_SUPER_USER, list_owned_bundles,
     .summary = "The bundles that the broker owns, which is all of them"},
    {"GET", BROKERS_PATH "/health", OF_BROKER, FOR_SUPER_USER, get_health,
     .summary = "Answers ok if messages can be stored"},
    {"GET", "/geminga/v1/health", OF_BROKER, FOR_ANYONE, get_own_health,
     .summary = "The same without a login, and how many topics are set aside if any are"},
    {"GET", BROKERS_PATH "/ready", OF_BROKER, FOR_ANY_ROLE, reply_fixed,
     .summary = "Answers ok", .answer = "ok"},
    {"GET", "/status.html", OF_BROKER, FOR_ANYONE, reply_fixed,
     .summary = "Answers OK, for load balancers", .answer = "OK"},
    /* Tools choose features by the version, so it is Pulsar's and not Geminga's. */
    {"GET", BROKERS_PATH "/version", OF_BROKER, FOR_ANY_ROLE, reply_fixed,
     .summary = "The version of Pulsar's API that is served", .answer = PULSAR_VERSION},
    {"GET", BROKERS_PATH "/backlog-quota-check", OF_BROKER, FOR_SUPER_USER, check_quotas,
     .summary = "Check every backlog against its quota"},
    {"POST", BROKERS_PATH "/shutdown", OF_BROKER, FOR_SUPER_USER, shut_down,
     .summary = "Stop the broker, once all that it has accepted is on disk"},

    {"GET", BROKERS_PATH "/configuration", OF_BROKER, FOR_SUPER_USER, list_dynamic_names,
     .summary = "The settings that can be changed while the broker runs"},
    {"GET", BROKERS_PATH "/configuration/values", OF_BROKER, FOR_SUPER_USER, get_overrides,
     .summary = "The settings that have been so changed"},
    {"GET", BROKERS_PATH "/configuration/runtime", OF_BROKER, FOR_SUPER_USER, get_runtime_settings,
     .summary = "Every setting in force, but for secrets"},
    {"POST", BROKERS_PATH "/configuration/{name}/{value}", OF_BROKER, FOR_SUPER_USER, change_override,
     .summary = "Change a setting, at once and across restarts"},
    {"DELETE", BROKERS_PATH "/configuration/{name}", OF_BROKER, FOR_SUPER_USER, change_override,
     .summary = "Return a setting to its configured value"},
    {"GET", BROKERS_PATH "/internal-configuration", OF_BROKER, FOR_SUPER_USER, reply_fixed,
     .summary = "Where the metadata is kept",
     .answer = "{\"metadataStoreUrl\":\"lmdb:local\",\"zookeeperServers\":\"lmdb:local\","
               "\"configurationMetadataStoreUrl\":\"lmdb:local\",\"configurationStoreServers\":\"lmdb:local\"}"},
    {"GET", "/admin/v2/metadata/migration/status", OF_BROKER, FOR_SUPER_USER, reply_fixed,
     .summary = "The state of a move of the metadata, which never starts", .answer = "{\"phase\":\"NOT_STARTED\"}"},

    {"GET", LOOKUP_PATH, OF_TOPIC_NAME, FOR_CLIENT, lookup_topic,
     .summary = "The URLs of the broker that serves a topic", .query = "listenerName:string"},
    {"GET", LOOKUP_PATH "/bundle", OF_TOPIC_NAME, FOR_CLIENT, lookup_bundle,
     .summary = "The bundle that a topic belongs to"},
    {0},
};
/* clang-format on */
