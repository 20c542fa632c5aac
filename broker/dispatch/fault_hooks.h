/* The places where a test's faults can strike dispatch and publishing. broker/controls sets this
 * table while it has any fault, so a broker without faults pays one branch at each place. */
#pragma once

#include "base/error.h"

struct reasons;
struct stream;

/* Something that a fault could strike. What does not apply is NULL. */
struct fault_target {
    const char *topic, *subscription;
    const char *method, *path;
};

/* A send that waits for a fault until a time by `now_ms`. It is zeroed for one that does not. */
struct send_delay {
    int64_t fault_id, until_ms;
};

/* What becomes of a send whose turn has come. */
struct send_fate {
    bool refused;
    bool appended, answered; /* an appended send may lose its receipt */
    bool ends_producer;
};

/* A `stream` is the client's connection, which a fault may close. It may be NULL. */
struct fault_hooks {
    /* A producer or a consumer has joined the topic. */
    void (*on_connect)(struct fault_hooks *, const char *topic, struct stream *stream);

    /* Returns the id of the fault that pauses a subscription, or 0. A `hit` is counted. */
    int64_t (*find_pause)(struct fault_hooks *, struct fault_target target, bool hit);
    /* An entry has been delivered. Returns true to deliver it again, which needs `repeatable`. */
    bool (*on_delivery)(struct fault_hooks *, struct fault_target target, struct stream *stream,
                        bool repeatable);

    /* Whether a fault could strike the topic's sends. The next two are then asked about each. */
    bool (*watches_sends)(struct fault_hooks *, const char *topic);
    struct send_delay (*delay_send)(struct fault_hooks *, const char *topic);
    struct send_fate (*judge_send)(struct fault_hooks *, const char *topic, struct stream *stream,
                                   struct error *refusal);
    /* A fault that has been removed delays nothing any more. */
    bool (*still_delays)(struct fault_hooks *, struct send_delay delay);

    /* Adds the faults that concern a topic's producers. One of its sends is waiting out `delay`. */
    void (*explain)(struct fault_hooks *, const char *topic, struct send_delay delay,
                    struct reasons *reasons);
};
