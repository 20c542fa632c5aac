/* The consumers of one subscription that the broker deals a topic's segments to. Queue consumers
 * read all segments, and join no group.
 *
 * A member is known by its name. It is stored, and keeps its segments for a while after it has lost
 * its connection, so that neither that nor a restart moves anything. */
#pragma once

#include "broker/scalable/scalable.h"

#define MOST_MEMBERS 4096

/* The first two are in the order of the wire's ConsumerType. */
enum group_type {
    GROUP_STREAM,
    GROUP_CHECKPOINT,
    GROUP_QUEUE, /* only ever declared */
};

extern const char *const group_type_names[];

/* A segment that had a backlog when its member came back; see lost_acks.c. */
struct doubt {
    int64_t segment, first_unacked;
    bool withdrawn;
};

struct member {
    struct group *group;
    char *name;
    VEC(int64_t) segments;
    bool shares; /* it has only some buckets of its one segment */

    /* This follows a change to those. It is NULL while the member is away. */
    void (*on_assignment)(void *client);
    void *client;

    int64_t record_id;
    struct timer grace, patience;
    VEC(struct doubt) doubts;
};

struct group {
    struct scalable *scalable;
    char *subscription;
    enum group_type type;
    VEC(struct member *) members; /* in the order of their names */
    int64_t epoch;                /* outlasts the topic, since clients ignore a lower one */
    int64_t record_id;            /* 0 unless it was declared */
};

struct joining {
    const char *subscription, *name;
    enum group_type type;
    void (*on_assignment)(void *client);
    void *client;
};

/* The topic may be scaled for the newcomer before this returns. */
enum err group_join(struct scalable *scalable, const struct joining *joining,
                    struct member **member, struct error *error);

/* After either, the client may not use `member`. The second keeps its place for a while. */
void group_leave(struct member *member);
void group_lose(struct member *member);

/* Creates a subscription at the end of each segment, and remembers its type, unless it has one. */
enum err group_declare(struct scalable *scalable, const char *subscription, enum group_type type,
                       struct error *error);

/* Deletes a subscription from each segment, with the members that are away. */
void group_unsubscribe(struct scalable *scalable, const char *subscription);
