/* The admin API's entrance. */
#pragma once

#include "base/stream.h"
#include "broker/broker.h"

struct admin;

struct admin *admin_new(struct broker *broker);
void admin_free(struct admin *admin);

/* Serves one HTTP client of `admin` on `stream`. */
void admin_accept(void *admin, struct stream *stream);
