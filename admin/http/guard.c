/* A page has two ways in. It can name the broker's address, and then the browser says where the
 * request comes from. Or it can point its own DNS name at that address, which makes the request
 * look like the broker's own, but for the name in Host. */
#include "admin/http/internal.h"

#include <arpa/inet.h>
#include <strings.h>
#include <unistd.h>

/* Takes a URL of any scheme too. A text that is no authority gives an empty host. */
static struct authority authority_of(const char *text, size_t size)
{
    const char *end = text + size, *scheme_end = memmem(text, size, "://", 3);
    const char *start = scheme_end ? scheme_end + 3 : text;
    const char *slash = memchr(start, '/', end - start);
    struct authority authority;
    if (!authority_parse(start, (slash ? slash : end) - start, &authority))
        *authority.host = '\0';
    return authority;
}

static struct authority authority_in(const char *text)
{
    return authority_of(text, strlen(text));
}

/* Browsers leave a scheme's own port out of both headers, and some other clients out of one. */
static int64_t port_of(const struct authority *authority)
{
    return authority->port == 80 || authority->port == 443 ? -1 : authority->port;
}

static bool is_same(const struct authority *a, const struct authority *b)
{
    return *a->host && strcasecmp(a->host, b->host) == 0 && port_of(a) == port_of(b);
}

static bool ends_with(const char *name, const char *ending)
{
    return strlen(name) >= strlen(ending) &&
           strcasecmp(name + strlen(name) - strlen(ending), ending) == 0;
}

/* An entry without a port stands for every port, and *.example.com for every name under that. */
static bool is_listed(const char *list, const struct authority *authority)
{
    for (const char *at = list; *(at += strspn(at, ", ")); at += strcspn(at, ", ")) {
        struct authority entry = authority_of(at, strcspn(at, ", "));
        bool named = *entry.host == '*'
                         ? ends_with(authority->host, entry.host + 1)
                         : *entry.host && strcasecmp(entry.host, authority->host) == 0;
        if (named && (entry.port < 0 || port_of(&entry) == port_of(authority)))
            return true;
    }
    return false;
}

/* Addresses, and the names that public DNS cannot answer for, such as a compose service's. */
static bool is_private(const char *name)
{
    return inet_pton(AF_INET6, name, &(struct in6_addr){0}) == 1 ||
           inet_pton(AF_INET, name, &(struct in_addr){0}) == 1 || (*name && !strchr(name, '.')) ||
           ends_with(name, ".localhost") || ends_with(name, ".local") ||
           ends_with(name, ".internal");
}

static bool advertises(const struct advertised *advertised, const char *name)
{
    for (enum scheme scheme = 0; scheme < SCHEMES; scheme++)
        if (advertised->urls[scheme] &&
            strcasecmp(authority_in(advertised->urls[scheme]).host, name) == 0)
            return true;
    return false;
}

static bool is_own(const struct broker *broker, const struct authority *named)
{
    if (is_private(named->host) || is_listed(broker->settings->allowed_hosts, named) ||
        advertises(&broker->listeners.own, named->host))
        return true;
    vec_each(advertised, &broker->listeners.named)
        if (advertises(advertised, named->host))
            return true;
    char machine[LONGEST_HOST + 1] = "";
    return gethostname(machine, LONGEST_HOST) == 0 && strcasecmp(machine, named->host) == 0;
}

/* An image or a link carries no Origin, and a few GETs create things. */
static bool is_unannounced(const struct http_request *request)
{
    const char *site = http_header(request, "Sec-Fetch-Site");
    bool for_console = text_equal(request->target, "/") || text_after(request->target, "/console");
    return site && ends_with(site, "-site") && !for_console;
}

/* A page's GET to its own name has no Origin. But a browser adds Accept-Language, which a page can
 * change and cannot remove, and which tools do not send. Sec-Fetch-Mode, which no page can set,
 * comes only from Node's fetch() or over HTTPS, where a certificate has vouched for the name. */
static bool is_from_browser_in_the_clear(const struct http_request *request)
{
    return http_header(request, "Accept-Language") && !http_header(request, "Sec-Fetch-Mode");
}

static enum err refuse(const char *header, const char *value, struct error *error)
{
    return error_set(error, ERR_FORBIDDEN,
                     "The %s %.300s is not this broker's. To allow it, add its name to the setting "
                     "webAllowedHosts",
                     header, value);
}

enum err guard_request(const struct broker *broker, const struct http_request *request,
                       struct error *error)
{
    const struct settings *settings = broker->settings;
    const char *host_text = http_header(request, "Host");
    const char *origin_text = http_header(request, "Origin");
    struct authority host = authority_in(host_text ? host_text : "");

    /* A broker that others can reach goes by any name. But a container's published port is on a
     * laptop too, so without a login its name must be known before a page may read or act. */
    bool loopback = host_is_loopback(settings->bind_address) && !*settings->bind_addresses;
    bool open = !settings->access.authentication || *settings->access.anonymous_role;
    bool from_page = origin_text || is_from_browser_in_the_clear(request);
    if (host_text && *host_text && (loopback || (from_page && open)) && !is_own(broker, &host))
        return refuse("Host", host_text, error);

    if (!origin_text)
        return is_unannounced(request)
                   ? error_set(error, ERR_FORBIDDEN, "Another site's page may not use this broker")
                   : OK;
    struct authority origin = authority_in(origin_text);
    bool own = strstr(origin_text, "://") && is_same(&origin, &host);
    if (!own && !is_listed(settings->allowed_hosts, &origin))
        return refuse("Origin", origin_text, error);
    return OK;
}
