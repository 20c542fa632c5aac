#include "base/dial.h"

#include <netdb.h>
#include <strings.h>

/* Prefers IPv4, which is where brokers and clients look first for "localhost". */
enum err dial_resolve(const char *host, struct short_text *address, struct error *error)
{
    /* The name is fixed by RFC 6761, and must work without /etc/hosts. */
    if (text_equal(host, "localhost"))
        host = "127.0.0.1";
    struct addrinfo *found;
    int status = getaddrinfo(host, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (status != 0)
        return error_set(error, ERR_UNAVAILABLE, "Cannot resolve %s: %s", host,
                         gai_strerror(status));
    const struct addrinfo *chosen = found;
    while (chosen->ai_family != AF_INET && chosen->ai_next)
        chosen = chosen->ai_next;
    chosen = chosen->ai_family == AF_INET ? chosen : found;
    status = getnameinfo(chosen->ai_addr, chosen->ai_addrlen, address->text, sizeof(address->text),
                         NULL, 0, NI_NUMERICHOST);
    freeaddrinfo(found);
    return status == 0 ? OK
                       : error_set(error, ERR_UNAVAILABLE, "Cannot resolve %s: %s", host,
                                   gai_strerror(status));
}

bool host_is_loopback(const char *host)
{
    return strcasecmp(host, "localhost") == 0 || text_after(host, "127.") ||
           text_equal(host, "::1");
}
