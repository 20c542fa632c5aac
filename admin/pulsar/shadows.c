/* Shadow topics: who may make one, and the list that their source keeps. */
#include "admin/pulsar/routes.h"

enum err authorize_shadow_source(struct request *request, const json_t *properties)
{
    const char *text = json_text_at(properties, SHADOW_SOURCE);
    struct topic_name source;
    if (!text)
        return OK;
    TRY(topic_name_parse(text, request->arena, &source, request->error));
    return request_may(request, FOR_ADMIN, (struct resource){.topic = &source})
               ? OK
               : request->error->code;
}

static enum err get_shadows(struct request *request)
{
    json_auto_t *names = family_listed_shadows(request->family);
    return json_array_size(names) > 0 ? reply_json(request, json_incref(names))
                                      : reply_empty(request);
}

static enum err set_shadows(struct request *request)
{
    json_auto_t *names = NULL;
    if (!request->name.persistent)
        return request_fail(request, ERR_INVALID,
                            "Only persistent source topic is supported with shadow topics.");
    if (json_is_given(request->body))
        TRY(shape_read(&(struct shape){.type = SHAPE_TEXTS}, request->body, "The shadow topics",
                       &names, request->error));
    if (json_array_size(names) == 0)
        return request_fail(
            request, ERR_INVALID,
            "Cannot specify empty shadow topics, please use remove command instead.");
    return family_list_shadows(request->family, names, request->error);
}

static enum err remove_shadows(struct request *request)
{
    return family_list_shadows(request->family, NULL, request->error);
}

/* clang-format off */
const struct route shadow_routes[] = {
    {"GET", TOPIC_PATH "/shadowTopics", OF_FAMILY, FOR_ADMIN, get_shadows,
     .summary = "The shadow topics that a topic lists"},
    {"PUT", TOPIC_PATH "/shadowTopics", OF_FAMILY, FOR_ADMIN, set_shadows,
     .summary = "List shadow topics, which then keep their source from being deleted",
     .body = "[\"persistent://public/default/orders-shadow\"]"},
    {"DELETE", TOPIC_PATH "/shadowTopics", OF_FAMILY, FOR_ADMIN, remove_shadows,
     .summary = "Empty a topic's list of shadow topics"},
    {0},
};
/* clang-format on */
