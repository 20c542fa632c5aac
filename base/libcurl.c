#include "base/libcurl.h"

#include <dlfcn.h>
#include <pthread.h>
#include <strings.h>

#define LIBRARY "libcurl.so.4"
#define MOST_REDIRECTS 20L

static struct libcurl functions;
static bool loaded;

static void load(void)
{
    void *library = dlopen(LIBRARY, RTLD_LAZY);
    loaded = library;
#define X(name) loaded = loaded && (functions.name = dlsym(library, "curl_" #name));
    LIBCURL_FUNCTIONS(X)
#undef X
    loaded = loaded && functions.global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK;
}

const struct libcurl *libcurl_load(struct error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load);
    if (!loaded)
        error_format(error, ERR_SYSTEM, "This needs libcurl, and " LIBRARY " cannot be loaded");
    return loaded ? &functions : NULL;
}

#define OPTION(name, value) curl->easy_setopt(handle, CURLOPT_##name, value)

void libcurl_configure(const struct libcurl *curl, CURL *handle, struct libcurl_trust trust)
{
    OPTION(PROTOCOLS_STR, "http,https");
    OPTION(PATH_AS_IS, 1L); /* a topic may be named ".." */
    OPTION(SSL_VERIFYPEER, (long)!trust.allow_untrusted);
    OPTION(SSL_VERIFYHOST, trust.allow_untrusted || trust.any_host ? 0L : 2L);
    if (trust.trust_file && *trust.trust_file) {
        OPTION(CAINFO, trust.trust_file);
        OPTION(CAPATH, NULL); /* or the system's authorities would count too */
    }
    if (trust.certificate_file && *trust.certificate_file)
        OPTION(SSLCERT, trust.certificate_file);
    if (trust.key_file && *trust.key_file)
        OPTION(SSLKEY, trust.key_file);
    OPTION(KEYPASSWD, ""); /* or OpenSSL would ask the terminal for one */
}

void libcurl_configure_for_pulsar(const struct libcurl *curl, CURL *handle, const char *url)
{
    OPTION(PROXY, "");
    OPTION(FOLLOWLOCATION, 1L);
    OPTION(MAXREDIRS, MOST_REDIRECTS);
    OPTION(POSTREDIR, (long)CURL_REDIR_POST_ALL);
    OPTION(UNRESTRICTED_AUTH, 1L);
    OPTION(REDIR_PROTOCOLS_STR, strncasecmp(url, "https:", 6) == 0 ? "https" : "http,https");
}
