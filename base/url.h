/* The URLs of brokers and their admin APIs, and the host:port in them. */
#pragma once

#include "base/error.h"

#define LONGEST_HOST 255

struct authority {
    char host[LONGEST_HOST + 1]; /* without the brackets of an IPv6 address */
    int64_t port;                /* -1 if none is given */
};

/* Reads host or host:port from `size` bytes. It does not judge the host's letters. */
bool authority_parse(const char *text, size_t size, struct authority *authority);

enum scheme {
    SCHEME_PULSAR,
    SCHEME_PULSAR_TLS,
    SCHEME_HTTP,
    SCHEME_HTTPS,
    SCHEMES,
};

/* The names are in the order of `enum scheme`, and end with NULL. */
extern const char *const scheme_names[];

/* Pulsar's URLs may list several hosts, as in pulsar://a:6650,b:6650. This has one of them. */
struct url {
    enum scheme scheme;
    struct authority authority;
    int64_t port; /* the authority's, or else the scheme's own */
    size_t host_count;
    const char *hosts, *path; /* where each begins in the text; the path may be empty */
};

/* Checks every host, and takes the one whose turn it is, counting round from 0. */
enum err url_parse(const char *text, size_t turn, struct url *url, struct error *error);

/* Returns the text of a parsed URL, with only the host that was taken. The caller frees it. */
char *url_with_one_host(const char *text, const struct url *url);

/* Returns scheme://host:port, which the caller frees, or NULL for a negative port. */
char *scheme_url(enum scheme scheme, const char *host, int64_t port);

/* Escapes all but unreserved letters. The caller frees it. */
char *url_escape(const char *text);
