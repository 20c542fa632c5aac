/* The binary protocol cannot create a partitioned topic, so this asks the admin API. Nobody waits
 * for the answer: replicators see the topic at their next attempt. */
#include "broker/replication/internal.h"

#include "base/http_call.h"
#include "base/log.h"

#define MOST_AT_ONCE 2

struct provision {
    struct job job;
    struct replication *replication;
    struct remote remote;
    char *url, *authorization;
    const char *method;
    struct short_text body;
    struct error failure;
};

static void run(struct job *job)
{
    struct provision *provision = container_of(job, struct provision, job);
    const struct remote *remote = &provision->remote;
    struct http_call call = {
        .method = provision->method,
        .url = provision->url,
        .headers = {"Content-Type: application/json", provision->authorization},
        .body = slice_of(provision->body.text, strlen(provision->body.text)),
        .user_password = provision->authorization ? NULL : remote->login.data,
        .trust = {.trust_file = remote->dial.trust_file,
                  .certificate_file = remote->dial.certificate_file,
                  .key_file = remote->dial.key_file,
                  .allow_untrusted = remote->dial.allow_untrusted,
                  .any_host = !remote->dial.verify_host},
        .to_pulsar = true,
        .cancel = &provision->replication->env->closing,
        .largest_reply = MIB,
    };
    if (http_call(&call, &provision->failure) != OK)
        return;
    /* A conflict is another cluster, or another client, having been quicker. */
    if (call.status >= 300 && call.status != 409)
        error_format(&provision->failure, ERR_UNAVAILABLE, "%ld %.300s", call.status,
                     (const char *)call.reply->bytes);
    buffer_release(call.reply);
}

static void provision_free(struct provision *provision)
{
    remote_free(&provision->remote);
    free(provision->authorization);
    free(provision->url);
    free(provision);
}

static void done(struct job *job)
{
    struct provision *provision = container_of(job, struct provision, job);
    if (provision->failure.code)
        log_warn("Cannot create a replicated topic: %s %s: %s", provision->method, provision->url,
                 provision->failure.message);
    map_remove(&provision->replication->provisioning, provision->url);
    provision_free(provision);
}

static char *url_of(const char *web_url, const struct family *family, bool exists)
{
    const char *local_name = strrchr(family->name, '/') + 1;
    char *escaped = url_escape(local_name, "");
    const char *hosts = strstr(web_url, "://") + 3;
    char *url =
        text_format("%.*s/admin/v2/%s/%s/%s%s", (int)(hosts - web_url + strcspn(hosts, ",/")),
                    web_url, family_is_persistent(family) ? "persistent" : "non-persistent",
                    family->namespace->name, escaped,
                    !family->partitioned ? ""
                    : exists             ? "/partitions?updateLocalTopicOnly=true"
                                         : "/partitions?createLocalTopicOnly=true");
    free(escaped);
    return url;
}

enum err provision(struct replicator *replicator, bool exists, struct error *error)
{
    struct replication *replication = replicator->owner->replication;
    const struct family *family = replicator->owner->topic->family;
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
        provision->url = url_of(remote->web_url, family, exists);
    if (err || map_get(&replication->provisioning, provision->url) ||
        map_count(&replication->provisioning) >= MOST_AT_ONCE) {
        provision_free(provision);
        return err;
    }
    if (remote->login.method && text_equal(remote->login.method, "token"))
        provision->authorization = text_format("Authorization: Bearer %s", remote->login.data);
    map_put(&replication->provisioning, provision->url, provision);
    replication->env->submit(replication->env, LANE_REMOTE, &provision->job);
    return OK;
}
