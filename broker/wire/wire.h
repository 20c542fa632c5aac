/* The binary protocol's entrance. */
#pragma once

#include "base/stream.h"

struct broker;

/* Serves one client on `stream`, until either side closes it. `owner` is the struct broker. */
void wire_accept(void *owner, struct stream *stream);

/* The same for a port whose clients get `listener` from lookups, if it is advertised and they name
 * no other. The text must outlive the stream. */
void wire_accept_on(struct broker *broker, struct stream *stream, const char *listener);
