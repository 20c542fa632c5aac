/* Why an entry does not go to a consumer. Dispatch stops at one of these, and explain.c puts the
 * same one into words. */
#pragma once

enum obstacle {
    NO_OBSTACLE,
    OBSTACLE_NOTHING_TO_SEND,

    /* The subscription's. */
    OBSTACLE_NO_CONSUMERS,
    OBSTACLE_PAUSED,
    OBSTACLE_SUBSCRIPTION_UNACKED,
    OBSTACLE_NOBODY_READY, /* each consumer has an obstacle of its own */
    OBSTACLE_FILTER,

    /* One consumer's. */
    OBSTACLE_NO_PERMITS,
    OBSTACLE_CONSUMER_UNACKED,
    OBSTACLE_CONNECTION_FULL,

    /* A key's. */
    OBSTACLE_KEY_UNASSIGNED,
    OBSTACLE_KEY_HELD,

    /* In the order of RATE_LEVELS, which the first three have. */
    OBSTACLE_SUBSCRIPTION_RATE,
    OBSTACLE_TOPIC_RATE,
    OBSTACLE_BROKER_RATE,
    OBSTACLE_GROUP_RATE,
    OBSTACLE_RATE_SHARE,
};

struct verdict {
    enum obstacle obstacle;
    struct consumer *consumer; /* who gets the entry or else, if it is anyone, who is in its way */
};
