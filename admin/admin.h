/* The admin API's entrance. */
#pragma once

#include "base/stream.h"
#include "broker/broker.h"

struct admin;

struct admin *admin_new(struct broker *broker);
void admin_free(struct admin *admin);

/* Serves one HTTP client on `stream`. `owner` is the struct admin. */
void admin_accept(void *owner, struct stream *stream);
