/* The topics that a subscriber is after: those that it names, or those that match a pattern. */
#pragma once

#include "broker/auth/access.h"
#include "broker/broker.h"
#include "broker/registry/listing.h"

/* Zeroed memory is an empty set. */
struct topic_set {
    struct arena arena;
    VEC(struct topic_name) names; /* a pattern stands as the only one */
    bool is_pattern;
    const char *except; /* optional: the base name of a topic that the pattern leaves out */
};

/* Adds a topic. If the set `is_pattern`, the name's last part is a regular expression. */
enum err topic_set_add(struct topic_set *set, const char *name, struct error *error);
void topic_set_free(struct topic_set *set);

/* Checks the right to consume from each topic or, for a pattern, from its whole namespace.
 * `subscription` is NULL for a reader. */
enum err topic_set_authorize(const struct topic_set *set, const struct access *access,
                             const struct identity *identity, const char *subscription,
                             struct error *error);

/* Yields the hash of the topics and partitions that match the pattern now. Unless that equals
 * `known`, their names are added to `names`. */
enum err topic_set_match(const struct topic_set *set, struct broker *broker, const char *known,
                         struct topic_list_hash *hash, struct names *names, struct error *error);
