/* The binary protocol's entrance. */
#pragma once

#include "base/stream.h"

struct broker;

/* Serves one client on `stream`, until either side closes it. `owner` is the struct broker. */
void wire_accept(void *owner, struct stream *stream);

/* Serves a client that gets `listener` from lookups, if that is advertised and the client names no
 * other. The text must outlive the stream. */
void wire_accept_on(struct broker *broker, struct stream *stream, const char *listener);
