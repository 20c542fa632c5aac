/* Pulsar's REST producer. */
#pragma once

#include "admin/router/request.h"

extern const struct route produce_routes[];
