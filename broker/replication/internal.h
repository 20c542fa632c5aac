/* Shared by the files of broker/replication. */
#pragma once

#include "base/http_call.h"
#include "base/url.h"
#include "broker/replication/generation.h"
#include "broker/replication/replication.h"
#include "proto/client/producer.h"

struct replication {
    struct registry *registry;
    struct schemas *schemas;
    struct env *env;
    const struct settings *settings;
    struct registry_observer observer;
    struct map topics;       /* struct replicated, by topic name */
    struct map links;        /* by cluster and URL */
    struct map provisioning; /* topics that are being created elsewhere, by URL */
    uint64_t last_id, links_made;
};

/* A topic that has replicators. */
struct replicated {
    struct replication *replication;
    struct topic *topic;
    struct map replicators; /* by cluster */
    struct snapshots *snapshots;
};

/* remote.c: how to reach another cluster, from its data and this broker's settings. It owns all its
 * texts, so that it can go to a job. */

struct remote {
    struct arena arena;
    const char *broker_url, *web_url; /* one of them may be NULL */
    const char *listener;             /* optional */
    struct client_login login;
    struct dial dial; /* without its host and port until a link resolves them */
    const atomic_bool *cancel;
};

/* Fills in `remote`, which needs remote_free() even after a failure. */
enum err remote_read(const struct replication *replication, const char *cluster,
                     struct remote *remote, struct error *error);
void remote_free(struct remote *remote);
bool remote_has_broker_url(const struct replication *replication, const char *cluster);

/* These return a topic's URL in the other cluster's admin API, and the URL of its lookup. The
 * caller frees them. */
char *remote_url(const struct remote *remote, const char *api, const struct family *family,
                 const char *rest);
char *remote_lookup_url(const struct remote *remote, const struct family *family);

/* Both calls block, so they belong in a job on LANE_REMOTE. remote_call() adds the login, and fails
 * unless the status is a success. remote_look_up() sets `broker_url`. */
enum err remote_call(const struct remote *remote, struct http_call *call, struct error *error);
enum err remote_look_up(struct remote *remote, const char *url, struct error *error);

/* link.c: a connection to a broker of another cluster, shared by the replicators that use it. */

struct link {
    struct replication *replication;
    char *key, *cluster, *url, *proxy_to;
    uint64_t number;
    struct remote remote;
    json_t *data; /* the cluster's, when the link was made */

    char *lookup_url; /* where to ask for `url`, if the cluster's data has none */
    struct job resolve;
    struct error failure;

    struct client *client;
    bool connected;
    struct list users; /* replicators */
    struct timer check;
    int silent_checks;
};

struct replicator;

/* Joining leads to handshake_on_connected() or replicator_fail(), which may come inside the call.
 * `url` is NULL for the cluster's own, and `proxy_to` the broker behind it, if any. */
void link_join(struct replicator *replicator, const char *url, const char *proxy_to);
void link_leave(struct replicator *replicator);

/* provision.c: creates or grows the topic in the other cluster, through its admin API. */
enum err provision(struct replicator *replicator, bool exists, struct error *error);

/* replicator.c and handshake.c */

/*   RESTING ---> ASKING_PARTITIONS ---> LOOKING_UP ---> OPENING ---> READY ---> STOPPING
 *      ^                 |               |  ^    |         |           |           |
 *      |                 |               |  +----+         |           |           |
 *      |                 |               | redirect        |           |           |
 *      +-----------------+---------------+-----------------+-----------+-----------+
 *                                    replicator_fail()
 *
 * A replicator stops at a refused send and at the end of a generation. It then sends no more, and
 * starts over once all that it has sent is answered. Its rest doubles while it makes no progress.
 */
enum replicator_state {
    REPLICATOR_RESTING,
    REPLICATOR_ASKING_PARTITIONS,
    REPLICATOR_LOOKING_UP,
    REPLICATOR_OPENING,
    REPLICATOR_READY,
    REPLICATOR_STOPPING,
};

/* An outgoing entry is one that dispatch has handed over. It lets go of its bytes once it is
 * sent. */
struct outgoing {
    struct entry entry;
    uint64_t sequence_id; /* of its SEND, or of the next if it is skipped */
    enum {
        OUTGOING_PENDING,
        OUTGOING_SKIPPED,
        OUTGOING_REFUSED,
    } fate;
};

struct replicator {
    struct replicated *owner;
    char *cluster;
    struct consumer *consumer; /* NULL for a moment after the broker has closed it */
    json_t *status;            /* its consumer's `outbound`, which stats show */

    enum replicator_state state;
    struct link *link;
    struct list on_link;
    uint64_t request; /* the id of its one open request on the link */
    struct client_producer producer;
    struct timer deadline; /* of its rest, or of its request */
    int64_t rest_ms;
    int redirects;
    bool authoritative;
    bool refused;      /* its producer was refused, so the topic may have to be created */
    bool needs_schema; /* the other cluster takes no producer without one */
    bool wary;         /* a send has failed, so they go one at a time */

    struct generation generation; /* of its producer */
    int64_t barrier;              /* after which its generations are durable */

    VEC(struct outgoing) queue; /* answered up to `head`, and sent up to `sent` */
    size_t head, sent;
    int64_t queued_bytes;
    struct arena arena;
    char *failure;  /* why it is stopping, unless it has only come to the end of a generation */
    bool has_split; /* a refusal has begun a generation since it last started over */
    struct timer settle;

    struct map schema_versions; /* the other cluster's, by ours */
    int64_t awaited_schema;     /* -1 for none */
};

struct replicator *replicator_new(struct replicated *owner, const char *cluster);
void replicator_free(struct replicator *replicator);

/* Gives up the connection and what was on its way, and tries again after a pause. */
void replicator_fail(struct replicator *replicator, const char *reason);
void replicator_on_writable(struct replicator *replicator);

/* Opens the producer on the replicator's link. A refusal goes to handshake_on_refusal(). */
void replicator_open_producer(struct replicator *replicator);

void handshake_begin(struct replicator *replicator);
void handshake_on_connected(struct replicator *replicator);
void handshake_on_refusal(struct replicator *replicator, const struct frame *reply,
                          const char *refusal);

/* snapshots.c: replicated subscriptions */
void snapshots_on_upkeep(struct replicated *replicated);
void snapshots_on_marker(struct replicated *replicated, const struct entry *entry);
void snapshots_free(struct replicated *replicated);
