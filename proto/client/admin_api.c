#include "proto/client/admin_api.h"

#include "base/url.h"

static enum err refusal(const struct http_call *call, struct error *error)
{
    const char *body = (const char *)call->reply->bytes;
    json_auto_t *reply = json_loads(body, 0, NULL);
    const char *reason = json_text_at(reply, "reason") ?: json_text_at(reply, "message") ?: body;
    enum err code = call->status == 404   ? ERR_NOT_FOUND
                    : call->status == 409 ? ERR_CONFLICT
                                          : ERR_INVALID;
    error_format(error, code, "%.1000s (HTTP %ld)", *reason ? reason : "The server gave no reason",
                 call->status);
    return code;
}

enum err admin_api_call(struct http_call *call, struct client_login login, struct error *error)
{
    bool bearer = login.method && text_equal(login.method, "token");
    SCRATCH_TEXT(authorization) = bearer ? text_format("Authorization: Bearer %.*s",
                                                       (int)strcspn(login.data, "\r\n"), login.data)
                                         : NULL;
    call->headers[0] = authorization;
    call->user_password = bearer ? NULL : login.data;
    call->to_pulsar = true;
    enum err err = http_call(call, error);
    if (err || call->status / 100 == 2)
        return err;
    err = refusal(call, error);
    buffer_release(call->reply);
    call->reply = NULL;
    return err;
}

/* Only a topic's last part can hold a slash, or need escaping. */
char *admin_api_topic_path(const char *topic)
{
    const char *scheme_end = strstr(topic, "://"), *tenant = scheme_end + strlen("://");
    const char *last = strchr(strchr(tenant, '/') + 1, '/') + 1;
    SCRATCH_TEXT(escaped) = url_escape(last);
    return text_format("%.*s/%.*s%s", (int)(scheme_end - topic), topic, (int)(last - tenant),
                       tenant, escaped);
}
