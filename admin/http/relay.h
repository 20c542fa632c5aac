/* Reads another server's response as it comes, to pass it on as the parts of our own. */
#pragma once

#include "admin/http/http.h"

struct relay;

struct relay *relay_new(void);
void relay_free(struct relay *relay);

/* Returns false once it takes no more: the response is complete, or the input is not HTTP. */
bool relay_feed(struct relay *relay, struct slice input);

/* The connection has ended, which completes a response that has stated no length. */
void relay_finish(struct relay *relay);

bool relay_is_complete(const struct relay *relay);

/* The bytes of the body that wait to be taken. */
size_t relay_held(const struct relay *relay);

/* Hands those over, with the status, the content type and any location. */
struct http_response relay_take(struct relay *relay);
