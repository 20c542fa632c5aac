/* How `geminga perf` reaches a broker: URLs, TLS and credentials, as pulsar-perf's flags give them.
 */
#pragma once

#include "base/io/loop.h"
#include "base/io/tls.h"
#include "base/json.h"

struct dial_options {
    char *auth_plugin, *auth_params, *trust_file;
    bool allow_insecure, verify_host;
};

/* Set `options`, and leave the rest zeroed. */
struct dialler {
    const struct dial_options *options;
    json_t *parameters;
    const char *method; /* NULL for no login */
    char *credentials;  /* NULL for none, as with a certificate */
    struct tls_context *tls;
};

/* Reads the credentials. Repeat it to pick up a token that has been renewed in its file. */
enum err dialler_read_credentials(struct dialler *dialler, struct error *error);
void dialler_free(struct dialler *dialler);

enum service {
    SERVICE_BROKER, /* pulsar:// or pulsar+ssl:// */
    SERVICE_ADMIN,  /* http:// or https:// */
};

enum err dial(struct dialler *dialler, struct loop *loop, enum service service, const char *url,
              struct short_text *host, struct stream **stream, struct error *error);

/* The header line that logs in over HTTP, or an empty text. The caller frees it. */
char *dialler_http_header(const struct dialler *dialler);
