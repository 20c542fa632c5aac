/* Entry filters for Geminga. A plugin is a shared object in `entryFiltersDirectory` that defines
 * `geminga_entry_filter`. It needs this header and nothing else.
 *
 * A plugin built against one version works with every later broker: fields are only ever added, at
 * the ends of these structs. */
#ifndef GEMINGA_ENTRY_FILTER_H
#define GEMINGA_ENTRY_FILTER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define GEMINGA_ENTRY_FILTER_VERSION 1

struct geminga_bytes {
    const uint8_t *data; /* NULL if absent */
    size_t size;
};

/* A NUL within either is given as the two bytes C0 80. */
struct geminga_property {
    const char *key, *value;
};

struct geminga_properties {
    const struct geminga_property *items;
    size_t count;
};

struct geminga_subscription {
    const char *topic; /* its full name */
    const char *name;
    struct geminga_properties properties;
};

/* One message, also if it came in a batch. */
struct geminga_message {
    const char *producer_name;
    struct geminga_bytes key;
    struct geminga_bytes payload; /* uncompressed; absent if it is encrypted or in chunks */
    struct geminga_properties properties;
    int64_t publish_time_ms;
    int64_t event_time_ms; /* 0 if absent */
};

enum geminga_verdict {
    GEMINGA_ACCEPT,
    GEMINGA_REJECT,     /* it is acknowledged for this subscription, and not delivered */
    GEMINGA_RESCHEDULE, /* ask again shortly; the rest of its batch waits with it */
};

/* The functions run on the broker's only loop, so they must not block. Their arguments last for the
 * call. */
struct geminga_entry_filter {
    uint32_t version; /* GEMINGA_ENTRY_FILTER_VERSION */
    const char *name; /* as policies name it */

    enum geminga_verdict (*filter)(const struct geminga_subscription *subscription,
                                   const struct geminga_message *message);

    /* Optional: false accepts all of a subscription's messages, without the cost of reading them.
     */
    bool (*applies)(const struct geminga_subscription *subscription);
};

extern const struct geminga_entry_filter geminga_entry_filter;

#endif
