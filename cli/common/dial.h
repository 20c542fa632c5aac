/* How the tools reach a broker: URLs, TLS and credentials, as the flags of Pulsar's give them. */
#pragma once

#include "base/io/loop.h"
#include "base/io/tls.h"
#include "base/url.h"
#include "cli/common/command.h"
#include "proto/auth_plugin.h"
#include "proto/client/client.h"

struct dial_options {
    char *auth_plugin, *auth_params;
    struct tls_trust trust;
};

/* clang-format off */
/* The rows for the `struct dial_options` at `dial` in `Options`. Each of Pulsar's tools has its own
 * name for the last flag. */
// NOLINTBEGIN(bugprone-macro-parentheses): `dial` is a member's name
#define DIAL_FLAGS(Options, dial, trust_flag) \
    {FLAG_OF(Options, "--auth-plugin", NULL, TEXT, dial.auth_plugin, NULL), \
     .summary = "How to log in: token, basic or tls, or the Java client's class name for one"}, \
    {FLAG_OF(Options, "--auth-params", NULL, TEXT, dial.auth_params, NULL), \
     .summary = "token:TOKEN or file:PATH; userId:NAME,password:WORD; tlsCertFile:PATH,tlsKeyFile:PATH"}, \
    {FLAG_OF(Options, "--tls-allow-insecure", NULL, BOOL, dial.trust.allow_untrusted, NULL), \
     .summary = "Accept any certificate from the broker"}, \
    {FLAG_OF(Options, "--tls-enable-hostname-verification", NULL, BOOL, dial.trust.verify_host, "true"), \
     .summary = "The broker's certificate must name the host in the URL"}, \
    {FLAG_OF(Options, trust_flag, NULL, TEXT, dial.trust.trust_file, NULL), \
     .summary = "The authorities of the broker's certificate, if not the system's"}
// NOLINTEND(bugprone-macro-parentheses)
/* clang-format on */

/* Set `options`, and leave the rest zeroed. */
struct dialler {
    const struct dial_options *options;
    struct arena arena;
    struct auth_plugin plugin;
    struct tls_trust trust; /* that of the options, with the plugin's certificate if it has one */
    struct tls_context *tls;
};

/* Reads the credentials, and must come before any other use. Repeat it to pick up a token that has
 * been renewed in its file. */
enum err dialler_read_credentials(struct dialler *dialler, struct error *error);
void dialler_free(struct dialler *dialler);

static inline struct client_login dialler_login(const struct dialler *dialler)
{
    return (struct client_login){.method = dialler->plugin.method, .data = dialler->plugin.data};
}

/* Begins to connect to a broker, at the first host of `url`. A failure to connect closes the
 * stream. */
enum err dial(struct dialler *dialler, struct loop *loop, const char *url, struct stream **stream,
              struct error *error);
