/* Pulsar's WebSocket API. */
#pragma once

#include "admin/router/request.h"

extern const struct route ws_routes[];
