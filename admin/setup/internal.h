/* Shared by the files that apply a document. They change things through the calls that the routes
 * make, and so refuse what those do. */
#pragma once

#include "admin/setup/node.h"
#include "admin/setup/setup.h"

/* These keys of a namespace name local files, and are left to whoever has read the document. */
#define DEPLOYED_KEYS "functions", "sources", "sinks", "packages"

/* A policy with its new value, which is NULL to remove it. */
struct policy_change {
    const struct node *node;
    struct level level;
    const struct policy *policy;
    json_t *value;
};

struct applying {
    const struct router *router;
    struct broker *broker;
    struct registry *registry;
    bool standing; /* see setup_make_standing() */
    json_t *held;  /* see setup_hold_messages(); may be NULL */
    bool holding;  /* this adds to `held`, and otherwise publishes what is there */
    struct arena arena;
    json_t *kept;                     /* released at the end */
    json_t *changes;                  /* may be NULL */
    json_t *grants;                   /* each namespace's grants_export(), from before any change */
    json_t *lines;                    /* where each topic was named */
    int64_t created;                  /* partitions, and subscriptions on each */
    VEC(struct policy_change) limits; /* to be set last */
    struct error *error;
};

/* apply.c */

/* Takes over `value`, and keeps it until the document has been applied. */
json_t *apply_keep(struct applying *applying, json_t *value);

/* A scalar's text, or any other node as JSON text, which lasts until the document has been applied.
 */
const char *apply_text_of(struct applying *applying, const struct node *node);

/* Reports a change that was made for `node`. */
void apply_note(struct applying *applying, const struct node *node, const char *format, ...)
    PRINTF(3, 4);

/* Finds a namespace, or creates it and, if need be, its tenant. */
enum err apply_obtain_namespace(struct applying *applying, const struct node *node,
                                const char *name, struct namespace **namespace);

/* Applies the grants on `topic` or, if that is NULL, on the namespace. */
enum err apply_grants(struct applying *applying, const struct node *node,
                      const struct namespace *namespace, const char *topic);

/* apply_policies.c */

enum err apply_policies(struct applying *applying, const struct node *node, struct level level);
enum err apply_policy(struct applying *applying, const struct node *node, struct level level,
                      const struct policy *policy);
enum err apply_limits(struct applying *applying);
enum err apply_subscription_rates(struct applying *applying, const struct node *node,
                                  struct level level);

/* apply_topic.c */
enum err apply_topic(struct applying *applying, const struct node *node);

/* Counts topics or subscriptions against what one document may create. */
enum err apply_count_created(struct applying *applying, const struct node *node, int64_t count);

/* Applies the schemas of a topic that need not exist. */
enum err apply_early_schemas(struct applying *applying, const struct node *node);

/* Yields the map under the key `properties` of `body`, or NULL. */
enum err apply_read_properties(struct applying *applying, const struct node *body,
                               json_t **properties);

/* apply_scalable.c */

/* Makes the name that of a scalable topic, if the node has segments or the topic is one. */
enum err apply_choose_scheme(struct applying *applying, const struct node *node,
                             struct topic_name *name);
enum err apply_obtain_scalable(struct applying *applying, const struct node *node,
                               const struct topic_name *name, struct family **family);

/* apply_messages.c */
enum err apply_messages(struct applying *applying, const struct node *node, struct family *family);
