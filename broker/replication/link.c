#include "broker/replication/internal.h"

/* A link is checked this often. It must have connected by the first check, and may stay silent,
 * although pinged, for so many. */
#define CHECK_MS SECONDS(5)
#define MOST_SILENT_CHECKS 6

static void link_free(void *memory)
{
    struct link *link = memory;
    timer_stop(link->replication->env, &link->check);
    remote_free(&link->remote);
    json_decref(link->data);
    free(link->key);
    free(link->cluster);
    free(link->url);
    free(link->proxy_to);
    free(link->lookup_url);
    free(link);
}

/* Unlists a link that is closing, so that no replicator joins it. */
static void withdraw(struct link *link)
{
    if (map_get(&link->replication->links, link->key) == link)
        map_remove(&link->replication->links, link->key);
}

static void on_closed(void *owner, const char *reason)
{
    struct link *link = owner;
    link->client = NULL;
    link->connected = false;
    withdraw(link);
    SCRATCH_TEXT(failure) =
        text_format("%s: %s", link->url, link->failure.code ? link->failure.message : reason);
    for (struct replicator *replicator;
         (replicator = list_first(&link->users, struct replicator, on_link));)
        replicator_fail(replicator, failure);
    link_free(link);
}

static void give_up(struct link *link, const char *reason)
{
    error_format(&link->failure, ERR_UNAVAILABLE, "%s", reason);
    withdraw(link);
    stream_close(link->client->stream);
}

static void on_check(struct timer *timer)
{
    struct link *link = container_of(timer, struct link, check);
    const struct cluster *cluster = map_get(&link->replication->registry->clusters, link->cluster);
    if (link->client->heard)
        link->silent_checks = 0;
    link->client->heard = false;
    if (!cluster || cluster->data != link->data)
        give_up(link, "the cluster's data has changed");
    else if (!link->connected || ++link->silent_checks > MOST_SILENT_CHECKS)
        give_up(link, "no answer");
    else if (list_is_empty(&link->users))
        give_up(link, "not in use");
    else if (link->silent_checks > 1)
        frame_write(link->client->stream, COMMAND_TYPE__PING, &(CommandPing)COMMAND_PING__INIT);
    timer_start(link->replication->env, timer, CHECK_MS);
}

static enum err on_frame(void *owner, const struct frame *frame, UNUSED struct error *error)
{
    struct link *link = owner;
    if (frame->type == COMMAND_TYPE__CONNECTED && !link->connected) {
        link->connected = true;
        list_each(struct replicator, replicator, &link->users, on_link)
            handshake_on_connected(replicator);
    }
    return OK;
}

static void on_writable(void *owner)
{
    struct link *link = owner;
    list_each(struct replicator, replicator, &link->users, on_link)
        replicator_on_writable(replicator);
}

static enum err on_challenge(void *owner, struct client *client, struct error *error)
{
    const struct link *link = owner;
    struct remote remote;
    enum err err = remote_read(link->replication, link->cluster, &remote, error);
    if (!err)
        client_refresh_login(client, remote.login);
    remote_free(&remote);
    return err;
}

/* Of the hosts that a URL lists, each new link takes the next. */
static enum err find_address(struct link *link, struct error *error)
{
    struct remote *remote = &link->remote;
    struct url url;
    if (link->lookup_url)
        TRY(remote_look_up(remote, link->lookup_url, error));
    TRY(url_parse(link->lookup_url ? remote->broker_url : link->url, link->number, &url, error));
    remote->dial.host = arena_copy(&remote->arena, url.authority.host);
    remote->dial.port = url.port;
    return dial_resolve(remote->dial.host, &remote->dial.address, error);
}

static void resolve(struct job *job)
{
    struct link *link = container_of(job, struct link, resolve);
    find_address(link, &link->failure);
}

static void on_resolved(struct job *job)
{
    static const struct client_handler handler = {on_frame, on_writable, on_closed, on_challenge};
    struct link *link = container_of(job, struct link, resolve);
    struct env *env = link->replication->env;
    struct stream *stream;
    /* A cluster that would not create a topic by itself does not look it up either. */
    if (link->lookup_url && link->failure.code == ERR_NOT_FOUND && !env->closing)
        list_each(struct replicator, replicator, &link->users, on_link)
            provision(replicator, false, &(struct error){0});
    if (env->closing || link->failure.code ||
        env->dial(env, &link->remote.dial, &stream, &link->failure) != OK) {
        on_closed(link, "the broker is stopping");
        return;
    }
    link->remote.login.proxy_to = link->proxy_to;
    link->remote.login.replicator = true;
    link->client = client_open(stream, link->remote.login, &handler, link);
    timer_start(env, &link->check, CHECK_MS);
}

static enum err link_open(struct link *link, const char *url, const struct family *family,
                          struct error *error)
{
    struct replication *replication = link->replication;
    TRY(remote_read(replication, link->cluster, &link->remote, error));
    link->data = json_incref(
        ((const struct cluster *)map_get(&replication->registry->clusters, link->cluster))->data);
    url = url ? url : link->remote.broker_url;
    link->url = text_copy(url ? url : link->remote.web_url);
    link->lookup_url = url ? NULL : remote_lookup_url(&link->remote, family);
    if (!replication->env->dial || replication->env->closing)
        return error_set(error, ERR_UNAVAILABLE, "No connection can be made");
    map_put(&replication->links, link->key, link);
    replication->env->submit(replication->env, LANE_REMOTE, &link->resolve);
    return OK;
}

void link_join(struct replicator *replicator, const char *url, const char *proxy_to)
{
    struct replication *replication = replicator->owner->replication;
    const struct family *family = topic_family(replicator->owner->topic);
    /* A lookup that fails for one namespace must not keep the others out. */
    const char *place = url ? url
                        : remote_has_broker_url(replication, replicator->cluster)
                            ? ""
                            : family->namespace->name;
    char *key = text_format("%s %s %s", replicator->cluster, place, proxy_to ? proxy_to : "");
    struct link *link = map_get(&replication->links, key);
    struct error error;
    if (link) {
        free(key);
    } else {
        link = allocate(sizeof(*link));
        *link = (struct link){
            .replication = replication,
            .key = key,
            .number = replication->links_made++,
            .cluster = text_copy(replicator->cluster),
            .proxy_to = text_copy(proxy_to),
            .resolve = {.run = resolve, .done = on_resolved},
            .check.fire = on_check,
        };
        list_init(&link->users);
        if (link_open(link, url, family, &error) != OK) {
            link_free(link);
            replicator_fail(replicator, error.message);
            return;
        }
    }
    link_leave(replicator);
    replicator->link = link;
    list_push(&link->users, &replicator->on_link);
    if (link->connected)
        handshake_on_connected(replicator);
}

void link_leave(struct replicator *replicator)
{
    if (replicator->link && replicator->link->client)
        client_cancel(replicator->link->client, replicator->request);
    client_producer_close(&replicator->producer);
    list_remove(&replicator->on_link);
    replicator->link = NULL;
    replicator->request = 0;
}
