/* A page has two ways in. It can name the broker's address, and then the browser says where the
 * request comes from. Or it can point its own DNS name at that address, which makes the request
 * look like the broker's own, but for the name in Host. */
#include "admin/http/internal.h"

#include <arpa/inet.h>
#include <strings.h>
#include <unistd.h>

#define LONGEST_HOST 255

/* "name" or "name:port", in which an IPv6 address has brackets. */
struct authority {
    char name[LONGEST_HOST + 1];
    int64_t port; /* -1 if it has none */
};

/* Takes a URL too. A text that is no authority gives an empty name. */
static struct authority authority_of(const char *text, size_t size)
{
    struct authority authority = {.port = -1};
    const char *scheme_end = memmem(text, size, "://", 3);
    const char *start = scheme_end ? scheme_end + 3 : text;
    char *name = authority.name;
    size -= start - text;
    if (size > LONGEST_HOST)
        return authority;
    memcpy(name, start, size);
    name[strcspn(name, "/")] = '\0';
    char *colon = strrchr(name, ':');
    if (colon && !strchr(colon, ']')) {
        *colon = '\0';
        if (!text_to_int(colon + 1, &authority.port))
            *name = '\0';
    }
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
    return *a->name && strcasecmp(a->name, b->name) == 0 && port_of(a) == port_of(b);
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
        bool named = *entry.name == '*'
                         ? ends_with(authority->name, entry.name + 1)
                         : *entry.name && strcasecmp(entry.name, authority->name) == 0;
        if (named && (entry.port < 0 || port_of(&entry) == port_of(authority)))
            return true;
    }
    return false;
}

/* Addresses, and the names that public DNS cannot answer for, such as a compose service's. */
static bool is_private(const char *name)
{
    return *name == '[' || inet_pton(AF_INET, name, &(struct in_addr){0}) == 1 ||
           (*name && !strchr(name, '.')) || ends_with(name, ".localhost") ||
           ends_with(name, ".local") || ends_with(name, ".internal");
}

static bool advertises(const struct advertised *advertised, const char *name)
{
    for (enum scheme scheme = 0; scheme < SCHEMES; scheme++)
        if (advertised->urls[scheme] &&
            strcasecmp(authority_in(advertised->urls[scheme]).name, name) == 0)
            return true;
    return false;
}

static bool is_own(const struct broker *broker, const struct authority *host)
{
    if (is_private(host->name) || is_listed(broker->settings->allowed_hosts, host) ||
        advertises(&broker->listeners.own, host->name))
        return true;
    vec_each(advertised, &broker->listeners.named)
        if (advertises(advertised, host->name))
            return true;
    char machine[LONGEST_HOST + 1] = "";
    return gethostname(machine, LONGEST_HOST) == 0 && strcasecmp(machine, host->name) == 0;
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
