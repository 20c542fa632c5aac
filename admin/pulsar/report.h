/* A report is a long reply that describes one topic, the partitions of one, or all topics. */
#pragma once

#include "admin/router/long_reply.h"
#include "broker/topic/stats.h"

struct report {
    struct long_reply reply;
    bool by_name; /* each topic is a member of an object, and not the whole reply */
    bool without_publishers, without_consumers;
    bool without_backlog_sizes;
    bool with_cursors;         /* a subscription has two figures of its cursor too */
    bool marks_empty_backlogs; /* their earliest publish time is -1, and not 0 */
    int64_t group; /* in a nested reply, that of the objects that are open; 0 before the first */
    struct partitioned_sum *sum; /* or NULL */
};

static inline struct report *report_of(struct long_reply *reply)
{
    return container_of(reply, struct report, reply);
}

/* Queues `describe` for the request's topic or, beside a partitioned topic's metadata, for each of
 * its partitions. `head` may be NULL, or a member to write in place of the metadata. `conclude` may
 * be NULL, or add members beside those. */
struct report *report_topics(struct request *request, const char *head, long_reply_step *describe,
                             long_reply_step *conclude);

/* Writes the visited topic's object, whose reference it takes, and leaves it open. */
void report_open_topic(struct long_reply *reply, const struct visit *visit, json_t *object);

/* Writes the visited topic's stats, with its clients and the members of `extra`, whose reference
 * it takes. */
void report_topic_stats(struct long_reply *reply, const struct visit *visit,
                        const struct topic_stats *stats, json_t *extra);
