/* The binary protocol's entrance. */
#pragma once

#include "base/stream.h"

struct broker;

/* Serves one client on `stream`, until either side closes it. Its lookups give `listener`, if that
 * is advertised and the client names no other. `listener` is NULL or outlives the stream. */
void wire_accept(struct broker *broker, struct stream *stream, const char *listener);

/* Tells a client that there are too many connections, in all or from its host. */
void wire_turn_away(struct stream *stream, bool by_host);
