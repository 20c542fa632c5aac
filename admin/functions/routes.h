/* The routes of packages, and those that the functions worker serves. */
#pragma once

#include "admin/router/router.h"

/* A package comes in a form, with its metadata or a function's config. */
#define UPLOAD .streamed_body = true, .largest_body = (LARGEST_PACKAGE + MIB)

extern const struct route package_routes[];

void worker_routes_add(struct router *router);
