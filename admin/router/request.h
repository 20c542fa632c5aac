/* A handler gets a request that is matched, authorized and parsed, and whose subject is found. It
 * returns an error, or OK with whatever reply it has set (by default, 204). */
#pragma once

#include "admin/http/http.h"
#include "broker/auth/access.h"

#define CLUSTER_PATH "/admin/v2/clusters/{cluster}"
#define NAMESPACE_PATH "/admin/v2/namespaces/{tenant}/{namespace}"
#define TOPICS_PATH "/admin/v2/{domain}/{tenant}/{namespace}"
#define TOPIC_PATH TOPICS_PATH "/{topic}"
#define SUBSCRIPTION_PATH TOPIC_PATH "/subscription/{subscription}"
#define SCALABLE_PATH "/admin/v2/scalable/{tenant}/{namespace}/{topic}"

#define MOST_PATH_SEGMENTS 12

/* A subject is what must exist for a route to run. The request then points at it. */
enum subject {
    OF_BROKER,
    OF_CLUSTER,
    OF_TENANT,
    OF_NAMESPACE,
    OF_TOPIC_NAME,        /* a valid name in an existing namespace */
    OF_FAMILY,            /* a plain or partitioned topic, and not one partition */
    OF_PARTITIONED,       /* as OF_FAMILY, but 404 if it is not partitioned */
    OF_TOPIC,             /* a plain topic or one partition */
    OF_TOPICS,            /* any of those: `topics` has each one that the name stands for */
    OF_PERSISTENT_TOPIC,  /* as OF_TOPIC, but 405 if it is partitioned or non-persistent */
    OF_PERSISTENT_TOPICS, /* as OF_TOPICS, but 405 if it is non-persistent */
};

/* A misfit is why a request has failed to reach its subject, for those who word that by route. */
enum misfit {
    NO_MISFIT,
    NO_RIGHT,
    NO_RIGHT_TO_POLICY,
    NO_CLUSTER,
    NO_TENANT,
    NO_NAMESPACE,
    NO_NAMESPACE_FOR_TOPIC,
    NO_TOPIC,
    NO_PARTITION,  /* of a partitioned topic */
    NO_PARTITIONS, /* the name is a partition's, and no partitioned topic has it */
    NO_SUBSCRIPTION,
    NO_SUBSCRIPTION_ON_PARTITIONS,
    NO_DOCUMENT,
    IS_PARTITION,
    IS_PARTITIONED,
    IS_PLAIN_NON_PERSISTENT, /* where a partitioned topic is wanted */
    IS_NON_PERSISTENT,
};

struct request;

/* A table of routes ends with a row that has no method. */
struct route {
    const char *method;
    const char *path; /* {name} matches any one segment */
    enum subject subject;
    enum permission permission;
    enum err (*handle)(struct request *request);
    const struct policy *policy; /* for routes made from the policy table */

    /* These three fields make the OpenAPI document. */
    const char *summary;
    const char *query; /* the parameters that it reads, as "force:boolean mode:string" */
    const char *body;  /* an example, in JSON */

    bool text_body;       /* the body is bare text, which the handler sees as a JSON string */
    bool raw_body;        /* the body is not parsed: the handler reads it from `http` */
    bool streamed_body;   /* the body is not gathered: the handler's task takes it as it comes */
    bool test_controls;   /* for super-users only, and 403 unless the broker has the same flag */
    bool forbids;         /* a caller without the right gets 403, where Pulsar's rule is 401 */
    bool takes_fenced;    /* a topic that is set aside is no error, and gives only `family` */
    bool not_on_shadow;   /* it changes what a shadow topic only borrows from its source */
    int64_t largest_body; /* if that is more than HTTP_USUAL_BODY */
    const char *refusal;  /* in place of `handle`: why this route of Pulsar's answers 501 */

