#include "cli/serve/worker_launch.h"

#include "base/json.h"
#include "cli/common/command.h"
#include "cli/common/home.h"
#include "cli/serve/own_client.h"
#include "cli/serve/supervisor.h"

#include <libgen.h>
#include <unistd.h>

static bool is_in(const char *folder, char **program)
{
    SCRATCH_TEXT(path) = text_format("%s/run", folder);
    *program = access(path, X_OK) == 0 ? text_copy(path) : NULL;
    return *program;
}

enum err worker_find(char **program, struct error *error)
{
    const char *named = variable_given("GEMINGA_WORKER"), *called = platform_called_path();
    if (named)
        return is_in(named, program)
                   ? OK
                   : error_set(error, ERR_INVALID,
                               "GEMINGA_WORKER names %s, which holds no functions worker", named);
    SCRATCH_TEXT(own) = called ? realpath(called, NULL) : NULL;
    SCRATCH_TEXT(beside) = own ? text_format("%s/worker", dirname(own)) : NULL;
    if ((beside && is_in(beside, program)) || is_in("/usr/lib/geminga/worker", program))
        return OK;
    return error_set(error, ERR_INVALID, "No functions worker is installed. %s",
                     in_container()
                         ? "Use the image that `docker build --target functions` makes"
                         : "Build one with `./dev worker`, and name its folder in GEMINGA_WORKER");
}

char *worker_conf(const char *given)
{
    return given ? text_copy(given)
                 : pulsar_conf_file("PULSAR_WORKER_CONF", "functions_worker.yml");
}

static void put_way_in(json_t *keys, const struct own_client *client)
{
    const struct dial_options *dial = &client->dial;
    json_put(keys, "pulsarServiceUrl", json_of_text(client->service_url));
    json_put(keys, "pulsarWebServiceUrl", json_of_text(client->web_url));
    json_put(keys, "functionWebServiceUrl", json_of_text(client->web_url));
    json_put(keys, "brokerClientAuthenticationPlugin", json_of_text(dial->auth_plugin ?: ""));
    json_put(keys, "brokerClientAuthenticationParameters", json_of_text(dial->auth_params ?: ""));
    json_put(keys, "useTls", json_boolean(client->tls));
    json_put(keys, "brokerClientTrustCertsFilePath", json_of_text(dial->trust.trust_file));
    json_put(keys, "tlsEnableHostnameVerification", json_boolean(dial->trust.verify_host));
    json_put(keys, "tlsAllowInsecureConnection", json_boolean(dial->trust.allow_untrusted));
}

enum err worker_settings(const struct settings *settings, const char *key, char **line,
                         struct error *error)
{
    /* The broker stands in front of it, and does all that is turned off here. */
    json_auto_t *keys = json_of_literal(
        "{\"bindAddress\": \"127.0.0.1\", \"workerHostname\": \"127.0.0.1\", \"workerPort\": 0,"
        " \"authenticationEnabled\": false, \"authorizationEnabled\": false, \"tlsEnabled\": false,"
        " \"httpRequestsLimitEnabled\": false}");
    struct own_client client;
    enum err err = own_client_init(&client, settings, error);
    if (!err)
        put_way_in(keys, &client);
    arena_free(&client.arena);
    TRY(err);
    json_put(keys, "key", json_string(key));
    SCRATCH_TEXT(text) = json_to_text(keys);
    *line = text_format("%s\n", text);
    return OK;
}
