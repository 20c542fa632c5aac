#include "broker/stats/description.h"

struct description {
    size_t references;
    struct client_stats stats;
    const char *role;
    char texts[];
};

/* Writes `prefix` and `text` as one text at `*at`, and steps past it. */
static const char *put_text(char **at, const char *prefix, const char *text)
{
    const char *start = *at;
    *at = stpcpy(stpcpy(*at, prefix), text) + 1;
    return start;
}

struct description *description_new(const struct stream *stream, const char *version,
                                    const char *role, json_t *metadata)
{
    struct short_text since = text_of_time(stream->env->wall_ms);
    size_t size = sizeof("/") + strlen(stream->peer.text) + strlen(since.text) + 1 +
                  strlen(version) + 1 + (text_given(role) ? strlen(role) + 1 : 0);
    struct description *description = allocate_zeroed(sizeof(*description) + size);
    description->references = 1;

    char *at = description->texts;
    description->stats.address = put_text(&at, "/", stream->peer.text);
    description->stats.since = put_text(&at, "", since.text);
    description->stats.version = put_text(&at, "", version);
    if (text_given(role))
        description->role = put_text(&at, "", role);
    if (json_object_size(metadata) > 0)
        description->stats.metadata = metadata;
    else
        json_decref(metadata);
    return description;
}

struct description *description_share(struct description *description)
{
    if (description)
        description->references++;
    return description;
}

void description_release(struct description *description)
{
    if (!description || --description->references > 0)
        return;
    json_decref(description->stats.metadata);
    free(description);
}

struct client_stats description_stats(const struct description *description)
{
    return description ? description->stats : (struct client_stats){0};
}

const char *description_role(const struct description *description)
{
    return description ? description->role : NULL;
}