    /* A handler that serves several routes takes its particulars from these. */
    const char *answer; /* for reply_fixed() */
    int variant;        /* one of the handler's own enum */
    size_t catalog;     /* where the route's documents are in struct registry */
};

struct parameter {
    const char *name, *value;
};

struct request {
    const struct router *router;
    struct broker *broker;
    struct registry *registry;
    struct arena *arena;
    const struct http_request *http;
    const struct route *route;
    struct identity identity;
    VEC(struct parameter) path, query; /* decoded */
    json_t *body;                      /* NULL if there is none */

    struct cluster *cluster;
    struct tenant *tenant;
    struct namespace *namespace;
    struct topic_name name;
    struct family *family;
    struct topic *topic;
    struct topics topics;

    struct http_response response;
    struct error *error;
    enum misfit misfit;
};

/* These return a parameter's decoded value, or NULL if there is no such parameter. */
const char *request_path(const struct request *request, const char *name);
const char *request_query(const struct request *request, const char *name);

enum err request_path_int(const struct request *request, const char *name, int64_t *value);

/* These leave `*value` as it is if the query does not have the parameter. */
enum err request_flag(const struct request *request, const char *name, bool *value);
enum err request_query_int(const struct request *request, const char *name, int64_t *value);
enum err request_query_choice(const struct request *request, const char *name,
                              const char *const *choices, int *value);

/* These yield a parameter's value, or `usual` if it is absent. Like TRY, they return from the
 * calling function if the parameter is malformed. */
#define TRY_PATH_INT(request, name) TRY_READ(int64_t, 0, request_path_int, request, name)
#define TRY_INT(request, name, usual) TRY_READ(int64_t, usual, request_query_int, request, name)
#define TRY_FLAG(request, name, usual) TRY_READ(bool, usual, request_flag, request, name)
#define TRY_CHOICE(request, name, choices, usual) \
    TRY_READ(int, usual, request_query_choice, request, name, choices)
#define TRY_READ(type, usual, read, ...) \
    ({                                   \
        type value_ = (usual);           \
        TRY(read(__VA_ARGS__, &value_)); \
        value_;                          \
    })

/* Returns the value to set: the body, JSON's null without one, and NULL for DELETE. */
const json_t *request_new_value(const struct request *request);

/* Sets the request's error and yields its code, as error_set() does. */
#define request_fail(request, ...) error_set((request)->error, __VA_ARGS__)

/* Passes `err` on, and notes the misfit if it is a failure. */
enum err request_misfit(struct request *request, enum misfit misfit, enum err err);

/* Returns "owner/name", which lasts as long as the request. */
const char *request_join(const struct request *request, const char *owner, const char *name);

/* Finds `topics` for a route whose subject is only the name. */
enum err request_find_topics(struct request *request);

/* True if the caller has a right beyond the route's own. Otherwise the request's error says why. */
bool request_may(const struct request *request, enum permission permission,
                 struct resource resource);

/* These answer 200. reply_json() takes the reference, and sends no body for NULL. */
enum err reply_json(struct request *request, json_t *json);
enum err reply_text(struct request *request, const char *text);
enum err reply_empty(struct request *request);

/* This handler replies with its route's `answer`, which is a JSON object or else plain text. */
enum err reply_fixed(struct request *request);

/* Leaves the answer to `task`, which must not point into the request. */
enum err reply_later(struct request *request, struct http_task *task);

/* The router calls these in this order. Authorizing goes by the path's names alone, so that a
 * refusal reveals nothing. Preparing parses the query and the body, and finds the subject. */
enum err request_log_in(struct request *request);
enum err request_authorize(struct request *request);
enum err request_prepare(struct request *request, const char *query, struct slice body);
enum err request_find_subject(struct request *request);
void request_free(struct request *request);

/* Decodes %XX and, as Pulsar does even in paths, a plus as a space. */
enum err url_decode(struct arena *arena, const char *text, size_t size, const char **decoded,
                    struct error *error);
