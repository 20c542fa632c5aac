/* The console's pages. */
#pragma once

#include "admin/router/request.h"

extern const struct route console_routes[];
