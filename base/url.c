#include "base/url.h"

#include "base/text.h"

#include <ctype.h>
#include <stdio.h>

const char *const scheme_names[] = {"pulsar", "pulsar+ssl", "http", "https", NULL};

bool authority_parse(const char *text, size_t size, struct authority *authority)
{
    const char *end = text + size, *colon = memrchr(text, ':', size);
    *authority = (struct authority){.port = -1};
    if (colon && !memchr(colon, ']', end - colon)) {
        if (!text_to_int(text_short("%.*s", (int)(end - colon - 1), colon + 1).text,
                         &authority->port) ||
            authority->port < 1 || authority->port > UINT16_MAX)
            return false;
        end = colon;
    }
    if (end - text >= 2 && *text == '[' && end[-1] == ']')
        text++, end--;
    if (end == text || end - text > LONGEST_HOST)
        return false;
    memcpy(authority->host, text, end - text);
    return true;
}

enum err url_parse(const char *text, size_t turn, struct url *url, struct error *error)
{
    static const int64_t ports[SCHEMES] = {6650, 6651, 80, 443};
    const char *mark = strstr(text, "://");
    int scheme =
        mark ? text_choice(text_short("%.*s", (int)(mark - text), text).text, scheme_names) : -1;
    if (scheme < 0)
        return error_set(error, ERR_INVALID,
                         "'%.300s' must start with pulsar://, pulsar+ssl://, http:// or https://",
                         text);
    const char *hosts = mark + strlen("://"), *path = hosts + strcspn(hosts, "/?#");
    const char *login_end = memrchr(hosts, '@', path - hosts);
    *url = (struct url){.scheme = scheme, .hosts = login_end ? login_end + 1 : hosts, .path = path};

    for (const char *at = url->hosts; at <= path; at += strcspn(at, ",/?#") + 1)
        url->host_count++;
    const char *at = url->hosts;
    for (size_t i = 0; i < url->host_count; i++, at += strcspn(at, ",/?#") + 1) {
        struct authority authority;
        if (!authority_parse(at, strcspn(at, ",/?#"), &authority))
            return error_set(error, ERR_INVALID, "'%.300s' has no valid host and port", text);
        if (i == turn % url->host_count)
            url->authority = authority;
    }
    url->port = url->authority.port < 0 ? ports[scheme] : url->authority.port;
    return OK;
}

static char *join(const char *start, int start_size, const char *host, int64_t port,
                  const char *path)
{
    bool ipv6 = strchr(host, ':');
    return text_format("%.*s%s%s%s:%" PRId64 "%s", start_size, start, ipv6 ? "[" : "", host,
                       ipv6 ? "]" : "", port, path);
}

char *url_with_one_host(const char *text, const struct url *url)
{
    return join(text, (int)(url->hosts - text), url->authority.host, url->port, url->path);
}

char *scheme_url(enum scheme scheme, const char *host, int64_t port)
{
    struct short_text start = text_short("%s://", scheme_names[scheme]);
    return port < 0 ? NULL : join(start.text, (int)strlen(start.text), host, port, "");
}

char *url_escape(const char *text)
{
    char *escaped = allocate(3 * strlen(text) + 1);
    char *out = escaped;
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        if (isalnum(*at) || strchr("-._~", *at))
            *out++ = (char)*at;
        else
            out += sprintf(out, "%%%02X", *at);
    }
    *out = '\0';
    return escaped;
}
