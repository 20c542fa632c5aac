/* The admin API's entrance. */
#pragma once

#include "base/stream.h"
#include "broker/broker.h"

struct admin;
struct setup;

struct admin *admin_new(struct broker *broker);
void admin_free(struct admin *admin);

/* Serves one HTTP client on `stream`. `owner` is the struct admin. */
void admin_accept(void *owner, struct stream *stream);

/* The route table, with the rows that follow from the policy table. NULL past the last. */
const struct route *admin_route(const struct admin *admin, size_t index);

/* What the broker was started with, for a reset to apply again. It is borrowed, and may be NULL. */
void admin_set_initial_setup(struct admin *admin, const struct setup *setup);
const struct setup *admin_initial_setup(const struct admin *admin);
