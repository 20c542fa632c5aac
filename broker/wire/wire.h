/* The binary protocol's entrance. */
#pragma once

#include "base/stream.h"

/* Serves one client on `stream`, until either side closes it. `owner` is the struct broker. */
void wire_accept(void *owner, struct stream *stream);
