/* Calling a Pulsar broker's admin API. */
#pragma once

#include "base/http_call.h"
#include "proto/client/client.h"

/* Adds the login to `call`, which leaves its first header free for that, and makes it. Any status
 * but 2xx is an error with the server's reason, and leaves no reply. The code of a 404 is
 * ERR_NOT_FOUND, and that of a 409 is ERR_CONFLICT. */
enum err admin_api_call(struct http_call *call, struct client_login login, struct error *error);

/* Returns a topic's full name as a path has it: persistent/tenant/namespace/name. The caller frees
 * it. */
char *admin_api_topic_path(const char *topic);
