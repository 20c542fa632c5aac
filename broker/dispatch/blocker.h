/* Why an entry does not go to a consumer. Dispatch stops at one of these, and explain.c puts the
 * same one into words. */
#pragma once

enum dispatch_blocker {
    NO_DISPATCH_BLOCKER,
    DISPATCH_BLOCKER_NOTHING_TO_SEND,

    /* The subscription's. */
    DISPATCH_BLOCKER_NO_CONSUMERS,
    DISPATCH_BLOCKER_PAUSED,
    DISPATCH_BLOCKER_OLDER_SEGMENT,
    DISPATCH_BLOCKER_SUBSCRIPTION_UNACKED,
    DISPATCH_BLOCKER_NOBODY_READY, /* each consumer has a blocker of its own */
    DISPATCH_BLOCKER_FILTER,

    /* One consumer's. */
    DISPATCH_BLOCKER_NO_PERMITS,
    DISPATCH_BLOCKER_CONSUMER_UNACKED,
    DISPATCH_BLOCKER_CONNECTION_FULL,

    /* A key's. */
    DISPATCH_BLOCKER_KEY_UNASSIGNED,
    DISPATCH_BLOCKER_KEY_HELD,

    /* In the order of RATE_LEVELS, which the first three have. */
    DISPATCH_BLOCKER_SUBSCRIPTION_RATE,
    DISPATCH_BLOCKER_TOPIC_RATE,
    DISPATCH_BLOCKER_BROKER_RATE,
    DISPATCH_BLOCKER_GROUP_RATE,
    DISPATCH_BLOCKER_RATE_SHARE,
};

struct verdict {
    enum dispatch_blocker blocker;
    struct consumer *consumer; /* who gets the entry or else, if it is anyone, who is in its way */
};
