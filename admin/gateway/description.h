#pragma once

#include "admin/http/http.h"
#include "base/version.h"

/* What stats say about a client that came over HTTP. `kind` is REST or WebSocket. */
static inline json_t *describe_client(const struct http_request *request, const char *kind)
{
    return json_pack("{ss+ ss ss+ s{}}", "address", "/", request->stream->peer.text,
                     "connectedSince", text_of_time(request->stream->env->wall_ms).text,
                     "clientVersion", kind, "-Geminga-" GEMINGA_VERSION, "metadata");
}
