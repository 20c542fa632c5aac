#include "cli/home.h"

#include "base/file.h"
#include "base/option.h"

#include <sys/auxv.h>
#include <unistd.h>

static char *variable_copy(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? text_copy(value) : NULL;
}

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
    char *home = variable_copy("PULSAR_HOME");
    if (home)
        return home;
    /* The link that was called, as in /pulsar/bin/pulsar, and not the file that it leads to. */
    const char *called = (const char *)getauxval(AT_EXECFN); // NOLINT(performance-no-int-to-ptr)
    const char *slash = called ? strrchr(called, '/') : NULL;
    if (!slash)
        return NULL;
    char *above = text_format("%.*s/..", (int)(slash - called), called);
    static const char *const signs[] = {"client.conf", "standalone.conf", "broker.conf"};
    for (size_t i = 0; i < LENGTH(signs) && !home; i++) {
        char *sign = conf_file_in(above, signs[i]);
        home = sign ? realpath(above, NULL) : NULL;
        free(sign);
    }
    free(above);
    return home;
}

char *pulsar_conf_file(const char *variable, const char *name)
{
    char *path = variable_copy(variable);
    if (path)
        return path;
    char *home = pulsar_home();
    path = conf_file_in(home, name);
    free(home);
    return path;
}

#define KEY(key, kind, field)                                                                \
    {                                                                                        \
        .name = (key), .type = OPTION_##kind, .offset = offsetof(struct dial_options, field) \
    }

static const struct option dial_keys[] = {
    KEY("authPlugin", TEXT, auth_plugin),
    KEY("authParams", TEXT, auth_params),
    KEY("tlsTrustCertsFilePath", TEXT, trust_file),
    KEY("tlsCertificateFilePath", TEXT, certificate_file),
    KEY("tlsKeyFilePath", TEXT, key_file),
    KEY("tlsAllowInsecureConnection", BOOL, allow_insecure),
    KEY("tlsEnableHostnameVerification", BOOL, verify_host),
    {0},
};

static enum err apply_line(char *line, const char *url_key, char **url, struct dial_options *dial,
                           struct error *error)
{
    char *separator = line + strcspn(line, "=:");
    if (!*separator)
        return OK;
    *separator = '\0';
    const char *key = text_trim(line), *value = text_trim(separator + 1);
    const struct option *option = option_find(dial_keys, key);
    if (*value && text_equal(key, url_key)) {
        free(*url);
        *url = text_copy(value);
    }
    if (text_equal(key, "useKeyStoreTls") && strcasecmp(value, "true") == 0)
        return error_set(error, ERR_INVALID, "useKeyStoreTls must be false. Use PEM files");
    return option && *value ? option_set(option, dial, value, error) : OK;
}

enum err client_conf_read(const char *url_key, char **url, struct dial_options *dial,
                          struct error *error)
{
    char *path = pulsar_conf_file("PULSAR_CLIENT_CONF", "client.conf"), *content = NULL;
    size_t size;
    enum err err = path ? file_read(path, &content, &size, error) : OK;
    char *rest = err ? NULL : content;
    if (rest && text_after(rest, "\xef\xbb\xbf"))
        rest += 3;
    for (int number = 1; rest && !err; number++)
        if (apply_line(strsep(&rest, "\n"), url_key, url, dial, error) != OK)
            err = error_prefix(error, "%s, line %d", path, number);
    free(content);
    free(path);
    return err;
}

void client_conf_free(struct dial_options *dial)
{
    free(dial->certificate_file);
    free(dial->key_file);
}
