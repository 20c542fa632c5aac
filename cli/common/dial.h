/* How the tools reach a broker: URLs, TLS and credentials, as the flags of Pulsar's give them. */
#pragma once

#include "base/io/loop.h"
#include "base/io/tls.h"
#include "base/json.h"
#include "proto/auth_plugin.h"

struct dial_options {
    char *auth_plugin, *auth_params, *trust_file;
    char *certificate_file, *key_file; /* unless `auth_params` names them */
    bool allow_insecure, verify_host;
};

/* Each tool has its own names for these flags. */
#define AUTH_PLUGIN_SUMMARY \
    "How to log in: token, basic or tls, or the Java client's class name for one"
#define AUTH_PARAMS_SUMMARY \
    "token:TOKEN or file:PATH; userId:NAME,password:WORD; tlsCertFile:PATH,tlsKeyFile:PATH"
#define TRUST_FILE_SUMMARY "The authorities of the broker's certificate, if not the system's"
#define ALLOW_INSECURE_SUMMARY "Accept any certificate from the broker"
#define VERIFY_HOST_SUMMARY "The broker's certificate must name the host in the URL"

/* Set `options`, and leave the rest zeroed. */
struct dialler {
    const struct dial_options *options;
    struct arena arena;
    struct auth_plugin login;
    struct tls_context *tls;
};

/* Reads the credentials. Repeat it to pick up a token that has been renewed in its file. */
enum err dialler_read_credentials(struct dialler *dialler, struct error *error);
void dialler_free(struct dialler *dialler);

struct tls_options dialler_tls_options(const struct dialler *dialler);

enum service {
    SERVICE_BROKER, /* pulsar:// or pulsar+ssl:// */
    SERVICE_ADMIN,  /* http:// or https:// */
};

enum err dial(struct dialler *dialler, struct loop *loop, enum service service, const char *url,
              struct short_text *host, struct stream **stream, struct error *error);

/* The header line that logs in over HTTP, or an empty text. The caller frees it. */
char *dialler_http_header(const struct dialler *dialler);
