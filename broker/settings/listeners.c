#include "broker/settings/listeners.h"

#include "base/dial.h"

#define HOST_CHARACTERS ALPHANUMERIC "_.-"

/* Pulsar 5's files name this internal listener. Unless it is advertised, it has the broker's own
 * address and ports. */
#define OWN_LISTENER "internal"

static bool is_host(const char *text)
{
    /* Only an IPv6 address has colons, and it has at least two. */
    bool ipv6 = strchr(text, ':') != strrchr(text, ':');
    return *text && !text[strspn(text, ipv6 ? HOST_CHARACTERS ":%" : HOST_CHARACTERS)];
}

bool host_is_every_interface(const char *host)
{
    return text_equal(host, "0.0.0.0") || text_equal(host, "::");
}

/* Reads one item of a list, and cuts `text` up to do so. */
static bool add_endpoint(char *text, struct endpoints *endpoints)
{
    const char *listener = text_trim(strsep(&text, ":"));
    struct url url;
    if (!text || !*listener || strchr(text, '@') ||
        url_parse(text_trim(text), 0, &url, &(struct error){0}) != OK ||
        !is_host(url.authority.host) || url.authority.port < 0 ||
        (*url.path && !text_equal(url.path, "/")))
        return false;
    vec_push(&endpoints->list, (struct endpoint){text_copy(listener), text_copy(url.authority.host),
                                                 url.scheme, url.port});
    return true;
}

static enum err parse_endpoints(const char *key, const char *text, struct endpoints *endpoints,
                                struct error *error)
{
    for (; *(text += strspn(text, ", \t")); text += strcspn(text, ",")) {
        int size = (int)strcspn(text, ",");
        SCRATCH_TEXT(item) = text_format("%.*s", size, text);
        bool valid = add_endpoint(item, endpoints);
        if (!valid)
            return error_set(error, ERR_INVALID,
                             "%s must be a list of name:pulsar://host:port (or pulsar+ssl, http "
                             "or https), and '%.*s' is not one",
                             key, size, text);
    }
    return OK;
}

struct endpoints endpoints_of(const char *text)
{
    struct endpoints endpoints = {0};
    struct error error;
    INVARIANT(parse_endpoints("", text, &endpoints, &error) == OK);
    return endpoints;
}

void endpoints_free(struct endpoints *endpoints)
{
    vec_each(endpoint, &endpoints->list) {
        free(endpoint->listener);
        free(endpoint->host);
    }
    vec_free(&endpoints->list);
}

enum err check_host(const char *key, const char *text, struct error *error)
{
    if (*text && !is_host(text))
        return error_set(error, ERR_INVALID, "%s must be a host alone, not '%s'", key, text);
    return OK;
}

enum err check_bind_addresses(const char *key, const char *text, struct error *error)
{
    struct endpoints endpoints = {0};
    enum err err = parse_endpoints(key, text, &endpoints, error);
    endpoints_free(&endpoints);
    return err;
}

enum err check_advertised_listeners(const char *key, const char *text, struct error *error)
{
    struct endpoints endpoints = {0};
    enum err err = parse_endpoints(key, text, &endpoints, error);
    vec_each(later, &endpoints.list)
        for (const struct endpoint *earlier = endpoints.list.items; earlier < later; earlier++)
            if (earlier->scheme == later->scheme && text_equal(earlier->listener, later->listener))
                err = error_set(error, ERR_INVALID, "%s gives the listener %s two %s URLs", key,
                                later->listener, scheme_names[later->scheme]);
    endpoints_free(&endpoints);
    return err;
}

enum err listeners_check(const struct settings *settings, struct error *error)
{
    if (settings->broker_port < 0 && settings->access.broker_port_tls < 0)
        return error_set(error, ERR_INVALID, "Give brokerServicePort or brokerServicePortTls");
    if (settings->web_port < 0 && settings->access.web_port_tls < 0)
        return error_set(error, ERR_INVALID, "Give webServicePort or webServicePortTls");

