/* How a client beside the broker, such as its worker, reaches that broker and logs in. */
#pragma once

#include "broker/settings/settings.h"
#include "cli/common/dial.h"

/* Its texts are in its arena, or are those of the settings. */
struct own_client {
    const char *service_url, *web_url;
    bool tls;
    struct dial_options dial; /* its login is spelled as the Java client wants it, or is NULL */
    struct arena arena;
};

/* Fails if the settings leave it no way in. The caller frees the arena, also then. */
enum err own_client_init(struct own_client *client, const struct settings *settings,
                         struct error *error);
