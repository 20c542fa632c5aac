/* The routes that find, show and send messages without a client; see docs/messages.md. */
#pragma once

#include "admin/router/request.h"

#define OWN_TOPIC_PATH "/geminga/v1/topics/{domain}/{tenant}/{namespace}/{topic}"
#define OWN_NAMESPACE_PATH "/geminga/v1/namespaces/{tenant}/{namespace}"

extern const struct route search_routes[], tail_routes[], message_routes[], import_routes[],
    send_back_routes[];
