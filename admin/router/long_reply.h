/* A reply about any number of topics, written in slices so that messaging goes on in between, and
 * no faster than the client reads. It notes names at the start and looks each up when its turn
 * comes, so a topic deleted meanwhile is left out and one created meanwhile is not seen. */
#pragma once

#include "admin/router/request.h"

struct long_reply;

struct long_reply_kind {
    size_t size; /* of a struct that starts with the long reply */
    const char *content_type;
    /* Runs before the first pass over the topics and after each. True asks for another pass. */
    bool (*between_passes)(struct long_reply *reply, FILE *out);
    /* `topic` is NULL for a family that was added whole. */
    void (*visit)(struct long_reply *reply, struct family *family, struct topic *topic, FILE *out);
    void (*release)(struct long_reply *reply); /* optional */
    /* Optional: see long_reply_enter(). */
    void (*visit_subscription)(struct long_reply *reply, const struct topic *topic,
                               const struct subscription *subscription, FILE *out);
};

struct long_reply_item {
    int64_t group; /* items are visited by group, then by name */
    const char *family;
    int partition; /* its place in the family, or -1 for the family itself */
};

/* An array of publishers, or of a subscription's consumers, that is being written. */
struct client_list {
    VEC(size_t) places; /* of the items whose clients these are; empty if there is no list */
    size_t next_place;
    char *subscription; /* NULL for publishers */

    bool entered;           /* the topic at `next_place` has been begun... */
    struct texts producers; /* ...and these were its producers then */
    int64_t next_client;    /* a place among those, or a consumer's number */
    const char *closing;
};

struct long_reply {
    struct http_task task;
    const struct long_reply_kind *kind;
    struct broker *broker;
    struct arena arena;
    VEC(struct long_reply_item) items;

    int passes;     /* begun so far */
    size_t next;    /* item */
    int64_t group;  /* of the item being visited */
    int64_t visits; /* in this slice */
    bool listing;   /* long_reply_separate() has been called; clear it to start another list */

    /* Of the topic that has been entered. */
    struct texts subscriptions;
    size_t next_subscription;
    const char *closing;

    struct client_list clients;
};

/* Becomes the request's reply, so the handler must return OK. The rest of its struct is zeroed. */
struct long_reply *long_reply_start(struct request *request, const struct long_reply_kind *kind);

void long_reply_add_topic(struct long_reply *reply, const struct topic *topic, int64_t group);
void long_reply_add_family(struct long_reply *reply, const struct family *family);

/* For `visit`. The topic's subscriptions are visited next, in the same way as topics are. After the
 * last, `closing` is written, unless it is NULL. */
void long_reply_enter(struct long_reply *reply, const struct topic *topic, const char *closing);

/* The place among the items of the one being visited. */
static inline size_t long_reply_place(const struct long_reply *reply)
{
    return reply->next - 1;
}

/* Each has the stats of an item's clients written before anything else is visited. The consumers of
 * several items may go into one list, for long_reply_write_subscription_stats(). */
void long_reply_list_publishers(struct long_reply *reply, size_t place);
void long_reply_list_consumers(struct long_reply *reply, size_t place, const char *subscription);

/* A `between_passes` for a reply that is one array. */
bool long_reply_frame_array(struct long_reply *reply, FILE *out);

/* For writing JSON piece by piece. Each puts a comma before all but the first member. */
void long_reply_separate(struct long_reply *reply, FILE *out);
void long_reply_write_key(struct long_reply *reply, const char *key, FILE *out);
void long_reply_open_object(struct long_reply *reply, const char *key, FILE *out);
void long_reply_open_array(struct long_reply *reply, const char *key, FILE *out);

/* These take the reference. The first writes nothing for NULL. */
void long_reply_write_member(struct long_reply *reply, const char *key, json_t *value, FILE *out);
void long_reply_write_members(struct long_reply *reply, json_t *object, FILE *out);

/* Writes `head`, whose reference it takes, with one more member. That is an object under `key`,
 * which `visit_subscription` fills. */
void long_reply_write_topic(struct long_reply *reply, const struct topic *topic, json_t *head,
                            const char *key, FILE *out);

/* The same for `head` from topic_stats(), whose members are the publishers and the subscriptions.
 */
void long_reply_write_topic_stats(struct long_reply *reply, const struct topic *topic, json_t *head,
                                  bool with_publishers, FILE *out);

/* Writes `stats`, whose reference it takes, as the member `name`. Its consumers are those that
 * long_reply_list_consumers() has just been given. */
void long_reply_write_subscription_stats(struct long_reply *reply, const char *name, json_t *stats,
                                         FILE *out);

/* Takes the reference to `value`. */
void json_write(json_t *value, FILE *out);
