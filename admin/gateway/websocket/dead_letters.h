/* A WebSocket consumer's dead-letter topic, where messages go that were redelivered too often. */
#pragma once

#include "admin/gateway/subscriber.h"
#include "admin/router/request.h"

struct dead_letters;

/* Reads the request's maxRedeliverCount and deadLetterTopic. Without them `*opened` stays NULL,
 * which every function here accepts. The topic is created when it is first needed, and
 * a pattern among `sources` leaves it out. */
enum err dead_letters_open(struct request *request, struct topic_set *sources,
                           struct description *description, struct dead_letters **opened);
void dead_letters_close(struct dead_letters *letters);

/* Checks that the client may publish to the dead-letter topic. */
enum err dead_letters_authorize(const struct dead_letters *letters, const struct identity *identity,
                                struct error *error);

/* Returns true if the message goes to the dead-letter topic. It is then acknowledged once it has
 * been stored, and redelivered later if it cannot be. */
bool dead_letters_take(struct dead_letters *letters, struct subscriber *subscriber,
                       const char *source, const struct plain_message *message,
                       int64_t redelivery_count);

/* False while too many dead letters wait to be stored. The subscriber is then woken later. */
bool dead_letters_have_room(const struct dead_letters *letters);
