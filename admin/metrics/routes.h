/* Metrics for Prometheus. */
#pragma once

#include "admin/router/request.h"

extern const struct route metrics_routes[];
