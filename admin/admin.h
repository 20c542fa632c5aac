/* All that the broker serves over HTTP: a router, with the routes of each folder. */
#pragma once

#include "admin/router/router.h"

struct admin {
    struct router router;
    const struct setup *initial_setup; /* for a reset to apply again; borrowed, and may be NULL */
};

struct admin *admin_new(struct broker *broker);
void admin_free(struct admin *admin);

/* Serves one HTTP client on `stream`. `owner` is the struct admin. */
void admin_accept(void *owner, struct stream *stream);