    struct endpoints endpoints = endpoints_of(settings->advertised_listeners);
    bool found = !*settings->internal_listener || endpoints.list.count == 0 ||
                 text_equal(settings->internal_listener, OWN_LISTENER);
    vec_each(endpoint, &endpoints.list)
        found |= text_equal(endpoint->listener, settings->internal_listener);
    endpoints_free(&endpoints);
    if (!found)
        return error_set(error, ERR_INVALID, "internalListenerName '%s' is not advertised",
                         settings->internal_listener);
    return OK;
}

static bool names_no_other_machine(const char *host)
{
    return host_is_loopback(host) || host_is_every_interface(host);
}

static void advertise_own_ports(struct listeners *listeners, const struct settings *settings)
{
    const char *given = settings->advertised_address, *bound = settings->bind_address;
    const char *host = *given ? given : host_is_every_interface(bound) ? "localhost" : bound;
    const int64_t ports[SCHEMES] = {settings->broker_port, settings->access.broker_port_tls,
                                    settings->web_port, settings->access.web_port_tls};
    for (enum scheme scheme = 0; scheme < SCHEMES; scheme++)
        listeners->own.urls[scheme] = scheme_url(scheme, host, ports[scheme]);
    listeners->own.keep_dialled_address = !*given || names_no_other_machine(given);
    listeners->broker_id = text_format("%s:%" PRId64, host,
                                       ports[settings->web_port >= 0 ? SCHEME_HTTP : SCHEME_HTTPS]);
}

struct advertised *listeners_find(const struct listeners *listeners, const char *name)
{
    vec_each(named, &listeners->named)
        if (text_equal(named->listener, name))
            return named;
    return NULL;
}

/* A new listener starts with the broker's own URLs. */
static struct advertised *obtain_listener(struct listeners *listeners, const char *name)
{
    struct advertised *named = listeners_find(listeners, name);
    if (!named) {
        vec_push(&listeners->named, listeners->own);
        named = vec_last(&listeners->named);
        named->listener = text_copy(name);
        for (enum scheme scheme = 0; scheme < SCHEMES; scheme++)
            named->urls[scheme] = text_copy(named->urls[scheme]);
    }
    return named;
}

static void advertise(struct listeners *listeners, const struct endpoint *endpoint)
{
    struct advertised *named = obtain_listener(listeners, endpoint->listener);
    free(named->urls[endpoint->scheme]);
    named->urls[endpoint->scheme] = scheme_url(endpoint->scheme, endpoint->host, endpoint->port);
    if (endpoint->scheme == SCHEME_PULSAR || endpoint->scheme == SCHEME_PULSAR_TLS)
        named->keep_dialled_address = names_no_other_machine(endpoint->host);
}

void listeners_init(struct listeners *listeners, const struct settings *settings)
{
    *listeners = (struct listeners){0};
    advertise_own_ports(listeners, settings);
    struct endpoints endpoints = endpoints_of(settings->advertised_listeners);
    vec_each(endpoint, &endpoints.list)
        advertise(listeners, endpoint);
    endpoints_free(&endpoints);

    if (text_equal(settings->internal_listener, OWN_LISTENER))
        obtain_listener(listeners, OWN_LISTENER);
    listeners->internal = listeners_find(listeners, settings->internal_listener);
    if (!listeners->internal)
        listeners->internal = listeners->named.count ? listeners->named.items : &listeners->own;
}

static void advertised_free(struct advertised *advertised)
{
    free(advertised->listener);
    for (enum scheme scheme = 0; scheme < SCHEMES; scheme++)
        free(advertised->urls[scheme]);
}

void listeners_free(struct listeners *listeners)
{
    vec_each(named, &listeners->named)
        advertised_free(named);
    vec_free(&listeners->named);
    advertised_free(&listeners->own);
    free(listeners->broker_id);
}
