#include "base/io/connection_limit.h"

#include "base/log.h"

static struct short_text host_of(const struct stream *stream)
{
    const char *peer = stream->peer.text, *port = strrchr(peer, ':');
    return text_short("%.*s", (int)(port ? port - peer : 0), peer);
}

static bool is_reached(const struct ceiling *ceiling, int64_t count)
{
    return ceiling->most > 0 && count >= ceiling->most;
}

bool connection_limit_admit(struct connection_limit *limit, struct stream *stream, void *owner)
{
    struct short_text host = host_of(stream);
    int64_t *from_host = map_get(&limit->hosts, host.text);
    const struct ceiling *reached = is_reached(&limit->total, limit->count) ? &limit->total
                                    : from_host && is_reached(&limit->per_host, *from_host)
                                        ? &limit->per_host
                                        : NULL;
    if (reached && stream->env->now_ms >= limit->quiet_until_ms) {
        log_warn("Turning connections away, such as one from %s: %s is %" PRId64, host.text,
                 reached->setting, reached->most);
        limit->quiet_until_ms = stream->env->now_ms + MINUTES(1);
    }
    if (reached && limit->explain)
        limit->explain(owner, stream, reached == &limit->per_host);
    if (reached)
        return false;
    if (!from_host)
        map_put(&limit->hosts, host.text, from_host = NEW(int64_t));
    ++*from_host;
    limit->count++;
    return true;
}

void connection_limit_release(struct connection_limit *limit, const struct stream *stream)
{
    struct short_text host = host_of(stream);
    int64_t *from_host = map_get(&limit->hosts, host.text);
    limit->count--;
    if (--*from_host == 0)
        free(map_remove(&limit->hosts, host.text));
}
