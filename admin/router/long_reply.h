/* A reply of any length, written in slices so that messaging goes on in between, and no faster than
 * the client reads.
 *
 * A handler queues the steps that will write the reply. A step may queue more, and those run before
 * the ones that were waiting, as if it had called them. A step holds only names, and looks them up
 * when its turn comes. So whatever is deleted or created meanwhile is left out. */
#pragma once

#include "admin/router/request.h"

/* An item is a topic, or a whole family, that the reply is about. */
struct long_reply_item {
    int64_t group; /* items are visited by group, then by name */
    const char *family;
    int partition; /* its place in the family, or -1 for the family itself */
};

struct long_reply {
    /* The handler may set `content_type` and `release`. */
    const char *content_type; /* JSON at first */
    void (*release)(struct long_reply *reply);

    struct broker *broker;
    struct arena arena; /* lasts as long as the reply */
    FILE *out;          /* the slice that is being written */

    struct http_task task;
    VEC(struct long_reply_item) items;
    struct step *steps, **queue_at;
    int64_t visits; /* in this slice */
    bool started, after_value;
};

/* A visit is what a step is about. The way in which the step was queued decides what is set. */
struct visit {
    int64_t number;
    const struct long_reply_item *item;
    struct family *family;
    struct topic *topic;
    const struct subscription *subscription;
    const struct producer *producer;
    const struct consumer *consumer;
};

typedef void long_reply_step(struct long_reply *reply, const struct visit *visit);

/* Returns a zeroed struct of `size` that starts with a long reply. It becomes the request's reply,
 * so the handler must return OK. */
void *long_reply_start(struct request *request, size_t size);

/* These add items, which only the handler may do. */
void long_reply_add_topic(struct long_reply *reply, const struct topic *topic, int64_t group);
void long_reply_add_topics(struct long_reply *reply, const struct map *families, int64_t group);
void long_reply_add_family(struct long_reply *reply, const struct family *family);

/* Queueing steps */

void long_reply_then(struct long_reply *reply, long_reply_step *step, int64_t number);
void long_reply_then_write(struct long_reply *reply, const char *syntax);

void long_reply_each_item(struct long_reply *reply, long_reply_step *step);
void long_reply_each_subscription(struct long_reply *reply, const struct visit *topic,
                                  long_reply_step *step);
void long_reply_each_producer(struct long_reply *reply, const struct visit *topic,
                              long_reply_step *step);
void long_reply_each_consumer(struct long_reply *reply, const struct long_reply_item *topic,
                              const char *subscription, long_reply_step *step);

/* Starts a long reply that is one JSON array, to which `step` adds for each item. */
struct long_reply *long_reply_list_items(struct request *request, long_reply_step *step);

/* A step writes JSON with the functions below. They put in the commas, and take the reference to
 * any value. `key` is NULL outside an object. */

/* Writes brackets, and keys that need no escapes. */
void long_reply_write(struct long_reply *reply, const char *syntax);
void long_reply_write_json(struct long_reply *reply, const char *key, json_t *value);

/* Writes an object, and leaves it open for more members. */
void long_reply_open(struct long_reply *reply, const char *key, json_t *object);

/* Writes the members of `object` into the object that is open. */
void long_reply_write_members(struct long_reply *reply, json_t *object);
