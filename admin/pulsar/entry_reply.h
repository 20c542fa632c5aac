/* One entry as an HTTP response: its payload as the body, and its metadata as X-Pulsar headers. */
#pragma once

#include "admin/http/http.h"

/* The payload is expanded unless it is encrypted, and a batch keeps its inner framing. */
enum err entry_response(struct topic *topic, const struct entry *entry,
                        struct http_response *response, struct error *error);
