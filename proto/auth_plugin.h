/* A login as Pulsar's clients are given one: the name of a plugin, and a text of parameters. */
#pragma once

#include "base/arena.h"
#include "base/dial.h"

/* A field that does not apply to the method is NULL. */
struct auth_plugin {
    const char *method; /* token, basic or tls */
    const char *data;   /* the token, or NAME:PASSWORD */
    const char *token_file;
    const char *certificate_file, *key_file;
    struct key_store_file key_store;
};

/* `name` is a method, or the Java client's class for one, with or without its package. One that is
 * empty asks for no login. It reads no file, and the texts live in `arena`. */
enum err auth_plugin_parse(const char *name, const char *parameters, struct arena *arena,
                           struct auth_plugin *plugin, struct error *error);

/* Sets `data` from `token_file`, if there is one. */
enum err auth_plugin_read_token(struct auth_plugin *plugin, struct arena *arena,
                                struct error *error);

/* Puts the plugin's certificate, if it has one, in the place of the trust's own. */
void auth_plugin_certify(const struct auth_plugin *plugin, struct tls_trust *trust);
