/* This broker, and how to reach it. */
#include "admin/routes/routes.h"

#include "base/version.h"

/* Like every reply it waits for the commit in progress, so a stuck disk shows as no answer. */
static enum err get_health(struct request *request)
{
    if (store_is_full(request->broker->store))
        return error_set(request->error, ERR_STORAGE,
                         "The disk is nearly full, so publishing is held");
    return reply_text(request, "ok");
}

static enum err get_ready(struct request *request)
{
    return reply_text(request, "ok");
}

/* Tools choose features by this, so it is the version of the API. */
static enum err get_version(struct request *request)
{
    return reply_text(request, PULSAR_VERSION);
}

static enum err lookup_topic(struct request *request)
{
    struct broker *broker = request->broker;
    TRY(broker_lookup(broker, &request->name, request_query(request, "listenerName"),
                      request->error));
    /* The C++ client refuses a reply without brokerUrlTls, even when it uses no TLS. */
    return reply_json(request, json_pack("{ss ss ss ss ss}", "brokerUrl", broker->service_url,
                                         "nativeUrl", broker->service_url, "httpUrl",
                                         broker->web_url, "brokerUrlTls", "", "brokerUrlSsl", ""));
}

/* clang-format off */
const struct route broker_routes[] = {
    {"GET", "/admin/v2/brokers/health",                               OF_BROKER,     .handle = get_health},
    {"GET", "/admin/v2/brokers/ready",                                OF_BROKER,     .handle = get_ready},
    {"GET", "/admin/v2/brokers/version",                              OF_BROKER,     .handle = get_version},
    {"GET", "/lookup/v2/topic/{domain}/{tenant}/{namespace}/{topic}", OF_TOPIC_NAME, .handle = lookup_topic},
    {0},
};
/* clang-format on */
