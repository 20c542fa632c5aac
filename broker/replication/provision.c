/* The binary protocol cannot create a partitioned topic, so this asks the admin API. Nobody waits
 * for the answer: replicators see the topic at their next attempt. */
#include "broker/replication/internal.h"

#include "base/log.h"

#define MOST_AT_ONCE 2

struct provision {
    struct job job;
    struct replication *replication;
    struct remote remote;
    char *url;
    const char *method;
    struct short_text body;
    struct error failure;
};

static void run(struct job *job)
{
    struct provision *provision = container_of(job, struct provision, job);
    struct http_call call = {
        .method = provision->method,
        .url = provision->url,
        .body = slice_of_text(provision->body.text),
    };
    if (remote_call(&provision->remote, &call, &provision->failure) == OK)
        buffer_release(call.reply);
}

static void provision_free(struct provision *provision)
{
    remote_free(&provision->remote);
    free(provision->url);
    free(provision);
}

static void done(struct job *job)
{
    struct provision *provision = container_of(job, struct provision, job);
    /* A conflict is another cluster, or another client, having been quicker. */
    if (provision->failure.code && provision->failure.code != ERR_CONFLICT)
        log_warn("Cannot create a replicated topic: %s %s: %s", provision->method, provision->url,
                 provision->failure.message);
    map_remove(&provision->replication->provisioning, provision->url);
    provision_free(provision);
}

enum err provision(struct replicator *replicator, bool exists, struct error *error)
{
    struct replication *replication = replicator->owner->replication;
    const struct family *family = topic_family(replicator->owner->topic);
    struct provision *provision = allocate(sizeof(*provision));
    *provision = (struct provision){
        .job = {.run = run, .done = done},
        .replication = replication,
        .method = exists ? "POST" : "PUT",
        .body = family->partitioned ? text_short("%" PRId64, family_partitions(family))
                                    : text_short("{}"),
    };
    const struct remote *remote = &provision->remote;
    enum err err = remote_read(replication, replicator->cluster, &provision->remote, error);
    if (!err && !remote->web_url)
        err = error_set(
            error, ERR_INVALID,
            "The topic or partition is missing in cluster %s, which has no %s to create it at",
            replicator->cluster, remote->dial.tls ? "serviceUrlTls" : "serviceUrl");
    if (!err)
        provision->url = remote_url(remote, "admin/v2", family,
                                    !family->partitioned ? ""
                                    : exists             ? "/partitions?updateLocalTopicOnly=true"
                                                         : "/partitions?createLocalTopicOnly=true");
    if (err || map_get(&replication->provisioning, provision->url) ||
        map_count(&replication->provisioning) >= MOST_AT_ONCE) {
        provision_free(provision);
        return err;
    }
    map_put(&replication->provisioning, provision->url, provision);
    replication->env->submit(replication->env, LANE_REMOTE, &provision->job);
    return OK;
}
