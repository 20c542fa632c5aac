#include "cli/common/home.h"

#include <unistd.h>

static char *conf_file_in(const char *home, const char *name)
{
    char *path = home ? text_format("%s/conf/%s", home, name) : NULL;
    if (path && access(path, F_OK) == 0)
        return path;
    free(path);
    return NULL;
}

char *pulsar_home(void)
{
    char *home = text_copy(variable_given("PULSAR_HOME"));
    if (home)
        return home;
    /* The link that was called, as in /pulsar/bin/pulsar, and not the file that it leads to. */
    const char *called = platform_called_path();
    const char *slash = called ? strrchr(called, '/') : NULL;
    if (!slash)
        return NULL;
    SCRATCH_TEXT(above) = text_format("%.*s/..", (int)(slash - called), called);
    static const char *const signs[] = {"client.conf", "standalone.conf", "broker.conf"};
    for (size_t i = 0; i < LENGTH(signs) && !home; i++) {
        SCRATCH_TEXT(sign) = conf_file_in(above, signs[i]);
        home = sign ? realpath(above, NULL) : NULL;
    }
    return home;
}

char *pulsar_conf_file(const char *variable, const char *name)
{
    char *path = text_copy(variable_given(variable));
    if (path)
        return path;
    SCRATCH_TEXT(home) = pulsar_home();
    return conf_file_in(home, name);
}

enum err pulsar_conf_read(const char *variable, const char *name, property_fn *take, void *owner,
                          struct error *error)
{
    SCRATCH_TEXT(path) = pulsar_conf_file(variable, name);
    return path ? properties_read(path, take, owner, error) : OK;
}

#define KEY(key, ...) FLAG_OF(struct dial_options, key, NULL, __VA_ARGS__, NULL)

static const struct option dial_keys[] = {
    {KEY("authPlugin", TEXT, auth_plugin)},
    {KEY("authParams", TEXT, auth_params)},
    {KEY("tlsTrustCertsFilePath", TEXT, trust.trust_file)},
    {KEY("tlsCertificateFilePath", TEXT, trust.certificate_file)},
    {KEY("tlsKeyFilePath", TEXT, trust.key_file)},
    {KEY("tlsAllowInsecureConnection", BOOL, trust.allow_untrusted)},
    {KEY("tlsEnableHostnameVerification", BOOL, trust.verify_host)},
    {0},
};

struct client_conf {
    const char *url_key;
    char **url;
    struct dial_options *dial;
};

static enum err on_property(void *owner, const char *key, const char *value, struct error *error)
{
    const struct client_conf *conf = owner;
    const struct option *option = option_find(dial_keys, key);
    bool is_url = text_equal(key, conf->url_key);
    if (is_url && value[strcspn(value, " \t#\"'")])
        return error_set(error, ERR_INVALID,
                         "%s must be a URL alone, without quotes or a comment, not '%.200s'", key,
                         value);
    if (is_url && *value) {
        free(*conf->url);
        *conf->url = text_copy(value);
    }
    if (text_equal(key, "useKeyStoreTls") && strcasecmp(value, "true") == 0)
        return error_set(error, ERR_INVALID, "useKeyStoreTls must be false. Use PEM files");
    return option && *value ? option_set(option, conf->dial, value, error) : OK;
}

enum err client_conf_read(const char *url_key, char **url, struct dial_options *dial,
                          struct error *error)
{
    struct client_conf conf = {url_key, url, dial};
    return pulsar_conf_read("PULSAR_CLIENT_CONF", "client.conf", on_property, &conf, error);
}

void client_conf_free(struct dial_options *dial)
{
    options_free(dial_keys, dial);
}
