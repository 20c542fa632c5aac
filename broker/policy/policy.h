/* The policy table. One row defines a policy: its validation, storage, inheritance, routes, verbs,
 * form in the console and form in an init file all follow from it.
 *
 * Each level keeps the policies that are set on it as a JSON object, keyed by policy name.
 * policy_resolve() alone decides which level is in force, both for what is shown and for what is
 * enforced. */
#pragma once

#include "broker/policy/policies.h"
#include "broker/policy/shape.h"

/* The levels, each narrower and stronger than the one before. */
enum policy_source {
    FROM_BROKER,
    FROM_NAMESPACE,
    FROM_GLOBAL, /* a topic's, set with isGlobal=true */
    FROM_TOPIC,
    SOURCE_COUNT,
};

struct policy_levels {
    const struct settings *settings;
    json_t *at[SOURCE_COUNT]; /* borrowed; NULL for a level that is not there */
};

/* A context holds all that a new value may have to agree with. */
struct policy_context {
    const struct policy_levels *levels; /* as they would be with the value */
    bool on_topic;
    const json_t *clusters; /* their data, by name */
    const json_t *tenant;   /* its info */
    const char *tenant_name;
    const char *namespace_name; /* NULL while the namespace is being created */
    const struct catalog *resource_groups;
    const struct entry_filters *entry_filters;
};

/* A binding gives a policy's routes and verbs at one level. Without a `path`, the level lacks
 * it. */
struct policy_binding {
    const char *path;
    const char *verb;   /* what follows get-, set- and remove-, with other forms after spaces */
    const char *query;  /* the value travels in this query parameter, not in the body */
    const char *method; /* that sets it, if not POST */
    const char *unset;  /* the JSON that a GET gives while it is not set, in place of no body */
    bool applied;       /* a GET gives the value in force, unasked */
    const char
        *complaint; /* Pulsar's words for a negative number, if not the policy's usual ones */

    /* The fields below hold the oddities of single routes. */
    const char *root;        /* in place of the level's usual path */
    const char *remove_path; /* for DELETE, if it differs */
    const char *implied;     /* the JSON that setting it stores: there is no body */
    bool in_path;            /* the value is a last segment of the path */
    bool set_answers_200;    /* and not 204 */
    bool unset_answers_204;  /* and not an empty 200 */
    bool null_removes;       /* setting it to null, or without a body, removes it */
    bool super_user_sets, super_user_reads;
    /* The policy that exempts replicators when this switch is off, and the query that sets it. */
    const char *exemption, *exemption_query;
};

struct policy {
    const char *name; /* stored, so it never changes */
    const char *summary;
    const char *example;       /* a valid value, in JSON */
    const char *group, *title; /* in the console, which has no form for a policy without them */
    struct shape value;
    struct policy_binding on_namespace, on_topic;
    enum {
        ANY_TOPICS,
        ONLY_ORDINARY,
        ONLY_SCALABLE
    } topics;
    bool of_source; /* it concerns what is stored, so a shadow has none of its own */

    /* This is the policy's field in a namespace's JSON, which may be keyed by cluster or
     * variant. */
    const char *listed_as;
    bool per_cluster;
    bool primitive; /* the field is never left out, and holds `on_namespace.unset` for none */

    /* Policies that share a path are told apart by a query parameter; the first is the default, and
     * has the verbs. They are read together, keyed by variant, at their path followed by "Map". */
    const char *variant_query, *variant;

    /* A namespace's policy may also be the field `part_key` of another, `part_of`. Changing the
     * whole replaces its parts. */
    const char *part_of, *part_key;

    /* The fields of inheritance are optional, and their functions return new references. */

    bool defers;            /* a value that is off leaves the broader level in force */
    const char *allowed_by; /* while this setting is false, only the broker's level counts */
    size_t chosen;          /* the member of struct policies that is true once a level sets it */
    /* The broker's value, where the settings of its fields cannot say it. */
    json_t *(*fallback)(const struct settings *settings);
    /* Returns what a level says, or NULL, where that is not simply what is stored by name. */
    json_t *(*derive)(const json_t *level);
    /* Combines the values of two levels, where the narrower would otherwise replace the broader. */
    json_t *(*merge)(json_t *broader, json_t *narrower);

    /* The rules for changing the policy are optional. */

    /* Refuses or completes a `value` whose fields must agree. It was read from `given`. */
    enum err (*tidy)(const json_t *given, json_t *value, struct error *error);
    /* Refuses a value that is well formed but out of place. */
    enum err (*admit)(const struct policy_context *context, const json_t *value,
                      struct error *error);
    /* Refuses or narrows a value that no super-user has sent. */
    enum err (*confine)(const struct settings *settings, json_t *value, struct error *error);
    const char *complaint; /* Pulsar's words for a negative number */
    bool limits_creation;  /* it stops only what comes later, so an init file sets it last */
};

/* The table ends with a row that has no name. The console, help and exports follow its order. */
extern const struct policy policy_table[];

#define policy_each(row) for (const struct policy *row = policy_table; (row)->name; (row)++)

/* Returns NULL if no row has the name. */
const struct policy *policy_find(const char *name);

/* Finds a row that must exist. */
const struct policy *policy_named(const char *name);

/* Returns NULL if a topic, or else a namespace, does not have the policy. */
const struct policy_binding *policy_binding(const struct policy *policy, bool on_topic);

/* Validates `json`, which errors call `name`, and returns it in its stored form. */
enum err policy_read(const struct policy *policy, const char *name, const json_t *json,
                     json_t **stored, struct error *error);

/* Does the same for a value that is to be set on a topic, or else on a namespace. */
enum err policy_read_at(const struct policy *policy, bool on_topic, const json_t *json,
                        json_t **stored, struct error *error);

/* Sets a policy in `level`, taking the reference to `stored`, or removes it for NULL. */
void policy_store(const struct policy *policy, json_t *level, json_t *stored);

/* The functions below that return JSON return a new reference, or NULL for none. */

/* The policy's value in `level`, seen through its parts or its whole. */
json_t *policy_stored(const struct policy *policy, const json_t *level);

/* Returns what a stored value, which may be NULL, puts in force. A value that defers puts
 * nothing. */
json_t *policy_effect(const struct policy *policy, json_t *stored);

/* The value in force, and in `*source`, unless that is NULL, the level that decides it. */
json_t *policy_resolve(const struct policy *policy, const struct policy_levels *levels,
                       enum policy_source *source);

/* Builds the broker's level of policies from the settings. */
json_t *policies_from_settings(const struct settings *settings);

/* Resolves every policy for the code that enforces them, and leaves `group` NULL. */
struct policies policies_resolve(const struct policy_levels *levels);
