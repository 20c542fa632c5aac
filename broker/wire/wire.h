/* The binary protocol's entrance. */
#pragma once

#include "base/stream.h"

/* Serves one client of `broker` on `stream`, until either side closes it. */
void wire_accept(void *broker, struct stream *stream);
